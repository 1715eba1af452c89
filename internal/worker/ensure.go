package worker

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/azure"
	"github.com/tenantry/tenantry/internal/governance"
	"github.com/tenantry/tenantry/internal/kinds"
)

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
