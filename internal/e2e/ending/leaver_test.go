package ending_test

import (
	"encoding/json"
	"net/http"
	"strings"
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/tenantry/tenantry/examples"
	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/testing/rig"
)

// tailspinOffboarders lets the auditor, who reads every tenant, and the approver, who reads only tailspin, end all access there.
var tailspinOffboarders = rig.Rules(string(examples.Rules) + `
  - name: auditor-offboards
    callers: {tenant: aaaaaaaa-0000-4000-8000-000000000000, objectIds: [aaaaaaaa-3333-4000-8000-000000000002]}
    tenants: [*tailspin]
    request: &anything {kinds: "*", scopes: "*", roles: "*", principals: "*", policies: "*", maxDuration: unlimited, approval: none}
    endHolds: true
  - name: auditor-manages
    callers: {tenant: aaaaaaaa-0000-4000-8000-000000000000, objectIds: [aaaaaaaa-3333-4000-8000-000000000002]}
    tenants: "*"
    manageTenants: true
  - name: approver-offboards
    callers: {tenant: *tailspin, objectIds: [dddddddd-3333-4000-8000-000000000002]}
    tenants: [*tailspin]
    request: *anything
    endHolds: true
`)

func webhookOf(u *rig.User) string {
	input := api.WebhookInput{URL: "http://127.0.0.1:1/events", Types: []string{"tenantry.blueprint.*"}}
	return rig.As[api.Webhook](u.Do(http.MethodPost, "/v1/webhooks", input), http.StatusCreated).ID
}

// pausedRollout has run in one subscription, and waits to be resumed or approved.
func pausedRollout(u *rig.User, tenants ...uuid.UUID) string {
	return rig.As[api.Rollout](u.Do(http.MethodPost, "/v1/rollouts", api.RolloutInput{
		Targets: api.RolloutSelector{TenantIds: tenants}, Waves: []string{"1"}, ConfirmWaves: true,
		Requests: []api.RolloutRequest{{PolicyAssignment: &api.PolicyAssignment{
			Scope: "/subscriptions/{subscriptionId}", Name: uuid.NewString(), PolicyDefinitionID: rig.AllowedLocations,
			Parameters: api.Parameters{"listOfAllowedLocations": json.RawMessage(`["westeurope"]`)},
		}}},
	}, "Prefer", "wait=60"), http.StatusAccepted).ID
}

func rolloutNow(r *rig.Rig, id string) api.Rollout {
	return rig.Get[api.Rollout](r.Admin, "/v1/rollouts/"+id)
}

func TestOffboardingEndsAPrincipalsWebhooksAndRollouts(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	leaver, stayer := r.As("requester"), r.As("approver")
	webhookOf(leaver)
	rollout, othersWebhook, othersRollout := pausedRollout(leaver, tailspin.ID()), webhookOf(stayer), pausedRollout(stayer, tailspin.ID())

	rig.As[api.RequestList](r.Admin.Do(http.MethodPost, "/v1/principals/"+tailspin.User(1).String()+"/offboard?dryRun=true", nil), http.StatusOK)
	require.Len(t, rig.List[api.Webhook](r.Admin, "/v1/webhooks"), 2)
	require.Equal(t, api.RolloutStatusAwaitingApproval, rolloutNow(r, rollout).Status)

	require.Empty(t, offboard(r.Admin, tailspin.User(1)).Warnings)
	left := rig.List[api.Webhook](r.Admin, "/v1/webhooks")
	require.Len(t, left, 1)
	require.Equal(t, othersWebhook, left[0].ID)
	require.Equal(t, api.RolloutStatusCanceled, rolloutNow(r, rollout).Status)
	require.Equal(t, "Offboarded", rolloutNow(r, rollout).Error.Code)
	require.Equal(t, api.RolloutStatusAwaitingApproval, rolloutNow(r, othersRollout).Status)
}

func TestWebhooksAndRolloutsBeyondTheCallersTenantsStayAndAreNamedOnlyToWhoSeesThem(t *testing.T) {
	t.Parallel()
	r := rig.Start(t, tailspinOffboarders)
	admin := rig.Home.User(1)
	webhook, within, beyond := webhookOf(r.Admin), pausedRollout(r.Admin, tailspin.ID()), pausedRollout(r.Admin, tailspin.ID(), contoso.ID())

	require.Empty(t, offboard(r.As("approver"), admin).Warnings)
	require.Equal(t, api.RolloutStatusCanceled, rolloutNow(r, within).Status)

	warnings := strings.Join(offboard(r.As("auditor"), admin).Warnings, "\n")
	require.Contains(t, warnings, webhook)
	require.Contains(t, warnings, beyond)
	require.Len(t, rig.List[api.Webhook](r.Admin, "/v1/webhooks"), 1)
	require.Equal(t, api.RolloutStatusPaused, rolloutNow(r, beyond).Status)
}
