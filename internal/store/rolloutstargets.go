package store

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/governance"
)

// RolloutTarget is one subscription of a rollout.
type RolloutTarget struct {
	Position int
	Tenant   uuid.UUID
	// Subscription is zero for a tenant in which none was seen.
	Subscription uuid.UUID
	TenantName   string
	Status       api.RolloutTargetStatus
	// Replan says that it is being retried, and so is planned again before it runs.
	Replan  bool
	Failure *api.Failure
	// Round is that of the approval that its plans belong to. PlanKey is the same for targets whose plans are equal.
	Round   int
	PlanKey string
	TargetState
	// Plans is read only when asked for. It is nil if the target could not be planned.
	Plans *TargetPlans
}

// TargetState is what has been done on a target.
type TargetState struct {
	// Steps and Warnings are the forecast, until there are requests to show.
	Steps    []api.Step `json:"steps,omitempty"`
	Warnings []string   `json:"warnings,omitempty"`
	// Requests are all that were made, and Latest the last for each position in the batch, or zero if none was needed.
	Requests []governance.RequestID `json:"requests,omitempty"`
	Latest   []governance.RequestID `json:"latest,omitempty"`
	// Unchanged has the steps of the positions that had nothing to do.
	Unchanged map[int][]api.Step `json:"unchanged,omitempty"`
	// Withheld says which steps of those an offboarding had skipped.
	Withheld []string `json:"withheld,omitempty"`
	// Before has the terms of the holds that the requests relied on, which their steps do not keep.
	Before map[governance.AssignmentID]HeldOn `json:"before,omitempty"`
}

// Made returns the latest requests.
func (t *TargetState) Made() []governance.RequestID {
	return slices.DeleteFunc(slices.Clone(t.Latest), governance.RequestID.IsZero)
}

// HeldOn is the terms of a hold.
type HeldOn struct {
	Hold      governance.HoldID `json:"hold,omitzero"`
	ExpiresAt time.Time         `json:"expiresAt,omitzero"`
	OnDrift   api.OnDrift       `json:"onDrift,omitzero"`
}

// TargetPlans is what a target's requests came to at submission.
type TargetPlans struct {
	// Route is the tenant's settings under which they were made.
	Route    api.TenantInput  `json:"route"`
	Requests []PlannedRequest `json:"requests"`
	// Warnings are the target's own, such as what an override changes.
	Warnings []string `json:"warnings,omitempty"`
}

// PlannedRequest is one request as it was judged and, if need be, approved.
type PlannedRequest struct {
	Kind     api.Kind              `json:"kind"`
	Plan     governance.Plan       `json:"plan"`
	Endings  []governance.Step     `json:"endings,omitempty"`
	Progress []governance.Progress `json:"progress"`
	Reason   string                `json:"reason,omitzero"`
	// Unchanged says that it would have changed neither Azure nor a hold.
	Unchanged bool `json:"unchanged,omitzero"`
}

// StageTargets stores targets of a staged rollout.
func (s *Store) StageTargets(ctx context.Context, id governance.RolloutID, targets []*RolloutTarget) error {
	var (
		visible                    Visible
		subscriptions              [][16]byte
		positions                  []int
		names, statuses, planKeys  []string
		failures, documents, plans [][]byte
	)
	for _, t := range targets {
		visible.ids, subscriptions, positions = append(visible.ids, t.Tenant), append(subscriptions, t.Subscription), append(positions, t.Position)
		names, statuses, planKeys = append(names, t.TenantName), append(statuses, string(t.Status)), append(planKeys, t.PlanKey)
		failures, documents, plans = append(failures, mustEncode(t.Failure)), append(documents, mustEncode(&t.TargetState)), append(plans, mustEncode(t.Plans))
	}
	batch := visible.batch()
	batch.Queue(`
		INSERT INTO rollout_targets (rollout, tenant_id, subscription_id, position, tenant_name, status, failure, document, plans, plan_key)
		SELECT $1, * FROM unnest($2::uuid[], $3::uuid[], $4::integer[], $5::text[], $6::text[], $7::json[], $8::json[], $9::json[], $10::text[])`,
		id.Key, uuids(visible.ids), subscriptions, positions, names, statuses, failures, documents, plans, planKeys)
	return classify(s.pool.SendBatch(ctx, batch).Close())
}

// SavePlans writes the plans of a locked rollout's targets in the change's tenants.
func (l RolloutLedger) SavePlans(id governance.RolloutID, targets []*RolloutTarget) {
	for _, t := range targets {
		l.exec("UPDATE rollout_targets SET plans = $4, plan_key = $5, round = $6, replan = false WHERE tenant_id = $1 AND rollout = $2 AND position = $3",
			t.Tenant, id.Key, t.Position, mustEncode(t.Plans), t.PlanKey, t.Round)
	}
}

// TargetFilter narrows a list of targets. Zero fields match all.
type TargetFilter struct {
	Status       api.RolloutTargetStatus
	Subscription uuid.UUID
	Positions    []int
	// Below leaves out this position and those after it.
	Below int
	// FromRound leaves out those whose plans belong to an earlier round of approval.
	FromRound int
	// Plans has each target's plans read too.
	Plans bool
}

const targetColumns = "position, tenant_id, subscription_id, tenant_name, status, replan, round, plan_key, failure, document"

func (t *RolloutTarget) fields(more ...any) []any {
	return append([]any{&t.Position, raw(&t.Tenant), raw(&t.Subscription), &t.TenantName, &t.Status, &t.Replan, &t.Round, &t.PlanKey, &t.Failure, &t.TargetState}, more...)
}

