package worker

import (
	"context"
	"testing"

	"github.com/riverqueue/river/rivertype"
	"github.com/stretchr/testify/require"
)

func TestAJobIsHeldForOneHeartbeatAfterItsEnd(t *testing.T) {
	t.Parallel()
	pool := NewPool(&Worker{})
	require.NoError(t, pool.Work(t.Context(), &rivertype.JobRow{ID: 7}, func(context.Context) error {
		require.Equal(t, []int64{7}, pool.held())
		return nil
	}))
	require.Equal(t, []int64{7}, pool.held(), "River may not have recorded its end yet")
	require.Empty(t, pool.held())
}
