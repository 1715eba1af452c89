package governance

import (
	"fmt"
	"slices"
	"time"

	"github.com/tenantry/tenantry/internal/api"
)

const (
	// bulkBacklog is the backlog past which a tenant's requests yield to other tenants'.
	bulkBacklog = 32
	// CustomerPatience is how long a delegation waits for the customer.
	CustomerPatience = 30 * 24 * time.Hour
)

// Why a request waits, where the cause is not ARM.
const (
	WaitEarlierRequest = "EarlierRequest"
	WaitPaused         = "Paused"
	WaitHalted         = "Halted"
)

// Admit takes in a request that has been planned and allowed. If approvals are
// missing it awaits them until lapsesAt; zero means that none are.
func Admit(l Ledger, r *Request, lapsesAt time.Time) {
	tenant := l.Tenant(r.ID.Tenant)
	tenant.Backlog++
	r.Bulk = r.Bulk || tenant.Backlog > bulkBacklog
	l.AddRequest(r)
	for i := range r.Plan.Steps {
		if step := &r.Plan.Steps[i]; !step.Assignment.IsZero() {
			Track(l, step)
		}
	}
	for _, used := range r.uses(l) {
		used.WantedBy = append(without(used.WantedBy, r.ID), r.ID)
	}

	r.Status = api.RequestStatusQueued
	if !lapsesAt.IsZero() {
		r.await(l, api.RequestStatusAwaitingApproval, lapsesAt)
	} else if r.Plan.AwaitsCustomer {
		r.await(l, api.RequestStatusAwaitingCustomer, l.Now().Add(CustomerPatience))
	}
	event := r.Event(RequestAccepted)
	event.Data.PlanHash = r.Plan.Hash
	if len(r.Progress) > 0 {
		subject := r.Step(r.TargetPosition())
		event.Data.Scope, event.Data.Summary = subject.Scope.String(), subject.Summary
	}
	l.Record(event)
	if r.Status == api.RequestStatusQueued {
		Enqueue(l, r)
	}
}

// uses returns the assignments that the request's steps are built on.
func (r *Request) uses(l Ledger) (used []*Assignment) {
	for i := range r.Plan.Steps {
		l.Preload(r.Plan.Steps[i].Uses...)
		for _, id := range r.Plan.Steps[i].Uses {
			if a := l.Assignment(id); a != nil {
				used = append(used, a)
			}
		}
	}
	return used
}

// TargetPosition is the position of the step about the thing asked for.
func (r *Request) TargetPosition() int {
	for i, step := range r.Steps() {
		if step.Assignment == r.Plan.Target {
			return i
		}
	}
	return 0
}

// Track returns the assignment that a Present step is about, Pending if it does not exist yet.
func Track(l Ledger, step *Step) *Assignment {
	a := l.Assignment(step.Assignment)
	if a == nil {
		a = &Assignment{ID: step.Assignment}
		l.AddAssignment(a)
	}
	if !a.Live() && a.Status != api.AssignmentStatusPending {
		if a.Status == api.AssignmentStatusReleased {
			a.DoubtUntil = time.Time{} // it was left in Azure on purpose
		}
		a.Position, a.Object, a.Status = NewKey(), step.Object, api.AssignmentStatusPending
		a.Origin, a.AzureID, a.Outputs = "", "", nil
	}
	return a
}

// Approved moves on a request that has all its approvals.
func Approved(l Ledger, r *Request) {
	if r.Plan.AwaitsCustomer {
		r.await(l, api.RequestStatusAwaitingCustomer, l.Now().Add(CustomerPatience))
		return
	}
	Enqueue(l, r)
}

func (r *Request) await(l Ledger, status api.RequestStatus, lapsesAt time.Time) {
	r.Status, r.LapsesAt = status, lapsesAt
	if status == api.RequestStatusAwaitingCustomer {
		r.Waiting = &api.Waiting{Reason: "Customer", Detail: "The customer must deploy this request's template.", Until: lapsesAt, Deadline: lapsesAt}
	}
	for _, id := range r.subjects() {
		if a := l.Assignment(id); !slices.Contains(a.Awaiting, r.ID) {
			a.Awaiting = append(a.Awaiting, r.ID)
		}
	}
}

