package azuresim

import (
	"net/http"
	"strings"
)

// route is what answers one method on one ARM type.
type route struct {
	handle func(*call) *reply
	// selfAuthorizing routes show what the caller may see in place of needing an action.
	selfAuthorizing bool
}

// routes is keyed by method and type, with "/{}" after the type when the path ends in a name.
var routes = map[string]route{}

func init() {
	const one = "/{}"
	for pattern, handle := range map[string]func(*call) *reply{
		"GET " + typeSubscription:                 listSubscriptions,
		"GET " + typeSubscription + one:           getSubscription,
		"GET Microsoft.Resources/tenants":         listTenants,
		"GET " + typeManagementGroup:              listReadable,
		"GET " + typeResourceGroup:                listReadable,
		"GET Microsoft.Authorization/permissions": listPermissions,
	} {
		routes[strings.ToLower(pattern)] = route{handle: handle, selfAuthorizing: true}
	}
	for pattern, handle := range map[string]func(*call) *reply{
		"GET " + typeManagementGroup + one:  getManagementGroup,
		"GET " + typeProvider:               listProviders,
		"GET " + typeProvider + one:         getProvider,
		"GET " + typeResourceGroup + one:    getResourceGroup,
		"HEAD " + typeResourceGroup + one:   headResourceGroup,
		"PUT " + typeResourceGroup + one:    putResourceGroup,
		"DELETE " + typeResourceGroup + one: deleteResourceGroup,

		"GET " + typeLock:          listLocks,
		"GET " + typeLock + one:    getOr("LockNotFound", "lock"),
		"PUT " + typeLock + one:    putLock,
		"DELETE " + typeLock + one: deleteQuietly,

		"GET " + typeRoleDefinition:          listRoleDefinitions,
		"GET " + typeRoleDefinition + one:    getRoleDefinition,
		"PUT " + typeRoleDefinition + one:    putRoleDefinition,
		"DELETE " + typeRoleDefinition + one: deleteRoleDefinition,
		"GET " + typeRoleAssignment:          listRoleAssignments,
		"GET " + typeRoleAssignment + one:    getRoleAssignment,
		"PUT " + typeRoleAssignment + one:    putRoleAssignment,
		"DELETE " + typeRoleAssignment + one: deleteRoleAssignment,

		"GET " + typeRegistrationDefinition:          listRegistrationDefinitions,
		"GET " + typeRegistrationDefinition + one:    getOr("RegistrationDefinitionNotFound", "registration definition"),
		"PUT " + typeRegistrationDefinition + one:    putRegistrationDefinition,
		"DELETE " + typeRegistrationDefinition + one: deleteRegistrationDefinition,
		"GET " + typeRegistrationAssignment:          listRegistrationAssignments,
		"GET " + typeRegistrationAssignment + one:    getRegistrationAssignment,
		"PUT " + typeRegistrationAssignment + one:    putRegistrationAssignment,
		"DELETE " + typeRegistrationAssignment + one: deleteRegistrationAssignment,

		"GET " + typePolicyDefinition:                     listDefinitions,
		"GET " + typePolicyDefinition + one:               getDefinition,
		"PUT " + typePolicyDefinition + one:               putDefinition,
		"DELETE " + typePolicyDefinition + one:            deleteDefinition,
		"GET " + typePolicyDefinition + "/versions":       getVersions,
		"GET " + typePolicyDefinition + "/versions" + one: getVersions,
		"GET " + typePolicySet:                            listDefinitions,
		"GET " + typePolicySet + one:                      getDefinition,
		"PUT " + typePolicySet + one:                      putDefinition,
		"DELETE " + typePolicySet + one:                   deleteDefinition,
		"GET " + typePolicySet + "/versions":              getVersions,
		"GET " + typePolicySet + "/versions" + one:        getVersions,
		"GET " + typePolicyAssignment:                     listPolicyAssignments,
		"GET " + typePolicyAssignment + one:               getOr("PolicyAssignmentNotFound", "policy assignment"),
		"PUT " + typePolicyAssignment + one:               putPolicyAssignment,
		"DELETE " + typePolicyAssignment + one:            deleteAndShow,

		"GET " + typeExemption:          listExemptions,
		"GET " + typeExemption + one:    getOr("PolicyExemptionNotFound", "policy exemption"),
		"PUT " + typeExemption + one:    putExemption,
		"DELETE " + typeExemption + one: deleteQuietly,

		"GET " + typeRemediation:                         listRemediations,
		"GET " + typeRemediation + one:                   getOr("RemediationNotFound", "remediation"),
		"PUT " + typeRemediation + one:                   putRemediation,
		"DELETE " + typeRemediation + one:                deleteAndShow,
		"POST " + typeRemediation + "/cancel":            onRemediation(cancelRemediation),
		"POST " + typeRemediation + "/listDeployments":   onRemediation(listDeployments),
		"POST " + typePolicyState + "/triggerEvaluation": triggerEvaluation,
		"POST " + typeSummarize:                          summarize,

		"GET " + typeStack:                      listStacks,
		"GET " + typeStack + one:                getStack,
		"PUT " + typeStack + one:                putStack,
		"DELETE " + typeStack + one:             deleteStack,
		"POST " + typeStack + "/validate":       validateStack,
		"POST " + typeStack + "/exportTemplate": exportTemplate,

		"GET " + typeScanOperation + one:         getOperation,
		"GET " + typeStackStatus + one:           getOperation,
		"GET " + typeStackResult + one:           getOperation,
		"GET " + typeRegistrationOperation + one: getOperation,
		"GET " + typeGroupOperation + one:        getOperation,
	} {
		routes[strings.ToLower(pattern)] = route{handle: handle}
	}
}

