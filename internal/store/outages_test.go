package store

import (
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/tenantry/tenantry/internal/testing/pgtest"
)

func TestCheckInsFindOutagesAndSpreadTheirSweeps(t *testing.T) {
	t.Parallel()
	s := open(t, Options{URL: pgtest.Database(t), InstallationID: uuid.New()})
	for range 3 {
		register(t, s)
	}
	replica := func() *CheckIn {
		return &CheckIn{Replica: uuid.New(), Silence: time.Hour, TenantsAtOnce: 2, Round: time.Hour, SweepEvery: 10_000 * time.Hour}
	}
	outage := func(c *CheckIn) (found bool) {
		var err error
		c.Last, found, err = s.CheckIn(t.Context(), *c)
		require.NoError(t, err)
		return found
	}
	change := func(sql string) {
		_, err := s.pool.Exec(t.Context(), sql)
		require.NoError(t, err)
	}

	earlier, first, second := replica(), replica(), replica()
	outage(earlier)
	due, err := s.DueSweeps(t.Context(), first.SweepEvery, 10)
	require.NoError(t, err)
	require.Empty(t, due, "a new database has nothing to compare")
	require.NoError(t, s.CheckOut(t.Context(), earlier.Replica))

	require.True(t, outage(first))
	due, err = s.DueSweeps(t.Context(), first.SweepEvery, 10)
	require.NoError(t, err)
	require.Len(t, due, first.TenantsAtOnce)
	require.False(t, outage(second), "another is running")
	require.False(t, outage(first))

	change("UPDATE checkins SET seen_at = seen_at - interval '1 second'")
	require.True(t, outage(first), "the database went back in time under it")
	require.False(t, outage(first))
	change("UPDATE checkins SET seen_at = seen_at - interval '2 hours'")
	require.True(t, outage(replica()), "the others are silent")
	change("UPDATE checkins SET database = 'the original'")
	require.True(t, outage(replica()), "this is a fresh copy of a database in use")
}
