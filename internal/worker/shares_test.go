package worker

import (
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"
)

// flood offers a tenant's jobs, numbered from first, and returns how many got a worker.
func flood(s *shares, tenant uuid.UUID, first, jobs int) (entered int) {
	for job := range jobs {
		if s.enter(tenant, int64(first+job)) {
			entered++
		}
	}
	return entered
}

func TestTenantsThatHangOneAfterAnotherLeaveWorkersForTheNext(t *testing.T) {
	t.Parallel()
	s := newShares(1250)
	require.GreaterOrEqual(t, flood(s, uuid.New(), 0, 2000), 1000, "a tenant that is alone is not held back")
	for range 40 {
		require.Positive(t, flood(s, uuid.New(), 0, 2000))
	}
	require.Empty(t, s.due(), "deferred jobs stay out of the queue while nothing ends")
}

func TestFreedWorkersGoToTheTenantThatHasFewest(t *testing.T) {
	t.Parallel()
	s, first, second := newShares(1250), uuid.New(), uuid.New()
	flood(s, first, 0, 5000)
	flood(s, second, 5000, 5000)
	for range 1000 {
		s.leave(first)
		for job, tenant := range s.due() {
			s.enter(tenant, job)
		}
	}
	require.InDelta(t, s.active[first], s.active[second], 50)
	require.Greater(t, s.active[first]+s.active[second], 1000)
}
