package governance

import (
	"slices"
	"time"

	"github.com/tenantry/tenantry/internal/api"
)

// PassAfter is how long a request may be unfinished before one that ends access stops waiting for it.
const PassAfter = time.Second

// TakesAway reports whether the request grants nothing, so that no pause holds it up.
func (r *Request) TakesAway() bool { return r.Plan.Removal != nil || r.Narrows }

// EndsAccess reports whether the request is an expiry, or only takes access away. Removing a policy is not ending access.
func (r *Request) EndsAccess() bool {
	switch removal := r.Plan.Removal; {
	case removal == nil:
		return r.Narrows
	case removal.Release:
		return false
	default:
		return r.Caller.System != "" || slices.ContainsFunc(r.Endings, func(step Step) bool { return step.EndsAccess() && !step.Derived })
	}
}

// EndsAccess reports whether the step takes a role or a delegation away.
func (s *Step) EndsAccess() bool { return s.Goal == Absent && KindOf(s.Kind).GivesAccess() }

// Paused reports whether grants wait in the request's tenant.
func Paused(l Ledger, r *Request) bool {
	tenant := l.Tenant(r.ID.Tenant)
	return l.Installation().Paused || tenant.Paused || tenant.Halted
}

// mayPass reports whether r need not wait for a request that is before it in line.
func (r *Request) mayPass(l Ledger, earlier *Request) bool {
	if !earlier.TakesAway() && Paused(l, r) {
		return true
	}
	return r.EndsAccess() && !r.takesTheSameAs(earlier) && l.Now().Sub(earlier.QueuedAt) >= PassAfter
}

// takesTheSameAs reports whether r would only be stuck on the same call as an earlier request that takes its target away.
func (r *Request) takesTheSameAs(earlier *Request) bool {
	return earlier.TakesAway() && earlier.Plan.Target == r.Plan.Target && (earlier.Plan.Removal != nil || r.Narrows)
}

// undoes reports whether an earlier request, if it ran after r, would bring back what r takes away.
func (r *Request) undoes(earlier *Request) bool {
	if r.Narrows {
		return earlier.Plan.Removal == nil && earlier.Plan.Target == r.Plan.Target
	}
	return r.endsEveryHold() && earlier.Plan.Removal == nil && (earlier.Plan.Target == r.Plan.Target || slices.Contains(earlier.Lines, r.Plan.Target))
}

// skippedBy reports whether an offboarding has an earlier request skip what r takes away, so that it need not be canceled.
func (r *Request) skippedBy(l Ledger, earlier *Request) bool {
	return SkipBarred(l, earlier) || slices.ContainsFunc(earlier.Plan.Steps, func(step Step) bool {
		return step.Assignment == r.Plan.Target && earlier.Withheld(l, &step) != ""
	})
}

// pass moves a request that takes something away to the front of its lines, if those ahead are paused or stuck.
// It cancels those that it would undo. It passes in all its lines or in none, so that no two requests wait for each other.
func (r *Request) pass(l Ledger) {
	for _, earlier := range r.before(l, r.Plan.Target) {
		if !Final(earlier.Status) && earlier.Stop == nil && r.undoes(earlier) && r.mayPass(l, earlier) && !r.skippedBy(l, earlier) {
			Cancel(l, earlier, r.supersedes())
		}
	}
	for _, earlier := range r.before(l, r.Plan.Target) {
		// One that is still there is in a call, and may yet take a hold that r must end.
		inCall := r.undoes(earlier) && (earlier.Plan.Target == r.Plan.Target || l.Assignment(r.Plan.Target).Lock.Request == earlier.ID)
		if inCall || !r.mayPass(l, earlier) {
			return
		}
	}
	for _, id := range r.Lines {
		if first := l.Assignment(id).Line[0]; first != r.ID && !r.mayPass(l, l.Request(first)) {
			return
		}
	}
	for _, id := range r.Lines {
		a := l.Assignment(id)
		a.Line = slices.Insert(without(a.Line, r.ID), 0, r.ID)
	}
}

// before returns the requests that are ahead of r in one assignment's line.
func (r *Request) before(l Ledger, id AssignmentID) (earlier []*Request) {
	line := l.Assignment(id).Line
	ahead := line[:max(0, slices.Index(line, r.ID))]
	l.PreloadRequests(ahead...)
	for _, other := range ahead {
		earlier = append(earlier, l.Request(other))
	}
	return earlier
}

// NextPass returns how long it is until a request in line should try again to pass, since nothing would wake it for that. Zero is never.
func (r *Request) NextPass(now time.Time) time.Duration {
	switch {
	case r.Status != api.RequestStatusQueued || !r.Passing:
		return 0
	case r.EndsAccess():
		return min(max(now.Sub(r.QueuedAt)/4, PassAfter/4), PassAfter)
	default:
		return min(max(now.Sub(r.QueuedAt)/4, PassAfter), time.Minute)
	}
}

// supersedeAwaiting cancels the earlier requests that await a person, and that would undo r.
func (r *Request) supersedeAwaiting(l Ledger) {
	if !r.endsEveryHold() && !r.Narrows {
		return
	}
	for _, id := range slices.Clone(l.Assignment(r.Plan.Target).Awaiting) {
		earlier := l.Request(id)
		undone := earlier.Plan.Target == r.Plan.Target || earlier.wants(r.Plan.Target)
		if r.Narrows { // one that awaits approval is held to its plan, and so cannot undo it
			undone = r.undoes(earlier) && earlier.Status == api.RequestStatusAwaitingCustomer
		}
		if undone && id != r.ID && !Final(earlier.Status) && !earlier.CreatedAt.After(r.CreatedAt) && !r.skippedBy(l, earlier) {
			Finish(l, earlier, r.supersedes())
		}
	}
}
