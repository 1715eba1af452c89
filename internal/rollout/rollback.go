package rollout

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"reflect"
	"slices"

	"github.com/google/uuid"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/governance"
	"github.com/tenantry/tenantry/internal/intake"
	"github.com/tenantry/tenantry/internal/kinds"
	"github.com/tenantry/tenantry/internal/params/rawjson"
	"github.com/tenantry/tenantry/internal/store"
)

// undoing is one request of a rollback: a removal, or else a return to an earlier spec.
type undoing struct {
	assignment governance.AssignmentID
	removal    *api.Removal

	kind api.Kind
	spec json.RawMessage
	// term is what the rules judge the return as. It takes no hold.
	term governance.Term
	// heldOn, if set, is the terms to go back to.
	heldOn *store.HeldOn
}

// prepareUndoing works out each target's requests from what the rollout did there.
func (t *turn) prepareUndoing(ctx context.Context, batches []*batch) error {
	r, change := t.rollout, changeFor(batches)
	var filter store.TargetFilter
	for _, b := range batches {
		filter.Positions = append(filter.Positions, b.target.Position)
	}
	done, _, err := t.Store.RolloutTargets(ctx, r.RollbackOf, filter, store.Page{Limit: len(batches)})
	if err != nil {
		return err
	}
	for i, b := range batches {
		b.done, change.Requests = &done[i].TargetState, append(change.Requests, done[i].Requests...)
	}
	return t.Store.Preview(ctx, change, func(l store.IntakeLedger) error {
		for _, b := range batches {
			b.undoings, b.problem = undo(l, r.RollbackOf, b.done)
			for _, u := range b.undoings {
				input := api.RequestInput{TenantID: b.target.Tenant, Removal: u.removal}
				if u.removal == nil {
					earlier := governance.Assignment{ID: u.assignment, Object: governance.Object{Kind: u.kind, Spec: u.spec}}
					if input, err = earlier.Input(); err != nil {
						return err
					}
				}
				input.Reason, input.Reference = r.Settings.Reason, r.Settings.Reference
				b.inputs = append(b.inputs, input)
			}
		}
		return nil
	})
}

// admitUndoing makes a target's requests, if what they undo is still as it was when they were drafted.
func (t *turn) admitUndoing(l intake.Ledger, r *store.Rollout, b *batch) ([]*governance.Request, error) {
	l.PreloadRequests(b.done.Requests...)
	undoings, problem := undo(l, r.RollbackOf, b.done)
	if problem == nil && !reflect.DeepEqual(undoings, b.undoings) {
		problem = governance.Refuse(governance.TooMany, "", "Moved", "The target changed while its rollback was planned.")
	}
	if problem != nil {
		return nil, problem
	}
	for i, u := range undoings {
		plan := &b.drafts[i].Plan
		plan.Restore, plan.Term = u.removal == nil, u.term
		if u.heldOn != nil {
			a := l.Assignment(u.assignment)
			hold := a.Hold(u.heldOn.Hold)
			hold.ExpiresAt = governance.Earliest(hold.ExpiresAt, u.heldOn.ExpiresAt)
			governance.SetOnDrift(l, a, hold, u.heldOn.OnDrift)
		}
	}
	return t.admit(l, r, b, b.all())
}

// undo returns what puts a target back, the last change first. A batch belongs
// together, so if any of it cannot go back, none of it does.
func undo(l governance.Ledger, rollout governance.RolloutID, done *store.TargetState) (all []undoing, problem *governance.Problem) {
	var order []governance.AssignmentID
	tries := map[governance.AssignmentID][]*governance.Request{}
	for _, id := range done.Requests {
		request := l.Request(id)
		if tries[request.Plan.Target] == nil {
			order = append(order, request.Plan.Target)
		}
		tries[request.Plan.Target] = append(tries[request.Plan.Target], request)
	}
	l.Preload(order...)
	for _, id := range slices.Backward(order) {
		c := change{ledger: l, rollout: rollout, Assignment: l.Assignment(id), tries: tries[id]}
		if before, ok := done.Before[id]; ok {
			c.before = &before
		}
		undoings, problem := c.undo()
		if problem == nil && len(undoings) > 0 {
			problem = c.obstacle()
		}
		if problem != nil {
			return nil, problem
		}
		all = append(all, undoings...)
	}
	return all, nil
}

// change is what a rollout's requests did to one assignment.
type change struct {
	ledger  governance.Ledger
	rollout governance.RolloutID
	*governance.Assignment
	tries  []*governance.Request
	before *store.HeldOn
}

func progressOf(r *governance.Request) *governance.Progress { return &r.Progress[r.TargetPosition()] }

