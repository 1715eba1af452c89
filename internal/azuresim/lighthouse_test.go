package azuresim

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func offerOf(name string, roles ...string) obj {
	var authorizations []obj
	for _, role := range roles {
		authorizations = append(authorizations, obj{"principalId": homePrincipal, "roleDefinitionId": role})
	}
	return properties("registrationDefinitionName", name, "managedByTenantId", homeTenant, "authorizations", authorizations)
}

// delegate returns the ids of the assignment and the definition.
func (c client) delegate(scope, name string, roles ...string) (string, string) {
	assignment, definition := fresh(scope, typeRegistrationAssignment), fresh(fabrikamSub, typeRegistrationDefinition)
	c.put(definition, offerOf(name, roles...)).is(201)
	c.put(assignment, properties("registrationDefinitionId", definition)).is(201)
	return assignment, definition
}

func TestADelegationGivesExactlyItsRoles(t *testing.T) {
	t.Parallel()
	s := start(t, Options{OperationTime: time.Second, Lag: time.Minute})
	home, customer := s.as("home"), s.as("fabrikam")
	assignment, definition := customer.delegate(fabrikamSub+rgApp, "offer", roleContributor)
	s.advance(time.Second)
	require.Equal(t, succeeded, customer.get(assignment).text("properties", "provisioningState"))
	home.get(fabrikamSub).fails(401, "InvalidAuthenticationTokenTenant")

	s.advance(time.Minute)
	require.Equal(t, "cccccccc-0000-4000-8000-000000000000", home.get(fabrikamSub).is(200).text("tenantId"))
	require.Equal(t, []string{"rg-app"}, home.get(fabrikamSub+"/resourcegroups").each("name"))
	home.get(fabrikamSub + vault).is(200)
	home.get(fabrikamSub+"/resourceGroups/rg-data").fails(403, "AuthorizationFailed")
	home.put(fresh(fabrikamSub+rgApp, typePolicyAssignment), tagPolicy()).fails(403, "AuthorizationFailed")
	home.delete(assignment).fails(403, "AuthorizationFailed")
	require.Equal(t, "offer", home.get(assignment+"?$expandRegistrationDefinition=true").
		text("properties", "registrationDefinition", "properties", "registrationDefinitionName"))

	customer.delete(definition).fails(400, "InvalidRegistrationDefinitionDeleteRequest")
	customer.put(definition, offerOf("offer", rolePolicyContributor)).is(200)
	home.put(fresh(fabrikamSub+rgApp, typePolicyAssignment), tagPolicy()).is(201)
}

func TestAManagerCannotWidenItsOwnDelegation(t *testing.T) {
	t.Parallel()
	home := start(t, Options{}).as("home")
	seeded := home.get(contosoSub + "/providers/" + typeRegistrationDefinition).each("id")[0]
	home.put(seeded, offerOf("wider", roleReader)).fails(403, "AuthorizationFailed")
	home.delete(seeded).fails(403, "AuthorizationFailed")
	home.put(fresh(contosoSub+rgApp, typeRegistrationAssignment), properties("registrationDefinitionId", seeded)).fails(403, "AuthorizationFailed")
	home.put(fresh(contosoSub, typeLock), properties("level", "ReadOnly")).fails(403, "AuthorizationFailed")
}

func TestPollingOnesOwnRemoval(t *testing.T) {
	t.Parallel()
	for pollable, status := range map[bool]int{false: 401, true: 200} {
		home := start(t, Options{Readings: Readings{OwnRemovalPollable: pollable}}).as("home")
		seeded := home.get(contosoSub + "/providers/" + typeRegistrationAssignment).each("id")[0]
		home.get(home.delete(seeded).is(202).header.Get("Location")).is(status)
		home.get(contosoSub).is(401)
	}
}

func TestRemovingOneOfTwoDelegationsCutsWhatTheyShare(t *testing.T) {
	t.Parallel()
	for survives, status := range map[bool]int{false: 403, true: 200} {
		s := start(t, Options{Readings: Readings{SharedAccessSurvives: survives}})
		home, customer := s.as("home"), s.as("fabrikam")
		first, _ := customer.delegate(fabrikamSub, "first", roleReader)
		second, definition := customer.delegate(fabrikamSub, "second", roleReader)
		customer.delete(first).is(202)
		home.get(fabrikamSub + vault).is(status)
		customer.put(second, properties("registrationDefinitionId", definition)).is(200)
		home.get(fabrikamSub + vault).is(200)
	}
}

