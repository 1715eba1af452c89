package webhooks

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/google/uuid"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/auth"
	"github.com/tenantry/tenantry/internal/azure"
	"github.com/tenantry/tenantry/internal/governance"
	"github.com/tenantry/tenantry/internal/store"
)

const (
	// atOnce is how many attempts one webhook has open at most.
	atOnce = 32
	// A round takes this many new events, and fewer retries than go at once, so that those never crowd out the new.
	newPerRound     = 512
	retriesPerRound = atOnce / 2
	// roundLength is how long a round starts attempts for, and so how stale the rights that it works under can be.
	roundLength = time.Second

	// downAfter is how many events fail in a row before the endpoint counts as down.
	downAfter    = 10
	longestPause = time.Minute
	retryFor     = 24 * time.Hour
	longestRetry = 4 * time.Hour
)

// parcel is an event to send. For a retry, earlier is how it has gone so far.
type parcel struct {
	event   governance.Event
	earlier *store.Delivery
}

// round sends what is due, under the context attempts, and says how long to rest.
func (f *follower) round(ctx, attempts context.Context) (pause, error) {
	r, err := f.begin(ctx)
	if err != nil {
		return pause{}, err
	}
	if r.ResumeAt.After(r.Now) {
		return pause{r.ResumeAt.Sub(r.Now), true}, nil
	}
	began := time.Now()
	endpoint, err := f.endpoint(&r.Webhook, r.Now)
	if err == nil && f.lapsed(&r.Webhook, r.Now) {
		err = errLapsed
	}
	if err != nil {
		f.failures.Add(ctx, 1)
		return pause{}, err
	}
	parcels, result, err := f.gather(ctx, r)
	if err != nil {
		return pause{}, err
	}
	sent := f.sendAll(attempts, endpoint, parcels)
	conclude(&result, parcels, sent, r.Now.Add(time.Since(began)))
	for i := range sent {
		if sent[i].Error == nil {
			f.delivered.Add(ctx, 1)
		} else {
			f.failures.Add(ctx, 1)
		}
	}

	rested := len(sent) == 0 && len(result.Withheld) == 0
	if f.untilTrim -= len(sent); f.untilTrim < 0 {
		f.untilTrim, result.Keep = trimEvery, keptInLog
	}
	if !rested || result.LastEvent != r.LastEvent {
		err = f.Store.EndRound(ctx, r, result)
	}
	if !rested {
		return pause{}, err
	}
	return pause{length: governance.Earliest(r.RetryAt, r.Now.Add(idleRound)).Sub(r.Now)}, err
}

func (f *follower) begin(ctx context.Context) (*store.Round, error) {
	if !f.claimed {
		if err := f.Store.ClaimWebhook(ctx, f.id, f.job); err != nil {
			return nil, err
		}
		f.claimed = true
	}
	r, err := f.Store.BeginRound(ctx, f.id, f.job)
	if err != nil {
		return nil, err
	}
	if r == nil {
		return nil, errNotOurs
	}
	f.webhook.Store(&r.Webhook)
	return r, nil
}

// gather returns the retries that are due and then the new events, as far as the owner
// may read them now. The result's cursor is where it will be if all of them are tried.
func (f *follower) gather(ctx context.Context, r *store.Round) (parcels []parcel, result store.RoundResult, err error) {
	visible, err := f.Store.Select(ctx, f.Rules.Rules().Tenants(r.Owner, auth.Read))
	if err != nil {
		return nil, result, err
	}
	if len(r.TenantIDs) > 0 {
		visible = store.Only(slices.DeleteFunc(slices.Clone(r.TenantIDs), func(id uuid.UUID) bool { return !visible.Has(id) })...)
	}
	due, events, err := f.Store.DueDeliveries(ctx, r, visible, retriesPerRound)
	if err != nil {
		return nil, result, err
	}
	for i := range due {
		if at := slices.IndexFunc(events, func(e governance.Event) bool { return e.Sequence == due[i].Event }); at >= 0 {
			parcels = append(parcels, parcel{events[at], &due[i]})
		} else {
			result.Withheld = append(result.Withheld, due[i].Event)
		}
	}

	limit := newPerRound
	if r.Failures >= downAfter {
		limit = 1
	}
	if events, err = f.Store.NewEvents(ctx, r, visible, expand(r.Types...), limit); err != nil {
		return nil, result, err
	}
	for _, event := range events {
		parcels = append(parcels, parcel{event: event})
	}
	if !f.Rules.Rules().ReadsAll(r.Owner) {
		for i := range parcels {
			parcels[i].event.Data.Error = azure.ConcealWrongTenant(parcels[i].event.Data.Error)
		}
	}
	if result.LastEvent, result.Failures = r.Head, r.Failures; len(events) == limit {
		result.LastEvent = events[limit-1].Sequence
	}
	return parcels, result, nil
}

// sendAll tries parcels from the first on, side by side, and returns the outcomes of as many as it got to.
func (f *follower) sendAll(ctx context.Context, endpoint *endpoint, parcels []parcel) []api.Delivery {
	sent := make([]api.Delivery, len(parcels))
	until := time.Now().Add(roundLength)
	var taken, failed atomic.Int64
	var senders sync.WaitGroup
	first := min(atOnce, len(parcels))
	taken.Store(int64(first))
	for start := range first {
		senders.Go(func() {
			for i := start; i < len(parcels); i = int(taken.Add(1)) - 1 {
				if sent[i] = endpoint.send(ctx, parcels[i].event.CloudEvent()); sent[i].Error != nil {
					failed.Add(1)
				}
				if failed.Load() >= downAfter || time.Now().After(until) || f.stopping() {
					return
				}
			}
		})
	}
	senders.Wait()
	return sent[:min(int(taken.Load()), len(parcels))]
}

// conclude adds to a result what follows from the attempts: the cursor, the retries, and whether the endpoint is down.
func conclude(result *store.RoundResult, parcels []parcel, sent []api.Delivery, now time.Time) {
	if len(sent) < len(parcels) {
		result.LastEvent = parcels[len(sent)].event.Sequence - 1
	}
	succeeded, firstTries := false, 0
	for i := range sent {
		event := &parcels[i].event
		d := store.Delivery{Delivery: sent[i], Event: event.Sequence, EventTenant: event.Data.TenantID, Since: now}
		if earlier := parcels[i].earlier; earlier != nil {
			d.Since, d.Attempts = earlier.Since, earlier.Attempts+1
		} else {
			firstTries++
		}
		// Waiting as long again as it has been failing doubles the wait each time.
		if age := now.Sub(d.Since); d.Error == nil {
			succeeded = true
		} else if age < retryFor {
			d.Status, d.NextAttemptAt = api.DeliveryStatusRetrying, now.Add(min(max(age, time.Second), longestRetry))
		}
		result.Deliveries = append(result.Deliveries, d)
	}

	switch down := result.Failures >= downAfter; {
	case len(sent) == 0:
		return
	case succeeded:
		result.Failures, result.Recovered = 0, down
	case down:
		result.Failures++
	case len(sent) >= downAfter:
		result.Failures = downAfter
	default:
		// Retries are not counted: one event that the endpoint never takes does not make it down.
		result.Failures = min(result.Failures+firstTries, downAfter)
	}
	if beyond := result.Failures - downAfter; beyond >= 0 {
		result.ResumeAt = now.Add(min(time.Second<<min(beyond, 16), longestPause))
	}
}
