package blueprint

import (
	"cmp"
	"encoding/json"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/tenantry/tenantry/internal/params"
	"github.com/tenantry/tenantry/internal/params/expr"
	"github.com/tenantry/tenantry/internal/params/rawjson"
)

// Blueprint is a definition that passed every check of publishing. It is safe
// for concurrent use, and worth caching.
type Blueprint struct {
	parameters *params.Declarations
	defaults   map[string]*expr.Template // by declared name
	groups     map[string]*unit          // by placeholder
	artifacts  map[string]*unit
	order      []*unit
}

// unit is a compiled resource group or artifact.
type unit struct {
	kind    Kind
	name    string
	pointer string // of its fields in the definition
	group   *unit  // where it goes; a resource group's is itself
	after   []*unit

	properties ArtifactProperties
	// fields holds a group's name, location and tags, or a role's principalIds.
	fields   map[string]*expr.Template
	inputs   []input
	declared *params.Declarations // a template's parameters
	outputs  object
}

// input is a value that an artifact passes to its policy or template.
type input struct {
	name, pointer string
	value         *expr.Template
	to            *params.Declaration // nil for a policy
}

// Validate returns the faults that keep a definition from being published: all
// of them, unless there are hundreds.
func Validate(def *Definition) []Fault {
	_, faults := Compile(def)
	return faults
}

// Compile checks a definition that Parse or ReadDir returned. With faults the
// blueprint is nil. Whether its roles and policies exist depends on the target.
func Compile(def *Definition) (*Blueprint, []Fault) {
	parameters, err := params.ParseBlueprint(def.Properties.Parameters)
	if err != nil {
		return nil, []Fault{{parametersPointer, CodeMalformed, err.Error()}}
	}
	c := &compiler{reads: map[string][]string{}, Blueprint: &Blueprint{
		parameters: parameters, defaults: map[string]*expr.Template{}, groups: map[string]*unit{}, artifacts: map[string]*unit{},
	}}
	if scope := def.Properties.TargetScope; scope != "" && !strings.EqualFold(scope, "subscription") && !strings.EqualFold(scope, "managementGroup") {
		c.add("/properties/targetScope", CodeInvalid, "it must be subscription or managementGroup")
	}
	// Everything is declared before anything refers to it.
	for _, name := range sortedKeys(def.Properties.ResourceGroups) {
		u := c.declare(c.groups, KindResourceGroup, name, groupPointer(name))
		u.group = u
	}
	for _, name := range sortedKeys(def.Artifacts) {
		u := c.declare(c.artifacts, def.Artifacts[name].Kind, name, artifactPointer(name))
		u.pointer, u.properties = u.pointer+"/properties", def.Artifacts[name].Properties
		c.declareOutputs(u)
	}
	c.compileParameters()
	for _, name := range sortedKeys(c.groups) {
		c.compileGroup(c.groups[name], def.Properties.ResourceGroups[name])
	}
	for _, name := range sortedKeys(c.artifacts) {
		c.compileArtifact(c.artifacts[name])
	}
	c.checkValueCycles()
	c.sort()
	if c.faults = append(c.faults, c.checkLiterals()...); len(c.faults) > 0 {
		slices.SortStableFunc(c.faults, func(a, b Fault) int { return cmp.Compare(a.Pointer, b.Pointer) })
		return nil, c.faults
	}
	return c.Blueprint, nil
}

// JSONSchema describes the parameters, so that a portal can draw a form.
func (b *Blueprint) JSONSchema() json.RawMessage { return b.parameters.JSONSchema() }

type compiler struct {
	*Blueprint
	faults
	// reads maps the pointer of a default, or of a group's name or location, to
	// the pointers of those that it is worked out from.
	reads map[string][]string
}

// unitName keeps a name usable as a file's, on any system.
var unitName = namePattern{regexp.MustCompile(`^[\pL\pN_][\pL\pN_ .()-]*$`), 128}

const unitNameRule = "a name has at most 128 letters, digits, spaces and _ . ( ) -, and starts with a letter or a digit"

