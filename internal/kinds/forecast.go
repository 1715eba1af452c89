package kinds

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/governance"
	"github.com/tenantry/tenantry/internal/params/rawjson"
)

// Forecast is what weighing a request has found.
type Forecast struct {
	// Problem says why the request cannot be weighed at all. Conflict is for the caller's eyes only if the rules allow the request.
	Problem, Conflict *governance.Problem
	// Unchanged says that it would change neither Azure nor a hold. Without a snapshot that is only likely.
	Unchanged bool
}

// Forecast completes a new request: what each step will do, what it makes privileged, what it
// leaves unneeded, and whom the request follows. Without a snapshot of Azure it goes by the ledger's
// records, and so it does for what a snapshot lacks, which then wants to be read.
func (p *Planner) Forecast(l governance.Ledger, r *governance.Request, azureSide *Snapshot) Forecast {
	follow(l, r, r.Plan.After)
	f := &forecasting{Planner: p, ledger: l, request: r, snapshot: azureSide}
	if r.Plan.Removal != nil {
		f.Problem, f.Conflict = forecastRemoval(l, r)
	} else {
		f.steps()
	}
	f.deletes()
	return f.Forecast
}

type forecasting struct {
	Forecast
	*Planner
	ledger   governance.Ledger
	request  *governance.Request
	snapshot *Snapshot
	// outputs are those that are known, and that their step will not change.
	outputs []api.Outputs
	// widens and narrows say that some step does more than take access away, and that some step takes any.
	widens, narrows bool
}

func (f *forecasting) steps() {
	l, r := f.ledger, f.request
	r.Plan.Steps, r.Progress = slices.Clone(r.Plan.Steps), make([]governance.Progress, len(r.Plan.Steps))
	f.outputs, f.Unchanged = make([]api.Outputs, len(r.Plan.Steps)), !r.Plan.AwaitsCustomer
	for position := range r.Plan.Steps {
		planned := &r.Plan.Steps[position]
		follow(l, r, planned.Uses)
		f.Conflict = f.Conflict.Join(beingRemoved(l, planned.Uses))
		r.Progress[position] = governance.Progress{Status: api.StepStatusPending, Assignment: planned.Assignment}
		f.Unchanged = f.step(position) && f.Unchanged
	}
	governance.Foresee(l, r)
	keepShared(r)
	f.Unchanged = f.Unchanged && len(r.Endings)+len(r.Follows) == 0 && f.Conflict == nil && !r.Plan.Restore
	f.narrows = f.narrows || slices.ContainsFunc(r.Endings, func(ending governance.Step) bool { return ending.EndsAccess() && !ending.Derived })
	if r.Narrows = f.narrows && !f.widens && !r.IsRepair() && !r.UndoesOffboarding(l); r.Narrows {
		noteOthersInLine(l, r)
	}
}

// step forecasts one of the plan's own steps, and reports whether it leaves everything as it is.
func (f *forecasting) step(position int) (unchanged bool) {
	l, r := f.ledger, f.request
	planned, progress := &r.Plan.Steps[position], &r.Progress[position]
	switch {
	case planned.Goal == governance.Ran:
		progress.Action, f.widens = api.ActionRun, true
		return false
	case r.Skips(l, planned):
		progress.Action = api.ActionNone
		return false
	}
	step, err := f.bind(r.ID, *planned, func(earlier int) api.Outputs { return f.outputs[earlier] })
	unbound := err != nil
	if unbound && planned.Name == "" {
		f.widens = true
		progress.Effect = governance.Effect{Action: api.ActionCreate, Adopts: r.Plan.Adopt && !planned.NewIdentity, Unbound: true}
		return false
	} else if unbound {
		step = *planned
	}
	if progress.Withheld = r.Withheld(l, &step); progress.Withheld != "" {
		progress.Action, progress.Assignment = api.ActionNone, governance.AssignmentID{}
		return true
	}
	f.warnOfEnds(&step)

	attempt := f.NewAttempt(l, r, position, step)
	a := l.Assignment(step.Assignment)
	effect, refusal := attempt.Weigh(l, r)
	// With others in line the assignment may be different by this request's turn, when the worker decides.
	settled := a == nil || len(a.Line) == 0
	if !settled {
		refusal = nil
	}
	progress.Assignment, progress.Effect = step.Assignment, effect
	if !bytes.Equal(attempt.Step.Body, step.Body) {
		progress.Bound = attempt.Step.Body
	}
	if a.Live() {
		progress.AzureID = a.AzureID
	}
	switch have, read := f.snapshot.lookUp(&attempt); {
	case !settled && f.afterEarlier(position, &attempt):
	case read:
		if problem := f.fromAzure(position, &attempt, have); !f.changedEarlier(&attempt.Before) {
			refusal = cmp.Or(refusal, problem)
		}
	default:
		f.fromRecord(position, &attempt)
	}
	if refusal != nil {
		f.Conflict = f.Conflict.Join(refusal.Under("/" + string(r.Kind)))
	}
	progress.Unbound = unbound
	f.widens, f.narrows = f.widens || attempt.Widens, f.narrows || attempt.Narrows
	planned.Privilege, planned.Others, planned.Drops = attempt.Step.Privilege, attempt.Step.Others, attempt.Step.Drops
	if planned.Revives = attempt.Step.Revives; planned.Revives.Outlasts(r.Plan.Term, l.Now()) {
		r.Plan.Warnings = append(r.Plan.Warnings, fmt.Sprintf("%s %s.", step.Summary, planned.Revives.Revival()))
	}

	sameRecord := effect.Action == api.ActionNone && (attempt.Step.Spec == nil || rawjson.Equal(attempt.Step.Spec, a.Spec))
	return sameRecord && settled && progress.Action == api.ActionNone && !progress.Adopts && !a.InDoubt() &&
		a.Status == api.AssignmentStatusActive && governance.HoldsStand(l, a, r, &step)
}

