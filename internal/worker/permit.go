package worker

import (
	"cmp"
	"context"
	"errors"
	"reflect"
	"slices"
	"time"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/azure"
	"github.com/tenantry/tenantry/internal/governance"
	"github.com/tenantry/tenantry/internal/kinds"
	"github.com/tenantry/tenantry/internal/throttle"
)

// act makes the step's calls. A reviewed policy is first held to the definitions that the review saw.
func (t *task) act(ctx context.Context) kinds.Result {
	r, priority := t.request, throttle.Queued
	if r.EndsAccess() {
		priority = throttle.Ending
	}
	ctx = azure.WithPriority(ctx, priority)
	writes := t.Progress.Phase == governance.Sending && t.Step.Goal != governance.Absent && t.Progress.Action != api.ActionNone
	if r.Pinned && writes && t.Step.Policy != "" && len(r.Plan.ReliesOn) > 0 {
		if err := t.CheckDefinitions(azure.ReadSince(ctx, r.QueuedAt.Add(-t.run.snapshot().skew))); err != nil {
			return kinds.Result{Err: err}
		}
	}
	return t.Act(ctx)
}

// errWidens says that a request which was taken only to narrow access would add some, and so must heed a pause.
var errWidens = errors.New("the change does more than take access away")

// Permit implements kinds.Runner.
func (t *task) Permit(ctx context.Context, d *kinds.Decision) error {
	if t.request.Narrows && d.Widens() {
		return errWidens
	}
	recorded := t.Progress.Effect
	d.Term = recorded.Term
	if problem := t.beyondPlan(&d.Effect, &recorded); problem != nil {
		return problem
	}
	if d.Privilege != "" || d.Drops != nil || d.Revives != nil {
		planned := t.Step.Privilege
		t.Step.Revives = d.Revives
		t.Step.Privilege, t.Step.Drops = cmp.Or(planned, d.Privilege), cmp.Or(d.Drops, t.Step.Drops)
		if problem := t.judge(planned, time.Now()); problem != nil {
			return problem
		}
	}

	// With nothing left to change, what was recorded is what an earlier write has done.
	someoneElses := d.Origin == api.OriginFound && !t.Shared()
	landed := t.mayHaveWritten && !someoneElses && len(d.Changes) == 0 && d.Action != api.ActionCreate
	rewrites := d.Action == api.ActionUpdate && len(d.Changes) == 0 && recorded.Action == api.ActionUpdate
	if recorded.Action != api.ActionNone && (landed || rewrites) {
		d.Effect = recorded
	}
	t.Progress.Effect, t.Progress.Privilege = d.Effect, cmp.Or(t.Progress.Privilege, d.Privilege)
	if d.Action == api.ActionNone || reflect.DeepEqual(d.Effect, recorded) {
		return nil
	}
	// Before the write, so that no crash can lose what it replaces.
	return t.record(ctx, func(_ governance.Ledger, r *governance.Request) { r.Progress[t.position].Effect = d.Effect })
}

// Follow implements kinds.Runner.
func (t *task) Follow(ctx context.Context, steps []governance.Step) error {
	for _, step := range steps {
		shown := func(other governance.Step) bool { return other.ID().Key() == step.ID().Key() }
		if t.request.Pinned && !slices.ContainsFunc(t.Plan.Removal.Mends, shown) {
			return governance.Stale("need one more step: " + step.Summary)
		}
	}
	return t.record(ctx, func(l governance.Ledger, r *governance.Request) {
		for _, step := range steps {
			if !l.Assignment(step.Assignment).Live() {
				step.Assignment = governance.AssignmentID{} // there is no lock to take
			}
			r.Mend(t.position, step)
		}
	})
}

func (t *task) record(ctx context.Context, change func(governance.Ledger, *governance.Request)) error {
	return t.run.update(ctx, t.position, change, nil)
}

// beyondPlan refuses an effect that a reviewed plan did not show.
func (t *task) beyondPlan(effect, shown *governance.Effect) *governance.Problem {
	if more := effect.Beyond(shown, &t.Step); more != "" && t.request.Pinned {
		return governance.Stale(more)
	}
	return nil
}

// judge asks today's rules about the step as it has turned out. Approvals do not
// stretch to a privilege that the approved plan did not show.
func (t *task) judge(plannedPrivilege string, now time.Time) *governance.Problem {
	verdict := t.run.Rules.Rules().JudgeStep(t.request, &t.Step, t.Site.Tenant, now)
	switch {
	case plannedPrivilege == "" && t.Step.Privilege != "" && (verdict.Refusal != nil || verdict.Required > 0):
		return governance.Stale("be privileged, since " + t.Step.Privilege)
	case verdict.Refusal != nil:
		return verdict.Refusal
	case verdict.Missing > 0:
		return governance.Refuse(governance.Conflict, "", "ApprovalRequired", "The rules now ask for an approval that the request does not have. Retry it, to ask for one.")
	default:
		return nil
	}
}
