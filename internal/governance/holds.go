package governance

import (
	"cmp"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/tenantry/tenantry/internal/api"
)

// keepsEveryTerm reports whether one caller's requests for a kind each have a hold with its own end.
// For other kinds a caller's new request replaces the hold of their earlier one.
func keepsEveryTerm(kind api.Kind) bool { return KindOf(kind).Access == AccessForOne }

// replaces reports whether the request's hold would take the place of one that is there.
func (r *Request) replaces(a *Assignment, hold *Hold) bool {
	return !keepsEveryTerm(a.Kind) && hold.HeldBy.IsZero() && r.Owns(hold) && r.Rollout.IsZero() && hold.Rollout.IsZero()
}

// Keeper returns the refusal due if a hold keeps the step from running. The
// assignment may be nil; changes says whether the step would alter its content.
func Keeper(a *Assignment, r *Request, step *Step, changes bool, now time.Time) *Problem {
	if !a.Live() || r.Plan.Restore {
		return nil
	}
	isPart := !step.Holder.IsZero()
	for i := range a.Holds {
		hold := &a.Holds[i]
		byRequest := hold.HeldBy.IsZero()
		switch {
		case byRequest && !isPart && hold.outlasts(r.Plan.Term.End(now)) && (changes || r.replaces(a, hold)):
			return Refuse(Conflict, "", "HeldLonger",
				"%s is held for longer by %s, so a timed request cannot change or shorten it. Remove that hold first, or leave out the expiry.", a.Summary, hold.Request)
		case !changes:
		case !byRequest && hold.HeldBy != step.Holder && !hold.Prerequisite:
			return Refuse(Conflict, "", "HeldByAssignment", "%s belongs to %s. Change that assignment instead.", a.Summary, hold.HeldBy)
		case byRequest && isPart:
			return Refuse(Conflict, "", "HeldByAnother",
				"The request %s asked for %s by itself, with other settings. Ask for the same settings, or remove that first.", hold.Request, a.Summary)
		}
	}
	return nil
}

// HeldForOthers reports whether someone besides the requester asked for an assignment, or for one that it is a part of.
func HeldForOthers(l Ledger, a *Assignment, r *Request) bool {
	return a != nil && slices.ContainsFunc(a.Holds, func(hold Hold) bool { return !hold.Prerequisite && isOthers(l, &hold, r) })
}

// isOthers reports whether a hold stands for someone besides the requester. A part's stands for whoever holds its holder.
func isOthers(l Ledger, hold *Hold, r *Request) bool {
	if holder := l.Assignment(hold.HeldBy); holder.Live() {
		return HeldForOthers(l, holder, r)
	}
	return !r.Owns(hold)
}

// HeldTerm returns the longest term under which the assignment was granted, or nil if it has none.
func (a *Assignment) HeldTerm() (longest *Term) {
	for _, hold := range a.Holds {
		if !hold.Prerequisite && (longest == nil || hold.outlasts(longest.Until)) {
			longest = &Term{Until: hold.ExpiresAt}
		}
	}
	return longest
}

// holdEnd is when the hold that a step takes now would end, or zero for never. What
// its holder is built on goes after the holder, and so has no end of its own.
func holdEnd(l Ledger, r *Request, step *Step) time.Time {
	switch end := Earliest(r.Plan.Term.End(l.Now()), UsedUntil(l, step)); {
	case step.Prerequisite:
		return time.Time{}
	case r.Plan.Restore && !step.Holder.IsZero():
		return Earliest(end, l.Assignment(step.Holder).ExpiresAt())
	default:
		return end
	}
}

// SufficientHold returns the hold that is there and serves the step, or nil. A rollout relies on any of
// its caller's. A request of its own never relies on a rollout's, which a rollback would end.
func SufficientHold(l Ledger, a *Assignment, r *Request, step *Step) *Hold {
	end := holdEnd(l, r, step)
	return a.holdWhere(func(hold Hold) bool {
		if !step.Holder.IsZero() {
			return hold.HeldBy == step.Holder && (r.Plan.Restore || hold.ExpiresAt.IsZero() || (!end.IsZero() && !end.After(hold.ExpiresAt)))
		}
		relies := hold.Rollout.IsZero() || !r.Rollout.IsZero()
		return hold.HeldBy.IsZero() && r.Owns(&hold) && relies && hold.ExpiresAt.Equal(end)
	})
}

