package blueprint

import (
	"encoding/json"
	"fmt"
	"slices"

	"github.com/tenantry/tenantry/internal/params"
	"github.com/tenantry/tenantry/internal/params/expr"
	"github.com/tenantry/tenantry/internal/params/rawjson"
)

// Target is the subscription that a blueprint is assigned to.
type Target struct {
	SubscriptionID, TenantID, DisplayName string
	// Location, if set, is for the resource groups that are given none.
	Location string
	// Groups holds the locations of the resource groups that exist, by name in lower
	// case. One that is given no location stays where it is.
	Groups map[string]string
}

func (t Target) asObject() object {
	return object{
		"id": "/subscriptions/" + t.SubscriptionID, "subscriptionId": t.SubscriptionID,
		"tenantId": t.TenantID, "displayName": t.DisplayName,
	}
}

// Placement is what an assignment says of one placeholder.
type Placement struct {
	Name     string `json:"name,omitempty"`
	Location string `json:"location,omitempty"`
}

// Bind returns the nodes of an assignment in Azure's order, or all its faults.
// Their pointers start at the request's blueprintAssignment: /parameters/x,
// /resourceGroups/x/name, or /version if no input is to blame.
func (bp *Blueprint) Bind(target Target, parameters map[string]json.RawMessage, groups map[string]Placement) ([]Node, []Fault) {
	b := bp.newBinder()
	b.target = &target
	given, faults := bp.parameters.Check(parameters)
	for name, value := range given {
		b.values[name] = value
	}
	for _, fault := range faults {
		b.add(rawjson.Pointer("parameters", fault.Name), fault.Code, "%s", fault.Detail)
		if p, ok := bp.parameters.Lookup(fault.Name); ok {
			b.values[p.Name] = nil
		}
	}
	b.readPlacements(groups)
	nodes := b.mergeGroups(b.nodes())
	if len(b.faults) > 0 {
		return nil, b.faults
	}
	return nodes, nil
}

// checkLiterals binds to no target, which checks whatever is written out.
func (bp *Blueprint) checkLiterals() faults {
	b := bp.newBinder()
	for _, name := range sortedKeys(bp.defaults) {
		// A default without a call was checked with its declaration.
		if len(bp.defaults[name].Calls()) > 0 {
			_, _ = b.parameter(name) // faults are recorded
		}
	}
	b.nodes()
	return b.faults
}

// binder works out one assignment. A value that is at fault counts as not
// known, so that the fault is reported once.
type binder struct {
	*Blueprint
	faults
	target     *Target // nil while publishing
	values     params.Values
	placements map[*unit]requested
	placed     map[*unit]*Placement // nil if not known
	evaluator  expr.Evaluator
	current    *unit // the artifact that resourceGroup() is relative to
}

func (bp *Blueprint) newBinder() *binder {
	b := &binder{Blueprint: bp, values: params.Values{}, placements: map[*unit]requested{}, placed: map[*unit]*Placement{}}
	later := func([]expr.Value) (expr.Value, error) { return expr.Value{}, expr.ErrLater }
	whenBound := func(function expr.Func) expr.Func {
		return func(args []expr.Value) (expr.Value, error) {
			if b.target == nil {
				return later(args)
			}
			return function(args)
		}
	}
	b.evaluator.Funcs = expr.Funcs{
		"concat":     expr.ConcatStrings,
		"artifacts":  later,
		"parameters": whenBound(expr.OfText(b.parameter)),
		"subscription": whenBound(func([]expr.Value) (expr.Value, error) {
			return expr.Value{JSON: rawjson.Encode(b.target.asObject())}, nil
		}),
		"resourcegroup": whenBound(func([]expr.Value) (expr.Value, error) { return b.groupValue(b.current.group) }),
		"resourcegroups": whenBound(expr.OfText(func(name string) (expr.Value, error) {
			_, group, _ := rawjson.Find(b.groups, name)
			return b.groupValue(group)
		})),
	}
	return b
}

// blame reports a fault at a place in the definition. In an assignment it
// points at the parameter that the value came from, which the caller can change.
func (b *binder) blame(pointer, origin, code string, reason any) {
	if b.target == nil {
		b.add(pointer, code, "%v", reason)
		return
	}
	at := "/version"
	if origin != "" {
		at = rawjson.Pointer("parameters", origin)
	}
	b.add(at, code, "in the blueprint, at %s: %v", pointer, reason)
}

