package e2e

import (
	"encoding/json"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/armid"
	"github.com/tenantry/tenantry/internal/azuresim"
	"github.com/tenantry/tenantry/internal/governance"
	"github.com/tenantry/tenantry/internal/testing/rig"
)

// kind is a line of the lifecycle suite. Its change sets the description, which every kind has.
type kind struct {
	name   api.Kind
	levels []armid.Level
	// ask returns a request at the place, after making whatever that builds on.
	ask func(*rig.Rig, *rig.User, place) api.RequestInput
	// described is the ARM type that carries the description.
	described armid.Type
}

var (
	belowGroups = []armid.Level{armid.ManagementGroup, armid.Subscription, armid.ResourceGroup, armid.Resource}
	definable   = []armid.Level{armid.ManagementGroup, armid.Subscription}
)

var kinds = []kind{
	{api.KindRoleAssignment, append([]armid.Level{armid.Root, armid.TenantResource}, belowGroups...), askRole, armid.RoleAssignment},
	{api.KindPolicyAssignment, belowGroups, askPolicy, armid.PolicyAssignment},
	{api.KindDelegation, []armid.Level{armid.Subscription, armid.ResourceGroup}, askDelegation, armid.RegistrationDefinition},
	{api.KindPolicyDefinition, definable, askDefinition, armid.PolicyDefinition},
	{api.KindPolicySetDefinition, definable, askInitiative, armid.PolicySetDefinition},
	{api.KindPolicyExemption, belowGroups, askExemption, armid.PolicyExemption},
}

const policySpecs = "resources/resource-manager/Microsoft.Authorization/"

// swagger has, by the last part of an ARM type, where Microsoft describes its PUT body. The folder is the API version.
var swagger = map[string]string{
	"roleAssignments":         "authorization/resource-manager/Microsoft.Authorization/stable/2022-04-01/authorization-RoleAssignmentsCalls.json#/definitions/RoleAssignmentCreateParameters",
	"registrationDefinitions": "managedservices/resource-manager/Microsoft.ManagedServices/stable/2022-10-01/managedservices.json#/definitions/RegistrationDefinition",
	"registrationAssignments": "managedservices/resource-manager/Microsoft.ManagedServices/stable/2022-10-01/managedservices.json#/definitions/RegistrationAssignment",
	"policyAssignments":       policySpecs + "stable/2024-05-01/policyAssignments.json#/definitions/PolicyAssignment",
	"policyDefinitions":       policySpecs + "stable/2024-05-01/policyDefinitions.json#/definitions/PolicyDefinition",
	"policySetDefinitions":    policySpecs + "stable/2024-05-01/policySetDefinitions.json#/definitions/PolicySetDefinition",
	"policyExemptions":        policySpecs + "preview/2022-07-01-preview/policyExemptions.json#/definitions/PolicyExemption",
}

// Blueprints have a suite of their own.
func TestEveryKindThatLastsIsInTheSuite(t *testing.T) {
	t.Parallel()
	for _, declared := range governance.Kinds {
		inSuite := slices.ContainsFunc(kinds, func(k kind) bool { return k.name == declared.Name })
		require.Equal(t, !declared.RunsOnce && declared.Name != api.KindBlueprintAssignment, inSuite, declared.Name)
	}
}

// place is a scope form in a tenant.
type place struct {
	tenant rig.Tenant
	form   string
	scope  string
}

