package store

import (
	"context"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/governance"
)

// Rollout is a list of requests repeated over many subscriptions.
type Rollout struct {
	ID governance.RolloutID
	RolloutContent
	RolloutState
}

// RolloutContent is the part of a rollout that seldom changes.
type RolloutContent struct {
	// Caller is as the requester's token last showed them.
	Caller    governance.Caller `json:"caller"`
	CreatedAt time.Time         `json:"createdAt"`
	// Settings is what was sent, less the parts that can be large.
	Settings api.RolloutInput `json:"settings"`
	Plan     api.RolloutPlan  `json:"plan"`
	// Tenant is that of all its targets, or zero if they have several.
	Tenant uuid.UUID `json:"tenant,omitzero"`
	// BatchSize is how many requests each target has.
	BatchSize int `json:"batchSize"`
	// TargetBytes is the size of the largest target's plans at submission.
	TargetBytes int `json:"targetBytes,omitzero"`
	// WaveEnds has, for each wave, the position after its last target.
	WaveEnds   []int                `json:"waveEnds"`
	WaveSizes  []int                `json:"waveSizes"`
	Pause      time.Duration        `json:"pause,omitzero"`
	RollbackOf governance.RolloutID `json:"rollbackOf,omitzero"`
	// TraceParent is the trace that its requests continue.
	TraceParent string `json:"traceParent,omitzero"`
}

// RolloutState is the part of a rollout that moves.
type RolloutState struct {
	Status   api.RolloutStatus    `json:"status"`
	Counts   api.RolloutCounts    `json:"counts"`
	Failures []api.RolloutFailure `json:"failures,omitempty"`
	// Tolerated is how many failures it goes on with.
	Tolerated int `json:"tolerated,omitzero"`
	// Stale counts the failed targets that would have done more than their plans, and Unchanged the succeeded ones that had nothing to do.
	Stale     int `json:"stale,omitzero"`
	Unchanged int `json:"unchanged,omitzero"`
	// Replanning says that the targets of a retry must be planned again before any starts.
	Replanning bool `json:"replanning,omitzero"`
	// Starting says that a wave is about to begin or to go on, which an approval that has lapsed does not allow.
	Starting bool `json:"starting,omitzero"`
	// Wave counts from 0, and does not start until NotBefore.
	Wave      int       `json:"wave,omitzero"`
	NotBefore time.Time `json:"notBefore,omitzero"`

	ApprovalsRequired int                 `json:"approvalsRequired,omitzero"`
	Approvers         []governance.Caller `json:"approvers,omitempty"`
	LapsesAt          time.Time           `json:"lapsesAt,omitzero"`
	// ApprovedAt is when it last got its approvals, and ApprovalLasts how long they let a wave start.
	ApprovedAt    time.Time     `json:"approvedAt,omitzero"`
	ApprovalLasts time.Duration `json:"approvalLasts,omitzero"`
	// MayApprove is whom the rules name as approvers.
	MayApprove []api.Approver `json:"mayApprove,omitempty"`
	// Rounds are the approvals before the present one. A target's plans belong to one round, and to no earlier one than Renewed.
	Rounds  []ApprovalRound `json:"rounds,omitempty"`
	Renewed int             `json:"renewed,omitzero"`

	// Job is the newest job to have taken it up, and Revision counts people's
	// decisions. A job may change nothing once either has moved.
	Job      int64 `json:"job,omitzero"`
	Revision int   `json:"revision,omitzero"`

	Waiting *api.Waiting `json:"waiting,omitzero"`
	// Stop is how it will end, once its running targets have.
	Stop         *governance.Outcome  `json:"stop,omitzero"`
	Failure      *api.Failure         `json:"failure,omitzero"`
	RolledBackBy governance.RolloutID `json:"rolledBackBy,omitzero"`
	MovedAt      time.Time            `json:"movedAt"`
	FinishedAt   time.Time            `json:"finishedAt,omitzero"`
}

