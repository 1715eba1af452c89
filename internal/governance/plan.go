package governance

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"iter"
	"time"

	"github.com/google/uuid"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/armid"
)

// Object is one thing in Azure as Tenantry wants it. A step brings it about,
// and an assignment remembers it.
type Object struct {
	// Kind is what the rules judge it as, whichever kind of request carries it.
	Kind     api.Kind    `json:"kind"`
	Resource armid.Type  `json:"resource"`
	Scope    armid.Scope `json:"scope"`
	// Name is the ARM name that Tenantry gives it. It is empty while it depends on a late value.
	Name string `json:"name,omitzero"`
	// Body is what ARM is sent.
	Body json.RawMessage `json:"body,omitzero"`
	// Spec is its kind's field in the shape of a request, whole enough to be planned again.
	Spec    json.RawMessage `json:"spec,omitzero"`
	Summary string          `json:"summary"`

	// Roles are granted to Principals: one of each for a role assignment, many for a delegation.
	Roles      []uuid.UUID `json:"roles,omitempty"`
	Principals []uuid.UUID `json:"principals,omitempty"`
	// MaybeGroup is set unless every principal is known to be a single user or application.
	MaybeGroup bool `json:"maybeGroup,omitzero"`
	// NewIdentity marks a grant to the identity that Azure makes for a policy of the same plan.
	NewIdentity bool `json:"newIdentity,omitzero"`
	// Policy is the id of the definition or initiative that it assigns, defines or concerns.
	Policy string `json:"policy,omitzero"`
	// Reaches are the other scopes in which it visibly acts, as a template may. A rule must cover them too.
	Reaches []armid.Scope `json:"reaches,omitempty"`
	// Privilege says why it is privileged, and is empty if it is not.
	Privilege string `json:"privilege,omitzero"`

	// LapsesAt is when Azure itself stops honouring it, as it does an exemption.
	LapsesAt time.Time `json:"lapsesAt,omitzero"`
	// CrossTenant marks a grant made through Lighthouse, which is read and deleted with ?tenantId=.
	CrossTenant bool `json:"crossTenant,omitzero"`
	// Auxiliary marks a piece of another assignment, which lists leave out.
	Auxiliary bool `json:"auxiliary,omitzero"`
}

// ID is where Tenantry puts the object.
func (o *Object) ID() armid.ID { return armid.ID{Scope: o.Scope, Type: o.Resource, Name: o.Name} }

// Grantee returns the one principal whom the object gives access, or zero if it is of no such kind.
func (o *Object) Grantee() uuid.UUID {
	if KindOf(o.Kind).Access != AccessForOne || len(o.Principals) != 1 {
		return uuid.Nil
	}
	return o.Principals[0]
}

// Goal is the end that a step wants.
type Goal string

// The goals of a step.
const (
	// Present wants the object to exist, and takes a hold on it.
	Present Goal = "present"
	// Absent ends holds, and wants the object gone if they were its last.
	Absent Goal = "absent"
	// Ran wants something done once. It leaves no assignment.
	Ran Goal = "ran"
)

// Step is one resource in the state wanted.
type Step struct {
	Object
	Goal Goal `json:"goal"`
	// Assignment is zero while it depends on a late value, and for Ran.
	Assignment AssignmentID `json:"assignment,omitzero"`
	// Needs are the positions of the steps that come first.
	Needs []int       `json:"needs,omitempty"`
	Late  []LateValue `json:"late,omitempty"`

	// Holder is the assignment for whose sake the object exists. If zero, the request itself holds it.
	Holder AssignmentID `json:"holder,omitzero"`
	// Prerequisite says that the holder is built on the object, and so goes before it.
	Prerequisite bool `json:"prerequisite,omitzero"`
	// Uses are things that the object is built on. It holds those that Tenantry looks after.
	Uses []AssignmentID `json:"uses,omitempty"`

	// Ends are the holds that an Absent step ends.
	Ends []HoldID `json:"ends,omitempty"`
	// Others says that the step ends or changes something that another caller asked for.
	Others bool `json:"others,omitzero"`
	// Derived marks an Absent step that follows from another, and takes away nothing of its own.
	Derived bool `json:"derived,omitzero"`
	// Drops is the access that a Present step's change takes away.
	Drops *Loss `json:"drops,omitzero"`
	// Revives is set if a timed step puts back what was changed or deleted in Azure. It is the
	// term of the holds that would then keep it, which the rules judge beside the request's own.
	Revives *Term `json:"revives,omitzero"`
}

// Loss is a piece of an object that a change takes away. The rules judge it as a removal.
type Loss struct {
	Summary    string      `json:"summary"`
	Roles      []uuid.UUID `json:"roles,omitempty"`
	Principals []uuid.UUID `json:"principals,omitempty"`
	// Others says that someone else put it there.
	Others bool `json:"others,omitzero"`
}

