package rollout_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/testing/rig"
)

func offboard(r *rig.Rig, path string, body any) {
	for _, request := range rig.As[api.RequestList](post(r.Admin, path+"/offboard", body), http.StatusAccepted).Value {
		r.Admin.Succeeded(r.Admin.Wait(request.ID))
	}
}

// afterFirstWave grants a role in one of two subscriptions, and waits to be resumed.
func afterFirstWave(r *rig.Rig, principal uuid.UUID) api.Rollout {
	input := granting(principal, rig.Reader)
	input.Waves, input.ConfirmWaves = []string{"1"}, true
	return roll(r.Admin, input, api.RolloutStatusPaused)
}

func lastWarnings(r *rig.Rig, rollout api.Rollout) string {
	all := targets(r.Admin, rollout, "")
	return strings.Join(all[len(all)-1].Warnings, " ")
}

func TestNoRolloutGrantsToAnOffboardedPrincipalUntilADirectRequestHas(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	leaver := uuid.New()
	old, older := afterFirstWave(r, leaver), afterFirstWave(r, leaver)
	offboard(r, "/v1/principals/"+leaver.String(), nil)

	require.Contains(t, lastWarnings(r, steer(r.Admin, old, "resume", api.RolloutStatusSucceeded)), "offboarded")
	require.Contains(t, lastWarnings(r, roll(r.Admin, granting(leaver, rig.Contributor), api.RolloutStatusSucceeded)), "offboarded")
	require.Empty(t, r.RolesOf(leaver))

	r.Admin.Apply(rig.Tailspin.Grant(rig.Tailspin.Group("rg-app"), leaver, rig.TagContributor))
	steer(r.Admin, older, "resume", api.RolloutStatusSucceeded)
	require.Len(t, r.RolesOf(leaver), 1, "what was submitted before the offboarding stays stopped")
	roll(r.Admin, granting(leaver, rig.Contributor), api.RolloutStatusSucceeded)
	require.Len(t, r.RolesOf(leaver), 3)
}

func TestARolloutSkipsOnlyTheOffboardedPrincipalsPartOfABlueprint(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	leaver, stayer := uuid.New(), uuid.New()
	r.Admin.Publish("team", "", rig.RoleArtifact(rig.Reader, leaver, stayer))
	assignment := rig.Tailspin.Assign("team").BlueprintAssignment
	assignment.Scope = anywhere
	paused := roll(r.Admin, api.RolloutInput{
		Targets: tenants(rig.Tailspin), Requests: []api.RolloutRequest{{BlueprintAssignment: assignment}}, Waves: []string{"1"}, ConfirmWaves: true,
	}, api.RolloutStatusPaused)
	offboard(r, "/v1/principals/"+leaver.String(), nil)

	require.Contains(t, lastWarnings(r, steer(r.Admin, paused, "resume", api.RolloutStatusSucceeded)), leaver.String())
	require.Empty(t, r.RolesOf(leaver))
	require.Len(t, r.RolesOf(stayer), 2)
}

func TestARollbackDoesNotBringBackAnOffboardedPrincipalsRole(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	leaver, successor := uuid.New(), uuid.New()
	assigning := func(blueprint string, principal uuid.UUID) api.RolloutInput {
		r.Admin.Publish(blueprint, "", rig.RoleArtifact(rig.Reader, principal))
		assignment := rig.Tailspin.Assign(blueprint).BlueprintAssignment
		assignment.Scope = anywhere
		return api.RolloutInput{Targets: tenants(rig.Tailspin), Requests: []api.RolloutRequest{{BlueprintAssignment: assignment}}}
	}
	roll(r.Admin, assigning("before", leaver), api.RolloutStatusSucceeded)
	change := roll(r.Admin, assigning("after", successor), api.RolloutStatusSucceeded)
	offboard(r, "/v1/principals/"+leaver.String(), nil)

	require.Contains(t, lastWarnings(r, steer(r.Admin, change, "rollback", api.RolloutStatusSucceeded)), leaver.String())
	require.Empty(t, r.RolesOf(leaver))
	require.Empty(t, r.RolesOf(successor))
}

func TestAnOffboardedTenantIsInNoRolloutUntilADirectRequestThere(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	principal := uuid.New()
	old := afterFirstWave(r, principal)
	offboard(r, rig.Tailspin.Path(), api.OffboardInput{Mode: api.OffboardInputModeRemove})

	require.Contains(t, lastWarnings(r, steer(r.Admin, old, "resume", api.RolloutStatusSucceeded)), "offboarded")
	post(r.Admin, rollouts, granting(principal, rig.Reader)).Problem(http.StatusUnprocessableEntity, "NoTargets")
	require.Empty(t, r.RolesOf(principal))

	r.Admin.Apply(rig.Tailspin.Grant(rig.Tailspin.Group("rg-app"), uuid.New(), rig.Reader))
	roll(r.Admin, granting(principal, rig.Reader), api.RolloutStatusSucceeded)
	require.Len(t, r.RolesOf(principal), 2)
}

func TestATenantThatIsRegisteredLaterKnowsWhoWasOffboarded(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	leaver := uuid.New()
	tenant := rig.Get[api.Tenant](r.Admin, rig.Tailspin.Path())
	require.Equal(t, http.StatusNoContent, r.Admin.Do(http.MethodDelete, rig.Tailspin.Path(), nil).Status)
	offboard(r, "/v1/principals/"+leaver.String(), nil)
	settings := api.TenantInput{DisplayName: tenant.DisplayName, Access: tenant.Access, Credential: tenant.Credential}
	rig.As[api.Tenant](r.Admin.Do(http.MethodPut, rig.Tailspin.Path(), settings), http.StatusCreated)

	roll(r.Admin, granting(leaver, rig.Reader), api.RolloutStatusSucceeded)
	require.Empty(t, r.RolesOf(leaver))
}
