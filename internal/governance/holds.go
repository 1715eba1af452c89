package governance

import (
	"cmp"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/tenantry/tenantry/internal/api"
)

// ManyHolds reports whether each request for this kind has a hold of its own.
// For other kinds a new request replaces the earlier request's hold.
func ManyHolds(kind api.Kind) bool { return KindOf(kind).Access == AccessForOne }

// Keeper returns the refusal due if a hold keeps the step from running. The
// assignment may be nil; changes says whether the step would alter its content.
func Keeper(a *Assignment, r *Request, step *Step, changes bool, now time.Time) *Problem {
	if !a.Live() || r.Plan.Restore {
		return nil
	}
	var end time.Time
	if step.Holder.IsZero() {
		end = r.Plan.Term.End(now)
	}
	for i := range a.Holds {
		hold := &a.Holds[i]
		byRequest := hold.HeldBy.IsZero()
		switch {
		case byRequest && hold.outlasts(end) && (changes || !ManyHolds(a.Kind)):
			return Refuse(Conflict, "", "HeldLonger",
				"%s is held for longer by %s, so a timed request cannot change or shorten it. Remove that hold first, or leave out the expiry.", a.Summary, hold.Request)
		case !changes:
		case !byRequest && hold.HeldBy != step.Holder && !hold.Prerequisite:
			return Refuse(Conflict, "", "HeldByAssignment", "%s belongs to %s. Change that assignment instead.", a.Summary, hold.HeldBy)
		case byRequest && (!step.Holder.IsZero() || (ManyHolds(a.Kind) && hold.Owner != r.Requester())):
			return Refuse(Conflict, "", "HeldByAnother",
				"%s is held as it is by %s, and an assignment has one content. Ask for the same, or have that hold removed.", a.Summary, hold.Request)
		}
	}
	return nil
}

// TakeHold records why the step's assignment exists, and what it is built on.
// It returns the new hold's id, or zero if an equal hold was there.
func TakeHold(l Ledger, a *Assignment, r *Request, step *Step, changed bool) HoldID {
	l.Preload(step.Uses...)
	for _, id := range step.Uses {
		if used := l.Assignment(id); used.Live() && used.HoldBy(a.ID) == nil {
			addHold(l, used, r, Hold{HeldBy: a.ID, Prerequisite: true})
		}
	}
	defer a.heedHolds()
	switch held := a.HoldBy(step.Holder); {
	case r.Plan.Restore && held == nil && !step.Holder.IsZero(): // an earlier part, or the grant of an identity that Azure has made anew
		return addHold(l, a, r, Hold{HeldBy: step.Holder, Prerequisite: step.Prerequisite, OnDrift: l.Assignment(step.Holder).OnDrift})
	case r.Plan.Restore:
		return HoldID{}
	case step.Holder.IsZero():
	case held == nil:
		return addHold(l, a, r, Hold{HeldBy: step.Holder, Prerequisite: step.Prerequisite, OnDrift: r.Input.OnDrift})
	default:
		held.OnDrift = r.Input.OnDrift
		return HoldID{}
	}

	end := r.Plan.Term.End(l.Now())
	many := ManyHolds(a.Kind)
	for _, hold := range slices.Clone(a.Holds) {
		switch {
		case !hold.HeldBy.IsZero():
		case hold.Owner == r.Requester() && hold.ExpiresAt.Equal(end) && (many || !changed):
			a.Hold(hold.ID).OnDrift = r.Input.OnDrift
			return HoldID{}
		case !many:
			EndHold(l, a, hold.ID)
		}
	}
	return addHold(l, a, r, Hold{ExpiresAt: end, OnDrift: r.Input.OnDrift})
}

func (a *Assignment) heedHolds() {
	a.OnDrift = ""
	for _, hold := range a.Holds {
		if a.OnDrift != api.OnDriftRepair {
			a.OnDrift = cmp.Or(hold.OnDrift, a.OnDrift)
		}
	}
}

// Skips reports whether the request is a repair, and the step about a part that
// is not held. A repair's plan is made from the spec, so it may have parts that
// were removed since, or never granted. A rollback does bring earlier parts back.
func (r *Request) Skips(l Ledger, step *Step) bool {
	if !r.Plan.Restore || !r.Rollout.IsZero() || step.Holder.IsZero() {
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
	hold.ID = HoldID{Tenant: a.ID.Tenant, Key: NewKey()}
	hold.Request, hold.Owner, hold.RequestedBy, hold.Since = r.ID, r.Requester(), r.Caller.Actor(), l.Now()
	a.Holds = append(a.Holds, hold)
	if !hold.HeldBy.IsZero() {
		holder := l.Assignment(hold.HeldBy)
		holder.Parts = append(holder.Parts, a.ID)
	}
	if a.Auxiliary {
		return hold.ID
	}

	record := api.HoldRecord{
		HoldID: hold.ID.String(), TenantID: a.ID.Tenant, AssignmentID: a.ID.String(), RequestID: r.ID.String(), HeldBy: hold.HeldBy.String(),
		Kind: a.Kind, Scope: a.Scope.String(), Summary: a.Summary, Since: hold.Since, ExpiresAt: hold.ExpiresAt,
		RequestedBy: hold.RequestedBy, OnBehalfOf: r.Input.OnBehalfOf, ApprovedBy: r.approvedBy(), Reason: r.Input.Reason, Reference: r.Input.Reference,
	}
	if record.PrincipalID = a.Grantee(); record.PrincipalID != uuid.Nil && len(a.Roles) > 0 {
		record.RoleDefinitionID = a.Roles[0]
	}
	l.HoldTaken(hold.ID, record)
	return hold.ID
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
	a.heedHolds()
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
		typ, a.Status, a.Left, a.DoubtUntil = AssignmentReleased, api.AssignmentStatusReleased, true, time.Time{}
	}
	a.ConfirmedAt, a.CheckAt, a.Drift = time.Time{}, time.Time{}, nil
	if !a.Auxiliary {
		l.Record(a.Event(typ, r))
	}
}
