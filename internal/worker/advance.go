package worker

import (
	"fmt"
	"slices"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/governance"
	"github.com/tenantry/tenantry/internal/kinds"
)

// claim takes the request from any older job, and starts it if its turn has come.
func (r *run) claim(l governance.Ledger, request *governance.Request) {
	request.Job, request.Woken = r.job, false
	starting := request.Status == api.RequestStatusQueued
	if governance.AwaitsPerson(request.Status) || !governance.Start(l, request) {
		return
	}
	if starting {
		if outcome, stops := r.obstacle(l, request); stops {
			governance.Finish(l, request, outcome)
			return
		}
	}
	for position, step := range request.Steps() {
		progress := &request.Progress[position]
		if progress.Phase == governance.Sending {
			// Its assignment stays in doubt, as begin left it.
			t := r.newTask(l, request, position, *step)
			interrupted := t.Intent(&t.Attempt)
			interrupted.ID = progress.AzureID
			interrupted.Failure = &api.Failure{Code: "NoAnswer", Message: "The worker was interrupted, so this write may or may not have been sent."}
			recordWrite(l, request, position, progress.Correlation, interrupted)
			if a := l.Assignment(progress.Assignment); a != nil {
				governance.KeepDoubt(l, a, request, step, a.DoubtUntil)
			}
			unlock(l, request, position)
		}
		if progress.Wait.ForOperator() {
			progress.Wait = nil
		}
	}
	advance(l, request)
}

// obstacle says why a request cannot start, now that those before it have run.
func (w *Worker) obstacle(l governance.Ledger, r *governance.Request) (governance.Outcome, bool) {
	target, removal := l.Assignment(r.Plan.Target), r.Plan.Removal
	switch {
	case r.Plan.Restore && removal == nil && (!target.Live() || target.Expired(l.Now())):
		return governance.Canceled(governance.Recovery.Actor(), "Superseded", "The assignment has been removed or has expired, so there is nothing to restore."), true
	case removal != nil && removal.Hold.IsZero() && !removal.Force && !r.Plan.Restore:
		if problem := kinds.InUse(l, target, target.Users()); problem != nil {
			return governance.Failed(problem.Failure()), true
		}
	case removal != nil && r.Caller.System == "":
		if problem := governance.KeptByUsers(l, target, removal.Hold); problem != nil {
			return governance.Failed(problem.Failure()), true
		}
	}
	if removal != nil {
		l.Preload(r.Plan.After...)
		if at := slices.IndexFunc(r.Plan.After, func(id governance.AssignmentID) bool { return l.Assignment(id).Live() }); at >= 0 {
			message := fmt.Sprintf("%s must be removed first, and still stands.", l.Assignment(r.Plan.After[at]).Summary)
			return governance.Failed(&api.Failure{Code: "DependencyFailed", Message: message}), true
		}
	}
	if governance.Barred(l, r) != nil { // its first step sees to that
		return governance.Outcome{}, false
	}
	// A refusal at a later step is found now, before an earlier one has written anything.
	for position, step := range r.Plan.Steps {
		if step.Goal != governance.Present || len(step.Late) > 0 || r.Withheld(l, &step) != "" {
			continue
		}
		attempt := w.Planner.NewAttempt(l, r, position, step)
		if _, problem := attempt.Weigh(l, r); problem != nil {
			return governance.Failed(problem.Failure()), true
		}
	}
	return governance.Outcome{}, false
}

// advance moves the request on after any of its steps has: to its endings, to its end, or to a wait.
func advance(l governance.Ledger, r *governance.Request) {
	if !r.Unwound && !left(r, governance.Present) {
		unwind(l, r)
	}
	// A task can run for hours, and must not keep an expiry or a removal waiting.
	if r.Unwound && r.Plan.Removal == nil && r.Done() < len(r.Progress) && !left(r, governance.Absent) {
		governance.LeaveLines(l, r)
	}
	if r.Unwound && r.Done() == len(r.Progress) {
		done := len(r.Progress)
		if governance.UnwindLeftovers(l, r); done == len(r.Progress) {
			governance.Finish(l, r, governance.Outcome{Status: api.RequestStatusSucceeded})
			return
		}
		if r.Pinned && r.Stop == nil {
			r.Stop = new(governance.Failed(governance.Stale("also remove " + r.Step(done).Summary).Failure()))
		}
	}
	if r.Stop != nil {
		for position, step := range r.Steps() {
			// There is no point in waiting for what would change nothing that Tenantry holds.
			phase := r.Progress[position].Phase
			if (phase == governance.Verifying && step.Goal != governance.Absent) || (phase == governance.Polling && step.Goal == governance.Ran) {
				unlock(l, r, position)
			}
		}
		if governance.Stop(l, r, *r.Stop); governance.Final(r.Status) {
			return
		}
	}

	r.Waiting, r.Failure = nil, nil
	for i := range r.Progress {
		if progress := &r.Progress[i]; progress.Wait != nil && (r.Waiting == nil || progress.Wait.Until.Before(r.Waiting.Until)) {
			r.Waiting, r.Failure = new(progress.Wait.Waiting), progress.Failure
		}
	}
}

// left reports whether any step with this goal has yet to succeed.
func left(r *governance.Request, goal governance.Goal) bool {
	for position, step := range r.Steps() {
		if step.Goal == goal && r.Progress[position].Status != api.StepStatusSucceeded {
			return true
		}
	}
	return false
}

// unwind works the endings out from the holds of this moment, since the requests
// that ran in between may have changed them. What was reviewed is not widened.
func unwind(l governance.Ledger, r *governance.Request) {
	forecast := *r
	forecast.Progress = slices.Clone(r.Progress)
	governance.Unwind(l, r)
	r.Unwound = true
	for position := len(r.Plan.Steps); position < len(r.Progress); position++ {
		ending, progress := r.Step(position), &r.Progress[position]
		shown := forecast.PositionOf(ending)
		if r.Pinned && r.Stop == nil && (shown < 0 || endsLaterHold(l, r, ending, forecast.Step(shown))) {
			r.Stop = new(governance.Failed(governance.Stale("also remove " + ending.Summary).Failure()))
		}
		// Its step is held to that effect when it begins.
		if shown >= 0 && (r.Pinned || forecast.Progress[shown].Action == progress.Action) {
			progress.Effect = forecast.Progress[shown].Effect
		}
	}
}

// endsLaterHold reports whether an ending has a hold that was asked for after its plan was made.
func endsLaterHold(l governance.Ledger, r *governance.Request, ending, shown *governance.Step) bool {
	return slices.ContainsFunc(ending.Ends, func(id governance.HoldID) bool {
		return !slices.Contains(shown.Ends, id) && r.ID.Before(l.Assignment(ending.Assignment).Hold(id).Request)
	})
}

// unlock says that ARM is no longer working on a step.
func unlock(l governance.Ledger, r *governance.Request, position int) {
	progress := &r.Progress[position]
	progress.Phase, progress.Resume = "", ""
	if a := l.Assignment(progress.Assignment); a != nil && a.Lock == (governance.Lock{Request: r.ID, Step: position}) {
		a.Lock = governance.Lock{}
	}
}
