package blueprint

import (
	"cmp"
	"encoding/json"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/google/uuid"

	"github.com/tenantry/tenantry/internal/armid"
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
	// DeployedTo is the scope that its template is deployed to, as far as that is known.
	DeployedTo armid.Scope `json:"deployedTo"`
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
	// Unplaced holds the pointers of what may reach a subscription that cannot be worked
	// out, and Above those of what reaches a management group or the tenant.
	Unplaced, Above []string
	// Actions are the writes that it is sure to need, besides those of its roles.
	Actions []string
	// Reaches holds the scopes that it deploys to, reads from or gives to its resources.
	Reaches []armid.Scope
	// ActsIn holds the subscriptions of those that it deploys to or reads from.
	ActsIn []armid.Scope
	// Mentions holds the subscriptions that it names otherwise, as in a role's id or a default that is not used.
	Mentions []armid.Scope
}

// reach passes over the all-zero GUID, which Microsoft's samples have for "no subscription".
func (s *Survey) reach(scope armid.Scope) {
	if subscription, _ := scope.Subscription(); subscription != uuid.Nil {
		s.Reaches = append(s.Reaches, scope)
	}
}

func (s *Survey) mention(scope armid.Scope) {
	if subscription, _ := scope.Subscription(); subscription != uuid.Nil {
		s.Mentions = append(s.Mentions, scope.Container())
	}
}

// reachAbove keeps a management group's definition as a mere reference, which any subscription under it may use.
func (s *Survey) reachAbove(scope armid.Scope, at string) {
	if s.Above = append(s.Above, at); !definitionID.MatchString(scope.String()) {
		s.Reaches = append(s.Reaches, scope)
	}
}

// SortedScopes sorts scopes, and drops repeats.
func SortedScopes(scopes []armid.Scope) []armid.Scope {
	slices.SortFunc(scopes, func(a, b armid.Scope) int {
		return cmp.Or(cmp.Compare(a.Key(), b.Key()), cmp.Compare(a.String(), b.String()))
	})
	return slices.CompactFunc(scopes, armid.Scope.Equal)
}

// Survey looks into a template's node. Its deferred and secure parameters count as not known.
func (n Node) Survey(target Target) Survey {
	f := newSurveyor(target, unknown)
	values := params.Values{}
	maps.Copy(values, n.Parameters)
	for name := range n.Deferred {
		values[name] = nil
	}
	for name, reference := range n.References {
		values[name] = nil
		f.places.at = rawjson.Pointer("parameters", name)
		f.places.place(reference.KeyVault.ID)
	}
	body, to := decodeObject(n.Template), destination{target.SubscriptionID, n.ResourceGroup}
	f.mentionAll(map[string]any(body))
	f.walk(body, "", &templateScope{template: body, given: values, destination: to}, to, false)
	return f.sorted()
}

// templateScope is what parameters() and variables() mean in one template.
type templateScope struct {
	template object
	given    params.Values
	// passed and outer are set for a nested template, in place of given.
	passed object
	outer  *templateScope
	// destination is what subscription(), resourceGroup() and resourceId() go by.
	destination destination
}

type memoKey struct {
	scope          *templateScope
	function, name string
}

type surveyor struct {
	Survey
	*templateReader
	places *placer
	ids    *idFinder
}

func newSurveyor(target Target, evaluatedID string) *surveyor {
	f := &surveyor{templateReader: newTemplateReader(target)}
	f.places = &placer{templateReader: newSketcher(target, evaluatedID), survey: &f.Survey}
	f.ids = newIDFinder(newSketcher(target, evaluatedID), &f.Survey)
	return f
}

func (s *Survey) sorted() Survey {
	for _, list := range []*[]string{&s.Actions, &s.Hidden, &s.Unplaced, &s.Above} {
		slices.Sort(*list)
		*list = slices.Compact(*list)
	}
	s.Reaches, s.ActsIn, s.Mentions = SortedScopes(s.Reaches), SortedScopes(s.ActsIn), SortedScopes(s.Mentions)
	return *s
}

// templateReader evaluates a template's expressions.
type templateReader struct {
	evaluator expr.Evaluator
	memo      map[memoKey]json.RawMessage
	scopes    []*templateScope // those being evaluated, innermost last
}

