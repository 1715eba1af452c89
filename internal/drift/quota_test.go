package drift_test

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/config"
	"github.com/tenantry/tenantry/internal/testing/rig"
)

func TestARequestPastTheLimitOnRolesIsRefusedUntilThereIsRoom(t *testing.T) {
	t.Parallel()
	r := rig.Start(t, rig.Config(func(c *config.Config) { c.Limits.RoleAssignmentsPerSubscription = 20 }))
	var planted []string
	for len(sweep(r, rig.Tailspin).Warnings) == 0 {
		require.Less(t, len(planted), 20)
		planted = append(planted, plantGrant(r, rig.Tailspin.Group("rg-data"), uuid.New(), rig.Reader, ""))
	}
	require.Contains(t, rig.Get[api.Tenant](r.Admin, rig.Tailspin.Path()).Subscriptions[0].Warnings[0], "has 18 role assignments")
	r.Admin.Do(http.MethodPost, "/v1/requests/batch", api.Batch{Requests: []api.RequestInput{grant(), grant(), grant()}}).Problem(http.StatusConflict, "AzureLimitReached")

	kept := grant()
	last := r.Admin.ApplyAll(kept, grant())[1]
	confirmed(t, r)
	sweep(r, rig.Tailspin)
	r.Admin.Post(grant()).Problem(http.StatusConflict, "AzureLimitReached")
	r.Admin.Apply(kept)
	r.Admin.Apply(rig.Tailspin.Grant(rig.Tailspin.Subscription(2), uuid.New(), rig.Reader))
	r.Admin.Apply(rig.Remove(last))
	r.Admin.Apply(grant())
	confirmed(t, r)
	require.Len(t, events(r, "quota.near"), 1)

	for _, id := range planted {
		r.Sim.Remove(id)
	}
	rig.Eventually(t, "the warning has gone", func() bool {
		return len(sweep(r, rig.Tailspin).Warnings)+len(rig.Get[api.Tenant](r.Admin, rig.Tailspin.Path()).Subscriptions[0].Warnings) == 0
	})
	r.Admin.Apply(grant())
}

func TestPoliciesAreLimitedAtEachScope(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	full := rig.Contoso.Group("rg-app")
	for i := range 200 {
		r.Plant(fmt.Sprintf(`{"id": "%s/providers/Microsoft.Authorization/policyAssignments/p%d", "properties": {"policyDefinitionId": %q}}`, full, i, rig.AllowedLocations))
	}
	require.Len(t, sweep(r, rig.Contoso).Warnings, 1)
	r.Admin.Post(rig.Contoso.TagPolicy(full, "tags")).Problem(http.StatusConflict, "AzureLimitReached")
	r.Admin.Apply(rig.Contoso.TagPolicy(rig.Contoso.Group("rg-data"), "tags"))
}

func TestABatchThatAloneWouldPassALimitIsRefused(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	policies := func(prefix string, n int) (inputs []api.RequestInput) {
		for i := range n {
			input := rig.Tailspin.TagPolicy(rig.Tailspin.Group("rg-app"), fmt.Sprint(prefix, i))
			input.PolicyAssignment.IdentityRoles = []string{}
			inputs = append(inputs, input)
		}
		return inputs
	}
	r.Admin.ApplyAll(policies("held", 3)...)
	const path = "/v1/requests/batch?dryRun=true"
	require.Equal(t, http.StatusOK, r.Admin.Do(http.MethodPost, path, api.Batch{Requests: policies("new", 197)}).Status)
	r.Admin.Do(http.MethodPost, path, api.Batch{Requests: policies("new", 198)}).Problem(http.StatusConflict, "AzureLimitReached")
}

func TestAnOldCountIsMadeAgain(t *testing.T) {
	t.Parallel()
	r := rig.Start(t, rig.Config(func(c *config.Config) { c.Limits.RoleAssignmentsPerSubscription = 20 }))
	for len(sweep(r, rig.Tailspin).Warnings) == 0 {
		plantGrant(r, rig.Tailspin.Group("rg-data"), uuid.New(), rig.Reader, "")
	}
	alter(t, r, "UPDATE quotas SET seen_at = now() - interval '1 hour'")
	r.Replica() // which does its chores as it starts
	rig.Eventually(t, "three more are refused", func() bool {
		return r.Admin.Do(http.MethodPost, "/v1/requests/batch?dryRun=true", api.Batch{Requests: []api.RequestInput{grant(), grant(), grant()}}).Status == http.StatusConflict
	})
}
