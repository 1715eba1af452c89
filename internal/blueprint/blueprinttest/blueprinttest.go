// Package blueprinttest makes the inputs of a blueprint assignment for tests.
package blueprinttest

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenantry/tenantry/internal/blueprint"
	"github.com/tenantry/tenantry/internal/params"
	"github.com/tenantry/tenantry/internal/params/paramstest"
	"github.com/tenantry/tenantry/internal/params/rawjson"
)

// Inputs returns what a definition leaves to its assignment: a value for each
// parameter without a default, and the names and locations of its resource groups.
func Inputs(t testing.TB, def *blueprint.Definition) (map[string]json.RawMessage, map[string]blueprint.Placement) {
	t.Helper()
	declared, err := params.ParseBlueprint(def.Properties.Parameters)
	require.NoError(t, err)
	values := paramstest.Required(declared, "")
	for i, p := range declared.All() {
		text := ""
		switch {
		case !p.Required() || len(p.AllowedValues) > 0:
		case strings.EqualFold(p.StrongType, "PrincipalId"):
			text = fmt.Sprintf("12345678-0000-4000-8000-%012d", i)
		case strings.HasSuffix(strings.ToLower(p.Name+p.StrongType), "location"):
			text = "westeurope"
		}
		if text != "" && p.Type == params.Array {
			values[p.Name] = rawjson.Encode([]string{text})
		} else if text != "" {
			values[p.Name] = rawjson.Encode(text)
		}
	}
	groups := map[string]blueprint.Placement{}
	for i, name := range slices.Sorted(maps.Keys(def.Properties.ResourceGroups)) {
		var place blueprint.Placement
		if def.Properties.ResourceGroups[name].Name == "" {
			place.Name = fmt.Sprintf("rg-blueprint-%d", i+1)
		}
		if def.Properties.ResourceGroups[name].Location == "" {
			place.Location = "westeurope"
		}
		groups[name] = place
	}
	return values, groups
}
