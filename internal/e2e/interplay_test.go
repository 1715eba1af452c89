package e2e

import (
	"net/http"
	"slices"
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/armid"
	"github.com/tenantry/tenantry/internal/testing/rig"
)

// These tests cross one feature with another: offboarding with expiry, repair with removal, order with approvals.

func offboard(u *rig.User, principal uuid.UUID) {
	answer := rig.As[api.RequestList](post(u, "/v1/principals/"+principal.String()+"/offboard", nil), http.StatusAccepted)
	for _, removal := range answer.Value {
		u.Succeeded(removal)
	}
}

func sweep(u *rig.User, tenant rig.Tenant) {
	rig.As[api.SweepReport](post(u, tenant.Path()+"/sweep", nil), http.StatusOK)
}

func confirmed(u *rig.User, made api.Request) api.Request {
	for _, step := range made.Plan.Steps {
		rig.Eventually(u.T, "it is confirmed", func() bool { return !u.Assignment(step.AssignmentID).ConfirmedAt.IsZero() })
	}
	return made
}

func repaired(input api.RequestInput) api.RequestInput {
	input.OnDrift = api.OnDriftRepair
	return input
}

func TestOffboardingCancelsARenewalOfWhatHasJustGone(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	requester, input := r.As("requester"), reader()
	first := requester.Apply(timed(input, "PT1H"))
	renewal := requester.Submit(timed(input, "P30D"))
	requester.Apply(endHold(first, requester.Assignment(first.AssignmentID).Holds[0]))
	require.Equal(t, api.AssignmentStatusPending, requester.Assignment(first.AssignmentID).Status)
	offboard(r.Admin, input.RoleAssignment.PrincipalID)
	require.Equal(t, api.RequestStatusCanceled, requester.Request(renewal.ID).Status)
}

func TestAPortalCannotRemoveARoleByNamingItsHolderAsItsUser(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	editRules(t, r, "      maxDuration: PT8H\n", "      maxDuration: PT8H\n      onBehalfOf: \"*\"\n")
	for role, status := range map[string]int{rig.Owner: http.StatusForbidden, rig.Reader: http.StatusAccepted} {
		holder := uuid.New()
		removal := rig.Remove(r.Admin.Apply(tailspin.Grant(tailspin.Vault(), holder, role)))
		removal.OnBehalfOf = &api.OnBehalfOf{ObjectID: holder}
		require.Equal(t, status, r.As("requester").Post(removal).Status)
	}
}

func TestAGroupCannotPassForAUser(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	asUser := reader()
	r.As("requester").Apply(timed(with(asUser, func(in *api.RequestInput) { in.RoleAssignment.PrincipalType = api.PrincipalTypeGroup }), "PT1H"))
	r.As("requester").Post(asUser).Problem(http.StatusConflict, "Immutable")
}

func TestRepairPutsBackOnlyWhatIsHeld(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	u := r.Admin
	assigned := confirmed(u, u.Apply(repaired(tailspin.TagPolicy(tailspin.Group("rg-app"), "tags"))))
	offboard(u, rig.Field[uuid.UUID](t, assigned.Plan.Steps[1].Body, "properties", "principalId"))
	grants := len(r.Sim.Resources(string(armid.RoleAssignment)))

	r.Sim.Remove(assigned.Plan.Steps[0].AzureID)
	sweep(u, tailspin)
	rig.Eventually(t, "the repair has ended", func() bool {
		return len(rig.List[api.Request](u, "/v1/requests?kind=policyAssignment&status=Succeeded")) == 2
	})
	require.NotNil(t, r.Object(armid.PolicyAssignment, assigned.Plan.Steps[0].AzureID))
	require.Len(t, r.Sim.Resources(string(armid.RoleAssignment)), grants, "the role that was taken away stays away")
}

func TestRepairIsEachHoldsOwnWishAndEndsWithIt(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	u, kept, lent := r.Admin, reader(), reader()
	made := confirmed(u, u.Apply(repaired(kept)))
	r.As("requester").Apply(timed(with(kept, func(in *api.RequestInput) { in.OnDrift = api.OnDriftReport }), "PT1H"))
	require.Equal(t, api.OnDriftRepair, u.Assignment(made.AssignmentID).OnDrift)

	// A request that awaits approval does not hold the repair up.
	r.As("requester").Submit(kept)
	r.Sim.Remove(made.Plan.Steps[0].AzureID)
	sweep(u, tailspin)
	rig.Eventually(t, "it is put back", func() bool { return len(grantsOf(t, r, kept.RoleAssignment.PrincipalID)) == 1 })

	r.Sim.AddFault(refuse("DELETE", "roleAssignments", -1, http.StatusConflict, "ScopeLocked"))
	overdue := confirmed(u, u.Apply(timed(repaired(lent), "PT0.5S")))
	rig.Eventually(t, "it is overdue", func() bool { return u.Assignment(overdue.AssignmentID).Overdue })
	r.Sim.Remove(overdue.Plan.Steps[0].AzureID)
	sweep(u, tailspin)
	require.Len(t, rig.List[api.Request](u, "/v1/requests?kind=roleAssignment"), 5, "what has expired is not put back")
}

