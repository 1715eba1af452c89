package ending_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/armid"
	"github.com/tenantry/tenantry/internal/testing/rig"
)

func TestNarrowingADelegationGoesOnUnderAPauseAndWideningWaits(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	leaver, stayer, newcomer := uuid.New(), uuid.New(), uuid.New()
	made := r.Admin.Apply(delegationTo(leaver, stayer))
	r.Pause(fabrikam)

	// It drops one principal and adds another, which is no narrowing.
	widening := r.Admin.Submit(delegationTo(leaver, newcomer))
	untilWaiting(r, widening, "Paused")
	r.Admin.Apply(delegationTo(stayer))
	require.Equal(t, "Superseded", r.Admin.Request(widening.ID).Error.Code, "it would bring the leaver back")
	require.NotContains(t, offerOf(r, made), leaver.String())
	require.Contains(t, offerOf(r, made), stayer.String())
}

func TestANarrowingThatWouldPutBackWhatTheCustomerRemovedWaitsForThePause(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	leaver, revoked := uuid.New(), uuid.New()
	made := r.Admin.Apply(delegationTo(leaver, revoked))
	r.Plant(strings.ReplaceAll(offerOf(r, made), revoked.String(), leaver.String()))
	r.Pause(fabrikam)

	change := r.Admin.Submit(delegationTo(revoked))
	untilWaiting(r, change, "Paused")
	require.NotContains(t, offerOf(r, made), revoked.String())
	r.Resume(fabrikam)
	r.Admin.Succeeded(r.Admin.Wait(change.ID))
}

// stuckUpdate grants a role, and then has a change of its description meet lasting 429s.
func stuckUpdate(r *rig.Rig, input api.RequestInput) (made, update api.Request) {
	made = r.Admin.Apply(input)
	throttle(r, http.MethodPut, armid.RoleAssignment)
	input.RoleAssignment.Description, input.ExpiresIn = "Renewed", "PT1H"
	update = r.Admin.Submit(input)
	untilWaiting(r, update, "Throttled")
	return made, update
}

func TestAnExpiryPassesAStuckUpdateAndCancelsNothing(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	principal := uuid.New()
	input := tailspin.Grant(group, principal, rig.Reader)
	input.ExpiresIn = "PT3S"
	_, update := stuckUpdate(r, input)

	rig.Eventually(t, "the role has gone", func() bool { return len(r.RolesOf(principal)) == 0 })
	require.Equal(t, api.RequestStatusRunning, r.Admin.Request(update.ID).Status)
	r.Sim.ClearFaults()
	r.Admin.Succeeded(r.Admin.Wait(update.ID))
	require.Len(t, r.RolesOf(principal), 1)
}

func TestAnOffboardingPassesAStuckUpdateAndCancelsIt(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	principal := uuid.New()
	input := tailspin.Grant(group, principal, rig.Reader)
	input.ExpiresIn = "PT10M"
	_, update := stuckUpdate(r, input)

	seeThrough(r.Admin, offboard(r.Admin, principal))
	require.Empty(t, r.RolesOf(principal))
	require.Equal(t, api.RequestStatusCanceled, r.Admin.Request(update.ID).Status)
}

func TestARemovalPassesAStuckUpdateAndSupersedesIt(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	input := tailspin.Grant(group, uuid.New(), rig.Reader)
	input.ExpiresIn = "PT10M"
	made, update := stuckUpdate(r, input)

	r.Admin.Apply(rig.Remove(made))
	require.Equal(t, "Superseded", r.Admin.Request(update.ID).Error.Code)
}
