package rig

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/armid"
	"github.com/tenantry/tenantry/internal/config"
	"github.com/tenantry/tenantry/internal/store"
)

// RolesOf returns the GUIDs of the roles that Azure gives a principal.
func (r *Rig) RolesOf(principal uuid.UUID) (roles []string) {
	r.t.Helper()
	for _, object := range r.Sim.Resources(string(armid.RoleAssignment)) {
		if strings.EqualFold(Field[string](r.t, object, "properties", "principalId"), principal.String()) {
			roles = append(roles, path.Base(Field[string](r.t, object, "properties", "roleDefinitionId")))
		}
	}
	return roles
}

// AwaitConfirmation waits until all that is held has been read back. Until then a difference in Azure may be taken for lag.
func (r *Rig) AwaitConfirmation() {
	r.t.Helper()
	Eventually(r.t, "everything is confirmed", func() bool {
		return !slices.ContainsFunc(List[api.Assignment](r.Admin, "/v1/assignments?status=Active"), func(a api.Assignment) bool { return a.ConfirmedAt.IsZero() })
	})
}

// Pause makes grants wait in a tenant.
func (r *Rig) Pause(t Tenant) {
	As[api.Tenant](r.Admin.Do(http.MethodPost, t.Path()+"/pause", nil), http.StatusOK)
}

// Halt marks a tenant as a sweep does when it notices a restore.
func (r *Rig) Halt(t Tenant) {
	r.t.Helper()
	require.NoError(r.t, r.App.Store().UpdateTenant(r.t.Context(), t.ID(), func(l store.TenantLedger) error {
		l.Tenant(t.ID()).Halted = true
		return nil
	}))
}

// Resume ends a tenant's pause and its halt.
func (r *Rig) Resume(t Tenant) {
	As[api.Tenant](r.Admin.Do(http.MethodPost, t.Path()+"/resume", nil), http.StatusOK)
}

// Metrics returns what Prometheus would scrape.
func (r *Rig) Metrics() string {
	r.t.Helper()
	request, err := http.NewRequestWithContext(r.t.Context(), http.MethodGet, r.App.MetricsURL(), nil)
	require.NoError(r.t, err)
	answer, err := http.DefaultClient.Do(request)
	require.NoError(r.t, err)
	defer answer.Body.Close()
	text, err := io.ReadAll(answer.Body)
	require.NoError(r.t, err)
	return string(text)
}

// WithMetrics serves the metrics that Metrics reads.
var WithMetrics = Config(func(c *config.Config) { c.MetricsListen = "127.0.0.1:0" })

// Doubt sets how long a write that got no answer may still land.
func Doubt(d time.Duration) Option { return Config(func(c *config.Config) { c.Timing.Doubt = d }) }

// Publish publishes version 1 of a blueprint. The arguments are the members of its two objects.
func (u *User) Publish(name, properties, artifacts string) {
	u.T.Helper()
	saved := u.Do(http.MethodPut, "/v1/blueprints/"+name, fmt.Sprintf(`{"properties": {%s}, "artifacts": {%s}}`, properties, artifacts))
	require.Less(u.T, saved.Status, 300, "%s", saved.Body)
	As[api.BlueprintVersion](u.Do(http.MethodPost, "/v1/blueprints/"+name+"/versions", api.BlueprintVersionInput{Version: "1"}), http.StatusCreated)
}

// RoleArtifact is a blueprint's artifact that grants a role.
func RoleArtifact(role string, principals ...uuid.UUID) string {
	ids, _ := json.Marshal(principals) // GUIDs always encode
	return fmt.Sprintf(`"role": {"kind": "roleAssignment", "properties": {"roleDefinitionId": "/providers/Microsoft.Authorization/roleDefinitions/%s", "principalIds": %s}}`, role, ids)
}

// Assign asks for version 1 of a blueprint in the first subscription, always under the same name.
func (t Tenant) Assign(blueprint string) api.RequestInput {
	return api.RequestInput{TenantID: t.ID(), BlueprintAssignment: &api.BlueprintAssignment{Scope: t.Subscription(1), Name: "zone", Blueprint: blueprint, Version: "1"}}
}
