package rollout_test

import (
	"bytes"
	"encoding/json"
	"net/http"
	"os"
	"sync"
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/armid"
	"github.com/tenantry/tenantry/internal/azuresim"
	"github.com/tenantry/tenantry/internal/config"
	"github.com/tenantry/tenantry/internal/governance"
	"github.com/tenantry/tenantry/internal/testing/rig"
	"github.com/tenantry/tenantry/internal/textfile"
)

func TestTheExampleIsRolledOutRepeatedAndRolledBack(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	text, err := os.ReadFile("../../examples/rollouts/baseline.yaml")
	require.NoError(t, err)
	document, err := textfile.ReadOne("baseline.yaml", bytes.NewReader(text))
	require.NoError(t, err)
	input := string(document.JSON)

	preview := rig.As[api.Rollout](post(r.Admin, rollouts+"?dryRun=true", input), http.StatusOK)
	require.Equal(t, map[string]int{"create": 16}, preview.Plan.Actions, "%+v", preview.Failures)
	require.Len(t, preview.Preview, 4)
	require.Empty(t, r.Writes())
	require.Empty(t, rig.List[api.Rollout](r.Admin, rollouts))

	first := roll(r.Admin, input, api.RolloutStatusSucceeded)
	require.Equal(t, preview.Plan.Hash, first.Plan.Hash)
	require.Equal(t, []int{1, 1, 2}, first.WaveSizes)
	require.Equal(t, api.RolloutCounts{Total: 4, Succeeded: 4}, first.Counts)
	require.Equal(t, map[string]string{
		rig.Contoso.Subscription(1): "project", rig.Contoso.Subscription(2): "project",
		rig.Tailspin.Subscription(1): "costCentre", rig.Tailspin.Subscription(2): "costCentre",
	}, tags(t, r))
	require.Len(t, rig.List[api.Request](r.Admin, "/v1/requests?rolloutId="+first.ID), 12)
	require.Len(t, targets(r.Admin, first, "status=Succeeded&limit=3"), 4)

	writes := len(r.Writes())
	again := roll(r.Admin, input, api.RolloutStatusSucceeded)
	require.Equal(t, map[string]int{"none": 16}, again.Plan.Actions)
	steer(r.Admin, again, "rollback", api.RolloutStatusSucceeded)
	require.Len(t, r.Writes(), writes)

	back := steer(r.Admin, first, "rollback", api.RolloutStatusSucceeded)
	require.Equal(t, first.ID, back.RollbackOf)
	require.Empty(t, tags(t, r))
	require.Empty(t, rig.List[api.Assignment](r.Admin, "/v1/assignments?status=Active"))
	act(r.Admin, first, "rollback").Problem(http.StatusConflict, "AlreadyRolledBack")
	act(r.Admin, back, "rollback").Problem(http.StatusConflict, "IsRollback")
}

