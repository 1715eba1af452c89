package kinds

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/google/uuid"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/armid"
	"github.com/tenantry/tenantry/internal/azure"
	"github.com/tenantry/tenantry/internal/blueprint"
	"github.com/tenantry/tenantry/internal/governance"
)

const grantAction = string(armid.RoleAssignment) + "/write"

// addRoles adds a grant for each principal of a role artifact.
func (b *assigning) addRoles(n *blueprint.Node, scope armid.Scope, part governance.Step) {
	const field = "/parameters/principalIds" // which attribute follows to the parameter that gave them
	known, late, err := n.Grantees()
	if err != nil {
		b.fault(field, blueprint.CodeInvalidPrincipal, "%v.", err)
		return
	}
	b.sources[n.Name] = source{Grants: []int{}}
	if len(known)+len(late) == 0 {
		b.warn("It names no principal, so it grants nothing.")
		return
	}
	seenFrom := scope
	if b.site.Groups[strings.ToLower(n.ResourceGroup)] == "" {
		seenFrom = b.subscription // a group that is yet to be made has no roles of its own
	}
	role := b.roleWithID("/version", seenFrom, n.RoleDefinitionID)
	if role == nil {
		return
	}
	if b.Tenant.Lighthouse() {
		b.refuseOrdinaryGrant(fmt.Sprintf("the role %s (%s)", strings.TrimSpace(role.Name), role.ID))
		return
	}
	b.grantable("/version", scope, role)
	b.need("/scope", scope, grantAction)

	var positions []int
	add := func(principal, grantee string, late []governance.LateValue) {
		step := b.grantStep(scope, role, grant{PrincipalID: principal}, grantee)
		step.Holder, step.Needs, step.Late = part.Holder, part.Needs, late
		positions = append(positions, b.addGrant(n, step))
	}
	for _, text := range known {
		principal := uuid.MustParse(text) // Bind has checked it
		if principal == uuid.Nil {
			b.fault(field, "InvalidPrincipal", "The all-zero GUID is a placeholder. Give the principal's object id.")
		}
		b.notOurselves(ownField(n, field), principal)
		add(text, "principal "+text, nil)
		if b.plan.Adopt && seenFrom.Equal(scope) {
			b.showAdopted(&b.plan.Steps[positions[len(positions)-1]])
		}
	}
	for _, deferred := range late {
		value := b.lateValue("/properties/principalId", lateInput{Node: blueprint.Node{Name: n.Name, Kind: n.Kind, DeferredPrincipals: &deferred}})
		add(placeholderFor(deferred), "a principal "+placeholderFor(deferred), []governance.LateValue{value})
		b.warn("The plan has one grant for the principal %s. If that is not exactly one principal, the step fails and grants nothing.", placeholderFor(deferred))
	}
	b.sources[n.Name] = source{Grants: positions}
}

// showAdopted names the role assignment of someone else's that a step will take over, if there is one.
func (b *assigning) showAdopted(step *governance.Step) {
	key := step.Scope.Key()
	if _, listed := b.granted[key]; !listed {
		var err error
		b.granted[key], err = b.arm.RecentList(b.ctx, azure.Query{Type: armid.RoleAssignment, Scope: step.Scope, AtScope: true}, 0)
		b.answered("/scope", err)
	}
	for _, object := range b.granted[key] {
		have := open[grant](object)
		id, _ := armid.ParseID(have.ID, armid.RoleAssignment) // what is no id is at no scope
		if id.Scope.Equal(step.Scope) && !b.Made(&step.Object, object) &&
			sameRole(have.Properties.RoleDefinitionID, step.Roles[0]) && strings.EqualFold(have.Properties.PrincipalID, step.Principals[0].String()) {
			b.warn(takesOver, have.ID)
		}
	}
}

func (b *assigning) refuseOrdinaryGrant(role string) {
	b.fault("/version", "ManagedIdentityRequired",
		"It grants %s, and through Lighthouse %s holds only for a managed identity that is named with its resource. Take the grant out, or reach the tenant directly.",
		role, grantAction)
}

// addGrant adds a role assignment unless the plan has it already, and returns its position.
func (b *assigning) addGrant(n *blueprint.Node, step governance.Step) int {
	if step.Name == "" {
		return b.add(step)
	}
	id := b.assignmentID(step.ID())
	position, planned := b.grants[id]
	if planned {
		b.done[n.ID] = append(b.done[n.ID], position)
	} else {
		position = b.add(step)
		b.grants[id] = position
	}
	return position
}

// shareGrants goes over the grants that follow a policy's step. A user-assigned identity
// serves all of the blueprint's policies, so its grants are the blueprint's, and are made once.
func (b *assigning) shareGrants(n *blueprint.Node, policy int) {
	grants := slices.Clone(b.plan.Steps[policy+1:])
	b.plan.Steps = b.plan.Steps[:policy+1]
	for _, step := range grants {
		if !step.NewIdentity {
			step.Holder = b.plan.Target
		}
		if !b.Tenant.Lighthouse() {
			b.need("/scope", step.Scope, grantAction)
		}
		b.addGrant(n, step)
	}
}

// learnUntyped takes the principal's type from ARM's object if the grant does not say it, as a
// blueprint's does not. Every grant has the outputs of a role artifact, since one may share it.
func learnUntyped(wanted *governance.Object, object json.RawMessage) api.Outputs {
	if open[grant](wanted.Body).Properties.PrincipalType == "" {
		wanted.Spec = ResourceOf(armid.RoleAssignment).Spec(wanted.Scope, wanted.Name, object)
	}
	have := open[grant](object)
	return api.Outputs{
		"roleAssignmentId": encode(have.ID), "roleDefinitionId": encode(have.Properties.RoleDefinitionID), principalOutput: encode(have.Properties.PrincipalID),
	}
}
