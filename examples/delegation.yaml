# Onboards a subscription of fabrikam, where Tenantry has a customer credential, and then uses the delegation.
requests:
  - tenantId: cccccccc-0000-4000-8000-000000000000
    reason: Onboarding
    delegation:
      scope: /subscriptions/cccccccc-1111-4000-8000-000000000001
      name: Managed services
      authorizations:
        - principalId: aaaaaaaa-2222-4000-8000-000000000000
          principalIdDisplayName: Tenantry
          roleDefinitionId: 36243c78-bf99-498c-9df9-86d9f8d28608 # Resource Policy Contributor
        - principalId: aaaaaaaa-2222-4000-8000-000000000000
          principalIdDisplayName: Tenantry
          roleDefinitionId: 18d7d88d-d35e-4fb5-a5c3-7773c20a72d9 # User Access Administrator
          delegatedRoleDefinitionIds: [b24988ac-6180-42a0-ab88-20f7382dd24c] # Contributor
        - principalId: aaaaaaaa-3333-4000-8000-000000000001
          principalIdDisplayName: On call
          roleDefinitionId: acdd72a7-3385-48ef-bd42-f606fba81ae7 # Reader
      eligibleAuthorizations:
        - principalId: aaaaaaaa-3333-4000-8000-000000000001
          principalIdDisplayName: On call
          roleDefinitionId: b24988ac-6180-42a0-ab88-20f7382dd24c # Contributor
          justInTimeAccessPolicy: {multiFactorAuthProvider: Azure, maximumActivationDuration: PT4H}
  - tenantId: cccccccc-0000-4000-8000-000000000000
    reason: Tagging baseline
    policyAssignment:
      scope: /subscriptions/cccccccc-1111-4000-8000-000000000001
      name: inherit-project-tag
      policyDefinitionId: /providers/Microsoft.Authorization/policyDefinitions/cd3aa116-8754-49c9-a813-ad46512ece54
      parameters: {tagName: project}
      identity: {type: SystemAssigned}