func TestRefusesWhatIsWrong(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	for name, c := range map[string]struct {
		change        func(*api.RolloutInput)
		code, pointer string
	}{
		"an empty selector":       {func(in *api.RolloutInput) { in.Targets = api.RolloutSelector{Labels: api.Labels{}} }, "NoTargets", "/targets"},
		"labels that nobody has":  {func(in *api.RolloutInput) { in.Targets.Labels = api.Labels{"tier": "tin"} }, "NoTargets", "/targets/labels"},
		"everything excluded":     {func(in *api.RolloutInput) { in.Targets.Exclude = in.Targets.TenantIds }, "NoTargets", "/targets"},
		"an unknown tenant":       {func(in *api.RolloutInput) { in.Targets.TenantIds = []uuid.UUID{uuid.New()} }, "TargetNotFound", "/targets/tenantIds/0"},
		"an unknown subscription": {func(in *api.RolloutInput) { in.Targets.SubscriptionIds = []uuid.UUID{uuid.New()} }, "TargetNotFound", "/targets/subscriptionIds/0"},
		"a mistyped exclusion":    {func(in *api.RolloutInput) { in.Targets.Exclude = []uuid.UUID{uuid.New()} }, "TargetNotFound", "/targets/exclude/0"},
		"a wave that shrinks":     {func(in *api.RolloutInput) { in.Waves = []string{"50%", "10%"} }, "InvalidWave", "/waves/1"},
		"a pause in months":       {func(in *api.RolloutInput) { in.PauseBetweenWaves = "P1M" }, "InvalidDuration", "/pauseBetweenWaves"},
		"a fixed scope": {
			func(in *api.RolloutInput) { in.Requests[0].PolicyAssignment.Scope = rig.Contoso.Subscription(1) }, "InvalidScope", "/requests/0/policyAssignment/scope",
		},
		"an override for no target": {
			func(in *api.RolloutInput) { in.Overrides = api.RolloutOverrides{rig.Home.ID().String(): tagged("x")} }, "OverrideUnused", "/overrides/" + rig.Home.ID().String(),
		},
		"an override for no parameter": {func(in *api.RolloutInput) {
			in.Requests, in.Overrides = granting(uuid.New(), rig.Reader).Requests, api.RolloutOverrides{rig.Contoso.ID().String(): tagged("x")}
		}, "OverrideUnused", "/overrides/" + rig.Contoso.ID().String() + "/tagName"},
	} {
		input := tagging(tenants(rig.Contoso), "project")
		c.change(&input)
		problem := post(r.Admin, rollouts, input).Problem(http.StatusUnprocessableEntity, c.code)
		require.Equal(t, c.pointer, problem.Errors[0].Pointer, name)
	}
	post(r.Admin, rollouts, api.RolloutInput{Targets: tenants(rig.Contoso), Requests: []api.RolloutRequest{{}}}).Problem(http.StatusBadRequest, "OneKindRequired")
	require.Empty(t, rig.List[api.Rollout](r.Admin, rollouts))
	require.Empty(t, r.Writes())
}

func TestATargetThatCannotTakeTheChangeIsAFailure(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	input := tagging(tenants(rig.Woodgrove, rig.Contoso), "project", "1")
	input.Targets.Exclude = []uuid.UUID{subscription(rig.Contoso, 1)}

	preview := rig.As[api.Rollout](post(r.Admin, rollouts+"?dryRun=true", input), http.StatusOK)
	require.Equal(t, api.RolloutStatusFailed, preview.Status)
	broken := preview.Counts.Failed
	require.Equal(t, preview.Counts.Total-1, broken)
	require.Equal(t, rig.Woodgrove.ID(), preview.Preview[0].TenantID)
	problem := post(r.Admin, rollouts, input).Problem(http.StatusUnprocessableEntity, preview.Preview[0].Error.Code)
	require.Equal(t, "/maxFailures", problem.Errors[len(problem.Errors)-1].Pointer)

	input.MaxFailures = broken
	done := roll(r.Admin, input, api.RolloutStatusFailed)
	require.Equal(t, api.RolloutCounts{Total: broken + 1, Succeeded: 1, Failed: broken}, done.Counts)
	require.Equal(t, []uuid.UUID{rig.Woodgrove.ID()}, done.Failures[0].TenantIds)
	require.Equal(t, map[string]string{rig.Contoso.Subscription(2): "project"}, tags(t, r))
	require.Nil(t, targets(r.Admin, done, "status=Succeeded")[0].Error)
	require.Equal(t, done.Counts, steer(r.Admin, done, "retry", api.RolloutStatusFailed).Counts)

	// Each tenant's readers hear of their own targets, and of nothing else.
	for _, event := range rig.List[api.Event](r.Admin, "/v1/events?subject="+done.ID) {
		require.Equal(t, event.Type == "tenantry.rollout.targetFailed", event.Data.TenantID == rig.Woodgrove.ID(), event.Type)
		require.NotEqual(t, rig.Contoso.ID(), event.Data.TenantID)
	}
}