func routeOf(c *call) route {
	pattern := c.method + " " + c.armType
	if c.name != "" {
		pattern += "/{}"
	}
	if found, ok := routes[strings.ToLower(pattern)]; ok {
		return found
	}
	switch {
	case c.method == http.MethodPost && c.is(c.namespace()+"/register") && c.subscription != "":
		return route{handle: registerProvider}
	case c.method == http.MethodGet && c.name != "":
		return route{handle: getPlain}
	case c.method == http.MethodGet:
		return route{handle: listPlain}
	}
	return route{handle: func(c *call) *reply {
		return failure(http.StatusMethodNotAllowed, "NotSimulated", "The simulator does not serve %s on '%s'.", c.method, c.armType)
	}}
}

// getOr reads an object whose provider has its own code for a missing one.
func getOr(code, noun string) func(*call) *reply {
	return func(c *call) *reply {
		if o := c.at.shelf().seen(c.path); o != nil {
			return o.reply(http.StatusOK)
		}
		return notFound(code, "The %s '%s' is not found.", noun, c.name)
	}
}

// deleteAndShow answers with what it deleted, or 204 if there was nothing.
func deleteAndShow(c *call) *reply {
	o := c.stored()
	if o == nil {
		return &reply{status: http.StatusNoContent}
	}
	c.world.erase(c.at, o)
	return o.reply(http.StatusOK)
}

// deleteQuietly is for the types whose DELETE answers with no body.
func deleteQuietly(c *call) *reply { return &reply{status: deleteAndShow(c).status} }

// getPlain reads a seeded or planted resource of any other type.
func getPlain(c *call) *reply {
	if o := c.stored(); o != nil {
		return o.reply(http.StatusOK)
	}
	return missingResource(c.path)
}

func listPlain(c *call) *reply {
	var found []*object
	for _, o := range c.at.shelf().ofType(c.armType) {
		if within(o.key, c.key) || strings.Count(c.armType, "/") == 1 && within(o.key, c.scopeKey()) {
			found = append(found, o)
		}
	}
	return c.list(found, largestPage, asStored)
}
