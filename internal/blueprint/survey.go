package blueprint

import (
	"encoding/json"
	"maps"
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
	// CrossTenant is set if it names a managed identity, as a grant through Lighthouse must.
	CrossTenant bool `json:"crossTenant,omitempty"`
	// Conditional is set if a condition or a loop decides how often it is deployed.
	Conditional bool `json:"conditional,omitempty"`
}

var grantTypes = []string{"roleassignments", "roleassignmentschedulerequests", "roleeligibilityschedulerequests"}

// Survey is what can be seen of a template and of those nested in it. A template
// can do more than it shows, so a survey informs and does not bound.
type Survey struct {
	Roles []TemplateRole
	// Hidden holds the pointers of resources that cannot be seen into: linked
	// templates, scripts, and those whose type is computed.
	Hidden []string
	// Unplaced holds the pointers of resources whose subscription cannot be worked out.
	Unplaced []string
	// Actions are the writes that it is sure to need, besides those of its roles.
	Actions []string
	// Reaches holds the scopes that it names as places to deploy to or to take secrets from.
	Reaches []string
}

// Survey looks into a template's node. Its deferred and secure parameters count as not known.
func (n Node) Survey(target Target) Survey {
	values := params.Values{}
	maps.Copy(values, n.Parameters)
	for _, name := range append(sortedKeys(n.Deferred), sortedKeys(n.References)...) {
		values[name] = nil
	}
	f := newSurveyor(target)
	body := decodeObject(n.Template)
	f.walk(body, "", &templateScope{template: body, given: values, memo: map[string]json.RawMessage{}}, false)
	for _, list := range []*[]string{&f.Actions, &f.Reaches} {
		slices.Sort(*list)
		*list = slices.Compact(*list)
	}
	return f.Survey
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

type surveyor struct {
	Survey
	evaluator expr.Evaluator
	scopes    []*templateScope // those being evaluated, innermost last
}

func newSurveyor(target Target) *surveyor {
	f := &surveyor{}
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

func (f *surveyor) memoized(function string, lookup func(*templateScope, string) json.RawMessage) expr.Func {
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

func (f *surveyor) parameter(scope *templateScope, name string) json.RawMessage {
	if _, value, given := rawjson.Find(scope.given, name); given {
		return value
	}
	if passed := scope.passed.get(name); passed != nil {
		return f.evaluate(scope.outer, asObject(passed).get("value"))
	}
	return f.evaluate(scope, scope.template.object("parameters").object(name).get("defaultValue"))
}

// evaluate returns nil for what only ARM can work out.
func (f *surveyor) evaluate(scope *templateScope, tree any) json.RawMessage {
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
func (f *surveyor) text(scope *templateScope, parent object, key string) string {
	if parent.text(key) == "" {
		return ""
	}
	if text, ok := rawjson.Text(f.evaluate(scope, parent.text(key))); ok {
		return text
	}
	return parent.text(key)
}

func (f *surveyor) walk(template object, pointer string, scope *templateScope, conditional bool) {
	eachResource(template, pointer, func(resource object, at string) {
		if resource.get("existing") == true {
			return
		}
		resourceType := f.text(scope, resource, "type")
		leaf := strings.ToLower(path.Base(resourceType))
		properties := resource.object("properties")
		if properties == nil {
			properties = decodeObject(f.evaluate(scope, resource.get("properties")))
		}
		conditional := conditional || resource.get("condition") != nil || resource.get("copy") != nil
		nested := strings.EqualFold(resourceType, deploymentType)
		if !f.follow(scope, resource, properties) {
			f.Unplaced = append(f.Unplaced, at)
		}
		if action := writeAction(resourceType); action != "" && !conditional && !slices.Contains(grantTypes, leaf) {
			f.Actions = append(f.Actions, action)
		}
		switch {
		case expr.Is(resourceType), leaf == "deploymentscripts", leaf == "deploymentstacks", nested && properties.object("template") == nil:
			f.Hidden = append(f.Hidden, at)
		case nested:
			f.walk(properties.object("template"), at+"/properties/template", scope.nest(properties), conditional)
		case slices.Contains(grantTypes, leaf):
			role := TemplateRole{
				Pointer: at, Type: resourceType, Conditional: conditional, Scope: f.text(scope, resource, "scope"),
				RoleDefinitionID: f.text(scope, properties, "roleDefinitionId"), PrincipalID: f.text(scope, properties, "principalId"),
			}
			if role.Scope == "" {
				role.Scope = f.text(scope, properties, "scope")
				f.reach(role.Scope)
			}
			role.CrossTenant = properties.get("delegatedManagedIdentityResourceId") != nil
			if properties == nil {
				role.RoleDefinitionID, role.PrincipalID = resource.text("properties"), resource.text("properties")
			}
			f.Roles = append(f.Roles, role)
		}
	})
}

// follow notes the scopes that a resource names, and reports whether its subscription is known.
func (f *surveyor) follow(scope *templateScope, resource, properties object) bool {
	if string(f.evaluate(scope, resource.get("condition"))) == "false" {
		return true
	}
	f.reach(f.text(scope, resource, "scope"))
	for _, passed := range properties.object("parameters") {
		f.reach(f.text(scope, asObject(passed).object("reference").object("keyVault"), "id"))
	}
	subscription := f.text(scope, resource, "subscriptionId")
	if guid.MatchString(strings.ToLower(subscription)) {
		f.reach("/subscriptions/" + subscription)
	}
	return !expr.Is(subscription)
}

func (f *surveyor) reach(scope string) {
	if strings.HasPrefix(strings.ToLower(scope), "/subscriptions/") {
		f.Reaches = append(f.Reaches, scope)
	}
}

// writeAction is the right to deploy a resource type, or "" if the type does not say.
func writeAction(resourceType string) string {
	namespace, _, _ := strings.Cut(resourceType, "/")
	switch lower := strings.ToLower(resourceType); {
	case strings.HasSuffix(lower, "providers/locks"):
		return "Microsoft.Authorization/locks/write"
	case lower == "microsoft.resources/resourcegroups":
		return GroupWrite
	case expr.Is(resourceType), !strings.Contains(namespace, "."), strings.Contains(lower, "/providers/"):
		return ""
	}
	return strings.TrimSuffix(resourceType, "/") + "/write"
}

// GroupWrite is the right to make or change a resource group.
const GroupWrite = "Microsoft.Resources/subscriptions/resourceGroups/write"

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
