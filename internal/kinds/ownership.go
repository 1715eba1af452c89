package kinds

import (
	"encoding/json"

	"github.com/google/uuid"

	"github.com/tenantry/tenantry/internal/armid"
	"github.com/tenantry/tenantry/internal/azure"
	"github.com/tenantry/tenantry/internal/governance"
)

// Recognises reports whether an object bears this installation's mark, or the name
// that it would give it. Unlike Made, it needs no record of what was wanted.
func (p *Planner) Recognises(id armid.ID, object json.RawMessage) bool {
	wanted := governance.Object{Resource: id.Type}
	switch id.Type {
	case armid.RoleAssignment:
		wanted.Name = p.GrantName(id.Scope, object)
	case armid.RegistrationAssignment:
		if delegation, err := azure.ParseDelegation(object); err == nil {
			wanted.Name = p.delegationID(id.Scope, delegation.Name).Name
		}
	}
	return p.Made(&wanted, object)
}

// GrantName returns the name that this installation gives to a role assignment
// with the principal and role of this one. It is the same for all that are one thing.
func (p *Planner) GrantName(scope armid.Scope, object json.RawMessage) string {
	listed := open[grant](object).Properties
	// What does not parse is zero, which no grant of ours has.
	principal, _ := armid.ParseGUID(listed.PrincipalID)
	role, _, _ := armid.ParseRole(listed.RoleDefinitionID)
	step := governance.Step{Object: governance.Object{Scope: scope, Roles: []uuid.UUID{role}}}
	p.nameGrant(&step, principal)
	return step.Name
}
