package worker

import (
	"context"
	"encoding/json"
	"net/http"
	"time"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/azure"
	"github.com/tenantry/tenantry/internal/governance"
	"github.com/tenantry/tenantry/internal/kinds"
)

// result is what came of a task's calls.
type result struct {
	// err is a failure or, if ARM's cause is a passing one, a wait.
	err error
	// deleteHeld says that err is the delete's own, and not a read's before or after it.
	deleteHeld bool
	// phase is where the step goes on from, if it is not over.
	phase      governance.Phase
	resume     string
	retryAfter time.Duration

	action api.Action
	origin api.Origin
	// object is what ARM has for a Present or Ran step that is over, and read says that it came from a read.
	object json.RawMessage
	read   bool
	// deleted says that an Absent step's object is gone from Azure.
	deleted bool
}

// write is one PUT or DELETE that left this process.
type write struct {
	method, id, correlation string
	failure                 *api.Failure
	// unknown says that it may have been applied, or may yet be.
	unknown bool
}

// ref is where the object is: at ARM's own id while it is held, and else where Tenantry would put it.
func (t *task) ref() azure.Ref {
	if t.before.AzureID != "" && (t.before.Live() || t.step.Goal == governance.Absent) {
		return azure.Ref{Type: t.step.Resource, ID: t.before.AzureID, CrossTenant: t.before.CrossTenant}
	}
	return t.ownRef()
}

func (t *task) ownRef() azure.Ref {
	return azure.Ref{Type: t.step.Resource, ID: t.step.ID().String(), CrossTenant: t.step.CrossTenant}
}

// act makes the calls that the step's phase asks for.
func (t *task) act(ctx context.Context) result {
	arm, err := t.resource.ClientFor(t.site, &t.step)
	if err != nil {
		return result{err: err}
	}
	absent := t.step.Goal == governance.Absent
	switch phase := t.progress.Phase; {
	case phase == governance.Polling:
		return t.poll(ctx, arm)
	case phase == governance.Verifying && absent:
		return t.readBack(ctx, arm)
	case phase == governance.Verifying:
		return t.awaitEffect(ctx)
	}

	var parting kinds.Parting
	if absent && t.resource.BeforeDelete != nil {
		if parting, err = t.resource.BeforeDelete(ctx, t.Planner, t.site, &t.before); err != nil || parting.Stays {
			return result{err: err, action: api.ActionNone}
		}
		if parting.Gone {
			return result{action: api.ActionDelete, deleted: true}
		}
	}
	// Subscriptions move between tenants, and one Lighthouse token reaches them all.
	if t.home, err = arm.Home(ctx, t.step.Scope); err != nil {
		return result{err: err}
	}
	if absent {
		if err := t.promise(ctx, parting.Mends); err != nil {
			return result{err: err}
		}
		return t.remove(ctx, arm)
	}
	if t.resource.Check != nil {
		if err := t.resource.Check(ctx, t.site, &t.step); err != nil {
			return result{err: err}
		}
	}
	if t.step.Goal == governance.Ran && t.resource.Needed != nil {
		if needed, err := t.resource.Needed(ctx, t.site, &t.step); !needed {
			return result{err: err}
		}
		return t.put(ctx, arm, t.ownRef(), t.step.Body, result{})
	}
	return t.ensure(ctx, arm)
}

// put writes, and completes the result that is wanted with ARM's answer.
func (t *task) put(ctx context.Context, arm *azure.Client, ref azure.Ref, body json.RawMessage, wanted result) result {
	if t.resource.Sent != nil {
		body = t.resource.Sent(body)
	}
	answer, err := arm.Put(ctx, ref, body)
	t.wrote(http.MethodPut, ref, err)
	if err != nil {
		return result{err: err, object: answer.Object}
	}
	return wanted.with(answer)
}

func (res result) with(answer azure.Result) result {
	if res.object = answer.Object; answer.Resume != "" {
		res.phase, res.resume, res.retryAfter = governance.Polling, answer.Resume, answer.RetryAfter
	}
	return res
}

func (t *task) wrote(method string, ref azure.Ref, err error) {
	sent := write{method: method, id: ref.ID, correlation: t.progress.Correlation}
	if refusal := azure.AsError(err); refusal != nil && refusal.Sent {
		sent.failure, sent.unknown = refusal.Failure(), refusal.Unknown
	} else if err != nil {
		return
	}
	t.writes = append(t.writes, sent)
}

func (t *task) poll(ctx context.Context, arm *azure.Client) result {
	answer, err := arm.Poll(ctx, azure.Ref{Type: t.step.Resource, ID: t.progress.AzureID}, t.progress.Resume)
	absent := t.step.Goal == governance.Absent
	switch refusal := azure.AsError(err); {
	case absent && (t.gone(err) || (err == nil && answer.Resume == "")):
		return t.readBack(ctx, arm)
	case refusal != nil && !refusal.Ended:
		return result{err: err, phase: governance.Polling, resume: t.progress.Resume}
	case err != nil:
		return result{err: err, object: answer.Object}
	default:
		return result{action: t.progress.Action, origin: t.progress.Origin}.with(answer)
	}
}

func (t *task) awaitEffect(ctx context.Context) result {
	if err := t.resource.Ready(ctx, t.site, &t.step, t.progress.Outputs); err != nil {
		return result{err: err, phase: governance.Verifying}
	}
	return result{action: t.progress.Action}
}

// gone reports whether the delete has taken away the right to see its own effect.
func (t *task) gone(err error) bool { return t.witnessed() && kinds.ShutOut(err) }

func notYet(message string) *azure.Error {
	return &azure.Error{Cause: azure.Replication, Message: message}
}