// fromAzure forecasts a step as its run would decide it.
func (f *forecasting) fromAzure(position int, a *Attempt, have json.RawMessage) *governance.Problem {
	progress := &f.request.Progress[position]
	d := a.Decide(a, have)
	if have == nil {
		d.problem = f.missingScope(&a.Step)
	} else if !a.outputsChange(d.differences) {
		f.outputs[position] = a.Learn(new(a.Step.Object), have)
	}
	// A read that may lag shows nothing to change, so the record says what does.
	if d.Action == api.ActionUpdate && len(d.Changes) == 0 {
		d.Changes = progress.Changes
	}
	d.Term, f.widens = progress.Term, f.widens || d.Widens()
	progress.Effect, progress.Origin, progress.AzureID = d.Effect, d.Origin, AzureID(have)
	a.Step.Privilege, a.Step.Drops = cmp.Or(a.Step.Privilege, d.Privilege), cmp.Or(d.Drops, a.Step.Drops)
	a.Step.Revives = d.Revives
	// The record is to be brought up to date, although Azure is as it should be.
	if have != nil && (d.Origin != a.Before.Origin || !strings.EqualFold(AzureID(have), a.Before.AzureID)) {
		f.Unchanged = false
	}
	return d.problem
}

func (f *forecasting) fromRecord(position int, a *Attempt) {
	r, progress := f.request, &f.request.Progress[position]
	if f.snapshot != nil && !a.Virtual() {
		f.Unchanged = false
		// A subscription that is about to be delegated cannot be read yet, which needs no telling.
		if !r.Plan.AwaitsCustomer && len(r.Plan.After) == 0 {
			f.warnUnread(a)
		}
	}
	if !a.Before.Live() {
		return
	}
	if a.Before.Status == api.AssignmentStatusDrifted && !a.Virtual() {
		progress.Action = api.ActionUpdate
	}
	if !a.outputsChange(a.Changes(a.Step.Body, a.Before.Body)) {
		f.outputs[position] = a.Before.Outputs
	}
}

// warnOfEnds says if the step ends sooner than was asked, with something that it is built on.
func (f *forecasting) warnOfEnds(step *governance.Step) {
	l, r := f.ledger, f.request
	for _, id := range step.Uses {
		used := l.Assignment(id)
		if used == nil {
			continue
		}
		end := used.ExpiresAt()
		if latest := used.Latest(); !used.Live() && len(latest) > 0 {
			end = l.Request(latest[0]).Plan.Term.End(l.Now())
		}
		if asked := r.Plan.Term.End(l.Now()); !end.IsZero() && !r.Plan.Restore && (asked.IsZero() || !asked.Before(end)) {
			r.Plan.Warnings = append(r.Plan.Warnings, fmt.Sprintf("%s needs %s, and so ends with it, at about %s.", step.Summary, used.Summary, end.Format(time.RFC3339)))
		}
	}
}

