package store

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/tenantry/tenantry/internal/cache"
)

const (
	// spare is kept back from each bucket, because calls reach ARM a little out of step with their tokens.
	spare         = 2
	budgetTimeout = 10 * time.Second
)

// Budget mirrors ARM's token buckets for all replicas.
type Budget struct {
	store *Store
	uses  *grouper[string, *bucketUse]
	// seen is each bucket as this process last saw it.
	seen cache.Cache[string, float64]
}

// Budget returns the shared budget.
func (s *Store) Budget() *Budget {
	b := &Budget{store: s, seen: cache.New[string, float64](10_000, 0)}
	b.uses = newGrouper[string](2, b.runGroup)
	return b
}

// bucket is one of ARM's buckets, and the line of those who found it empty.
type bucket struct {
	tokens        float64
	asOf, lineEnd time.Time
}

func (b *bucket) refill(now time.Time, capacity, perSecond float64) {
	full := max(1, capacity-spare)
	b.tokens, b.asOf = min(full, b.tokens+max(0, now.Sub(b.asOf).Seconds())*perSecond), now
	if b.tokens == full {
		b.lineEnd = now // whoever had a place has not come back for it
	}
}

// take takes a token, or gives a place in line: a time at which one should be
// free. A place is no reservation, so it holds nobody up if it is never used,
// and a later word from ARM applies to those in line too.
func (b *bucket) take(perSecond float64) time.Duration {
	if b.tokens >= 1 {
		b.tokens--
		return 0
	}
	seconds := max(b.lineEnd.Sub(b.asOf).Seconds()+1/perSecond, (1-b.tokens)/perSecond)
	wait := time.Duration(seconds*float64(time.Second)) + time.Microsecond
	b.lineEnd = b.asOf.Add(wait)
	return wait
}

// Take takes a token. If there is none it returns how long to wait.
func (b *Budget) Take(ctx context.Context, key string, capacity, perSecond float64) (wait time.Duration, err error) {
	err = b.use(ctx, key, capacity, perSecond, func(bucket *bucket) { wait = bucket.take(perSecond) })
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
	if err := b.use(ctx, key, capacity, perSecond, func(bucket *bucket) { bucket.tokens = min(bucket.tokens, tokens) }); err != nil {
		b.store.log.WarnContext(ctx, "could not note ARM's word on its budget", "error", err)
	}
}

type bucketUse struct {
	key                 string
	capacity, perSecond float64
	apply               func(*bucket)
	done                chan error
}

func (*bucketUse) weight() int { return 1 }

func (b *Budget) use(ctx context.Context, key string, capacity, perSecond float64, apply func(*bucket)) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	use := &bucketUse{key, capacity, perSecond, apply, make(chan error, 1)}
	b.uses.add(key, use)
	return <-use.done
}

func (b *Budget) runGroup(group []*bucketUse) {
	err := classify(b.transact(group))
	for _, use := range group {
		use.done <- err
	}
}

func (b *Budget) transact(group []*bucketUse) error {
	ctx, cancel := context.WithTimeout(context.Background(), budgetTimeout)
	defer cancel()
	// The pool discards a connection that comes back inside a transaction, which rolls that back.
	conn, err := b.store.pool.Acquire(ctx)
	if err != nil {
		return err
	}
	defer conn.Release()

	buckets := map[string]*bucket{}
	for _, use := range group {
		buckets[use.key] = nil
	}
	keys := slices.Sorted(maps.Keys(buckets))
	var now time.Time
	batch := &pgx.Batch{}
	batch.Queue("BEGIN")
	// A new bucket was empty long ago, so it is full. The idle update takes the lock.
	batch.Queue(`
		INSERT INTO budgets SELECT unnest($1::text[]), 0, 'epoch', 'epoch'
		ON CONFLICT (key) DO UPDATE SET tokens = budgets.tokens RETURNING key, tokens, as_of, line_end, clock_timestamp()`, keys,
	).Query(func(rows pgx.Rows) error {
		var key string
		var row bucket
		_, err := pgx.ForEachRow(rows, []any{&key, &row.tokens, &row.asOf, &row.lineEnd, &now}, func() error {
			buckets[key] = new(row)
			return nil
		})
		return err
	})
	if err := conn.SendBatch(ctx, batch).Close(); err != nil {
		return err
	}

	for _, use := range group {
		buckets[use.key].refill(now, use.capacity, use.perSecond)
		use.apply(buckets[use.key])
	}
	var tokens []float64
	var lineEnds []time.Time
	for _, key := range keys {
		tokens, lineEnds = append(tokens, buckets[key].tokens), append(lineEnds, buckets[key].lineEnd)
		b.seen.Set(key, buckets[key].tokens)
	}
	batch = &pgx.Batch{}
	batch.Queue(`
		UPDATE budgets b SET as_of = $1, tokens = n.tokens, line_end = n.line_end
		FROM unnest($2::text[], $3::float8[], $4::timestamptz[]) n (key, tokens, line_end) WHERE b.key = n.key`, now, keys, tokens, lineEnds)
	batch.Queue("COMMIT")
	return conn.SendBatch(ctx, batch).Close()
}
