package azuresim

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// identityGrant assigns a policy in contoso and returns a grant to its identity.
func (c client) identityGrant(role string) obj {
	assigned := c.put(fresh(contosoSub, typePolicyAssignment), tagPolicy()).is(201)
	return grantOf(assigned.text("identity", "principalId"), role,
		"principalType", servicePrincipal, "delegatedManagedIdentityResourceId", assigned.text("id"))
}

func TestRoleAssignmentRefusals(t *testing.T) {
	t.Parallel()
	s := start(t, Options{RoleAssignmentLimit: 3})
	tailspin, id := s.as("tailspin"), fresh(tailspinSub, typeRoleAssignment)
	tailspin.put(id, grantOf(someone, roleReader)).is(201)
	for _, tc := range []struct {
		id     string
		body   obj
		status int
		code   string
	}{
		{id, grantOf(someone, roleContributor), 400, "RoleAssignmentUpdateNotPermitted"},
		{strings.Replace(id, "000000000001", "000000000002", 1), grantOf(someone, roleReader), 400, "RoleAssignmentUpdateNotPermitted"},
		{fresh(strings.ToUpper(tailspinSub), typeRoleAssignment), grantOf(someone, roleReader), 409, "RoleAssignmentExists"},
		{id + "x", grantOf(someone, roleReader), 400, "InvalidRoleAssignmentId"},
		{id, grantOf(someone, someone), 400, "RoleDefinitionDoesNotExist"},
		{id, grantOf(users[3].ObjectID, roleReader, "principalType", "Group"), 400, "UnmatchedPrincipalType"},
		{id, grantOf(someone, roleReader, "condition", "x", "conditionVersion", "1.0"), 400, "InvalidCreateOrUpdateRoleAssignmentRequest"},
		{id, grantOf(someone, roleReader, "delegatedManagedIdentityResourceId", tailspinSub+vault), 400, "InvalidCreateRoleAssignmentRequest"},
		{fresh(tailspinSub+"/resourceGroups/none", typeRoleAssignment), grantOf(someone, roleReader), 404, "ResourceGroupNotFound"},
		{fresh(tailspinSub+vault+"x", typeRoleAssignment), grantOf(someone, roleReader), 404, "ResourceNotFound"},
		{fresh(platform, typeRoleAssignment), grantOf(someone, roleReader), 403, "AuthorizationFailed"},
		{fresh("/subscriptions/"+someone, typeRoleAssignment), grantOf(someone, roleReader), 404, "SubscriptionNotFound"},
	} {
		tailspin.put(tc.id, tc.body).fails(tc.status, tc.code)
	}
	tailspin.put(fresh(tailspinSub+rgApp, typeRoleAssignment), grantOf(someone, roleReader)).is(201)
	tailspin.put(fresh(tailspinSub+vault, typeRoleAssignment), grantOf(someone, roleReader)).fails(400, "RoleAssignmentLimitExceeded")
	tailspin.put(id, grantOf(someone, roleReader, "description", "an update needs no room")).is(201)
	tailspin.delete(resourceID(tailspinSub, typeRoleAssignment, seededName("owner", tailspinTenant, tailspinSub))).
		fails(412, "CannotDeleteLastRbacAdminAssignment")
}

func TestAManagerGrantsOnlyDelegatedRolesToIdentities(t *testing.T) {
	t.Parallel()
	s := start(t, Options{})
	home, id := s.as("home"), fresh(contosoSub, typeRoleAssignment)
	require.Contains(t, home.put(id, grantOf(someone, roleReader)).fails(403, "AuthorizationFailed").raw, "ABAC")
	home.put(id, home.identityGrant(logAnalytics)).fails(403, "AuthorizationFailed")
	impostor := home.identityGrant(roleReader)
	with(impostor["properties"].(obj), "principalId", someone)
	home.put(id, impostor).fails(400, "InvalidCreateRoleAssignmentRequest")

	foreign, own := resourceID(homeSub+rgApp, typeUserIdentity, "id"), resourceID(contosoSub+rgApp, typeUserIdentity, "id")
	s.plant(with(properties("principalId", someone), "id", foreign))
	s.plant(with(properties("principalId", someone), "id", own))
	home.put(id, grantOf(someone, roleReader, "delegatedManagedIdentityResourceId", foreign)).fails(403, "LinkedAuthorizationFailed")
	home.put(id, grantOf(someone, roleReader, "delegatedManagedIdentityResourceId", own)).is(201)
	require.Equal(t, contoso, home.get(own).text("properties", "tenantId"))
}

func TestTenantIDBothWays(t *testing.T) {
	t.Parallel()
	s := start(t, Options{})
	home, list, tenant := s.as("home"), contosoSub+"/providers/"+typeRoleAssignment, "?tenantId="+contoso
	across, theirs := fresh(contosoSub, typeRoleAssignment), fresh(contosoSub, typeRoleAssignment)
	home.put(across, home.identityGrant(roleReader)).is(201)
	s.plant(with(grantOf(someone, roleReader), "id", theirs))

	home.get(across).fails(404, "RoleAssignmentNotFound")
	home.delete(across).is(204)
	home.get(across + tenant).is(200)
	home.get(across + "?tenantId=" + homeTenant).is(400)
	home.get(theirs).is(200)
	home.get(theirs + tenant).is(400)
	home.delete(theirs).fails(403, "AuthorizationFailed")
	home.get(fresh(homeSub, typeRoleAssignment) + "?tenantId=" + homeTenant).is(400)
	require.Equal(t, []string{theirs}, home.get(list).each("id"))
	require.Equal(t, []string{across}, home.get(list+tenant).each("id"))
}

