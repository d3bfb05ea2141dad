# Edit this while the service runs. docs/rules.md describes every field.
rules:
  # A request without a valid API key has no account, and so counts by its address.
  - name: api
    match: {routes: /v1/*}
    key: value:account
    plan: value:plan
    limit: 5/min, fixed 1000/day aligned UTC
    plans:
      pro: 100/s burst 200, fixed 1_000_000/day aligned UTC
      internal: unlimited

  # On trial: the admin page shows whom it would hit. Delete the last line to enforce it.
  - name: search
    match: {routes: /v1/search}
    key: value:account
    limit: 3/min
    shadow: true

  # For an incident: change unlimited to blocked.
  - name: recommendations
    match: {routes: /v1/recommendations}
    limit: unlimited
    response: {status: 503, body: recommendations are off for now}