// ApprovalRound is who approved some of a rollout's plans, if anyone had to, and when.
type ApprovalRound struct {
	Approvers []governance.Caller `json:"approvers,omitempty"`
	At        time.Time           `json:"at,omitzero"`
}

const (
	selectRollouts = "SELECT creator, id, content, state FROM rollouts"
	oneRollout     = selectRollouts + " WHERE creator = $1 AND id = $2 AND status IS NOT NULL"
)

func scanRollout(row pgx.CollectableRow) (*Rollout, error) {
	r := &Rollout{}
	return r, row.Scan(raw(&r.ID.Tenant), raw(&r.ID.Key), &r.RolloutContent, &r.RolloutState)
}

// Rollout returns a rollout, or nil.
func (s *Store) Rollout(ctx context.Context, id governance.RolloutID) (*Rollout, error) {
	return one(ctx, s, Visible{}, scanRollout, oneRollout, id.Tenant, id.Key)
}

// RolloutInput returns all that was sent.
func (s *Store) RolloutInput(ctx context.Context, id governance.RolloutID) (api.RolloutInput, error) {
	return one(ctx, s, Visible{}, func(row pgx.CollectableRow) (input api.RolloutInput, err error) {
		err = row.Scan(&input)
		return input, err
	}, "SELECT input FROM rollouts WHERE id = $1", id.Key)
}

// Rollouts returns a page of everyone's rollouts, newest first, and the next page's cursor. The status may be empty.
func (s *Store) Rollouts(ctx context.Context, status api.RolloutStatus, page Page) ([]*Rollout, string, error) {
	q := searchIn(Everything)
	q.conditions = append(q.conditions, "status IS NOT NULL")
	q.where(status != "", "status = $%d", status)
	return newestFirst(ctx, s, q, page, scanRollout, selectRollouts, "id", func(r *Rollout) uuid.UUID { return r.ID.Key })
}

// UnfinishedRolloutsOf returns the rollouts that have not ended and whose requester has this object id.
func (s *Store) UnfinishedRolloutsOf(ctx context.Context, requester uuid.UUID) ([]*Rollout, error) {
	q := searchIn(Everything)
	q.where(true, "status NOT IN ('Succeeded', 'Failed', 'Canceled') AND content->'caller'->>'objectId' = $%d", requester.String())
	return find(ctx, s, q, scanRollout, selectRollouts, "id", 1<<31)
}

// RolloutWithin reports whether v sees every tenant of a rollout.
func (s *Store) RolloutWithin(ctx context.Context, id governance.RolloutID, v Visible) (bool, error) {
	if v.all {
		return true, nil
	}
	outside := searchIn(Everything)
	outside.where(true, "rollout = $%d", id.Key)
	outside.where(true, "tenant_id <> ALL($%d)", uuids(v.ids))
	found, err := find(ctx, s, outside, pgx.RowTo[int], "SELECT position FROM rollout_targets", "position", 1)
	return len(found) == 0 && err == nil, err
}

// WatchRollout signals when the rollout may have ended or come to need a person.
func (s *Store) WatchRollout(id governance.RolloutID) (changed <-chan struct{}, stop func()) {
	return s.watch.subscribe(id.Key.String())
}

const stageRollout = "INSERT INTO rollouts (creator, id, input) VALUES ($1, $2, $3)"

// StageRollout makes room for a rollout's targets. Nobody sees it until PutRollout.
func (s *Store) StageRollout(ctx context.Context, id governance.RolloutID, input *api.RolloutInput) error {
	_, err := s.pool.Exec(ctx, stageRollout, id.Tenant, id.Key, mustEncode(input))
	return classify(err)
}

// DiscardRollout deletes a staged rollout, unless it has been added after all.
func (s *Store) DiscardRollout(ctx context.Context, id governance.RolloutID) error {
	_, err := s.pool.Exec(ctx, "DELETE FROM rollouts WHERE id = $1 AND status IS NULL", id.Key)
	return classify(err)
}