func (c *compiler) declare(among map[string]*unit, kind Kind, name, pointer string) *unit {
	if other, _, taken := rawjson.Find(among, name); taken {
		c.add(pointer, CodeInvalid, "the name differs only in case from %q; rename one", other)
	} else if !unitName.allows(name) {
		c.add(pointer, CodeInvalid, unitNameRule)
	}
	among[name] = &unit{kind: kind, name: name, pointer: pointer, fields: map[string]*expr.Template{}}
	return among[name]
}

func (c *compiler) declareOutputs(u *unit) {
	switch u.kind {
	case KindRoleAssignment:
		u.outputs = object{"roleAssignmentId": nil, "roleDefinitionId": nil, "principalId": nil}
	case KindPolicyAssignment:
		u.outputs = object{"policyAssignmentId": nil, "policyAssignmentName": nil, "policyDefinitionId": nil}
	case KindTemplate:
		var template struct{ Parameters, Outputs, Resources json.RawMessage }
		if json.Unmarshal(u.properties.Template, &template) != nil || rawjson.Absent(template.Resources) {
			c.add(u.pointer+"/template", CodeInvalid, `a template artifact needs an ARM template, which has "resources"`)
			return
		}
		u.outputs = decodeObject(template.Outputs)
		var err error
		if u.declared, err = params.ParseBlueprint(template.Parameters); err != nil {
			c.add(u.pointer+"/template/parameters", CodeMalformed, "%v", err)
		}
	}
}

func (c *compiler) compileParameters() {
	for _, fault := range c.parameters.Validate() {
		c.add(parameterPointer(fault.Name)+fault.Field, fault.Code, "%s", fault.Detail)
	}
	for _, p := range c.parameters.All() {
		// Validate has reported a default that does not compile.
		if _, err := expr.Compile(p.Default); err != nil {
			continue
		}
		at := defaultPointer(p.Name)
		if template := c.expression(site{pointer: at}, p.Default); template != nil {
			c.defaults[p.Name] = template
			c.checkFlow(at, template, p)
		}
	}
}

func defaultPointer(name string) string { return parameterPointer(name) + "/defaultValue" }

func (c *compiler) compileGroup(u *unit, group ResourceGroup) {
	c.dependOn(u, group.DependsOn)
	for field, text := range map[string]string{"name": group.Name, "location": group.Location} {
		if text != "" {
			u.fields[field] = c.expression(site{pointer: u.pointer + "/" + field}, rawjson.Encode(text))
		}
	}
	if group.Tags != nil {
		u.fields["tags"] = c.expression(site{pointer: u.pointer + "/tags"}, group.Tags)
	}
}

var artifactKinds = []Kind{KindRoleAssignment, KindPolicyAssignment, KindTemplate}

const guidPattern = `[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}`

var (
	roleID   = regexp.MustCompile(`(?i)^([^\[]*providers/Microsoft\.Authorization/roleDefinitions/)?` + guidPattern + `$`)
	policyID = regexp.MustCompile(`(?i)^[^\[]*providers/Microsoft\.Authorization/policy(Set)?Definitions/[^/]+$`)
)

func (c *compiler) compileArtifact(u *unit) {
	p := u.properties
	if !slices.Contains(artifactKinds, u.kind) {
		c.add(artifactPointer(u.name)+"/kind", CodeInvalid, "it must be roleAssignment, policyAssignment or template")
		return
	}
	for field, misplaced := range map[string]bool{
		"roleDefinitionId":   p.RoleDefinitionID != "" && u.kind != KindRoleAssignment,
		"principalIds":       p.PrincipalIDs != nil && u.kind != KindRoleAssignment,
		"policyDefinitionId": p.PolicyDefinitionID != "" && u.kind != KindPolicyAssignment,
		"template":           p.Template != nil && u.kind != KindTemplate,
		"parameters":         len(p.Parameters) > 0 && u.kind == KindRoleAssignment,
	} {
		if misplaced {
			c.add(u.pointer+"/"+field, CodeInvalid, "a %s artifact has no %s; remove it, or change the kind", u.kind, field)
		}
	}
	if p.ResourceGroup != "" {
		if u.group = c.find(c.groups, "resource group", p.ResourceGroup, u.pointer+"/resourceGroup"); u.group != nil {
			u.after = append(u.after, u.group)
		}
	}
	c.dependOn(u, p.DependsOn)
	if u.kind == KindPolicyAssignment && !policyID.MatchString(p.PolicyDefinitionID) {
		c.add(u.pointer+"/policyDefinitionId", CodeInvalid, "it must be the id of a policy definition or an initiative, written out")
	}
	if u.kind != KindRoleAssignment {
		c.compileInputs(u)
		return
	}
	if !roleID.MatchString(p.RoleDefinitionID) {
		c.add(u.pointer+"/roleDefinitionId", CodeInvalid, "it must be the id of a role definition, written out")
	}
	if at := u.pointer + "/principalIds"; p.PrincipalIDs == nil {
		c.add(at, CodeInvalid, "a roleAssignment artifact needs principalIds")
	} else {
		u.fields["principalIds"] = c.expression(site{pointer: at, artifact: u}, p.PrincipalIDs)
	}
}

