package console_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/sandbox"
	"github.com/tenantry/tenantry/internal/testing/rig"
)

const adminNeedsApproval = `rules:
  - name: all
    callers: {tenant: aaaaaaaa-0000-4000-8000-000000000000, objectIds: [aaaaaaaa-3333-4000-8000-000000000001]}
    tenants: "*"
    read: true
    request:
      {kinds: "*", scopes: "*", roles: "*", principals: "*", policies: "*", privileged: true, maxDuration: unlimited, approval: {count: 1, otherTenants: true,
        by: [{tenant: aaaaaaaa-0000-4000-8000-000000000000, objectIds: [aaaaaaaa-3333-4000-8000-000000000002]}]}}
`

func TestARolloutsApproverSeesThePrivilegedStepsOfEveryTarget(t *testing.T) {
	t.Parallel()
	r := rig.Start(t, rig.NoWorkers, rig.Rules(adminNeedsApproval), func(o *sandbox.Options) { o.Subscriptions = 3 })
	input := grantEverywhere(rig.Owner)
	input.Requests = append(input.Requests, grantEverywhere(rig.Reader).Requests[0], grantEverywhere(rig.UserAccessAdministrator).Requests[0])
	rollout := rig.As[api.Rollout](r.Admin.Do(http.MethodPost, "/v1/rollouts", input), http.StatusAccepted)

	// This page of the grid has no target at all, and still has the button.
	page := signIn(t, r, "auditor").page("/rollouts/" + rollout.ID + "?status=Failed")
	_, risks, _ := strings.Cut(page, "Privileged steps, on all targets")
	risks, _, _ = strings.Cut(risks, "What was sent")
	require.Regexp(t, `Owner for .* On 3 targets, first on tailspin-\d .* User Access Administrator for .* On 3 targets`, risks, page)
	require.Equal(t, 2, strings.Count(risks, "first on"))
	require.Contains(t, page, "Approve")
}

func TestTheRolesThatVerifyAsksForHaveNames(t *testing.T) {
	t.Parallel()
	r := rig.Start(t, rig.NoWorkers)
	body := fmt.Sprintf(`{"subscriptionIds": [%q]}`, strings.TrimPrefix(rig.Woodgrove.Subscription(1), "/subscriptions/"))
	found := rig.As[api.Verification](r.Admin.Do(http.MethodPost, rig.Woodgrove.Path()+"/verify", body), http.StatusOK)
	page := signIn(t, r, "admin").page("/requests/" + r.Admin.Submit(found.Subscriptions[0].Fix).ID)
	require.Contains(t, page, "Azure Deployment Stack Owner , granted to")
	require.NotRegexp(t, `Role [0-9a-f]{8}-`, page)
}
