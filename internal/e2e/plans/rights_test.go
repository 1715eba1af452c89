package plans_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/testing/rig"
)

func TestTheRightToPlanAllowsDryRunsAndNothingElse(t *testing.T) {
	t.Parallel()
	r, planner := withNarrow(t, "plan: true")
	made := r.Admin.Apply(tagPolicy("project"))
	rollout := api.RolloutInput{
		Targets:  api.RolloutSelector{TenantIds: []uuid.UUID{tailspin.ID()}},
		Requests: []api.RolloutRequest{{RoleAssignment: tailspin.Grant("/subscriptions/{subscriptionId}", uuid.New(), rig.Owner).RoleAssignment}},
	}
	for _, input := range []api.RequestInput{tagPolicy("other"), tailspin.Grant(group, narrowID, rig.Owner), rig.Remove(made)} {
		require.Equal(t, r.Admin.DryRun(input).Plan.Hash, planner.DryRun(input).Plan.Hash, "whoever applies it can name the hash")
		require.Equal(t, http.StatusForbidden, planner.Post(input).Status)
	}
	planned := rig.As[api.Rollout](planner.Do(http.MethodPost, "/v1/rollouts?dryRun=true", rollout), http.StatusOK)
	require.Equal(t, 2, planned.Plan.Actions["create"])
	require.GreaterOrEqual(t, planner.Do(http.MethodPost, "/v1/rollouts", rollout).Status, http.StatusForbidden)
	planner.Do(http.MethodGet, "/v1/requests/"+made.ID, nil).Problem(http.StatusNotFound, "NotFound")
	require.Len(t, r.Writes(), 2)

	rollout.PlanHash = planned.Plan.Hash
	rig.As[api.Rollout](r.Admin.Do(http.MethodPost, "/v1/rollouts", rollout), http.StatusAccepted)
}

func TestTheRightToPlanCoversTheSourceOfACopy(t *testing.T) {
	t.Parallel()
	r, planner := withNarrow(t, "plan: true")
	input := api.RequestInput{TenantID: tailspin.ID(), PolicyAssignment: &api.PolicyAssignment{
		Scope: tailspin.Subscription(2), CopyFrom: plantTagPolicy(r, "cc"), Identity: tagPolicy("cc").PolicyAssignment.Identity,
	}}
	require.Equal(t, r.Admin.DryRun(input).Plan.Hash, planner.DryRun(input).Plan.Hash)
	require.Equal(t, http.StatusForbidden, planner.Post(input).Status)
}

func TestARuleCanRequireAReason(t *testing.T) {
	t.Parallel()
	_, narrow := withNarrow(t, mayRequest(fmt.Sprintf(`kinds: [roleAssignment], roles: [%s], principals: "*", requireReason: true`, rig.Reader)))
	input := reader()
	for _, input.Reason = range []string{"", " "} {
		require.Contains(t, string(narrow.Post(input).Body), "reason")
		require.GreaterOrEqual(t, narrow.Post(input).Status, http.StatusBadRequest)
	}
	input.Reason = "INC-7"
	narrow.Apply(input)
}

func TestAWaitingRequestSaysWhoMayApprove(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	waiting := r.As("requester").Submit(reader())
	require.ElementsMatch(t, []api.Approver{{TenantID: tailspin.ID(), ObjectID: tailspin.User(2)}, {TenantID: rig.Home.ID(), ObjectID: rig.Home.User(1)}}, waiting.Approval.Approvers)
}

func TestATenantsFeedShowsNeitherAnotherTenantNorAStrangersText(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	mixed := tailspin.Grant(contoso.Subscription(1), uuid.New(), rig.Reader)
	mixed.Reason = "Contoso's merger"
	require.Equal(t, http.StatusUnprocessableEntity, r.Admin.Post(mixed).Status)
	stranger := reader()
	stranger.Reason = "Call this number"
	require.GreaterOrEqual(t, r.As("outsider").Post(stranger).Status, http.StatusForbidden)

	feed := string(r.As("requester").Do(http.MethodGet, "/v1/events", nil).Body)
	require.Equal(t, 1, strings.Count(feed, "tenantry.request.refused"), feed)
	for _, secret := range []string{"bbbbbbbb-", "merger", "Call this number"} {
		require.NotContains(t, feed, secret)
	}
	require.Equal(t, 2, strings.Count(string(r.As("auditor").Do(http.MethodGet, "/v1/events?limit=1000", nil).Body), "tenantry.request.refused"))
}

func TestDroppingAnothersTemplateNeedsEndHoldsThatIsPrivileged(t *testing.T) {
	t.Parallel()
	r, narrow := withNarrow(t, `endHolds: {kinds: [blueprintAssignment], scopes: "*"}, `+mayRequest(`kinds: [blueprintAssignment], privileged: true`))
	r.Admin.Publish("workload", "", `"app": {"kind": "template", "properties": {"template": {"contentVersion": "1.0.0.0", "resources": [],
		"$schema": "https://schema.management.azure.com/schemas/2018-05-01/subscriptionDeploymentTemplate.json#"}}}`)
	r.Admin.Publish("bare", `"resourceGroups": {"app": {"name": "rg-app", "location": "westeurope"}}`, "")
	r.Admin.Apply(tailspin.Assign("workload"))

	detail := narrow.Post(tailspin.Assign("bare")).Problem(http.StatusForbidden, "Forbidden").Detail
	require.Contains(t, detail, "endHolds")
	require.Contains(t, detail, "privileged")
}
