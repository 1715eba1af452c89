package webhooks

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/governance"
	"github.com/tenantry/tenantry/internal/store"
)

var (
	start   = time.Date(2027, 3, 1, 0, 0, 0, 0, time.UTC)
	refused = api.Delivery{Status: api.DeliveryStatusFailed, Attempts: 1, Error: &api.Failure{}}
)

func TestRetriesGrowAndGoOnForADay(t *testing.T) {
	t.Parallel()
	var earlier *store.Delivery
	var progress store.WebhookProgress
	var waits []time.Duration
	now := start
	for {
		result := store.RoundResult{WebhookProgress: progress}
		conclude(&result, []parcel{{earlier: earlier}}, []api.Delivery{refused}, now)
		if earlier, progress = &result.Deliveries[0], result.WebhookProgress; earlier.Status == api.DeliveryStatusFailed {
			break
		}
		waits, now = append(waits, earlier.NextAttemptAt.Sub(now)), earlier.NextAttemptAt
	}
	require.IsNonDecreasing(t, waits)
	require.Equal(t, []time.Duration{time.Second, 4 * time.Hour}, []time.Duration{waits[0], waits[len(waits)-1]})
	require.WithinRange(t, now, start.Add(24*time.Hour), start.Add(28*time.Hour))
	require.Equal(t, 21, earlier.Attempts)
	require.Zero(t, progress.ResumeAt, "one bad event does not pause the webhook")
}

func TestAnEndpointIsDownFromTenFailuresUntilASuccess(t *testing.T) {
	t.Parallel()
	var progress store.WebhookProgress
	round := func(outcome api.Delivery) (result store.RoundResult) {
		result.Failures = progress.Failures
		conclude(&result, []parcel{{}}, []api.Delivery{outcome}, start)
		progress = result.WebhookProgress
		return result
	}
	for range 9 {
		require.Zero(t, round(refused).ResumeAt)
	}
	for _, seconds := range []int{1, 2, 4, 8, 16, 32} {
		require.Equal(t, start.Add(time.Duration(seconds)*time.Second), round(refused).ResumeAt)
	}
	for range 100 {
		require.Equal(t, start.Add(time.Minute), round(refused).ResumeAt)
	}
	require.True(t, round(api.Delivery{}).Recovered)
	require.Zero(t, progress)
}

func TestTheCursorStopsBeforeWhatWasNotTried(t *testing.T) {
	t.Parallel()
	result := store.RoundResult{WebhookProgress: store.WebhookProgress{LastEvent: 50}}
	conclude(&result, []parcel{{event: governance.Event{Sequence: 7}}, {event: governance.Event{Sequence: 20}}}, []api.Delivery{refused}, start)
	require.EqualValues(t, 19, result.LastEvent)
}
