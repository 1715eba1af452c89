package kinds

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/governance"
)

var errNoAssignment = governance.Refuse(governance.NotFound, "/removal/assignmentId", "AssignmentNotFound", "This tenant has no such assignment.")

func planRemoval(p *planning) {
	in := p.Input.Removal
	p.plan.Removal = &governance.Removal{Release: in.Release}
	if !p.plan.Target.Parse(in.AssignmentID) {
		p.fault("/assignmentId", "InvalidId", "This is not an assignment's id, which starts with asg_. Find it with GET /v1/assignments.")
	} else if p.plan.Target.Tenant != p.Tenant.ID {
		p.fail(errNoAssignment)
	}
	if in.HoldID != "" && !p.plan.Removal.Hold.Parse(in.HoldID) {
		p.fault("/holdId", "InvalidId", "This is not a hold's id, which starts with hld_. The assignment lists its holds.")
	}
	p.delegationRemoval()
}

func forecastRemoval(l governance.Ledger, r *governance.Request) (problem, conflict *governance.Problem) {
	target, removal := l.Assignment(r.Plan.Target), r.Plan.Removal
	if target == nil {
		return errNoAssignment, nil
	}
	switch hold := target.Hold(removal.Hold); {
	case removal.Hold.IsZero():
		conflict = followUsers(l, r, target)
	case hold == nil:
		conflict = governance.Refuse(governance.Conflict, "/removal/holdId", "HoldNotFound", "The assignment has no such hold. It may have ended already.")
	case !hold.HeldBy.IsZero():
		conflict = InUse(l, target, []governance.AssignmentID{hold.HeldBy})
	case r.Rollout.IsZero(): // a rollback ends the holds of what is built on it first
		conflict = governance.KeptByUsers(l, target, hold.ID)
	}
	governance.Foresee(l, r)
	keepShared(r)
	forecastDelegationRemoval(l, r)

	step := r.Step(r.TargetPosition())
	if removal.Hold.IsZero() {
		noteOthersInLine(l, r)
	}
	if removal.Release {
		warnOfPermanence(l, r)
	}
	if target.Live() && target.Origin == api.OriginFound {
		r.Plan.Warnings = append(r.Plan.Warnings, fmt.Sprintf("Someone else made %s, so it stays in Azure. Adopt it first to have it deleted.", target.Summary))
	} else if target.Outlives(step.Ends) && conflict == nil && len(r.Follows) == 0 {
		r.Plan.Warnings = append(r.Plan.Warnings, fmt.Sprintf("%s stays, for its other holds.", target.Summary))
	}
	return nil, conflict
}

// noteOthersInLine has a request judged as ending what others have asked for and not got yet, which it would undo.
func noteOthersInLine(l governance.Ledger, r *governance.Request) {
	target, step := l.Assignment(r.Plan.Target), r.Step(r.TargetPosition())
	if target == nil || r.ForAnyOwner {
		return
	}
	step.Others = step.Others || slices.ContainsFunc(slices.Concat(target.Line, target.Awaiting), func(id governance.RequestID) bool {
		other := l.Request(id)
		return other.Plan.Removal == nil && other.Requester() != r.Requester()
	})
}

// warnOfPermanence names what a release leaves in Azure although it was meant to end.
func warnOfPermanence(l governance.Ledger, r *governance.Request) {
	for _, step := range r.Endings {
		if a := l.Assignment(step.Assignment); !a.Auxiliary && a.Ours() && !a.ExpiresAt().IsZero() && !a.Outlives(step.Ends) {
			r.Plan.Warnings = append(r.Plan.Warnings, fmt.Sprintf("%s at %s was to end at %s. Released, it is permanent.", a.Summary, a.Scope, a.ExpiresAt().Format(time.RFC3339)))
		}
	}
}

// followUsers makes a removal follow the removals of what needs its target, and refuses it if any has none.
func followUsers(l governance.Ledger, r *governance.Request, target *governance.Assignment) *governance.Problem {
	var staying []governance.AssignmentID
	users := target.Users()
	for _, id := range target.WantedBy {
		// A remediation has no target. It can take a day and may fail, so no removal waits for one.
		if user := l.Request(id).Plan.Target; !user.IsZero() && !slices.Contains(users, user) {
			users = append(users, user)
		}
	}
	l.Preload(users...)
	for _, id := range users {
		user := l.Assignment(id)
		if latest := user.Latest(); len(latest) > 0 && l.Request(latest[0]).Plan.Removal != nil {
			r.Follows = append(r.Follows, latest...)
		} else if !r.Plan.Removal.Force {
			staying = append(staying, id)
		}
	}
	return InUse(l, target, staying)
}

// InUse refuses to remove what these assignments need. It is nil if there are none.
func InUse(l governance.Ledger, target *governance.Assignment, users []governance.AssignmentID) *governance.Problem {
	if len(users) == 0 {
		return nil
	}
	const mostNamed = 10
	var names []string
	for _, id := range users[:min(len(users), mostNamed)] {
		user := l.Assignment(id)
		names = append(names, fmt.Sprintf("%s (%s, %s)", user.Summary, user.Name, id))
	}
	if len(users) > mostNamed {
		names = append(names, fmt.Sprintf("%d more", len(users)-mostNamed))
	}
	return governance.Refuse(governance.Conflict, "/removal/assignmentId", "InUse",
		"%s is needed by %s. Remove or change that first.", target.Summary, strings.Join(names, ", "))
}
