package kinds

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/governance"
)

// Decision is what a step comes to, given what Azure has. A plan and its run use the same one.
type Decision struct {
	governance.Effect
	Origin api.Origin
	// Privilege says why it is privileged if its step was not, and Drops is the access that it takes away.
	Privilege string
	Drops     *governance.Loss
	// Revives is the term of the holds that its write would put in force again.
	Revives *governance.Term
	// widens says that its update does more than take access away.
	widens bool

	problem *governance.Problem
	// have is the object that is there, if any, and body what a write sends.
	have, body  json.RawMessage
	differences []api.Difference
}

// writes reports whether it takes a call that changes something.
func (d *Decision) writes() bool { return d.Action != api.ActionNone }

// Widens reports whether it does more than take access away.
func (d *Decision) Widens() bool { return d.widens || d.Action == api.ActionCreate || d.Adopts }

func (d *Decision) unchanged() Result {
	return Result{Action: api.ActionNone, Origin: d.Origin, Object: d.have, AzureID: AzureID(d.have), Read: true}
}

// decide compares an object, which may be nil, with what the step wants. With rewrite it is due a write although no field differs.
func (a *Attempt) decide(have json.RawMessage, rewrite bool) Decision {
	if have == nil {
		return Decision{Effect: governance.Effect{Action: api.ActionCreate}, Origin: api.OriginCreated, Revives: a.revives(), body: a.Step.Body}
	}
	d := Decision{have: have, body: a.Merged(a.Step.Body, have), Origin: a.originOf(have)}
	want := a.Step.Body
	if a.Shared() {
		want = d.body
	}
	d.Action, d.differences = api.ActionNone, a.Diff(want, have)
	changes := a.leaves(d.differences, want, have)
	if d.Origin == api.OriginFound && !a.Shared() {
		d.problem = a.refuseFound(AzureID(have), d.differences, changes)
		return d
	}
	d.Adopts = a.takesOver(have) && a.Plan.Adopt
	if len(d.differences) == 0 && !rewrite {
		return d
	}

	d.Action, d.Changes, d.Drops = api.ActionUpdate, changes, a.dropsFromAzure(have)
	if a.Substantial(d.differences) {
		d.Revives = a.revives()
	}
	d.widens = a.widens(d.differences, want, have)
	// It is its own first try, or what was just removed and still shows.
	if !a.Before.Live() && d.Origin == api.OriginCreated && (a.Before.InDoubt() || len(d.differences) == 0) {
		d.Action, d.Changes, d.Drops = api.ActionCreate, nil, nil
	}
	if fixed := a.Immutable(d.differences); fixed != nil {
		d.problem = immutableRefusal(&a.Step, fixed)
	}
	// A repair is judged by its rule's repair instead.
	if a.Step.Privilege == "" && (!a.Before.Live() || (!a.Plan.Restore && !a.lastWriteUnseen())) {
		d.Privilege = a.Weakens(d.differences)
	}
	return d
}

// takesOver reports whether the object, which may be nil, becomes Tenantry's with this step. Its records then say nothing about it.
func (a *Attempt) takesOver(have json.RawMessage) bool {
	return have != nil && a.originOf(have) == api.OriginAdopted && (!a.Before.Live() || a.Before.Origin != api.OriginAdopted)
}

// revives returns the term for which other holds would keep what a timed step writes, or nil.
func (a *Attempt) revives() *governance.Term {
	if !a.Plan.Term.Timed() || a.Plan.Restore || a.Step.Prerequisite || a.Shared() || a.lastWriteUnseen() {
		return nil
	}
	return a.Before.HeldTerm()
}

// lastWriteUnseen reports whether Azure has yet to show the last write, so that a read which lacks it is only behind.
func (a *Attempt) lastWriteUnseen() bool {
	return a.Before.ConfirmedAt.IsZero() && a.Before.Status != api.AssignmentStatusDrifted
}

// dropsFromAzure returns the access that an update takes away. A repair is judged by its rule's repair instead.
func (a *Attempt) dropsFromAzure(have json.RawMessage) *governance.Loss {
	loss := a.Drops(a.Step.Body, have)
	if loss == nil || a.IsRepair {
		return nil
	}
	loss.Others = !a.Before.Live() || a.Drops(a.Before.Body, have) != nil
	return loss
}

// decideRemoval says what an Absent step whose last hold ends comes to. The object may be nil.
func (a *Attempt) decideRemoval(have json.RawMessage) governance.Effect {
	switch {
	case have == nil || (a.Before.AzureID != "" && !strings.EqualFold(AzureID(have), a.Before.AzureID)):
		if a.Before.InDoubt() || a.Before.ConfirmedAt.IsZero() { // the read may lag behind the write
			return governance.Effect{Action: api.ActionDelete}
		}
		return governance.Effect{Action: api.ActionNone, Gone: true}
	case a.replacedByAnother(have):
		return governance.Effect{Action: api.ActionNone, Gone: true}
	default:
		return governance.Effect{Action: api.ActionDelete, Changes: a.contents(have)}
	}
}

// replacedByAnother reports whether someone else's object has taken the place of the one that Tenantry made.
func (a *Attempt) replacedByAnother(have json.RawMessage) bool {
	return a.Before.Origin != api.OriginAdopted && !a.Planner.Made(&a.Before.Object, have)
}

// mayBeBehind reports whether a read could show the state wanted only because it
// has not caught up with a write since.
func (a *Attempt) mayBeBehind() bool {
	if !a.Before.Live() {
		return a.Before.InDoubt() || !a.Before.WrittenAt.IsZero()
	}
	return a.Before.InDoubt() || (a.Before.ConfirmedAt.IsZero() && a.changesRecord())
}

func (a *Attempt) changesRecord() bool {
	return a.Before.Live() && len(a.Changes(a.Step.Body, a.Before.Body)) > 0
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
func (a *Attempt) refuseFound(id string, differences, changes []api.Difference) *governance.Problem {
	if a.Substantial(differences) {
		return madeByAnother(id, changes)
	}
	if a.Plan.Term.Timed() && !a.Plan.Restore {
		return governance.Refuse(governance.Conflict, "", "MadeByAnother",
			"Someone else made %s, so it stands already and Tenantry could not end it on time. Ask again with adopt to take it over.", id)
	}
	return nil
}

func madeByAnother(id string, changes []api.Difference) *governance.Problem {
	const mostNamed = 5
	var named []string
	for _, change := range changes[:min(len(changes), mostNamed)] {
		named = append(named, governance.DescribeChange(change))
	}
	if more := len(changes) - mostNamed; more > 0 {
		named = append(named, fmt.Sprintf("%d more", more))
	}
	return governance.Refuse(governance.Conflict, "", "MadeByAnother",
		"Someone else made %s, and this would change its %s. It is left as it is. Ask again with adopt to take it over.", id, strings.Join(named, ", "))
}

func immutableRefusal(step *governance.Step, fixed *api.Difference) *governance.Problem {
	return governance.Refuse(governance.Conflict, "/"+fixed.Field, "Immutable",
		"Azure cannot change the %s of %s, which is %s. Keep it, use another name, or remove the assignment first.", fixed.Field, step.Summary, fixed.Actual)
}
