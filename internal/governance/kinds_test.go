package governance

import (
	"encoding/json"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/stretchr/testify/require"

	"github.com/tenantry/tenantry/internal/api"
)

func TestTheKindsAreThoseOfTheAPI(t *testing.T) {
	spec, err := openapi3.NewLoader().LoadFromFile("../../api/openapi.yaml")
	require.NoError(t, err)
	var enum []api.Kind
	for _, name := range spec.Components.Schemas["Kind"].Value.Enum {
		enum = append(enum, api.Kind(name.(string)))
	}
	require.Equal(t, enum, KindNames(func(*Kind) bool { return true }))

	for _, kind := range Kinds {
		for schema, wanted := range map[string]bool{"RequestInput": true, "Request": true, "Assignment": !kind.RunsOnce, "RolloutRequest": !kind.RunsOnce} {
			_, has := spec.Components.Schemas[schema].Value.Properties[string(kind.Name)]
			require.Equal(t, wanted, has, "whether %s has the field %s", schema, kind.Name)
		}
		require.NotZero(t, kind.Rank, kind.Name)
		require.Equal(t, kind.Resource.Type == "", kind.Resource.APIVersion == "", kind.Name)
		require.Equal(t, kind.Resource.Limit == 0, kind.Resource.Plural == "", kind.Name)
	}
}

func TestEveryDeclaredFieldExists(t *testing.T) {
	for _, kind := range Kinds {
		paths := slices.Clone(kind.IDs)
		if kind.Overridable {
			paths = append(paths, "parameters")
		}
		for _, path := range paths {
			typ := kind.ContentType()
			for name := range strings.SplitSeq(path, ".") {
				field := fieldNamed(reflect.New(typ).Elem(), name)
				require.True(t, field.IsValid(), "%s has no %s", kind.Name, path)
				for typ = field.Type(); typ.Kind() == reflect.Pointer || typ.Kind() == reflect.Slice; {
					typ = typ.Elem()
				}
			}
			require.Contains(t, []reflect.Kind{reflect.String, reflect.Map}, typ.Kind(), "%s.%s holds no text", kind.Name, path)
		}
	}
}

func TestWhatIsNotDeclaredIsPrivileged(t *testing.T) {
	require.NotEmpty(t, KindOf("notDeclared").PrivilegeOfStep(""))
	require.Empty(t, KindOf(api.KindRoleAssignment).PrivilegeOfStep(""))
}

func TestEditingIDsLeavesTheOriginalAndOtherTextAlone(t *testing.T) {
	const text = `{"policyAssignment": {"scope": "X", "description": "X", "notScopes": ["X"], "identityRoles": [],
		"parameters": {"p": ["X"]}, "identity": {"type": "UserAssigned", "userAssignedIdentities": {"X": {}}}}}`
	var original api.RolloutRequest
	require.NoError(t, json.Unmarshal([]byte(text), &original))
	var input api.RequestInput
	CopyKinds(&input, &original)
	KindOf(api.KindPolicyAssignment).EditIDs(&input, func(id string) string { return strings.ReplaceAll(id, "X", "Y") })

	kept, err := json.Marshal(original)
	require.NoError(t, err)
	require.JSONEq(t, text, string(kept))
	edited, err := json.Marshal(api.RolloutRequest{PolicyAssignment: input.PolicyAssignment})
	require.NoError(t, err)
	require.JSONEq(t, strings.Replace(strings.ReplaceAll(text, "X", "Y"), `"description": "Y"`, `"description": "X"`, 1), string(edited))
}
