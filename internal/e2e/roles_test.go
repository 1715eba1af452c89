package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/armid"
	"github.com/tenantry/tenantry/internal/azuresim"
	"github.com/tenantry/tenantry/internal/testing/rig"
)

const condition = `@Resource[Microsoft.Storage/storageAccounts/blobServices/containers:name] StringEquals 'logs'`

func conditional(input api.RequestInput) api.RequestInput {
	return with(input, func(in *api.RequestInput) { in.RoleAssignment.Condition = condition })
}

func TestAGrantTakesOneWriteAndNoReadOfItsOwn(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	made := r.Admin.Apply(reader())
	rig.Eventually(t, "it is confirmed", func() bool { return !r.Admin.Assignment(made.AssignmentID).ConfirmedAt.IsZero() })
	var methods []string
	for _, call := range r.Sim.Calls() {
		if strings.Contains(call.URL, made.Plan.Steps[0].AzureID) {
			methods = append(methods, call.Method)
		}
	}
	require.Equal(t, []string{http.MethodPut}, methods)
}

func TestAConditionWithNoVersionIsSentAsVersionTwo(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	r.Admin.Apply(conditional(reader()))
	require.Equal(t, "2.0", rig.Field[string](t, r.Writes()[0].Body, "properties", "conditionVersion"))
	require.Equal(t, condition, rig.Field[string](t, r.Writes()[0].Body, "properties", "condition"))
}

func TestEverySpellingOfAGrantIsOneAssignment(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	input := reader()
	first := r.Admin.Apply(input)
	scope := input.RoleAssignment.Scope
	for name, respell := range map[string]func(*api.RoleAssignment){
		"role id with no prefix": func(g *api.RoleAssignment) {
			g.RoleDefinitionID = "/providers/Microsoft.Authorization/roleDefinitions/" + rig.Reader
		},
		"role id with a prefix": func(g *api.RoleAssignment) {
			g.RoleDefinitionID = tailspin.Subscription(2) + "/providers/microsoft.authorization/roledefinitions/" + rig.Reader
		},
		"role in capitals":         func(g *api.RoleAssignment) { g.RoleDefinitionID = strings.ToUpper(rig.Reader) },
		"role by name":             func(g *api.RoleAssignment) { g.RoleDefinitionID, g.RoleName = "", " reader " },
		"scope in capitals":        func(g *api.RoleAssignment) { g.Scope = strings.ToUpper(scope) },
		"scope in small letters":   func(g *api.RoleAssignment) { g.Scope = strings.ToLower(scope) },
		"scope with no slash":      func(g *api.RoleAssignment) { g.Scope = scope[1:] },
		"scope with outer slashes": func(g *api.RoleAssignment) { g.Scope = " /" + scope + "/ " },
	} {
		again := r.Admin.Apply(with(input, func(in *api.RequestInput) { respell(in.RoleAssignment) }))
		require.Equal(t, first.AssignmentID, again.AssignmentID, name)
		require.Equal(t, []api.Action{api.ActionNone}, actions(again), name)
	}
	require.Len(t, r.Writes(), 1)
	require.True(t, strings.HasPrefix(r.Writes()[0].URL, "/subscriptions/"), "one slash leads the URL")
	require.Len(t, r.Admin.Assignment(first.AssignmentID).Holds, 1)
}

func TestABadScopeIsRefusedWithNothingStoredOrSent(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	group := tailspin.Group("rg-app")
	for scope, says := range map[string]string{
		"":            "empty",
		"  ":          "empty",
		"//":          "empty",
		group + "#b":  "#",
		group + "?b":  "?",
		group + "%2F": "%",
		group + "/../../" + contoso.Subscription(1)[1:]:             `".."`,
		tailspin.Subscription(1) + "/resourceGroups/":               "name",
		tailspin.Subscription(1) + "/resourceGroups//providers/a.b": "empty",
		"/subscriptions/${SUBSCRIPTION}":                            "{",
		group + "/provider/Microsoft.Storage/storageAccounts/st1":   `"provider"`,
		group + "/providers/Microsoft.Storage/storageAccounts":      "storageAccounts",
		group + "/providers/Microsoft.Storage":                      "type and name",
	} {
		problem := r.Admin.Post(tailspin.Grant(scope, uuid.New(), rig.Reader)).Problem(http.StatusUnprocessableEntity, "InvalidScope")
		require.Equal(t, []string{"/roleAssignment/scope"}, pointers(problem), scope)
		require.Contains(t, problem.Detail, says, scope)
	}
	require.Empty(t, r.Sim.Calls())
	require.Empty(t, rig.List[api.Request](r.Admin, "/v1/requests"))
	require.Empty(t, rig.List[api.Assignment](r.Admin, "/v1/assignments"))
}

