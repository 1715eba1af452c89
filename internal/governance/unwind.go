package governance

import (
	"cmp"
	"slices"

	"github.com/tenantry/tenantry/internal/api"
)

// Unwind works out the request's endings from the holds as they are now: for a
// removal, its target's; for any other request, those that its assignments no
// longer need. It is the one place where ended holds become deletes, for
// removal, expiry, upgrade and offboarding alike.
func Unwind(l Ledger, r *Request) { unwind(l, r, false) }

// Foresee is Unwind for a request that has yet to wait its turn. It takes the holds that earlier requests will end as ended.
func Foresee(l Ledger, r *Request) { unwind(l, r, true) }

func unwind(l Ledger, r *Request, foresees bool) {
	r.Endings, r.Progress = nil, r.Progress[:len(r.Plan.Steps)]
	u := newUnwinding(l, r)
	if foresees {
		u.earlier = map[RequestID]bool{}
		u.noteEarlier(r.Follows)
	}
	if removal := r.Plan.Removal; removal != nil {
		target := l.Assignment(r.Plan.Target)
		var ends []HoldID
		for _, hold := range target.Holds {
			named := (hold.HeldBy.IsZero() || removal.Force) && !r.Plan.Restore && (removal.Hold.IsZero() || hold.ID == removal.Hold)
			if named || (removal.Expired && hold.Ended(l.Now()) && !GoesWithHolder(l, &hold)) {
				ends = append(ends, hold.ID)
			}
		}
		u.end(target, ends, nil, asked)
		return
	}

	type link struct{ holder, part AssignmentID }
	wanted := map[link]bool{}
	var all []int
	for i := range r.Plan.Steps {
		step, id := &r.Plan.Steps[i], r.Progress[i].Assignment
		if wanted[link{step.Holder, id}] = true; step.Goal == Present {
			all = append(all, i)
		}
		for _, used := range step.Uses {
			wanted[link{id, used}] = true
		}
	}
	for i := range r.Plan.Steps {
		holder := l.Assignment(r.Progress[i].Assignment)
		if holder == nil {
			continue
		}
		for _, part := range u.parts(holder) {
			// A restore is planned with no term, and so does not show the timed delegation that its assignment ends with.
			kept := r.Plan.Restore && !part.Auxiliary && KindOf(part.Kind).Access == AccessForManager
			if hold := part.HoldBy(holder.ID); !wanted[link{holder.ID, part.ID}] && !u.ended[hold.ID] && !kept {
				u.end(part, []HoldID{hold.ID}, all, dropped)
			}
		}
	}
}

// GoesWithHolder reports whether the expiry of the assignment that has a hold will end that hold too.
func GoesWithHolder(l Ledger, hold *Hold) bool {
	holder := l.Assignment(hold.HeldBy)
	return holder.Live() && holder.Expired(l.Now())
}

// UnwindLeftovers adds endings for the holds of assignments that went although
// they were expected to stay, as when two removals end their last two holds.
func UnwindLeftovers(l Ledger, r *Request) {
	u := newUnwinding(l, r)
	for _, step := range slices.Clone(r.Endings) {
		if a := l.Assignment(step.Assignment); step.Goal == Absent && !a.Live() {
			u.endParts(a, nil, func(hold *Hold) bool { return !u.planned[hold.ID] })
		}
	}
}

// Mend adds a Ran step that puts right what the ending at a position harms, unless the request has it.
func (r *Request) Mend(position int, step Step) {
	if slices.ContainsFunc(r.Endings, func(other Step) bool { return other.Goal == Ran && other.ID().Key() == step.ID().Key() }) {
		return
	}
	step.Goal, step.Derived, step.Needs = Ran, true, []int{position}
	r.Endings, r.Progress = append(r.Endings, step), append(r.Progress, Progress{Status: api.StepStatusPending, Effect: Effect{Action: api.ActionRun}})
}

type unwinding struct {
	ledger  Ledger
	request *Request
	// planned are the holds that endings from before already name, and ended those named since.
	planned, ended map[HoldID]bool
	// last is the latest step about each assignment.
	last map[AssignmentID]int
	// earlier are the requests whose endings are among those ended. It is nil unless this is a forecast.
	earlier map[RequestID]bool
}

// cause is why a step ends holds.
type cause int

const (
	asked cause = iota
	// dropped is a part that its holder no longer has, and orphaned one whose holder goes.
	dropped
	orphaned
)

func (u *unwinding) noteEarlier(requests []RequestID) {
	if u.earlier == nil {
		return
	}
	u.ledger.PreloadRequests(requests...)
	for _, id := range requests {
		if u.earlier[id] {
			continue
		}
		u.earlier[id] = true
		for _, ending := range u.ledger.Request(id).Endings {
			for _, hold := range ending.Ends {
				u.ended[hold] = true
			}
		}
	}
}

// endedOn returns those of an assignment's holds that have been ended.
func (u *unwinding) endedOn(a *Assignment) (ended []HoldID) {
	for _, hold := range a.Holds {
		if u.ended[hold.ID] {
			ended = append(ended, hold.ID)
		}
	}
	return ended
}