func newTemplateReader(target Target) *templateReader {
	f := &templateReader{memo: map[memoKey]json.RawMessage{}}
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

func (f *templateReader) memoized(function string, lookup func(*templateScope, string) json.RawMessage) expr.Func {
	return expr.OfText(func(name string) (expr.Value, error) {
		key := memoKey{f.scopes[len(f.scopes)-1], function, strings.ToLower(name)}
		if _, done := f.memo[key]; !done {
			f.memo[key] = nil // so that a cycle ends
			f.memo[key] = lookup(key.scope, name)
		}
		if f.memo[key] == nil {
			return expr.Value{}, expr.ErrLater
		}
		return expr.Value{JSON: f.memo[key]}, nil
	})
}

func (f *templateReader) parameter(scope *templateScope, name string) json.RawMessage {
	if _, value, given := rawjson.Find(scope.given, name); given {
		return value
	}
	if passed := scope.passed.get(name); passed != nil {
		return f.evaluate(scope.outer, asObject(passed).get("value"))
	}
	return f.evaluate(scope, scope.template.object("parameters").object(name).get("defaultValue"))
}

// evaluate returns nil for what only ARM can work out.
func (f *templateReader) evaluate(scope *templateScope, tree any) json.RawMessage {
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
func (f *templateReader) text(scope *templateScope, parent object, key string) string {
	if parent.text(key) == "" {
		return ""
	}
	if text, ok := rawjson.Text(f.evaluate(scope, parent.text(key))); ok {
		return text
	}
	return parent.text(key)
}

// walk surveys a template that is deployed to a destination. Its expressions may go by its parent's.
func (f *surveyor) walk(template object, pointer string, scope *templateScope, to destination, conditional bool) {
	f.ids.inTemplate(scope, template, pointer)
	f.places.followReads(scope, template.get("outputs"), pointer+"/outputs")
	eachResource(template, pointer, func(resource object, at string) {
		resourceType := strings.TrimRight(f.text(scope, resource, "type"), "/")
		leaf := strings.ToLower(path.Base(resourceType))
		properties := resource.object("properties")
		if properties == nil {
			properties = decodeObject(f.evaluate(scope, resource.get("properties")))
		}
		conditional := conditional || resource.get("condition") != nil || resource.get("copy") != nil
		nested := strings.EqualFold(resourceType, deploymentType)
		deployed := string(f.evaluate(scope, resource.get("condition"))) != "false"
		to := to
		if deployed {
			to = f.places.follow(scope, to, resource, properties, nested, at)
			f.ids.inResource(scope, resource, nested, at)
		}
		if resource.get("existing") == true {
			return
		}
		if action := writeAction(resourceType); action != "" && !conditional && !slices.Contains(grantTypes, leaf) {
			f.Actions = append(f.Actions, action)
		}
		switch {
		case leaf == "deploymentscripts": // it runs as an identity of its own, without the deployer's token
			f.Hidden = append(f.Hidden, at)
		case expr.Is(resourceType), leaf == "deploymentstacks", nested && properties.object("template") == nil:
			if f.Hidden = append(f.Hidden, at); deployed {
				f.Unplaced = append(f.Unplaced, at)
			}
		case nested:
			f.walk(properties.object("template"), at+"/properties/template", scope.nest(properties, to), to, conditional)
		case slices.Contains(grantTypes, leaf):
			role := TemplateRole{
				Pointer: at, Type: resourceType, Conditional: conditional, Scope: f.text(scope, resource, "scope"), DeployedTo: knownScope(to.id()),
				RoleDefinitionID: f.text(scope, properties, "roleDefinitionId"), PrincipalID: f.text(scope, properties, "principalId"),
			}
			if role.Scope == "" {
				role.Scope = f.text(scope, properties, "scope")
			}
			if deployed {
				f.places.followGrant(scope, properties, at)
			}
			role.CrossTenant = properties.get("delegatedManagedIdentityResourceId") != nil
			if properties == nil {
				role.RoleDefinitionID, role.PrincipalID = resource.text("properties"), resource.text("properties")
			}
			f.Roles = append(f.Roles, role)
		}
	})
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
	return resourceType + "/write"
}

// GroupWrite is the right to make or change a resource group.
const GroupWrite = "Microsoft.Resources/subscriptions/resourceGroups/write"

// nest returns the scope of a nested template, which by default is the outer one.
func (s *templateScope) nest(deployment object, to destination) *templateScope {
	inner := strings.EqualFold(deployment.object("expressionEvaluationOptions").text("scope"), "inner")
	if !inner && s.template.get("languageVersion") == nil {
		return s
	}
	return s.inner(deployment, to)
}

// inner returns the scope of a nested template that has its own parameters and variables.
func (s *templateScope) inner(deployment object, to destination) *templateScope {
	nested := &templateScope{template: deployment.object("template"), passed: deployment.object("parameters"), outer: s, destination: to}
	if nested.passed == nil && deployment.get("parameters") != nil || deployment.get("parametersLink") != nil {
		nested.template = nil // its defaults may be overridden by values that cannot be seen
	}
	return nested
}
