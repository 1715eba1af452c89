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
	// Two that take the same thing away would be stuck on the same call.
	same := earlier.TakesAway() && earlier.Plan.Target == r.Plan.Target && (earlier.Plan.Removal != nil || r.Narrows)
	return r.EndsAccess() && !same && l.Now().Sub(earlier.QueuedAt) >= PassAfter
}

// undoes reports whether an earlier request, if it ran after r, would bring back what r takes away.
func (r *Request) undoes(earlier *Request) bool {
	if r.Narrows {
		return earlier.Plan.Removal == nil && earlier.Plan.Target == r.Plan.Target
	}
	return r.endsEveryHold() && earlier.Plan.Removal == nil && (earlier.Plan.Target == r.Plan.Target || slices.Contains(earlier.Lines, r.Plan.Target))
}

// pass moves a request that takes something away ahead of those that are paused or stuck. It cancels those that it would undo.
func (r *Request) pass(l Ledger) {
	target := l.Assignment(r.Plan.Target)
	for _, id := range slices.Clone(target.Line[:max(0, slices.Index(target.Line, r.ID))]) {
		if earlier := l.Request(id); !Final(earlier.Status) && earlier.Stop == nil && r.undoes(earlier) && r.mayPass(l, earlier) {
			Cancel(l, earlier, r.supersedes())
		}
	}
	for _, id := range r.Lines {
		a := l.Assignment(id)
		for place := slices.Index(a.Line, r.ID); place > 0; place-- {
			earlier := l.Request(a.Line[place-1])
			// It is in a call, and may yet take a hold that r must end.
			inCall := r.undoes(earlier) && (earlier.Plan.Target == r.Plan.Target || a.Lock.Request == earlier.ID)
			if inCall || !r.mayPass(l, earlier) {
				break
			}
			a.Line[place-1], a.Line[place] = a.Line[place], a.Line[place-1]
		}
	}
}

// MayYetPass reports whether the request waits in line for one that it may come to pass, of which nothing would wake it.
func (r *Request) MayYetPass() bool {
	return r.Status == api.RequestStatusQueued && r.Passing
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
		if undone && id != r.ID && !Final(earlier.Status) && !earlier.CreatedAt.After(r.CreatedAt) {
			Finish(l, earlier, r.supersedes())
		}
	}
}
