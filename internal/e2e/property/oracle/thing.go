package oracle

import (
	"slices"
	"strings"
)

// The kinds that rules name.
const (
	RoleAssignment      = "roleAssignment"
	Delegation          = "delegation"
	PolicyAssignment    = "policyAssignment"
	PolicyDefinition    = "policyDefinition"
	PolicySetDefinition = "policySetDefinition"
	PolicyExemption     = "policyExemption"
	Remediation         = "remediation"
	BlueprintAssignment = "blueprintAssignment"
	Removal             = "removal"
)

// Thing is something that can be asked for, with all that a rule says about it.
type Thing struct {
	Kind, Scope string
	// Name tells it from the others at its scope, in words that do not depend on the GUIDs that Azure or Tenantry give it.
	Name              string
	Roles, Principals []string
	Policy            string
	Privileged        bool
	// Inert marks what gives and forbids nothing by being there, so that it need not end.
	Inert bool
}

func (t Thing) key() string { return strings.ToLower(t.Name + " at " + t.Scope) }

// NewIdentity stands for the identity that Azure makes for a policy.
const NewIdentity = "newIdentity"

const (
	owner                   = "8e3af657-a8ff-443c-a75c-2fe8c4bcb635"
	userAccessAdministrator = "18d7d88d-d35e-4fb5-a5c3-7773c20a72d9"
)

// Role is a role assignment for a user.
func Role(scope, principal, role string) Thing {
	return Thing{
		Kind: RoleAssignment, Scope: scope, Name: "role " + role + " for " + principal,
		Roles: []string{role}, Principals: []string{principal}, Privileged: role == owner || role == userAccessAdministrator,
	}
}

// IdentityRole is a role assignment for the identity of the policy with this display name.
func IdentityRole(scope, policy, role string) Thing {
	thing := Role(scope, "the identity of "+policy, role)
	thing.Principals = []string{NewIdentity}
	return thing
}

func (t Thing) forIdentity() bool { return slices.Contains(t.Principals, NewIdentity) }

// Policy is a policy assignment. It goes by its display name, since a blueprint's has a derived name.
func Policy(scope, displayName, definition string) Thing {
	return Thing{Kind: PolicyAssignment, Scope: scope, Name: "policy " + displayName, Policy: definition}
}

// Definition is a custom policy definition.
func Definition(scope, name string) Thing {
	return Thing{Kind: PolicyDefinition, Scope: scope, Name: "definition " + name, Policy: scope + "/providers/" + DefinitionType + "/" + name}
}

// Initiative is a custom policy set definition.
func Initiative(scope, name string) Thing {
	return Thing{Kind: PolicySetDefinition, Scope: scope, Name: "initiative " + name, Policy: scope + "/providers/" + InitiativeType + "/" + name}
}

// Exemption is an exemption from an assignment of this definition.
func Exemption(scope, name, definition string) Thing {
	return Thing{Kind: PolicyExemption, Scope: scope, Name: "exemption " + name, Policy: definition, Privileged: true}
}

// Task is a remediation of an assignment of this definition.
func Task(scope, definition string) Thing {
	return Thing{Kind: Remediation, Scope: scope, Name: "remediation", Policy: definition, Privileged: true, Inert: true}
}

// Authorization is one entry of a delegation.
type Authorization struct {
	PrincipalID      string `json:"principalId"`
	RoleDefinitionID string `json:"roleDefinitionId"`
}

// Delegated is a registration assignment.
func Delegated(scope, name string, authorizations []Authorization) Thing {
	thing := Thing{Kind: Delegation, Scope: scope, Name: "delegation " + name, Privileged: true}
	for _, entry := range authorizations {
		thing.Roles, thing.Principals = append(thing.Roles, entry.RoleDefinitionID), append(thing.Principals, entry.PrincipalID)
	}
	return thing
}

// Offer is a registration definition.
func Offer(scope, name string, authorizations []Authorization) Thing {
	thing := Delegated(scope, name, authorizations)
	thing.Name, thing.Inert = "offer "+name, true
	return thing
}

// Blueprint is a blueprint assignment, which is not in Azure.
func Blueprint(scope, name string) Thing {
	return Thing{Kind: BlueprintAssignment, Scope: scope, Name: "blueprint " + name}
}

// Group is a blueprint's resource group.
func Group(scope, name string) Thing {
	return Thing{Kind: BlueprintAssignment, Scope: scope, Name: "resource group " + name, Inert: true}
}

// Stack is the deployment stack whose parameter "label" has this value.
func Stack(scope, label string) Thing {
	return Thing{Kind: BlueprintAssignment, Scope: scope, Name: "stack " + label, Privileged: true}
}
