package azure

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenantry/tenantry/internal/armid"
	"github.com/tenantry/tenantry/internal/azuresim"
)

// G12
func TestNoCallGoesToASubscriptionThatWasNotFoundAtHome(t *testing.T) {
	t.Parallel()
	w := newWorld(t, azuresim.Options{}, Options{})
	client, scope := w.client("woodgrove"), scopeOf(contosoSub)
	id, _ := scope.Subscription()
	_, err := client.Home(t.Context(), scope)
	require.Equal(t, notVisible(id), failed(t, err))

	_, err = client.Delegations(t.Context(), scope, 0)
	require.Equal(t, notVisible(id), failed(t, err))
	_, err = client.Get(t.Context(), Ref{Type: armid.RoleAssignment, ID: contosoSub + "/providers/Microsoft.Authorization/roleAssignments/" + id.String()})
	require.Equal(t, notVisible(id), failed(t, err))
	for _, call := range w.Calls() {
		require.NotContains(t, call.URL, contosoSub+"/")
	}
}
