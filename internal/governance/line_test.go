package governance_test

import (
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/governance"
	"github.com/tenantry/tenantry/internal/testing/memory"
)

func TestRequestsOnOneAssignmentRunInTheOrderInWhichTheyWereQueued(t *testing.T) {
	l := memory.NewLedger()
	role := l.Step(api.KindRoleAssignment, "role")
	approved := l.Ask("ann", role)
	governance.Admit(l, approved, l.Clock.Add(time.Hour))
	direct := l.Queue(l.Ask("bob", role))
	governance.Approved(l, approved)

	require.Equal(t, []governance.RequestID{direct.ID}, l.Woken)
	require.False(t, governance.Start(l, approved))
	require.Equal(t, direct.ID.String(), approved.Waiting.RequestID)
	l.Run(direct)
	require.Equal(t, []governance.RequestID{direct.ID, approved.ID}, l.Woken)
	require.True(t, governance.Start(l, approved))
}

func TestARemovalCancelsWhatStillAwaitsAPerson(t *testing.T) {
	l := memory.NewLedger()
	role := l.Step(api.KindRoleAssignment, "role")
	waiting := l.Ask("ann", role)
	governance.Admit(l, waiting, l.Clock.Add(time.Hour))
	l.Apply(l.AskRemoval("bob", role))
	require.Equal(t, api.RequestStatusCanceled, waiting.Status)
	require.Equal(t, "Superseded", waiting.Failure.Code)
	require.Equal(t, api.AssignmentStatusRemoved, l.Assignment(role.Assignment).Status)
	require.Zero(t, l.Home.Backlog)
}

func TestNoLineWaitsForAPerson(t *testing.T) {
	l := memory.NewLedger()
	definition, policy := l.Step(api.KindPolicyDefinition, "definition"), l.Step(api.KindPolicyAssignment, "policy")
	waiting := l.Ask("ann", definition)
	governance.Admit(l, waiting, l.Clock.Add(time.Hour))
	follower := l.Ask("ann", policy)
	follower.Follows = []governance.RequestID{waiting.ID}
	l.Queue(follower)

	other := l.Ask("bob", policy)
	l.Apply(other)
	require.Equal(t, api.RequestStatusSucceeded, other.Status)

	governance.Cancel(l, waiting, governance.Canceled(api.Actor{}, "Canceled", ""))
	require.Contains(t, l.Woken, follower.ID)
	require.False(t, governance.Start(l, follower))
	require.Equal(t, "DependencyFailed", follower.Failure.Code)
}

func TestARemovalPassesAGrantThatIsPaused(t *testing.T) {
	l := memory.NewLedger()
	role := l.Step(api.KindRoleAssignment, "role")
	l.Apply(lasting(time.Hour, l.Ask("ann", role)))
	l.Home.Paused = true
	paused := l.Queue(l.Ask("bob", role))

	expiry := l.AskRemoval("ann", role)
	expiry.Plan.Removal.Hold = l.Assignment(role.Assignment).Holds[0].ID
	require.Equal(t, []string{"role"}, l.Apply(expiry))
	require.Equal(t, api.RequestStatusQueued, paused.Status, "ending one hold supersedes nothing")

	l.Apply(l.AskRemoval("ann", role))
	require.Equal(t, "Superseded", paused.Failure.Code)
}

// Whatever is queued, and in whatever order workers take it up, every request ends.
func TestRequestsNeverWaitForEachOther(t *testing.T) {
	for seed := range uint64(200) {
		random, l := rand.New(rand.NewPCG(seed, 0)), memory.NewLedger()
		var requests []*governance.Request
		for range 12 {
			var steps []governance.Step
			for _, name := range random.Perm(4)[:1+random.IntN(3)] {
				steps = append(steps, l.Step(api.KindRoleAssignment, strconv.Itoa(name)))
			}
			r := l.Ask("ann", steps...)
			if random.IntN(3) == 0 && l.Assignment(steps[0].Assignment) != nil {
				r = l.AskRemoval("ann", steps[0])
			}
			if len(requests) > 0 && random.IntN(3) == 0 {
				r.Follows = []governance.RequestID{requests[random.IntN(len(requests))].ID}
			}
			requests = append(requests, l.Queue(r))
		}
		for len(l.Woken) > 0 {
			next := random.IntN(len(l.Woken))
			r := l.Request(l.Woken[next])
			l.Woken = slices.Delete(l.Woken, next, next+1)
			if !governance.Final(r.Status) {
				l.Run(r)
			}
		}
		require.Zero(t, l.Home.Backlog, "seed %d", seed)
	}
}
