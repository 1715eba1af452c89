package rollout

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/governance"
	"github.com/tenantry/tenantry/internal/intake"
	"github.com/tenantry/tenantry/internal/kinds"
	"github.com/tenantry/tenantry/internal/store"
)

// plansAreFresh is how long after its submission a rollout that nothing has held up goes by what was read then.
const plansAreFresh = time.Minute

// errRefused undoes a change in which some batch was refused, and may have been taken in part.
var errRefused = errors.New("a target was refused")

// start makes the requests of some targets and marks them as running, or as failed, in one commit.
func (t *turn) start(ctx context.Context, targets []*store.RolloutTarget) error {
	batches, err := t.prepare(ctx, targets)
	if err != nil {
		return err
	}
	for {
		if err := t.read(ctx, t.rollout, batches); err != nil {
			return err
		}
		for _, b := range batches {
			// The workers wait for Azure, and say so.
			if b.problem.Passing() && t.rollout.RollbackOf.IsZero() && !b.target.Replan {
				b.problem = nil
				b.usePlans(t.rollout, true)
			}
		}
		var admitted int
		err := t.update(ctx, changeFor(batches), func(l store.RolloutLedger, r *store.Rollout) (changed []*store.RolloutTarget, err error) {
			changed, admitted, err = t.enterAll(l, r, batches)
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

func (t *turn) enterAll(l intake.Ledger, r *store.Rollout, batches []*batch) (changed []*store.RolloutTarget, admitted int, refused error) {
	run(r, time.Now())
	r.Starting = false
	batches = slices.DeleteFunc(slices.Clone(batches), func(b *batch) bool {
		tenant := l.Tenant(b.target.Tenant)
		if tenant == nil || !tenant.Offboarded {
			return false
		}
		changed = append(changed, skipOffboarded(r, b))
		return true
	})
	for _, b := range batches {
		if b.problem != nil {
			changed = append(changed, moved(r, *b.target, api.RolloutTargetStatusFailed, b.problem.Failure()))
		}
	}
	for _, b := range batches {
		if b.problem != nil || b.deferred || failures(r) > r.Tolerated {
			continue
		}
		state, err := t.enter(l, r, b)
		if problem := governance.AsProblem(err); problem != nil && problem.Class == governance.TooMany {
			b.deferred = true
		} else {
			b.problem = problem
		}
		if err != nil {
			refused = errRefused
			continue
		}
		made, status := len(state.Requests)-len(b.target.Requests), api.RolloutTargetStatusRunning
		if made == 0 {
			status = api.RolloutTargetStatusSucceeded
			r.Unchanged++
		}
		target := moved(r, *b.target, status, nil)
		admitted, target.TargetState, changed = admitted+made, state, append(changed, target)
	}
	return changed, admitted, refused
}

// skipOffboarded ends a target with nothing done. Its subscription may be out of sight, which is no failure of the change.
func skipOffboarded(r *store.Rollout, b *batch) *store.RolloutTarget {
	target := moved(r, *b.target, api.RolloutTargetStatusSucceeded, nil)
	target.Latest, target.Unchanged = make([]governance.RequestID, max(len(b.inputs), 1)), nil
	target.Withheld = []string{"The tenant has been offboarded, so this target is skipped."}
	r.Unchanged++
	return target
}

// prepare gives each target its drafts.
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

// prepareBaseline has a target planned again where an old plan would decide something: that it is
// as it was reviewed, or that a request has nothing to do. The workers decide all else at its turn.
func (t *turn) prepareBaseline(ctx context.Context, batches []*batch) error {
	r := t.rollout
	if t.baseline == nil {
		input, err := t.Store.RolloutInput(ctx, r.ID)
		if err != nil {
			return err
		}
		t.baseline, _ = newBaseline(&input) // it was checked at submission
	}
	fresh := r.Wave == 0 && r.Revision == 0 && time.Since(r.CreatedAt) < plansAreFresh
	for _, b := range batches {
		target := b.target
		if b.inputs = t.baseline.inputs(target.Tenant, target.Subscription); target.Replan {
			continue
		}
		skips := slices.ContainsFunc(target.Plans.Requests, func(p store.PlannedRequest) bool { return p.Unchanged })
		if fresh || (!skips && !pinned(r, target)) {
			b.usePlans(r, !fresh)
		}
	}
	return nil
}

// usePlans makes the target's stored plans its drafts.
func (b *batch) usePlans(r *store.Rollout, outdated bool) {
	asPlanned := &governance.Tenant{ID: b.target.Tenant, TenantInput: b.target.Plans.Route}
	b.drafts = nil
	for position, shown := range plannedRequests(r, b.target) {
		wasUnchanged := b.target.Plans.Requests[position].Unchanged
		b.drafts = append(b.drafts, intake.Draft{Kind: shown.Kind, Plan: shown.Plan, Tenant: asPlanned, Shown: shown, Outdated: outdated || !wasUnchanged})
	}
}

// enter takes one target's batch into the ledger, if its approval covers that, and returns what the target must remember.
func (t *turn) enter(l intake.Ledger, r *store.Rollout, b *batch) (store.TargetState, error) {
	old := &b.target.TargetState
	state := store.TargetState{
		Requests: slices.Clip(old.Requests), Latest: make([]governance.RequestID, len(b.inputs)),
		Unchanged: map[int][]api.Step{}, Before: map[governance.AssignmentID]store.HeldOn{},
	}
	requests, err := t.admitWhatIsLeft(l, r, b)
	if err != nil {
		return state, err
	}
	if problem := unapproved(r, b, requests); problem != nil {
		return state, problem
	}
	if r.RollbackOf.IsZero() {
		copy(state.Latest, old.Latest)
		maps.Copy(state.Before, old.Before)
	}
	for i, request := range requests {
		position := b.positions[i]
		if state.Latest[position] = request.ID; request.ID.IsZero() {
			var shown store.TargetState
			request.MarkUnchanged()
			show(&shown, request, false)
			state.Unchanged[position], state.Withheld = shown.Steps, append(state.Withheld, request.WithheldWarnings()...)
			continue
		}
		state.Requests = append(state.Requests, request.ID)
		noteTerms(l, request, state.Before)
	}
	return state, nil
}

// noteTerms keeps the terms of a hold that a request relies on, and may alter.
func noteTerms(l governance.Ledger, request *governance.Request, before map[governance.AssignmentID]store.HeldOn) {
	a := l.Assignment(request.Plan.Target)
	if _, noted := before[a.ID]; noted || request.Plan.Removal != nil || request.Plan.Restore {
		return
	}
	if hold := governance.SufficientHold(l, a, request, request.Step(request.TargetPosition())); hold != nil && hold.Rollout != request.Rollout {
		before[a.ID] = store.HeldOn{Hold: hold.ID, ExpiresAt: hold.ExpiresAt, OnDrift: hold.OnDrift}
	}
}

// admitWhatIsLeft makes a target's requests. What succeeded in an earlier try is not asked for again, which would renew a timed hold.
func (t *turn) admitWhatIsLeft(l intake.Ledger, r *store.Rollout, b *batch) ([]*governance.Request, error) {
	if !r.RollbackOf.IsZero() {
		return t.admitUndoing(l, r, b)
	}
	l.PreloadRequests(b.target.Made()...)
	var left []int
	for position := range b.drafts {
		if latest := b.target.Latest; position < len(latest) && !latest[position].IsZero() && l.Request(latest[position]).Status == api.RequestStatusSucceeded {
			continue
		}
		asked := governance.Request{ID: governance.RequestID{Tenant: b.target.Tenant}, Content: governance.Content{Rollout: r.ID, Plan: b.drafts[position].Plan}}
		if problem := overtaken(l, r, &asked.Plan); problem != nil && governance.Barred(l, &asked) == nil {
			return nil, problem
		}
		left = append(left, position)
	}
	return t.admit(l, r, b, left)
}

// overtaken refuses a plan that would undo what someone asked for after the rollout was submitted.
func overtaken(l governance.Ledger, r *store.Rollout, plan *governance.Plan) *governance.Problem {
	a := l.Assignment(plan.Target)
	if a == nil {
		return nil
	}
	wanted := plan.Steps[slices.IndexFunc(plan.Steps, func(step governance.Step) bool { return step.Assignment == a.ID })]
	differs := func(body []byte) bool {
		resource := kinds.ResourceOf(wanted.Resource)
		changes := resource.Changes(wanted.Body, body)
		return resource.Substantial(changes) || (len(changes) > 0 && wanted.Grantee() == uuid.Nil)
	}
	for _, id := range append([]governance.RequestID{a.LastRemoval, a.LastChange}, a.Line...) {
		if !governance.KeyBefore(r.ID.Key, id.Key) {
			continue
		}
		later := l.Request(id)
		// A rollout's request is as old as its rollout.
		if !governance.KeyBefore(r.ID.Key, cmp.Or(later.Rollout.Key, id.Key)) || later.Caller.System != "" || later.IsRepair() {
			continue
		}
		undoes := id == a.LastRemoval || later.Plan.Removal != nil
		if !undoes && later.Plan.Target == a.ID {
			undoes = differs(later.Step(later.TargetPosition()).Body) && (id != a.LastChange || (a.Live() && differs(a.Body)))
		}
		if undoes {
			return governance.Refuse(governance.Conflict, "", "Superseded",
				"The later request %s has changed %s. Submit the rollout again if it is still wanted here.", id, a.Summary)
		}
	}
	return nil
}
