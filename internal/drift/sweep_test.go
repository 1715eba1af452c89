package drift_test

import (
	"encoding/json"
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
	"github.com/tenantry/tenantry/internal/config"
	"github.com/tenantry/tenantry/internal/testing/rig"
)

func sweep(r *rig.Rig, tenant rig.Tenant) api.SweepReport {
	return rig.As[api.SweepReport](r.Admin.Do(http.MethodPost, tenant.Path()+"/sweep", nil), http.StatusOK)
}

// standing applies a request, and returns its assignment once all is confirmed.
func standing(t *testing.T, r *rig.Rig, input api.RequestInput) api.Assignment {
	t.Helper()
	id := r.Admin.Apply(input).AssignmentID
	confirmed(t, r)
	return r.Admin.Assignment(id)
}

// tamper replaces text in an object in Azure.
func tamper(t *testing.T, r *rig.Rig, typ armid.Type, id, old, changed string) {
	t.Helper()
	object := string(r.Object(typ, id))
	require.Contains(t, object, old)
	r.Plant(strings.ReplaceAll(object, old, changed))
}

func requireDrift(t *testing.T, r *rig.Rig, a api.Assignment, field string) {
	t.Helper()
	now := r.Admin.Assignment(a.ID)
	require.Equal(t, api.AssignmentStatusDrifted, now.Status)
	require.Len(t, now.Drift, 1)
	require.Equal(t, field, now.Drift[0].Field)
}

func becomes(t *testing.T, r *rig.Rig, a api.Assignment, status api.AssignmentStatus) {
	t.Helper()
	rig.Eventually(t, "it is "+string(status), func() bool { return r.Admin.Assignment(a.ID).Status == status })
}

func TestDriftIsReportedOnceAndEnds(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	role := standing(t, r, grant())
	policy := standing(t, r, rig.Tailspin.TagPolicy(rig.Tailspin.Group("rg-app"), "tags"))
	require.Equal(t, api.SweepReport{TenantID: rig.Tailspin.ID(), Active: 3}, sweep(r, rig.Tailspin))

	original := r.Object(armid.RoleAssignment, role.AzureID)
	r.Sim.Remove(role.AzureID)
	tamper(t, r, armid.PolicyAssignment, policy.AzureID, `"Default"`, `"DoNotEnforce"`)
	r.Sim.ClearCalls()
	for range 2 {
		require.Equal(t, api.SweepReport{TenantID: rig.Tailspin.ID(), Active: 1, Drifted: 2}, sweep(r, rig.Tailspin))
	}
	requireDrift(t, r, role, "exists")
	requireDrift(t, r, policy, "enforcementMode")
	require.Len(t, events(r, "assignment.drifted"), 2)
	require.Len(t, reads(r, "/roleAssignments/"), 1, "what is known to be missing is not read again")
	require.Empty(t, r.Writes())

	r.Plant(string(original))
	for range 2 {
		require.Equal(t, 2, sweep(r, rig.Tailspin).Active)
	}
	require.Empty(t, r.Admin.Assignment(role.ID).Drift)
	require.Len(t, events(r, "assignment.recovered"), 1)
}

func TestNoFalseDrift(t *testing.T) {
	t.Parallel()
	r := rig.Start(t, rig.Simulator(func(o *azuresim.Options) { o.PageSize = 1 }))
	role := standing(t, r, grant())
	policy := standing(t, r, rig.Tailspin.TagPolicy(rig.Tailspin.Group("rg-app"), "tags"))
	standing(t, r, rig.Contoso.TagPolicy(rig.Contoso.Group("rg-app"), "tags"))
	tamper(t, r, armid.RoleAssignment, role.AzureID, "resourceGroups/rg-app", "resourcegroups/RG-APP")
	tamper(t, r, armid.RoleAssignment, role.AzureID, rig.Tailspin.Subscription(1)+"/providers/Microsoft.Authorization/roleDefinitions/"+rig.Reader,
		"/providers/Microsoft.Authorization/roleDefinitions/"+strings.ToUpper(rig.Reader))
	tamper(t, r, armid.PolicyAssignment, policy.AzureID, `"metadata":{`, `"metadata":{"updatedOn":"2030-01-01T00:00:00Z",`)
	require.Equal(t, 3, sweep(r, rig.Tailspin).Active)
	require.Equal(t, 2, sweep(r, rig.Contoso).Active)

	for _, fault := range []azuresim.Fault{
		{URLContains: "Assignments?", Status: http.StatusInternalServerError},
		{URLContains: "Assignments?", Status: http.StatusForbidden},
		{URLContains: "Assignments?", Status: http.StatusNotFound},
		{URLContains: "Assignments?", Status: http.StatusOK, Body: `{}`},
		{URLContains: "skiptoken", Status: http.StatusBadGateway},
	} {
		fault.Times = -1
		r.Sim.AddFault(fault)
		report := sweep(r, rig.Tailspin)
		require.Zero(t, report.Drifted+report.Unreachable, "%+v", fault)
		require.NotZero(t, report.Unchecked, "%+v", fault)
		require.NotEmpty(t, report.Unread, "%+v", fault)
		r.Sim.ClearFaults()
	}
	r.Sim.AddFault(azuresim.Fault{URLContains: "Assignments?", Times: -1, Status: http.StatusOK, Body: `{"value": []}`})
	require.Equal(t, 3, sweep(r, rig.Tailspin).Active, "a list that lags is not believed")
	require.Empty(t, events(r, "assignment.drifted"))
}

