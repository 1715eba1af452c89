package azuresim

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"
)

const (
	typeDeployment = "Microsoft.Resources/deployments"
	// largestValue stops variables that feed each other from growing without bound.
	largestValue = 1 << 20
)

type armTemplate struct {
	Parameters declarations
	Variables  map[string]value
	Resources  value // a list, or a map by symbolic name
	Outputs    map[string]output
}

type output struct {
	Type  string `json:"type"`
	Value value  `json:"value,omitempty"`
}

// templateTypes gives each type its spelling in outputs, and a value for an output that cannot be worked out.
var templateTypes = map[string]output{
	"string": {"String", "simulated"}, "int": {"Int", 0}, "bool": {"Bool", false},
	"array": {"Array", []value{}}, "object": {"Object", map[string]value{}},
	"securestring": {"SecureString", nil}, "secureobject": {"SecureObject", nil},
}

// declared is what a template and those nested in it would deploy.
type declared struct {
	ids    []string
	groups []plainResource
	// targets are the resource groups that nested templates deploy to.
	targets []path
}

// deployment reads one template at one scope.
type deployment struct {
	c        *call
	scope    path
	location string
	template *armTemplate
	given    arguments
	declared *declared
	memo     map[string]value
	// nested holds the outputs of nested deployments by lower-case name.
	nested map[string]value
}

func (c *call) newDeployment(scope path, location string, template json.RawMessage, given arguments, all *declared) *deployment {
	return &deployment{c, scope, location, decodeLeniently[armTemplate](template), given, all, map[string]value{}, map[string]value{}}
}

func invalidTemplate(format string, args ...any) *armError {
	return &armError{Code: "InvalidTemplate", Message: "Deployment template validation failed: " + fmt.Sprintf(format, args...)}
}

// run checks the parameters, notes the resources and works out the outputs.
func (d *deployment) run() (map[string]output, *armError) {
	if fault := cmp.Or(d.checkParameters(), d.declare(d.template.Resources, d.scope)); fault != nil {
		return nil, fault
	}
	outputs := maps.Clone(d.template.Outputs)
	for name, written := range d.template.Outputs {
		out := templateTypes[strings.ToLower(written.Type)]
		if v := d.evaluate(written.Value); out.Value != nil && v != nil && known(v) {
			out.Value = v
		}
		outputs[name] = out
	}
	return outputs, nil
}

func (d *deployment) checkParameters() *armError {
	for _, name := range sortedNames(d.given) {
		parameter, ok := lookupFold(d.template.Parameters, name)
		switch arg := d.given[name]; {
		case !ok:
			return invalidTemplate("the template has no parameter '%s'.", name)
		case arg.Reference != nil && arg.Value != nil:
			return invalidTemplate("the parameter '%s' has both a value and a reference.", name)
		case arg.Reference != nil:
			if fault := d.c.checkSecretReference(name, arg.Reference); fault != nil {
				return fault
			}
		case arg.Value != nil && known(arg.Value) && parameter.Type != "":
			if broken := parameter.brokenBy(arg.Value); broken != "" {
				return invalidTemplate("the value of the parameter '%s' breaks its %s.", name, broken)
			}
		}
	}
	for _, name := range sortedNames(d.template.Parameters) {
		arg, _ := lookupFold(d.given, name)
		if parameter := d.template.Parameters[name]; arg.Value == nil && arg.Reference == nil && parameter.DefaultValue == nil && !parameter.Nullable {
			return invalidTemplate("the parameter '%s' has no value.", name)
		}
	}
	return nil
}

// brokenBy names the rule of a template's parameter that a value breaks, if any.
func (d declaration) brokenBy(v value) string {
	size, least, most := 0, d.MinLength, d.MaxLength
	switch v := v.(type) {
	case string:
		size = utf8.RuneCountInString(v)
	case []value:
		size = len(v)
	case json.Number:
		number, _ := v.Int64()
		size, least, most = int(number), d.MinValue, d.MaxValue
	}
	// Unlike a policy's, a template's allowed values match without regard to case.
	lower := func(v value) []byte { return []byte(strings.ToLower(string(encode(v)))) }
	d.AllowedValues = *decodeLeniently[[]value](lower(d.AllowedValues))
	switch {
	case !d.fits(v):
		return "type"
	case !d.permits(*decodeLeniently[value](lower(v))):
		return "allowed values"
	case least != nil && size < *least, most != nil && size > *most:
		return "bounds"
	}
	return ""
}

