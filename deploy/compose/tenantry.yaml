# Put in your own ids. compose.yaml gives the installationId and the database.
listen: ":8080"
metricsListen: ":9090"
# To serve other machines, put a proxy that ends TLS in front, and give its address here.
publicUrl: http://localhost:8080
behindTlsProxy: true
rulesFile: rules.yaml

auth:
  audiences: [22222222-2222-4222-8222-222222222222] # the client id of the API's app registration
  tenants: [&home 11111111-1111-4111-8111-111111111111]

azure:
  credentials:
    home:
      type: secret
      tenantId: *home
      clientId: 33333333-3333-4333-8333-333333333333 # the application that calls Azure
      secretFile: /run/secrets/azure-secret
      lighthouse: "*"
