package worker

import (
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/azure"
	"github.com/tenantry/tenantry/internal/governance"
	"github.com/tenantry/tenantry/internal/kinds"
)

const (
	// A wait grows with how long its cause has lasted, between these bounds.
	shortestWait = 200 * time.Millisecond
	longestWait  = 30 * time.Second
	// longestRemovalWait is shorter, because access stands meanwhile.
	longestRemovalWait = 10 * time.Second

	waitOperation = "OperationRunning"
	waitLaterRead = "WriteInDoubt"
	// operationPatience is how long an operation may run, unless its resource says otherwise.
	operationPatience = time.Hour
)

// conclude records what came of the task.
func (t *task) conclude(l governance.Ledger, r *governance.Request, res kinds.Result) {
	progress, a := &r.Progress[t.position], l.Assignment(t.Step.Assignment)
	if progress.Status != api.StepStatusPending && progress.Status != api.StepStatusRunning {
		return
	}
	t.account(l, r, a)
	if t.Progress.Phase == governance.Sending {
		progress.Effect, progress.Privilege = t.Progress.Effect, t.Progress.Privilege
	}
	if !readsAgain(progress) {
		progress.Action, progress.Origin = cmp.Or(res.Action, progress.Action), cmp.Or(res.Origin, progress.Origin)
	}
	if progress.Action == api.ActionNone {
		progress.Changes = nil
	}
	if t.Step.Goal == governance.Ran {
		progress.Action = api.ActionRun
	}
	if progress.Phase, progress.Resume = res.Phase, res.Resume; res.Phase == "" {
		// Once the hold is taken, waiting for the step's effect keeps no other step out.
		unlock(l, r, t.position)
	}
	if res.Outputs != nil {
		progress.Outputs = res.Outputs
	}

	switch {
	case errors.Is(res.Err, errWidens):
		r.Narrows = false
		return
	case res.Err != nil:
		t.setBack(l, r, res)
		return
	case res.Phase == governance.Polling:
		patience := cmp.Or(res.Patience, operationPatience)
		t.wait(l, r, delay{reason: waitOperation, detail: "Azure is working on it.", atMost: res.RetryAfter, patience: patience})
		return
	case t.Step.Goal == governance.Absent:
		if t.end(l, r, a, res); t.awaitsLaterRead(l, r, a, res) {
			return
		}
	case t.Progress.Phase != governance.Verifying:
		if t.establish(l, r, a, res); res.AwaitsEffect {
			progress.Phase, progress.Wait = governance.Verifying, nil
			return
		}
	}
	progress.Status, progress.Wait, progress.Failure = api.StepStatusSucceeded, nil, nil
}

// account records the task's writes, and lifts the doubt that begin cast if all were answered.
func (t *task) account(l governance.Ledger, r *governance.Request, a *governance.Assignment) {
	for _, sent := range t.Writes {
		recordWrite(l, r, t.position, t.Progress.Correlation, sent)
		// What was let go is gone or taken over, unless Azure refused the write.
		if a != nil && t.Step.Goal == governance.Present && (sent.Failure == nil || sent.Unknown) {
			a.Left = false
		}
	}
	switch {
	case a == nil:
	case slices.ContainsFunc(t.Writes, func(sent kinds.Write) bool { return sent.Unknown }):
		t.mayHaveLanded(l, r, a)
	case t.doubt.IsZero() || !a.DoubtUntil.Equal(t.doubt):
	case t.Before.InDoubt():
		a.DoubtUntil, a.Unanswered = t.Before.DoubtUntil, t.Before.Unanswered
	default:
		governance.EndDoubt(l, a)
	}
}

// awaitsLaterRead keeps a delete from succeeding while an earlier write that got no answer may still bring the object back.
func (t *task) awaitsLaterRead(l governance.Ledger, r *governance.Request, a *governance.Assignment, res kinds.Result) bool {
	// A recovery is itself followed by another read.
	if !res.Deleted || !a.MayStand() || r.Caller.System == governance.Recovery.System || r.ID.Before(a.Unanswered.Request) {
		return false
	}
	if began := t.doubt.Add(-t.run.Doubt); !began.Before(a.Unanswered.Until) {
		governance.EndUnanswered(l, a)
		return false
	}
	r.Progress[t.position].Status = api.StepStatusRunning
	// A later request need not wait for the read, unless steps are left that would take away what it builds on.
	if r.Done() == len(r.Progress)-1 {
		governance.LeaveLines(l, r)
	}
	t.wait(l, r, delay{
		reason: waitLaterRead, after: max(a.Unanswered.Until.Sub(l.Now()), shortestWait),
		detail: "It has been deleted. An earlier write got no answer and may still land, so Azure is read once more.",
	})
	return true
}

