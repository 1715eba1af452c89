package worker

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/google/uuid"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/azure"
	"github.com/tenantry/tenantry/internal/governance"
	"github.com/tenantry/tenantry/internal/kinds"
)

const (
	// sendWithin is how long after it is recorded a write may still leave. With the
	// minute that ARM may take to apply it, that is well inside the time of doubt.
	sendWithin = 30 * time.Second
	// pausedRecheck is a safety net: resuming wakes the requests that wait.
	pausedRecheck = 5 * time.Minute
)

// task is one try at one step of the run's request.
type task struct {
	kinds.Attempt
	run      *run
	request  *governance.Request
	position int
	// doubt is what begin set DoubtUntil to, if it did.
	doubt time.Time
	// mayHaveWritten says that an earlier try at the step may have landed.
	mayHaveWritten bool
}

func (r *run) newTask(l governance.Ledger, request *governance.Request, position int, step governance.Step) *task {
	t := &task{Attempt: r.Planner.NewAttempt(l, request, position, step), run: r, request: request, position: position}
	t.Runner = t
	return t
}

// attempt tries a step once: it records what it is about to do, calls ARM, and records what came of that.
func (r *run) attempt(ctx context.Context, position int) error {
	sendBy := time.Now().Add(sendWithin)
	var t *task
	err := r.update(ctx, position, func(l governance.Ledger, request *governance.Request) {
		t = r.begin(l, request, position)
		advance(l, request)
	}, func(governance.Ledger, *governance.Request) { t = nil })
	if err != nil || t == nil {
		return err
	}

	ctx, span := r.tracer.Start(ctx, string(t.Step.Goal)+" "+string(t.Step.Resource), trace.WithAttributes(attribute.Int("tenantry.step", position)))
	defer span.End()
	result := t.act(azure.SendBy(azure.WithCorrelation(ctx, t.Progress.Correlation), sendBy))
	if result.Err == nil {
		r.noteSubscription(ctx, t.Subscription)
	}
	return r.update(ctx, position, func(l governance.Ledger, request *governance.Request) {
		t.conclude(l, request, result)
		advance(l, request)
	}, t.confess)
}

// begin decides under the assignment's lock whether the step needs ARM. If it
// does, the write is recorded before it is sent. If not, it returns nil.
func (r *run) begin(l governance.Ledger, request *governance.Request, position int) *task {
	progress := &request.Progress[position]
	if progress.Phase == "" && (request.Stop != nil || progress.Status == api.StepStatusSucceeded || stopIfBarred(l, request)) {
		return nil
	}
	if progress.Phase == "" && request.Skips(l, request.Step(position)) {
		*progress = governance.Skipped("")
		return nil
	}
	step, err := r.Planner.Bind(request, position)
	if err != nil {
		fail(l, request, position, &api.Failure{Code: "LateValueInvalid", Message: fmt.Sprintf("A value from an earlier step cannot be used: %v.", err)})
		return nil
	}
	t := r.newTask(l, request, position, step)
	a := l.Assignment(step.Assignment)
	if progress.Phase != "" {
		if step.Goal == governance.Present {
			_, _ = t.Weigh(l, request) // only for the content; it was weighed when the step began
		}
		return t
	}

	if warning := request.Withheld(l, &step); warning != "" {
		*progress = governance.Skipped(warning)
		return nil
	}
	if end := request.Plan.Term.Until; step.Goal == governance.Present && !end.IsZero() && !end.After(l.Now()) && !t.recordsTerm() {
		fail(l, request, position, &api.Failure{Code: "Expired", Message: "The request's expiresAt passed before it could run."})
		return nil
	}
	if hindrance := t.hindrance(l, a); hindrance != nil {
		t.wait(l, request, *hindrance)
		return nil
	}
	if step.Goal == governance.Present {
		a = governance.Track(l, &t.Step)
	}
	if progress.Assignment = step.Assignment; a != nil {
		if t.Before = *a; a.Unanswered != nil {
			t.Before.Unanswered = new(*a.Unanswered)
		}
	}
	failure := t.refusal(l, a)
	if progress.Bound = nil; !bytes.Equal(t.Step.Body, request.Step(position).Body) {
		progress.Bound = t.Step.Body
	}
	if failure != nil {
		fail(l, request, position, failure)
		return nil
	}
	if request.Narrows && t.Widens {
		request.Narrows = false // and so it begins again, as a grant
		return nil
	}
	if result, done := t.WithoutAzure(step.Goal == governance.Absent && a.Deletes(request, step.Ends)); done {
		t.conclude(l, request, result)
		return nil
	}

	t.mayHaveWritten = progress.Correlation != "" && t.Before.InDoubt()
	progress.Status, progress.Phase, progress.Correlation, progress.AzureID = api.StepStatusRunning, governance.Sending, uuid.NewString(), t.Intent(&t.Attempt).ID
	if a != nil {
		t.doubt = l.Now().Add(r.Doubt)
		a.Lock = governance.Lock{Request: r.id, Step: position}
		governance.CastDoubt(l, a, request, &t.Step, t.doubt)
	}
	t.Progress = *progress
	return t
}

