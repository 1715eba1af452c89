package memory

import (
	"encoding/json"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/armid"
	"github.com/tenantry/tenantry/internal/governance"
)

// Subscription is the scope of every step.
var Subscription = armid.SubscriptionScope(uuid.MustParse("dddddddd-1111-4000-8000-000000000001"))

// Caller returns the same user for the same name.
func (l *Ledger) Caller(name string) governance.Caller {
	return governance.Caller{Name: name, Principal: governance.Principal{TenantID: l.Home.ID, ObjectID: uuid.NewSHA1(uuid.Nil, []byte(name))}}
}

// Step wants an object of a kind to exist. Its name is also its summary.
func (l *Ledger) Step(kind api.Kind, name string) governance.Step {
	object := governance.Object{
		Kind: kind, Resource: governance.KindOf(kind).Resource.Type, Scope: Subscription, Name: name, Summary: name, Body: json.RawMessage("{}"),
	}
	if governance.KindOf(kind).GivesAccess() {
		object.Roles, object.Principals = []uuid.UUID{governance.Reader}, []uuid.UUID{uuid.NewSHA1(uuid.Max, []byte(name))}
	}
	return governance.Step{Object: object, Goal: governance.Present, Assignment: governance.AssignmentIDFor(l.Home.ID, name)}
}

// Ask returns a request for the first step's object, which has not been admitted.
func (l *Ledger) Ask(caller string, steps ...governance.Step) *governance.Request {
	r := l.request(caller, steps[0].Kind, governance.Plan{Target: steps[0].Assignment, Steps: steps})
	for _, step := range steps {
		r.Progress = append(r.Progress, governance.Progress{Status: api.StepStatusPending, Assignment: step.Assignment})
	}
	return r
}

// AskRemoval returns a request that ends every request's hold on a step's object, which has not been admitted.
func (l *Ledger) AskRemoval(caller string, of governance.Step) *governance.Request {
	return l.request(caller, api.KindRemoval, governance.Plan{Target: of.Assignment, Removal: &governance.Removal{}})
}

func (l *Ledger) request(caller string, kind api.Kind, plan governance.Plan) *governance.Request {
	return &governance.Request{
		ID:      governance.RequestID{Tenant: l.Home.ID, Key: governance.NewKey()},
		Content: governance.Content{Kind: kind, Caller: l.Caller(caller), CreatedAt: l.Clock, Plan: plan},
	}
}

// Queue admits a request that needs no approval.
func (l *Ledger) Queue(r *governance.Request) *governance.Request {
	governance.Foresee(l, r)
	governance.Admit(l, r, time.Time{})
	return r
}

// Apply admits a request and runs it.
func (l *Ledger) Apply(r *governance.Request) (deleted []string) { return l.Run(l.Queue(r)) }

// Run does what a worker does if Azure accepts every call, and returns the names of what was deleted, in order.
func (l *Ledger) Run(r *governance.Request) (deleted []string) {
	if !governance.Start(l, r) {
		return nil
	}
	for position := range r.Plan.Steps {
		l.RunStep(r, position)
	}
	governance.Unwind(l, r)
	for r.Done() < len(r.Progress) {
		position := nextStep(r)
		if l.RunStep(r, position) {
			deleted = append(deleted, r.Step(position).Name)
		}
	}
	governance.Finish(l, r, governance.Outcome{Status: api.RequestStatusSucceeded})
	return deleted
}

// nextStep takes the last step that is ready, so that only Needs can put steps in order.
func nextStep(r *governance.Request) (next int) {
	waits := func(position int) bool { return r.Progress[position].Status != api.StepStatusSucceeded }
	for position, step := range r.Steps() {
		if waits(position) && !slices.ContainsFunc(step.Needs, waits) {
			next = position
		}
	}
	return next
}

// RunStep runs one step, and reports whether it deleted its object.
func (l *Ledger) RunStep(r *governance.Request, position int) (deleted bool) {
	step := r.Step(position)
	r.Progress[position].Status = api.StepStatusSucceeded
	if step.Goal == governance.Present {
		a := governance.Track(l, step)
		changed := a.Live() && !slices.Equal(a.Body, step.Body)
		a.Object, a.Status, a.Origin = step.Object, api.AssignmentStatusActive, api.OriginCreated
		r.Progress[position].Hold = governance.TakeHold(l, a, r, step, changed)
		return false
	}
	a := l.Assignment(step.Assignment)
	wasLive, deleted := a.Live(), a.Deletes(r, step.Ends)
	for _, id := range step.Ends {
		governance.EndHold(l, a, id)
	}
	if wasLive && !a.Live() {
		governance.Retire(l, a, r, deleted)
	}
	return deleted
}
