package store

import (
	"context"
	"log/slog"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"
	"github.com/riverqueue/river/rivermigrate"

	"github.com/riverqueue/river"

	"github.com/tenantry/tenantry/internal/governance"
)

// All that touches River's tables is in this file. Read it again when River is upgraded.

// FetchCooldown is the least time between two of River's fetches. Its default of
// 100 ms would cap the rate of jobs, and delay the notice of a new one.
const FetchCooldown = 5 * time.Millisecond

// NewRiver returns a River client on the store's connections.
func (s *Store) NewRiver(config *river.Config) (*river.Client[pgx.Tx], error) {
	return river.NewClient(riverpgxv5.New(s.pool), config)
}

func migrateRiver(ctx context.Context, pool *pgxpool.Pool) error {
	migrator, err := rivermigrate.New(riverpgxv5.New(pool), &rivermigrate.Config{Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		return err
	}
	_, err = migrator.Migrate(ctx, rivermigrate.DirectionUp, nil)
	return err
}

// Enqueue inserts jobs that no change goes with.
func (s *Store) Enqueue(ctx context.Context, jobs []river.InsertManyParams) error {
	if len(jobs) == 0 {
		return nil
	}
	_, err := s.jobs.InsertMany(ctx, jobs)
	return classify(err)
}

// Schedule inserts a job with the change.
func (l RolloutLedger) Schedule(args river.JobArgs, opts *river.InsertOpts) { l.schedule(args, opts) }

// Schedule inserts a job with the change.
func (l DriftLedger) Schedule(args river.JobArgs, opts *river.InsertOpts) { l.schedule(args, opts) }

// Schedule inserts a job with the change.
func (l WebhookLedger) Schedule(args river.JobArgs, opts *river.InsertOpts) {
	l.all.schedule(args, opts)
}

func (l *ledger) schedule(args river.JobArgs, opts *river.InsertOpts) {
	l.jobs = append(l.jobs, river.InsertManyParams{Args: args, InsertOpts: opts})
}

func (b *book) writeJobs(client *river.Client[pgx.Tx]) error {
	if len(b.jobs) > 0 {
		if _, err := client.InsertManyTx(b.ctx, b.tx, b.jobs); err != nil {
			return err
		}
	}
	if len(b.wakes) == 0 {
		return nil
	}
	// COPY is cheaper, and cannot pass over a duplicate of a unique job. These are not unique.
	_, err := client.InsertManyFastTx(b.ctx, b.tx, b.wakes)
	return err
}

// RunRequest is the job that carries a request forward.
type RunRequest struct {
	ID governance.RequestID `json:"id"`
}

// Kind implements river.JobArgs.
func (RunRequest) Kind() string { return "request" }

// EndingQueue is that of the requests that end access. All others are in River's default queue.
const EndingQueue = "ending"

// Wake has a worker take up the request. Single requests go before those of a tenant with a backlog or of a rollout.
func (l *ledger) Wake(r *governance.Request) {
	if r.Woken {
		return
	}
	r.Woken = true
	opts := &river.InsertOpts{Priority: 2}
	if r.Bulk {
		opts.Priority = 4
	}
	if r.EndsAccess() {
		opts.Queue = EndingQueue
	}
	l.wakes = append(l.wakes, river.InsertManyParams{Args: RunRequest{r.ID}, InsertOpts: opts})
}

// Deferred is the snooze of a request's job that runs only once it is recalled.
const Deferred = 10 * 365 * 24 * time.Hour

const (
	isDeferred = "kind = 'request' AND state = 'scheduled' AND scheduled_at > now() + interval '1 year'"
	// A recalled job goes before those that came after it.
	recallJobs = "UPDATE river_job SET state = 'available', scheduled_at = created_at"
)

// RecallJobs has deferred jobs run. It returns those to ask for again, as River records a snooze a little later.
func (s *Store) RecallJobs(ctx context.Context, jobs []int64) (left []int64, err error) {
	err = s.pool.QueryRow(ctx, `
		WITH recalled AS (`+recallJobs+` WHERE id = ANY($1) AND `+isDeferred+`)
		SELECT array_agg(id) FROM river_job WHERE id = ANY($1) AND state = 'running'`, jobs).Scan(&left)
	if err != nil {
		return jobs, classify(err)
	}
	return left, nil
}

// RecallOrphans has the jobs run that were deferred by replicas silent for longer than patience.
func (s *Store) RecallOrphans(ctx context.Context, patience time.Duration) error {
	_, err := s.pool.Exec(ctx, recallJobs+` WHERE id IN (
		SELECT id FROM river_job WHERE `+isDeferred+`
		AND attempted_by[cardinality(attempted_by)] NOT IN (SELECT id FROM replicas WHERE seen_at > now() - $1::interval)
		FOR UPDATE SKIP LOCKED)`, patience)
	return classify(err)
}

// Heartbeat says that this replica is alive, and takes over the jobs that nobody
// is working on: those of replicas silent for longer than patience, and its own
// that River holds as running though they are not among active, as happens when
// the database was away as they ended.
//
// A job is replaced by a copy, never made available again. Its old worker may
// only have stalled; this way it cannot complete or snooze the job under its
// successor, and the copy's higher id fences it out of the request.
func (s *Store) Heartbeat(ctx context.Context, replica string, active []int64, patience time.Duration) (rescued int64, err error) {
	// After a restart of Postgres every replica looks silent until it has had time to beat.
	tag, err := s.pool.Exec(ctx, `
		WITH beat AS (
			INSERT INTO replicas VALUES ($1, now()) ON CONFLICT (id) DO UPDATE SET seen_at = now()
		), orphans AS (
			DELETE FROM river_job WHERE id IN (
				SELECT id FROM river_job j
				WHERE state = 'running' AND attempted_at < now() - $3::interval AND pg_postmaster_start_time() < now() - $3::interval
				AND CASE WHEN attempted_by[cardinality(attempted_by)] = $1 THEN id <> ALL($2) ELSE NOT EXISTS (
					SELECT FROM replicas r WHERE r.id = j.attempted_by[cardinality(j.attempted_by)] AND r.seen_at > now() - $3::interval) END
				FOR UPDATE SKIP LOCKED)
			RETURNING kind, args, queue, priority, max_attempts, attempt, metadata, unique_key, unique_states
		)
		INSERT INTO river_job (kind, args, queue, priority, max_attempts, attempt, metadata, unique_key, unique_states)
		SELECT kind, args, queue, priority, max_attempts, attempt - 1, metadata, unique_key, unique_states FROM orphans`,
		replica, append([]int64{}, active...), patience)
	if err != nil {
		return 0, classify(err)
	}
	// River's own scheduler runs on its leader alone, which may be the replica that died.
	_, err = s.pool.Exec(ctx, `
		UPDATE river_job SET state = 'available' WHERE id IN (
			SELECT id FROM river_job WHERE state IN ('scheduled', 'retryable') AND scheduled_at < now() + interval '2 seconds' FOR UPDATE SKIP LOCKED)`)
	return tag.RowsAffected(), classify(err)
}
