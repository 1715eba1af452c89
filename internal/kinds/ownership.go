package kinds

import (
	"encoding/json"

	"github.com/google/uuid"

	"github.com/tenantry/tenantry/internal/armid"
	"github.com/tenantry/tenantry/internal/governance"
)

// Recognises reports whether an object bears this installation's mark, or the name
// that it would give it. Unlike Made, it needs no record of what was wanted.
func (p *Planner) Recognises(id armid.ID, object json.RawMessage) bool {
	return p.Made(&governance.Object{Resource: id.Type, Name: p.OwnID(id, object).Name}, object)
}

// OwnID returns the id that a step would give the thing that a listed object stands for, whatever name that has.
func (p *Planner) OwnID(id armid.ID, object json.RawMessage) armid.ID {
	switch strategy := ResourceOf(id.Type).Strategy.(type) {
	case derivedName:
		id.Name = strategy.name(p, id.Scope, object)
	case delegatedScope:
		return p.delegationID(id.Scope, offerIn(object).Name)
	}
	return id
}

// grantName returns the name that this installation gives to a role assignment
// with the principal and role of this one. It is the same for all that are one thing.
func grantName(p *Planner, scope armid.Scope, object json.RawMessage) string {
	listed := open[grant](object).Properties
	// What does not parse is zero, which no grant of ours has.
	principal, _ := armid.ParseGUID(listed.PrincipalID)
	role, _, _ := armid.ParseRole(listed.RoleDefinitionID)
	step := governance.Step{Object: governance.Object{Scope: scope, Roles: []uuid.UUID{role}}}
	p.nameGrant(&step, principal)
	return step.Name
}
