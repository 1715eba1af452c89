# A definition, an initiative and its assignment, on every subscription of contoso and tailspin.
reason: Network and tagging baseline
targets:
  tenantIds:
    - bbbbbbbb-0000-4000-8000-000000000000 # contoso
    - dddddddd-0000-4000-8000-000000000000 # tailspin
waves: ["1", "50%", "100%"]
requests:
  - policyDefinition:
      scope: /subscriptions/{subscriptionId}
      name: audit-public-ips
      mode: All
      policyRule:
        if: {field: type, equals: Microsoft.Network/publicIPAddresses}
        then: {effect: audit}
  - policySetDefinition:
      scope: /subscriptions/{subscriptionId}
      name: baseline
      parameters:
        tagName: {type: String}
      policyDefinitions:
        - policyDefinitionId: /subscriptions/{subscriptionId}/providers/Microsoft.Authorization/policyDefinitions/audit-public-ips
        - policyDefinitionId: /providers/Microsoft.Authorization/policyDefinitions/cd3aa116-8754-49c9-a813-ad46512ece54
          parameters: {tagName: "[parameters('tagName')]"}
  - policyAssignment:
      scope: /subscriptions/{subscriptionId}
      name: baseline
      policyDefinitionId: /subscriptions/{subscriptionId}/providers/Microsoft.Authorization/policySetDefinitions/baseline
      parameters: {tagName: project}
      identity: {type: SystemAssigned}
overrides:
  dddddddd-0000-4000-8000-000000000000: {tagName: costCentre}
