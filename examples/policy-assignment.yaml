# Assigns "Inherit a tag from the resource group" through Lighthouse, grants its
# identity Contributor across tenants, and repairs the resources that lack the tag.
tenantId: bbbbbbbb-0000-4000-8000-000000000000 # contoso
reason: Tagging baseline
policyAssignment:
  scope: /subscriptions/bbbbbbbb-1111-4000-8000-000000000001/resourceGroups/rg-app
  name: inherit-project-tag
  policyDefinitionId: /providers/Microsoft.Authorization/policyDefinitions/cd3aa116-8754-49c9-a813-ad46512ece54
  parameters: {tagName: project}
  identity: {type: SystemAssigned}
  remediate: true
