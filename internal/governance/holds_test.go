package governance_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/governance"
	"github.com/tenantry/tenantry/internal/testing/memory"
)

func lasting(d time.Duration, r *governance.Request) *governance.Request {
	r.Plan.Term.For = d
	return r
}

func TestARoleLastsUntilItsLastHoldEnds(t *testing.T) {
	l := memory.NewLedger()
	role := l.Step(api.KindRoleAssignment, "role")
	l.Apply(lasting(time.Hour, l.Ask("ann", role)))
	l.Apply(lasting(8*time.Hour, l.Ask("bob", role)))
	a := l.Assignment(role.Assignment)
	require.Len(t, a.Holds, 2)
	require.Equal(t, l.Clock.Add(8*time.Hour), a.ExpiresAt())
	require.Equal(t, l.Clock.Add(time.Hour), a.DueAt())

	endFirst := func() []string {
		r := l.AskRemoval("ann", role)
		r.Plan.Removal.Hold = a.Holds[0].ID
		return l.Apply(r)
	}
	require.Empty(t, endFirst())
	require.Equal(t, []string{"role"}, endFirst())
	require.Equal(t, api.AssignmentStatusRemoved, a.Status)
	require.Empty(t, l.History)
}

func TestRepeatingARequestTakesNoSecondHold(t *testing.T) {
	for _, kind := range []api.Kind{api.KindRoleAssignment, api.KindPolicyAssignment} {
		l := memory.NewLedger()
		step := l.Step(kind, "thing")
		first := l.Ask("ann", step)
		l.Apply(first)
		l.Apply(l.Ask("ann", step))
		holds := l.Assignment(step.Assignment).Holds
		require.Len(t, holds, 1, kind)
		require.Equal(t, first.ID, holds[0].Request, kind)
	}
}

func TestATimedRequestCannotChangeWhatIsHeldForLonger(t *testing.T) {
	l := memory.NewLedger()
	policy := l.Step(api.KindPolicyAssignment, "policy")
	l.Apply(lasting(2*time.Hour, l.Ask("ann", policy)))
	a := l.Assignment(policy.Assignment)
	require.Equal(t, "HeldLonger", governance.Keeper(a, lasting(time.Hour, l.Ask("ann", policy)), &policy, true, l.Clock).Code())
	require.Nil(t, governance.Keeper(a, lasting(3*time.Hour, l.Ask("ann", policy)), &policy, true, l.Clock))
}

func TestAPartIsChangedOnlyThroughItsHolder(t *testing.T) {
	l := memory.NewLedger()
	policy, grant := policyWithGrant(l)
	l.Apply(l.Ask("ann", policy, grant))
	alone := l.Step(api.KindRoleAssignment, "grant")
	require.Equal(t, "HeldByAssignment", governance.Keeper(l.Assignment(grant.Assignment), l.Ask("ann", alone), &alone, true, l.Clock).Code())
}

func policyWithGrant(l *memory.Ledger) (policy, grant governance.Step) {
	policy, grant = l.Step(api.KindPolicyAssignment, "policy"), l.Step(api.KindRoleAssignment, "grant")
	grant.Holder, grant.Needs = policy.Assignment, []int{0}
	return policy, grant
}