// places has every scope form, reached directly and, below the management groups, through Lighthouse.
func places(r *rig.Rig) []place {
	all := []place{
		{home, "root", "/"},
		{home, "provider", "/providers/Microsoft.Capacity"},
		{home, "alias", "/providers/Microsoft.Subscription/aliases/billing"},
		{home, "enrollment account", "/providers/Microsoft.Billing/billingAccounts/1/enrollmentAccounts/2"},
		{home, "management group", "/providers/Microsoft.Management/managementGroups/platform"},
	}
	for _, tenant := range []rig.Tenant{tailspin, contoso} {
		planted := []place{
			{tenant, "extension resource", tenant.Vault() + "/providers/Microsoft.Insights/diagnosticSettings/audit"},
			{tenant, "resource of a subscription", tenant.Subscription(1) + "/providers/Microsoft.Security/pricings/default"},
			{tenant, "odd names", tenant.Group("rg-app") + "/providers/Microsoft.Web/sites/größe (2) ü"},
		}
		for _, p := range planted {
			r.Plant(fmt.Sprintf(`{"id": %q}`, p.scope))
		}
		all = append(append(all, planted...),
			place{tenant, "subscription", tenant.Subscription(1)},
			place{tenant, "resource group", tenant.Group("rg-app")},
			place{tenant, "resource", tenant.Vault()},
			place{tenant, "child resource", tenant.Group("rg-app") + "/providers/Microsoft.Network/virtualNetworks/vnet-app/subnets/default"})
	}
	return all
}

func askRole(r *rig.Rig, u *rig.User, at place) api.RequestInput {
	input := at.tenant.Grant(at.scope, uuid.New(), rig.Reader)
	if at.tenant == contoso {
		id := contoso.Group("rg-data") + "/providers/Microsoft.ManagedIdentity/userAssignedIdentities/" + uuid.NewString()
		r.Plant(fmt.Sprintf(`{"id": %q}`, id))
		input.RoleAssignment.PrincipalID = rig.Field[uuid.UUID](u.T, r.Object(armid.UserAssignedIdentity, id), "properties", "principalId")
		input.RoleAssignment.PrincipalType, input.RoleAssignment.DelegatedManagedIdentityResourceID = api.PrincipalTypeServicePrincipal, id
	}
	return input
}

func askPolicy(_ *rig.Rig, _ *rig.User, at place) api.RequestInput {
	return at.tenant.TagPolicy(at.scope, "inherit-tag")
}

func askDelegation(_ *rig.Rig, _ *rig.User, at place) api.RequestInput {
	if at.tenant == contoso { // it is delegated already, and Tenantry has no credential of its own there
		at.tenant, at.scope = fabrikam, strings.ReplaceAll(at.scope, "bbbbbbbb", "cccccccc")
	}
	return at.tenant.Delegate(at.scope, "Managed services")
}

func askDefinition(_ *rig.Rig, _ *rig.User, at place) api.RequestInput {
	return api.RequestInput{TenantID: at.tenant.ID(), PolicyDefinition: &api.PolicyDefinition{
		Scope: at.scope, Name: "audit-ips", PolicyRule: json.RawMessage(`{"if": {"field": "type", "equals": "Microsoft.Network/publicIPAddresses"}, "then": {"effect": "audit"}}`),
	}}
}

func askInitiative(_ *rig.Rig, _ *rig.User, at place) api.RequestInput {
	return api.RequestInput{TenantID: at.tenant.ID(), PolicySetDefinition: &api.PolicySetDefinition{
		Scope: at.scope, Name: "tagging", PolicyDefinitions: []api.PolicySetMember{{PolicyDefinitionID: rig.InheritTag, Parameters: api.Parameters{"tagName": json.RawMessage(`"project"`)}}},
	}}
}

func askExemption(_ *rig.Rig, u *rig.User, at place) api.RequestInput {
	assigned := u.Apply(at.tenant.TagPolicy(at.scope, "exempted"))
	return api.RequestInput{TenantID: at.tenant.ID(), PolicyExemption: &api.PolicyExemption{
		Scope: at.scope, Name: "legacy", PolicyAssignmentID: assigned.Plan.Steps[0].AzureID, ExemptionCategory: api.PolicyExemptionExemptionCategoryWaiver,
	}}
}

func TestEveryKindLivesItsWholeLifeAtEveryScopeByBothRoutes(t *testing.T) {
	t.Parallel()
	for _, k := range kinds {
		t.Run(string(k.name), func(t *testing.T) {
			t.Parallel()
			r := rig.Start(t)
			var calls []azuresim.Call
			for _, at := range places(r) {
				scope, err := armid.ParseScope(at.scope)
				require.NoError(t, err)
				for _, level := range k.levels {
					if level == scope.Level() {
						t.Run(fmt.Sprintf("%s in %s", at.form, at.tenant), func(t *testing.T) { calls = append(calls, live(t, r, k, at)...) })
					}
				}
			}
			t.Run("bodies fit the swagger", func(t *testing.T) { requireSwagger(t, calls) })
		})
	}
}

