# Edit this while the service runs. docs/rules.md describes every field.
rules:
  # Customers' own numbers are in their rows. This is for everyone else, so that guessing API keys is limited.
  - name: strangers
    match: {routes: /v1/*}
    except: {values: {account: "*"}}
    limit: 5/min ban 1m to 1h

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
