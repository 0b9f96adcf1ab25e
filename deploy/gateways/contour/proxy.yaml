# Limits each address on the whole host, and more tightly on /login. Apply it beside the Service "app".
apiVersion: projectcontour.io/v1
kind: HTTPProxy
metadata:
  name: app
spec:
  virtualhost:
    fqdn: app.example.com
    rateLimitPolicy:
      global:
        descriptors:
        - entries: [{remoteAddress: {}}]
  routes:
  - services: [{name: app, port: 80}]
  - conditions: [{prefix: /login}]
    services: [{name: app, port: 80}]
    # A route's policy takes the place of the host's, so the first descriptor is repeated.
    rateLimitPolicy:
      global:
        descriptors:
        - entries: [{remoteAddress: {}}]
        - entries: [{genericKey: {value: login}}, {remoteAddress: {}}]