// live takes one thing through create, read back, repeat, change and remove, and returns the writes made.
func live(t *testing.T, r *rig.Rig, k kind, at place) (writes []azuresim.Call) {
	u := r.Admin.In(t)
	input := k.ask(r, u, at)
	written := func() []azuresim.Call {
		since := r.Writes()
		r.Sim.ClearCalls()
		writes = append(writes, since...)
		return since
	}
	written()

	planned := u.DryRun(input)
	require.Empty(t, planned.ID)
	require.Empty(t, written(), "a dry run writes nothing")

	created := u.Apply(input)
	require.Equal(t, k.name, created.Kind)
	require.Equal(t, planned.Plan.Hash, created.Plan.Hash)
	require.Len(t, written(), len(created.Plan.Steps), "one write a step")
	for _, step := range created.Plan.Steps {
		require.Equal(t, api.ActionCreate, step.Action)
		require.NotNil(t, r.Object(armid.Type(step.Resource), step.AzureID), step.AzureID)
	}

	var a api.Assignment
	rig.Eventually(t, "it is confirmed", func() bool { a = u.Assignment(created.AssignmentID); return !a.ConfirmedAt.IsZero() })
	require.Equal(t, api.AssignmentStatusActive, a.Status)
	require.Equal(t, api.OriginCreated, a.Origin)
	require.Len(t, a.Holds, 1)
	require.Equal(t, k.name == api.KindRoleAssignment && at.tenant == contoso, strings.HasSuffix(a.QualifiedID, "|"+contoso.ID().String()))
	for _, id := range []string{a.AzureID, a.QualifiedID, strings.ToUpper(a.AzureID)} {
		found := rig.List[api.Assignment](u, "/v1/assignments?azureId="+url.QueryEscape(id))
		require.Len(t, found, 1)
		require.Equal(t, a.ID, found[0].ID)
	}

	// What is read back can be sent again as it is, and neither repeat changes anything.
	encoded, err := json.Marshal(a)
	require.NoError(t, err)
	readBack := rig.Field[map[string]json.RawMessage](t, encoded, string(k.name))
	for _, again := range []any{input, map[string]any{"tenantId": input.TenantID, string(k.name): readBack}} {
		repeated := u.Apply(again)
		require.Equal(t, created.AssignmentID, repeated.AssignmentID)
		require.Subset(t, []api.Action{api.ActionNone}, actions(repeated))
		require.Empty(t, written())
		require.Equal(t, a.Holds, u.Assignment(a.ID).Holds)
	}

	readBack["description"] = json.RawMessage(`"changed"`)
	changed := u.Apply(map[string]any{"tenantId": input.TenantID, string(k.name): readBack})
	require.Equal(t, created.AssignmentID, changed.AssignmentID)
	update := written()
	require.Len(t, update, 1, "it changes in place")
	require.Equal(t, "PUT", update[0].Method)
	for i, step := range changed.Plan.Steps {
		require.Equal(t, created.Plan.Steps[i].AzureID, step.AzureID)
		if step.Resource == string(k.described) {
			require.Equal(t, api.ActionUpdate, step.Action)
			require.Equal(t, "changed", rig.Field[string](t, r.Object(k.described, step.AzureID), "properties", "description"))
			break
		}
	}

	u.Apply(rig.Remove(created))
	require.Len(t, written(), len(created.Plan.Steps))
	for _, step := range created.Plan.Steps {
		require.Nil(t, r.Object(armid.Type(step.Resource), step.AzureID), step.AzureID)
		require.Equal(t, api.AssignmentStatusRemoved, u.Assignment(step.AssignmentID).Status)
	}
	require.Equal(t, []api.Action{api.ActionNone}, actions(u.Apply(rig.Remove(created))))
	require.Empty(t, written())
	return writes
}
