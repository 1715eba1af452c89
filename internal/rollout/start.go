package rollout

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/governance"
	"github.com/tenantry/tenantry/internal/intake"
	"github.com/tenantry/tenantry/internal/params/rawjson"
	"github.com/tenantry/tenantry/internal/store"
)

// errRefused undoes a change in which some batch was refused, and may have been taken in part.
var errRefused = errors.New("a target was refused")

// start makes the requests of some targets and marks them as running, or as failed, in one commit.
func (t *turn) start(ctx context.Context, targets []*store.RolloutTarget) error {
	batches, err := t.prepare(ctx, targets)
	if err != nil {
		return err
	}
	for {
		var admitted int
		err := t.update(ctx, changeFor(batches), func(l store.RolloutLedger, r *store.Rollout) (changed []*store.RolloutTarget, err error) {
			admitted = 0
			run(r, time.Now())
			for _, b := range batches {
				if b.problem != nil {
					changed = append(changed, moved(r, *b.target, api.RolloutTargetStatusFailed, b.problem.Failure()))
				}
			}
			for _, b := range batches {
				if b.problem != nil || b.deferred || r.Counts.Failed > r.Tolerated {
					continue
				}
				state, problem := t.enter(l, r, b)
				switch {
				case problem != nil && problem.Class == governance.TooMany:
					b.deferred, err = true, errRefused
				case problem != nil:
					b.problem, err = problem, errRefused
				case len(state.Latest) == 0:
					changed = append(changed, moved(r, *b.target, api.RolloutTargetStatusSucceeded, nil))
				default:
					target := moved(r, *b.target, api.RolloutTargetStatusRunning, nil)
					admitted, target.TargetState, changed = admitted+len(state.Requests)-len(b.target.Requests), state, append(changed, target)
				}
			}
			return changed, err
		})
		if err == nil {
			t.Intake.Admitted(ctx, admitted)
		}
		if !errors.Is(err, errRefused) {
			return err
		}
	}
}

// prepare gives each target its plans. Only a retry or a rollback reads ARM for that.
func (t *turn) prepare(ctx context.Context, targets []*store.RolloutTarget) ([]*batch, error) {
	r := t.rollout
	tenants, err := t.tenantsOf(ctx, targets)
	if err != nil {
		return nil, err
	}
	batches := make([]*batch, len(targets))
	for i, target := range targets {
		batches[i] = &batch{target: target, tenant: tenants[target.Tenant]}
	}
	if r.RollbackOf.IsZero() {
		err = t.prepareBaseline(ctx, batches)
	} else {
		err = t.prepareUndoing(ctx, batches)
	}
	if err != nil {
		return nil, err
	}
	return batches, t.draft(ctx, r, batches)
}

func (t *turn) prepareBaseline(ctx context.Context, batches []*batch) error {
	if t.baseline == nil {
		input, err := t.Store.RolloutInput(ctx, t.rollout.ID)
		if err != nil {
			return err
		}
		t.baseline, _ = newBaseline(&input) // it was checked at submission
	}
	for _, b := range batches {
		target := b.target
		if b.inputs = t.baseline.inputs(target.Tenant, target.Subscription); target.Replan {
			continue
		}
		asPlanned := &governance.Tenant{ID: target.Tenant, TenantInput: target.Plans.Route}
		for i := range target.Plans.Requests {
			p := &target.Plans.Requests[i]
			b.drafts = append(b.drafts, intake.Draft{Kind: p.Kind, Plan: p.Plan, Tenant: asPlanned})
		}
	}
	return nil
}

// enter takes one target's batch into the ledger, and returns what the target must remember.
func (t *turn) enter(l intake.Ledger, r *store.Rollout, b *batch) (store.TargetState, *governance.Problem) {
	if !r.RollbackOf.IsZero() {
		return t.enterUndoing(l, r, b)
	}
	old := &b.target.TargetState
	state := store.TargetState{Requests: slices.Clip(old.Requests), Latest: make([]governance.RequestID, len(b.inputs)), Before: map[governance.AssignmentID]store.HeldOn{}}
	copy(state.Latest, old.Latest)
	maps.Copy(state.Before, old.Before)

	// What succeeded in an earlier try is not asked for again, which would renew a timed hold.
	var left batch
	var positions []int
	l.PreloadRequests(old.Latest...)
	for i := range b.drafts {
		if earlier := l.Request(state.Latest[i]); earlier != nil && earlier.Status == api.RequestStatusSucceeded {
			continue
		}
		a := l.Assignment(b.drafts[i].Plan.Target)
		if problem := overtaken(l, r, a, &b.drafts[i].Plan); problem != nil {
			return state, problem
		}
		if _, noted := state.Before[b.drafts[i].Plan.Target]; !noted && a.Live() && !governance.ManyHolds(a.Kind) {
			state.Before[a.ID] = heldOn(a)
		}
		left.inputs, left.drafts, positions = append(left.inputs, b.inputs[i]), append(left.drafts, b.drafts[i]), append(positions, i)
	}

	requests, problem := t.admit(l, r, &left)
	approved := approvedOn(r, b)
	for i, request := range requests {
		problem = cmp.Or(problem, unapproved(request, approved[positions[i]]))
		state.Requests, state.Latest[positions[i]] = append(state.Requests, request.ID), request.ID
	}
	return state, problem
}

// overtaken refuses a plan that would undo what someone asked for after the rollout was submitted.
func overtaken(l governance.Ledger, r *store.Rollout, a *governance.Assignment, plan *governance.Plan) *governance.Problem {
	if a == nil || a.LastQueuedAt.Before(r.CreatedAt) {
		return nil
	}
	last := l.Request(a.LastRequest)
	askedAt := cmp.Or(last.Rollout.Key, last.ID.Key) // keys sort by time
	unsuccessful := governance.Final(last.Status) && last.Done() == 0
	if compareIDs(askedAt, r.ID.Key) <= 0 || last.Caller.System != "" || unsuccessful {
		return nil
	}
	if last.Plan.Removal == nil {
		wanted := plan.Steps[slices.IndexFunc(plan.Steps, func(step governance.Step) bool { return step.Assignment == a.ID })]
		if governance.ManyHolds(a.Kind) || last.Plan.Target != a.ID || rawjson.Equal(last.Step(last.TargetPosition()).Body, wanted.Body) {
			return nil
		}
	}
	return governance.Refuse(governance.Conflict, "", "Superseded",
		"The later request %s has changed %s. Submit the rollout again if it is still wanted here.", last.ID, a.Summary)
}
