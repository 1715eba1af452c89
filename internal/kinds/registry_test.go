package kinds

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenantry/tenantry/internal/governance"
)

func TestEveryKindHasItsPlanningAndItsResource(t *testing.T) {
	require.Len(t, implementations, len(governance.Kinds))
	for _, kind := range governance.Kinds {
		require.NotNil(t, implementations[kind.Name].plan, kind.Name)
		if typ := kind.Resource.Type; typ != "" {
			require.NotNil(t, ResourceOf(typ), kind.Name)
			require.True(t, kind.RunsOnce || ResourceOf(typ).toSpec != nil, "%s needs toSpec, for repair, adoption and rollback", kind.Name)
		}
	}
	for typ, resource := range resources {
		require.NotNil(t, resource.Strategy, typ)
	}
}
