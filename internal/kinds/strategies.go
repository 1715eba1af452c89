package kinds

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/armid"
	"github.com/tenantry/tenantry/internal/azure"
	"github.com/tenantry/tenantry/internal/blueprint"
	"github.com/tenantry/tenantry/internal/governance"
)

// check refuses a step just before it writes.
type check func(context.Context, Site, *governance.Step) error

func noCheck(context.Context, Site, *governance.Step) error { return nil }

func (a *Attempt) connectAfter(ctx context.Context, check check) (armCalls, error) {
	c, err := a.connectToWrite(ctx)
	if err == nil && len(a.Step.Reaches) > 0 {
		err = checkAtHome(ctx, a.Site, &a.Step, &reach{Survey: blueprint.Survey{Reaches: a.Step.Reaches}})
	}
	if err == nil {
		err = check(ctx, a.Site, &a.Step)
	}
	return c, err
}

// derivedName is for a type of which Azure allows one for each thing, under any
// name. Tenantry derives its own, so a new one takes one write and no read.
type derivedName struct {
	onARM
	check check
	// name derives the name of the thing that an object stands for.
	name func(*Planner, armid.Scope, json.RawMessage) string
	// existsCode is ARM's answer to a second one, and find finds the first.
	existsCode string
	find       func(context.Context, *azure.Client, *governance.Object) (json.RawMessage, error)
}

func (s derivedName) Find(ctx context.Context, a *Attempt) (json.RawMessage, error) {
	c, err := a.connect()
	if err != nil {
		return nil, err
	}
	return s.find(ctx, c.arm, &a.Step.Object)
}

func (s derivedName) Ensure(ctx context.Context, a *Attempt) Result {
	c, err := a.connectAfter(ctx, s.check)
	if err != nil {
		return Result{Err: err}
	}
	var have json.RawMessage
	// What is adopted may have any name, and a write that Azure refuses still shows in the customer's log.
	if !a.Before.Live() && (a.Plan.Adopt || a.Progress.Action != api.ActionCreate) {
		have, err = s.Find(ctx, a)
	}
	if have == nil && err == nil && (a.Before.Live() || a.Before.Left) {
		have, err = c.arm.Get(ctx, a.ref())
	}
	if err != nil {
		return Result{Err: err}
	}
	if have != nil {
		return s.update(ctx, c, s.Decide(a, have))
	}

	created := c.carryOut(ctx, s.Decide(a, nil))
	if !s.exists(created.Err) {
		return created
	}
	if have, err = s.Find(ctx, a); have == nil {
		return Result{Err: cmp.Or[error](err, notYet("Azure says that this exists, and does not list it yet."))}
	}
	return s.update(ctx, c, a.decide(have, false))
}

func (s derivedName) update(ctx context.Context, c armCalls, d Decision) Result {
	switch updated := c.carryOut(ctx, d); {
	case !s.exists(updated.Err):
		return updated
	case len(d.differences) == 0: // ARM may answer so to a write that changes nothing
		return d.unchanged()
	default:
		return Result{Err: notYet("Azure answers an update as if it were a second copy.")}
	}
}

func (s derivedName) exists(err error) bool {
	refusal := azure.AsError(err)
	return refusal != nil && refusal.Code == s.existsCode
}

// callerNamed is for a type whose name the caller picks. A write could overwrite
// what someone else made, so it reads first, and a mark shows which are ours.
type callerNamed struct {
	onARM
	check check
	// mark returns the installation that an object says made it.
	mark func(object json.RawMessage) string
	// patience is how long one of its operations may run, if not the usual time.
	patience time.Duration
}

// markedInMetadata is the strategy of policy's types.
var markedInMetadata = callerNamed{check: noCheck, mark: metadataMark}

func (s callerNamed) made(installation uuid.UUID, _ *governance.Object, object json.RawMessage) bool {
	return strings.EqualFold(s.mark(object), installation.String())
}

func (s callerNamed) Ensure(ctx context.Context, a *Attempt) Result {
	c, err := a.connectAfter(ctx, s.check)
	if err != nil {
		return Result{Err: err}
	}
	return c.readAndWrite(ctx).within(s.patience)
}

