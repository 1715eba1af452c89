package store

import (
	"context"
	"strconv"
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
	TargetState
	// Plans is read only when asked for. It is nil if the target could not be planned.
	Plans *TargetPlans
}

// TargetState is what has been done on a target.
type TargetState struct {
	// Steps and Warnings are the forecast, until there are requests to show.
	Steps    []api.Step `json:"steps,omitempty"`
	Warnings []string   `json:"warnings,omitempty"`
	// Requests are all that were made, and Latest the last for each position in the batch.
	Requests []governance.RequestID `json:"requests,omitempty"`
	Latest   []governance.RequestID `json:"latest,omitempty"`
	// Before has the terms that the requests replace, which their steps do not keep.
	Before map[governance.AssignmentID]HeldOn `json:"before,omitempty"`
}

// HeldOn is the terms on which an assignment is held.
type HeldOn struct {
	ExpiresAt time.Time   `json:"expiresAt,omitzero"`
	OnDrift   api.OnDrift `json:"onDrift,omitzero"`
}

// TargetPlans is what a target's requests came to at submission.
type TargetPlans struct {
	// Route is the tenant's settings under which they were made.
	Route    api.TenantInput  `json:"route"`
	Requests []PlannedRequest `json:"requests"`
}

// PlannedRequest is one request as it was judged and, if need be, approved.
type PlannedRequest struct {
	Kind     api.Kind              `json:"kind"`
	Plan     governance.Plan       `json:"plan"`
	Endings  []governance.Step     `json:"endings,omitempty"`
	Progress []governance.Progress `json:"progress"`
}

// StageTargets stores targets of a staged rollout.
func (s *Store) StageTargets(ctx context.Context, id governance.RolloutID, targets []*RolloutTarget) error {
	var (
		visible                    Visible
		subscriptions              [][16]byte
		positions                  []int
		names, statuses            []string
		failures, documents, plans [][]byte
	)
	for _, t := range targets {
		visible.ids, subscriptions, positions = append(visible.ids, t.Tenant), append(subscriptions, t.Subscription), append(positions, t.Position)
		names, statuses = append(names, t.TenantName), append(statuses, string(t.Status))
		failures, documents, plans = append(failures, mustEncode(t.Failure)), append(documents, mustEncode(&t.TargetState)), append(plans, mustEncode(t.Plans))
	}
	batch := visible.batch()
	batch.Queue(`
		INSERT INTO rollout_targets (rollout, tenant_id, subscription_id, position, tenant_name, status, failure, document, plans)
		SELECT $1, * FROM unnest($2::uuid[], $3::uuid[], $4::integer[], $5::text[], $6::text[], $7::json[], $8::json[], $9::json[])`,
		id.Key, uuids(visible.ids), subscriptions, positions, names, statuses, failures, documents, plans)
	return classify(s.pool.SendBatch(ctx, batch).Close())
}

// SavePlans writes the plans of a locked rollout's targets in the change's tenants.
func (l RolloutLedger) SavePlans(id governance.RolloutID, targets []*RolloutTarget) {
	for _, t := range targets {
		l.exec("UPDATE rollout_targets SET plans = $4 WHERE tenant_id = $1 AND rollout = $2 AND position = $3", t.Tenant, id.Key, t.Position, mustEncode(t.Plans))
	}
}

// TargetFilter narrows a list of targets. Zero fields match all.
type TargetFilter struct {
	Status       api.RolloutTargetStatus
	Subscription uuid.UUID
	Positions    []int
	// Below leaves out this position and those after it.
	Below int
	// Plans has each target's plans read too.
	Plans bool
}

const targetColumns = "position, tenant_id, subscription_id, tenant_name, status, replan, failure, document"

func (t *RolloutTarget) fields(more ...any) []any {
	return append([]any{&t.Position, raw(&t.Tenant), raw(&t.Subscription), &t.TenantName, &t.Status, &t.Replan, &t.Failure, &t.TargetState}, more...)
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
	q.where(true, "rollout = $%d", id.Key)
	q.where(filter.Status != "", "status = $%d", filter.Status)
	q.where(filter.Subscription != uuid.Nil, "subscription_id = $%d", filter.Subscription)
	q.where(filter.Positions != nil, "position = ANY($%d)", filter.Positions)
	q.where(filter.Below > 0, "position < $%d", filter.Below)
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

// RunningTarget is a target together with how its requests stand.
type RunningTarget struct {
	RolloutTarget
	// Ended says that all are final, and AwaitsCustomer that nothing happens until the customer acts.
	Ended, AwaitsCustomer bool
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
		return t, row.Scan(t.fields(&t.Ended, &t.AwaitsCustomer, &t.Setback)...)
	}, "SELECT "+targetColumns+`, ended, awaits, setback FROM rollout_targets t, LATERAL (
			SELECT bool_and(r.status IN ('Succeeded', 'Failed', 'Canceled')) ended,
				bool_or(r.status = 'AwaitingCustomer') AND NOT bool_or(r.status = 'Running') awaits,
				(array_agg(json_build_object('status', r.status, 'failure', r.state->'failure') ORDER BY r.id) FILTER (WHERE r.status IN ('Failed', 'Canceled')))[1] setback
			FROM requests r WHERE r.tenant_id = t.tenant_id AND r.id = ANY(t.latest)) progress`, "position", 1<<31)
}
