package e2e

import (
	"encoding/json"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/testing/rig"
)

func contributor() api.RequestInput {
	return tailspin.Grant(tailspin.Group("rg-app"), uuid.New(), rig.Contributor)
}

// editRules changes the rules file, and returns once the service has taken or refused the change.
func editRules(t *testing.T, r *rig.Rig, old, replacement string) api.Event {
	t.Helper()
	reloads := func() []api.Event {
		return slices.DeleteFunc(rig.List[api.Event](r.Admin, "/v1/events"), func(e api.Event) bool { return !strings.HasPrefix(e.Type, "tenantry.rules.") })
	}
	before := len(reloads())
	text, err := os.ReadFile(r.Config.RulesFile)
	require.NoError(t, err)
	require.Contains(t, string(text), old)
	require.NoError(t, os.WriteFile(r.Config.RulesFile+".new", []byte(strings.ReplaceAll(string(text), old, replacement)), 0o600))
	require.NoError(t, os.Rename(r.Config.RulesFile+".new", r.Config.RulesFile))
	rig.Eventually(t, "the rules are read again", func() bool { return len(reloads()) > before })
	return reloads()[before]
}

func TestTheSandboxsUsersHaveTheirRights(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	const atOnce, approval, refused = "Queued", "AwaitingApproval", "refused"
	existing := r.Admin.Apply(tailspin.TagPolicy(tailspin.Group("rg-data"), "existing"))
	weakened := tailspin.TagPolicy(tailspin.Group("rg-data"), "existing")
	weakened.PolicyAssignment.EnforcementMode = api.PolicyAssignmentEnforcementModeDoNotEnforce
	smuggled := tailspin.TagPolicy(tailspin.Group("rg-app"), "tags")
	smuggled.PolicyAssignment.IdentityRoles = []string{rig.TagContributor}
	for name, c := range map[string]struct {
		input api.RequestInput
		staff string
	}{
		"Reader for 8 hours":            {timed(reader(), "PT8H"), atOnce},
		"Reader for longer":             {timed(reader(), "PT8H1S"), approval},
		"Reader for good":               {reader(), approval},
		"Contributor":                   {timed(contributor(), "PT1H"), approval},
		"a policy":                      {tailspin.TagPolicy(tailspin.Group("rg-app"), "tags"), approval},
		"another role":                  {tailspin.Grant(tailspin.Vault(), uuid.New(), rig.TagContributor), refused},
		"another role, inside a policy": {smuggled, refused},
		"Owner":                         {timed(tailspin.Grant(tailspin.Vault(), uuid.New(), rig.Owner), "PT1H"), refused},
		"adopting":                      {with(timed(reader(), "PT1H"), func(in *api.RequestInput) { in.Adopt = true }), refused},
		"weakening a policy":            {weakened, refused},
		"removing a policy":             {rig.Remove(existing), refused},
		"a delegation":                  {tailspin.Delegate(tailspin.Subscription(1), "Us"), refused},
		"another tenant":                {timed(home.Grant(home.Subscription(1), uuid.New(), rig.Reader), "PT1H"), refused},
	} {
		for user, want := range map[string]string{"admin": atOnce, "requester": c.staff, "approver": c.staff, "auditor": refused, "outsider": refused} {
			answer := post(r.As(user), "/v1/requests?dryRun=true", c.input)
			if want == refused {
				require.Equal(t, http.StatusForbidden, answer.Status, "%s asks for %s: %s", user, name, answer.Body)
			} else {
				require.EqualValues(t, want, rig.As[api.Request](answer, http.StatusOK).Status, "%s asks for %s", user, name)
			}
		}
	}
	r.Sim.ClearCalls()
	require.Equal(t, http.StatusForbidden, r.As("outsider").Post(contoso.TagPolicy(contoso.Subscription(2), "tags")).Status)
	for _, call := range r.Sim.Calls() {
		require.NotContains(t, call.URL, "bbbbbbbb", "ARM is not read for a caller with no right")
	}
}

