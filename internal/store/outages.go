package store

import (
	"context"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"
)

// CheckIn is one replica's sign of life.
type CheckIn struct {
	Replica uuid.UUID
	// Last is what its last check-in returned, or zero for its first.
	Last time.Time
	// Silence is how long another replica counts as running after its own check-in.
	Silence time.Duration
	// After an outage, TenantsAtOnce tenants fall due for an early sweep in each Round.
	TenantsAtOnce     int
	Round, SweepEvery time.Duration
}

// thisDatabase differs between a running database and any copy of it, whether of its files, from a dump or as a template.
const thisDatabase = `concat_ws(' ', extract(epoch FROM pg_postmaster_start_time()),
	(SELECT oid FROM pg_database WHERE datname = current_database()), 'checkins'::regclass::oid)`

// CheckIn records that a replica runs, and reports an outage: at its first check-in no other replica
// is running, or at a later one the database has lost the last. A failover that loses nothing is none.
func (s *Store) CheckIn(ctx context.Context, c CheckIn) (at time.Time, outage bool, err error) {
	scan := func(row pgx.CollectableRow) (none struct{}, err error) {
		err = row.Scan(&at, &outage)
		return none, err
	}
	_, err = one(ctx, s, Everything, scan, `
		WITH outage AS (
			SELECT WHERE NOT EXISTS (SELECT FROM checkins WHERE CASE WHEN $2::timestamptz IS NULL
				THEN seen_at > now() - $3::interval AND database = `+thisDatabase+` ELSE replica = $1 AND seen_at >= $2 END)
		), noted AS (
			UPDATE installation SET outage_at = now() FROM outage
		), planned AS (
			INSERT INTO sweeps (tenant_id, due_at, early_at)
			SELECT tenant_id, now() + random() * $6::interval, now() + (row_number() OVER (ORDER BY tenant_id) - 1) / $4::integer * $5::interval
			FROM tenants, outage
			-- At the first start of a database that has held nothing there is nothing to compare.
			WHERE EXISTS (SELECT FROM holds) OR (SELECT outage_at > 'epoch' FROM installation) ORDER BY tenant_id
			ON CONFLICT (tenant_id) DO UPDATE SET early_at = excluded.early_at
		)
		INSERT INTO checkins VALUES ($1, `+thisDatabase+`, now())
		ON CONFLICT (replica) DO UPDATE SET database = excluded.database, seen_at = greatest(checkins.seen_at, excluded.seen_at)
		RETURNING seen_at, EXISTS (SELECT FROM outage)`,
		c.Replica, nullTime(c.Last), c.Silence, c.TenantsAtOnce, c.Round, c.SweepEvery)
	return at, outage, err
}

// CheckOut records that a replica has stopped.
func (s *Store) CheckOut(ctx context.Context, replica uuid.UUID) error {
	_, err := s.pool.Exec(ctx, "DELETE FROM checkins WHERE replica = $1", replica)
	return classify(err)
}

const selectOutage = "SELECT outage_at FROM installation"

// LastOutage is when CheckIn last reported one.
func (s *Store) LastOutage(ctx context.Context) (time.Time, error) {
	return one(ctx, s, Visible{}, pgx.RowTo[time.Time], selectOutage)
}

// LastOutage is when CheckIn last reported one.
func (l DriftLedger) LastOutage() (at time.Time) {
	l.book.read(func(batch *pgx.Batch) {
		batch.Queue(selectOutage).QueryRow(func(row pgx.Row) error { return row.Scan(&at) })
	})
	return at
}
