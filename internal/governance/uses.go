package governance

import (
	"slices"
	"time"
)

// What is built on a timed assignment goes with it or is refused. It never keeps it.

// UsedUntil is the first end among the things that a step is built on, or zero. What is built on them ends no later.
func UsedUntil(l Ledger, step *Step) (first time.Time) {
	l.Preload(step.Uses...)
	for _, id := range step.Uses {
		if used := l.Assignment(id); used.Live() {
			first = Earliest(first, used.ExpiresAt())
		}
	}
	return first
}

// holdUsed has an assignment hold what it is built on, so that it goes first. That never lengthens what is timed.
func holdUsed(l Ledger, a *Assignment, r *Request, step *Step) {
	for _, id := range step.Uses {
		used := l.Assignment(id)
		if !used.Live() {
			continue
		}
		end := used.ExpiresAt()
		if hold := used.HoldBy(a.ID); hold != nil {
			hold.ExpiresAt, hold.RetryAt = end, time.Time{}
		} else {
			addHold(l, used, r, Hold{HeldBy: a.ID, Prerequisite: true, ExpiresAt: end})
		}
	}
}

// Outlasting refuses to build something that stands on what ends sooner, which would shorten it or keep the other.
func Outlasting(l Ledger, a *Assignment, step *Step) *Problem {
	l.Preload(step.Uses...)
	for _, id := range step.Uses {
		used := l.Assignment(id)
		if !used.Live() || used.ExpiresAt().IsZero() || used.HoldBy(a.ID) != nil {
			continue
		}
		if end := a.ExpiresAt(); end.IsZero() || end.After(used.ExpiresAt()) {
			return Refuse(Conflict, "", "NeedsTimedAssignment", "%s would need %s, which ends before it, at %s. Ask for that for longer first.",
				a.Summary, used.Summary, used.ExpiresAt().Format(time.RFC3339))
		}
	}
	return nil
}

// KeptByUsers refuses to end the hold that lets an assignment last as long as something that is built on it.
func KeptByUsers(l Ledger, a *Assignment, ending HoldID) *Problem {
	var leftOut []HoldID
	for _, hold := range a.Holds {
		if hold.Prerequisite || hold.ID == ending {
			leftOut = append(leftOut, hold.ID)
		}
	}
	end := a.expiresWithout(leftOut)
	if end.IsZero() || a.Hold(ending) == nil || !a.Hold(ending).outlasts(end) {
		return nil
	}
	users := a.Users()
	l.Preload(users...)
	at := slices.IndexFunc(users, func(id AssignmentID) bool {
		lasts := Hold{ExpiresAt: l.Assignment(id).ExpiresAt()}
		return a.HoldBy(id).Prerequisite && l.Assignment(id).Live() && lasts.outlasts(end)
	})
	if at < 0 {
		return nil
	}
	return Refuse(Conflict, "/removal/holdId", "NeedsTimedAssignment", "Without this hold, %s would end at %s, and %s needs it for longer. Remove that first.",
		a.Summary, end.Format(time.RFC3339), l.Assignment(users[at]).Summary)
}
