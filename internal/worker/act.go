package worker

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/azure"
	"github.com/tenantry/tenantry/internal/governance"
	"github.com/tenantry/tenantry/internal/kinds"
	"github.com/tenantry/tenantry/internal/store"
)

// result is what came of a task's calls.
type result struct {
	// err is a failure or, if ARM's cause is a passing one, a wait.
	err error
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

// promise adds the steps that must follow a delete before it is sent, so that no crash can lose them.
func (t *task) promise(ctx context.Context, mends []governance.Step) error {
	if len(mends) == 0 {
		return nil
	}
	return t.update(ctx, t.position, func(l *store.Ledger, r *governance.Request) {
		for _, step := range mends {
			if !l.Assignment(step.Assignment).Live() {
				step.Assignment = governance.AssignmentID{} // there is no lock to take
			}
			r.Mend(t.position, step)
		}
	}, nil)
}

func (t *task) witnessed() bool { return t.resource.Witnessed != nil && t.resource.Witnessed(t.site) }

// ensure brings the object about. A new one under a derived name takes one write and no read.
func (t *task) ensure(ctx context.Context, arm *azure.Client) result {
	// What is adopted may have any name, and a write that Azure refuses still shows in the customer's log.
	looksFirst := t.resource.Twin != nil && t.resource.Exists == nil
	if looksFirst || (t.request.Plan.Adopt && !t.before.Live() && t.resource.Twin != nil) {
		twin, err := t.resource.Twin(ctx, arm, &t.step.Object)
		if err != nil {
			return result{err: err}
		}
		if twin != nil {
			return t.reconcile(ctx, arm, twin, t.mayBeBehind() || (t.resource.Stale != nil && t.resource.Stale(t.step.Body, twin)))
		}
	}
	if t.witnessed() {
		return t.notOursToWrite()
	}
	if t.resource.ReadsFirst() || ((t.before.Live() || t.before.Left) && !looksFirst) {
		have, err := arm.Get(ctx, t.ref())
		if err != nil {
			return result{err: err}
		}
		if have != nil && t.resource.Outcome != nil { // an earlier try started it
			return result{}.with(azure.Result{Object: have, Resume: azure.FollowResource})
		}
		if have != nil {
			return t.reconcile(ctx, arm, have, t.mayBeBehind())
		}
	}
	created := t.put(ctx, arm, t.ownRef(), t.step.Body, result{action: api.ActionCreate, origin: api.OriginCreated})
	if !t.exists(created.err) {
		return created
	}
	twin, err := t.resource.Twin(ctx, arm, &t.step.Object)
	if err != nil || twin == nil {
		return result{err: cmp.Or[error](err, notYet("Azure says that this exists, and does not list it yet."))}
	}
	return t.reconcile(ctx, arm, twin, false)
}

func (t *task) notOursToWrite() result {
	return result{err: notYet(fmt.Sprintf("Azure does not show %s as it was asked for, and Tenantry cannot write it.", t.step.Summary))}
}

// mayBeBehind reports whether a read could show the state wanted only because it
// has not caught up with a write since.
func (t *task) mayBeBehind() bool {
	if !t.before.Live() {
		return t.before.InDoubt() || !t.before.WrittenAt.IsZero()
	}
	return t.before.InDoubt() || len(t.resource.Changes(t.step.Body, t.before.Body)) > 0
}

func (t *task) exists(err error) bool {
	refusal := azure.AsError(err)
	return refusal != nil && t.resource.Exists != nil && t.resource.Exists(refusal)
}

// reconcile decides what to do about an object that is already there.
func (t *task) reconcile(ctx context.Context, arm *azure.Client, have json.RawMessage, mayBeBehind bool) result {
	id, want := kinds.AzureID(have), t.step.Body
	if t.resource.Merge != nil {
		want = t.resource.Merge(want, have)
	}
	differences := t.resource.Diff(t.step.Body, have)
	if t.resource.Shared {
		differences = t.resource.Diff(want, have)
	}
	there := result{action: api.ActionNone, origin: t.originOf(have), object: have, read: true}

	switch justAdopted := there.origin == api.OriginAdopted && t.before.Origin != api.OriginAdopted; {
	case there.origin == api.OriginFound && !t.resource.Shared:
		if problem := t.acceptFound(id, differences); problem != nil {
			return result{err: problem}
		}
		return there
	case len(differences) == 0 && (!mayBeBehind || justAdopted || t.resource.Shared || t.witnessed()):
		return there
	case t.witnessed():
		return t.notOursToWrite()
	}
	if fixed := t.resource.Immutable(differences); fixed != nil {
		return result{err: kinds.ImmutableRefusal(&t.step, fixed)}
	}
	// Putting back what Tenantry last wrote weakens nothing that it was asked to keep.
	if weakens := t.resource.Weakens(differences); weakens != "" && t.step.Privilege == "" && !t.before.Live() {
		t.step.Privilege = weakens
		if failure := t.judge("", time.Now()); failure != nil {
			return result{err: governance.Refuse(governance.Conflict, "", failure.Code, "%s", failure.Message)}
		}
	}

	ref := azure.Ref{Type: t.step.Resource, ID: id, CrossTenant: t.step.CrossTenant}
	updated := t.put(ctx, arm, ref, want, result{action: api.ActionUpdate, origin: there.origin})
	switch {
	case !t.exists(updated.err):
		return updated
	case len(differences) == 0: // ARM may answer so to a write that changes nothing
		return there
	default:
		return result{err: notYet("Azure answers an update as if it were a second copy.")}
	}
}

// originOf says whose an object is.
func (t *task) originOf(have json.RawMessage) api.Origin {
	same := t.before.Live() && strings.EqualFold(t.before.AzureID, kinds.AzureID(have))
	switch {
	case same && (t.before.Origin == api.OriginAdopted || t.resource.Shared):
		return t.before.Origin
	case t.resource.Shared:
		return api.OriginFound
	case t.Planner.Made(&t.step.Object, have) && (!t.before.Left || t.step.Auxiliary):
		return api.OriginCreated
	case t.request.Plan.Adopt || t.request.Plan.AwaitsCustomer:
		return api.OriginAdopted
	default:
		return api.OriginFound
	}
}

// acceptFound says why what someone else made does not satisfy the request, or returns nil.
func (t *task) acceptFound(id string, differences []api.Difference) *governance.Problem {
	if t.resource.Substantial(differences) {
		fields := make([]string, len(differences))
		for i, difference := range differences {
			fields[i] = difference.Field
		}
		return governance.Refuse(governance.Conflict, "", "MadeByAnother",
			"Someone else made %s, and it differs in %s. It was left as it is. Ask again with adopt to take it over.", id, strings.Join(fields, ", "))
	}
	if t.request.Plan.Term.Timed() && !t.request.Plan.Restore {
		return governance.Refuse(governance.Conflict, "", "MadeByAnother",
			"Someone else made %s, so it stands already and Tenantry could not end it on time. Ask again with adopt to take it over.", id)
	}
	return nil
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

// remove deletes the object, unless someone else's has taken its place.
func (t *task) remove(ctx context.Context, arm *azure.Client) result {
	ref := t.ref()
	if t.resource.Mark != nil && t.before.Origin != api.OriginAdopted {
		// Nothing there may be a read that lags, so the delete is sent all the same.
		have, err := arm.Get(ctx, ref)
		if err != nil {
			return result{err: err}
		}
		if have != nil && !t.Planner.Made(&t.step.Object, have) {
			return result{action: api.ActionNone}
		}
	}
	answer, err := arm.Delete(ctx, ref)
	t.wrote(http.MethodDelete, ref, err)
	switch {
	case err != nil:
		return result{err: err}
	case answer.Resume != "":
		return result{action: api.ActionDelete}.with(answer)
	default:
		return t.readBack(ctx, arm)
	}
}

// deleteAgainAfter is how long a deleted object may go on showing before the
// delete is sent again, in case an earlier write has landed since.
const deleteAgainAfter = 20 * time.Second

// readBack succeeds once the object reads as gone.
func (t *task) readBack(ctx context.Context, arm *azure.Client) result {
	have, err := arm.Get(ctx, t.ref())
	if (have == nil && err == nil) || t.gone(err) {
		return result{action: api.ActionDelete, deleted: true}
	}
	res := result{err: err, phase: governance.Verifying}
	if err == nil {
		res.err = notYet(fmt.Sprintf("Azure has accepted the delete, and still shows %s.", t.step.Summary))
		if wait := t.progress.Wait; wait != nil && wait.Reason == string(azure.Replication) && time.Since(wait.Since[wait.Reason]) > deleteAgainAfter {
			res.phase = ""
		}
	}
	return res
}

func (t *task) gone(err error) bool {
	refusal := azure.AsError(err)
	return (refusal != nil && t.resource.Gone != nil && t.resource.Gone(refusal)) || (t.witnessed() && kinds.ShutOut(err))
}

func notYet(message string) *azure.Error {
	return &azure.Error{Cause: azure.Replication, Message: message}
}
