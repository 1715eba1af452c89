package store

import (
	"cmp"
	"context"
	"math"
	"time"

	"github.com/tenantry/tenantry/internal/cache"
	"github.com/tenantry/tenantry/internal/throttle"
)

const (
	// spare is kept back from each bucket, because calls reach ARM a little out of step with their tokens.
	spare = 2
	// keptForEnding is the part of each bucket that only calls which end access may take.
	keptForEnding = 0.02
	budgetTimeout = 10 * time.Second
)

// Budget mirrors ARM's token buckets for all replicas, and keeps what they have learned of resource providers' limits.
type Budget struct {
	store *Store
	uses  *grouper[string, *budgetUse]
	// seen is each bucket as this process last saw it.
	seen cache.Cache[string, float64]
}

// Budget returns the shared budget.
func (s *Store) Budget() *Budget {
	b := &Budget{store: s, seen: cache.New[string, float64](10_000, 0)}
	b.uses = newGrouper[string](2, b.runGroup)
	return b
}

// bucket is one of ARM's buckets, and the lines of those who found it empty.
type bucket struct {
	tokens float64
	asOf   time.Time
	lines  throttle.Lines
}

func (b *bucket) refill(now time.Time, capacity, perSecond float64) {
	full := max(1, capacity-spare)
	b.tokens, b.asOf = min(full, b.tokens+max(0, now.Sub(b.asOf).Seconds())*perSecond), now
	if b.tokens == full {
		b.lines = throttle.Lines{} // whoever had a place has not come back for it
	}
}

// take takes a token, or gives a place in line.
func (b *bucket) take(capacity, perSecond float64, priority throttle.Priority) time.Duration {
	need := 1.0
	if priority != throttle.Ending {
		// These buckets refill fast, so all other calls share one line.
		need, priority = need+math.Floor(capacity*keptForEnding), throttle.Queued
	}
	if b.tokens >= need {
		b.tokens--
		return 0
	}
	return b.lines.Join(priority, throttle.Seconds(1/perSecond), b.asOf.Add(throttle.Seconds((need-b.tokens)/perSecond))).Sub(b.asOf)
}

// Take takes a token. If there is none it returns how long to wait.
func (b *Budget) Take(ctx context.Context, key string, capacity, perSecond float64, priority throttle.Priority) (wait time.Duration, err error) {
	err = b.useBucket(ctx, key, capacity, perSecond, func(bucket *bucket) { wait = bucket.take(capacity, perSecond, priority) })
	return wait, err
}

// Observe lowers a bucket to what ARM said was left, age ago. Other tools may be drawing on it.
func (b *Budget) Observe(ctx context.Context, key string, capacity, perSecond, remaining float64, age time.Duration) {
	atMost := remaining + age.Seconds()*perSecond
	if tokens, ok := b.seen.Get(key); !ok || tokens > atMost {
		b.lower(ctx, key, capacity, perSecond, atMost-spare)
	}
}

// Block makes everybody hold off a bucket for a time.
func (b *Budget) Block(ctx context.Context, key string, capacity, perSecond float64, d time.Duration) {
	b.lower(ctx, key, capacity, perSecond, 1-d.Seconds()*perSecond)
}

func (b *Budget) lower(ctx context.Context, key string, capacity, perSecond, tokens float64) {
	if err := b.useBucket(ctx, key, capacity, perSecond, func(bucket *bucket) { bucket.tokens = min(bucket.tokens, tokens) }); err != nil {
		b.store.log.WarnContext(ctx, "could not note ARM's word on its budget", "error", err)
	}
}

func (b *Budget) useBucket(ctx context.Context, key string, capacity, perSecond float64, apply func(*bucket)) error {
	return b.use(ctx, []string{key}, func(now time.Time, rows map[string]*budgetRow) {
		bucket := &rows[key].bucket
		bucket.refill(now, capacity, perSecond)
		apply(bucket)
		b.seen.Set(key, bucket.tokens)
	})
}

// TakeLearned is Take for the learned limits of a call's provider. It also reports whether any is in force.
func (b *Budget) TakeLearned(ctx context.Context, call throttle.Call) (wait time.Duration, inForce bool, err error) {
	err = b.useLimits(ctx, call, func(now time.Time, limits throttle.Limits) { wait, inForce = limits.Take(now, call), limits.InForce() })
	return wait, inForce, err
}

// Learn notes that a provider refused a call that was sent at some time, by this machine's clock.
func (b *Budget) Learn(ctx context.Context, call throttle.Call, sent time.Time, retryAfter time.Duration) {
	err := b.useLimits(ctx, call, func(now time.Time, limits throttle.Limits) {
		limits.Refused(now, call, now.Add(-time.Since(sent)), retryAfter)
	})
	if err != nil {
		b.store.log.WarnContext(ctx, "could not note a resource provider's throttling", "error", err)
	}
}

func (b *Budget) useLimits(ctx context.Context, call throttle.Call, apply func(time.Time, throttle.Limits)) error {
	return b.use(ctx, call.Keys[:], func(now time.Time, rows map[string]*budgetRow) {
		var limits throttle.Limits
		for i, key := range call.Keys {
			rows[key].learned = cmp.Or(rows[key].learned, &throttle.Limit{})
			limits[i] = rows[key].learned
		}
		apply(now, limits)
	})
}
