package azuresim

import (
	"net/http"
	"slices"
	"strings"
)

const denyWrites = "denyWriteAndDelete"

// denySettings say what a stack keeps everyone from doing to its resources.
type denySettings struct {
	Mode               string   `json:"mode"`
	ExcludedPrincipals []string `json:"excludedPrincipals,omitzero"`
	ExcludedActions    []string `json:"excludedActions,omitzero"`
	ApplyToChildScopes bool     `json:"applyToChildScopes"`
}

func (d *denySettings) denies() bool { return d.Mode != "" && !strings.EqualFold(d.Mode, "none") }

// complete checks the settings and adds the actions that ARM always excludes.
func (d *denySettings) complete() *reply {
	if !containsFold([]string{"none", "denyDelete", denyWrites}, d.Mode) || len(d.ExcludedPrincipals) > 5 || len(d.ExcludedActions) > 200 {
		return invalid("InvalidDeploymentStack",
			"denySettings.mode is none, denyDelete or denyWriteAndDelete, excluding at most 5 principals and 200 actions.")
	}
	exclude := func(action string) {
		if !containsFold(d.ExcludedActions, action) {
			d.ExcludedActions = append(d.ExcludedActions, action)
		}
	}
	if strings.EqualFold(d.Mode, denyWrites) {
		exclude("*/read")
	}
	if d.denies() {
		exclude(typeLock + "/delete")
	}
	return nil
}

func (d *denySettings) binds(c *call) bool {
	return d.denies() && (c.class() == deletes || strings.EqualFold(d.Mode, denyWrites)) &&
		!containsFold(d.ExcludedPrincipals, c.caller.principal) && !permission{Actions: d.ExcludedActions}.allows(c.action())
}

// checkDeny refuses a change to what a stack protects, whatever the caller's roles.
func (c *call) checkDeny() *reply {
	assignment := c.is(typeRoleAssignment) || c.is(typePolicyAssignment)
	if c.class() == reads || assignment && !c.world.opts.Readings.DenyCoversAssignments {
		return nil
	}
	for _, s := range c.at.shelves() {
		for _, o := range s.ofType(typeStack) {
			p := view[stack](o).Properties
			protects := func(r stackResource) bool {
				key := strings.ToLower(r.ID)
				return c.key == key || p.DenySettings.ApplyToChildScopes && within(c.key, key)
			}
			if p.DenySettings.binds(c) && slices.ContainsFunc(p.Resources, protects) {
				return failure(http.StatusForbidden, "DenyAssignmentAuthorizationFailed",
					"The action '%s' on '%s' is denied by the deny assignment of the stack '%s'.", c.action(), c.id, o.id)
			}
		}
	}
	return nil
}