func TestStopsOnFailureAndRetriesOnlyThat(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	refuse(r, rig.Contoso.Subscription(2)+"/providers/Microsoft.Authorization/roleAssignments")
	input := tagging(tenants(rig.Contoso, rig.Tailspin), "project", "2")
	input.Requests = append(input.Requests, tagging(fleet, "project").Requests...)
	input.Requests[1].PolicyAssignment.Name, input.Requests[1].PolicyAssignment.IdentityRoles = "bare", []string{}

	paused := roll(r.Admin, input, api.RolloutStatusPaused)
	require.Equal(t, "TooManyFailures", paused.Waiting.Reason)
	require.Equal(t, api.RolloutCounts{Total: 4, Pending: 2, Succeeded: 1, Failed: 1}, paused.Counts)
	require.Equal(t, "ScopeLocked", paused.Failures[0].AzureCode)
	require.Equal(t, subscription(rig.Contoso, 2), targets(r.Admin, paused, "status=Failed")[0].SubscriptionID)
	require.Equal(t, paused.Counts, steer(r.Admin, paused, "retry", api.RolloutStatusPaused).Counts)

	failed := steer(r.Admin, paused, "resume", api.RolloutStatusFailed)
	require.Equal(t, api.RolloutCounts{Total: 4, Succeeded: 3, Failed: 1}, failed.Counts)
	r.Sim.ClearFaults()
	writes := len(r.Writes())
	done := steer(r.Admin, failed, "retry", api.RolloutStatusSucceeded)
	require.Empty(t, done.Failures)
	require.Len(t, r.Writes(), writes+1)
	require.Len(t, targets(r.Admin, done, "")[1].RequestIds, 4, "the request that succeeded is not repeated")
	act(r.Admin, done, "retry").Problem(http.StatusConflict, "NotRetryable")
	act(r.Admin, done, "pause").Problem(http.StatusConflict, "AlreadyFinal")

	steer(r.Admin, done, "rollback", api.RolloutStatusSucceeded)
	require.Empty(t, tags(t, r))
}

func TestStopsWithinAWave(t *testing.T) {
	t.Parallel()
	r := rig.Start(t, customers(50))
	refuse(r, "policyAssignments")
	paused := roll(r.Admin, tagging(fleet, "project"), api.RolloutStatusPaused)
	require.Equal(t, api.RolloutCounts{Total: 50, Pending: 18, Failed: 32}, paused.Counts)
	require.Len(t, paused.Failures, 1)
	require.Equal(t, api.RolloutCounts{Total: 50, Canceled: 18, Failed: 32}, steer(r.Admin, paused, "cancel", api.RolloutStatusCanceled).Counts)
	require.Len(t, targets(r.Admin, paused, "status=Canceled"), 18)
}

func TestWaitsBetweenWaves(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	input := tagging(tenants(rig.Contoso, rig.Tailspin), "project", "1", "2")
	input.ConfirmWaves, input.PauseBetweenWaves = true, "PT0.2S"
	first := roll(r.Admin, input, api.RolloutStatusPaused)
	require.Equal(t, "ConfirmWave", first.Waiting.Reason)
	require.Len(t, tags(t, r), 1)
	require.Equal(t, 2, steer(r.Admin, first, "resume", api.RolloutStatusPaused).Counts.Succeeded)

	// What someone has asked for since is not undone.
	r.Admin.Apply(tagAt(rig.Tailspin, 1, "later"))
	require.Equal(t, "Superseded", steer(r.Admin, first, "resume", api.RolloutStatusPaused).Failures[0].Code)
	require.Equal(t, "later", tags(t, r)[rig.Tailspin.Subscription(1)])

	input = tagging(tenants(rig.Contoso), "second", "1")
	input.PauseBetweenWaves = "P1D"
	slow := rig.As[api.Rollout](post(r.Admin, rollouts, input), http.StatusAccepted)
	rig.Eventually(t, "the first wave ends", func() bool { return rig.Get[api.Rollout](r.Admin, rollouts+"/"+slow.ID).Wave == 2 })
	steer(r.Admin, slow, "pause", api.RolloutStatusPaused)
	require.Equal(t, "BetweenWaves", rig.As[api.Rollout](act(r.Admin, slow, "resume"), http.StatusOK).Waiting.Reason)
	require.Equal(t, 1, steer(r.Admin, slow, "rollback", api.RolloutStatusSucceeded).Counts.Total)
	require.Equal(t, "RolledBack", rests(r.Admin, slow, api.RolloutStatusCanceled).Error.Code)
	require.Equal(t, "project", tags(t, r)[rig.Contoso.Subscription(1)])
}

