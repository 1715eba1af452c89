package azuresim

import (
	"encoding/json"
	"net/http"
	"slices"
	"strings"
)

type roleDefinition struct {
	envelope
	Properties roleDefinitionProperties `json:"properties"`
}

type roleDefinitionProperties struct {
	RoleName         string       `json:"roleName"`
	Type             string       `json:"type"`
	Description      *string      `json:"description"`
	AssignableScopes []string     `json:"assignableScopes"`
	Permissions      []permission `json:"permissions"`
	CreatedOn        *string      `json:"createdOn"`
	UpdatedOn        *string      `json:"updatedOn"`
	CreatedBy        *string      `json:"createdBy"`
	UpdatedBy        *string      `json:"updatedBy"`
}

// role finds a built-in role, or a custom one of the site's tenant.
func (w *world) role(at site, guid string) *object {
	if builtIn := w.catalog.role(guid); builtIn != nil {
		return builtIn
	}
	return at.tenant.customRoles[strings.ToLower(guid)]
}

// assignableAt reports whether a role may be assigned at a scope of the site.
func assignableAt(role *object, at site, scope string) bool {
	scopes := view[roleDefinition](role).Properties.AssignableScopes
	return len(scopes) == 0 || slices.ContainsFunc(scopes, func(assignable string) bool { return at.covers(keyOf(assignable), scope) })
}

// showRole gives a role the prefix of the subscription that it is read from.
func (c *call) showRole(o *object) json.RawMessage {
	role := *view[roleDefinition](o)
	role.envelope = envelopeOf(resourceID(c.subscriptionID(), typeRoleDefinition, o.name), typeRoleDefinition)
	return encode(role)
}

// showsRole reports whether a custom role can be assigned at, above or under the call's scope.
func (c *call) showsRole(o *object) bool {
	under := func(assignable string) bool {
		return c.world.contains(c.at.tenant, c.scopeKey(), parsePath(assignable))
	}
	return assignableAt(o, c.at, c.scopeKey()) || slices.ContainsFunc(view[roleDefinition](o).Properties.AssignableScopes, under)
}

func getRoleDefinition(c *call) *reply {
	if o := c.world.role(c.at, c.name); o != nil && c.showsRole(o) {
		return &reply{status: http.StatusOK, body: c.showRole(o)}
	}
	return missingRole(http.StatusNotFound, c.name)
}

func missingRole(status int, guid string) *reply {
	return failure(status, "RoleDefinitionDoesNotExist", "The specified role definition with ID '%s' does not exist.", guid)
}

func listRoleDefinitions(c *call) *reply {
	f, refusal := c.filter("roleName", "type", "atScopeAndBelow")
	if refusal != nil {
		return refusal
	}
	roles := slices.Clone(c.world.catalog.ofType(typeRoleDefinition))
	for _, o := range c.at.tenant.customRoles {
		if assignableAt(o, c.at, c.scopeKey()) || f.has("atScopeAndBelow") && c.showsRole(o) {
			roles = append(roles, o)
		}
	}
	roles = slices.DeleteFunc(roles, func(o *object) bool {
		role := view[roleDefinition](o).Properties
		return !f.allows("roleName", role.RoleName) || !f.allows("type", role.Type)
	})
	return c.list(roles, 10*largestPage, c.showRole)
}

func putRoleDefinition(c *call) *reply {
	var sent roleDefinition
	if refusal := c.read(&sent); refusal != nil {
		return refusal
	}
	role := &sent.Properties
	if refusal := c.checkCustomRole(role); refusal != nil {
		return refusal
	}
	for i, block := range role.Permissions {
		role.Permissions[i] = block.complete()
	}
	now := c.world.timestamp()
	role.Type, role.CreatedOn, role.UpdatedOn = "CustomRole", &now, &now
	role.CreatedBy, role.UpdatedBy = &c.caller.principal, &c.caller.principal
	if old := c.world.role(c.at, c.name); old != nil {
		c.removeRole(old)
	}
	sent.envelope = envelopeOf(resourceID(c.subscriptionID(), typeRoleDefinition, c.name), typeRoleDefinition)
	c.world.put(c.at, newObject(sent.ID, sent))
	role.CreatedBy = nil
	return answer(http.StatusCreated, sent)
}

func (c *call) checkCustomRole(role *roleDefinitionProperties) *reply {
	switch {
	case !isGUID(c.name) || c.world.catalog.role(c.name) != nil:
		return invalid("InvalidRoleDefinitionId", "'%s' is not a GUID that a custom role can have.", c.name)
	case role.RoleName == "" || longerThan(role.RoleName, 512):
		return invalid("InvalidRoleDefinitionName", "A role's name has 1 to 512 characters.")
	case len(role.AssignableScopes) == 0:
		return invalid("MissingAssignableScopes", "A role needs at least one assignable scope.")
	}
	for _, scope := range role.AssignableScopes {
		if refusal := c.requireLinked(c.action(), parsePath(scope)); refusal != nil {
			return refusal
		}
	}
	for guid, other := range c.at.tenant.customRoles {
		if !strings.EqualFold(guid, c.name) && strings.EqualFold(view[roleDefinition](other).Properties.RoleName, role.RoleName) {
			return failure(http.StatusConflict, "RoleDefinitionWithSameNameExists", "The directory already has a role named '%s'.", role.RoleName)
		}
	}
	return nil
}

func deleteRoleDefinition(c *call) *reply {
	o := c.world.role(c.at, c.name)
	if o == nil {
		return &reply{status: http.StatusNoContent}
	}
	if c.world.catalog.role(c.name) != nil {
		return invalid("InvalidRoleDefinitionId", "A built-in role cannot be deleted.")
	}
	for _, grant := range c.at.tenant.grantNames {
		if strings.EqualFold(view[roleAssignment](grant).role(), c.name) {
			return failure(http.StatusConflict, "RoleDefinitionHasAssignments", "Role assignments still use the role '%s'.", c.name)
		}
	}
	c.removeRole(o)
	return &reply{status: http.StatusOK, body: c.showRole(o)}
}

// removeRole deletes a custom role from wherever in the tenant it was written.
func (c *call) removeRole(o *object) {
	at, _ := c.world.locate(c.at.tenant, o.path)
	c.world.remove(at, o)
}
