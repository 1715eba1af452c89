# First: tenantry blueprint import examples/blueprints/landing-zone --name landing-zone --publish 1.0
tenantId: dddddddd-0000-4000-8000-000000000000 # tailspin
reason: Landing zone for the shop
blueprintAssignment:
  scope: /subscriptions/dddddddd-1111-4000-8000-000000000001
  name: shop
  blueprint: landing-zone
  version: "1.0"
  identity: {type: SystemAssigned} # for the tagging policy, which gets Contributor
  parameters:
    project: shop
    auditors: [dddddddd-3333-4000-8000-000000000002]
  locks: {mode: AllResourcesDoNotDelete}
