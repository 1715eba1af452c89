package azure

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/google/uuid"

	"github.com/tenantry/tenantry/internal/armid"
	"github.com/tenantry/tenantry/internal/governance"
)

// The built-in roles that have rules of their own.
var Owner = uuid.MustParse("8e3af657-a8ff-443c-a75c-2fe8c4bcb635")

// Role is the digest of a role definition.
type Role struct {
	ID                  uuid.UUID
	Name                string
	BuiltIn, Deprecated bool
	AssignableScopes    []armid.Scope

	permissions  []permission
	grantsAccess bool
	undelegable  string
}

// permission is one block of a role, in lower case. Its exceptions do not bind other blocks.
type permission struct{ actions, notActions []string }

// accessActions each give somebody access, or take away what keeps them out.
var accessActions = []string{
	"microsoft.authorization/roleassignments/write",
	"microsoft.authorization/roledefinitions/write",
	"microsoft.authorization/roleassignmentschedulerequests/write",
	"microsoft.authorization/roleeligibilityschedulerequests/write",
	"microsoft.authorization/rolemanagementpolicies/write",
	"microsoft.authorization/elevateaccess/action",
	"microsoft.authorization/denyassignments/write",
	"microsoft.authorization/denyassignments/delete",
	"microsoft.authorization/classicadministrators/write",
}

// delegationActions give access only together with the right to write role
// assignments. Contributor has them through its "*" and cannot use them, so
// they count only for a role that names their provider.
var delegationActions = []string{
	"microsoft.managedservices/registrationassignments/write",
	"microsoft.managedservices/registrationdefinitions/write",
}

// barredFromLighthouse are matched to the letter: Contributor's "*" covers them all and is allowed.
var barredFromLighthouse = func() map[string]bool {
	barred := map[string]bool{"microsoft.authorization/*": true}
	for _, typ := range []string{"*", "roleassignments", "roledefinitions", "classicadministrators", "locks", "denyassignments"} {
		barred["microsoft.authorization/"+typ+"/write"] = true
		barred["microsoft.authorization/"+typ+"/delete"] = true
	}
	return barred
}()

// ParseRole digests a role definition as ARM returns it.
func ParseRole(object json.RawMessage) (*Role, error) {
	var definition struct {
		Name       uuid.UUID
		Properties struct {
			RoleName, Type, Description string
			AssignableScopes            []string
			Permissions                 []struct{ Actions, NotActions, DataActions, NotDataActions []string }
		}
	}
	if err := json.Unmarshal(object, &definition); err != nil {
		return nil, fmt.Errorf("a role definition is malformed: %w", err)
	}
	p := definition.Properties
	role := &Role{
		ID: definition.Name, Name: clean(p.RoleName), BuiltIn: strings.EqualFold(p.Type, "BuiltInRole"),
		// ARM has no field for it.
		Deprecated: strings.Contains(strings.ToLower(p.RoleName), "deprecated") ||
			strings.HasPrefix(strings.ToLower(strings.TrimLeft(p.Description, "[( ")), "deprecated"),
	}
	for _, text := range p.AssignableScopes {
		// No request can name a scope that the grammar refuses.
		if scope, err := armid.ParseScope(text); err == nil {
			role.AssignableScopes = append(role.AssignableScopes, scope)
		}
	}
	var actions []string
	hasData := false
	for _, block := range p.Permissions {
		role.permissions = append(role.permissions, permission{folded(block.Actions), folded(block.NotActions)})
		actions = append(actions, block.Actions...)
		hasData = hasData || len(block.DataActions)+len(block.NotDataActions) > 0
	}
	namesLighthouse := slices.ContainsFunc(actions, func(action string) bool { return strings.HasPrefix(fold(action), "microsoft.managedservices/") })
	role.grantsAccess = slices.ContainsFunc(accessActions, role.Allows) || namesLighthouse && slices.ContainsFunc(delegationActions, role.Allows)
	role.undelegable = role.whyUndelegable(actions, hasData)
	return role, nil
}

func (r *Role) whyUndelegable(actions []string, hasData bool) string {
	switch {
	case !r.BuiltIn:
		return "it is a custom role"
	case r.Deprecated:
		return "it is deprecated"
	case r.ID == Owner:
		return "it is the Owner role"
	case r.ID == governance.UserAccessAdministrator:
		return "it can grant any role, unless delegatedRoleDefinitionIds limits it"
	case hasData:
		return "it has data actions"
	}
	for _, action := range actions {
		if barredFromLighthouse[fold(action)] {
			return "it has the action " + action
		}
	}
	return ""
}

// Allows reports whether the role permits an action of the control plane, under whatever condition.
func (r *Role) Allows(action string) bool {
	action = fold(action)
	covers := func(pattern string) bool { return matchesWildcards(pattern, action) }
	return slices.ContainsFunc(r.permissions, func(block permission) bool {
		return slices.ContainsFunc(block.actions, covers) && !slices.ContainsFunc(block.notActions, covers)
	})
}

// GrantsAccess reports whether, by its actions, the role lets its holder give access to others.
func (r *Role) GrantsAccess() bool { return r.grantsAccess }

// Undelegable says why Lighthouse refuses the role, in a clause that starts with "it". It is empty otherwise.
func (r *Role) Undelegable() string { return r.undelegable }

// matchesWildcards matches text against a pattern in which "*" stands for anything, slashes included.
func matchesWildcards(pattern, text string) bool {
	part, pattern, wild := strings.Cut(pattern, "*")
	text, ok := strings.CutPrefix(text, part)
	if !wild {
		return ok && text == ""
	}
	for ok {
		if part, pattern, wild = strings.Cut(pattern, "*"); !wild {
			return strings.HasSuffix(text, part)
		}
		_, text, ok = strings.Cut(text, part)
	}
	return false
}

func fold(text string) string { return strings.ToLower(strings.TrimSpace(text)) }

func folded(texts []string) []string {
	all := make([]string, len(texts))
	for i, text := range texts {
		all[i] = fold(text)
	}
	return all
}
