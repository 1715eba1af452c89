package armid_test

import (
	"net/url"
	"path"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenantry/tenantry/internal/armid"
)

const (
	sub   = "/subscriptions/11111111-aaaa-4111-8111-111111111111"
	group = sub + "/resourceGroups/rg"
	vault = group + "/providers/Microsoft.KeyVault/vaults/kv"
)

var forms = map[string]armid.Level{
	"/":                             armid.Root,
	"/providers/Microsoft.Capacity": armid.TenantResource,
	"/providers/Microsoft.Subscription/aliases/a":         armid.TenantResource,
	"/providers/Microsoft.Management/managementGroups/mg": armid.ManagementGroup,
	sub:                  armid.Subscription,
	group:                armid.ResourceGroup,
	vault:                armid.Resource,
	vault + "/secrets/s": armid.Resource,
	vault + "/providers/Microsoft.Insights/diagnosticSettings/d": armid.Resource,
	sub + "/providers/Microsoft.Security/pricings/p":             armid.Resource,
	// Names that are keywords elsewhere.
	sub + "/resourceGroups/providers/providers/Microsoft.Web/sites/providers": armid.Resource,
}

func scope(t testing.TB, text string) armid.Scope {
	parsed, err := armid.ParseScope(text)
	require.NoError(t, err, text)
	return parsed
}

func TestAnIDKeepsItsScopeWholeInEveryForm(t *testing.T) {
	for text, level := range forms {
		parsed := scope(t, text)
		require.Equal(t, text, parsed.String())
		require.Equal(t, level, parsed.Level(), text)
		require.Equal(t, parsed.Key(), scope(t, strings.ToUpper(text)).Key())

		id := armid.ID{Scope: parsed, Type: armid.RoleAssignment, Name: "n"}
		read, err := armid.ParseID(id.String(), armid.PolicyAssignment, armid.RoleAssignment)
		require.NoError(t, err)
		require.Equal(t, id, read)
		_, err = armid.ParseID(id.String(), armid.PolicyAssignment)
		require.ErrorContains(t, err, "policyAssignments/{name}")
	}
}

func TestContainsGoesByWholeSegments(t *testing.T) {
	require.True(t, scope(t, group).Contains(scope(t, strings.ToUpper(vault))))
	require.True(t, scope(t, "/").Contains(scope(t, sub)))
	require.False(t, scope(t, group).Contains(scope(t, group+"2")))
	require.False(t, scope(t, vault).Contains(scope(t, group)))
	require.False(t, armid.Scope{}.Contains(scope(t, sub)))
}

// Whatever is accepted must reach ARM as the very path that was checked.
func FuzzAScopeIsSafeInAURL(f *testing.F) {
	for text := range forms {
		f.Add(text)
	}
	for _, bad := range []string{group + "#b", group + "?b", group + "/..", group + "%2e", group + "\\x", group + "\x00", "//"} {
		f.Add(bad)
	}
	f.Fuzz(func(t *testing.T, text string) {
		parsed, err := armid.ParseScope(text)
		if err != nil {
			return
		}
		address, err := url.Parse("https://arm.example" + parsed.String())
		require.NoError(t, err)
		require.Equal(t, parsed.String(), path.Clean(address.Path))
		require.Empty(t, address.RawQuery+address.Fragment)
		require.Equal(t, parsed, scope(t, parsed.String()))
	})
}
