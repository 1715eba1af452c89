package kinds

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/azure"
	"github.com/tenantry/tenantry/internal/governance"
)

// delegated is what a delegation's two objects share. They are written with the customer's
// credential. Without one Tenantry only looks on, and takes over what it was waiting for.
type delegated struct{ onARM }

func (delegated) client(site Site, _ *governance.Step) (*azure.Client, error) {
	return delegationClient(site)
}

// WrittenByCustomer reports whether only the customer can write it at this site.
func (r *Resource) WrittenByCustomer(site Site) bool {
	switch r.Strategy.(type) {
	case delegatedOffer, delegatedScope:
		return noCustomerCredential(site)
	default:
		return false
	}
}

// ensure finds the object under any name before it writes, since no write would fail on it. Sent returns what ARM takes of a body.
func (delegated) ensure(ctx context.Context, a *Attempt, sent func(body json.RawMessage) json.RawMessage) Result {
	c, err := a.connectToWrite(ctx)
	if err != nil {
		return Result{Err: err}
	}
	have, err := a.Find(ctx, a)
	if err != nil {
		return Result{Err: err}
	}
	d := a.Decide(a, have)
	switch {
	case !noCustomerCredential(a.Site):
		d.body = sent(d.body)
		return c.carryOut(ctx, d)
	case d.writes():
		return Result{Err: notYet(fmt.Sprintf("Azure does not show %s as it was asked for, and Tenantry cannot write it.", a.Step.Summary))}
	case d.problem != nil:
		return Result{Err: d.problem, Origin: d.Origin}
	default:
		return d.unchanged()
	}
}

// remove deletes the object, if what Azure shows of the delegation allows that.
func (delegated) remove(ctx context.Context, a *Attempt, look func(context.Context, *Planner, Site, *governance.Assignment) (deletion, error)) Result {
	planned, err := look(ctx, a.Planner, a.Site, &a.Before)
	switch {
	case err != nil || planned.stays:
		return Result{Err: err, Action: api.ActionNone}
	case planned.gone && a.Before.InDoubt():
		return Result{Action: api.ActionDelete, Deleted: true}
	case planned.gone:
		return Result{Action: api.ActionNone, Deleted: true}
	}
	c, err := a.connectToWrite(ctx)
	if err == nil && len(planned.onboardAgain) > 0 {
		err = a.Runner.Follow(ctx, planned.onboardAgain)
	}
	if err != nil {
		return Result{Err: err}
	}
	return c.delete(ctx)
}

// deletion is what deleting one of a delegation's objects comes to.
type deletion struct {
	// stays says that it is to be left in Azure, and gone that it is there no more.
	stays, gone bool
	// onboardAgain are Ran steps for the delegations that lose access with it, and harms names those that Tenantry cannot write.
	onboardAgain []governance.Step
	harms        []string
}

// delegatedOffer is the strategy of a registration definition.
type delegatedOffer struct{ delegated }

func (delegatedOffer) Find(ctx context.Context, a *Attempt) (json.RawMessage, error) {
	c, err := a.connect()
	if err != nil {
		return nil, err
	}
	have, err := findOffer(ctx, c.arm, &a.Step.Object)
	if have != nil || err != nil || noCustomerCredential(a.Site) {
		return have, err
	}
	// Tenantry's own stays with no delegation if its request stopped halfway, or if the customer deleted that.
	return c.arm.Get(ctx, a.ownRef())
}

// Decide also writes an offer whose display names are out of date, although they grant nothing.
func (delegatedOffer) Decide(a *Attempt, have json.RawMessage) Decision {
	wanted := open[offer](a.Step.Body).Properties.labels()
	labelsDiffer := len(wanted) > 0 && !maps.Equal(wanted, open[offer](have).Properties.labels())
	return a.decide(have, !noCustomerCredential(a.Site) && !a.takesOver(have) && (a.mayBeBehind() || labelsDiffer))
}

func (s delegatedOffer) Ensure(ctx context.Context, a *Attempt) Result {
	return s.ensure(ctx, a, func(body json.RawMessage) json.RawMessage { return body })
}

func (s delegatedOffer) Remove(ctx context.Context, a *Attempt) Result {
	return s.remove(ctx, a, offerDeletion)
}

// delegatedScope is the strategy of a registration assignment. Its step ends only once the delegation works.
type delegatedScope struct{ delegated }

func (delegatedScope) Find(ctx context.Context, a *Attempt) (json.RawMessage, error) {
	c, err := a.connect()
	if err != nil {
		return nil, err
	}
	return findDelegation(ctx, c.arm, &a.Step.Object)
}

// Decide also writes the assignment again once its offer has changed, as deploying the template again would.
func (delegatedScope) Decide(a *Attempt, have json.RawMessage) Decision {
	outdated := a.FollowsUpdate || (!a.takesOver(have) && (a.mayBeBehind() || a.changesRecord() || !inForce(have)))
	return a.decide(have, !noCustomerCredential(a.Site) && outdated)
}

func (s delegatedScope) Ensure(ctx context.Context, a *Attempt) (res Result) {
	if a.Step.Goal == governance.Ran {
		res = s.onboardAgain(ctx, a)
	} else {
		res = s.ensure(ctx, a, withoutDefinition)
	}
	res.AwaitsEffect = true
	return res
}

func (delegatedScope) onboardAgain(ctx context.Context, a *Attempt) Result {
	c, err := a.connectToWrite(ctx)
	if err != nil {
		return Result{Err: err}
	}
	if stands, err := stillDelegated(ctx, a.Site, &a.Step); !stands {
		return Result{Err: err}
	}
	return c.start(ctx, withoutDefinition(a.Step.Body))
}

func (s delegatedScope) Remove(ctx context.Context, a *Attempt) Result {
	return s.remove(ctx, a, delegationDeletion)
}

func (s delegatedScope) Resume(ctx context.Context, a *Attempt) Result {
	if a.Progress.Phase == governance.Polling || a.Step.Goal == governance.Absent {
		res := s.onARM.Resume(ctx, a)
		res.AwaitsEffect = true
		return res
	}
	if err := delegationWorks(ctx, a.Site, &a.Step); err != nil {
		return Result{Err: err, Phase: governance.Verifying}
	}
	return Result{Action: a.Progress.Action}
}

// withoutDefinition is what ARM takes of a registration assignment.
func withoutDefinition(body json.RawMessage) json.RawMessage {
	return encode(envelope[registration]{Properties: registration{DefinitionID: open[registration](body).Properties.DefinitionID}})
}
