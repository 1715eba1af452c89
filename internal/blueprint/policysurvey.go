package blueprint

import (
	"cmp"
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	"github.com/google/uuid"

	"github.com/tenantry/tenantry/internal/armid"
	"github.com/tenantry/tenantry/internal/params"
	"github.com/tenantry/tenantry/internal/params/rawjson"
)

// PolicyDetails is the then.details of a custom definition, parsed. It is safe for concurrent use, and worth caching.
type PolicyDetails struct {
	details object
	// mentions are the subscriptions that are written out in its deployment and its operations.
	mentions []armid.Scope
	// Deploys says that it has a template. Modifies says that it changes more of a resource than its tags.
	Deploys, Modifies bool
}

// ParsePolicyDetails goes by what the details hold, since a parameter or an override can choose the effect.
func ParsePolicyDetails(raw json.RawMessage) *PolicyDetails {
	details := decodeObject(raw)
	var written Survey
	written.mentionAll([]any{details.get("deployment"), details.get("operations")})
	return &PolicyDetails{
		details: details, mentions: SortedScopes(written.Mentions),
		Deploys: details.get("deployment") != nil || rawjson.KindOf(raw) == rawjson.String, Modifies: !onlyTags(details.get("operations")),
	}
}

var tagField = regexp.MustCompile(`(?i)^tags($|[.\[])`)

func onlyTags(operations any) bool {
	list, isList := operations.([]any)
	if len(list) == 0 {
		return isList || operations == nil
	}
	reader := newSketcher(Target{}, unknown)
	return !slices.ContainsFunc(list, func(operation any) bool {
		return !tagField.MatchString(reader.sketch(&templateScope{}, asObject(operation).get("field")))
	})
}

// ActingPolicy is a definition that changes resources with its assignment's identity.
type ActingPolicy struct {
	// Name starts the pointers of its findings.
	Name string
	// Details is nil for a built-in, of which only the values are looked at.
	Details  *PolicyDetails
	Declared *params.Declarations
	// Passed is what an initiative passes to it, and is nil if it is assigned by itself.
	Passed map[string]json.RawMessage
}

// underManagementGroup stands for whichever subscription a policy at a management group acts in.
var underManagementGroup = armid.SubscriptionScope(uuid.Max)

// SurveyPolicies looks at what policies would do if they were assigned at a scope.
// The values are the assignment's, defaults included. One that is nil is not known.
func SurveyPolicies(at armid.Scope, tenant uuid.UUID, values params.Values, policies []ActingPolicy) Survey {
	if at.Level() < armid.Subscription {
		at = underManagementGroup
	}
	subscription, _ := at.Subscription()
	here := destination{subscription.String(), unknownName}
	if group := at.ResourceGroup(); !group.IsZero() {
		here.group = group.Name()
	}
	var all Survey
	for _, policy := range policies {
		// Each has its own evaluators, so that a large initiative does not use up one budget.
		f := newSurveyor(Target{SubscriptionID: here.subscription, TenantID: tenant.String()}, at.String()+"/"+unknown)
		f.Survey = all
		f.policy(policy, &templateScope{given: values, destination: here})
		all = f.Survey
	}
	all.Reaches = slices.DeleteFunc(all.Reaches, underManagementGroup.Contains)
	all.Mentions = slices.DeleteFunc(all.Mentions, underManagementGroup.Contains)
	for i := range all.Roles {
		if role := &all.Roles[i]; underManagementGroup.Contains(role.DeployedTo) {
			role.DeployedTo = armid.Scope{}
		}
	}
	return all.sorted()
}

func (f *surveyor) policy(policy ActingPolicy, assignment *templateScope) {
	scope := assignment
	if policy.Passed != nil {
		scope = memberScope(policy, assignment)
	}
	f.ids.at = policy.Name + "/parameters"
	for _, declared := range policy.Declared.All() {
		f.ids.inMember(declared.Name, f.ids.parameter(scope, declared.Name))
	}
	if policy.Details == nil {
		return
	}
	details := policy.Details.details
	f.Mentions = append(f.Mentions, policy.Details.mentions...)
	f.ids.inTree(scope, details.get("operations"), policy.Name+"/operations")
	if policy.Details.Deploys {
		f.deployment(details, scope, policy.Name+"/deployment")
	}
}

func memberScope(policy ActingPolicy, initiative *templateScope) *templateScope {
	member := &templateScope{given: params.Values{}, passed: object{}, outer: initiative, destination: initiative.destination}
	for name, wrapped := range policy.Passed {
		value, _ := rawjson.Decode(params.Unwrap(wrapped))
		member.passed[name] = map[string]any{"value": value}
	}
	for _, declared := range policy.Declared.All() {
		if member.passed.get(declared.Name) == nil {
			member.given[declared.Name] = declared.Default
		}
	}
	return member
}

// deployment surveys a policy's deployment as the nested one that it amounts to.
func (f *surveyor) deployment(details object, scope *templateScope, at string) {
	deployment := details.object("deployment")
	properties, to := deployment.object("properties"), scope.destination
	to.group = cmp.Or(f.places.sketch(scope, details.get("resourceGroupName")), to.group)
	if level := f.places.sketch(scope, details.get("deploymentScope")); level != "" && !strings.EqualFold(level, "resourceGroup") {
		to.group = ""
	}
	to = f.places.follow(scope, to, deployment, properties, true, at)
	f.places.place(to.id())
	f.ids.inResource(scope, deployment, true, at)
	if template := properties.object("template"); template != nil {
		f.walk(template, at+"/properties/template", scope.inner(properties, to), to, true)
	} else {
		f.Hidden = append(f.Hidden, at)
	}
}

// SurveyValue looks at one value of a policy's parameter.
func SurveyValue(name string, value json.RawMessage) Survey {
	f := newSurveyor(Target{}, unknown)
	f.ids.inMember(name, value)
	return f.sorted()
}
