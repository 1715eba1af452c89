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

// Admit takes in a request that has been planned and allowed. If approvals are
// missing it awaits them until lapsesAt; zero means that none are.
func Admit(l Ledger, r *Request, lapsesAt time.Time) {
	accept(l, r, lapsesAt)
	if r.Status == api.RequestStatusQueued {
		Enqueue(l, r)
	}
}

// AdmitUnchanged records a request that changes neither Azure nor a hold. It succeeds at once, with no job.
func AdmitUnchanged(l Ledger, r *Request) {
	accept(l, r, time.Time{})
	r.QueuedAt = l.Now()
	r.MarkUnchanged()
	Finish(l, r, Outcome{Status: api.RequestStatusSucceeded})
}

// MarkUnchanged shows every step as done, since none has anything to do.
func (r *Request) MarkUnchanged() {
	for i := range r.Progress {
		r.Progress[i].Status = api.StepStatusSucceeded
	}
}

func accept(l Ledger, r *Request, lapsesAt time.Time) {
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
		a.Position, a.Object, a.Status = NewKey(), step.Object, api.AssignmentStatusPending
	}
	if !a.Live() && !a.Left {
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
		r.supersedeAwaiting(l)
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
	r.Stop, r.Waiting, r.LapsesAt, r.MayApprove = nil, nil, time.Time{}, nil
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

	touched := r.subjects()
	for i := range r.Progress {
		progress := &r.Progress[i]
		if progress.Status == api.StepStatusPending || progress.Status == api.StepStatusRunning {
			progress.Status, progress.Wait = api.StepStatusSkipped, nil
		}
		if len(r.Step(i).Late) > 0 {
			touched = append(touched, progress.Assignment)
		}
	}
	touched = append(touched, r.Lines...)
	l.Preload(touched...)
	LeaveLines(l, r)
	for _, id := range touched {
		if a := l.Assignment(id); a != nil { // or it was only forecast
			a.Awaiting = without(a.Awaiting, r.ID)
			a.settle(l, r.sawOthers(id))
		}
	}
	for _, used := range r.uses(l) {
		used.WantedBy = without(used.WantedBy, r.ID)
	}
	r.moveFollowers(l)
	r.Followers = nil
}

// settle gives an assignment that has no hold the status that says whether one may come.
// What someone else made still stands, so it is never called removed.
func (a *Assignment) settle(l Ledger, madeByAnother bool) {
	switch {
	case a.Live() || a.Lock != (Lock{}):
	case a.wantedBy(l, a.Line) || a.wantedBy(l, a.Awaiting):
		a.Status = api.AssignmentStatusPending
	case a.Left || a.Status == api.AssignmentStatusReleased || (madeByAnother && a.Status == api.AssignmentStatusPending):
		a.Status = api.AssignmentStatusReleased
	default:
		a.Status = api.AssignmentStatusRemoved
	}
}

// sawOthers reports whether the request found someone else's object in an assignment's place.
func (r *Request) sawOthers(id AssignmentID) bool {
	return slices.ContainsFunc(r.Progress, func(p Progress) bool { return p.Assignment == id && (p.Adopts || p.Origin == api.OriginFound) })
}

func (a *Assignment) wantedBy(l Ledger, requests []RequestID) bool {
	return slices.ContainsFunc(requests, func(id RequestID) bool { return l.Request(id).wants(a.ID) })
}

// wants reports whether the request would bring an assignment about.
func (r *Request) wants(id AssignmentID) bool {
	return !r.Plan.Restore && slices.ContainsFunc(r.Plan.Steps, func(step Step) bool { return step.Assignment == id })
}

func without[T comparable](list []T, item T) []T {
	return slices.DeleteFunc(list, func(other T) bool { return other == item })
}
