package rollout_test

import (
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"github.com/tenantry/tenantry/examples"
	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/testing/rig"
)

func TestOneApprovalCoversTheWhole(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	requester, approver := r.As("requester"), r.As("approver")
	waiting := roll(requester, granting(uuid.New(), rig.Contributor), api.RolloutStatusAwaitingApproval)
	require.Empty(t, rig.List[api.Request](r.Admin, "/v1/requests"))
	require.Len(t, rig.List[api.Rollout](approver, rollouts+"?approvable=true"), 1)
	require.Empty(t, rig.List[api.Rollout](requester, rollouts+"?approvable=true"))
	target := rig.Get[api.RolloutTarget](approver, rollouts+"/"+waiting.ID+"/targets/"+subscription(rig.Tailspin, 2).String())
	require.Contains(t, string(target.Steps[0].Body), rig.Contributor)

	act(requester, waiting, "approve").Problem(http.StatusForbidden, "SelfApproval")
	act(r.As("auditor"), waiting, "approve").Problem(http.StatusForbidden, "NotAnApprover")
	act(requester, waiting, "resume").Problem(http.StatusConflict, "AwaitingApproval")
	act(approver, api.Rollout{ID: waiting.ID, Plan: api.RolloutPlan{Hash: "other"}}, "approve").Problem(http.StatusConflict, "PlanHashMismatch")
	require.Equal(t, 1, steer(approver, waiting, "approve", api.RolloutStatusSucceeded).Approval.Given)
	for _, hold := range rig.List[api.HoldRecord](r.Admin, "/v1/access/history") {
		require.Equal(t, rig.Tailspin.User(2), hold.ApprovedBy[0].ObjectID)
	}
	require.Len(t, r.Writes(), 2)

	act(approver, roll(requester, granting(rig.Tailspin.User(2), rig.Contributor), api.RolloutStatusAwaitingApproval), "approve").
		Problem(http.StatusForbidden, "BeneficiaryApproval")
	refused := granting(uuid.New(), rig.Owner)
	refused.MaxFailures = 10
	post(requester, rollouts, refused).Problem(http.StatusForbidden, "Forbidden")
}

func TestRacingDecisionsHaveOneOutcome(t *testing.T) {
	t.Parallel()
	r := rig.Start(t, rig.NoWorkers)
	waiting := roll(r.As("requester"), granting(uuid.New(), rig.Contributor), api.RolloutStatusAwaitingApproval)
	var racing sync.WaitGroup
	statuses := make([]int, 4)
	for i, verb := range []string{"approve", "reject", "approve", "reject"} {
		racing.Go(func() { statuses[i] = act(r.As([]string{"approver", "admin"}[i/2]), waiting, verb).Status })
	}
	racing.Wait()
	require.ElementsMatch(t, []int{http.StatusOK, http.StatusConflict, http.StatusConflict, http.StatusConflict}, statuses)
	require.Len(t, rig.List[api.Event](r.Admin, "/v1/events?subject="+waiting.ID), 2)
}

func TestAnApprovalLapses(t *testing.T) {
	t.Parallel()
	r := rig.Start(t, rig.Rules(strings.Replace(string(examples.Rules), "count: 1", "count: 1\n        lapsesAfter: PT1S", 1)))
	waiting := rig.As[api.Rollout](post(r.As("requester"), rollouts, granting(uuid.New(), rig.Contributor)), http.StatusAccepted)
	rig.Eventually(t, "it lapses", func() bool { return rig.Get[api.Rollout](r.Admin, rollouts+"/"+waiting.ID).Error != nil })
	require.Equal(t, "Lapsed", rests(r.Admin, waiting, api.RolloutStatusCanceled).Error.Code)
	act(r.As("approver"), waiting, "approve").Problem(http.StatusConflict, "NotAwaitingApproval")
}

func TestOnlyWhatWasApprovedRuns(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	source := r.Admin.Apply(rig.Tailspin.TagPolicy(rig.Tailspin.Group("rg-app"), "source"))
	input := tagging(tenants(rig.Tailspin), "")
	input.Requests[0].PolicyAssignment.Parameters, input.Requests[0].PolicyAssignment.CopyFrom = nil, source.Plan.Steps[0].AzureID
	refuse(r, rig.Tailspin.Subscription(2))
	failed := steer(r.As("approver"), roll(r.As("requester"), input, api.RolloutStatusAwaitingApproval), "approve", api.RolloutStatusFailed)
	r.Sim.ClearFaults()

	changed := rig.Tailspin.TagPolicy(rig.Tailspin.Group("rg-app"), "source")
	changed.PolicyAssignment.Parameters = tagged("other")
	r.Admin.Apply(changed)
	again := steer(r.As("requester"), failed, "retry", api.RolloutStatusAwaitingApproval)
	require.NotContains(t, tags(t, r), rig.Tailspin.Subscription(2))

	// What the source had when it was approved the second time is what runs.
	r.Admin.Apply(rig.Tailspin.TagPolicy(rig.Tailspin.Group("rg-app"), "source"))
	require.Equal(t, "PlanStale", steer(r.As("approver"), again, "approve", api.RolloutStatusFailed).Failures[0].Code)
	require.NotContains(t, tags(t, r), rig.Tailspin.Subscription(2))
	done := steer(r.As("approver"), steer(r.As("requester"), failed, "retry", api.RolloutStatusAwaitingApproval), "approve", api.RolloutStatusSucceeded)

	// A rollback acts as the requester, who may not remove a policy, whoever asks for it.
	require.Equal(t, "Forbidden", steer(r.Admin, done, "rollback", api.RolloutStatusFailed).Failures[0].Code)
	require.Len(t, tags(t, r), 3)
}

