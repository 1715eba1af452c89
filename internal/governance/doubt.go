package governance

import "time"

// A write is recorded before it is sent, as a doubt. If it may make its object, the hold that
// it would take is recorded too, so that what lands with no answer still has an end and a history.

// Unanswered is the hold that a write would take, until ARM's answer or a later read says whether it landed.
type Unanswered struct {
	Hold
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
	next := Unanswered{Hold: newHold(l, r, Hold{HeldBy: step.Holder, ExpiresAt: end})}
	if before := a.Unanswered; before != nil && before.Request == r.ID {
		return
	} else if before != nil {
		next.ID, next.InHistory = before.ID, before.InHistory
	}
	a.Unanswered = &next
}

// KeepDoubt records that a request's write got no answer, and may land until a time.
func KeepDoubt(l Ledger, a *Assignment, r *Request, until time.Time) {
	a.DoubtUntil = until
	if u := a.Unanswered; u != nil && !u.InHistory && !a.Live() && !a.Auxiliary {
		record := holdRecord(a, r, &u.Hold)
		record.Unconfirmed, u.InHistory = true, true
		l.HoldTaken(u.ID, record)
	}
}

// EndDoubt records that no write can land any more.
func EndDoubt(l Ledger, a *Assignment) {
	if a.Unanswered != nil && a.Unanswered.InHistory {
		l.HoldEnded(a.Unanswered.ID)
	}
	a.DoubtUntil, a.Unanswered = time.Time{}, nil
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
