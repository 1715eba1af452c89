package intake

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/governance"
	"github.com/tenantry/tenantry/internal/testing/memory"
)

func TestHoldsThatEndBeforeAnExpiryStartsShareIt(t *testing.T) {
	t.Parallel()
	l := memory.NewLedger()
	role := l.Step(api.KindRoleAssignment, "reader")
	for i := range 1000 {
		r := l.Ask("portal", role)
		r.Plan.Term.Until = l.Clock.Add(time.Hour + time.Duration(i)*time.Millisecond)
		l.Apply(r)
	}
	a := l.Assignment(role.Assignment)
	require.Len(t, a.Holds, 1000)

	l.Clock = l.Clock.Add(time.Hour)
	for range 5 {
		l.Clock = l.Clock.Add(200 * time.Millisecond)
		expire(l, a)
	}
	require.Len(t, a.Line, 1)
	require.Equal(t, []string{"reader"}, l.Run(l.Request(a.Line[0])))
	require.Empty(t, l.History)
}

func TestAnExpiryLeavesTheHoldsWhoseTimeHasNotCome(t *testing.T) {
	t.Parallel()
	l := memory.NewLedger()
	role := l.Step(api.KindRoleAssignment, "reader")
	for _, lasts := range []time.Duration{time.Minute, 2 * time.Minute, time.Hour} {
		r := l.Ask("portal", role)
		r.Plan.Term = governance.Term{For: lasts}
		l.Apply(r)
	}
	a := l.Assignment(role.Assignment)

	l.Clock = l.Clock.Add(5 * time.Minute)
	expire(l, a)
	require.Empty(t, l.Run(l.Request(a.Line[0])))
	require.Len(t, a.Holds, 1)
}