func (f *forecasting) warnUnread(a *Attempt) {
	if cause := f.snapshot.failures[a.Step.Assignment]; cause != nil {
		warning := fmt.Sprintf("%s could not be read from Azure, so its step goes by Tenantry's records: %v", a.Step.Summary, cause)
		f.request.Plan.Warnings = append(f.request.Plan.Warnings, warning)
	}
}

// changedEarlier reports whether a request in line may change what Azure has, or whose it is. One that only ends a hold does not.
func (f *forecasting) changedEarlier(a *governance.Assignment) bool {
	for _, id := range a.Line {
		earlier := f.ledger.Request(id)
		for at, step := range earlier.Steps() {
			if progress := &earlier.Progress[at]; progress.Assignment == a.ID && (step.Goal != governance.Absent || progress.Action != api.ActionNone) {
				return true
			}
		}
	}
	return false
}

// afterEarlier forecasts a step from what the last request in line will leave, and reports whether that is known.
func (f *forecasting) afterEarlier(position int, a *Attempt) bool {
	earlier, progress := f.ledger.Request(a.Before.Line[len(a.Before.Line)-1]), &f.request.Progress[position]
	for at, step := range earlier.Steps() {
		switch {
		case earlier.Progress[at].Assignment != a.Step.Assignment:
		case earlier.Progress[at].Action == api.ActionDelete:
			progress.Effect, progress.AzureID = governance.Effect{Action: api.ActionCreate}, ""
			return true
		case step.Goal == governance.Present && len(step.Late) == 0:
			term := progress.Term
			progress.Effect = a.effectOn(step.Body)
			progress.Term = term
			f.refuseWithinBatch(a, earlier, step)
			if earlier.Progress[at].Action == api.ActionNone && progress.Action == api.ActionNone {
				f.outputs[position] = a.Before.Outputs
			}
			return true
		}
	}
	return false
}

// refuseWithinBatch refuses a change that the hold of an earlier request in the same batch would keep from running.
func (f *forecasting) refuseWithinBatch(a *Attempt, earlier *governance.Request, step *governance.Step) {
	now := f.ledger.Now()
	if !earlier.CreatedAt.Equal(now) || !a.Substantial(a.Changes(a.Step.Body, step.Body)) {
		return
	}
	hold := governance.Hold{Request: earlier.ID, HeldBy: step.Holder, Prerequisite: step.Prerequisite, ExpiresAt: earlier.Plan.Term.End(now)}
	if refusal := governance.Keeper(&governance.Assignment{Object: step.Object, Holds: []governance.Hold{hold}}, f.request, &a.Step, true, now); refusal != nil {
		f.Conflict = f.Conflict.Join(refusal.Under("/" + string(f.request.Kind)))
	}
}

func (a *Attempt) outputsChange(differences []api.Difference) bool {
	return slices.ContainsFunc(differences, func(d api.Difference) bool { return a.field(d.Field).givesOutputs })
}

// missingScope refuses a step at a scope that does not exist, unless a blueprint is about to make its resource group.
func (f *forecasting) missingScope(step *governance.Step) *governance.Problem {
	if !f.snapshot.missingScopes[step.Scope.Key()] {
		return nil
	}
	group := governance.AssignmentIDFor(f.request.ID.Tenant, step.Scope.ResourceGroup().Key())
	coming := f.ledger.Assignment(group)
	inPlan := slices.ContainsFunc(f.request.Plan.Steps, func(other governance.Step) bool { return other.Assignment == group })
	if inPlan || (coming != nil && len(coming.Latest()) > 0) {
		return nil
	}
	return governance.Refuse(governance.Invalid, "/scope", "ScopeNotFound", "Azure has no %s. Check its name, or create it first.", step.Scope)
}

// deletes reads what the request's endings would delete.
func (f *forecasting) deletes() {
	r := f.request
	for position, step := range r.Steps() {
		progress := &r.Progress[position]
		if f.snapshot == nil || progress.Action != api.ActionDelete {
			continue
		}
		attempt := f.NewAttempt(f.ledger, r, position, *step)
		attempt.Step.Object = attempt.Before.Object
		if have, read := f.snapshot.lookUp(&attempt); read && len(attempt.Before.Line) == 0 {
			progress.Effect = attempt.decideRemoval(have)
		} else {
			f.warnUnread(&attempt)
		}
	}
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
