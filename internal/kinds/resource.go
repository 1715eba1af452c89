package kinds

import (
	"context"
	"encoding/json"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/armid"
	"github.com/tenantry/tenantry/internal/azure"
	"github.com/tenantry/tenantry/internal/governance"
)

// Resource is what is particular to one ARM type. Every function may be nil.
type Resource struct {
	Type   armid.Type
	fields []field

	// Mark returns the installation that an object says made it. It is set where the
	// caller picks the name, and such a resource is read before it is written.
	// Without it the name is derived from the installation, and shows whose it is.
	Mark func(object json.RawMessage) string
	// Shared is for what belongs to nobody, such as a resource group. It is read
	// before it is written, whoever made it, and is never deleted.
	Shared bool
	// Virtual is for what exists only in Tenantry, to hold its parts.
	Virtual bool
	// Patience is how long one of its operations may run, if not the usual time.
	Patience time.Duration

	// Client returns the client that writes it, if not the tenant's own.
	Client func(Site, *governance.Step) (*azure.Client, error)
	// Witnessed reports whether someone else must write it at this site. Tenantry then only
	// looks on, may lose sight of it by deleting it, and takes over what it was waiting for.
	Witnessed func(Site) bool
	// Stale reports whether an object is due a write although none of its fields differs.
	Stale func(want, have json.RawMessage) bool
	// Sent returns what ARM is sent of a body that also holds what ARM only shows.
	Sent func(body json.RawMessage) json.RawMessage
	// Needed reports whether a Ran step still has anything to do.
	Needed func(context.Context, Site, *governance.Step) (bool, error)
	// BeforeDelete looks at Azure before an assignment's object is deleted.
	BeforeDelete func(context.Context, *Planner, Site, *governance.Assignment) (Parting, error)
	// Check refuses a step just before it writes.
	Check func(context.Context, Site, *governance.Step) error
	// Twin finds the same thing under any name, once a write has failed with an error for which Exists holds.
	// Without Exists no write fails on it, so it is asked before every write.
	Twin   func(context.Context, *azure.Client, *governance.Object) (json.RawMessage, error)
	Exists func(*azure.Error) bool
	// Merge returns the body that updates an object, where some of what it has must be sent again.
	Merge func(want, have json.RawMessage) json.RawMessage
	// Learn takes from ARM's object what must be remembered of it, and returns its outputs.
	Learn func(wanted *governance.Object, object json.RawMessage) api.Outputs
	// Ready returns nil once a step that ARM has acknowledged has had its effect.
	Ready func(context.Context, Site, *governance.Step, api.Outputs) error
	// Outcome is for a task, which is started once and then followed. It says why one that has ended did not do its job, or returns nil.
	Outcome func(object json.RawMessage) *governance.Problem
	// Spec returns an object in the shape of its kind's field.
	Spec func(scope armid.Scope, name string, object json.RawMessage) json.RawMessage

	// weakens says why these changes are privileged, or returns "".
	weakens func([]api.Difference) string
	// identify completes a step whose name waited for its late values or its request.
	identify func(*Planner, governance.RequestID, *governance.Step) error
}

// Parting is what deleting an object comes to.
type Parting struct {
	// Stays says that it is to be left in Azure, and Gone that it is there no more.
	Stays, Gone bool
	// Mends are Ran steps that put right what the delete harms, and harms names what they cannot.
	Mends []governance.Step
	harms []string
}

// Site is where a step runs.
type Site struct {
	Azure  *azure.Connector
	Tenant *governance.Tenant
}

// ResourceOf returns the resource of an ARM type that a step or assignment names.
func ResourceOf(typ armid.Type) *Resource { return resources[typ] }

var resources = map[armid.Type]*Resource{}

// Resources refer to functions that look resources up, so the list cannot be an initialiser.
func init() {
	for _, list := range [][]*Resource{
		{roleAssignments, policyAssignments}, delegationResources, policyResources, blueprintResources,
	} {
		for _, resource := range list {
			resources[resource.Type] = resource
		}
	}
}

// ClientFor returns the client for a step about this resource.
func (r *Resource) ClientFor(site Site, step *governance.Step) (*azure.Client, error) {
	if r.Client != nil {
		return r.Client(site, step)
	}
	return site.Azure.For(site.Tenant)
}

// ReadsFirst reports whether a write could overwrite what someone else made.
func (r *Resource) ReadsFirst() bool { return r.Mark != nil || r.Shared || r.Outcome != nil }

// Made reports whether this installation made the object, which stands where wanted would.
func (p *Planner) Made(wanted *governance.Object, object json.RawMessage) bool {
	if mark := ResourceOf(wanted.Resource).Mark; mark != nil {
		return strings.EqualFold(mark(object), p.Installation.String())
	}
	return strings.EqualFold(open[struct{}](object).Name, wanted.Name)
}

// AzureID returns the id in an ARM object, whole.
func AzureID(object json.RawMessage) string { return open[struct{}](object).ID }

// derivedName is a GUID that only this installation gives, and always gives, to one thing.
func (p *Planner) derivedName(parts ...string) string {
	return uuid.NewSHA1(p.Installation, []byte(strings.Join(parts, "|"))).String()
}

// namedKey is the batch's key for an object whose name the caller picks.
func namedKey(scope string, resource *Resource, name string) string {
	parsed, _ := armid.ParseScope(scope) // a bad scope is refused when its request is planned
	return armid.ID{Scope: parsed, Type: resource.Type, Name: strings.TrimSpace(name)}.Key()
}