// subjects are the assignments that the request is known to be about.
func (r *Request) subjects() (ids []AssignmentID) {
	seen := map[AssignmentID]bool{{}: true}
	for _, step := range r.Steps() {
		if !seen[step.Assignment] {
			seen[step.Assignment] = true
			ids = append(ids, step.Assignment)
		}
	}
	return ids
}

// Enqueue gives the request its place in the line of each of its assignments.
// All places are taken in one change, so no two requests wait for each other.
func Enqueue(l Ledger, r *Request) {
	r.Status, r.QueuedAt, r.LapsesAt, r.Waiting = api.RequestStatusQueued, l.Now(), time.Time{}, nil
	r.Lines = r.subjects()
	l.Preload(r.Lines...)
	for _, id := range r.Lines {
		a := l.Assignment(id)
		a.Awaiting, a.Line = without(a.Awaiting, r.ID), append(a.Line, r.ID)
		if !r.Plan.Restore {
			a.LastRequest, a.LastQueuedAt = r.ID, l.Now()
		}
	}
	if r.endsEveryHold() {
		for _, id := range slices.Clone(l.Assignment(r.Plan.Target).Awaiting) {
			if earlier := l.Request(id); !earlier.CreatedAt.After(r.CreatedAt) {
				Finish(l, earlier, r.supersedes())
			}
		}
	}
	// A removal is woken even behind others, since it may pass those that are paused.
	if r.ahead(l).IsZero() || r.Plan.Removal != nil {
		l.Wake(r)
	} else {
		r.waitFor(r.ahead(l))
	}
}

func (r *Request) endsEveryHold() bool {
	return r.Plan.Removal != nil && r.Plan.Removal.Hold.IsZero() && !r.Plan.Restore
}

func (r *Request) supersedes() Outcome {
	return Canceled(r.Caller.Actor(), "Superseded", fmt.Sprintf("The later request %s removes this assignment.", r.ID))
}

// ahead returns a request that is before r in one of its lines, if any.
func (r *Request) ahead(l Ledger) RequestID {
	for _, id := range r.Lines {
		if first := l.Assignment(id).Line[0]; first != r.ID {
			return first
		}
	}
	return RequestID{}
}

func (r *Request) waitFor(earlier RequestID) {
	r.Waiting = &api.Waiting{Reason: WaitEarlierRequest, Detail: fmt.Sprintf("It runs after %s.", earlier)}
}

// Start reports whether it is the request's turn. If not, it is woken when it is.
func Start(l Ledger, r *Request) bool {
	if r.Status == api.RequestStatusRunning {
		return true
	}
	// From the last, which is likely to end last, so that one wake-up is enough.
	for ; r.Followed < len(r.Follows); r.Followed++ {
		earlier := l.Request(r.Follows[len(r.Follows)-1-r.Followed])
		if !Final(earlier.Status) {
			earlier.Followers = append(without(earlier.Followers, r.ID), r.ID)
			r.waitFor(earlier.ID)
			return false
		}
		if earlier.Status != api.RequestStatusSucceeded {
			message := fmt.Sprintf("It had to run after %s, which ended as %s.", earlier.ID, earlier.Status)
			Finish(l, r, Failed(&api.Failure{Code: "DependencyFailed", Message: message}))
			return false
		}
	}
	l.Preload(r.Lines...)
	if r.Plan.Removal != nil && Paused(l, r) {
		r.passPaused(l)
	}
	if earlier := r.ahead(l); !earlier.IsZero() {
		r.waitFor(earlier)
		return false
	}
	r.Status, r.Waiting = api.RequestStatusRunning, nil
	return true
}

// Paused reports whether grants wait in the request's tenant.
func Paused(l Ledger, r *Request) bool {
	return l.Installation().Paused || l.Tenant(r.ID.Tenant).Paused
}

// Yield wakes the removals in line behind a request that has been paused, so that they can pass it.
func Yield(l Ledger, r *Request) {
	for _, id := range r.Lines {
		for _, other := range l.Assignment(id).Line {
			if behind := l.Request(other); behind.Plan.Removal != nil && behind.Status == api.RequestStatusQueued {
				l.Wake(behind)
			}
		}
	}
}