func TestLighthouseRefuses(t *testing.T) {
	t.Parallel()
	s := start(t, Options{})
	customer := s.as("fabrikam")
	one := func(role string, pairs ...any) []obj {
		return []obj{with(obj{"principalId": someone, "roleDefinitionId": role}, pairs...)}
	}
	justInTime := func(duration string) []obj {
		return one(roleContributor, "justInTimeAccessPolicy", obj{"multiFactorAuthProvider": "Azure", "maximumActivationDuration": duration})
	}
	for reason, change := range map[string][]any{
		"own tenant":                  {"managedByTenantId", s.credential("fabrikam").TenantID},
		"at least one":                {"authorizations", []obj{}},
		"is not a GUID":               {"authorizations", one(roleReader, "principalId", "me")},
		"is Owner":                    {"authorizations", one(roleOwner)},
		"data actions":                {"authorizations", one(logAnalytics)},
		"not the GUID of a built-in":  {"authorizations", one(resourceID("", typeRoleDefinition, roleReader))},
		"takes delegatedRole":         {"authorizations", one(roleAccessAdministrator)},
		"restricted actions":          {"authorizations", one(roleAccessAdministrator, "delegatedRoleDefinitionIds", []string{roleAccessAdministrator})},
		"Administrator cannot be":     {"eligibleAuthorizations", one(roleAccessAdministrator)},
		"service principal cannot be": {"eligibleAuthorizations", one(roleReader, "principalId", homePrincipal)},
		"from PT30M":                  {"eligibleAuthorizations", justInTime("PT9H")},
		"same access policy":          {"eligibleAuthorizations", append(justInTime("PT1H"), justInTime("PT2H")...)},
	} {
		sent := offerOf("offer", roleReader)
		with(sent["properties"].(obj), change...)
		refused := customer.put(fresh(fabrikamSub, typeRegistrationDefinition), sent).fails(400, "InvalidRegistrationDefinitionCreateRequest")
		require.Contains(t, refused.raw, reason)
	}
	_, definition := customer.delegate(fabrikamSub, "offer", roleReader)
	for _, scope := range []string{fabrikamSub, fabrikamSub + vault} {
		customer.put(fresh(scope, typeRegistrationAssignment), properties("registrationDefinitionId", definition)).
			fails(400, "InvalidRegistrationAssignmentCreateRequest")
	}
}

func TestAnUnregisteredProviderMustBeRegistered(t *testing.T) {
	t.Parallel()
	s := start(t, Options{})
	customer, provider := s.as("fabrikam"), fabrikamSub+"/providers/Microsoft.ManagedServices"
	s.plant(obj{"id": provider, "registrationState": "NotRegistered"})
	customer.put(fresh(fabrikamSub, typeRegistrationDefinition), offerOf("offer", roleReader)).fails(409, "MissingSubscriptionRegistration")
	require.Equal(t, "Registering", customer.post(provider+"/register").is(200).text("registrationState"))
	require.Equal(t, registered, customer.get(provider).text("registrationState"))
	customer.delegate(fabrikamSub, "offer", roleReader)
}

func TestSubscriptionsFollowDelegationsAndMoves(t *testing.T) {
	t.Parallel()
	s := start(t, Options{Customers: 3, Subscriptions: 11})
	home, tailspin := s.as("home"), s.as("tailspin")
	require.Len(t, home.get("/subscriptions").each("id"), 2+2+3)
	require.Contains(t, tailspin.get("/subscriptions").each("id"), "/subscriptions/dddddddd-1111-4000-8000-000000000011")
	require.Equal(t, []string{homeTenant}, home.get("/tenants").each("tenantId"))
	require.Equal(t, []value{obj{"tenantId": homeTenant}}, field(home.get(contosoSub).body, "managedByTenants"))
	tailspin.get(contosoSub).fails(401, "InvalidAuthenticationTokenTenant")
	tailspin.get(platform).fails(403, "AuthorizationFailed")
	require.Equal(t, []value{homeTenant}, field(home.get(platform+"?$expand=ancestors").body, "properties", "details", "managementGroupAncestors"))

	require.NoError(t, s.MoveSubscription(lastSegment(contosoSub), tailspinTenant))
	require.Equal(t, tailspinTenant, home.get(contosoSub).is(200).text("tenantId"))
	require.NoError(t, s.MoveSubscription(lastSegment(contosoSub), homeTenant))
	require.Empty(t, field(home.get(contosoSub).is(200).body, "managedByTenants"))
	require.NotContains(t, tailspin.get("/subscriptions").each("id"), contosoSub)
}