func readsAgain(progress *governance.Progress) bool {
	return progress.Wait != nil && !progress.Wait.Since[waitLaterRead].IsZero()
}

// confess is all that a task may do once it has lost its request: say what it
// sent, so that the assignment is read again and put right.
func (t *task) confess(l governance.Ledger, r *governance.Request) {
	for _, sent := range t.Writes {
		recordWrite(l, r, t.position, t.Progress.Correlation, sent)
		if a := l.Assignment(t.Step.Assignment); a != nil {
			t.mayHaveLanded(l, r, a)
		}
	}
}

// mayHaveLanded casts doubt anew, for a write whose outcome will not be learned.
func (t *task) mayHaveLanded(l governance.Ledger, r *governance.Request, a *governance.Assignment) {
	governance.KeepDoubt(l, a, r, &t.Step, l.Now().Add(t.run.Doubt))
}

func recordWrite(l governance.Ledger, r *governance.Request, position int, correlation string, sent kinds.Write) {
	event := r.Event(governance.AzureWritten)
	data := &event.Data
	data.Method, data.AzureID, data.CorrelationID, data.Error = sent.Method, sent.ID, correlation, sent.Failure
	if position < len(r.Progress) {
		data.AssignmentID, data.Summary = r.Progress[position].Assignment.String(), r.Step(position).Summary
	}
	l.Record(event)
}

// establish records that the step's object is there, and takes the step's hold on it.
func (t *task) establish(l governance.Ledger, r *governance.Request, a *governance.Assignment, res kinds.Result) {
	progress, object := &r.Progress[t.position], t.Step.Object
	progress.Outputs = t.Learn(&object, res.Object)
	progress.AzureID = cmp.Or(res.AzureID, progress.AzureID)
	// A Ran step names an assignment only to have its lock.
	if a == nil || t.Step.Goal == governance.Ran {
		return
	}
	if object.Spec == nil {
		object.Spec = t.Spec(object.Scope, object.Name, object.Body)
	}
	wasLive := a.Live()
	newContent := !wasLive || len(t.Changes(object.Body, a.Body)) > 0
	changed := wasLive && (progress.Action != api.ActionNone || newContent)
	if wasLive {
		progress.Replaced = a.Spec
	}
	if newContent && !r.Plan.Restore {
		a.LastChange = r.ID
	}
	for _, field := range t.FieldsSet(object.Body, progress.Action, progress.Changes) {
		a.NoteSet(field, t.Step.Holder)
	}
	a.Object, a.Status, a.Origin, a.Drift = object, api.AssignmentStatusActive, progress.Origin, nil
	a.AzureID, a.Outputs, a.Left = progress.AzureID, progress.Outputs, a.Left && a.Origin == api.OriginFound
	if res.Read {
		a.ConfirmedAt, a.CheckAt = l.Now(), time.Time{}
	} else {
		a.WrittenAt, a.ConfirmedAt, a.CheckAt = l.Now(), time.Time{}, l.Now()
	}
	progress.Hold = governance.TakeHold(l, a, r, &t.Step, changed)
	switch {
	case a.Auxiliary:
	case !wasLive:
		l.Record(a.Event(governance.AssignmentActivated, r))
	case changed || !progress.Hold.IsZero():
		l.Record(a.Event(governance.AssignmentUpdated, r))
	}
}

// end ends the step's holds. They last until now so that a delete that fails leaves the truth on show.
func (t *task) end(l governance.Ledger, r *governance.Request, a *governance.Assignment, res kinds.Result) {
	wasLive, holds := a.Live(), len(a.Holds)
	r.Progress[t.position].Replaced = a.Spec
	// What a late write brings back is past its end too.
	if u := a.Unanswered; u != nil && u.ExpiresAt.IsZero() && a.Expired(l.Now()) && governance.Final(l.Request(u.Request).Status) {
		u.ExpiresAt, u.Expiry = a.ExpiresAt(), r.ID
	}
	for _, id := range t.Step.Ends {
		governance.EndHold(l, a, id)
	}
	if r.Caller.System == "" && !r.Plan.Restore && !a.Live() {
		a.LastRemoval = r.ID
	}
	switch {
	case wasLive && !a.Live():
		governance.Retire(l, a, r, res.Deleted)
	case len(a.Holds) < holds && !a.Auxiliary:
		l.Record(a.Event(governance.AssignmentUpdated, r))
	}
}

