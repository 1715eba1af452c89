package worker

import (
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
}

func (r *run) newTask(l governance.Ledger, request *governance.Request, position int, step governance.Step) *task {
	t := &task{run: r, request: request, position: position}
	t.Attempt = kinds.Attempt{
		Resource: kinds.ResourceOf(step.Resource), Planner: r.Planner, Plan: &request.Plan, Step: step, Runner: t,
		Site: kinds.Site{Azure: r.Planner.Azure, Tenant: l.Tenant(r.id.Tenant)},
	}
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
	result := t.Act(azure.SendBy(azure.WithCorrelation(ctx, t.Progress.Correlation), sendBy))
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
	if request.Stop != nil && progress.Phase == "" {
		return nil
	}
	if progress.Phase == "" && request.Skips(l, request.Step(position)) {
		*progress = governance.Progress{Status: api.StepStatusSucceeded, Action: api.ActionNone}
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
		if t.Progress = *progress; a != nil {
			t.Before = *a
			_, _ = kinds.Reconcile(a, request, &t.Step, l.Now()) // only for the content; it was weighed when the step began
		}
		return t
	}

	if hindrance := t.hindrance(l, a); hindrance != nil {
		if t.wait(l, request, *hindrance); hindrance.reason == governance.WaitPaused {
			governance.Yield(l, request)
		}
		return nil
	}
	if step.Goal == governance.Present {
		a = governance.Track(l, &t.Step)
	}
	if progress.Assignment = step.Assignment; len(step.Late) > 0 {
		progress.Bound = step.Body
	}
	if a != nil {
		t.Before = *a
	}
	if failure := t.refusal(l, a); failure != nil {
		fail(l, request, position, failure)
		return nil
	}
	if result, done := t.WithoutAzure(step.Goal == governance.Absent && a.Deletes(request, step.Ends)); done {
		t.conclude(l, request, result)
		return nil
	}

	progress.Status, progress.Phase, progress.Correlation, progress.AzureID = api.StepStatusRunning, governance.Sending, uuid.NewString(), t.Intent(&t.Attempt).ID
	if a != nil {
		t.doubt = l.Now().Add(r.Doubt)
		a.Lock, a.DoubtUntil = governance.Lock{Request: r.id, Step: position}, t.doubt
	}
	t.Progress = *progress
	return t
}

// hindrance returns what the step must wait for before it may begin, or nil.
func (t *task) hindrance(l governance.Ledger, a *governance.Assignment) *delay {
	switch {
	case l.Installation().Halted:
		return &delay{reason: governance.WaitHalted, detail: "The database was restored. Nothing is written until an operator resumes.", after: pausedRecheck}
	case t.request.Plan.Removal == nil && governance.Paused(l, t.request):
		return &delay{reason: governance.WaitPaused, detail: "Grants are paused until an operator resumes them.", after: pausedRecheck}
	case a != nil && a.Lock != (governance.Lock{}):
		return &delay{reason: governance.WaitEarlierRequest, detail: fmt.Sprintf("Azure is working on this for %s.", a.Lock.Request)}
	default:
		return nil
	}
}

// refusal returns why the step may not run as things are now, or nil.
func (t *task) refusal(l governance.Ledger, a *governance.Assignment) *api.Failure {
	r, step := t.request, &t.Step
	planned := step.Privilege
	switch step.Goal {
	case governance.Present:
		if end := r.Plan.Term.Until; !end.IsZero() && !end.After(l.Now()) {
			return &api.Failure{Code: "Expired", Message: "The request's expiresAt passed before it could run."}
		}
		if !step.Holder.IsZero() && !step.Prerequisite && !l.Assignment(step.Holder).Live() {
			return planStale("what " + step.Summary + " was for has been removed")
		}
		changes, problem := kinds.Reconcile(a, r, step, l.Now())
		if problem != nil {
			return problem.Failure()
		}
		r.Progress[t.position].Changes = changes
	case governance.Absent:
		if !a.Outlives(step.Ends) && hasDependants(l, a) {
			return planStale("other things now depend on " + step.Summary)
		}
	}
	return t.judge(planned, l.Now())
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

// judge asks today's rules about the step as it has turned out. Approvals do not
// stretch to a privilege that the approved plan did not show.
func (t *task) judge(plannedPrivilege string, now time.Time) *api.Failure {
	verdict := t.run.Rules.Rules().JudgeStep(t.request, &t.Step, t.Site.Tenant, now)
	switch {
	case plannedPrivilege == "" && t.Step.Privilege != "" && (verdict.Refusal != nil || verdict.Required > 0):
		return planStale(t.Step.Privilege)
	case verdict.Refusal != nil:
		return verdict.Refusal.Failure()
	case verdict.Missing > 0:
		return &api.Failure{Code: "ApprovalRequired", Message: "The rules now ask for an approval that the request does not have. Retry it, to ask for one."}
	default:
		return nil
	}
}

// Permit implements kinds.Runner.
func (t *task) Permit(privilege string) error {
	t.Step.Privilege = privilege
	if failure := t.judge("", time.Now()); failure != nil {
		return governance.Refuse(governance.Conflict, "", failure.Code, "%s", failure.Message)
	}
	return nil
}

// Follow implements kinds.Runner.
func (t *task) Follow(ctx context.Context, steps []governance.Step) error {
	return t.run.update(ctx, t.position, func(l governance.Ledger, r *governance.Request) {
		for _, step := range steps {
			if !l.Assignment(step.Assignment).Live() {
				step.Assignment = governance.AssignmentID{} // there is no lock to take
			}
			r.Mend(t.position, step)
		}
	}, nil)
}
