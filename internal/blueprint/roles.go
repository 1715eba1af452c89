package blueprint

import (
	"encoding/json"
	"path"
	"slices"
	"strings"

	"github.com/tenantry/tenantry/internal/params"
	"github.com/tenantry/tenantry/internal/params/expr"
	"github.com/tenantry/tenantry/internal/params/rawjson"
)

// TemplateRole is a grant written in a template. Each field is worked out if it
// can be, and is otherwise the expression as written, in brackets.
type TemplateRole struct {
	Pointer          string `json:"pointer"` // of the resource in the template
	Type             string `json:"type"`
	RoleDefinitionID string `json:"roleDefinitionId"`
	PrincipalID      string `json:"principalId"`
	// Scope is the resource's own scope field, and is empty if it has none.
	Scope string `json:"scope,omitempty"`
	// Conditional is set if a condition or a loop decides how often it is deployed.
	Conditional bool `json:"conditional,omitempty"`
}

var grantTypes = []string{"roleassignments", "roleassignmentschedulerequests", "roleeligibilityschedulerequests"}

// TemplateRoles lists the role assignments that can be seen in a template and
// in the templates nested in it, given the known values of its parameters; a nil
// value is one not known yet. hidden holds the pointers of resources that cannot
// be seen into: linked templates, scripts, and those whose type is computed.
// A template can grant access in other ways too, so the list informs and does not bound.
func TemplateRoles(template json.RawMessage, values params.Values, target Target) (roles []TemplateRole, hidden []string) {
	f := newRoleFinder(target)
	body := decodeObject(template)
	f.walk(body, "", &templateScope{template: body, given: values, memo: map[string]json.RawMessage{}}, false)
	return f.roles, f.hidden
}

// Roles is TemplateRoles for a node, whose deferred parameters are not known.
func (n Node) Roles(target Target) (roles []TemplateRole, hidden []string) {
	values := params.Values{}
	for name, value := range n.Parameters {
		values[name] = value
	}
	for _, name := range append(sortedKeys(n.Deferred), sortedKeys(n.References)...) {
		values[name] = nil
	}
	return TemplateRoles(n.Template, values, target)
}

// templateScope is what parameters() and variables() mean in one template.
type templateScope struct {
	template object
	given    params.Values
	// passed and outer are set for a nested template, in place of given.
	passed object
	outer  *templateScope
	memo   map[string]json.RawMessage
}

type roleFinder struct {
	roles     []TemplateRole
	hidden    []string
	evaluator expr.Evaluator
	scopes    []*templateScope // those being evaluated, innermost last
}

func newRoleFinder(target Target) *roleFinder {
	f := &roleFinder{}
	roleDefinitionID := func(args []expr.Value) (expr.Value, error) {
		const roleType = "Microsoft.Authorization/roleDefinitions"
		if len(args) == 2 && strings.EqualFold(string(args[0].JSON), `"`+roleType+`"`) {
			return expr.ConcatStrings([]expr.Value{{JSON: rawjson.Encode("/providers/" + roleType + "/")}, args[1]})
		}
		return expr.Value{}, expr.ErrLater
	}
	f.evaluator.Funcs = expr.Funcs{
		"concat": expr.Concat, "contains": expr.Contains, "empty": expr.Empty, "equals": expr.Equals,
		"resourceid": roleDefinitionID, "subscriptionresourceid": roleDefinitionID, "tenantresourceid": roleDefinitionID,
		"subscription": func([]expr.Value) (expr.Value, error) {
			return expr.Value{JSON: rawjson.Encode(target.asObject())}, nil
		},
		"parameters": f.memoized("parameters", f.parameter),
		"variables": f.memoized("variables", func(scope *templateScope, name string) json.RawMessage {
			return f.evaluate(scope, scope.template.object("variables").get(name))
		}),
	}
	return f
}

func (f *roleFinder) memoized(function string, lookup func(*templateScope, string) json.RawMessage) expr.Func {
	return expr.OfText(func(name string) (expr.Value, error) {
		scope, key := f.scopes[len(f.scopes)-1], function+"/"+strings.ToLower(name)
		if _, done := scope.memo[key]; !done {
			scope.memo[key] = nil // so that a cycle ends
			scope.memo[key] = lookup(scope, name)
		}
		if scope.memo[key] == nil {
			return expr.Value{}, expr.ErrLater
		}
		return expr.Value{JSON: scope.memo[key]}, nil
	})
}

func (f *roleFinder) parameter(scope *templateScope, name string) json.RawMessage {
	if _, value, given := rawjson.Find(scope.given, name); given {
		return value
	}
	if passed := scope.passed.get(name); passed != nil {
		return f.evaluate(scope.outer, asObject(passed).get("value"))
	}
	return f.evaluate(scope, scope.template.object("parameters").object(name).get("defaultValue"))
}

// evaluate returns nil for what only ARM can work out.
func (f *roleFinder) evaluate(scope *templateScope, tree any) json.RawMessage {
	template, err := expr.Compile(rawjson.Encode(tree))
	if err != nil || tree == nil || len(f.scopes) > expr.MaxDepth {
		return nil
	}
	f.scopes = append(f.scopes, scope)
	value, _ := f.evaluator.Eval(template)
	f.scopes = f.scopes[:len(f.scopes)-1]
	return value.JSON
}

// text returns a field's value, or else the field as written.
func (f *roleFinder) text(scope *templateScope, parent object, key string) string {
	if text, ok := rawjson.Text(f.evaluate(scope, parent.text(key))); ok {
		return text
	}
	return parent.text(key)
}

func (f *roleFinder) walk(template object, pointer string, scope *templateScope, conditional bool) {
	eachResource(template, pointer, func(resource object, at string) {
		resourceType := f.text(scope, resource, "type")
		leaf := strings.ToLower(path.Base(resourceType))
		properties := resource.object("properties")
		if properties == nil {
			properties = decodeObject(f.evaluate(scope, resource.get("properties")))
		}
		conditional := conditional || resource.get("condition") != nil || resource.get("copy") != nil
		nested := strings.EqualFold(resourceType, deploymentType)
		switch {
		case expr.Is(resourceType), leaf == "deploymentscripts", leaf == "deploymentstacks", nested && properties.object("template") == nil:
			f.hidden = append(f.hidden, at)
		case nested:
			f.walk(properties.object("template"), at+"/properties/template", scope.nest(properties), conditional)
		case slices.Contains(grantTypes, leaf):
			role := TemplateRole{
				Pointer: at, Type: resourceType, Conditional: conditional, Scope: f.text(scope, resource, "scope"),
				RoleDefinitionID: f.text(scope, properties, "roleDefinitionId"), PrincipalID: f.text(scope, properties, "principalId"),
			}
			if role.Scope == "" {
				role.Scope = f.text(scope, properties, "scope")
			}
			if properties == nil {
				role.RoleDefinitionID, role.PrincipalID = resource.text("properties"), resource.text("properties")
			}
			f.roles = append(f.roles, role)
		}
	})
}

// nest returns the scope of a nested template, which by default is the outer one.
func (s *templateScope) nest(deployment object) *templateScope {
	inner := strings.EqualFold(deployment.object("expressionEvaluationOptions").text("scope"), "inner")
	if !inner && s.template.get("languageVersion") == nil {
		return s
	}
	nested := &templateScope{template: deployment.object("template"), passed: deployment.object("parameters"), outer: s, memo: map[string]json.RawMessage{}}
	if nested.passed == nil && deployment.get("parameters") != nil || deployment.get("parametersLink") != nil {
		nested.template = nil // its defaults may be overridden by values that cannot be seen
	}
	return nested
}
