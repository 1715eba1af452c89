package kinds

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/azure"
	"github.com/tenantry/tenantry/internal/governance"
)

// onARM is what the strategies for ARM's types share.
type onARM struct{}

// armStrategy is a strategy whose objects ARM's lists show.
type armStrategy interface {
	client(Site, *governance.Step) (*azure.Client, error)
}

// ClientFor returns the client for a step about a resource on ARM.
func (r *Resource) ClientFor(site Site, step *governance.Step) (*azure.Client, error) {
	strategy, ok := r.Strategy.(armStrategy)
	if !ok {
		return nil, fmt.Errorf("%s is not on ARM", r.Type)
	}
	return strategy.client(site, step)
}

func (onARM) client(site Site, _ *governance.Step) (*azure.Client, error) {
	return site.Azure.For(site.Tenant)
}

// made goes by the name, which is derived from the installation.
func (onARM) made(_ uuid.UUID, wanted *governance.Object, object json.RawMessage) bool {
	return strings.EqualFold(open[struct{}](object).Name, wanted.Name)
}

func (onARM) Intent(a *Attempt) Write {
	if a.Step.Goal == governance.Absent {
		return Write{Method: http.MethodDelete, ID: a.ref().ID}
	}
	return Write{Method: http.MethodPut, ID: a.ref().ID}
}

func (onARM) Find(ctx context.Context, a *Attempt) (json.RawMessage, error) {
	c, err := a.connect()
	if err != nil {
		return nil, err
	}
	return c.arm.Get(ctx, a.ref())
}

func (onARM) Decide(a *Attempt, have json.RawMessage) Decision {
	return a.decide(have, a.mayBeBehind() && !a.takesOver(have))
}

func (onARM) Remove(ctx context.Context, a *Attempt) Result {
	c, err := a.connectToWrite(ctx)
	if err != nil {
		return Result{Err: err}
	}
	return c.delete(ctx)
}

func (onARM) Resume(ctx context.Context, a *Attempt) Result {
	c, err := a.connect()
	switch {
	case err != nil:
		return Result{Err: err}
	case a.Progress.Phase == governance.Polling:
		return c.poll(ctx)
	default:
		return c.readBack(ctx)
	}
}

// ref is where the object is: at ARM's own id while it is held, and else where Tenantry would put it.
func (a *Attempt) ref() azure.Ref {
	if a.Before.AzureID != "" && (a.Before.Live() || a.Step.Goal == governance.Absent) {
		return azure.Ref{Type: a.Step.Resource, ID: a.Before.AzureID, CrossTenant: a.Before.CrossTenant}
	}
	return a.ownRef()
}

func (a *Attempt) ownRef() azure.Ref {
	return azure.Ref{Type: a.Step.Resource, ID: a.Step.ID().String(), CrossTenant: a.Step.CrossTenant}
}

// armCalls are the calls of one attempt.
type armCalls struct {
	*Attempt
	arm *azure.Client
}

func (a *Attempt) connect() (armCalls, error) {
	arm, err := a.ClientFor(a.Site, &a.Step)
	return armCalls{a, arm}, err
}

// connectToWrite also checks the scope's tenant. Subscriptions move between tenants, and one Lighthouse token reaches them all.
func (a *Attempt) connectToWrite(ctx context.Context) (armCalls, error) {
	c, err := a.connect()
	if err == nil {
		a.Subscription, err = c.arm.Home(ctx, a.Step.Scope)
	}
	return c, err
}

// start sends the write of a Ran step.
func (c armCalls) start(ctx context.Context, body json.RawMessage) Result {
	return c.put(ctx, c.ownRef(), body, Result{Action: api.ActionRun})
}

// carryOut sends the write that a decision asks for, if any, once the runner permits it.
func (c armCalls) carryOut(ctx context.Context, d Decision) Result {
	if d.problem != nil {
		return Result{Err: d.problem, Origin: d.Origin}
	}
	writes := d.writes()
	if err := c.Runner.Permit(ctx, &d); err != nil {
		return Result{Err: err}
	}
	if !writes {
		done := d.unchanged()
		done.Action = d.Action
		return done
	}
	ref := c.ownRef()
	if d.have != nil {
		ref.ID = AzureID(d.have)
	}
	return c.put(ctx, ref, d.body, Result{Action: d.Action, Origin: d.Origin})
}

// put writes, and completes the result that is wanted with ARM's answer.
func (c armCalls) put(ctx context.Context, ref azure.Ref, body json.RawMessage, wanted Result) Result {
	answer, err := c.arm.Put(ctx, ref, body)
	c.wrote(Write{Method: http.MethodPut, ID: ref.ID}, err)
	if err != nil {
		return Result{Err: err, Object: answer.Object}
	}
	return wanted.with(answer)
}

func (res Result) with(answer azure.Result) Result {
	res.Object, res.AzureID = answer.Object, AzureID(answer.Object)
	if answer.Resume != "" {
		res.Phase, res.Resume, res.RetryAfter = governance.Polling, answer.Resume, answer.RetryAfter
	}
	return res
}

func (c armCalls) poll(ctx context.Context) Result {
	answer, err := c.arm.Poll(ctx, azure.Ref{Type: c.Step.Resource, ID: c.Progress.AzureID}, c.Progress.Resume)
	absent := c.Step.Goal == governance.Absent
	switch refusal := azure.AsError(err); {
	case absent && (c.lostSight(err) || (err == nil && answer.Resume == "")):
		return c.readBack(ctx)
	case refusal != nil && !refusal.Ended:
		return Result{Err: err, Phase: governance.Polling, Resume: c.Progress.Resume}
	case err != nil:
		return Result{Err: err, Object: answer.Object}
	default:
		return Result{Action: c.Progress.Action, Origin: c.Progress.Origin}.with(answer)
	}
}

func (c armCalls) delete(ctx context.Context) Result {
	ref := c.ref()
	answer, err := c.arm.Delete(ctx, ref)
	c.wrote(Write{Method: http.MethodDelete, ID: ref.ID}, err)
	switch {
	case err != nil:
		return Result{Err: err}
	case answer.Resume != "":
		return Result{Action: api.ActionDelete}.with(answer)
	default:
		return c.readBack(ctx)
	}
}

// deleteAgainAfter is how long a deleted object may go on showing before the
// delete is sent again, in case an earlier write has landed since. If one
// is known to have gone unanswered, it is sent again at once.
const deleteAgainAfter = 20 * time.Second

// readBack succeeds once the object reads as gone.
func (c armCalls) readBack(ctx context.Context) Result {
	have, err := c.arm.Get(ctx, c.ref())
	if (have == nil && err == nil) || c.lostSight(err) {
		return Result{Action: api.ActionDelete, Deleted: true}
	}
	res := Result{Err: err, Phase: governance.Verifying}
	if err != nil {
		return res
	}
	res.Err = notYet(fmt.Sprintf("Azure has accepted the delete, and still shows %s.", c.Step.Summary))
	if wait := c.Progress.Wait; wait != nil {
		since, shown := wait.Since[string(azure.Replication)]
		if shown && (c.Before.InDoubt() || time.Since(since) > deleteAgainAfter) {
			res.Phase = ""
		}
	}
	return res
}

// lostSight reports whether a delete has taken away the right to see its own effect.
func (c armCalls) lostSight(err error) bool { return c.WrittenByCustomer(c.Site) && ShutOut(err) }
