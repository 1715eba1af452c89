# Put in your own ids and address. The Secret "tenantry" gives the installationId and the database.
listen: ":8080"
metricsListen: ":9090"
publicUrl: https://tenantry.example.com
behindTlsProxy: true # your ingress ends TLS
rulesFile: rules.yaml

auth:
  audiences: [22222222-2222-4222-8222-222222222222] # the client id of the API's app registration
  tenants: [&home 11111111-1111-4111-8111-111111111111]

azure:
  credentials:
    home:
      type: workloadIdentity
      tenantId: *home
      clientId: 33333333-3333-4333-8333-333333333333 # as in serviceaccount.yaml
      lighthouse: "*"
