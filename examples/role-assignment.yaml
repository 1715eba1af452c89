# Reader on one key vault, for a working day.
tenantId: dddddddd-0000-4000-8000-000000000000 # tailspin
reason: Looking into the expired certificate
reference: INC-2291
expiresIn: PT8H
roleAssignment:
  scope: /subscriptions/dddddddd-1111-4000-8000-000000000001/resourceGroups/rg-app/providers/Microsoft.KeyVault/vaults/kv-app
  principalId: dddddddd-3333-4000-8000-000000000001
  principalType: User
  roleName: Reader
