//go:build live

package e2e

import (
	"net/http"
	"os"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/azure"
	"github.com/tenantry/tenantry/internal/config"
	"github.com/tenantry/tenantry/internal/testing/rig"
)

// TestLive writes to real Azure, which is why it is built only on request. Callers
// still sign in at the simulator. docs/testing.md says what it needs.
func TestLive(t *testing.T) {
	setting := func(name string) string {
		value := os.Getenv("TENANTRY_LIVE_" + name)
		require.NotEmpty(t, value, "set TENANTRY_LIVE_%s", name)
		return value
	}
	tenant, scope := uuid.MustParse(setting("TENANT")), setting("RESOURCE_GROUP_ID")
	r := rig.Start(t, rig.Config(func(c *config.Config) {
		c.Azure = azure.Config{Credentials: map[string]azure.CredentialConfig{
			"live": {Type: azure.Secret, TenantID: tenant, ClientID: setting("CLIENT_ID"), Secret: setting("CLIENT_SECRET")},
		}}
	}))
	u := r.Admin
	settings := api.TenantInput{DisplayName: "Live", Access: api.AccessDirect, Credential: "live", Location: "westeurope"}
	require.NotEmpty(t, rig.As[api.Tenant](u.Do(http.MethodPut, "/v1/tenants/"+tenant.String(), settings), http.StatusCreated).Subscriptions)

	// Real Azure can take minutes to agree with itself.
	finish := func(input api.RequestInput) api.Request {
		request := u.Run(input)
		for request.FinishedAt.IsZero() {
			request = u.Wait(request.ID)
		}
		return request
	}
	policy := tailspin.TagPolicy(scope, "tenantry-live-test")
	policy.TenantID, policy.PolicyAssignment.EnforcementMode = tenant, api.PolicyAssignmentEnforcementModeDoNotEnforce
	policy.PolicyAssignment.IdentityRoles = []string{rig.Reader}
	made := finish(policy)
	defer func() { u.Succeeded(finish(rig.Remove(made))) }()
	for _, step := range u.Succeeded(made).Plan.Steps {
		for deadline := time.Now().Add(11 * time.Minute); u.Assignment(step.AssignmentID).ConfirmedAt.IsZero(); time.Sleep(5 * time.Second) {
			require.True(t, time.Now().Before(deadline), "%s was not read back", step.Summary)
		}
	}
	require.Equal(t, []api.Action{api.ActionNone, api.ActionNone}, actions(u.Succeeded(finish(policy))))
	policy.PolicyAssignment.Description = new("Changed in place")
	require.Equal(t, []api.Action{api.ActionUpdate, api.ActionNone}, actions(u.Succeeded(finish(policy))))
}
