package azuresim

import (
	"net/http"
	"slices"
	"strings"
)

// permission is one block of a role.
type permission struct {
	Actions          []string `json:"actions"`
	NotActions       []string `json:"notActions"`
	DataActions      []string `json:"dataActions"`
	NotDataActions   []string `json:"notDataActions"`
	Condition        *string  `json:"condition,omitempty"`
	ConditionVersion *string  `json:"conditionVersion,omitempty"`
}

// complete writes the lists left out as empty ones, as ARM does.
func (p permission) complete() permission {
	for _, list := range []*[]string{&p.Actions, &p.NotActions, &p.DataActions, &p.NotDataActions} {
		*list = append([]string{}, *list...)
	}
	return p
}

func (p permission) allows(action string) bool {
	action = strings.ToLower(action)
	matches := func(pattern string) bool { return wildcardMatch(strings.ToLower(pattern), action) }
	return slices.ContainsFunc(p.Actions, matches) && !slices.ContainsFunc(p.NotActions, matches)
}

// wildcardMatch lets * stand for any text, slashes included.
func wildcardMatch(pattern, text string) bool {
	literal, pattern, wild := strings.Cut(pattern, "*")
	text, ok := strings.CutPrefix(text, literal)
	if !wild || !ok {
		return ok && text == ""
	}
	for {
		if literal, pattern, wild = strings.Cut(pattern, "*"); !wild {
			return strings.HasSuffix(text, literal)
		}
		if _, text, ok = strings.Cut(text, literal); !ok {
			return false
		}
	}
}

// right is a role that a principal holds at a scope.
type right struct {
	scope       string
	role        string
	permissions []permission
	// assignable limits a delegated User Access Administrator to these roles.
	assignable []string
}

func (r right) allows(action string) bool {
	if r.assignable != nil {
		// Through Lighthouse the role keeps its reads and its role assignments, and nothing else.
		if !strings.HasSuffix(action, "/read") && !strings.HasPrefix(strings.ToLower(action), strings.ToLower(typeRoleAssignment)) {
			return false
		}
	}
	return slices.ContainsFunc(r.permissions, func(p permission) bool { return p.allows(action) })
}

// rights lists what a principal holds on a site's shelves: by role assignments
// at home, and by delegations elsewhere.
func (w *world) rights(who caller, at site) []right {
	var rights []right
	hold := func(scope, role string, assignable []string) {
		if definition := w.role(at, role); definition != nil {
			rights = append(rights, right{scope, role, view[roleDefinition](definition).Properties.Permissions, assignable})
		}
	}
	if who.tenant == at.tenant.id {
		for _, s := range at.shelves() {
			for _, o := range s.grants[who.principal] {
				if !w.now.Before(o.effective) {
					hold(o.scopeKey(), view[roleAssignment](o).role(), nil)
				}
			}
		}
		return rights
	}
	for o, definition := range w.workingDelegations(at.sub) {
		for _, granted := range definition.Properties.Authorizations {
			pair := granted.at(o)
			if definition.manager() != who.tenant || pair.principal != who.principal || at.sub.cut[pair] {
				continue
			}
			var assignable []string
			if pair.role == roleAccessAdministrator {
				assignable = append([]string{}, granted.DelegatedRoles...)
			}
			hold(pair.scope, pair.role, assignable)
		}
	}
	return rights
}

// rightsOver lists the rights that reach a key at a site.
func (w *world) rightsOver(who caller, at site, key string) []right {
	return slices.DeleteFunc(w.rights(who, at), func(r right) bool { return !at.covers(r.scope, key) })
}

// may reports whether the caller holds an action over any id.
func (c *call) may(action string, target path) bool {
	at, ok := c.world.locate(c.world.tenants[c.caller.tenant], target)
	return ok && slices.ContainsFunc(c.world.rightsOver(c.caller, at, target.key), func(r right) bool { return r.allows(action) })
}

// action is the RBAC action that the call needs.
func (c *call) action() string {
	armType := c.armType
	if c.is(typeResourceGroup) || c.is(typeGroupOperation) {
		armType = strings.Replace(armType, "/", "/subscriptions/", 1)
	}
	switch {
	case c.class() == reads:
		return armType + "/read"
	case c.class() == deletes:
		return armType + "/delete"
	case c.method == http.MethodPost:
		return armType + "/action"
	default:
		return armType + "/write"
	}
}

func (c *call) authorizeRoute(r route) *reply {
	if r.selfAuthorizing || c.readsBuiltIns() || c.pollsOwnRemoval() {
		return nil
	}
	return c.require(c.action(), c.path)
}

func (c *call) readsBuiltIns() bool {
	builtIn := func(armType string) bool { return c.is(armType) || c.is(armType+"/versions") }
	return c.scope == "" && c.method == http.MethodGet &&
		slices.ContainsFunc([]string{typeRoleDefinition, typePolicyDefinition, typePolicySet}, builtIn)
}

func (c *call) require(action string, target path) *reply {
	if c.may(action, target) {
		return nil
	}
	return c.forbidden(action, target.id)
}

// requireLinked checks an action on a resource that the request's body names.
func (c *call) requireLinked(action string, linked path) *reply {
	if c.may(action, linked) {
		return nil
	}
	return c.linkedFailure(action, linked.id)
}

func (c *call) linkedFailure(action, id string) *reply {
	return failure(http.StatusForbidden, "LinkedAuthorizationFailed",
		"The client '%s' with object id '%s' may perform action '%s' on scope '%s', but not '%s' on the linked scope '%s', or that scope is invalid.",
		c.caller.client, c.caller.principal, c.action(), c.id, action, id).fromGateway()
}

func (c *call) forbidden(action, id string) *reply {
	return failure(http.StatusForbidden, "AuthorizationFailed",
		"The client '%s' with object id '%s' does not have authorization to perform action '%s' over scope '%s' or the scope is invalid.",
		c.caller.client, c.caller.principal, action, id).fromGateway()
}

func listPermissions(c *call) *reply {
	var permissions []permission
	for _, r := range c.world.rightsOver(c.caller, c.at, c.scopeKey()) {
		if r.assignable == nil {
			permissions = append(permissions, r.permissions...)
		} else {
			permissions = append(permissions, permission{Actions: []string{"*/read", typeRoleAssignment + "/write", typeRoleAssignment + "/delete"}}.complete())
		}
	}
	return listOf(permissions)
}

// listReadable lists the groups that the caller may read.
func listReadable(c *call) *reply {
	var found []*object
	for _, o := range c.at.shelf().ofType(c.armType) {
		if c.may(c.action(), o.path) {
			found = append(found, o)
		}
	}
	return c.list(found, largestPage, asStored)
}