func TestCancelsTheRequestsInFlight(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	rig.As[api.Tenant](post(r.Admin, rig.Contoso.Path()+"/pause", nil), http.StatusOK)
	stuck := rig.As[api.Rollout](post(r.Admin, rollouts, tagging(tenants(rig.Contoso), "project", "1")), http.StatusAccepted)
	rig.Eventually(t, "a target starts", func() bool { return len(targets(r.Admin, stuck, "status=Running")) == 1 })
	require.Equal(t, api.RolloutCounts{Total: 2, Canceled: 2}, steer(r.Admin, stuck, "cancel", api.RolloutStatusCanceled).Counts)
	require.Len(t, rig.List[api.Request](r.Admin, "/v1/requests?status=Canceled"), 1)
	require.Empty(t, r.Writes())
}

func TestSaysWhenItWaitsForCustomers(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	input := api.RolloutInput{Targets: tenants(rig.Contoso), Requests: []api.RolloutRequest{{Delegation: rig.Contoso.Delegate(anywhere, "Wider").Delegation}}}
	waiting := roll(r.Admin, input, api.RolloutStatusAwaitingCustomer)
	require.Equal(t, api.RolloutCounts{Total: 2, Canceled: 2}, steer(r.Admin, waiting, "cancel", api.RolloutStatusCanceled).Counts)
}

func TestFindsSubscriptionsThatItHasNotSeen(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	require.Equal(t, http.StatusNoContent, r.Admin.Do(http.MethodDelete, rig.Contoso.Path(), nil).Status)
	r.Sim.AddFault(azuresim.Fault{Method: http.MethodGet, URLContains: "/subscriptions?", Times: 100, Status: http.StatusBadRequest})
	rig.As[api.Tenant](r.Admin.Do(http.MethodPut, rig.Contoso.Path(), api.TenantInput{DisplayName: "Contoso", Access: api.AccessLighthouse, Credential: "home", Location: "westeurope"}), http.StatusCreated)
	input := tagging(tenants(rig.Contoso), "project")
	post(r.Admin, rollouts, input).Problem(http.StatusUnprocessableEntity, "NoSubscription")

	r.Sim.ClearFaults()
	require.Equal(t, 2, roll(r.Admin, input, api.RolloutStatusSucceeded).Counts.Total)
}

func TestRefusesASecretInClearEvenForATargetThatCannotBePlanned(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	saved := r.Admin.Do(http.MethodPut, "/v1/blueprints/secret", `{"properties": {"parameters": {"password": {"type": "secureString"}}}, "artifacts": {}}`)
	require.Less(t, saved.Status, http.StatusMultipleChoices, "%s", saved.Body)
	rig.As[api.BlueprintVersion](post(r.Admin, "/v1/blueprints/secret/versions", api.BlueprintVersionInput{Version: "1"}), http.StatusCreated)
	answer := post(r.Admin, rollouts, api.RolloutInput{
		Targets: tenants(rig.Tailspin, rig.Woodgrove), MaxFailures: 10,
		Requests:  []api.RolloutRequest{{BlueprintAssignment: &api.BlueprintAssignment{Scope: anywhere, Name: "secret", Blueprint: "secret", Version: "1"}}},
		Overrides: api.RolloutOverrides{rig.Woodgrove.ID().String(): {"password": json.RawMessage(`"in-clear"`)}},
	})
	require.Equal(t, "/overrides/"+rig.Woodgrove.ID().String()+"/password", rig.As[api.Problem](answer, http.StatusUnprocessableEntity).Errors[0].Pointer)
	require.NotContains(t, string(answer.Body), "in-clear")
}

func TestWaitsForRoomInATenant(t *testing.T) {
	t.Parallel()
	r := rig.Start(t, rig.Config(func(c *config.Config) { c.Limits.Backlog = 1 }))
	require.Equal(t, 4, roll(r.Admin, tagging(tenants(rig.Contoso, rig.Tailspin), "project"), api.RolloutStatusSucceeded).Counts.Succeeded)
}

