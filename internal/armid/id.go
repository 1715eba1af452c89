package armid

import (
	"errors"
	"fmt"
	"strings"

	"github.com/google/uuid"
)

// Type is an ARM resource type, such as Microsoft.Authorization/roleAssignments.
type Type string

// The types that Tenantry reads or writes.
const (
	RoleAssignment         Type = "Microsoft.Authorization/roleAssignments"
	RoleDefinition         Type = "Microsoft.Authorization/roleDefinitions"
	PolicyAssignment       Type = "Microsoft.Authorization/policyAssignments"
	PolicyDefinition       Type = "Microsoft.Authorization/policyDefinitions"
	PolicySetDefinition    Type = "Microsoft.Authorization/policySetDefinitions"
	PolicyExemption        Type = "Microsoft.Authorization/policyExemptions"
	Remediation            Type = "Microsoft.PolicyInsights/remediations"
	RegistrationDefinition Type = "Microsoft.ManagedServices/registrationDefinitions"
	RegistrationAssignment Type = "Microsoft.ManagedServices/registrationAssignments"
	UserAssignedIdentity   Type = "Microsoft.ManagedIdentity/userAssignedIdentities"
	DeploymentStack        Type = "Microsoft.Resources/deploymentStacks"
	// These two have paths of their own: {subscription}/resourceGroups/{name}
	// and {subscription}/providers/{name}.
	ResourceGroupType Type = "Microsoft.Resources/resourceGroups"
	ResourceProvider  Type = "Microsoft.Resources/providers"
)

// ID is a resource of a known type at a scope.
type ID struct {
	Scope Scope
	Type  Type
	Name  string
}

// ParseID reads the id of a resource of one of the given types. The scope is
// everything before the last "providers" segment, kept whole.
func ParseID(text string, types ...Type) (ID, error) {
	whole, err := ParseScope(text)
	if err != nil {
		return ID{}, err
	}
	expected := make([]string, len(types))
	for i, typ := range types {
		suffix := ID{Type: typ, Name: whole.Name()}.String()
		if at := len(whole.text) - len(suffix); at >= 0 && strings.EqualFold(whole.text[at:], suffix) {
			scope, err := ParseScope(whole.text[:max(at, 1)])
			return ID{scope, typ, whole.Name()}, err
		}
		expected[i] = ID{Type: typ, Name: "{name}"}.String()
	}
	return ID{}, errors.New("it must end with " + strings.Join(expected, " or "))
}

func (id ID) String() string {
	prefix := strings.TrimSuffix(id.Scope.text, "/")
	switch id.Type {
	case ResourceGroupType:
		return prefix + "/resourceGroups/" + id.Name
	case ResourceProvider:
		return prefix + "/providers/" + id.Name
	default:
		return prefix + "/providers/" + string(id.Type) + "/" + id.Name
	}
}

// Key is the same for all spellings of one id.
func (id ID) Key() string { return strings.ToLower(id.String()) }

// ParseGUID reads a GUID with its dashes, in any letter case.
func ParseGUID(text string) (uuid.UUID, error) {
	text = strings.TrimSpace(text)
	id, err := uuid.Parse(text)
	if err != nil || len(text) != 36 {
		return uuid.Nil, fmt.Errorf("%q is not a GUID", text)
	}
	return id, nil
}

// ParseRole reads a role definition's GUID or full id. ARM rewrites the prefix
// freely, so only the GUID identifies the role; the scope is Root for a bare GUID.
func ParseRole(text string) (uuid.UUID, Scope, error) {
	if !strings.Contains(text, "/") {
		role, err := ParseGUID(text)
		return role, Scope{text: "/", level: Root}, err
	}
	id, err := ParseID(text, RoleDefinition)
	if err != nil {
		return uuid.Nil, Scope{}, err
	}
	role, err := ParseGUID(id.Name)
	return role, id.Scope, err
}

// RoleID returns a role's id as ARM spells it for use at scope.
func RoleID(scope Scope, role uuid.UUID) string {
	id := ID{Type: RoleDefinition, Name: role.String()}
	if subscription, ok := scope.Subscription(); ok {
		id.Scope = SubscriptionScope(subscription)
	}
	return id.String()
}