func TestWhatCanBeKnownOfAGrantIsRefusedAtSubmission(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	identity := contoso.Group("rg-app") + "/providers/Microsoft.ManagedIdentity/userAssignedIdentities/app"
	throughLighthouse := func(in *api.RequestInput) {
		in.TenantID, in.RoleAssignment.Scope = contoso.ID(), contoso.Group("rg-app")
		in.RoleAssignment.PrincipalType, in.RoleAssignment.DelegatedManagedIdentityResourceID = api.PrincipalTypeServicePrincipal, identity
	}
	for _, c := range []struct {
		code, pointer string
		change        func(*api.RequestInput)
	}{
		{"RoleNotFound", "/roleAssignment/roleDefinitionId", func(in *api.RequestInput) { in.RoleAssignment.RoleDefinitionID = uuid.NewString() }},
		{"RoleNotFound", "/roleAssignment/roleName", func(in *api.RequestInput) {
			in.RoleAssignment.RoleDefinitionID, in.RoleAssignment.RoleName = "", "O'Reader & co"
		}},
		{"OneRoleRequired", "/roleAssignment/roleDefinitionId", func(in *api.RequestInput) { in.RoleAssignment.RoleName = "Reader" }},
		{"InvalidPrincipal", "/roleAssignment/principalId", func(in *api.RequestInput) { in.RoleAssignment.PrincipalID = uuid.Nil }},
		{"InvalidConditionVersion", "/roleAssignment/conditionVersion", func(in *api.RequestInput) { in.RoleAssignment.ConditionVersion = "1.0" }},
		{"InvalidExpiry", "/expiresIn", func(in *api.RequestInput) { in.ExpiresIn = "P1M" }},
		{"InvalidExpiry", "/expiresIn", func(in *api.RequestInput) { in.ExpiresIn = "8h" }},
		{"InvalidExpiry", "/expiresIn", func(in *api.RequestInput) { in.ExpiresIn = "PT0S" }},
		{"InvalidExpiry", "/expiresIn", func(in *api.RequestInput) { in.ExpiresIn = "P99999999999D" }},
		{"InvalidExpiry", "/expiresAt", func(in *api.RequestInput) { in.ExpiresAt = time.Now().Add(-time.Minute) }},
		{"TenantNotFound", "/tenantId", func(in *api.RequestInput) { in.TenantID = uuid.New() }},
		{"NotThroughLighthouse", "/roleAssignment/delegatedManagedIdentityResourceId", func(in *api.RequestInput) { in.RoleAssignment.DelegatedManagedIdentityResourceID = identity }},
		{"ManagedIdentityRequired", "/roleAssignment/principalType", func(in *api.RequestInput) {
			throughLighthouse(in)
			in.RoleAssignment.PrincipalType = api.PrincipalTypeUser
		}},
		{"RoleNotDelegated", "/roleAssignment/roleDefinitionId", func(in *api.RequestInput) {
			throughLighthouse(in)
			in.RoleAssignment.RoleDefinitionID = rig.ResourcePolicyContributor
		}},
		{"RoleNotDelegable", "/roleAssignment/roleDefinitionId", func(in *api.RequestInput) { throughLighthouse(in); in.RoleAssignment.RoleDefinitionID = rig.Owner }},
		// The managing tenant's token reaches all of these, so only Tenantry can tell them apart.
		{"WrongTenant", "/roleAssignment/scope", func(in *api.RequestInput) { in.TenantID, in.RoleAssignment.Scope = home.ID(), contoso.Group("rg-app") }},
		{"WrongTenant", "/roleAssignment/scope", func(in *api.RequestInput) { throughLighthouse(in); in.RoleAssignment.Scope = home.Group("rg-app") }},
		{"WrongTenant", "/roleAssignment/scope", func(in *api.RequestInput) { throughLighthouse(in); in.RoleAssignment.Scope = "/" }},
		{"WrongTenant", "/roleAssignment/scope", func(in *api.RequestInput) {
			throughLighthouse(in)
			in.RoleAssignment.Scope = "/providers/Microsoft.Management/managementGroups/platform"
		}},
		{"WrongTenant", "/roleAssignment/delegatedManagedIdentityResourceId", func(in *api.RequestInput) {
			throughLighthouse(in)
			in.RoleAssignment.DelegatedManagedIdentityResourceID = strings.ReplaceAll(identity, "bbbbbbbb", "aaaaaaaa")
		}},
		{"WrongTenant", "/roleAssignment/roleDefinitionId", func(in *api.RequestInput) {
			throughLighthouse(in)
			in.RoleAssignment.RoleDefinitionID = home.Subscription(1) + "/providers/Microsoft.Authorization/roleDefinitions/" + rig.Reader
		}},
	} {
		problem := r.Admin.Post(with(reader(), c.change)).Problem(http.StatusUnprocessableEntity, c.code)
		require.Equal(t, []string{c.pointer}, pointers(problem))
	}
	r.Admin.Post(home.Grant(home.Subscription(1), rig.Tenantry, rig.Reader)).Problem(http.StatusForbidden, "OwnPrincipal")

	several := with(reader(), func(in *api.RequestInput) {
		in.ExpiresIn, in.RoleAssignment.Scope, in.RoleAssignment.ConditionVersion = "soon", "", "1"
	})
	require.Len(t, rig.As[api.Problem](r.Admin.Post(several), http.StatusUnprocessableEntity).Errors, 3, "all faults at once")
	require.Empty(t, r.Writes())
	require.Empty(t, rig.List[api.Request](r.Admin, "/v1/requests"))
}

