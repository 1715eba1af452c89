package rig

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/google/uuid"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/azuresim"
)

// Tenant is one of the sandbox's five tenants, by the letter in its ids.
type Tenant string

// The sandbox's tenants.
const (
	Home      Tenant = "a"
	Contoso   Tenant = "b"
	Fabrikam  Tenant = "c"
	Tailspin  Tenant = "d"
	Woodgrove Tenant = "e"
)

// Built-in roles and policies that are in the simulator's own catalogue.
const (
	Owner                     = "8e3af657-a8ff-443c-a75c-2fe8c4bcb635"
	Contributor               = "b24988ac-6180-42a0-ab88-20f7382dd24c"
	Reader                    = "acdd72a7-3385-48ef-bd42-f606fba81ae7"
	TagContributor            = "4a9ae827-6dc8-4573-8ac7-8239d42aa03f"
	UserAccessAdministrator   = "18d7d88d-d35e-4fb5-a5c3-7773c20a72d9"
	ResourcePolicyContributor = "36243c78-bf99-498c-9df9-86d9f8d28608"
	LogAnalyticsContributor   = "92aaf0da-9dab-42b6-94a3-d43ce8d16293"
	RegistrationDeleteRole    = "91c1777a-f3dc-4fae-b103-61d183457e46"

	InheritTag       = "/providers/Microsoft.Authorization/policyDefinitions/cd3aa116-8754-49c9-a813-ad46512ece54"
	AllowedLocations = "/providers/Microsoft.Authorization/policyDefinitions/e56962a6-4747-49cd-b67b-bf8b01975c4c"
)

// Tenantry is the service's own principal in the managing tenant.
var Tenantry = uuid.MustParse("aaaaaaaa-2222-4000-8000-000000000000")

func (t Tenant) guid(group string, n int) string {
	return fmt.Sprintf("%s-%s-4000-8000-%012d", strings.Repeat(string(t), 8), group, n)
}

// ID is the tenant's id.
func (t Tenant) ID() uuid.UUID { return uuid.MustParse(t.guid("0000", 0)) }

// Path is the tenant's path in the API.
func (t Tenant) Path() string { return "/v1/tenants/" + t.ID().String() }

// Subscription is the scope of the tenant's nth subscription, from 1.
func (t Tenant) Subscription(n int) string { return "/subscriptions/" + t.guid("1111", n) }

// Group is the scope of rg-app or rg-data in the tenant's first subscription.
func (t Tenant) Group(name string) string { return t.Subscription(1) + "/resourceGroups/" + name }

// Vault is the scope of the key vault in the tenant's first subscription.
func (t Tenant) Vault() string {
	return t.Group("rg-app") + "/providers/Microsoft.KeyVault/vaults/kv-app"
}

// User is the object id of the tenant's nth user, from 1.
func (t Tenant) User(n int) uuid.UUID { return uuid.MustParse(t.guid("3333", n)) }

// Grant asks for a role for a user.
func (t Tenant) Grant(scope string, principal uuid.UUID, role string) api.RequestInput {
	return api.RequestInput{TenantID: t.ID(), RoleAssignment: &api.RoleAssignment{
		Scope: scope, PrincipalID: principal, PrincipalType: api.PrincipalTypeUser, RoleDefinitionID: role,
	}}
}

// TagPolicy asks for "Inherit a tag from the resource group", with an identity that gets Contributor.
func (t Tenant) TagPolicy(scope, name string) api.RequestInput {
	return api.RequestInput{TenantID: t.ID(), PolicyAssignment: &api.PolicyAssignment{
		Scope: scope, Name: name, PolicyDefinitionID: InheritTag, Parameters: api.Parameters{"tagName": json.RawMessage(`"project"`)},
		Identity: &api.Identity{Type: api.IdentityTypeSystemAssigned},
	}}
}

// Delegate asks for a delegation that lets Tenantry assign policy, grant Contributor to its identities, and remove itself.
func (t Tenant) Delegate(scope, name string) api.RequestInput {
	return api.RequestInput{TenantID: t.ID(), Delegation: &api.Delegation{Scope: scope, Name: name, Authorizations: []api.Authorization{
		{PrincipalID: Tenantry, RoleDefinitionID: ResourcePolicyContributor},
		{PrincipalID: Tenantry, RoleDefinitionID: RegistrationDeleteRole},
		{PrincipalID: Tenantry, RoleDefinitionID: UserAccessAdministrator, DelegatedRoleDefinitionIds: []string{Contributor}},
	}}}
}

// Remove asks for the removal of what a request made.
func Remove(made api.Request) api.RequestInput {
	return api.RequestInput{TenantID: made.TenantID, Removal: &api.Removal{AssignmentID: made.AssignmentID}}
}

// Added returns the tenants that the simulator's options add to the five.
func Added(sim *azuresim.Simulator) (added []AddedTenant) {
	for _, t := range sim.Tenants()[5:] {
		added = append(added, AddedTenant{uuid.MustParse(t.ID), "/subscriptions/" + t.Subscriptions[0]})
	}
	return added
}

// AddedTenant is a tenant with one subscription, whose scope it has.
type AddedTenant struct {
	ID    uuid.UUID
	Scope string
}

// Grant asks for Reader for a new user.
func (t AddedTenant) Grant() api.RequestInput {
	input := Home.Grant(t.Scope, uuid.New(), Reader)
	input.TenantID = t.ID
	return input
}

// Policy asks for "Allowed locations", which needs no identity.
func (t AddedTenant) Policy(name string) api.RequestInput {
	return api.RequestInput{TenantID: t.ID, PolicyAssignment: &api.PolicyAssignment{
		Scope: t.Scope, Name: name, PolicyDefinitionID: AllowedLocations, Parameters: api.Parameters{"listOfAllowedLocations": json.RawMessage(`["westeurope"]`)},
	}}
}