func TestAnApprovalNamesThePlanAndIsRecorded(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	requester, approver := r.As("requester"), r.As("approver")
	asked := requester.Run(with(contributor(), func(in *api.RequestInput) { in.Reason = "=cmd|' /C calc'!A0" }))
	require.Equal(t, api.RequestStatusAwaitingApproval, asked.Status)
	require.Equal(t, 1, asked.Approval.Required)
	require.NotZero(t, asked.Approval.LapsesAt)
	require.Len(t, rig.List[api.Request](approver, "/v1/requests?approvable=true"), 1)
	require.Empty(t, rig.List[api.Request](requester, "/v1/requests?approvable=true"))

	post(approver, "/v1/requests/"+asked.ID+"/approve", api.ApprovalInput{PlanHash: "another"}).Problem(http.StatusConflict, "PlanHashMismatch")
	require.Equal(t, http.StatusForbidden, requester.Approve(asked).Status)
	require.Empty(t, r.Writes())
	require.Equal(t, 1, rig.As[api.Request](approver.Approve(asked), http.StatusOK).Approval.Given)
	done := requester.Succeeded(asked)
	require.Equal(t, asked.Plan.Hash, done.Plan.Hash)
	require.JSONEq(t, string(asked.Plan.Steps[0].Body), string(r.Writes()[0].Body))
	require.Equal(t, []string{"request.accepted", "request.refused", "request.approved", "azure.written", "request.succeeded"}, eventTypes(r.Admin, asked.ID))

	held := rig.List[api.HoldRecord](r.As("auditor"), "/v1/access/history")
	require.Equal(t, tailspin.User(2), held[0].ApprovedBy[0].ObjectID)
	require.Contains(t, string(r.Admin.Do(http.MethodGet, "/v1/access/history?format=csv", nil).Body), ",'=cmd|")
}

func TestNeitherTheRequesterNorABeneficiaryCanApprove(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	requester, approver, group := r.As("requester"), r.As("approver"), uuid.New()
	require.Equal(t, http.StatusForbidden, approver.Approve(approver.Submit(contributor())).Status)
	require.Equal(t, http.StatusForbidden, approver.Approve(requester.Submit(tailspin.Grant(tailspin.Vault(), tailspin.User(2), rig.Contributor))).Status)

	forGroup := tailspin.Grant(tailspin.Vault(), group, rig.Contributor)
	forGroup.RoleAssignment.PrincipalType = api.PrincipalTypeGroup
	asked := requester.Submit(forGroup)
	require.Equal(t, http.StatusForbidden, r.AsWith("approver", map[string]any{"groups": []uuid.UUID{group}}).Approve(asked).Status)
	require.Equal(t, http.StatusForbidden, r.AsWith("approver", map[string]any{"_claim_names": map[string]string{"groups": "src1"}}).Approve(asked).Status)
	require.Equal(t, http.StatusForbidden, r.AsWith("approver", map[string]any{"groups": nil}).Approve(asked).Status)
	require.Equal(t, http.StatusOK, r.AsWith("approver", map[string]any{"groups": []uuid.UUID{uuid.New()}}).Approve(asked).Status)
}

func TestRacingDecisionsHaveOneOutcome(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	requester, approver, elsewhere := r.As("requester"), r.As("approver"), r.As("admin")
	elsewhere.URL = r.Replica().URL()
	race := func(calls ...func() rig.Answer) []int {
		statuses := make([]int, len(calls))
		var racing sync.WaitGroup
		for i, call := range calls {
			racing.Go(func() { statuses[i] = call().Status })
		}
		racing.Wait()
		return statuses
	}
	for range 10 {
		asked := requester.Submit(contributor())
		require.ElementsMatch(t, []int{http.StatusOK, http.StatusConflict}, race(
			func() rig.Answer { return approver.Approve(asked) }, func() rig.Answer { return elsewhere.Approve(asked) }))
		require.Equal(t, 1, requester.Succeeded(asked).Approval.Given)

		asked = requester.Submit(contributor())
		race(func() rig.Answer { return elsewhere.Approve(asked) }, func() rig.Answer { return post(requester, "/v1/requests/"+asked.ID+"/cancel", nil) })
		granted := len(grantsOf(t, r, asked.RoleAssignment.PrincipalID))
		if ended := requester.Wait(asked.ID); ended.Status == api.RequestStatusCanceled {
			require.Zero(t, granted)
		} else {
			require.Len(t, grantsOf(t, r, asked.RoleAssignment.PrincipalID), 1)
		}
	}
}