// undo puts back the content and the terms that the rollout changed, and ends the holds that it took. Everyone else's stay.
func (c *change) undo() (all []undoing, _ *governance.Problem) {
	took := slices.DeleteFunc(slices.Clone(c.tries), func(r *governance.Request) bool {
		p := progressOf(r)
		return p.Hold.IsZero() && p.Replaced == nil && p.Status != api.StepStatusSucceeded
	})
	if len(took) == 0 {
		return c.undoParts(), nil
	}
	first, last := progressOf(took[0]), took[len(took)-1]
	created := first.Replaced == nil
	own := slices.DeleteFunc(slices.Clone(c.Holds), func(h governance.Hold) bool { return h.Rollout != c.rollout })
	rewritten, terms := !created && c.rewritten(took), c.earlierTerms()
	switch {
	case rewritten && !c.Live() && c.Grantee() != uuid.Nil:
		return nil, nil
	case rewritten && (!c.Live() || c.changedSince(last, first.Replaced) || c.heldSince(last)):
		return nil, c.superseded()
	case created && len(own) > 0 && c.Grantee() == uuid.Nil && c.changedSince(last, nil):
		return nil, c.superseded()
	case rewritten:
		all = append(all, c.restore(last, first.Replaced, terms))
	case terms != nil:
		all = append(all, c.restore(last, c.Spec, terms))
	}
	for _, hold := range own {
		ends, problem := c.end(first, hold.ID)
		if problem != nil {
			return nil, problem
		}
		all = append(all, ends...)
	}
	return all, nil
}

// earlierTerms returns the terms to give back to a hold that the rollout relied on, or nil if it has them.
func (c *change) earlierTerms() *store.HeldOn {
	if c.before == nil {
		return nil
	}
	hold := c.Hold(c.before.Hold)
	if hold == nil || (hold.ExpiresAt.Equal(c.before.ExpiresAt) && (hold.OnDrift == api.OnDriftRepair) == (c.before.OnDrift == api.OnDriftRepair)) {
		return nil
	}
	return c.before
}

// changedSince reports whether a later request has set the content, and has not been rolled back.
func (c *change) changedSince(last *governance.Request, earlier json.RawMessage) bool {
	return !c.stands(last, earlier) || (last.ID.Before(c.LastChange) && c.stands(c.ledger.Request(c.LastChange), nil))
}

// heldSince reports whether someone has asked for it since, as the rollout left it.
func (c *change) heldSince(last *governance.Request) bool {
	return slices.ContainsFunc(c.Holds, func(h governance.Hold) bool { return h.HeldBy.IsZero() && h.Since.After(last.FinishedAt) })
}

// undoParts is for requests that failed before the thing asked for, and left some of its parts.
func (c *change) undoParts() []undoing {
	last := c.tries[len(c.tries)-1]
	switch {
	case !slices.ContainsFunc(c.tries, func(r *governance.Request) bool { return r.Done() > 0 }):
		return nil
	case c.Live() && c.LastRequest == last.ID:
		return []undoing{c.restore(last, c.Spec, nil)}
	case !c.Live() && len(c.Parts) > 0:
		return []undoing{{assignment: c.ID, removal: &api.Removal{AssignmentID: c.ID.String()}}}
	default:
		return nil
	}
}

// end ends a hold. What was in Azure before Tenantry looked after it stays there.
func (c *change) end(first *governance.Progress, hold governance.HoldID) ([]undoing, *governance.Problem) {
	wasThere := first.Replaced == nil && first.Action != api.ActionCreate && first.Origin != api.OriginFound
	if wasThere && first.Action == api.ActionUpdate {
		return nil, notRestorable(c.Summary)
	}
	return []undoing{{assignment: c.ID, removal: &api.Removal{AssignmentID: c.ID.String(), HoldID: hold.String(), Release: wasThere}}}, nil
}

func (c *change) restore(last *governance.Request, spec json.RawMessage, terms *store.HeldOn) undoing {
	return undoing{assignment: c.ID, kind: c.Kind, spec: bytes.Clone(spec), term: last.Plan.Term, heldOn: terms}
}

// rewritten reports whether the requests gave an assignment that was there another content.
func (c *change) rewritten(took []*governance.Request) bool {
	return slices.ContainsFunc(took, func(r *governance.Request) bool {
		p, spec := progressOf(r), r.Step(r.TargetPosition()).Spec
		if step := r.Step(r.TargetPosition()); spec == nil {
			spec = kinds.ResourceOf(step.Resource).Spec(step.Scope, step.Name, step.Body)
		}
		return !rawjson.Equal(p.Replaced, spec)
	})
}

// stands reports whether the content is the request's, or already the one to go back to, which may be nil.
func (c *change) stands(r *governance.Request, earlier json.RawMessage) bool {
	switch step := r.Step(r.TargetPosition()); {
	case earlier != nil && rawjson.Equal(c.Spec, earlier):
		return true
	case step.Spec != nil:
		return rawjson.Equal(c.Spec, step.Spec)
	default:
		return len(kinds.ResourceOf(step.Resource).Changes(step.Body, c.Body)) == 0
	}
}

// obstacle refuses to go back past a request that is under way, or to delete an adopted part along with its holder.
func (c *change) obstacle() *governance.Problem {
	if len(c.Line) > 0 {
		return c.superseded()
	}
	for _, r := range c.tries {
		for i, step := range r.Plan.Steps {
			if p := &r.Progress[i]; step.Assignment != c.ID && p.Origin == api.OriginAdopted && p.Replaced == nil && !p.Hold.IsZero() {
				return notRestorable(step.Summary)
			}
		}
	}
	return nil
}

func notRestorable(summary string) *governance.Problem {
	return governance.Refuse(governance.Conflict, "", "NotRestorable",
		"%s was in Azure before Tenantry looked after it, and cannot be put back as it was. Change, release or remove it with a request.", summary)
}

func (c *change) superseded() *governance.Problem {
	return governance.Refuse(governance.Conflict, "", "Superseded", "The later request %s has changed %s, so this target is left as it is.", cmp.Or(c.LastRequest, c.LastChange), c.Summary)
}