// passPaused keeps a removal from waiting for a person to resume the grants
// ahead of it. Those that it would undo anyway are canceled; it passes the rest.
func (r *Request) passPaused(l Ledger) {
	for _, id := range r.Lines {
		a := l.Assignment(id)
		for _, other := range slices.Clone(a.Line[:slices.Index(a.Line, r.ID)]) {
			if earlier := l.Request(other); earlier.Plan.Removal == nil && r.endsEveryHold() && id == r.Plan.Target {
				Cancel(l, earlier, r.supersedes())
			}
		}
		for place := slices.Index(a.Line, r.ID); place > 0; place-- {
			// One that is stopping is in a call, and may yet take a hold that this removal must end.
			if earlier := l.Request(a.Line[place-1]); earlier.Plan.Removal != nil || earlier.Stop != nil {
				break
			}
			a.Line[place-1], a.Line[place] = a.Line[place], a.Line[place-1]
		}
	}
}

// Stop ends the request with this outcome: at once, or when ARM is done with
// the steps that it has begun. The first outcome given stands.
func Stop(l Ledger, r *Request, outcome Outcome) {
	if r.Stop == nil {
		r.Stop = &outcome
	}
	if !r.Busy() {
		Finish(l, r, *r.Stop)
	}
}

// Cancel is Stop at someone's wish. If the request cannot end at once, that wish is recorded.
func Cancel(l Ledger, r *Request, outcome Outcome) {
	if Stop(l, r, outcome); !Final(r.Status) {
		event := r.Event(RequestStopping)
		event.Data.Actor, event.Data.OnBehalfOf = outcome.By, nil
		l.Record(event)
		// A worker that is waiting may be able to give its step up. One that is in a call notices by itself.
		if r.Waiting != nil && !r.Sending() {
			l.Wake(r)
		}
	}
}

// Finish gives the request its final status, and wakes whoever waited for it.
func Finish(l Ledger, r *Request, outcome Outcome) {
	if Final(r.Status) {
		panic(fmt.Sprintf("request %s is already %s", r.ID, r.Status))
	}
	r.Status, r.Failure, r.FinishedAt = outcome.Status, outcome.Failure, l.Now()
	r.Stop, r.Waiting, r.LapsesAt = nil, nil, time.Time{}
	if done := r.Done(); r.Failure != nil && done > 0 {
		failure := *r.Failure
		failure.Message += fmt.Sprintf(" %d of its %d steps were done, and stand.", done, len(r.Progress))
		r.Failure = &failure
	}
	l.Tenant(r.ID.Tenant).Backlog--

	event := r.Event(map[api.RequestStatus]EventType{
		api.RequestStatusSucceeded: RequestSucceeded, api.RequestStatusFailed: RequestFailed, api.RequestStatusCanceled: RequestCanceled,
	}[r.Status])
	event.Data.Error = r.Failure
	if outcome.By != (api.Actor{}) {
		event.Data.Actor, event.Data.OnBehalfOf = outcome.By, nil
	}
	l.Record(event)

	touched := append(r.subjects(), r.Lines...)
	for i := range r.Progress {
		progress := &r.Progress[i]
		if progress.Status == api.StepStatusPending || progress.Status == api.StepStatusRunning {
			progress.Status, progress.Wait = api.StepStatusSkipped, nil
		}
		if len(r.Step(i).Late) > 0 && !progress.Assignment.IsZero() {
			touched = append(touched, progress.Assignment)
		}
	}
	l.Preload(touched...)
	next := r.Followers
	for _, id := range touched {
		a := l.Assignment(id)
		if a == nil {
			continue // only forecast
		}
		wasFirst := len(a.Line) > 0 && a.Line[0] == r.ID
		a.Line, a.Awaiting = without(a.Line, r.ID), without(a.Awaiting, r.ID)
		if wasFirst && len(a.Line) > 0 {
			next = append(without(next, a.Line[0]), a.Line[0])
		}
		a.settle()
	}
	for _, used := range r.uses(l) {
		used.WantedBy = without(used.WantedBy, r.ID)
	}
	r.Lines, r.Followers = nil, nil
	for _, id := range next {
		if waiting := l.Request(id); waiting.Status == api.RequestStatusQueued {
			l.Wake(waiting)
		}
	}
}

// settle gives an assignment that has no hold the status that says whether one may come.
func (a *Assignment) settle() {
	if a.Status == api.AssignmentStatusPending && len(a.Line) == 0 && len(a.Awaiting) == 0 && a.Lock == (Lock{}) {
		a.Status = api.AssignmentStatusRemoved
	}
}

func without[T comparable](list []T, item T) []T {
	return slices.DeleteFunc(list, func(other T) bool { return other == item })
}
