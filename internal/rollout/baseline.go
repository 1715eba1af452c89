package rollout

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/google/uuid"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/armid"
	"github.com/tenantry/tenantry/internal/governance"
	"github.com/tenantry/tenantry/internal/params/rawjson"
)

var placeholder = regexp.MustCompile(`(?i)\{subscriptionId\}`)

// baseline is a rollout's requests, ready to be filled in for any target.
type baseline struct {
	*api.RolloutInput
	overrides map[uuid.UUID]override
	// sole says that one request alone takes parameters, and so takes every override.
	sole bool
}

type override struct {
	pointer string
	values  api.Parameters
}

// newBaseline checks what can be checked with no target.
func newBaseline(input *api.RolloutInput) (*baseline, governance.Faults) {
	b := &baseline{RolloutInput: input, overrides: map[uuid.UUID]override{}}
	var faults governance.Faults
	var given []api.Parameters
	for i := range input.Requests {
		f := filling{subscription: uuid.New()}
		in := f.request(&input.Requests[i])
		for _, kind := range governance.KindsIn(&in) {
			scope, _ := armid.ParseScope(kind.Text(&in, "scope")) // what is no scope is in no subscription
			if subscription, _ := scope.Subscription(); subscription != f.subscription {
				faults.Add(governance.Pointer("/requests", i)+"/"+string(kind.Name)+"/scope", "InvalidScope",
					"A rollout's request runs in each target, so its scope is /subscriptions/{subscriptionId} or a scope under that.")
			}
		}
		if parameters := parametersOf(&in); parameters != nil {
			given = append(given, *parameters)
		}
	}
	b.sole = len(given) == 1

	for _, key := range slices.Sorted(maps.Keys(input.Overrides)) {
		o := override{governance.Pointer("/overrides", key), input.Overrides[key]}
		tenant, err := armid.ParseGUID(key)
		if _, repeated := b.overrides[tenant]; err != nil || repeated {
			faults.Add(o.pointer, "InvalidOverride", "Each key of overrides is the id of a tenant, given once.")
			continue
		}
		b.overrides[tenant] = o
		for _, name := range slices.Sorted(maps.Keys(o.values)) {
			gives := func(parameters api.Parameters) bool { _, _, ok := rawjson.Find(parameters, name); return ok }
			if !b.sole && !slices.ContainsFunc(given, gives) {
				faults.Add(governance.Pointer(o.pointer, name), "OverrideUnused",
					"No policy or blueprint assignment here gives this parameter. Give it its usual value in each request that the override is for.")
			}
		}
	}
	return b, faults
}

// inputs returns the batch for one target.
func (b *baseline) inputs(tenant, subscription uuid.UUID) []api.RequestInput {
	f := filling{subscription: subscription}
	inputs := make([]api.RequestInput, len(b.Requests))
	for i := range inputs {
		in := f.request(&b.Requests[i])
		in.TenantID, in.Reason, in.Reference = tenant, cmp.Or(in.Reason, b.Reason), cmp.Or(in.Reference, b.Reference)
		if parameters, values := parametersOf(&in), b.overrides[tenant].values; parameters != nil && len(values) > 0 {
			*parameters = b.overridden(*parameters, f.parameters(values))
		}
		inputs[i] = in
	}
	return inputs
}

// warningsFor names the assignments that each of a tenant's overrides changes. The baseline may be nil.
func (b *baseline) warningsFor(tenant uuid.UUID) (warnings []string) {
	if b == nil {
		return nil
	}
	values := b.overrides[tenant].values
	for _, name := range slices.Sorted(maps.Keys(values)) {
		var changed []string
		for i := range b.Requests {
			var in api.RequestInput
			governance.CopyKinds(&in, &b.Requests[i])
			if given := parametersOf(&in); given != nil {
				if _, _, gives := rawjson.Find(*given, name); gives || b.sole {
					changed = append(changed, governance.KindsIn(&in)[0].Text(&in, "name"))
				}
			}
		}
		warnings = append(warnings, fmt.Sprintf("An override sets %s to %s in: %s.", name, rawjson.Brief(values[name]), strings.Join(changed, ", ")))
	}
	return warnings
}

func (b *baseline) overridden(given, values api.Parameters) api.Parameters {
	all := api.Parameters{}
	maps.Copy(all, given)
	for name, value := range values {
		spelled, _, gives := rawjson.Find(given, name)
		if gives {
			delete(all, spelled)
		}
		if gives || b.sole {
			all[name] = value
		}
	}
	return all
}

var parameterPointer = regexp.MustCompile(`^/requests/\d+/(\w+)/parameters/([^/]+)(.*)$`)

// blame returns a target's problem with the faults in its tenant's overrides pointing at those.
func (b *baseline) blame(tenant uuid.UUID, problem *governance.Problem) *governance.Problem {
	o, blamed := b.overrides[tenant], problem.Under("")
	for i, fault := range blamed.Faults {
		parts := parameterPointer.FindStringSubmatch(fault.Pointer)
		for name := range o.values {
			if parts != nil && governance.KindOf(api.Kind(parts[1])).Overridable && strings.EqualFold(governance.Pointer("", name), "/"+parts[2]) {
				blamed.Faults[i].Pointer = governance.Pointer(o.pointer, name) + parts[3]
			}
		}
	}
	return blamed
}

// parametersOf returns where a request keeps the values that overrides replace, or nil.
func parametersOf(in *api.RequestInput) *api.Parameters {
	if named := governance.KindsIn(in); len(named) > 0 {
		return named[0].Parameters(in)
	}
	return nil
}

// filling puts a subscription's id in the fields that hold ids or parameter
// values. Policy rules, conditions and descriptions stay as they were written.
type filling struct{ subscription uuid.UUID }

func (f filling) request(r *api.RolloutRequest) api.RequestInput {
	in := api.RequestInput{Reason: r.Reason, Reference: r.Reference, ExpiresIn: r.ExpiresIn, ExpiresAt: r.ExpiresAt, Adopt: r.Adopt, OnDrift: r.OnDrift}
	governance.CopyKinds(&in, r)
	for _, kind := range governance.KindsIn(&in) {
		kind.EditIDs(&in, f.id)
	}
	return in
}

func (f filling) id(text string) string {
	return placeholder.ReplaceAllLiteralString(text, f.subscription.String())
}

// parameters works on the JSON's text, in which the placeholder can stand only inside a string.
func (f filling) parameters(given api.Parameters) api.Parameters {
	filled := maps.Clone(given)
	for name, value := range given {
		filled[name] = json.RawMessage(f.id(string(value)))
	}
	return filled
}

// each keeps an empty list apart from an absent one.
func each[T any](list []T, fill func(T) T) []T {
	filled := slices.Clone(list)
	for i := range filled {
		filled[i] = fill(filled[i])
	}
	return filled
}