func newUnwinding(l Ledger, r *Request) *unwinding {
	u := &unwinding{l, r, map[HoldID]bool{}, map[HoldID]bool{}, map[AssignmentID]int{}, nil}
	for _, step := range r.Endings {
		for _, id := range step.Ends {
			u.planned[id] = true
		}
	}
	return u
}

func (u *unwinding) parts(a *Assignment) []*Assignment {
	u.ledger.Preload(a.Parts...)
	parts := make([]*Assignment, len(a.Parts))
	for i, id := range a.Parts {
		parts[i] = u.ledger.Assignment(id)
	}
	return parts
}

// end adds the step that ends these holds. If they are the assignment's last,
// what depends on it goes before it, and what it was built on goes after.
func (u *unwinding) end(a *Assignment, ends []HoldID, needs []int, why cause) int {
	r := u.request
	u.noteEarlier(a.Line)
	goneEarlier := a.Live() && !a.Outlives(u.endedOn(a))
	step := Step{Object: a.Object, Goal: Absent, Assignment: a.ID, Ends: ends, Needs: slices.Clone(needs)}
	step.Body, step.Spec, step.Reaches = nil, nil, nil
	for _, id := range ends {
		hold := a.Hold(id)
		u.ended[id] = true
		// What was only kept for its holder, and the roles of an identity that goes, are no loss of their own.
		step.Derived = why != asked && (hold.Prerequisite || a.Auxiliary || (a.NewIdentity && why == orphaned))
		step.Others = step.Others || isOthers(u.ledger, hold, r)
	}
	if earlier, ok := u.last[a.ID]; ok {
		step.Needs = append(step.Needs, earlier)
	}
	ended := u.endedOn(a)
	goes := !a.Outlives(ended)
	if goes {
		step.Needs = append(step.Needs, u.endParts(a, step.Needs, func(hold *Hold) bool { return !hold.Prerequisite })...)
		step.Needs = append(step.Needs, u.endDoubted(a, step.Needs)...)
	}
	step.Privilege = a.PrivilegeOfRemoval(ended)
	// What is released stands for good, as if it were granted so.
	if removal := r.Plan.Removal; removal != nil && removal.Release {
		step.Privilege = cmp.Or(step.Privilege, a.Privilege)
	}
	// The rules judge a derived step only if it is privileged, and then also for whose it is.
	step.Others = step.Others && (!step.Derived || step.Privilege != "")

	progress := Progress{Status: api.StepStatusPending, Effect: Effect{Action: api.ActionNone}, Assignment: a.ID, AzureID: a.AzureID}
	madeEarlier := u.earlier != nil && why == asked && r.endsEveryHold() && !r.Plan.Removal.Release && !a.Live() && a.wantedBy(u.ledger, a.Line)
	if (a.Deletes(r, ended) && !goneEarlier) || madeEarlier {
		progress.Action = api.ActionDelete
	}
	if sooner := a.expiresWithout(ended); !goes && !sooner.Equal(a.ExpiresAt()) {
		progress.Term = &api.Term{From: a.ExpiresAt(), To: sooner}
	}
	position := len(r.Progress)
	r.Endings, r.Progress, u.last[a.ID] = append(r.Endings, step), append(r.Progress, progress), position
	if goes {
		u.endParts(a, []int{position}, func(hold *Hold) bool { return hold.Prerequisite })
	}
	return position
}

func (u *unwinding) endParts(a *Assignment, needs []int, chosen func(*Hold) bool) (positions []int) {
	for _, part := range u.parts(a) {
		if hold := part.HoldBy(a.ID); chosen(hold) && !u.ended[hold.ID] && (!hold.Prerequisite || !u.aboutToBuild(a, part)) {
			positions = append(positions, u.end(part, []HoldID{hold.ID}, needs, orphaned))
		}
	}
	return positions
}

// aboutToBuild reports whether a request that is being passed has made the part, and is yet to write a on it, as a delegation on its offer.
// Azure would then refuse to delete the part, and the next expiry of a would wait behind that.
func (u *unwinding) aboutToBuild(a, part *Assignment) bool {
	return slices.ContainsFunc(a.Line, func(id RequestID) bool {
		other := u.ledger.Request(id)
		done := func(of *Assignment) bool {
			return slices.ContainsFunc(other.Progress, func(p Progress) bool { return p.Assignment == of.ID && p.Status == api.StepStatusSucceeded })
		}
		return other.Plan.Removal == nil && other.Stop == nil && !u.request.undoes(other) && done(part) && !done(a)
	})
}

// endDoubted deletes the parts that a write with no answer may have made, which no hold leads to.
func (u *unwinding) endDoubted(a *Assignment, needs []int) (positions []int) {
	u.ledger.Preload(a.Doubted...)
	for _, id := range a.Doubted {
		if part := u.ledger.Assignment(id); part.MayStand() && part.Unanswered.HeldBy == a.ID {
			position := u.end(part, nil, needs, orphaned)
			u.request.Step(position).Derived = part.Auxiliary || part.NewIdentity
			positions = append(positions, position)
		}
	}
	return positions
}

// Users returns the assignments that need a, and so keep it from being removed.
func (a *Assignment) Users() (ids []AssignmentID) {
	for _, hold := range a.Holds {
		if !hold.HeldBy.IsZero() {
			ids = append(ids, hold.HeldBy)
		}
	}
	return ids
}
