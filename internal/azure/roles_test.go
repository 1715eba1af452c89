package azure

import (
	"net/http"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/tenantry/tenantry/internal/armid"
	"github.com/tenantry/tenantry/internal/azuresim"
	"github.com/tenantry/tenantry/internal/governance"
	"github.com/tenantry/tenantry/internal/testing/shared"
)

func TestRolesAreJudgedByTheirActions(t *testing.T) {
	t.Parallel()
	for _, row := range []struct {
		permissions  string
		grantsAccess bool
		undelegable  string
	}{
		{`{"actions":["*/read"]}`, false, ""},
		{`{"actions":["*"]}`, true, ""},
		{`{"actions":["*/WRITE"]}`, true, ""},
		{`{"actions":["*"],"notActions":["Microsoft.Authorization/*/Delete","Microsoft.Authorization/*/Write","Microsoft.Authorization/elevateAccess/Action"]}`, false, ""},
		{`{"actions":["*"],"notActions":["Microsoft.Authorization/*/Delete","Microsoft.Authorization/*/Write"]}`, true, ""},
		{`{"actions":["*"],"notActions":["Microsoft.Authorization/*"]},{"actions":["Microsoft.Authorization/role*"]}`, true, ""},
		{`{"actions":["Microsoft.Authorization/roleAssignmentScheduleRequests/*"]}`, true, ""},
		{`{"actions":["Microsoft.ManagedServices/*"]}`, true, ""},
		{`{"actions":["Microsoft.ManagedServices/registrationAssignments/delete"]}`, false, ""},
		{`{"actions":["Microsoft.Authorization/roleAssignments/Write"]}`, true, "it has the action Microsoft.Authorization/roleAssignments/Write"},
		{`{"actions":["Microsoft.Authorization/locks/delete"]}`, false, "it has the action Microsoft.Authorization/locks/delete"},
		{`{"dataActions":["*"]}`, false, "it has data actions"},
		{`{"notDataActions":["*"]}`, false, "it has data actions"},
	} {
		role, err := ParseRole(jsonf(`{"name":%q,"properties":{"type":"BuiltInRole","permissions":[%s]}}`, uuid.New(), row.permissions))
		require.NoError(t, err)
		require.Equal(t, []any{row.grantsAccess, row.undelegable}, []any{role.GrantsAccess(), role.Undelegable()}, row.permissions)
	}
}

func TestWildcardsAgreeWithARegularExpression(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) {
		pattern, text := rapid.StringMatching(`[ab/*]{0,6}`).Draw(t, "pattern"), rapid.StringMatching(`[ab/]{0,6}`).Draw(t, "text")
		require.Equal(t, regexp.MustCompile("^"+strings.ReplaceAll(pattern, "*", ".*")+"$").MatchString(text), matchesWildcards(pattern, text))
	})
}

func TestBuiltInRolesComeFromOneListForAllTenants(t *testing.T) {
	t.Parallel()
	w := sandbox(t)
	together(t, 30, func(i int) error {
		_, err := w.client([]string{"home", "contoso", "tailspin"}[i%3]).Role(t.Context(), scopeOf(homeSub), reader)
		return err
	})
	named, err := w.client("contoso").RolesNamed(t.Context(), scopeOf(contosoSub), " rEADER ")
	require.NoError(t, err)
	require.Equal(t, reader, named[0].ID)
	for id, want := range map[uuid.UUID][2]bool{Owner: {true, true}, governance.UserAccessAdministrator: {true, true}, contributor: {}, governance.RegistrationDeleteRole: {}} {
		role, err := w.client("woodgrove").BuiltInRole(t.Context(), id)
		require.NoError(t, err)
		require.Equal(t, want, [2]bool{role.GrantsAccess(), role.Undelegable() != ""}, role.Name)
	}
	require.Len(t, w.Calls(), 1)
}

func TestOneTenantsFailureIsNotAnothers(t *testing.T) {
	t.Parallel()
	w := sandbox(t)
	_, err := w.client("home").Principal(t.Context())
	require.NoError(t, err)
	w.AddFault(azuresim.Fault{Status: http.StatusTooManyRequests, DelayMs: 300})
	first := make(chan error)
	go func() {
		_, err := w.client("tailspin").BuiltInRole(t.Context(), reader)
		first <- err
	}()
	require.Eventually(t, func() bool { return len(w.Calls()) == 1 }, time.Minute, time.Millisecond)
	_, err = w.client("home").BuiltInRole(t.Context(), reader)
	require.NoError(t, err)
	require.Equal(t, Throttled, failed(t, <-first).Cause)
}

func TestCustomRolesStayInTheirTenant(t *testing.T) {
	t.Parallel()
	w := sandbox(t)
	client, ctx, id := w.client("tailspin"), t.Context(), uuid.New()
	group := scopeOf(tailspinSub + "/resourceGroups/rg-app")
	define := func(action string) {
		_, err := client.Put(ctx, refOf(tailspinSub, armid.RoleDefinition, id.String()),
			jsonf(`{"properties":{"roleName":"Ops' own","assignableScopes":[%q],"permissions":[{"actions":[%q]}]}}`, group, action))
		require.NoError(t, err)
	}
	role := func(client *Client, scope armid.Scope) *Role {
		role, err := client.Role(ctx, scope, id)
		require.NoError(t, err)
		return role
	}
	require.Nil(t, role(client, group))
	define("*/read")
	require.Equal(t, []armid.Scope{group}, role(client, group).AssignableScopes)
	w.ClearCalls()
	require.Equal(t, "it is a custom role", role(client, group).Undelegable())
	require.Empty(t, w.Calls())
	define("*")
	require.True(t, role(client, group).GrantsAccess(), "a write drops what was cached")
	named, err := client.RolesNamed(ctx, group, "ops' OWN")
	require.NoError(t, err)
	require.Len(t, named, 1)

	require.Nil(t, role(w.client("home"), scopeOf(homeSub)))
	_, err = w.client("home").Role(ctx, group, id)
	require.Equal(t, AuthorizationLag, failed(t, err).Cause, "it must ask ARM, not the cache")
	_, err = w.client("contoso").Role(ctx, scopeOf("/"), id)
	require.Equal(t, CodeWrongTenant, failed(t, err).Code)
}

func TestAzuresOwnRoles(t *testing.T) {
	t.Parallel()
	w := newWorld(t, azuresim.Options{CatalogDir: shared.Path(t, "corpus", "builtin")}, Options{})
	catalog, err := w.client("home").roleCatalog(t.Context())
	require.NoError(t, err)
	require.Len(t, catalog.byID, 928)
	require.Len(t, w.Calls(), 1)
	deprecated := 0
	for _, role := range catalog.byID {
		require.Contains(t, catalog.byName[nameKey(role.Name+" ")], role)
		if role.Deprecated {
			deprecated++
		}
	}
	require.Equal(t, 5, deprecated)
	require.False(t, catalog.byID[contributor].GrantsAccess())
	require.Empty(t, catalog.byID[contributor].Undelegable())
	require.Equal(t, "it has data actions", catalog.byName["log analytics contributor"][0].Undelegable())
	require.True(t, catalog.byName["role based access control administrator"][0].GrantsAccess())
}
