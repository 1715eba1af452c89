package governance

import (
	"fmt"
	"slices"
	"time"

	"github.com/tenantry/tenantry/internal/api"
)

// Why a request waits, where the cause is not ARM.
const (
	WaitEarlierRequest = "EarlierRequest"
	WaitPaused         = "Paused"
	WaitHalted         = "Halted"
)

// Enqueue gives the request its place in the line of each of its assignments.
// All places are taken in one change, and only after those that it follows have
// theirs. So no two requests wait for each other, and no line waits for a person.
func Enqueue(l Ledger, r *Request) {
	for _, id := range r.Follows {
		if earlier := l.Request(id); !Final(earlier.Status) && earlier.QueuedAt.IsZero() {
			r.await(l, api.RequestStatusQueued, time.Time{})
			r.follow(earlier)
			return
		}
	}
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
	r.supersedeAwaiting(l)
	// What takes something away is woken even behind others, since it may pass them.
	if r.ahead(l).IsZero() || r.TakesAway() {
		l.Wake(r)
	} else {
		r.waitFor(r.ahead(l))
	}
	r.moveFollowers(l)
}

func (r *Request) follow(earlier *Request) {
	if !slices.Contains(earlier.Followers, r.ID) {
		earlier.Followers = append(earlier.Followers, r.ID)
	}
	r.waitFor(earlier.ID)
}

func (r *Request) endsEveryHold() bool {
	return r.Plan.Removal != nil && r.Plan.Removal.Hold.IsZero() && !r.Plan.Restore
}

func (r *Request) supersedes() Outcome {
	return Canceled(r.Caller.Actor(), "Superseded", fmt.Sprintf("The later request %s takes away what this one grants.", r.ID))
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
	r.Waiting = &api.Waiting{Reason: WaitEarlierRequest, Detail: fmt.Sprintf("It runs after %s.", earlier), RequestID: earlier.String()}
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
			r.follow(earlier)
			return false
		}
		if earlier.Status != api.RequestStatusSucceeded {
			message := fmt.Sprintf("It had to run after %s, which ended as %s.", earlier.ID, earlier.Status)
			Finish(l, r, Failed(&api.Failure{Code: "DependencyFailed", Message: message}))
			return false
		}
	}
	l.Preload(r.Lines...)
	// Before any other request is ended here, which would wake this one a second time.
	r.Status, r.Waiting = api.RequestStatusRunning, nil
	if r.Passing = false; r.TakesAway() {
		r.pass(l)
	}
	if earlier := r.ahead(l); !earlier.IsZero() {
		first := l.Request(earlier)
		r.Status, r.Passing = api.RequestStatusQueued, r.TakesAway() && (!first.TakesAway() || (r.EndsAccess() && !r.takesTheSameAs(first)))
		r.waitFor(earlier)
	}
	return r.Status == api.RequestStatusRunning
}

// LeaveLines gives up the request's places, and wakes those who are then first.
func LeaveLines(l Ledger, r *Request) {
	for _, id := range r.Lines {
		a := l.Assignment(id)
		wasFirst := a.Line[0] == r.ID
		if a.Line = without(a.Line, r.ID); wasFirst && len(a.Line) > 0 {
			if next := l.Request(a.Line[0]); next.Status == api.RequestStatusQueued {
				l.Wake(next)
			}
		}
	}
	r.Lines = nil
}

// moveFollowers lets on those who waited for r to get its place in line, or to end.
func (r *Request) moveFollowers(l Ledger) {
	for _, id := range slices.Clone(r.Followers) {
		switch follower := l.Request(id); {
		case follower.Status != api.RequestStatusQueued:
		case follower.QueuedAt.IsZero():
			Enqueue(l, follower)
		case Final(r.Status):
			l.Wake(follower)
		}
	}
}