// RolloutTargets returns a page of targets in the order in which they run, and the next page's cursor.
func (s *Store) RolloutTargets(ctx context.Context, id governance.RolloutID, filter TargetFilter, page Page) ([]*RolloutTarget, string, error) {
	q := searchIn(Everything)
	if page.Cursor != "" {
		from, err := strconv.ParseInt(page.Cursor, 10, 32)
		if err != nil {
			return nil, "", ErrBadCursor
		}
		q.where(true, "position >= $%d", from)
	}
	filter.narrow(q, id)
	plans, size := "NULL::json", page.Size()
	if filter.Plans {
		plans = "plans"
	}
	targets, err := find(ctx, s, q, func(row pgx.CollectableRow) (*RolloutTarget, error) {
		t := &RolloutTarget{}
		return t, row.Scan(t.fields(&t.Plans)...)
	}, "SELECT "+targetColumns+", "+plans+" FROM rollout_targets", "position", size+1)
	if len(targets) <= size {
		return targets, "", err
	}
	return targets[:size], strconv.Itoa(targets[size].Position), err
}

func (filter *TargetFilter) narrow(q *search, id governance.RolloutID) {
	q.where(true, "rollout = $%d", id.Key)
	q.where(filter.Status != "", "status = $%d", filter.Status)
	q.where(filter.Subscription != uuid.Nil, "subscription_id = $%d", filter.Subscription)
	q.where(filter.Positions != nil, "position = ANY($%d)", filter.Positions)
	q.where(filter.Below > 0, "position < $%d", filter.Below)
	q.where(filter.FromRound > 0, "round >= $%d", filter.FromRound)
}

// PlanGroup is the targets that have one plan.
type PlanGroup struct {
	Key string
	// First is the position of the first of them.
	First, Count int
	TenantNames  []string
}

// PlanGroups returns a page of a rollout's distinct plans, in the order of their first targets, and the next page's cursor.
func (s *Store) PlanGroups(ctx context.Context, id governance.RolloutID, filter TargetFilter, page Page) ([]PlanGroup, string, error) {
	from, err := strconv.ParseInt(cmp.Or(page.Cursor, "0"), 10, 32)
	if err != nil {
		return nil, "", ErrBadCursor
	}
	q, size := searchIn(Everything), page.Size()
	filter.narrow(q, id)
	sql := fmt.Sprintf(`
		SELECT plan_key, min(position), count(*), array_agg(DISTINCT tenant_name) FROM rollout_targets WHERE plan_key <> '' AND %s
		GROUP BY plan_key HAVING min(position) >= %d ORDER BY 2 LIMIT %d`, strings.Join(q.conditions, " AND "), from, size+1)
	groups, err := collect(ctx, s, Everything, pgx.RowToStructByPos[PlanGroup], sql, q.args...)
	if len(groups) <= size {
		return groups, "", err
	}
	return groups[:size], strconv.Itoa(groups[size].First), err
}

// PendingTarget is where a target that has not started is.
type PendingTarget struct {
	Position int
	Tenant   uuid.UUID
}

// PendingTargets returns the targets below a position that have not started, in order.
func (s *Store) PendingTargets(ctx context.Context, id governance.RolloutID, below int) ([]PendingTarget, error) {
	q, filter := searchIn(Everything), TargetFilter{Status: api.RolloutTargetStatusPending, Below: below}
	filter.narrow(q, id)
	return find(ctx, s, q, func(row pgx.CollectableRow) (t PendingTarget, err error) {
		err = row.Scan(&t.Position, raw(&t.Tenant))
		return t, err
	}, "SELECT position, tenant_id FROM rollout_targets", "position", 1<<31)
}

// RunningTarget is a target together with how its requests stand.
type RunningTarget struct {
	RolloutTarget
	// Ended says that all are final, and AwaitsCustomer that nothing happens until the customer acts.
	Ended, AwaitsCustomer bool
	// WaitsFor is why none of them is moving, or empty.
	WaitsFor string
	// Setback is the outcome of the first that did not succeed, or nil.
	Setback *governance.Outcome
}

// RunningTargets returns all of a rollout's running targets, in one query however many requests they have.
func (s *Store) RunningTargets(ctx context.Context, id governance.RolloutID) ([]*RunningTarget, error) {
	q := searchIn(Everything)
	q.where(true, "rollout = $%d", id.Key)
	q.where(true, "status = $%d", api.RolloutTargetStatusRunning)
	return find(ctx, s, q, func(row pgx.CollectableRow) (*RunningTarget, error) {
		t := &RunningTarget{}
		return t, row.Scan(t.fields(&t.Ended, &t.AwaitsCustomer, &t.WaitsFor, &t.Setback)...)
	}, "SELECT "+targetColumns+`, ended, awaits, coalesce(waits_for, ''), setback FROM rollout_targets t, LATERAL (
			SELECT bool_and(r.status IN ('Succeeded', 'Failed', 'Canceled')) ended,
				bool_or(r.status = 'AwaitingCustomer') AND NOT bool_or(r.status = 'Running') awaits,
				(array_agg(w.reason ORDER BY w.reason IS NOT NULL, r.status = 'Queued', r.id) FILTER (WHERE r.status IN ('Queued', 'Running')))[1] waits_for,
				(array_agg(json_build_object('status', r.status, 'failure', r.state->'failure') ORDER BY r.id) FILTER (WHERE r.status IN ('Failed', 'Canceled')))[1] setback
			FROM requests r, LATERAL (SELECT r.state->'waiting'->>'reason' reason) w
			WHERE r.tenant_id = t.tenant_id AND r.id = ANY(t.latest)) progress`, "position", 1<<31)
}