func (c *call) checkSecretReference(name string, raw json.RawMessage) *armError {
	reference := *decodeLeniently[value](raw)
	id := textOf(field(reference, "keyVault", "id"))
	vault := c.world.find(c.at.tenant, id)
	if vault == nil && c.managedByStack(parsePath(id)) {
		return nil // an earlier template declared the vault, and the simulator deploys none
	}
	if vault == nil || !vault.is("Microsoft.KeyVault/vaults") || textOf(field(reference, "secretName")) == "" {
		return &armError{Code: "KeyVaultParameterReferenceNotFound", Message: fmt.Sprintf("The parameter '%s' names no secret in a vault of this tenant.", name)}
	}
	closed := field(*decodeLeniently[value](vault.raw), "properties", "enabledForTemplateDeployment") == false
	if closed || !c.may(vault.armType+"/deploy/action", vault.path) {
		return &armError{Code: "KeyVaultParameterReferenceAuthorizationFailed", Message: fmt.Sprintf("The caller may not deploy from the vault '%s'.", id)}
	}
	return nil
}

// declare notes a template's resources, leaving out those whose id cannot be worked out.
func (d *deployment) declare(written value, scope path) *armError {
	resources, _ := written.([]value)
	if symbolic, ok := written.(map[string]value); ok {
		for _, name := range sortedNames(symbolic) {
			resources = append(resources, symbolic[name])
		}
	}
	for _, resource := range resources {
		get := func(name string) value { return d.evaluate(field(resource, name)) }
		armType, name := textOf(get("type")), textOf(get("name"))
		switch {
		case get("condition") == false || known(field(resource, "copy")):
		case strings.EqualFold(armType, typeDeployment):
			if fault := d.nest(resource, name, scope); fault != nil {
				return fault
			}
		case name == "":
		case strings.EqualFold(armType, typeResourceGroup) && scope.is(typeSubscription):
			group := *decodeLeniently[plainResource](encode(map[string]value{"tags": get("tags"), "managedBy": textOf(get("managedBy"))}))
			group.Name, group.Location = name, cmp.Or(textOf(get("location")), textOf(d.locationOf(name)), d.location)
			d.declared.groups = append(d.declared.groups, group)
			d.declared.ids = append(d.declared.ids, scope.id+"/resourceGroups/"+name)
		default:
			if id, ok := composeID(scope.id, armType, strings.Split(name, "/")); ok {
				d.declared.ids = append(d.declared.ids, id)
			}
		}
	}
	return nil
}

// composeID interleaves a type's segments with as many names.
func composeID(scope, armType string, names []string) (string, bool) {
	types := strings.Split(armType, "/")
	if len(types) != len(names)+1 {
		return "", false
	}
	parts := []string{scope, "providers", types[0]}
	for i, name := range names {
		parts = append(parts, types[i+1], name)
	}
	return strings.Join(parts, "/"), true
}

// nest reads a nested deployment whose template is written in place.
func (d *deployment) nest(resource value, name string, scope path) *armError {
	template := field(resource, "properties", "template")
	if !known(template) {
		return nil
	}
	if group := textOf(d.evaluate(field(resource, "resourceGroup"))); group != "" {
		scope = parsePath(scope.subscriptionID() + "/resourceGroups/" + group)
		d.declared.targets = append(d.declared.targets, scope)
	} else if known(field(resource, "subscriptionId")) {
		scope = parsePath(scope.subscriptionID())
	}
	if !strings.EqualFold(textOf(field(resource, "properties", "expressionEvaluationOptions", "scope")), "inner") {
		return d.declare(field(template, "resources"), scope)
	}
	given := arguments{}
	passed, _ := field(resource, "properties", "parameters").(map[string]value)
	for parameter, arg := range passed {
		given[parameter] = argument{Value: field(d.evaluate(arg), "value")}
		if reference := d.evaluate(field(arg, "reference")); known(reference) {
			given[parameter] = argument{Reference: encode(reference)}
		}
	}
	location := cmp.Or(textOf(d.evaluate(field(resource, "location"))), d.location)
	outputs, fault := d.c.newDeployment(scope, location, encode(template), given, d.declared).run()
	d.nested[strings.ToLower(name)] = *decodeLeniently[value](encode(map[string]value{"outputs": outputs}))
	return fault
}

