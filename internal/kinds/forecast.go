package kinds

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/governance"
)

// Forecast completes a new request from what the ledger holds: what each step is
// expected to do, what it makes privileged, what it leaves unneeded, and whom the
// request follows. It returns a problem if the request cannot be weighed at all,
// and otherwise any conflict, which is for the caller's eyes only if the rules allow it.
func (p *Planner) Forecast(l governance.Ledger, r *governance.Request) (problem, conflict *governance.Problem) {
	follow(l, r, r.Plan.After)
	if r.Plan.Removal != nil {
		return forecastRemoval(l, r)
	}
	r.Plan.Steps, r.Progress = slices.Clone(r.Plan.Steps), make([]governance.Progress, len(r.Plan.Steps))
	// Outputs that are known, and that their step will not change.
	outputs := make([]api.Outputs, len(r.Plan.Steps))
	for i := range r.Plan.Steps {
		planned, progress := &r.Plan.Steps[i], &r.Progress[i]
		follow(l, r, planned.Uses)
		conflict = conflict.Join(beingRemoved(l, planned.Uses))
		*progress = governance.Progress{Status: api.StepStatusPending, Action: api.ActionCreate, Assignment: planned.Assignment}
		if planned.Goal == governance.Ran {
			progress.Action = api.ActionRun
			continue
		}
		if r.Skips(l, planned) {
			progress.Action = api.ActionNone
			continue
		}
		step, err := p.bind(r.ID, *planned, func(position int) api.Outputs { return outputs[position] })
		if err != nil { // it waits for a late value
			if l.Assignment(planned.Assignment).Live() {
				progress.Action = api.ActionUpdate
			}
			continue
		}
		progress.Assignment = step.Assignment
		a := l.Assignment(step.Assignment)
		if !a.Live() {
			continue
		}

		changes, refusal := Reconcile(a, r, &step, l.Now())
		// With others in line the assignment may be different by this request's turn, when the worker decides.
		if refusal != nil && len(a.Line) == 0 {
			conflict = conflict.Join(refusal.Under("/" + string(r.Kind)))
		}
		planned.Privilege = step.Privilege
		progress.AzureID, progress.Changes, progress.Action = a.AzureID, changes, api.ActionNone
		if len(changes) > 0 || a.Status == api.AssignmentStatusDrifted {
			progress.Action = api.ActionUpdate
		}
		if !slices.ContainsFunc(changes, func(d api.Difference) bool { return d.Field == "identity" }) {
			outputs[i] = a.Outputs
		}
	}
	governance.Unwind(l, r)
	keepShared(r)
	return nil, conflict
}

// follow makes r run after the unfinished requests for things that it builds on.
func follow(l governance.Ledger, r *governance.Request, used []governance.AssignmentID) {
	l.Preload(used...)
	for _, id := range used {
		own := slices.ContainsFunc(r.Plan.Steps, func(step governance.Step) bool { return step.Assignment == id })
		if a := l.Assignment(id); a != nil && !own {
			r.Follows = append(r.Follows, a.Latest()...)
		}
	}
}

// beingRemoved refuses to build on what an earlier request is going to delete.
func beingRemoved(l governance.Ledger, used []governance.AssignmentID) *governance.Problem {
	for _, id := range used {
		if a := l.Assignment(id); a != nil && len(a.Latest()) > 0 {
			last := l.Request(a.Latest()[0])
			if removal := last.Plan.Removal; removal != nil && last.Plan.Target == id && removal.Hold.IsZero() && !removal.Release && a.Ours() {
				return governance.Refuse(governance.Conflict, "", "BeingRemoved", "%s is needed here, and the request %s is removing it. Cancel that, or ask for it again first.", a.Summary, last.ID)
			}
		}
	}
	return nil
}

// Reconcile weighs a Present step against its assignment as that stands. It
// returns what the step changes, and makes it privileged if that weakens
// something. Where holds keep the content and the step differs only
// cosmetically, the step takes on the content that is there.
func Reconcile(a *governance.Assignment, r *governance.Request, step *governance.Step, now time.Time) ([]api.Difference, *governance.Problem) {
	if !a.Live() {
		return nil, nil
	}
	resource := ResourceOf(step.Resource)
	changes := resource.Changes(step.Body, a.Body)
	refusal := governance.Keeper(a, r, step, len(changes) > 0, now)
	if refusal != nil && len(changes) > 0 && !resource.Substantial(changes) {
		step.Body, step.Spec, changes = a.Body, a.Spec, nil
		refusal = governance.Keeper(a, r, step, false, now)
	}
	if step.Privilege == "" {
		step.Privilege = resource.Weakens(changes)
	}
	if fixed := resource.Immutable(changes); refusal == nil && fixed != nil {
		refusal = ImmutableRefusal(step, fixed)
	}
	return changes, refusal
}

// ImmutableRefusal refuses a change that ARM cannot make in place.
func ImmutableRefusal(step *governance.Step, fixed *api.Difference) *governance.Problem {
	return governance.Refuse(governance.Conflict, "/"+fixed.Field, "Immutable",
		"Azure cannot change the %s of %s, which is %s. Keep it, use another name, or remove the assignment first.", fixed.Field, step.Summary, fixed.Actual)
}

// Bind returns a request's step with its late values filled in from the steps before it.
func (p *Planner) Bind(r *governance.Request, position int) (governance.Step, error) {
	return p.bind(r.ID, *r.Step(position), func(earlier int) api.Outputs { return r.Progress[earlier].Outputs })
}

func (p *Planner) bind(request governance.RequestID, step governance.Step, outputsOf func(int) api.Outputs) (governance.Step, error) {
	for _, late := range step.Late {
		value := outputsOf(late.Step)[late.Output]
		if late.Expression != nil {
			var err error
			if value, err = evaluateLate(late.Expression, outputsOf); err != nil {
				return step, err
			}
		}
		if value == nil {
			return step, fmt.Errorf("step %d gave no %s", late.Step, late.Output)
		}
		step.Body = setMember(step.Body, strings.Split(late.Pointer, "/")[1:], value)
	}
	if identify := ResourceOf(step.Resource).identify; step.Name == "" && identify != nil {
		if err := identify(p, request, &step); err != nil {
			return step, err
		}
	}
	return step, nil
}

var pointerUnescapes = strings.NewReplacer("~1", "/", "~0", "~")

// setMember returns object with the value at a path of JSON pointer tokens.
func setMember(object json.RawMessage, path []string, value json.RawMessage) json.RawMessage {
	if len(path) == 0 {
		return value
	}
	all, key := membersOf(object), pointerUnescapes.Replace(path[0])
	all[key] = setMember(all[key], path[1:], value)
	return encode(all)
}