func (c *compiler) compileInputs(u *unit) {
	given := map[string]bool{}
	for _, name := range sortedKeys(u.properties.Parameters) {
		if c.full() {
			return
		}
		raw := u.properties.Parameters[name]
		in := input{name: name, pointer: u.pointer + rawjson.Pointer("parameters", name)}
		if given[strings.ToLower(name)] {
			c.add(in.pointer, params.CodeDuplicate, "the parameter is given under two spellings; keep one")
		}
		given[strings.ToLower(name)] = true
		if u.declared != nil {
			if in.to, _ = u.declared.Lookup(name); in.to == nil {
				c.add(in.pointer, params.CodeUnknown, "in the template %s", u.declared.Unknown(name).Detail)
				continue
			}
			in.name = in.to.Name
		}
		secure := in.to != nil && in.to.Type.Secure()
		if params.IsReference(raw) && !secure {
			c.add(in.pointer, CodeSecretExposed, "only a template's secure parameter can take a Key Vault reference")
			continue
		}
		if in.value = c.expression(site{in.pointer, u, secure}, params.Unwrap(raw)); in.value != nil {
			c.checkFlow(in.pointer, in.value, in.to)
			u.inputs = append(u.inputs, in)
		}
	}
	if u.declared == nil {
		return
	}
	for _, p := range u.declared.All() {
		if p.Required() && !given[strings.ToLower(p.Name)] {
			c.add(u.pointer+rawjson.Pointer("parameters", p.Name), params.CodeMissing, "the template's %s", p.Missing().Detail)
		}
	}
}

// find looks a name up, and reports it if it is unknown.
func (c *compiler) find(among map[string]*unit, what, name, pointer string) *unit {
	_, u, ok := rawjson.Find(among, name)
	if !ok {
		c.unknown(pointer, what, name, sortedKeys(among))
	}
	return u
}

func (c *compiler) unknown(pointer, what, name string, declared []string) {
	c.add(pointer, CodeUnknownReference, "there is no %s %q; %s", what, rawjson.Brief(name), params.Suggest(name, declared))
}

// maxFaults is where the checks stop looking, since each fault costs a search
// for a near name.
const maxFaults = 200

func (c *compiler) full() bool { return len(c.faults) >= maxFaults }

// dependOn takes a name that is both an artifact's and a placeholder's to mean
// both, other than u itself.
func (c *compiler) dependOn(u *unit, names []string) {
	for i, name := range names {
		_, artifact, _ := rawjson.Find(c.artifacts, name)
		_, group, _ := rawjson.Find(c.groups, name)
		switch {
		case c.full():
			return
		case artifact == nil && group == nil:
			c.unknown(u.pointer+"/dependsOn/"+strconv.Itoa(i), "artifact or resource group", name, append(sortedKeys(c.artifacts), sortedKeys(c.groups)...))
		case artifact == nil || group == nil:
			u.after = append(u.after, cmp.Or(artifact, group))
		default:
			u.after = append(u.after, slices.DeleteFunc([]*unit{artifact, group}, func(named *unit) bool { return named == u })...)
		}
	}
}