// Judged yields the step and then, as a removal, what it drops.
func (s *Step) Judged() iter.Seq[*Step] {
	return func(yield func(*Step) bool) {
		if !yield(s) || s.Drops == nil {
			return
		}
		removal := Step{Object: s.Object, Goal: Absent, Others: s.Others || s.Drops.Others}
		removal.Summary, removal.Roles, removal.Principals = s.Drops.Summary, s.Drops.Roles, s.Drops.Principals
		yield(&removal)
	}
}

// LateValue is a place in a step's body that an earlier step will fill.
type LateValue struct {
	Pointer string `json:"pointer"`
	// Step and Output name the value, unless Expression works it out from several.
	Step       int             `json:"step"`
	Output     string          `json:"output,omitzero"`
	Expression json.RawMessage `json:"expression,omitzero"`
}

// Term is how long a request's hold lasts. Its zero value is for good.
type Term struct {
	For   time.Duration `json:"for,omitzero"`
	Until time.Time     `json:"until,omitzero"`
}

// Timed reports whether the term has an end.
func (t Term) Timed() bool { return t.For > 0 || !t.Until.IsZero() }

// End is when a hold taken now would end, or zero for never.
func (t Term) End(now time.Time) time.Time {
	if t.For > 0 {
		return now.Add(t.For)
	}
	return t.Until
}

// Outlasts reports whether the term, which may be nil, would end after a timed one.
func (t *Term) Outlasts(other Term, now time.Time) bool {
	return t != nil && other.Timed() && (!t.Timed() || t.End(now).After(other.End(now)))
}

// Revival says what it means that a step revives holds of this term. It follows the step's summary.
func (t Term) Revival() string {
	kept := "for good"
	if t.Timed() {
		kept = "until " + t.Until.UTC().Format(time.RFC3339)
	}
	return "was changed or deleted in Azure, and an earlier hold would keep it " + kept + " once it is put back"
}

// Removal is the end that a removal wants. Its steps follow from the holds.
type Removal struct {
	// Hold is the one hold to end. If zero, every request's hold ends.
	Hold HoldID `json:"hold,omitzero"`
	// Expired also ends the other holds whose time has come.
	Expired bool `json:"expired,omitzero"`
	// Release leaves the objects in Azure.
	Release bool `json:"release,omitzero"`
	// Force also ends the holds of other assignments, as offboarding must.
	Force bool `json:"force,omitzero"`
	// Mends are the Ran steps that the delete is expected to call for. The worker looks again.
	Mends []Step `json:"mends,omitempty"`
}

// Plan is what a request comes to.
type Plan struct {
	Hash string `json:"hash"`
	// Target is the thing asked for.
	Target  AssignmentID `json:"target,omitzero"`
	Steps   []Step       `json:"steps,omitempty"`
	Removal *Removal     `json:"removal,omitzero"`
	Term    Term         `json:"term,omitzero"`
	Adopt   bool         `json:"adopt,omitzero"`
	// Repair says that drift is to be repaired, which a rule must allow.
	Repair bool `json:"repair,omitzero"`
	// Restore makes Azure match what is already held. It takes, extends and ends no request's hold.
	Restore bool `json:"restore,omitzero"`
	// Offboards marks a Restore that leaves an offboarded principal out of a delegation.
	Offboards bool `json:"offboards,omitzero"`
	// AwaitsCustomer says that the customer must act before the steps can run.
	AwaitsCustomer bool `json:"awaitsCustomer,omitzero"`
	// After are things, such as a delegation, whose unfinished requests must succeed first.
	After []AssignmentID `json:"after,omitempty"`
	// ReliesOn has, by id, the digest of each custom definition that gives the steps their meaning.
	ReliesOn map[string]string `json:"reliesOn,omitempty"`
	Warnings []string          `json:"warnings,omitempty"`
}

// Seal sets the plan's hash, over both sides of every step. It is the same for
// every caller and at any time, so that one can review what another applies.
func (r *Request) Seal() {
	plan := r.Plan
	plan.Hash, plan.Warnings, plan.After, plan.Steps = "", nil, nil, nil
	hash := sha256.New()
	encoder := json.NewEncoder(hash)
	// All were built from JSON, so they encode.
	_ = encoder.Encode(plan)
	for position, planned := range r.Steps() {
		step, effect := *planned, r.Progress[position].Effect
		step.Others = false
		if step.Drops != nil {
			step.Drops = &Loss{Summary: step.Drops.Summary}
		}
		if effect.Term != nil && plan.Term.For > 0 {
			effect.Term = &api.Term{From: effect.Term.From}
		}
		_ = encoder.Encode(step)
		_ = encoder.Encode(effect)
	}
	r.Plan.Hash = hex.EncodeToString(hash.Sum(nil))
}
