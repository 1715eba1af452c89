package plans_test

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/armid"
	"github.com/tenantry/tenantry/internal/azuresim"
	"github.com/tenantry/tenantry/internal/testing/rig"
)

var onlyReaderBlueprints = mayRequest(fmt.Sprintf(`kinds: [blueprintAssignment, roleAssignment], roles: [%s], principals: "*"`, rig.Reader))

func TestAnotherBlueprintUnderTheSameNameNeitherKeepsNorEndsOthersGrants(t *testing.T) {
	t.Parallel()
	r, narrow := withNarrow(t, onlyReaderBlueprints)
	r.Admin.Publish("owner", "", rig.RoleArtifact(rig.Owner, narrowID))
	r.Admin.Publish("reader", "", rig.RoleArtifact(rig.Reader, narrowID))
	input := tailspin.Assign("owner")
	input.OnDrift = api.OnDriftRepair
	made := r.Admin.Apply(input)

	narrow.Post(tailspin.Assign("reader")).Problem(http.StatusForbidden, "Forbidden")
	require.Equal(t, []string{rig.Owner}, r.RolesOf(narrowID))
	require.Equal(t, api.OnDriftRepair, r.Admin.Assignment(made.AssignmentID).OnDrift)
}

func TestAPartKeepsItsEndWhenAChangeOfItsHolderIsCanceled(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	r.Admin.Publish("owner", "", rig.RoleArtifact(rig.Owner, narrowID))
	r.Admin.Publish("reader", "", rig.RoleArtifact(rig.Reader, narrowID))
	timed := tailspin.Assign("owner")
	timed.ExpiresIn = "PT4S"
	owner := r.Admin.Apply(timed).Plan.Steps[1]

	// The change makes the blueprint's assignment permanent, and never comes to the Owner role that it drops.
	r.Sim.AddFault(azuresim.Fault{Method: http.MethodPut, URLContains: "/roleAssignments/", Times: 1000, Status: http.StatusServiceUnavailable})
	change := r.Admin.Submit(tailspin.Assign("reader"))
	rig.Eventually(t, "its first step is done", func() bool { return r.Admin.Request(change.ID).Plan.Steps[0].Status == api.StepStatusSucceeded })
	rig.As[api.Request](r.Admin.Do(http.MethodPost, "/v1/requests/"+change.ID+"/cancel", nil), http.StatusOK)

	rig.Eventually(t, "the Owner role has ended", func() bool { return r.Admin.Assignment(owner.AssignmentID).Status == api.AssignmentStatusRemoved })
	require.NotContains(t, r.RolesOf(narrowID), rig.Owner)
}

func TestDroppingAnAuthorizationIsJudgedAsRemovingIt(t *testing.T) {
	t.Parallel()
	onlyOwnReader := mayRequest(fmt.Sprintf(`kinds: [delegation], roles: [%s], principals: [%s], privileged: true`, rig.Reader, narrowID))
	for name, rights := range map[string]string{"without endHolds": onlyOwnReader, "with endHolds": onlyOwnReader + ", endHolds: true"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r, narrow := withNarrow(t, rights)
			input := rig.Fabrikam.Delegate(rig.Fabrikam.Subscription(1), "operations")
			r.Admin.Apply(input)
			writes := len(r.Writes())

			input.Delegation.Authorizations = []api.Authorization{{PrincipalID: narrowID, RoleDefinitionID: rig.Reader}}
			narrow.Post(input).Problem(http.StatusForbidden, "Forbidden")
			require.Len(t, r.Writes(), writes)

			input.Delegation.Name = "own"
			narrow.DryRun(input)
		})
	}
}

var tagPolicies = mayRequest(fmt.Sprintf(`kinds: [policyAssignment, roleAssignment], policies: "*", roles: [%s], principals: "*", privileged: true`, rig.Contributor))

func TestRepeatingAnothersRequestDoesNotTakeTheirHold(t *testing.T) {
	t.Parallel()
	r, narrow := withNarrow(t, tagPolicies)
	input := tagPolicy("project")
	input.OnDrift = api.OnDriftRepair
	made := r.Admin.Apply(input)
	repeat := narrow.Apply(tagPolicy("project"))
	a := r.Admin.Assignment(made.AssignmentID)
	require.Len(t, a.Holds, 2)
	require.Equal(t, api.OnDriftRepair, a.OnDrift)

	removal := rig.Remove(made)
	narrow.Post(removal).Problem(http.StatusForbidden, "Forbidden")
	require.Equal(t, repeat.ID, a.Holds[1].RequestID)
	removal.Removal.HoldID = a.Holds[1].ID
	narrow.Apply(removal)
	require.Len(t, r.Writes(), 2)
	require.Equal(t, made.ID, r.Admin.Assignment(made.AssignmentID).Holds[0].RequestID)
}

func TestChangingWhatAnotherHoldsNeedsEndHolds(t *testing.T) {
	t.Parallel()
	r, narrow := withNarrow(t, tagPolicies)
	r.Admin.Apply(tagPolicy("project"))
	withoutRoles := tagPolicy("project")
	withoutRoles.PolicyAssignment.IdentityRoles = []api.RoleID{}
	for _, input := range []api.RequestInput{withoutRoles, tagPolicy("other")} {
		require.Contains(t, narrow.Post(input).Problem(http.StatusForbidden, "Forbidden").Detail, "endHolds")
	}
	require.Len(t, r.Writes(), 2)
}

func TestWhatSomeoneElseCameToHoldIsJudgedAtTheRequestsTurn(t *testing.T) {
	t.Parallel()
	r, narrow := withNarrow(t, tagPolicies)
	r.Pause(tailspin)
	first, second := r.Admin.Submit(tagPolicy("project")), narrow.Submit(tagPolicy("other"))
	r.Resume(tailspin)
	rig.Eventually(t, "both have ended", func() bool {
		return len(rig.List[api.Request](r.Admin, "/v1/requests?status=Queued"))+len(rig.List[api.Request](r.Admin, "/v1/requests?status=Running")) == 0
	})
	r.Admin.Succeeded(r.Admin.Request(first.ID))
	require.Equal(t, "PlanStale", r.Admin.Request(second.ID).Error.Code)
	require.Equal(t, "project", tagInAzure(t, r))
	require.Len(t, r.Sim.Resources(string(armid.PolicyAssignment)), 1)
}

func TestRepairIsARight(t *testing.T) {
	t.Parallel()
	r, narrow := withNarrow(t, mayRequest(fmt.Sprintf(`kinds: [roleAssignment], roles: [%s], principals: "*", repair: true`, rig.Reader)))
	input := tailspin.Grant(group, uuid.New(), rig.Reader)
	input.ExpiresIn, input.OnDrift = "PT1H", api.OnDriftRepair
	require.Contains(t, r.As("requester").Post(input).Problem(http.StatusForbidden, "Forbidden").Detail, "repair")
	require.Equal(t, api.OnDriftRepair, narrow.Assignment(narrow.Apply(input).AssignmentID).OnDrift)
}
