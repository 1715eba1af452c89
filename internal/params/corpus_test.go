package params_test

import (
	"bytes"
	"encoding/json"
	"path"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/stretchr/testify/require"

	"github.com/tenantry/tenantry/internal/params"
	"github.com/tenantry/tenantry/internal/params/paramstest"
	"github.com/tenantry/tenantry/internal/testing/shared"
)

func readBuiltins(t testing.TB, file string) map[string]*paramstest.Builtin {
	t.Helper()
	return paramstest.ReadBuiltins(t, shared.Path(t, "corpus", "builtin", file))
}

func compileForm(t *testing.T, d *params.Declarations) *jsonschema.Schema {
	t.Helper()
	compiler := jsonschema.NewCompiler()
	require.NoError(t, compiler.AddResource("urn:form", decode(t, d.JSONSchema())))
	schema, err := compiler.Compile("urn:form")
	require.NoError(t, err)
	return schema
}

func decode(t *testing.T, raw []byte) any {
	t.Helper()
	tree, err := jsonschema.UnmarshalJSON(bytes.NewReader(raw))
	require.NoError(t, err)
	return tree
}

func TestBuiltins(t *testing.T) {
	t.Parallel()
	policies := readBuiltins(t, "policy-definitions.jsonl.gz")
	initiatives := readBuiltins(t, "policy-set-definitions.jsonl.gz")

	t.Run("every declaration takes a valid value and refuses others", func(t *testing.T) {
		t.Parallel()
		var count, schemas int
		var dirty []string
		for _, all := range []map[string]*paramstest.Builtin{policies, initiatives} {
			for _, b := range all {
				values, hasSchema := params.Values{}, false
				for _, p := range b.Declared.All() {
					count++
					values[p.Name] = paramstest.Value(p)
					require.Equal(t, params.CodeWrongType, p.Check([]byte(`null`)).Code)
					if len(p.AllowedValues) > 0 && p.Type == params.String {
						require.Equal(t, params.CodeNotAllowed, p.Check([]byte(`"?"`)).Code)
					}
					if p.Schema != nil {
						hasSchema = true
						if p.Check([]byte(`{"?":1}`)) != nil {
							schemas++
						}
					}
				}
				checked, faults := b.Declared.Check(values)
				require.Empty(t, faults, b.Name)
				require.Equal(t, values, checked)
				if hasSchema {
					bare, err := json.Marshal(values)
					require.NoError(t, err)
					require.NoError(t, compileForm(t, b.Declared).Validate(decode(t, bare)), b.Name)
				}
				for _, fault := range b.Declared.Validate() {
					dirty = append(dirty, b.Name+" "+fault.Code)
				}
			}
		}
		require.Equal(t, 18874, count)
		require.Equal(t, 105, schemas)
		const known = "b5629c75-5c77-4422-87b9-2509e680f8de ParameterWrongType"
		require.Equal(t, []string{known, known, known, known}, dirty)
	})

	t.Run("every member's values are worked out and accepted", func(t *testing.T) {
		t.Parallel()
		resolvedCount := 0
		for _, initiative := range initiatives {
			var members []*params.Member
			var declared []*params.Declarations
			for _, member := range initiative.Properties.PolicyDefinitions {
				policy := policies[strings.ToLower(path.Base(member.PolicyDefinitionID))]
				require.NotNil(t, policy, member.PolicyDefinitionID)
				members = append(members, params.CompileMember(member.Parameters, policy.Declared))
				declared = append(declared, policy.Declared)
			}
			check := func(values params.Values) (all []params.Fault) {
				for _, member := range members {
					resolved, faults := member.Check(initiative.Declared, values)
					for name, value := range resolved {
						require.NotNil(t, value, "%s: %s", initiative.Name, name)
						resolvedCount++
					}
					all = append(all, faults...)
				}
				return all
			}
			values := paramstest.ForInitiative(initiative.Declared, "/subscriptions/x", declared, check)
			_, faults := initiative.Declared.Check(values)
			require.Empty(t, append(faults, check(values)...), initiative.Name)
		}
		require.Greater(t, resolvedCount, 15000)
	})
}

func BenchmarkLargestInitiative(b *testing.B) {
	policies := readBuiltins(b, "policy-definitions.jsonl.gz")
	initiative := readBuiltins(b, "policy-set-definitions.jsonl.gz")["175daf90-21e1-4fec-b745-7b4c909aa94c"]
	values := params.Values{}
	for _, p := range initiative.Declared.All() {
		values[p.Name] = paramstest.Value(p)
	}
	for b.Loop() {
		for _, member := range initiative.Properties.PolicyDefinitions {
			params.CheckMember(initiative.Declared, values, member.Parameters, policies[path.Base(member.PolicyDefinitionID)].Declared)
		}
	}
}