func TestACustomRoleIsJudgedByItsActionsAndScopes(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	role := uuid.NewString()
	r.Plant(fmt.Sprintf(`{"id": "%s/providers/Microsoft.Authorization/roleDefinitions/%s", "properties": {"roleName": "Harmless", "type": "CustomRole",
		"assignableScopes": [%q], "permissions": [{"actions": ["microsoft.authorization/role*/write"]}]}}`, tailspin.Subscription(1), role, tailspin.Group("rg-app")))
	require.True(t, r.Admin.Apply(tailspin.Grant(tailspin.Vault(), uuid.New(), role)).Plan.Steps[0].Privileged)
	answer := r.Admin.Post(tailspin.Grant(tailspin.Group("rg-data"), uuid.New(), role))
	require.Contains(t, []string{"RoleNotAssignable", "RoleNotFound"}, rig.As[api.Problem](answer, http.StatusUnprocessableEntity).Code)
}

func TestAGrantThatSomeoneElseMadeIsLeftAlone(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	u := r.Admin

	input := reader()
	// The same principal and role above and below must not be taken for it.
	plantGrant(r, with(input, func(in *api.RequestInput) { in.RoleAssignment.Scope = tailspin.Subscription(1) }))
	plantGrant(r, with(input, func(in *api.RequestInput) { in.RoleAssignment.Scope = tailspin.Vault() }))
	theirs := plantGrant(r, input)
	require.Equal(t, "MadeByAnother", u.Run(timed(input, "PT1H")).Error.Code, "it could not be ended on time")
	require.Equal(t, "MadeByAnother", u.Run(conditional(input)).Error.Code)

	// Only the code of the 409 counts, since its message differs from region to region.
	r.Sim.AddFault(refuse("PUT", "roleAssignments", 1, http.StatusConflict, "RoleAssignmentExists"))
	found := u.Apply(input)
	a := u.Assignment(found.AssignmentID)
	require.Equal(t, api.OriginFound, a.Origin)
	require.Equal(t, theirs, a.AzureID)

	removed := u.Apply(rig.Remove(found))
	require.Contains(t, removed.Plan.Warnings[0], "stays in Azure")
	require.Equal(t, api.AssignmentStatusReleased, u.Assignment(a.ID).Status)
	require.Len(t, grantsOf(t, r, input.RoleAssignment.PrincipalID), 3)

	adopted := u.Apply(with(conditional(input), func(in *api.RequestInput) { in.Adopt = true }))
	require.True(t, adopted.Plan.Steps[0].Privileged)
	require.Equal(t, api.OriginAdopted, u.Assignment(a.ID).Origin)
	require.Equal(t, condition, rig.Field[string](t, r.Object(armid.RoleAssignment, theirs), "properties", "condition"))
	u.Apply(rig.Remove(adopted))
	require.Nil(t, r.Object(armid.RoleAssignment, theirs))
	require.Len(t, grantsOf(t, r, input.RoleAssignment.PrincipalID), 2)
}