func TestTheOtherReadingsOfGrants(t *testing.T) {
	t.Parallel()
	home := start(t, Options{Readings: Readings{RepeatedGrantConflicts: true, TenantIDOptional: true, KnownPrincipalsOnly: true}}).as("home")
	id, grant := fresh(contosoSub, typeRoleAssignment), home.identityGrant(roleReader)
	home.put(id, grant).is(201)
	home.put(id, grant).fails(409, "RoleAssignmentExists")
	require.Equal(t, []string{id}, home.get(contosoSub+"/providers/"+typeRoleAssignment).each("id"))
	home.delete(id).is(200)
	home.put(fresh(homeSub, typeRoleAssignment), grantOf(someone, roleReader, "principalType", "User")).fails(400, "PrincipalNotFound")
}

func TestListsReachUpAndDown(t *testing.T) {
	t.Parallel()
	home := start(t, Options{}).as("home")
	for _, scope := range []string{"", platform, homeSub, homeSub + rgApp, homeSub + vault, homeSub + "/resourceGroups/rg-data"} {
		home.put(fresh(scope, typeRoleAssignment), grantOf(someone, roleReader)).is(201)
	}
	scopes := func(scope, filter string) []string {
		return home.get(scope+"/providers/"+typeRoleAssignment+"?$filter="+filter).each("properties", "scope")
	}
	require.ElementsMatch(t, []string{"/", platform, homeSub, homeSub + rgApp}, scopes(homeSub+rgApp, "atScope() and assignedTo('"+someone+"')"))
	require.ElementsMatch(t, []string{"/", platform, homeSub, homeSub + rgApp, homeSub + vault}, scopes(homeSub+rgApp, "principalId eq '"+someone+"'"))
	require.Len(t, scopes(platform, "principalId eq '"+someone+"'"), 6)
	home.get(homeSub+"/providers/"+typeRoleAssignment+"?$filter=nonsense").fails(400, "UnsupportedQuery")
}

func TestReadsLagBehindWrites(t *testing.T) {
	t.Parallel()
	s := start(t, Options{Lag: time.Minute})
	home, id := s.as("home"), fresh(contosoSub, typeRoleAssignment)
	grant, read := home.identityGrant(roleReader), id+"?tenantId="+contoso
	home.put(id, grant).fails(403, "LinkedAuthorizationFailed")
	s.advance(time.Minute)
	home.put(id, grant).is(201)
	home.get(read).is(404)
	s.advance(time.Minute)
	home.delete(read).is(200)
	home.get(read).is(200)
	require.Equal(t, []string{id}, home.get(contosoSub+"/providers/"+typeRoleAssignment+"?tenantId="+contoso).each("id"))
	s.advance(time.Minute)
	home.get(read).is(404)
}

func TestCustomRolesStayInTheirTenantAndScopes(t *testing.T) {
	t.Parallel()
	s := start(t, Options{})
	home, role := s.as("home"), fresh(homeSub, typeRoleDefinition)
	home.put(role, properties("roleName", "Custom", "assignableScopes", []string{homeSub + rgApp})).is(201)
	grant := grantOf(someone, lastSegment(role))
	home.put(fresh(homeSub, typeRoleAssignment), grant).fails(400, "RoleDefinitionDoesNotExist")
	s.as("tailspin").get(resourceID(tailspinSub, typeRoleDefinition, lastSegment(role))).is(404)
	home.put(fresh(homeSub+vault, typeRoleAssignment), grant).is(201)
	home.delete(role).fails(409, "RoleDefinitionHasAssignments")
}

func TestLocks(t *testing.T) {
	t.Parallel()
	s := start(t, Options{Readings: Readings{LocksSpareManagers: true}})
	home, id, lock := s.as("home"), fresh(homeSub+vault, typeRoleAssignment), fresh(homeSub+rgApp, typeLock)
	s.plant(with(properties("level", "CanNotDelete"), "id", lock))
	home.put(id, grantOf(someone, roleReader)).is(201)
	home.delete(id).fails(409, "ScopeLocked")
	s.plant(with(properties("level", "ReadOnly"), "id", lock))
	home.put(id, grantOf(someone, roleReader)).fails(409, "ScopeLocked")
	s.Remove(lock)
	home.delete(id).is(200)

	s.plant(with(properties("level", "ReadOnly"), "id", fresh(contosoSub, typeLock)))
	home.put(fresh(contosoSub, typePolicyAssignment), tagPolicy()).is(201)
}

func TestWildcards(t *testing.T) {
	t.Parallel()
	for pattern, matches := range map[string]bool{
		"*": true, "*/read": true, "a/*": true, "a/*/read": true, "a/b/c/read": true, "*/b/*": true,
		"a/b": false, "*/write": false, "b/*": false, "a/*/b/read": false,
	} {
		require.Equal(t, matches, wildcardMatch(pattern, "a/b/c/read"), pattern)
	}
}