// reduce returns what is left of a template, or nil if it is at fault.
func (b *binder) reduce(pointer string, template *expr.Template) *expr.Template {
	if template == nil {
		return nil
	}
	rest, err := b.evaluator.Reduce(template)
	if err != nil {
		origin, calls := "", template.Calls()
		if i := slices.IndexFunc(calls, func(call expr.Call) bool { return call.Name == "parameters" }); i >= 0 {
			origin = calls[i].Subject
		}
		b.blame(pointer, origin, CodeInvalidExpression, err)
	}
	return rest
}

func known(template *expr.Template) (expr.Value, bool) {
	if template == nil {
		return expr.Value{}, false
	}
	return template.Value()
}

// parameter returns the given value or works out the default, once.
func (b *binder) parameter(name string) (expr.Value, error) {
	p, _ := b.parameters.Lookup(name)
	if _, done := b.values[p.Name]; !done {
		b.values[p.Name] = nil
		if value, ok := known(b.reduce(defaultPointer(p.Name), b.defaults[p.Name])); ok {
			if fault := p.Check(value.JSON); fault != nil {
				b.blame(defaultPointer(p.Name), p.Name, fault.Code, fault.Detail)
			} else {
				b.values[p.Name] = value.JSON
			}
		}
	}
	if b.values[p.Name] == nil {
		return expr.Value{}, expr.ErrLater
	}
	return expr.Value{JSON: b.values[p.Name], Origin: p.Name}, nil
}

func (b *binder) nodes() []Node {
	nodes := make([]Node, len(b.order))
	for i, u := range b.order {
		b.current = u
		p := u.properties
		n := Node{
			ID: u.id(), Kind: u.kind, Name: u.name, DisplayName: p.DisplayName, Description: p.Description,
			RoleDefinitionID: p.RoleDefinitionID, PolicyDefinitionID: p.PolicyDefinitionID, Template: p.Template,
		}
		for _, needed := range u.after {
			n.DependsOn = append(n.DependsOn, needed.id())
		}
		if place := b.place(u.group); place != nil {
			n.ResourceGroup, n.Location = place.Name, place.Location
		}
		b.bindTags(&n, u)
		b.bindPrincipals(&n, u)
		for _, in := range u.inputs {
			b.bindInput(&n, in)
		}
		nodes[i] = n
	}
	return nodes
}

func (b *binder) bindPrincipals(n *Node, u *unit) {
	at := u.pointer + "/principalIds"
	rest := b.reduce(at, u.fields["principalIds"])
	value, ok := known(rest)
	if !ok {
		n.DeferredPrincipals = b.deferred(at, rest)
		return
	}
	var err error
	if n.PrincipalIDs, err = principals(value.JSON); err != nil {
		b.blame(at, value.Origin, CodeInvalidPrincipal, err)
	}
	if value.Origin != "" {
		put(&n.Origins, "principalIds", value.Origin)
	}
}

func (b *binder) bindInput(n *Node, in input) {
	rest := b.reduce(in.pointer, in.value)
	value, ok := known(rest)
	if !ok {
		if deferred := b.deferred(in.pointer, rest); deferred != nil {
			put(&n.Deferred, in.name, *deferred)
		}
		return
	}
	if fault := n.setParameter(in.name, value.JSON, in.to); fault != nil {
		b.blame(in.pointer, value.Origin, fault.Code, "the template's "+fault.Detail)
	}
	if value.Origin != "" {
		put(&n.Origins, in.name, value.Origin)
	}
}

func (b *binder) deferred(pointer string, rest *expr.Template) *Deferred {
	if rest == nil || b.target == nil {
		return nil
	}
	deferred := &Deferred{Expression: rest.Source()}
	if _, err := expr.Compile(deferred.Expression); err != nil {
		b.blame(pointer, "", CodeInvalidExpression, fmt.Errorf("with its parameters filled in, %w", err))
	}
	for _, call := range rest.Calls() {
		if name, _, ok := rawjson.Find(b.artifacts, call.Subject); ok && call.Name == "artifacts" {
			deferred.Needs = append(deferred.Needs, name)
		}
	}
	slices.Sort(deferred.Needs)
	deferred.Needs = slices.Compact(deferred.Needs)
	return deferred
}