// TidyRollouts deletes what a replica had staged when it died.
func (s *Store) TidyRollouts(ctx context.Context) error {
	_, err := s.pool.Exec(ctx, "DELETE FROM rollouts WHERE status IS NULL AND staged_at < now() - interval '1 day'")
	return classify(err)
}

// LockRollout returns a rollout, or nil, and keeps others from it until the commit.
func (l RolloutLedger) LockRollout(id governance.RolloutID) (r *Rollout) {
	l.query(func(batch *pgx.Batch) {
		batch.Queue(oneRollout+" FOR NO KEY UPDATE", id.Tenant, id.Key).Query(func(rows pgx.Rows) error {
			found, err := pgx.CollectRows(rows, scanRollout)
			if len(found) > 0 {
				r = found[0]
			}
			return err
		})
	})
	return r
}

// PutRollout makes a staged rollout real, or writes all of a locked one.
func (l RolloutLedger) PutRollout(r *Rollout) {
	r.MovedAt = l.Now()
	l.query(func(batch *pgx.Batch) {
		batch.Queue("UPDATE rollouts SET status = $2, content = $3, state = $4 WHERE id = $1",
			r.ID.Key, r.Status, mustEncode(&r.RolloutContent), mustEncode(&r.RolloutState))
	})
}

// SaveRollout writes a locked rollout's state, and that of some targets in the change's tenants.
func (l RolloutLedger) SaveRollout(r *Rollout, targets ...*RolloutTarget) {
	r.MovedAt = l.Now()
	l.query(func(batch *pgx.Batch) {
		batch.Queue("UPDATE rollouts SET status = $2, state = $3 WHERE id = $1", r.ID.Key, r.Status, mustEncode(&r.RolloutState))
		for _, t := range targets {
			l.Tenant(t.Tenant)
			_, latest := split(t.Made())
			batch.Queue(`
				UPDATE rollout_targets SET status = $4, latest = $5, failure = $6, document = $7
				WHERE tenant_id = $1 AND rollout = $2 AND position = $3`,
				raw(&t.Tenant), raw(&r.ID.Key), t.Position, string(t.Status), append([][16]byte{}, latest...), t.Failure, mustEncode(&t.TargetState))
		}
		if r.Status != api.RolloutStatusRunning {
			batch.Queue("SELECT pg_notify($1, $2)", noticeChannel, r.ID.Key.String())
		}
	})
}

// MoveTargets gives all of a locked rollout's targets that have one status another. Their plans are then out of date.
func (l RolloutLedger) MoveTargets(id governance.RolloutID, from, to api.RolloutTargetStatus) {
	l.inEveryTenant("UPDATE rollout_targets SET status = $3, replan = true, failure = NULL WHERE rollout = $1 AND status = $2", id.Key, from, to)
}

// StageRollback stages a rollout over the targets on which a locked one has made requests, and counts them.
func (l RolloutLedger) StageRollback(id, of governance.RolloutID) int {
	l.query(func(batch *pgx.Batch) { batch.Queue(stageRollout, id.Tenant, id.Key, "{}") })
	return l.inEveryTenant(`
		INSERT INTO rollout_targets (tenant_id, rollout, position, subscription_id, tenant_name, status)
		SELECT tenant_id, $1, position, subscription_id, tenant_name, 'Pending' FROM rollout_targets WHERE rollout = $2 AND latest <> '{}'`, id.Key, of.Key)
}

// inEveryTenant runs a statement on one rollout's targets, which spares locking thousands of tenants, and counts its rows.
func (l RolloutLedger) inEveryTenant(sql string, args ...any) (rows int) {
	l.query(func(batch *pgx.Batch) {
		batch.Queue("SELECT set_config('tenantry.named', current_setting('tenantry.tenants'), true)")
		batch.Queue("SELECT set_config('tenantry.tenants', '*', true)")
		batch.Queue("WITH done AS ("+sql+" RETURNING 1) SELECT count(*) FROM done", args...).QueryRow(func(row pgx.Row) error { return row.Scan(&rows) })
		batch.Queue("SELECT set_config('tenantry.tenants', current_setting('tenantry.named'), true)")
	})
	return rows
}