// HoldsStand reports whether running the step would take and change no hold.
func HoldsStand(l Ledger, a *Assignment, r *Request, step *Step) bool {
	hold := SufficientHold(l, a, r, step)
	if hold == nil || (step.Holder.IsZero() && (hold.OnDrift == api.OnDriftRepair) != r.Plan.Repair) {
		return false
	}
	l.Preload(step.Uses...)
	return !slices.ContainsFunc(step.Uses, func(id AssignmentID) bool { return l.Assignment(id).Live() && l.Assignment(id).HoldBy(a.ID) == nil })
}

// TermAfter returns how a Present step would move the end of an assignment, or nil if it would not.
func TermAfter(l Ledger, a *Assignment, r *Request, step *Step) *api.Term {
	if !a.Live() || r.Plan.Restore || step.Prerequisite {
		return nil
	}
	from, to := a.ExpiresAt(), holdEnd(l, r, step)
	if from.IsZero() || (!to.IsZero() && !to.After(from)) {
		return nil
	}
	return &api.Term{From: from, To: to}
}

// TakeHold records why the step's assignment exists, and what it is built on.
// It returns the new hold's id, or zero if one that was there serves.
func TakeHold(l Ledger, a *Assignment, r *Request, step *Step, changed bool) HoldID {
	liftOffboardings(l, r, step)
	if u := a.Unanswered; u != nil && u.InHistory {
		l.HoldEnded(u.ID) // the history goes on with the hold that is taken now
		u.ID.Key, u.InHistory = NewKey(), false
	}
	defer holdUsed(l, a, r, step)
	defer a.heedHolds(l)
	switch {
	case !step.Holder.IsZero():
		return holdPart(l, a, r, step)
	case r.Plan.Restore:
		return HoldID{}
	}

	// A change by its own request takes a new hold, so that the history shows who made and approved it.
	if hold := SufficientHold(l, a, r, step); hold != nil && (!changed || !r.replaces(a, hold)) {
		hold.OnDrift = r.Input.OnDrift
		if changed {
			hold.Request = r.ID // a repair has the approvals of the request that set the content
		}
		return HoldID{}
	}
	for _, hold := range slices.Clone(a.Holds) {
		if r.replaces(a, &hold) {
			EndHold(l, a, hold.ID)
		}
	}
	return addHold(l, a, r, Hold{Rollout: r.Rollout, ExpiresAt: holdEnd(l, r, step), OnDrift: r.Input.OnDrift})
}

// holdPart gives a part the term under which it is granted. Only its own step can lengthen that.
func holdPart(l Ledger, a *Assignment, r *Request, step *Step) HoldID {
	if SufficientHold(l, a, r, step) != nil {
		return HoldID{}
	}
	if shorter := a.HoldBy(step.Holder); shorter != nil {
		EndHold(l, a, shorter.ID)
	}
	return addHold(l, a, r, Hold{HeldBy: step.Holder, Prerequisite: step.Prerequisite, ExpiresAt: holdEnd(l, r, step), OnDrift: l.Assignment(step.Holder).OnDrift})
}

// SetOnDrift changes what a hold asks for when Azure no longer matches.
func SetOnDrift(l Ledger, a *Assignment, hold *Hold, onDrift api.OnDrift) {
	hold.OnDrift = onDrift
	a.heedHolds(l)
}

// heedHolds works out OnDrift, and hands it on to the assignment's parts.
func (a *Assignment) heedHolds(l Ledger) {
	before := a.OnDrift
	a.OnDrift = ""
	for _, hold := range a.Holds {
		if a.OnDrift != api.OnDriftRepair {
			a.OnDrift = cmp.Or(hold.OnDrift, a.OnDrift)
		}
	}
	if a.OnDrift == before {
		return
	}
	l.Preload(a.Parts...)
	for _, id := range a.Parts {
		// A definition that it uses is no part of it.
		if part := l.Assignment(id); part.Auxiliary || !part.HoldBy(a.ID).Prerequisite {
			SetOnDrift(l, part, part.HoldBy(a.ID), a.OnDrift)
		}
	}
}