func TestRunsOnceOnManyReplicas(t *testing.T) {
	t.Parallel()
	r := rig.Start(t, customers(40), rig.NoWorkers)
	input := tagging(fleet, "project", "10%")
	var twins sync.WaitGroup
	answers := make([]rig.Answer, 3)
	for i := range answers {
		twins.Go(func() { answers[i] = post(r.Admin, rollouts, input, "Idempotency-Key", "once") })
	}
	twins.Wait()
	all := rig.List[api.Rollout](r.Admin, rollouts+"?status=Queued")
	require.Len(t, all, 1)
	for _, answer := range answers {
		require.Equal(t, all[0].ID, rig.As[api.Rollout](answer, http.StatusAccepted).ID)
	}

	// Each decision adds a job, so several race for the rollout.
	for _, verb := range []string{"pause", "resume", "pause", "resume", "resume"} {
		rig.As[api.Rollout](act(r.Admin, all[0], verb), http.StatusOK)
	}
	first := r.Replica()
	rig.Eventually(t, "it is under way", func() bool { return len(r.Writes()) > 0 })
	require.NoError(t, first.Close())
	r.Replica()
	r.Replica()
	require.Equal(t, api.RolloutCounts{Total: 40, Succeeded: 40}, rests(r.Admin, all[0], api.RolloutStatusSucceeded).Counts)
	require.Len(t, rig.List[api.Request](r.Admin, "/v1/requests"), 40)
	require.Len(t, r.Writes(), 80)
}

func TestFillsInIdsAndValuesButNotRules(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	input := tagging(api.RolloutSelector{SubscriptionIds: []uuid.UUID{subscription(rig.Contoso, 2)}}, "of-{subscriptionId}")
	input.Requests = append(input.Requests, api.RolloutRequest{PolicyDefinition: &api.PolicyDefinition{
		Scope: anywhere, Name: "literal", PolicyRule: json.RawMessage(`{"if": {"field": "name", "equals": "{subscriptionId}"}, "then": {"effect": "audit"}}`),
	}})
	roll(r.Admin, input, api.RolloutStatusSucceeded)
	require.Equal(t, map[string]string{rig.Contoso.Subscription(2): "of-" + subscription(rig.Contoso, 2).String()}, tags(t, r))
	definition := r.Object(armid.PolicyDefinition, rig.Contoso.Subscription(2)+"/providers/Microsoft.Authorization/policyDefinitions/literal")
	require.Equal(t, "{subscriptionId}", rig.Field[string](t, definition, "properties", "policyRule", "if", "equals"))
}

func TestAFaultInAnOverridePointsAtIt(t *testing.T) {
	t.Parallel()
	r := rig.Start(t, rig.NoWorkers)
	input := tagging(tenants(rig.Contoso, rig.Tailspin), "project")
	input.Overrides = map[string]api.Parameters{rig.Tailspin.ID().String(): {"TagName": []byte("[7]")}}
	pointer := "/overrides/" + rig.Tailspin.ID().String() + "/TagName"

	preview := rig.As[api.Rollout](post(r.Admin, rollouts+"?dryRun=true", input), http.StatusOK).Preview
	require.Empty(t, preview[0].Errors)
	require.Equal(t, pointer, preview[2].Errors[0].Pointer)
	require.Contains(t, string(post(r.Admin, rollouts, input).Body), `"pointer":"`+pointer+`"`)
}

func TestItsRequestsContinueTheSubmissionsTrace(t *testing.T) {
	t.Parallel()
	const trace = "4bf92f3577b34da6a3ce929d0e0e4736"
	r := rig.Start(t)
	accepted := post(r.Admin, rollouts, granting(uuid.New(), rig.Reader), "Traceparent", "00-"+trace+"-00f067aa0ba902b7-01")
	done := rests(r.Admin, rig.As[api.Rollout](accepted, http.StatusAccepted), api.RolloutStatusSucceeded)
	var id governance.RequestID
	require.True(t, id.Parse(targets(r.Admin, done, "")[0].RequestIds[0]))
	request, err := r.App.Store().Request(t.Context(), id)
	require.NoError(t, err)
	require.Contains(t, request.TraceParent, trace)
}
