# A policy's whole life in contoso, through Lighthouse. Each request runs after those that it uses.
requests:
  - tenantId: &contoso bbbbbbbb-0000-4000-8000-000000000000
    policyDefinition:
      scope: &subscription /subscriptions/bbbbbbbb-1111-4000-8000-000000000001
      name: default-tag
      displayName: Add a tag that is missing
      parameters:
        tagName: {type: String}
        tagValue: {type: String}
      policyRule:
        if: {field: "[concat('tags[', parameters('tagName'), ']')]", exists: false}
        then:
          effect: modify
          details:
            roleDefinitionIds:
              - /providers/Microsoft.Authorization/roleDefinitions/4a9ae827-6dc8-4573-8ac7-8239d42aa03f # Tag Contributor
            operations:
              - {operation: add, field: "[concat('tags[', parameters('tagName'), ']')]", value: "[parameters('tagValue')]"}

  - tenantId: *contoso
    policySetDefinition:
      scope: *subscription
      name: baseline
      displayName: Tags and regions
      parameters:
        owner: {type: String}
      policyDefinitions:
        - policyDefinitionReferenceId: owner-tag
          policyDefinitionId: /subscriptions/bbbbbbbb-1111-4000-8000-000000000001/providers/Microsoft.Authorization/policyDefinitions/default-tag
          parameters: {tagName: owner, tagValue: "[parameters('owner')]"}
        - policyDefinitionReferenceId: regions
          policyDefinitionId: /providers/Microsoft.Authorization/policyDefinitions/e56962a6-4747-49cd-b67b-bf8b01975c4c # Allowed locations
          parameters: {listOfAllowedLocations: [westeurope, northeurope]}

  - tenantId: *contoso
    policyAssignment:
      scope: *subscription
      name: baseline
      policyDefinitionId: /subscriptions/bbbbbbbb-1111-4000-8000-000000000001/providers/Microsoft.Authorization/policySetDefinitions/baseline
      parameters: {owner: platform-team}
      identity: {type: SystemAssigned}
      nonComplianceMessages:
        - {policyDefinitionReferenceId: regions, message: Deploy to West Europe or North Europe.}

  - tenantId: *contoso
    reason: The archive is replicated outside Europe.
    policyExemption:
      scope: /subscriptions/bbbbbbbb-1111-4000-8000-000000000001/resourceGroups/rg-data
      name: archive-regions
      policyAssignmentId: &assignment /subscriptions/bbbbbbbb-1111-4000-8000-000000000001/providers/Microsoft.Authorization/policyAssignments/baseline
      policyDefinitionReferenceIds: [regions]
      exemptionCategory: Waiver

  - tenantId: *contoso
    remediation:
      scope: *subscription
      policyAssignmentId: *assignment
