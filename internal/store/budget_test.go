package store

import (
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tenantry/tenantry/internal/testing/pgtest"
	"github.com/tenantry/tenantry/internal/throttle"
)

func TestThoseInLineFindATokenAtTheTimeTheyWereGiven(t *testing.T) {
	t.Parallel()
	start, b := time.Unix(1e9, 0), &bucket{}
	take := func(at time.Duration) time.Duration {
		b.refill(start.Add(at), 200, 10)
		return b.take(200, 10, throttle.Ending)
	}
	var places []time.Duration
	for range 1000 {
		if wait := take(0); wait > 0 {
			places = append(places, wait)
		}
	}
	require.Len(t, places, 800+spare)
	for _, place := range places {
		require.Zero(t, take(place))
	}
	require.InDelta(t, 80.2, places[len(places)-1].Seconds(), 0.01, "no refill goes unused")

	// Places that are never used hold nobody up once the bucket is full again.
	for range 1000 {
		take(100 * time.Second)
	}
	for range 200 - spare {
		require.Zero(t, take(125*time.Second))
	}
	require.Less(t, take(125*time.Second), 101*time.Millisecond)
}

func TestTokensAreKeptForEndingAccessWhichHasALineOfItsOwn(t *testing.T) {
	t.Parallel()
	b := &bucket{}
	b.refill(time.Unix(1e9, 0), 200, 10)
	for range 1000 {
		b.take(200, 10, throttle.Queued)
	}
	for range 4 {
		require.Zero(t, b.take(200, 10, throttle.Ending))
	}
	require.InDelta(t, 0.1, b.take(200, 10, throttle.Ending).Seconds(), 0.01)
	require.Greater(t, b.take(200, 10, throttle.Awaited), time.Minute)
}

func TestWhatOneReplicaLearnsOfAProviderHoldsForAll(t *testing.T) {
	t.Parallel()
	opts, ctx := Options{URL: pgtest.Database(t)}, t.Context()
	one, other := open(t, opts).Budget(), open(t, opts).Budget()
	waits := func(tenant string, priority throttle.Priority) bool {
		wait, _, err := other.TakeLearned(ctx, throttle.Call{Keys: [3]string{tenant + "/1", tenant, "principal"}, Priority: priority})
		require.NoError(t, err)
		return wait > time.Minute
	}
	refuse := func(tenant string) {
		one.Learn(ctx, throttle.Call{Keys: [3]string{tenant + "/1", tenant, "principal"}}, time.Now(), time.Hour)
	}
	refuse("a")
	require.True(t, waits("a", throttle.Queued))
	require.False(t, waits("c", throttle.Queued), "one tenant's refusal says nothing of another")
	refuse("b")
	require.True(t, waits("c", throttle.Queued))
	require.False(t, waits("c", throttle.Ending))
}

func TestReplicasShareOneBudgetThatFollowsARM(t *testing.T) {
	t.Parallel()
	opts, ctx := Options{URL: pgtest.Database(t)}, t.Context()
	replicas := []*Budget{open(t, opts).Budget(), open(t, opts).Budget()}
	const capacity, trickle = 200, 0.0001
	granted := func(key string) int64 {
		var count atomic.Int64
		var takers sync.WaitGroup
		for i := range 300 {
			takers.Go(func() {
				wait, err := replicas[i%2].Take(ctx, key, capacity, trickle, throttle.Ending)
				if require.NoError(t, err); wait == 0 {
					count.Add(1)
				}
			})
		}
		takers.Wait()
		return count.Load()
	}
	require.EqualValues(t, capacity-spare, granted("ours alone"))

	replicas[0].Observe(ctx, "shared with another tool", capacity, trickle, 20, 0)
	require.EqualValues(t, 20-spare, granted("shared with another tool"))

	replicas[0].Block(ctx, "throttled", capacity, 10, time.Hour)
	wait, err := replicas[1].Take(ctx, "throttled", capacity, 10, throttle.Queued)
	require.NoError(t, err)
	require.InDelta(t, time.Hour.Seconds(), wait.Seconds(), 60)
}

type item struct{ key, heft int }

func (i item) weight() int { return i.heft }

func TestALongQueueTakesTurnsWithTheOthers(t *testing.T) {
	t.Parallel()
	g := newGrouper[int, item](0, nil)
	for range 1000 {
		g.add(1, item{1, 1})
	}
	g.add(2, item{2, 1})
	g.add(3, item{3, 1000})
	group, _ := g.take()
	require.Len(t, group, perKey+1)
	require.Equal(t, item{2, 1}, group[perKey])
	group, _ = g.take()
	require.Equal(t, []item{{3, 1000}}, group, "what is heavy goes alone")
}
