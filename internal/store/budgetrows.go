package store

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/tenantry/tenantry/internal/throttle"
)

// budgetRow is one of ARM's buckets, or else a provider's limit.
type budgetRow struct {
	bucket
	learned *throttle.Limit
}

// budgetUse changes some rows under their locks. Uses that arrive together share a transaction.
type budgetUse struct {
	keys  []string
	apply func(now time.Time, rows map[string]*budgetRow)
	done  chan error
}

func (*budgetUse) weight() int { return 1 }

func (b *Budget) use(ctx context.Context, keys []string, apply func(time.Time, map[string]*budgetRow)) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	use := &budgetUse{keys, apply, make(chan error, 1)}
	// The last key is the one that most uses share, so its uses would only wait for each other's locks.
	b.uses.add(keys[len(keys)-1], use)
	return <-use.done
}

func (b *Budget) runGroup(group []*budgetUse) {
	err := classify(b.transact(group))
	for _, use := range group {
		use.done <- err
	}
}

func (b *Budget) transact(group []*budgetUse) error {
	ctx, cancel := context.WithTimeout(context.Background(), budgetTimeout)
	defer cancel()
	// The pool discards a connection that comes back inside a transaction, which rolls that back.
	conn, err := b.store.pool.Acquire(ctx)
	if err != nil {
		return err
	}
	defer conn.Release()

	locked := map[string]*budgetRow{}
	for _, use := range group {
		for _, key := range use.keys {
			locked[key] = &budgetRow{}
		}
	}
	keys := slices.Sorted(maps.Keys(locked))
	var now time.Time
	batch := &pgx.Batch{}
	batch.Queue("BEGIN")
	// A new bucket was empty long ago, so it is full. The idle update takes the lock.
	batch.Queue(`
		INSERT INTO budgets SELECT unnest($1::text[]), 0, 'epoch', 'epoch'
		ON CONFLICT (key) DO UPDATE SET tokens = budgets.tokens
		RETURNING key, tokens, as_of, line_end, ending_line_end, learned, clock_timestamp()`, keys,
	).Query(func(rows pgx.Rows) error {
		var key string
		var row budgetRow
		_, err := pgx.ForEachRow(rows, []any{&key, &row.tokens, &row.asOf, &row.lines[throttle.Queued], &row.lines[throttle.Ending], &row.learned, &now}, func() error {
			*locked[key], row = row, budgetRow{}
			return nil
		})
		return err
	})
	if err := conn.SendBatch(ctx, batch).Close(); err != nil {
		return err
	}

	for _, use := range group {
		use.apply(now, locked)
	}
	var tokens []float64
	var lineEnds, endingLineEnds []time.Time
	var learned [][]byte
	for _, key := range keys {
		row := locked[key]
		tokens, learned = append(tokens, row.tokens), append(learned, mustEncode(row.learned))
		lineEnds, endingLineEnds = append(lineEnds, row.lines[throttle.Queued]), append(endingLineEnds, row.lines[throttle.Ending])
	}
	batch = &pgx.Batch{}
	batch.Queue(`
		UPDATE budgets b SET as_of = $1, tokens = n.tokens, line_end = n.line_end, ending_line_end = n.ending_line_end, learned = n.learned
		FROM unnest($2::text[], $3::float8[], $4::timestamptz[], $5::timestamptz[], $6::json[]) n (key, tokens, line_end, ending_line_end, learned)
		WHERE b.key = n.key`, now, keys, tokens, lineEnds, endingLineEnds, learned)
	batch.Queue("COMMIT")
	return conn.SendBatch(ctx, batch).Close()
}
