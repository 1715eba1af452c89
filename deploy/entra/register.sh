#!/usr/bin/env bash
# Registers Tenantry's API in the tenant that the Azure CLI is signed in to, and
# gives you its role Tenantry.Admin. Prints the client id, for auth.audiences.
# Each run makes a new registration.
set -euo pipefail

graph=https://graph.microsoft.com/v1.0
azure_cli=04b07795-8ddb-461a-bbee-02f9e1bf7b46
# These three ids need only be unique within the registration.
admin_role=6f1c2a40-7d0e-4b57-9a31-000000000001
audit_role=6f1c2a40-7d0e-4b57-9a31-000000000002
scope=6f1c2a40-7d0e-4b57-9a31-000000000003

role() {
	printf '{"id": "%s", "value": "%s", "displayName": "%s", "description": "%s", "isEnabled": true, "allowedMemberTypes": ["User", "Application"]}' \
		"$1" "$2" "$2" "$3"
}

client_id=$(az rest --method POST --url "$graph/applications" --query appId --output tsv --body "{
	\"displayName\": \"Tenantry\",
	\"signInAudience\": \"AzureADMyOrg\",
	\"appRoles\": [$(role $admin_role Tenantry.Admin 'May do everything.'), $(role $audit_role Tenantry.Audit 'May read everything.')],
	\"api\": {\"requestedAccessTokenVersion\": 2, \"oauth2PermissionScopes\": [{
		\"id\": \"$scope\", \"value\": \"access_as_user\", \"type\": \"Admin\", \"isEnabled\": true,
		\"adminConsentDisplayName\": \"Use Tenantry\", \"adminConsentDescription\": \"Call Tenantry as the signed-in user.\"}]}}")

# A scope must exist before a client can be authorized for it.
az rest --method PATCH --url "$graph/applications(appId='$client_id')" --output none --body "{
	\"identifierUris\": [\"api://$client_id\"],
	\"api\": {\"preAuthorizedApplications\": [{\"appId\": \"$azure_cli\", \"delegatedPermissionIds\": [\"$scope\"]}]}}"

principal=$(az ad sp create --id "$client_id" --query id --output tsv)
me=$(az ad signed-in-user show --query id --output tsv)
az rest --method POST --url "$graph/servicePrincipals/$principal/appRoleAssignedTo" --output none \
	--body "{\"principalId\": \"$me\", \"resourceId\": \"$principal\", \"appRoleId\": \"$admin_role\"}"

echo "$client_id"
