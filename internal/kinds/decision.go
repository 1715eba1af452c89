package kinds

import (
	"encoding/json"
	"strings"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/governance"
)

// decision is what to do about an object that is already there.
type decision struct {
	have json.RawMessage
	// action is none or update, and body what the update sends.
	action      api.Action
	body        json.RawMessage
	origin      api.Origin
	differences []api.Difference
	// privilege says why the update is privileged, if its step was not.
	privilege string
	problem   *governance.Problem
}

func (d decision) unchanged() Result {
	return Result{Action: api.ActionNone, Origin: d.origin, Object: d.have, AzureID: AzureID(d.have), Read: true}
}

// decide compares an object with what the step wants. With rewrite it is due a write although no field differs.
func (a *Attempt) decide(have json.RawMessage, rewrite bool) decision {
	d := decision{have: have, action: api.ActionNone, body: a.Merged(a.Step.Body, have), origin: a.originOf(have)}
	if a.Shared() {
		d.differences = a.Diff(d.body, have)
	} else {
		d.differences = a.Diff(a.Step.Body, have)
	}
	justAdopted := d.origin == api.OriginAdopted && a.Before.Origin != api.OriginAdopted
	switch {
	case d.origin == api.OriginFound && !a.Shared():
		d.problem = a.refuseFound(AzureID(have), d.differences)
		return d
	case len(d.differences) == 0 && (!rewrite || justAdopted):
		return d
	}
	d.action = api.ActionUpdate
	if fixed := a.Immutable(d.differences); fixed != nil {
		d.problem = ImmutableRefusal(&a.Step, fixed)
	}
	// Putting back what Tenantry last wrote weakens nothing that it was asked to keep.
	if a.Step.Privilege == "" && !a.Before.Live() {
		d.privilege = a.Weakens(d.differences)
	}
	return d
}

// mayBeBehind reports whether a read could show the state wanted only because it
// has not caught up with a write since.
func (a *Attempt) mayBeBehind() bool {
	if !a.Before.Live() {
		return a.Before.InDoubt() || !a.Before.WrittenAt.IsZero()
	}
	return a.Before.InDoubt() || len(a.Changes(a.Step.Body, a.Before.Body)) > 0
}

// originOf says whose an object is.
func (a *Attempt) originOf(have json.RawMessage) api.Origin {
	same := a.Before.Live() && strings.EqualFold(a.Before.AzureID, AzureID(have))
	switch {
	case same && (a.Before.Origin == api.OriginAdopted || a.Shared()):
		return a.Before.Origin
	case a.Shared():
		return api.OriginFound
	case a.Planner.Made(&a.Step.Object, have) && (!a.Before.Left || a.Step.Auxiliary):
		return api.OriginCreated
	case a.Plan.Adopt || a.Plan.AwaitsCustomer:
		return api.OriginAdopted
	default:
		return api.OriginFound
	}
}

// refuseFound says why what someone else made does not satisfy the request, or returns nil.
func (a *Attempt) refuseFound(id string, differences []api.Difference) *governance.Problem {
	if a.Substantial(differences) {
		fields := make([]string, len(differences))
		for i, difference := range differences {
			fields[i] = difference.Field
		}
		return governance.Refuse(governance.Conflict, "", "MadeByAnother",
			"Someone else made %s, and it differs in %s. It was left as it is. Ask again with adopt to take it over.", id, strings.Join(fields, ", "))
	}
	if a.Plan.Term.Timed() && !a.Plan.Restore {
		return governance.Refuse(governance.Conflict, "", "MadeByAnother",
			"Someone else made %s, so it stands already and Tenantry could not end it on time. Ask again with adopt to take it over.", id)
	}
	return nil
}
