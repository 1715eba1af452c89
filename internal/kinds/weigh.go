package kinds

import (
	"cmp"
	"encoding/json"

	"github.com/google/uuid"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/governance"
)

// Weigh is the ledger's side of a Present step, at submission and again at its turn. It returns the step's
// effect on the record, and notes on the step what that makes privileged, drops, and changes for others.
func (a *Attempt) Weigh(l governance.Ledger, r *governance.Request) (governance.Effect, *governance.Problem) {
	step, held, holder := &a.Step, l.Assignment(a.Step.Assignment), l.Assignment(a.Step.Holder)
	forOthers := governance.HeldForOthers(l, holder, r)
	addsPart := !step.Prerequisite && !r.Plan.Restore && (held == nil || held.HoldBy(step.Holder) == nil)
	step.Others, step.Drops, step.Revives = forOthers && addsPart, nil, nil
	if a.Widens = !held.Live(); a.Widens {
		return governance.Effect{Action: api.ActionCreate}, nil
	}

	forOthers = !a.Shared() && (forOthers || governance.HeldForOthers(l, held, r))
	differences := a.Changes(step.Body, held.Body)
	refusal := governance.Keeper(held, r, step, len(differences) > 0, l.Now())
	// Portals describe each request for a role anew, which is no reason to refuse it or to rewrite another's.
	if len(differences) > 0 && !a.Substantial(differences) && (refusal != nil || (forOthers && step.Grantee() != uuid.Nil)) {
		step.Body, step.Spec, differences = held.Body, held.Spec, nil
		refusal = governance.Keeper(held, r, step, false, l.Now())
	}
	if len(differences) > 0 {
		step.Others, step.Drops = step.Others || forOthers, a.Drops(step.Body, held.Body)
		step.Privilege = cmp.Or(step.Privilege, a.Weakens(differences))
	}
	if fixed := a.Immutable(differences); refusal == nil && fixed != nil {
		refusal = immutableRefusal(step, fixed)
	}
	effect := a.effectOnRecord()
	effect.Term = governance.TermAfter(l, held, r, step)
	if !a.Virtual() {
		a.Widens = a.widens(differences, step.Body, held.Body)
		a.Narrows = a.Substantial(differences) && !a.Widens
	}
	a.Widens = a.Widens || effect.Term != nil
	return effect, cmp.Or(refusal, governance.Outlasting(l, held, step))
}

func (a *Attempt) effectOnRecord() governance.Effect {
	if !a.Before.Live() {
		return governance.Effect{Action: api.ActionCreate}
	}
	return a.effectOn(a.Before.Body)
}

// effectOn is what the step would do to an object that was written with this body.
func (a *Attempt) effectOn(sent json.RawMessage) governance.Effect {
	want := a.Step.Body
	if a.Shared() {
		want = a.Merged(want, sent)
	}
	differences := a.Changes(want, sent)
	if len(differences) == 0 {
		return governance.Effect{Action: api.ActionNone}
	}
	return governance.Effect{Action: api.ActionUpdate, Changes: a.leaves(differences, want, sent)}
}