// stopIfBarred ends a request that an offboarding has overtaken, and reports whether it did.
func stopIfBarred(l governance.Ledger, r *governance.Request) bool {
	barred := governance.Barred(l, r)
	if barred != nil {
		governance.StopBarred(r, barred)
	}
	return barred != nil
}

// recordsTerm reports whether the step only gives an end to what the customer has deployed. That access
// stands whatever Tenantry does, and without the step's hold nothing would take it back.
func (t *task) recordsTerm() bool {
	plan := &t.request.Plan
	return plan.AwaitsCustomer && plan.Term.Timed() && t.Step.Goal == governance.Present && t.WrittenByCustomer(t.Site)
}

// hindrance returns what the step must wait for before it may begin, or nil.
func (t *task) hindrance(l governance.Ledger, a *governance.Assignment) *delay {
	recheck := pausedRecheck
	if end := t.request.Plan.Term.Until; end.After(l.Now()) {
		recheck = min(recheck, end.Sub(l.Now()))
	}
	switch grants := !t.request.TakesAway() && !t.recordsTerm(); {
	case l.Installation().Halted:
		return &delay{reason: governance.WaitHalted, detail: "The database was restored. Nothing is written until an operator resumes.", after: recheck}
	case grants && l.Tenant(t.request.ID.Tenant).Halted:
		return &delay{reason: governance.WaitHalted, detail: "The database seems to have been restored. Nothing is granted in this tenant until an operator resumes it.", after: recheck}
	case grants && governance.Paused(l, t.request):
		return &delay{reason: governance.WaitPaused, detail: "Grants are paused until an operator resumes them.", after: recheck}
	case a != nil && a.Lock != (governance.Lock{}):
		return &delay{reason: governance.WaitEarlierRequest, detail: fmt.Sprintf("Azure is working on this for %s.", a.Lock.Request)}
	default:
		return nil
	}
}

// refusal weighs the step against the ledger as it is now, and returns why it may not run, or nil.
func (t *task) refusal(l governance.Ledger, a *governance.Assignment) *api.Failure {
	planned := t.Step.Privilege
	var problem *governance.Problem
	switch t.Step.Goal {
	case governance.Present:
		problem = t.weighPresent(l)
	case governance.Absent:
		problem = t.weighAbsent(l, a)
	}
	if problem == nil {
		problem = t.judge(planned, l.Now())
	}
	if problem != nil {
		return problem.Failure()
	}
	if planned == "" {
		t.request.Progress[t.position].Privilege = t.Step.Privilege
	}
	return nil
}

func (t *task) weighPresent(l governance.Ledger) *governance.Problem {
	r, step, progress := t.request, &t.Step, &t.request.Progress[t.position]
	if !step.Holder.IsZero() && !step.Prerequisite && !l.Assignment(step.Holder).Live() {
		return governance.Stale("make " + step.Summary + " for something that has been removed")
	}
	effect, problem := t.Weigh(l, r)
	if problem != nil {
		return problem
	}
	// What Azure has decides the rest, in Permit.
	if !t.Virtual() {
		effect = governance.Effect{Action: api.ActionNone, Term: effect.Term}
	}
	if problem := t.beyondPlan(&effect, &progress.Effect); problem != nil {
		return problem
	}
	if progress.Term = effect.Term; t.Virtual() {
		progress.Effect = effect
	}
	return nil
}

func (t *task) weighAbsent(l governance.Ledger, a *governance.Assignment) *governance.Problem {
	step, progress := &t.Step, &t.request.Progress[t.position]
	if !a.Outlives(step.Ends) && hasDependants(l, a) {
		return governance.Stale("remove " + step.Summary + ", on which other things have come to depend")
	}
	step.Privilege = cmp.Or(step.Privilege, a.PrivilegeOfRemoval(step.Ends))
	if !a.Deletes(t.request, step.Ends) || t.Shared() || progress.Gone || (step.Auxiliary && t.WrittenByCustomer(t.Site)) {
		return nil
	}
	return t.beyondPlan(&governance.Effect{Action: api.ActionDelete}, &progress.Effect)
}

func hasDependants(l governance.Ledger, a *governance.Assignment) bool {
	l.Preload(a.Parts...)
	for _, id := range a.Parts {
		if !l.Assignment(id).HoldBy(a.ID).Prerequisite {
			return true
		}
	}
	return false
}