func TestGrantsLabelledAlikeGetNamesOfTheirOwn(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	principal, names := uuid.New(), map[string]bool{}
	for n := 1; n <= 2; n++ {
		input := tailspin.Grant(tailspin.Subscription(n), principal, rig.Reader)
		input.Reference, input.RoleAssignment.Description = "same", "same"
		id := r.Admin.Apply(input).Plan.Steps[0].AzureID
		names[id[strings.LastIndex(id, "/"):]] = true
	}
	require.Len(t, names, 2)
}

func TestAGrantDeletedInAzureIsMadeAgainByARepeat(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	input := reader()
	r.Sim.Remove(r.Admin.Apply(input).Plan.Steps[0].AzureID)
	require.Equal(t, []api.Action{api.ActionCreate}, actions(r.Admin.Apply(input)))
	require.Len(t, grantsOf(t, r, input.RoleAssignment.PrincipalID), 1)
}

func TestTenantIDIsSentExactlyForCrossTenantGrants(t *testing.T) {
	t.Parallel()
	for name, readings := range map[string]azuresim.Readings{"required": {}, "optional": {TenantIDOptional: true}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := rig.Start(t, rig.Simulator(func(o *azuresim.Options) { o.Readings = readings }))
			for _, tenant := range []rig.Tenant{contoso, home} {
				r.Sim.ClearCalls()
				made := r.Admin.Apply(tenant.TagPolicy(tenant.Vault(), "tags"))
				r.Admin.Apply(tenant.TagPolicy(tenant.Vault(), "tags"))
				r.Admin.Apply(rig.Remove(made))
				var seen []string
				for _, call := range r.Sim.Calls() {
					if !strings.Contains(call.URL, "/roleAssignments/") {
						continue
					}
					seen = append(seen, call.Method)
					require.Equal(t, home.ID().String(), call.TenantID, "the token is the managing tenant's")
					require.Equal(t, tenant == contoso && call.Method != http.MethodPut, strings.Contains(call.URL, "tenantId="+contoso.ID().String()), call.URL)
					if call.Method == http.MethodPut {
						carrier := map[rig.Tenant]string{contoso: made.Plan.Steps[0].AzureID}[tenant]
						require.Equal(t, carrier, rig.Field[string](t, call.Body, "properties", "delegatedManagedIdentityResourceId"))
					}
				}
				require.Equal(t, []string{"PUT", "DELETE", "GET"}, seen)
			}
		})
	}
}

func TestASubscriptionThatHasMovedIsNotWrittenTo(t *testing.T) {
	t.Parallel()
	r := rig.Start(t, rig.NoWorkers)
	queued := r.Admin.Submit(contoso.TagPolicy(contoso.Group("rg-app"), "tags"))
	// The delegation survives the move, so ARM would take the write.
	require.NoError(t, r.Sim.MoveSubscription(strings.TrimPrefix(contoso.Subscription(1), "/subscriptions/"), rig.Woodgrove.ID().String()))
	r.Replica()
	require.Equal(t, "WrongTenant", r.Admin.Wait(queued.ID).Error.Code)
	require.Empty(t, r.Writes())
}
