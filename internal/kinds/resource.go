package kinds

import (
	"context"
	"encoding/json"
	"strings"

	"github.com/google/uuid"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/armid"
	"github.com/tenantry/tenantry/internal/azure"
	"github.com/tenantry/tenantry/internal/governance"
)

// Resource is what is particular to one type of object.
type Resource struct {
	Type armid.Type
	Strategy
	fields []field

	// The rest say how its JSON reads. They do no I/O, and any may be left out.

	// merge returns the body that updates an object, where some of what it has must be sent again.
	merge func(want, have json.RawMessage) json.RawMessage
	// learn takes from Azure's object what must be remembered of it, and returns its outputs.
	learn func(wanted *governance.Object, object json.RawMessage) api.Outputs
	// toSpec returns an object in the shape of its kind's field.
	toSpec func(scope armid.Scope, name string, object json.RawMessage) json.RawMessage
	// weakens says why these changes are privileged, or returns "".
	weakens func([]api.Difference) string
	// drops returns the access that the body wanted takes away from an object, or nil.
	drops func(want, have json.RawMessage) *governance.Loss
	// lateReach returns the scopes that a step in a tenant reaches, once its late values are known.
	lateReach func(tenant uuid.UUID, step *governance.Step) []armid.Scope
	// narrows reports whether the body wanted differs from an object only by giving less access.
	narrows func(want, have json.RawMessage) bool
	// identify completes a step whose name waited for its late values or its request.
	identify func(*Planner, governance.RequestID, *governance.Step) error
}

// Strategy is how objects of a type are found, written and deleted. It alone knows their API's paths, verbs and token.
//
//	derivedName        Tenantry derives the name, so a new one is written with no read.
//	callerNamed        The caller picks the name, so it is read first, and marked as ours.
//	shared             It belongs to nobody. It is added to, and never deleted.
//	delegatedOffer,    It is found by its offer's name, and may be the customer's to write.
//	delegatedScope
//	task, registering  It is started once and followed to its end.
//	virtual            It exists only in Tenantry, to hold its parts.
type Strategy interface {
	// Intent is the write that an attempt may send. It is recorded first.
	Intent(*Attempt) Write
	// Find returns the object that stands for what the step wants, whoever made it, or nil.
	Find(context.Context, *Attempt) (json.RawMessage, error)
	// Decide says what a Present step comes to, given what Find returned. It makes no call.
	Decide(*Attempt, json.RawMessage) Decision
	// Ensure carries out a Present or Ran step, and Remove an Absent one.
	Ensure(context.Context, *Attempt) Result
	Remove(context.Context, *Attempt) Result
	// Resume goes on with a step whose last result had a phase.
	Resume(context.Context, *Attempt) Result
	// made reports whether an installation made the object, which stands where wanted would.
	made(installation uuid.UUID, wanted *governance.Object, object json.RawMessage) bool
}

// Site is where a step runs.
type Site struct {
	Azure  *azure.Connector
	Tenant *governance.Tenant
}

// Shared reports whether it belongs to nobody, as a resource group does.
func (r *Resource) Shared() bool {
	_, is := r.Strategy.(shared)
	return is
}

// Virtual reports whether it exists only in Tenantry.
func (r *Resource) Virtual() bool {
	_, is := r.Strategy.(virtual)
	return is
}

// Merged returns the body that would update an object.
func (r *Resource) Merged(want, have json.RawMessage) json.RawMessage {
	if r.merge == nil {
		return want
	}
	return r.merge(want, have)
}

// Drops returns the access that the body wanted takes away from an object, or nil.
func (r *Resource) Drops(want, have json.RawMessage) *governance.Loss {
	if r.drops == nil {
		return nil
	}
	return r.drops(want, have)
}

// widens reports whether these differences between the body wanted and an object do more than take access away.
func (r *Resource) widens(differences []api.Difference, want, have json.RawMessage) bool {
	return r.Substantial(differences) && (r.narrows == nil || !r.narrows(want, have))
}

// Learn completes what is wanted from Azure's object, and returns its outputs.
func (r *Resource) Learn(wanted *governance.Object, object json.RawMessage) api.Outputs {
	if r.learn == nil {
		return nil
	}
	return r.learn(wanted, object)
}

// Spec returns an object in the shape of its kind's field, or nil if no kind asks for one by itself.
func (r *Resource) Spec(scope armid.Scope, name string, object json.RawMessage) json.RawMessage {
	if r.toSpec == nil {
		return nil
	}
	return r.toSpec(scope, name, object)
}

// Made reports whether this installation made the object, which stands where wanted would.
func (p *Planner) Made(wanted *governance.Object, object json.RawMessage) bool {
	return ResourceOf(wanted.Resource).made(p.Installation, wanted, object)
}

// AzureID returns the id in an ARM object, whole.
func AzureID(object json.RawMessage) string { return open[struct{}](object).ID }

// derivedName is a GUID that only this installation gives, and always gives, to one thing.
func (p *Planner) derivedName(parts ...string) string {
	return uuid.NewSHA1(p.Installation, []byte(strings.Join(parts, "|"))).String()
}