// Skips reports whether the request is a repair, and the step about a part that
// is not held. A repair's plan is made from the spec, so it may have parts that
// were removed since, or never granted. A rollback does bring earlier parts back.
func (r *Request) Skips(l Ledger, step *Step) bool {
	if !r.IsRepair() || step.Holder.IsZero() {
		return false
	}
	holder := l.Assignment(step.Holder)
	if holder == nil {
		return true
	}
	l.Preload(holder.Parts...)
	return !slices.ContainsFunc(holder.Parts, func(id AssignmentID) bool {
		if !step.Assignment.IsZero() {
			return id == step.Assignment
		}
		part := l.Assignment(id)
		return part.Scope.Equal(step.Scope) && slices.Equal(part.Roles, step.Roles)
	})
}

func addHold(l Ledger, a *Assignment, r *Request, hold Hold) HoldID {
	hold = newHold(l, r, hold)
	a.Holds = append(a.Holds, hold)
	if !hold.HeldBy.IsZero() {
		holder := l.Assignment(hold.HeldBy)
		holder.Parts = append(holder.Parts, a.ID)
	}
	if !a.Auxiliary {
		l.HoldTaken(hold.ID, holdRecord(a, r, &hold))
	}
	return hold.ID
}

func newHold(l Ledger, r *Request, hold Hold) Hold {
	hold.ID = HoldID{Tenant: r.ID.Tenant, Key: NewKey()}
	hold.Request, hold.Owner, hold.RequestedBy, hold.Since = r.ID, r.Requester(), r.Caller.Actor(), l.Now()
	return hold
}

func holdRecord(a *Assignment, r *Request, hold *Hold) api.HoldRecord {
	record := api.HoldRecord{
		HoldID: hold.ID.String(), TenantID: a.ID.Tenant, AssignmentID: a.ID.String(), RequestID: r.ID.String(), HeldBy: hold.HeldBy.String(),
		Kind: a.Kind, Scope: a.Scope.String(), Summary: a.Summary, Since: hold.Since, ExpiresAt: hold.ExpiresAt,
		RequestedBy: hold.RequestedBy, OnBehalfOf: r.Input.OnBehalfOf, ApprovedBy: r.approvedBy(), Reason: r.Input.Reason, Reference: r.Input.Reference,
	}
	if record.PrincipalID = a.Grantee(); record.PrincipalID != uuid.Nil && len(a.Roles) > 0 {
		record.RoleDefinitionID = a.Roles[0]
	}
	return record
}

// EndHold ends one hold, if it is still there.
func EndHold(l Ledger, a *Assignment, id HoldID) {
	hold := a.Hold(id)
	if hold == nil {
		return
	}
	if !hold.HeldBy.IsZero() {
		holder := l.Assignment(hold.HeldBy)
		holder.Parts = without(holder.Parts, a.ID)
	}
	a.Holds = slices.DeleteFunc(a.Holds, func(h Hold) bool { return h.ID == id })
	a.heedHolds(l)
	l.HoldEnded(id)
}

// Outlives reports whether the assignment has a hold besides these.
func (a *Assignment) Outlives(ends []HoldID) bool {
	return slices.ContainsFunc(a.Holds, func(h Hold) bool { return !slices.Contains(ends, h.ID) })
}

// Deletes reports whether the request, by ending these holds, must delete the object from Azure.
func (a *Assignment) Deletes(r *Request, ends []HoldID) bool {
	release := r.Plan.Removal != nil && r.Plan.Removal.Release
	return !a.Outlives(ends) && !release && a.Ours() && (a.Live() || a.InDoubt())
}

// Retire records that an assignment's last hold has ended.
func Retire(l Ledger, a *Assignment, r *Request, deleted bool) {
	typ := AssignmentRemoved
	a.Status = api.AssignmentStatusRemoved
	if deleted {
		a.WrittenAt = l.Now()
	} else {
		typ, a.Status, a.Left = AssignmentReleased, api.AssignmentStatusReleased, true
		EndDoubt(l, a)
	}
	a.ConfirmedAt, a.CheckAt, a.Drift, a.Doubted = time.Time{}, time.Time{}, nil, nil
	if !a.Auxiliary {
		l.Record(a.Event(typ, r))
	}
}
