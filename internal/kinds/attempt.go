package kinds

import (
	"context"
	"encoding/json"
	"net/http"
	"slices"
	"time"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/azure"
	"github.com/tenantry/tenantry/internal/governance"
)

// Attempt is one try at one step, with all that a strategy needs from the ledger.
type Attempt struct {
	*Resource
	Planner *Planner
	Site    Site
	Caller  governance.Caller
	Plan    *governance.Plan
	Step    governance.Step
	// Progress and Before are the step and its assignment as the attempt found them. Before is empty if there is none.
	Progress governance.Progress
	Before   governance.Assignment
	// IsRepair says that nobody asked for it just now. FollowsUpdate says that a step which it needs has made more than a cosmetic change.
	IsRepair, FollowsUpdate bool
	Runner                  Runner

	// Widens and Narrows are what Weigh found: that the step does more than take access away, and that it takes some.
	Widens, Narrows bool
	// Writes are those that have left this process.
	Writes []Write
	// Subscription is the step's, once Azure has shown that it belongs to the tenant.
	Subscription azure.Subscription
}

// NewAttempt returns an attempt at a request's step, whose late values are bound.
func (p *Planner) NewAttempt(l governance.Ledger, r *governance.Request, position int, step governance.Step) Attempt {
	a := Attempt{
		Resource: ResourceOf(step.Resource), Planner: p, Site: Site{p.Azure, l.Tenant(r.ID.Tenant)}, Caller: r.Caller, Plan: &r.Plan, Step: step,
		Progress: r.Progress[position], IsRepair: r.IsRepair(),
		FollowsUpdate: slices.ContainsFunc(step.Needs, func(earlier int) bool {
			needed := &r.Progress[earlier]
			return needed.Action == api.ActionUpdate && ResourceOf(r.Step(earlier).Resource).Substantial(needed.Changes)
		}),
	}
	if before := l.Assignment(step.Assignment); before != nil {
		a.Before = *before
	}
	return a
}

// Runner is what a strategy asks of the worker before it writes.
type Runner interface {
	// Permit returns why the step may not do what it has turned out to come to, or nil. It records
	// the decision, and may give it the effect of an earlier try that has landed.
	Permit(context.Context, *Decision) error
	// Follow adds steps that must come after a delete, so that no crash can lose them.
	Follow(context.Context, []governance.Step) error
}

// Write is one call that changes something.
type Write struct {
	Method, ID string
	Failure    *api.Failure
	// Unknown says that it may have been applied, or may yet be.
	Unknown bool
}

// Result is what came of an attempt.
type Result struct {
	// Err is a failure or, if its cause is a passing one, a wait.
	Err error

	// Phase is where the step goes on from, if it is not over.
	Phase      governance.Phase
	Resume     string
	RetryAfter time.Duration
	// Patience is how long its operation may run, if not the usual time.
	Patience time.Duration

	Action api.Action
	Origin api.Origin
	// Object is what Azure has for a Present or Ran step, and Read says that it came from a read.
	Object  json.RawMessage
	AzureID string
	Read    bool
	// Outputs are those of a task so far.
	Outputs api.Outputs
	// AwaitsEffect says that the object is there, and that the step goes on until it works.
	AwaitsEffect bool
	// Deleted says that an Absent step's object is gone.
	Deleted bool
}

// Act makes the calls that the step's goal and phase ask for.
func (a *Attempt) Act(ctx context.Context) Result {
	ctx = a.Planner.For(ctx, a.Caller)
	switch {
	case a.Progress.Phase == governance.Polling || a.Progress.Phase == governance.Verifying:
		return a.Resume(ctx, a)
	case a.Step.Goal == governance.Absent && a.Progress.Gone:
		return a.removeIfBack(ctx)
	case a.Step.Goal == governance.Absent:
		return a.Remove(ctx, a)
	default:
		return a.Ensure(ctx, a)
	}
}

// removeIfBack is for an object that the plan showed as gone, and so with no delete.
func (a *Attempt) removeIfBack(ctx context.Context) Result {
	looking := *a
	looking.Step.Object = a.Before.Object
	have, err := a.Find(ctx, &looking)
	if err != nil && !isNotFound(err) {
		return Result{Err: err}
	}
	d := Decision{Effect: a.decideRemoval(have)}
	if d.Gone {
		return Result{Action: api.ActionNone, Deleted: have == nil}
	}
	if err := a.Runner.Permit(ctx, &d); err != nil {
		return Result{Err: err}
	}
	return a.Remove(ctx, a)
}

func isNotFound(err error) bool {
	refusal := azure.AsError(err)
	return refusal != nil && refusal.Status == http.StatusNotFound && refusal.Cause == ""
}

// WithoutAzure returns the result of a step that only takes or ends holds, and whether it is one.
// For an Absent step, deletes says that its last hold ends.
func (a *Attempt) WithoutAzure(deletes bool) (Result, bool) {
	absent := a.Step.Goal == governance.Absent
	switch {
	case absent && (!deletes || a.Shared()):
		return Result{Action: api.ActionNone, Origin: api.OriginCreated}, true
	case a.Virtual():
		return a.Act(context.Background()), true
	default:
		return Result{}, false
	}
}

// wrote notes a write, unless it never left.
func (a *Attempt) wrote(sent Write, err error) {
	if refusal := azure.AsError(err); refusal != nil && refusal.Sent {
		sent.Failure, sent.Unknown = refusal.Failure(), refusal.Unknown
	} else if err != nil {
		return
	}
	a.Writes = append(a.Writes, sent)
}

func notYet(message string) *azure.Error {
	return &azure.Error{Cause: azure.Replication, Message: message}
}