// setBack waits if the cause is one that passes, and otherwise fails the step.
func (t *task) setBack(l governance.Ledger, r *governance.Request, res kinds.Result) {
	refusal := azure.AsError(res.Err)
	switch problem := governance.AsProblem(res.Err); {
	case refusal != nil && refusal.Cause != "":
		d := delay{reason: string(refusal.Cause), detail: refusal.Message, after: refusal.RetryAfter, patience: refusal.Cause.Patience()}
		// Running short of our own budget, or reading before ARM has caught up, is nothing that ARM refused.
		if refusal.Sent || (refusal.Cause != azure.Throttled && refusal.Cause != azure.Replication) {
			d.failure = refusal.Failure()
		}
		if t.Step.Goal == governance.Absent {
			d.atMost = longestRemovalWait
		}
		t.wait(l, r, d)
	case refusal != nil:
		t.giveUp(l, r, refusal.Failure())
	case problem != nil && problem.Class != governance.Unavailable:
		t.giveUp(l, r, problem.Failure())
	default: // the process is stopping, or the database was away for a moment
		t.wait(l, r, delay{reason: string(azure.Unavailable), detail: "The step was interrupted.", patience: azure.Unavailable.Patience()})
	}
}

func (t *task) giveUp(l governance.Ledger, r *governance.Request, failure *api.Failure) {
	a := l.Assignment(t.Step.Assignment)
	if t.Step.Goal == governance.Absent && a.Live() {
		failure.Message += fmt.Sprintf(" %s was not removed, and still stands.", t.Step.Summary)
	}
	// An operation that failed or was left running may have made a part of its object.
	if t.Progress.Phase == governance.Polling && t.Step.Goal == governance.Present && !a.Live() {
		t.mayHaveLanded(l, r, a)
	}
	fail(l, r, t.position, failure)
}

// fail stops the request at this step.
func fail(l governance.Ledger, r *governance.Request, position int, failure *api.Failure) {
	unlock(l, r, position)
	progress := &r.Progress[position]
	progress.Status, progress.Wait, progress.Failure = api.StepStatusFailed, nil, failure
	if r.Stop == nil {
		r.Stop = new(governance.Failed(failure))
	}
}

// delay is a reason to try a step again later.
type delay struct {
	reason, detail string
	failure        *api.Failure
	// after is the time that the cause asks for. Without one the wait grows, up to atMost.
	after, atMost time.Duration
	// patience is how long the cause may last. Zero is for ever.
	patience time.Duration
}

// wait holds the step up, or fails it if the cause has outlasted its deadline.
func (t *task) wait(l governance.Ledger, r *governance.Request, d delay) {
	progress, now := &r.Progress[t.position], l.Now()
	if progress.Wait == nil {
		progress.Wait = &governance.Wait{Since: map[string]time.Time{}}
	}
	since, known := progress.Wait.Since[d.reason]
	if !known {
		since, progress.Wait.Since[d.reason] = now, now
	}
	var deadline time.Time
	if d.patience > 0 && d.patience < azure.Forever {
		deadline = since.Add(time.Duration(float64(d.patience) * t.run.PatienceScale))
	}
	if !deadline.IsZero() && !now.Before(deadline) {
		failure := cmp.Or(d.failure, &api.Failure{Code: "TimedOut", Message: d.detail})
		t.giveUp(l, r, &api.Failure{
			Code: failure.Code, AzureCode: failure.AzureCode, CorrelationID: failure.CorrelationID,
			Message: fmt.Sprintf("%s This went on for %s.", failure.Message, now.Sub(since).Round(time.Second)),
		})
		return
	}

	until := now.Add(d.after)
	if d.after == 0 {
		grown := min(max(now.Sub(since)/3, shortestWait), cmp.Or(d.atMost, longestWait))
		until = governance.Earliest(now.Add(grown+rand.N(grown/10+1)), deadline)
	}
	progress.Wait.Waiting, progress.Failure = api.Waiting{Reason: d.reason, Detail: d.detail, Until: until, Deadline: deadline}, d.failure
}
