package handlers

import (
	"context"
	"slices"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/azure"
	"github.com/tenantry/tenantry/internal/governance"
	"github.com/tenantry/tenantry/internal/handlers/edge"
)

// concealing shows stored failures to one reader. Work for a caller who reads every
// tenant can fail as WrongTenant, which the readers of one tenant must not learn.
type concealing struct{ readsAll bool }

func (c *Core) concealing(ctx context.Context) concealing {
	return concealing{c.Rules.Rules().ReadsAll(edge.Caller(ctx))}
}

func (c concealing) failure(failure *api.Failure) *api.Failure {
	if c.readsAll {
		return failure
	}
	return azure.ConcealWrongTenant(failure)
}

func (c concealing) codeAndMessage(code, message *string) {
	shown := c.failure(&api.Failure{Code: *code, Message: *message})
	*code, *message = shown.Code, shown.Message
}

func (c concealing) steps(steps []api.Step) []api.Step {
	steps = slices.Clone(steps)
	for i := range steps {
		steps[i].Error = c.failure(steps[i].Error)
	}
	return steps
}

func (c concealing) request(r *governance.Request) api.Request {
	view := r.View()
	view.Error, view.Plan.Steps = c.failure(view.Error), c.steps(view.Plan.Steps)
	return view
}

func (c concealing) event(event governance.Event) api.Event {
	event.Data.Error = c.failure(event.Data.Error)
	return event.CloudEvent()
}

func (c concealing) rollout(view api.Rollout) api.Rollout {
	view.Error, view.Failures = c.failure(view.Error), slices.Clone(view.Failures)
	for i := range view.Failures {
		c.codeAndMessage(&view.Failures[i].Code, &view.Failures[i].Message)
	}
	return view
}

func (c concealing) target(view api.RolloutTarget) api.RolloutTarget {
	view.Error, view.Errors, view.Steps = c.failure(view.Error), slices.Clone(view.Errors), c.steps(view.Steps)
	for i := range view.Errors {
		c.codeAndMessage(&view.Errors[i].Code, &view.Errors[i].Detail)
	}
	return view
}