func (d *deployment) evaluate(v value) value { return evaluate(v, d.function) }

func (d *deployment) function(name string, args []value) value {
	texts := make([]string, len(args))
	for i, arg := range args {
		texts[i] = textOf(arg)
	}
	switch {
	case name == "subscription":
		return map[string]value{"id": d.scope.subscriptionID(), "subscriptionId": d.scope.subscription, "tenantId": d.c.at.tenant.id}
	case name == "resourcegroup" && d.scope.group != "":
		return map[string]value{"id": d.scope.id, "name": d.scope.group, "location": d.locationOf(d.scope.group)}
	case name == "deployment":
		return map[string]value{"location": d.location}
	case len(args) == 0:
	case name == "parameters", name == "variables":
		return d.named(name, texts[0])
	case name == "reference" && d.nested[lastSegment(texts[0])] != nil:
		return d.nested[lastSegment(texts[0])]
	case name == "resourceid":
		return d.resourceID(texts)
	}
	return unknown{}
}

// named works out a parameter or a variable once. One that refers to itself is unknown.
func (d *deployment) named(kind, name string) value {
	key := kind + "/" + strings.ToLower(name)
	if v, ok := d.memo[key]; ok {
		return v
	}
	d.memo[key] = unknown{}
	v := field(d.template.Variables, name)
	if kind == "parameters" {
		parameter, _ := lookupFold(d.template.Parameters, name)
		arg, _ := lookupFold(d.given, name)
		switch {
		case arg.Reference != nil || parameter.secure():
			return unknown{}
		case arg.Value != nil:
			d.memo[key] = arg.Value
			return arg.Value
		}
		v = d.template.Parameters.resolve(nil, name)
	}
	if v = d.evaluate(v); len(encode(v)) <= largestValue {
		d.memo[key] = v
	}
	return d.memo[key]
}

func (d declaration) secure() bool { return strings.HasPrefix(strings.ToLower(d.Type), "secure") }

// locationOf finds where a resource group is, or is declared to be.
func (d *deployment) locationOf(group string) value {
	if i := slices.IndexFunc(d.declared.groups, func(g plainResource) bool { return strings.EqualFold(g.Name, group) }); i >= 0 {
		return region(d.declared.groups[i].Location)
	}
	if o := d.c.world.find(d.c.at.tenant, d.scope.subscriptionID()+"/resourceGroups/"+group); o != nil {
		return view[plainResource](o).Location
	}
	return unknown{}
}

// resourceID takes an optional subscription and resource group, then a type and its names.
func (d *deployment) resourceID(args []string) value {
	i, scope := slices.IndexFunc(args, func(arg string) bool { return strings.Contains(arg, "/") }), d.scope.id
	switch i {
	case 0:
	case 1:
		scope = d.scope.subscriptionID() + "/resourceGroups/" + args[0]
	case 2:
		scope = "/subscriptions/" + args[0] + "/resourceGroups/" + args[1]
	default:
		return unknown{}
	}
	if id, ok := composeID(scope, strings.TrimSuffix(args[i], "/"), args[i+1:]); ok {
		return id
	}
	return unknown{}
}

// managedByStack reports whether a stack lists a resource as one that it deployed.
func (c *call) managedByStack(resource path) bool {
	at, ok := c.world.locate(c.at.tenant, resource)
	if !ok {
		return false
	}
	for _, o := range at.shelf().ofType(typeStack) {
		if slices.ContainsFunc(view[stack](o).Properties.Resources, func(r stackResource) bool { return strings.EqualFold(r.ID, resource.id) }) {
			return true
		}
	}
	return false
}
