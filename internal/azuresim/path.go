package azuresim

import (
	"cmp"
	"strings"

	"github.com/google/uuid"
)

// The ARM types that have behaviour of their own.
const (
	typeSubscription           = "Microsoft.Resources/subscriptions"
	typeResourceGroup          = "Microsoft.Resources/resourceGroups"
	typeProvider               = "Microsoft.Resources/providers"
	typeStack                  = "Microsoft.Resources/deploymentStacks"
	typeManagementGroup        = "Microsoft.Management/managementGroups"
	typeUserIdentity           = "Microsoft.ManagedIdentity/userAssignedIdentities"
	typeRoleAssignment         = "Microsoft.Authorization/roleAssignments"
	typeRoleDefinition         = "Microsoft.Authorization/roleDefinitions"
	typeLock                   = "Microsoft.Authorization/locks"
	typePolicyAssignment       = "Microsoft.Authorization/policyAssignments"
	typePolicyDefinition       = "Microsoft.Authorization/policyDefinitions"
	typePolicySet              = "Microsoft.Authorization/policySetDefinitions"
	typeExemption              = "Microsoft.Authorization/policyExemptions"
	typeRemediation            = "Microsoft.PolicyInsights/remediations"
	typePolicyState            = "Microsoft.PolicyInsights/policyStates"
	typeRegistrationDefinition = "Microsoft.ManagedServices/registrationDefinitions"
	typeRegistrationAssignment = "Microsoft.ManagedServices/registrationAssignments"
)

// path is an ARM id, or the address of a list or an action, which has no name.
type path struct {
	id      string // as written, with single slashes; the tenant's root is ""
	key     string // id in lower case
	scope   string // what the last provider's resource hangs from, as written
	armType string
	name    string
	// subscription is in lower case and group as written.
	subscription, group string
}

func parsePath(text string) path {
	segments := strings.FieldsFunc(text, func(r rune) bool { return r == '/' })
	join := func(n int) string {
		if n == 0 {
			return ""
		}
		return "/" + strings.Join(segments[:n], "/")
	}
	p := path{id: join(len(segments))}
	p.key = strings.ToLower(p.id)
	namespace, scopeEnd := "", 0
	for i := 0; i < len(segments); i += 2 {
		label := segments[i]
		p.name = ""
		if i+1 < len(segments) {
			p.name = segments[i+1]
		}
		switch {
		case strings.EqualFold(label, "providers"):
			namespace, p.armType, scopeEnd = p.name, typeProvider, i
		case namespace != "" && p.armType == typeProvider:
			p.armType = namespace + "/" + label
		case namespace != "":
			p.armType += "/" + label
		default:
			p.armType, scopeEnd = "Microsoft.Resources/"+label, i
			if i == 0 && p.is(typeSubscription) {
				p.subscription = strings.ToLower(p.name)
			} else if i == 2 && p.is(typeResourceGroup) {
				p.group = p.name
			}
		}
	}
	p.scope = join(scopeEnd)
	return p
}

func keyOf(id string) string { return parsePath(id).key }

func (p path) is(armType string) bool { return strings.EqualFold(p.armType, armType) }

func (p path) scopeKey() string { return strings.ToLower(p.scope) }

// shownScope is the scope as ARM prints it.
func (p path) shownScope() string { return cmp.Or(p.scope, "/") }

func (p path) namespace() string {
	namespace, _, _ := strings.Cut(p.armType, "/")
	return namespace
}

// parent is the resource that a child, a list of children or an action belongs to.
func (p path) parent() path {
	id := p.id[:max(strings.LastIndex(p.id, "/"), 0)]
	if p.name != "" {
		id = id[:max(strings.LastIndex(id, "/"), 0)]
	}
	return parsePath(id)
}

// subscriptionID is "" for a path outside any subscription.
func (p path) subscriptionID() string {
	if p.subscription == "" {
		return ""
	}
	return "/subscriptions/" + p.subscription
}

func (p path) groupPath() path { return parsePath(p.subscriptionID() + "/resourceGroups/" + p.group) }

// within reports whether key is scope or lies under it, both in lower case.
func within(key, scope string) bool {
	return strings.HasPrefix(key, scope) && (len(key) == len(scope) || key[len(scope)] == '/')
}

// resourceID names a resource of a top-level type at a scope.
func resourceID(scope, armType, name string) string {
	return scope + "/providers/" + armType + "/" + name
}

// lastSegment is the GUID of a role, however its id is written.
func lastSegment(id string) string { return strings.ToLower(id[strings.LastIndex(id, "/")+1:]) }

func isGUID(text string) bool { return len(text) == 36 && uuid.Validate(text) == nil }

func containsFold(list []string, text string) bool {
	for _, item := range list {
		if strings.EqualFold(item, text) {
			return true
		}
	}
	return false
}

// lookupFold finds a name as ARM does, without regard to case.
func lookupFold[M ~map[string]V, V any](m M, name string) (V, bool) {
	value, ok := m[name]
	if ok {
		return value, true
	}
	for key, other := range m {
		if strings.EqualFold(key, name) {
			return other, true
		}
	}
	return value, false
}
