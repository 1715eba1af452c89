package governance

import (
	"slices"
	"time"
)

// A write is recorded before it is sent, as a doubt. If it may make its object, the hold that
// it would take is recorded too, so that what lands with no answer still has an end and a history.

// Unanswered is the hold that a write would take, until ARM's answer or a later read says whether it landed.
type Unanswered struct {
	Hold
	// Until is the last time at which the write can land.
	Until time.Time `json:"until"`
	// InHistory says that no answer came, so that the history shows it.
	InHistory bool `json:"inHistory,omitzero"`
}

// CastDoubt records that a write is about to be sent for a step, and may land until a time.
func CastDoubt(l Ledger, a *Assignment, r *Request, step *Step, until time.Time) {
	a.DoubtUntil = until
	if step.Goal != Present {
		return
	}
	end := holdEnd(l, r, step)
	if r.Plan.Restore {
		end = a.ExpiresAt()
	}
	next := Unanswered{Hold: newHold(l, r, Hold{HeldBy: step.Holder, ExpiresAt: end}), Until: until}
	if before := a.Unanswered; before != nil && before.Request == r.ID {
		next.Hold, next.InHistory = before.Hold, before.InHistory
	} else if before != nil {
		next.ID, next.InHistory = before.ID, before.InHistory
	}
	a.Unanswered = &next
}

// KeepDoubt records that a step's write got no answer, and may land until a time.
func KeepDoubt(l Ledger, a *Assignment, r *Request, step *Step, until time.Time) {
	CastDoubt(l, a, r, step, until)
	if holder := l.Assignment(step.Holder); holder != nil && step.Goal == Present && !step.Prerequisite && !slices.Contains(holder.Doubted, a.ID) {
		holder.Doubted = append(holder.Doubted, a.ID)
	}
	if u := a.Unanswered; step.Goal == Present && !u.InHistory && !a.Live() && !a.Auxiliary {
		record := holdRecord(a, r, &u.Hold)
		record.Unconfirmed, u.InHistory = true, true
		l.HoldTaken(u.ID, record)
	}
}

// EndDoubt records that no write can land any more.
func EndDoubt(l Ledger, a *Assignment) {
	EndUnanswered(l, a)
	a.DoubtUntil = time.Time{}
}

// EndUnanswered records that no write can bring the object about any more. A delete may still be in doubt.
func EndUnanswered(l Ledger, a *Assignment) {
	if a.Unanswered != nil && a.Unanswered.InHistory {
		l.HoldEnded(a.Unanswered.ID)
	}
	a.Unanswered = nil
}

// MayStand reports whether the object is not held, and may be in Azure all the same.
func (a *Assignment) MayStand() bool { return !a.Live() && a.Unanswered != nil && a.Ours() }

// Overdue reports whether the object is past its end, and may still be in Azure.
func (a *Assignment) Overdue(now time.Time) bool {
	end := a.lastEnd()
	return !end.IsZero() && now.Sub(end) > OverdueAfter
}

// OverdueAfter is how soon after its time an assignment should be gone.
const OverdueAfter = 2 * time.Second

// lastEnd is when whatever may be in Azure should be gone, or zero.
func (a *Assignment) lastEnd() time.Time {
	if a.MayStand() {
		return a.Unanswered.ExpiresAt
	}
	return a.ExpiresAt()
}
