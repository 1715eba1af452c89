package rollout_test

import (
	"net/http"
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/armid"
	"github.com/tenantry/tenantry/internal/testing/rig"
)

func TestARollbackLeavesWhatItsCallerAlsoAskedForSeparately(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	principal := uuid.New()
	done := roll(r.Admin, granting(principal, rig.Reader), api.RolloutStatusSucceeded)
	separate := r.Admin.Apply(rig.Tailspin.Grant(rig.Tailspin.Subscription(1), principal, rig.Reader))

	steer(r.Admin, done, "rollback", api.RolloutStatusSucceeded)
	left := rig.List[api.Assignment](r.Admin, "/v1/assignments?status=Active")
	require.Len(t, left, 1)
	require.Equal(t, separate.ID, left[0].Holds[0].RequestID)
	require.NotNil(t, r.Object(armid.RoleAssignment, left[0].AzureID))
}

func TestARolloutsRequestIsRetriedOnlyWithItsRollout(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	refuse(r, rig.Tailspin.Subscription(2))
	input := granting(uuid.New(), rig.Reader)
	input.MaxFailures = 1
	failed := roll(r.Admin, input, api.RolloutStatusFailed)
	r.Sim.ClearFaults()

	request := targets(r.Admin, failed, "status=Failed")[0].RequestIds[0]
	require.Contains(t, post(r.Admin, "/v1/requests/"+request+"/retry", nil).Problem(http.StatusConflict, "NotRetryable").Detail, failed.ID)
	steer(r.Admin, steer(r.Admin, failed, "retry", api.RolloutStatusSucceeded), "rollback", api.RolloutStatusSucceeded)
	require.Empty(t, rig.List[api.Assignment](r.Admin, "/v1/assignments?status=Active"))
}

func TestACanceledAdoptionIsNotListedAsRemoved(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	for n := 1; n <= 2; n++ {
		r.Plant(`{"id": "` + rig.Tailspin.Subscription(n) + tagsID + `", "location": "westeurope", "identity": {"type": "SystemAssigned"},
			"properties": {"policyDefinitionId": "` + rig.InheritTag + `", "parameters": {"tagName": {"value": "project"}}}}`)
	}
	rig.As[api.Tenant](post(r.Admin, rig.Tailspin.Path()+"/pause", nil), http.StatusOK)
	input := tagging(tenants(rig.Tailspin), "project")
	input.Requests[0].Adopt = true
	submitted := rig.As[api.Rollout](post(r.Admin, rollouts, input), http.StatusAccepted)
	rig.Eventually(t, "its requests are made", func() bool { return len(rig.List[api.Request](r.Admin, "/v1/requests")) == 2 })
	steer(r.Admin, submitted, "cancel", api.RolloutStatusCanceled)

	listed := rig.List[api.Assignment](r.Admin, "/v1/assignments?kind=policyAssignment&status=Released")
	require.Len(t, listed, 2)
	require.Len(t, tags(t, r), 2)
}

func TestARollbackPutsBackAPolicyAndRemovesANewRole(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	roll(r.Admin, tagging(tenants(rig.Tailspin), "before"), api.RolloutStatusSucceeded)
	input := granting(uuid.New(), rig.Reader)
	input.Requests = append(input.Requests, tagging(input.Targets, "after").Requests...)

	steer(r.Admin, roll(r.Admin, input, api.RolloutStatusSucceeded), "rollback", api.RolloutStatusSucceeded)
	require.Equal(t, map[string]string{rig.Tailspin.Subscription(1): "before", rig.Tailspin.Subscription(2): "before"}, tags(t, r))
	require.Empty(t, rig.List[api.Assignment](r.Admin, "/v1/assignments?status=Active&principalId="+input.Requests[0].RoleAssignment.PrincipalID.String()))
}
