package drift_test

import (
	"net/http"
	"slices"
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/armid"
	"github.com/tenantry/tenantry/internal/azuresim"
	"github.com/tenantry/tenantry/internal/governance"
	"github.com/tenantry/tenantry/internal/store"
	"github.com/tenantry/tenantry/internal/testing/rig"
)

// told counts the events about fabrikam's first subscription.
func told(r *rig.Rig, what string) int {
	return len(slices.DeleteFunc(events(r, "subscription."+what), func(e api.Event) bool { return e.Data.Scope != rig.Fabrikam.Subscription(1) }))
}

// outAndBack removes a delegation in Azure, and puts it back.
func outAndBack(t *testing.T, r *rig.Rig, delegation api.Assignment, away api.SweepReport) {
	t.Helper()
	before, object := sweep(r, rig.Fabrikam), r.Object(armid.RegistrationAssignment, delegation.AzureID)
	r.Sim.Remove(delegation.AzureID)
	for range 2 {
		got := sweep(r, rig.Fabrikam)
		got.TenantID, got.Unread = away.TenantID, nil
		require.Equal(t, away, got)
	}
	require.Equal(t, 1, told(r, "unreachable"))
	// A sweep that cannot tell changes nothing.
	r.Sim.AddFault(azuresim.Fault{URLContains: "Microsoft.Authorization", Times: -1, Status: http.StatusBadRequest})
	sweep(r, rig.Fabrikam)
	r.Sim.ClearFaults()

	r.Plant(string(object))
	for range 2 {
		require.Equal(t, before.Active, sweep(r, rig.Fabrikam).Active)
	}
	require.Equal(t, 1, told(r, "recovered"))
	require.Empty(t, events(r, "assignment.drifted"))
}

func TestADelegationThatTheCustomerRemovesRaisesOneEvent(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	delegation := standing(t, r, rig.Fabrikam.Delegate(rig.Fabrikam.Subscription(1), "Governance"))
	standing(t, r, rig.Fabrikam.TagPolicy(rig.Fabrikam.Group("rg-app"), "tags"))
	outAndBack(t, r, delegation, api.SweepReport{Unreachable: 3})
}

func TestLosingOneGroupsDelegationRaisesOneEvent(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	delegation := standing(t, r, rig.Fabrikam.Delegate(rig.Fabrikam.Group("rg-app"), "App"))
	standing(t, r, rig.Fabrikam.Delegate(rig.Fabrikam.Group("rg-data"), "Data"))
	for _, group := range []string{"rg-app", "rg-data"} {
		standing(t, r, rig.Fabrikam.TagPolicy(rig.Fabrikam.Group(group), "tags"))
	}
	outAndBack(t, r, delegation, api.SweepReport{Active: 3, Unreachable: 3})
}

func TestASubscriptionThatCameBackBetweenSweepsIsLostAnew(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	for round, name := range []string{"First", "Second"} {
		delegation := standing(t, r, rig.Fabrikam.Delegate(rig.Fabrikam.Subscription(1), name))
		r.Sim.Remove(delegation.AzureID)
		require.Equal(t, round+1, sweep(r, rig.Fabrikam).Unreachable)
		require.Equal(t, round+1, told(r, "unreachable"))
	}
}

func TestWordOfARemovedDelegationLeadsToASweep(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	delegation := standing(t, r, rig.Fabrikam.Delegate(rig.Fabrikam.Subscription(1), "Governance"))
	r.Sim.Remove(delegation.AzureID)
	var id governance.AssignmentID
	require.True(t, id.Parse(delegation.ID))
	require.NoError(t, r.App.Store().UpdateDrift(t.Context(), store.Change{Tenants: []uuid.UUID{id.Tenant}}, func(l store.DriftLedger) error {
		l.Assignment(id).CheckAt = l.Now()
		return nil
	}))
	becomes(t, r, delegation, api.AssignmentStatusUnreachable)
	require.Empty(t, events(r, "assignment.drifted"))
}

func TestARevokedDelegationEndsUpUnreachableWhicheverReadFails(t *testing.T) {
	t.Parallel()
	subscription, group := rig.Fabrikam.Subscription(1), rig.Fabrikam.Group("rg-app")
	for name, c := range map[string]struct{ scope, failing string }{
		"the list of subscriptions":    {subscription, "/subscriptions?"},
		"the delegation":               {subscription, "Microsoft.ManagedServices"},
		"what it let Tenantry read":    {subscription, "Microsoft.Authorization"},
		"a group's delegation":         {group, "Microsoft.ManagedServices"},
		"what a group's let it read":   {group, "Microsoft.Authorization"},
		"Tenantry's rights in a group": {group, "/permissions"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := rig.Start(t)
			delegation := standing(t, r, rig.Fabrikam.Delegate(c.scope, "Governance"))
			if c.scope == group {
				standing(t, r, rig.Fabrikam.Delegate(rig.Fabrikam.Group("rg-data"), "Data"))
			}
			standing(t, r, rig.Fabrikam.TagPolicy(group, "tags"))
			object := r.Object(armid.RegistrationAssignment, delegation.AzureID)
			r.Sim.Remove(delegation.AzureID)
			r.Sim.AddFault(azuresim.Fault{URLContains: c.failing, Times: -1, Status: http.StatusServiceUnavailable})
			sweep(r, rig.Fabrikam)
			r.Sim.ClearFaults()
			for range 2 {
				report := sweep(r, rig.Fabrikam)
				require.Equal(t, api.AssignmentStatusUnreachable, r.Admin.Assignment(delegation.ID).Status)
				require.Equal(t, 3, report.Unreachable)
			}
			require.Equal(t, 1, told(r, "unreachable"))

			r.Plant(string(object))
			report := sweep(r, rig.Fabrikam)
			require.Zero(t, report.Unreachable+report.Drifted)
		})
	}
}

func TestADelegationThatIsNotTheWayInDriftsOutOfReach(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	wayIn := standing(t, r, rig.Fabrikam.Delegate(rig.Fabrikam.Subscription(1), "Governance"))
	input := rig.Fabrikam.Delegate(rig.Fabrikam.Subscription(1), "Support")
	input.Delegation.Authorizations = []api.Authorization{{PrincipalID: rig.Home.User(1), RoleDefinitionID: rig.Reader}}
	others := standing(t, r, input)
	r.Sim.Remove(wayIn.AzureID)
	for range 2 {
		sweep(r, rig.Fabrikam)
	}
	r.Sim.Remove(others.AzureID)
	for range 2 {
		sweep(r, rig.Fabrikam)
		requireDrift(t, r, others, "exists")
	}
	require.Equal(t, api.AssignmentStatusUnreachable, r.Admin.Assignment(wayIn.ID).Status)
}