func TestLagIsNoDrift(t *testing.T) {
	t.Parallel()
	r := rig.Start(t, rig.Simulator(func(o *azuresim.Options) { o.Lag = time.Hour }))
	r.Admin.Apply(grant())
	require.Equal(t, api.SweepReport{TenantID: rig.Tailspin.ID(), Unchecked: 1}, sweep(r, rig.Tailspin))
}

func TestRepairPutsBackAPolicyAndItsNewIdentitysGrant(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	input := rig.Contoso.TagPolicy(rig.Contoso.Group("rg-app"), "tags")
	input.OnDrift = api.OnDriftRepair
	policy := standing(t, r, input)
	granted := func() bool {
		principal := rig.Field[string](t, r.Object(armid.PolicyAssignment, policy.AzureID), "identity", "principalId")
		for _, object := range r.Sim.Resources(string(armid.RoleAssignment)) {
			if rig.Field[string](t, object, "properties", "principalId") == principal {
				return true
			}
		}
		return false
	}
	repaired := func(field string) {
		t.Helper()
		require.Equal(t, 1, sweep(r, rig.Contoso).Drifted)
		drifted := events(r, "assignment.drifted")
		require.Equal(t, field, drifted[len(drifted)-1].Data.Drift[0].Field)
		r.Admin.Succeeded(rig.List[api.Request](r.Admin, "/v1/requests")[0])
		require.True(t, granted())
		confirmed(t, r)
		require.Equal(t, api.SweepReport{TenantID: rig.Contoso.ID(), Active: 2}, sweep(r, rig.Contoso))
	}

	r.Sim.Remove(rig.List[api.Assignment](r.Admin, "/v1/assignments?kind=roleAssignment")[0].AzureID)
	repaired("exists")
	tamper(t, r, armid.PolicyAssignment, policy.AzureID, string(policy.Outputs["principalId"]), `"`+uuid.NewString()+`"`)
	repaired("identity.principalId")
	r.Sim.Remove(policy.AzureID)
	repaired("exists")
}

func TestARepairThatFailsIsNotRepeated(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	input := grant()
	input.OnDrift = api.OnDriftRepair
	role := standing(t, r, input)
	r.Sim.Remove(role.AzureID)
	r.Sim.AddFault(azuresim.Fault{Method: http.MethodPut, Times: -1, Status: http.StatusBadRequest})
	for range 3 {
		sweep(r, rig.Tailspin)
		requests := rig.List[api.Request](r.Admin, "/v1/requests")
		require.Len(t, requests, 2)
		require.Equal(t, api.RequestStatusFailed, r.Admin.Wait(requests[0].ID).Status)
	}
	requireDrift(t, r, role, "exists")
}

func plantGrant(r *rig.Rig, scope string, principal uuid.UUID, role, more string) string {
	id := scope + "/providers/Microsoft.Authorization/roleAssignments/" + uuid.NewString()
	r.Plant(fmt.Sprintf(`{"id": %q, "properties": {"scope": %q, "principalId": %q, "principalType": "ServicePrincipal",
		"roleDefinitionId": "/providers/Microsoft.Authorization/roleDefinitions/%s"%s}}`, id, scope, principal, role, more))
	return id
}

func TestWhatWasFoundIsNeverRepaired(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	input := grant()
	input.OnDrift, input.RoleAssignment.PrincipalType = api.OnDriftRepair, api.PrincipalTypeServicePrincipal
	id := plantGrant(r, input.RoleAssignment.Scope, input.RoleAssignment.PrincipalID, rig.Reader, `, "description": "Someone else's"`)
	role := standing(t, r, input)
	require.Equal(t, 1, sweep(r, rig.Tailspin).Active)
	r.Sim.Remove(id)
	sweep(r, rig.Tailspin)
	requireDrift(t, r, role, "exists")
	require.Len(t, rig.List[api.Request](r.Admin, "/v1/requests"), 1)
}