func TestWhatWasReleasedIsNoLongerTenantrysToEnd(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	requester, input := r.As("requester"), reader()
	made := r.Admin.Apply(input)
	r.Admin.Apply(with(rig.Remove(made), func(in *api.RequestInput) { in.Removal.Release = true }))
	require.Equal(t, http.StatusOK, post(requester, "/v1/requests/"+requester.Submit(input).ID+"/cancel", nil).Status)
	require.Equal(t, api.AssignmentStatusReleased, requester.Assignment(made.AssignmentID).Status)
	require.Equal(t, "MadeByAnother", requester.Run(timed(input, "PT1S")).Error.Code)
	for range 2 {
		require.Equal(t, api.OriginFound, r.Admin.Assignment(r.Admin.Apply(input).AssignmentID).Origin)
	}
	r.Admin.Apply(with(input, func(in *api.RequestInput) { in.Adopt = true }))
	r.Admin.Apply(rig.Remove(made))
	require.Empty(t, grantsOf(t, r, input.RoleAssignment.PrincipalID))
}

// customPolicy applies a definition and its assignment, in a sandbox where the requester may ask for both, with an approval.
func customPolicy(t *testing.T) (r *rig.Rig, definition, assignment api.RequestInput) {
	r = rig.Start(t)
	editRules(t, r, "      kinds: [roleAssignment, policyAssignment]\n", "      kinds: [roleAssignment, policyAssignment, policyDefinition]\n      privileged: true\n")
	editRules(t, r, "  - name: tailspin-with-approval\n", "  - name: tailspin-with-approval\n    endHolds: true\n")
	definition = askDefinition(r, r.Admin, place{tenant: tailspin, scope: tailspin.Subscription(1)})
	assignment = api.RequestInput{TenantID: tailspin.ID(), PolicyAssignment: &api.PolicyAssignment{
		Scope: tailspin.Group("rg-app"), Name: "ips", PolicyDefinitionID: tailspin.Subscription(1) + "/providers/Microsoft.Authorization/policyDefinitions/audit-ips",
	}}
	return r, definition, assignment
}

func approveAll(r *rig.Rig, requests ...api.Request) {
	for _, request := range requests {
		rig.As[api.Request](r.As("approver").Approve(request), http.StatusOK)
	}
}

func TestARequestThatFollowsAnUnapprovedOneHoldsUpNoRemoval(t *testing.T) {
	t.Parallel()
	r, definition, assignment := customPolicy(t)
	assigned := r.Admin.ApplyAll(definition, assignment)[1]
	change := r.As("requester").Submit(with(definition, func(in *api.RequestInput) { in.PolicyDefinition.Description = "Changed" }))
	follower := r.Admin.Submit(assignment)
	require.Equal(t, change.ID, follower.Waiting.RequestID)
	r.Admin.Apply(rig.Remove(assigned))
	require.Equal(t, "Superseded", r.Admin.Request(follower.ID).Error.Code)

	// Those that follow it keep their order among themselves.
	var followers []api.Request
	for _, name := range []string{"first", "second", "third"} {
		followers = append(followers, r.Admin.Submit(with(assignment, func(in *api.RequestInput) { in.PolicyAssignment.DisplayName = &name })))
	}
	approveAll(r, change)
	for _, request := range followers {
		r.Admin.Succeeded(request)
	}
	require.Equal(t, "third", *r.Admin.Assignment(assigned.AssignmentID).PolicyAssignment.DisplayName)
}

func TestApprovalsInAnyOrderLeaveNoRequestWaitingForEver(t *testing.T) {
	t.Parallel()
	for name, reversed := range map[string]bool{"in order": false, "reversed": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r, definition, assignment := customPolicy(t)
			requester := r.As("requester")
			made := []api.Request{requester.Submit(definition), requester.Submit(assignment)}
			approveAll(r, made[1], made[0])
			requester.Succeeded(made[1])

			removals := []api.Request{requester.Submit(rig.Remove(made[1])), requester.Submit(rig.Remove(made[0]))}
			r.Admin.Post(assignment).Problem(http.StatusConflict, "BeingRemoved")
			if reversed {
				slices.Reverse(removals)
			}
			for _, removal := range removals {
				if removal.Status == api.RequestStatusAwaitingApproval {
					approveAll(r, removal)
				}
			}
			for _, removal := range removals {
				r.Admin.Succeeded(removal)
			}
		})
	}
}

func TestARetryOfOffboardingKeepsTheDelegationForLast(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	u := r.Admin
	u.Apply(fabrikam.Delegate(fabrikam.Subscription(1), "Managed services"))
	u.Apply(fabrikam.TagPolicy(fabrikam.Group("rg-app"), "tags"))
	r.Sim.AddFault(refuse("DELETE", "rg-app", 1, http.StatusConflict, "ScopeLocked"))
	last := u.Wait(rig.As[api.RequestList](post(u, fabrikam.Path()+"/offboard", `{"mode": "remove"}`), http.StatusAccepted).Value[1].ID)
	require.Equal(t, "DependencyFailed", u.Wait(rig.As[api.Request](post(u, "/v1/requests/"+last.ID+"/retry", nil), http.StatusAccepted).ID).Error.Code)
}