func TestShowsNobodyAnothersTenant(t *testing.T) {
	t.Parallel()
	r := rig.Start(t, customers(1), rig.NoWorkers)
	requester := r.As("requester")
	submit := func(targets api.RolloutSelector) api.Rollout {
		return rig.As[api.Rollout](post(r.Admin, rollouts, tagging(targets, "project")), http.StatusAccepted)
	}
	selector := tenants(rig.Contoso, rig.Tailspin)
	both := submit(selector)
	selector.Exclude = []uuid.UUID{rig.Contoso.ID()}
	own := submit(selector)
	require.Equal(t, &selector, own.Targets)
	require.NotContains(t, string(requester.Do(http.MethodGet, rollouts+"/"+own.ID, nil).Body), rig.Contoso.ID().String())

	require.Len(t, rig.List[api.Rollout](r.As("auditor"), rollouts+"?limit=1"), 2)
	require.Equal(t, own.ID, rig.List[api.Rollout](requester, rollouts)[0].ID)
	require.Len(t, rig.List[api.Rollout](requester, rollouts), 1)
	for _, path := range []string{"", "/targets", "/targets/" + subscription(rig.Tailspin, 1).String()} {
		requester.Do(http.MethodGet, rollouts+"/"+both.ID+path, nil).Problem(http.StatusNotFound, "NotFound")
	}
	for _, verb := range []string{"pause", "resume", "cancel", "retry", "rollback"} {
		act(requester, both, verb).Problem(http.StatusNotFound, "NotFound")
		act(requester, own, verb).Problem(http.StatusForbidden, "Forbidden")
	}
	require.Empty(t, rig.List[api.Event](requester, "/v1/events?subject="+both.ID))

	post(requester, rollouts, tagging(fleet, "project")).Problem(http.StatusUnprocessableEntity, "NoTargets")
	post(requester, rollouts, tagging(tenants(rig.Tailspin, rig.Contoso), "project")).Problem(http.StatusUnprocessableEntity, "TargetNotFound")
	post(r.As("auditor"), rollouts+"?dryRun=true", tagging(fleet, "project")).Problem(http.StatusForbidden, "Forbidden")
	r.As("outsider").Do(http.MethodGet, rollouts, nil).Problem(http.StatusForbidden, "Forbidden")
}

func TestARollbackNeedsAnApprovalOfItsOwn(t *testing.T) {
	t.Parallel()
	r := rig.Start(t, privilegedRequester)
	requester, approver := r.As("requester"), r.As("approver")
	r.Admin.Apply(tagAt(rig.Tailspin, 1, "before"))
	done := steer(approver, roll(requester, tagging(tenants(rig.Tailspin), "project"), api.RolloutStatusAwaitingApproval), "approve", api.RolloutStatusSucceeded)
	r.Sim.ClearCalls()

	back := steer(requester, done, "rollback", api.RolloutStatusAwaitingApproval)
	require.Zero(t, back.Approval.Given)
	require.Equal(t, 2, back.Plan.Actions["delete"], "a policy and its grant")
	target := rig.Get[api.RolloutTarget](approver, rollouts+"/"+back.ID+"/targets/"+subscription(rig.Tailspin, 1).String())
	require.Contains(t, string(target.Steps[0].Body), "before")
	act(requester, done, "rollback").Problem(http.StatusConflict, "AlreadyRolledBack")
	act(requester, back, "approve").Problem(http.StatusForbidden, "SelfApproval")
	steer(approver, back, "reject", api.RolloutStatusCanceled)
	require.Empty(t, r.Writes())

	steer(approver, steer(requester, done, "rollback", api.RolloutStatusAwaitingApproval), "approve", api.RolloutStatusSucceeded)
	require.Equal(t, map[string]string{rig.Tailspin.Subscription(1): "before"}, tags(t, r))
}

func TestARequesterSteersWithTheRolesThatTheyHaveNow(t *testing.T) {
	t.Parallel()
	r := rig.Start(t, rig.Rules(string(examples.Rules)+`
  - name: operators
    callers: {tenant: *tailspin, appRoles: [Operator]}
    tenants: [*tailspin]
    request: {kinds: roleAssignment, scopes: "*", roles: "*", principals: "*", maxDuration: unlimited, approval: none}
`))
	operator := r.AsWith("requester", map[string]any{"roles": []string{"Operator"}})
	refuse(r, rig.Tailspin.Subscription(2))
	failed := roll(operator, granting(uuid.New(), rig.TagContributor), api.RolloutStatusFailed)
	r.Sim.ClearFaults()
	require.Equal(t, "Forbidden", steer(r.As("requester"), failed, "retry", api.RolloutStatusFailed).Failures[0].Code)
	steer(operator, failed, "retry", api.RolloutStatusSucceeded)
}

func TestAnOldApprovalIsAskedForAgainByARetry(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	requester, approver := r.As("requester"), r.As("approver")
	refuse(r, rig.Tailspin.Subscription(2))
	failed := steer(approver, roll(requester, granting(uuid.New(), rig.Contributor), api.RolloutStatusAwaitingApproval), "approve", api.RolloutStatusFailed)
	r.Sim.ClearFaults()

	conn, err := pgx.Connect(t.Context(), r.Info.DatabaseURL)
	require.NoError(t, err)
	defer conn.Close(t.Context())
	_, err = conn.Exec(t.Context(), `UPDATE rollouts SET state = jsonb_set(state::jsonb, '{approvedAt}', to_jsonb(now() - interval '8 days'))::json`)
	require.NoError(t, err)

	again := steer(requester, failed, "retry", api.RolloutStatusAwaitingApproval)
	require.Zero(t, again.Approval.Given)
	steer(approver, again, "approve", api.RolloutStatusSucceeded)
}