func TestARequestIsRejectedOrLapses(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	requester := r.As("requester")
	asked := requester.Submit(contributor())
	rejected := rig.As[api.Request](post(r.As("approver"), "/v1/requests/"+asked.ID+"/reject", api.RejectionInput{Reason: "Reader will do."}), http.StatusOK)
	require.Equal(t, api.RequestStatusCanceled, rejected.Status)
	require.Equal(t, "Rejected", rejected.Error.Code)
	require.Contains(t, rejected.Error.Message, "Reader will do.")
	require.Equal(t, api.AssignmentStatusRemoved, requester.Assignment(asked.AssignmentID).Status)

	editRules(t, r, "        count: 1\n", "        count: 1\n        lapsesAfter: PT1S\n")
	again := rig.As[api.Request](post(requester, "/v1/requests/"+asked.ID+"/retry", nil), http.StatusAccepted)
	require.Equal(t, api.RequestStatusAwaitingApproval, again.Status, "a retry is judged afresh")
	rig.Eventually(t, "it lapses", func() bool { return requester.Request(again.ID).Error != nil })
	require.Equal(t, "Lapsed", requester.Request(again.ID).Error.Code)
	require.Equal(t, http.StatusConflict, r.As("approver").Approve(again).Status)
	require.Empty(t, r.Writes())
}

func TestOnlyOnesOwnAccessOrHoldCanBeGivenUp(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	requester := r.As("requester")
	requester.Apply(rig.Remove(r.Admin.Apply(tailspin.Grant(tailspin.Vault(), tailspin.User(1), rig.Owner))))
	requester.Apply(rig.Remove(requester.Apply(timed(reader(), "PT1H"))))

	others := r.Admin.Apply(reader())
	require.Equal(t, http.StatusForbidden, requester.Post(rig.Remove(others)).Status)
	own := requester.Apply(timed(reader(), "PT1H"))
	released := with(rig.Remove(own), func(in *api.RequestInput) { in.Removal.Release = true })
	require.Equal(t, http.StatusForbidden, requester.Post(released).Status, "a release would make an hour's access permanent")
	require.Equal(t, http.StatusForbidden, post(r.As("approver"), "/v1/requests/"+requester.Submit(contributor()).ID+"/cancel", nil).Status)
}

func TestStepsAreJudgedAgainJustBeforeTheyRun(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	requester := r.As("requester")
	require.Equal(t, http.StatusOK, post(r.Admin, tailspin.Path()+"/pause", nil).Status)
	queued := waiting(requester, requester.Submit(timed(reader(), "PT8H")).ID, "Paused")

	refused := editRules(t, r, "maxDuration: PT8H", "maxDuration: soon")
	require.Equal(t, "tenantry.rules.refused", refused.Type)
	require.Regexp(t, `rules\.yaml:\d+`, refused.Data.Error.Message)
	require.Equal(t, api.RequestStatusQueued, requester.DryRun(timed(reader(), "PT8H")).Status, "the old rules stay in force")

	require.Equal(t, "tenantry.rules.reloaded", editRules(t, r, "maxDuration: soon", "maxDuration: PT1H").Type)
	require.Equal(t, http.StatusOK, post(r.Admin, tailspin.Path()+"/resume", nil).Status)
	require.Equal(t, "ApprovalRequired", requester.Wait(queued.ID).Error.Code)
	require.Empty(t, r.Writes())
}

func TestAnApprovalDoesNotStretchToWhatHasBecomePrivileged(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	input := tailspin.TagPolicy(tailspin.Group("rg-app"), "tags")
	asked := r.As("requester").Submit(input)
	stricter := r.Admin.Apply(with(input, func(in *api.RequestInput) { in.PolicyAssignment.Parameters["tagName"] = json.RawMessage(`"owner"`) }))
	r.Sim.ClearCalls()
	require.Equal(t, http.StatusOK, r.As("approver").Approve(asked).Status)
	require.Equal(t, "PlanStale", r.Admin.Wait(asked.ID).Error.Code)
	require.Empty(t, r.Writes())
	require.Equal(t, stricter.ID, r.Admin.Assignment(stricter.AssignmentID).Holds[0].RequestID)
}

func TestAPortalActsForAUserOnlyWhereARuleSaysSo(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	input := timed(reader(), "PT1H")
	input.OnBehalfOf = &api.OnBehalfOf{TenantID: tailspin.ID(), ObjectID: tailspin.User(1)}
	require.Equal(t, http.StatusForbidden, r.As("approver").Post(input).Status)

	made := r.Admin.Apply(input)
	accepted := rig.List[api.Event](r.Admin, "/v1/events?subject="+made.ID)[0]
	require.Equal(t, home.User(1), accepted.Data.Actor.ObjectID)
	require.Equal(t, tailspin.User(1), accepted.Data.OnBehalfOf.ObjectID)
	r.As("requester").Apply(rig.Remove(made)) // the hold is the user's own
}