func TestADefinitionsDriftShowsOnItsDelegation(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	delegation := standing(t, r, rig.Fabrikam.Delegate(rig.Fabrikam.Subscription(1), "Governance"))
	definition := rig.Field[string](t, r.Object(armid.RegistrationAssignment, delegation.AzureID), "properties", "registrationDefinitionId")
	require.Equal(t, 1, sweep(r, rig.Fabrikam).Active)
	tamper(t, r, armid.RegistrationDefinition, definition, rig.RegistrationDeleteRole, rig.Reader)
	require.Equal(t, 1, sweep(r, rig.Fabrikam).Drifted)
	requireDrift(t, r, delegation, "registrationDefinition")
	require.Len(t, events(r, "assignment.drifted"), 1)
	tamper(t, r, armid.RegistrationDefinition, definition, rig.Reader, rig.RegistrationDeleteRole)
	require.Equal(t, 1, sweep(r, rig.Fabrikam).Active)
}

func TestARemovedDelegationMakesItsSubscriptionUnreachable(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	policy := standing(t, r, rig.Contoso.TagPolicy(rig.Contoso.Group("rg-app"), "tags"))
	var removed []json.RawMessage
	for _, object := range r.Sim.Resources(string(armid.RegistrationAssignment)) {
		if id := rig.Field[string](t, object, "id"); strings.HasPrefix(id, rig.Contoso.Subscription(1)) {
			r.Sim.Remove(id)
			removed = append(removed, object)
		}
	}
	for range 2 {
		require.Equal(t, 2, sweep(r, rig.Contoso).Unreachable)
	}
	require.Equal(t, api.AssignmentStatusUnreachable, r.Admin.Assignment(policy.ID).Status)
	require.True(t, rig.Get[api.Tenant](r.Admin, rig.Contoso.Path()).Subscriptions[0].Unreachable)
	require.Len(t, events(r, "subscription.unreachable"), 1)

	for _, object := range removed {
		r.Plant(string(object))
	}
	require.Equal(t, api.SweepReport{TenantID: rig.Contoso.ID(), Active: 2}, sweep(r, rig.Contoso))
	require.False(t, rig.Get[api.Tenant](r.Admin, rig.Contoso.Path()).Subscriptions[0].Unreachable)
	require.Len(t, events(r, "subscription.recovered"), 1)
	require.Empty(t, events(r, "assignment.drifted"))
}

func TestASweepListsAndDoesNotReadOneByOne(t *testing.T) {
	t.Parallel()
	const subscriptions = 20
	r := rig.Start(t, rig.Simulator(func(o *azuresim.Options) { o.Subscriptions = subscriptions }))
	inputs := make([]api.RequestInput, 200)
	for i := range inputs {
		inputs[i] = rig.Tailspin.Grant(rig.Tailspin.Subscription(1+i%subscriptions), uuid.New(), rig.Reader)
	}
	r.Admin.ApplyAll(inputs...)
	confirmed(t, r)
	r.Sim.ClearCalls()
	require.Equal(t, len(inputs), sweep(r, rig.Tailspin).Active)
	require.LessOrEqual(t, len(r.Sim.Calls()), 100)
}

func TestSweepsRunByThemselvesOnManyReplicas(t *testing.T) {
	t.Parallel()
	r := rig.Start(t, rig.Config(func(c *config.Config) { c.Timing.SweepEvery = time.Second }))
	r.Replica()
	role := standing(t, r, grant())
	r.Sim.Remove(role.AzureID)
	becomes(t, r, role, api.AssignmentStatusDrifted)
	require.Len(t, events(r, "assignment.drifted"), 1)
}

func TestOnlyManagersSweepAndOnlyReadersList(t *testing.T) {
	t.Parallel()
	r := rig.Start(t, rig.NoWorkers)
	r.As("auditor").Do(http.MethodPost, rig.Tailspin.Path()+"/sweep", nil).Problem(http.StatusForbidden, "Forbidden")
	r.Admin.Do(http.MethodGet, rig.Tailspin.Path()+"/unmanaged?cursor=x", nil).Problem(http.StatusBadRequest, "InvalidCursor")
	for _, user := range []string{"outsider", "requester"} {
		require.Equal(t, http.StatusNotFound, r.As(user).Do(http.MethodPost, rig.Contoso.Path()+"/sweep", nil).Status)
		require.Equal(t, http.StatusNotFound, r.As(user).Do(http.MethodGet, rig.Contoso.Path()+"/unmanaged", nil).Status)
	}
}