// Remove deletes the object, unless someone else's has taken its place.
func (s callerNamed) Remove(ctx context.Context, a *Attempt) Result {
	c, err := a.connectToWrite(ctx)
	if err != nil {
		return Result{Err: err}
	}
	if a.Before.Origin != api.OriginAdopted {
		// Nothing there may be a read that lags, so the delete is sent all the same.
		have, err := c.arm.Get(ctx, a.ref())
		if err != nil {
			return Result{Err: err}
		}
		if have != nil && a.replacedByAnother(have) {
			return Result{Action: api.ActionNone}
		}
		if have != nil {
			// The record keeps what is deleted, which may not be what the plan saw.
			d := Decision{Effect: governance.Effect{Action: api.ActionDelete, Changes: a.contents(have)}}
			if err := a.Runner.Permit(ctx, &d); err != nil {
				return Result{Err: err}
			}
		}
	}
	return c.delete(ctx).within(s.patience)
}

func (s callerNamed) Resume(ctx context.Context, a *Attempt) Result {
	return s.onARM.Resume(ctx, a).within(s.patience)
}

func (res Result) within(patience time.Duration) Result {
	res.Patience = patience
	return res
}

func (c armCalls) readAndWrite(ctx context.Context) Result {
	have, err := c.arm.Get(ctx, c.ref())
	if err != nil {
		return Result{Err: err}
	}
	return c.carryOut(ctx, c.Decide(c.Attempt, have))
}

// shared is for what belongs to nobody, such as a resource group. It is read
// before it is written, whoever made it, and is never deleted.
type shared struct{ onARM }

// Decide overwrites only the values that Tenantry set for the same holder, unless the request adopts.
func (shared) Decide(a *Attempt, have json.RawMessage) Decision {
	d := a.decide(have, false)
	overwritten := slices.DeleteFunc(slices.Clone(d.Changes), func(change api.Difference) bool {
		return change.Actual == nil || a.Before.SetBy[strings.ToLower(change.Field)] == a.Step.Holder
	})
	if d.problem == nil && len(overwritten) > 0 && !a.Plan.Adopt {
		d.problem = madeByAnother(AzureID(have), overwritten)
	}
	d.Adopts = len(overwritten) > 0 && a.Plan.Adopt
	return d
}

func (shared) Ensure(ctx context.Context, a *Attempt) Result {
	c, err := a.connectToWrite(ctx)
	if err != nil {
		return Result{Err: err}
	}
	return c.readAndWrite(ctx)
}

// virtual is for what exists only in Tenantry, to hold its parts. It makes no call.
type virtual struct{}

func (virtual) Intent(*Attempt) Write                                    { return Write{} }
func (virtual) Find(context.Context, *Attempt) (json.RawMessage, error)  { return nil, nil }
func (virtual) Resume(context.Context, *Attempt) Result                  { return Result{} }
func (virtual) made(uuid.UUID, *governance.Object, json.RawMessage) bool { return false }

// Decide goes by the record, which is all that there is of it.
func (virtual) Decide(a *Attempt, _ json.RawMessage) Decision {
	return Decision{Effect: a.effectOnRecord(), Origin: api.OriginCreated}
}

func (s virtual) Ensure(_ context.Context, a *Attempt) Result {
	return Result{Action: s.Decide(a, nil).Action, Origin: api.OriginCreated, Read: true}
}

func (virtual) Remove(context.Context, *Attempt) Result {
	return Result{Action: api.ActionDelete, Origin: api.OriginCreated, Deleted: true}
}

// task is for what is started once and followed to its end.
type task struct {
	onARM
	// outcome says why one that has ended did not do its job, or returns nil.
	outcome  func(object json.RawMessage) *governance.Problem
	patience time.Duration
}

func (s task) Ensure(ctx context.Context, a *Attempt) Result {
	c, err := a.connectAfter(ctx, noCheck)
	if err != nil {
		return Result{Err: err}
	}
	switch have, err := c.arm.Get(ctx, a.ref()); {
	case err != nil:
		return Result{Err: err}
	case have == nil:
		return s.follow(a, c.start(ctx, a.Step.Body))
	default: // an earlier try started it
		return s.follow(a, Result{}.with(azure.Result{Object: have, Resume: azure.FollowResource}))
	}
}

func (s task) Resume(ctx context.Context, a *Attempt) Result {
	return s.follow(a, s.onARM.Resume(ctx, a))
}

func (s task) follow(a *Attempt, res Result) Result {
	if res.Object != nil {
		res.Outputs = a.Learn(&a.Step.Object, res.Object)
		if problem := s.outcome(res.Object); problem != nil && res.Phase == "" {
			res.Err = problem
		}
	}
	return res.within(s.patience)
}
