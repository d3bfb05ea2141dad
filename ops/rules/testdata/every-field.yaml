# Every field of version 1. Later releases must load this file as it stands.
version: 1
trusted_proxies: [10.0.0.0/8, unix]
proxy_header: X-Forwarded-For

definitions:
  - &office {addresses: [198.51.100.0/24, "2001:db8::/32"]}

rules:
  - name: api
    match:
      routes: ["/v1/*"]
      methods: [GET, POST]
    except:
      - *office
      - routes: /v1/export
      - preflight: true
    key: value:account
    plan: value:plan
    limit: 10/s burst 20, fixed 10000/day aligned UTC
    plans:
      pro: 100/s burst 200
      internal: unlimited
    ratelimit_headers: both

  - name: export
    match: {routes: /v1/export}
    shares: api
    cost: 5

  - name: login
    match: {routes: /login, basic_users: "*"}
    key: [ip, basic_user]
    limit: sliding 5/min
    count: failures

  - name: search
    match:
      routes: /v1/search/:index
      values: {plan: free}
    key: header:X-Api-Key
    limit: 100/min
    shadow: true

  - name: recommendations-off
    match:
      headers: {X-Feature: [recommendations]}
    key: everyone
    limit: blocked
    response:
      status: 503
      body: Réessayez plus tard
      content_type: text/plain; charset=utf-8
