package rollout_test

import (
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/tenantry/tenantry/examples"
	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/armid"
	"github.com/tenantry/tenantry/internal/testing/rig"
)

func TestAnApprovalDoesNotCoverADefinitionThatWasReplaced(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	define := func(effect string, n int) api.Request {
		definition := definitionOf(effect)
		definition.Scope = rig.Tailspin.Subscription(n)
		return r.Admin.Apply(api.RequestInput{TenantID: rig.Tailspin.ID(), PolicyDefinition: definition})
	}
	replaced := define("audit", 1)
	define("audit", 2)
	input := api.RolloutInput{Targets: tenants(rig.Tailspin), Requests: []api.RolloutRequest{{PolicyAssignment: assignmentOfDefinition()}}}
	waiting := roll(r.As("requester"), input, api.RolloutStatusAwaitingApproval)
	r.Admin.Apply(rig.Remove(replaced))
	define("deny", 1)

	// The stale target does not count against maxFailures, so the other goes on.
	done := steer(r.As("approver"), waiting, "approve", api.RolloutStatusFailed)
	require.Equal(t, "PlanStale", done.Failures[0].Code)
	require.Equal(t, map[string]string{rig.Tailspin.Subscription(2): ""}, tags(t, r))
}

func TestALaterWaveLeavesAHotfixWhateverFailedSince(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	input := tagging(tenants(rig.Tailspin), "project", "1")
	input.ConfirmWaves = true
	paused := roll(r.Admin, input, api.RolloutStatusPaused)
	r.Admin.Apply(tagAt(rig.Tailspin, 2, "hotfix"))
	refuse(r, "/policyAssignments/")
	require.Equal(t, api.RequestStatusFailed, r.Admin.Run(tagAt(rig.Tailspin, 2, "project")).Status)
	r.Sim.ClearFaults()

	require.Equal(t, "Superseded", steer(r.Admin, paused, "resume", api.RolloutStatusFailed).Failures[0].Code)
	require.Equal(t, "hotfix", tags(t, r)[rig.Tailspin.Subscription(2)])
}

func TestALaterWaveLeavesARemovalWhateverExpiredSince(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	principal := uuid.New()
	grant := rig.Tailspin.Grant(rig.Tailspin.Subscription(2), principal, rig.Reader)
	made := r.Admin.Apply(grant)
	input := granting(principal, rig.Reader)
	input.Waves, input.ConfirmWaves = []string{"1"}, true
	paused := roll(r.Admin, input, api.RolloutStatusPaused)
	r.Admin.Apply(rig.Remove(made))
	grant.ExpiresIn = "PT0.1S"
	r.Admin.Apply(grant)
	rig.Eventually(t, "the short grant has ended", func() bool { return r.Admin.Assignment(made.AssignmentID).Status == api.AssignmentStatusRemoved })

	require.Equal(t, "Superseded", steer(r.Admin, paused, "resume", api.RolloutStatusFailed).Failures[0].Code)
	require.Nil(t, r.Object(armid.RoleAssignment, made.Plan.Steps[0].AzureID))
}

func TestARetryAsksForApprovalOfTheTargetsThatCouldNotBePlannedAlone(t *testing.T) {
	t.Parallel()
	r := rig.Start(t, customers(3), rig.Rules(strings.ReplaceAll(string(examples.Rules), "tenants: [*tailspin]", `tenants: "*"`)))
	requester, approver := r.As("requester"), r.As("approver")
	input := tagging(fleet, "project")
	input.MaxFailures = 1
	revoked := preview(r.Admin, input).Preview[1]
	delegation := r.Sim.Resources(string(armid.RegistrationAssignment))
	delegation = slices.DeleteFunc(delegation, func(object json.RawMessage) bool {
		return !strings.Contains(string(object), revoked.SubscriptionID.String())
	})
	r.Sim.Remove(rig.Field[string](t, delegation[0], "id"))
	failed := steer(approver, roll(requester, input, api.RolloutStatusAwaitingApproval), "approve", api.RolloutStatusFailed)
	require.Equal(t, 2, failed.Counts.Succeeded)
	r.Plant(string(delegation[0]))

	again := steer(requester, failed, "retry", api.RolloutStatusAwaitingApproval)
	shown := plans(approver, again)
	require.Len(t, shown, 1)
	require.Equal(t, 1, shown[0].Count)
	require.Equal(t, revoked.SubscriptionID, shown[0].SubscriptionID)
	steer(approver, again, "approve", api.RolloutStatusSucceeded)
	require.Len(t, tags(t, r), 3)
}

func TestNoWaveStartsOnAnApprovalThatHasLapsed(t *testing.T) {
	t.Parallel()
	r := rig.Start(t, rig.Rules(strings.Replace(string(examples.Rules), "count: 1", "count: 1\n        lapsesAfter: PT6S", 1)))
	requester, approver := r.As("requester"), r.As("approver")
	input := granting(uuid.New(), rig.Contributor)
	input.Waves, input.PauseBetweenWaves = []string{"1"}, "P900D"
	require.Equal(t, http.StatusUnprocessableEntity, post(requester, rollouts, input).Status)

	input.PauseBetweenWaves, input.ConfirmWaves = "", true
	waiting := roll(requester, input, api.RolloutStatusAwaitingApproval)
	require.Equal(t, "PT6S", waiting.Approval.LapsesAfter)
	paused := steer(approver, waiting, "approve", api.RolloutStatusPaused)
	rig.Eventually(t, "the approval has lapsed", func() bool { return time.Now().After(paused.Approval.LapsesAt) })

	again := steer(requester, paused, "resume", api.RolloutStatusAwaitingApproval)
	require.Len(t, r.Writes(), 1)
	steer(approver, again, "approve", api.RolloutStatusSucceeded)
	require.Len(t, r.Writes(), 2)
}
