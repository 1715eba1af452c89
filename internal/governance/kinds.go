package governance

import (
	"strings"

	"github.com/google/uuid"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/armid"
)

// Kinds declares every kind, in the order of the API's enum. docs/adding-a-kind.md has the recipe for a new one.
var Kinds = []*Kind{
	{
		Name: api.KindRoleAssignment,
		// A subscription has one limit for all that is in it, which is configured.
		Resource:       ARMResource{Type: armid.RoleAssignment, APIVersion: "2022-04-01", ListsBelow: true, Limit: 500, Plural: "role assignments"},
		Rank:           70,
		MarksPrivilege: true,
		Removal:        RemovalAsGranted,
		Access:         AccessForOne,
		IDs:            []string{"roleDefinitionId", "delegatedManagedIdentityResourceId"},
		Adoptable:      true,
		Needs:          []Need{{Capability: api.CapabilityGrantRoles, Role: UserAccessAdministrator, Actions: Actions("write delete", armid.RoleAssignment)}},
	},
	{
		Name:      api.KindDelegation,
		Resource:  ARMResource{Type: armid.RegistrationAssignment, APIVersion: "2022-10-01"},
		Rank:      10,
		Removal:   RemovalAsGranted,
		Access:    AccessForManager,
		IDs:       []string{"authorizations.roleDefinitionId", "authorizations.delegatedRoleDefinitionIds", "eligibleAuthorizations.roleDefinitionId"},
		Adoptable: true,
		// Registering its resource provider is not privileged.
		MarksPrivilege: true,
	},
	{
		Name:           api.KindPolicyAssignment,
		Resource:       ARMResource{Type: armid.PolicyAssignment, APIVersion: "2024-05-01", ListsBelow: true, Limit: 200, Plural: "policy assignments"},
		Rank:           40,
		MarksPrivilege: true,
		Removal:        RemovalOfPolicy,
		AboutPolicy:    true,
		IDs:            []string{"policyDefinitionId", "copyFrom", "notScopes", "identityRoles", "identity.userAssignedIdentities", "parameters"},
		Overridable:    true,
		Adoptable:      true,
		Needs:          []Need{{Capability: api.CapabilityAssignPolicy, Role: policyContributor, Actions: Actions("write delete", armid.PolicyAssignment)}},
	},
	{
		Name:           api.KindPolicyDefinition,
		Resource:       ARMResource{Type: armid.PolicyDefinition, APIVersion: "2024-05-01", Limit: 500, Plural: "policy definitions"},
		Rank:           20,
		MarksPrivilege: true,
		Removal:        RemovalOrdinary,
		AboutPolicy:    true,
		Adoptable:      true,
		Needs:          []Need{{Capability: api.CapabilityDefinePolicy, Role: policyContributor, Actions: Actions("write delete", armid.PolicyDefinition)}},
	},
	{
		Name:           api.KindPolicySetDefinition,
		Resource:       ARMResource{Type: armid.PolicySetDefinition, APIVersion: "2024-05-01", Limit: 200, Plural: "initiatives"},
		Rank:           30,
		MarksPrivilege: true,
		Removal:        RemovalOrdinary,
		AboutPolicy:    true,
		IDs:            []string{"policyDefinitions.policyDefinitionId", "policyDefinitions.parameters"},
		Adoptable:      true,
		Needs:          []Need{{Capability: api.CapabilityDefinePolicy, Role: policyContributor, Actions: Actions("write delete", armid.PolicySetDefinition)}},
	},
	{
		Name:        api.KindPolicyExemption,
		Resource:    ARMResource{Type: armid.PolicyExemption, APIVersion: "2022-07-01-preview", ListsBelow: true, Limit: 1000, Plural: "exemptions"},
		Rank:        60,
		Removal:     RemovalOrdinary,
		AboutPolicy: true,
		IDs:         []string{"policyAssignmentId"},
		Adoptable:   true,
		Needs:       []Need{{Capability: api.CapabilityExemptFromPolicy, Role: policyContributor, Actions: Actions("write delete", armid.PolicyExemption)}},
	},
	{
		Name:        api.KindRemediation,
		Resource:    ARMResource{Type: armid.Remediation, APIVersion: "2024-10-01"},
		Rank:        80,
		RunsOnce:    true,
		AboutPolicy: true,
		IDs:         []string{"policyAssignmentId"},
		Needs: []Need{
			{Capability: api.CapabilityRemediate, Role: policyContributor, Actions: Actions("write", armid.Remediation)},
			{Capability: api.CapabilityRegisterProviders, Role: policyContributor, Actions: Actions("register/action", "Microsoft.PolicyInsights")},
		},
		// Registering its resource provider is not privileged.
		MarksPrivilege: true,
	},
	{
		Name:           api.KindBlueprintAssignment,
		Rank:           50,
		MarksPrivilege: true,
		Removal:        RemovalOfLocks,
		IDs:            []string{"identity.userAssignedIdentities", "parameters"},
		Overridable:    true,
		Needs: []Need{
			{Capability: api.CapabilityDeployBlueprints, Role: stackOwner, Actions: Actions("write delete manageDenySetting/action", armid.DeploymentStack)},
			{Capability: api.CapabilityDeployBlueprints, Role: Contributor, Actions: Actions("write", "Microsoft.Resources/subscriptions/resourceGroups")},
		},
	},
	{
		Name:     api.KindRemoval,
		Rank:     90,
		RunsOnce: true,
		Needs:    []Need{{Capability: api.CapabilityRemoveDelegation, Role: RegistrationDeleteRole, Actions: Actions("delete", armid.RegistrationAssignment), Only: api.AccessLighthouse}},
	},
}

// Built-in roles.
var (
	Reader                  = uuid.MustParse("acdd72a7-3385-48ef-bd42-f606fba81ae7")
	Contributor             = uuid.MustParse("b24988ac-6180-42a0-ab88-20f7382dd24c")
	UserAccessAdministrator = uuid.MustParse("18d7d88d-d35e-4fb5-a5c3-7773c20a72d9")
	// RegistrationDeleteRole lets a managing tenant end a delegation.
	RegistrationDeleteRole = uuid.MustParse("91c1777a-f3dc-4fae-b103-61d183457e46")
	policyContributor      = uuid.MustParse("36243c78-bf99-498c-9df9-86d9f8d28608")
	stackOwner             = uuid.MustParse("adb29209-aa1d-457b-a786-c913953d2891")
)

// Actions returns each of the verbs, which spaces separate, on each type.
func Actions(verbs string, types ...armid.Type) (all []string) {
	for _, typ := range types {
		for verb := range strings.FieldsSeq(verbs) {
			all = append(all, string(typ)+"/"+verb)
		}
	}
	return all
}
