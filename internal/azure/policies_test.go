package azure

import (
	"encoding/json"
	"fmt"
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/tenantry/tenantry/internal/armid"
	"github.com/tenantry/tenantry/internal/azuresim"
	"github.com/tenantry/tenantry/internal/testing/shared"
)

func TestParsePolicy(t *testing.T) {
	t.Parallel()
	id := idOf(homeSub, armid.PolicyDefinition, "d")
	policy, err := ParsePolicy(id, jsonf(`{"properties":{
		"parameters":{"effect":{"type":"String"}},
		"policyRule":{"then":{"effect":"[parameters('effect')]","details":{"roleDefinitionIds":["/providers/microsoft.authorization/roleDefinitions/%[1]s","%[3]s/providers/Microsoft.Authorization/roleDefinitions/%[1]s"]}}},
		"externalEvaluationEnforcementSettings":{"roleDefinitionIds":["/providers/Microsoft.Authorization/roleDefinitions/%[2]s"]}}}`, reader, contributor, homeSub))
	require.NoError(t, err)
	require.Equal(t, []any{[]uuid.UUID{reader, contributor}, "[parameters('effect')]", "1.0.0"}, []any{policy.Roles, policy.Effect, policy.Version})

	initiative, err := ParsePolicy(id, jsonf(`{"properties":{"policyDefinitions":[{"policyDefinitionId":%q,"parameters":{"Effect":{"value":"Audit"}}}]}}`, id))
	require.NoError(t, err)
	member := initiative.Members[0]
	values, faults := member.Compiled(policy).Check(initiative.Parameters, nil)
	require.Empty(t, faults)
	require.JSONEq(t, `"Audit"`, string(values["effect"]))
	require.Same(t, member.Compiled(policy), initiative.Members[0].Compiled(policy))

	_, err = ParsePolicy(id, jsonf(`{"properties":{"policyRule":{"then":{"effect":"append","details":[{"field":"x"}]}}}}`))
	require.NoError(t, err)
	_, err = ParsePolicy(id, jsonf(`{"properties":{"policyRule":{"then":{"details":{"roleDefinitionIds":["[parameters('role')]"]}}}}}`))
	require.ErrorContains(t, err, "no role's id", "a role that cannot be known must not be left out in silence")
}

func TestCustomPoliciesAreCachedUntilWritten(t *testing.T) {
	t.Parallel()
	w := sandbox(t)
	client, ctx := w.client("contoso"), t.Context()
	put := func(id armid.ID, name string) {
		_, err := client.Put(ctx, Ref{Type: id.Type, ID: id.String()}, definitionBody(name))
		require.NoError(t, err)
	}
	var ids []armid.ID
	for i := range 20 {
		ids = append(ids, idOf(contosoSub, armid.PolicyDefinition, fmt.Sprint("d", i)))
		put(ids[i], ids[i].Name)
	}
	absent := idOf(contosoSub, armid.PolicyDefinition, "absent")
	w.ClearCalls()
	policies, err := client.Policies(ctx, append(ids, absent)...)
	require.NoError(t, err)
	require.Equal(t, "d19", policies[19].DisplayName)
	require.Nil(t, policies[20])
	_, err = client.Policies(ctx, ids[3])
	require.NoError(t, err)
	require.Len(t, w.Calls(), 2, "one list, and one read of what it lacked")

	require.NoError(t, w.Plant(jsonf(`{"id":%q,"properties":{"displayName":"new"}}`, absent)))
	policies, err = client.Policies(ctx, absent)
	require.NoError(t, err)
	require.NotNil(t, policies[0], "absence is not remembered")

	_, err = w.client("tailspin").Policies(ctx, ids[0])
	require.Equal(t, AuthorizationLag, failed(t, err).Cause, "another tenant must ask ARM, not the cache")
	put(ids[0], "changed")
	policies, err = client.Policies(ctx, ids[0])
	require.NoError(t, err)
	require.Equal(t, "changed", policies[0].DisplayName)
}

func TestPolicyAtAVersion(t *testing.T) {
	t.Parallel()
	w := sandbox(t)
	at := func(version string) string { return fmt.Sprintf(`{"properties":{"version":%q}}`, version) }
	asked := w.replay(
		exchange{200, "", `{"properties":{"version":"3.1.0-preview","versions":["3.1.0-PREVIEW","2.0.0","1.10.0","1.9.0"]}}`},
		exchange{200, "", `{"value":[` + at("1.9.0") + `,` + at("1.10.0") + `,` + at("3.1.0-preview") + `]}`},
		exchange{404, "", ""},
	)
	for range 2 {
		for _, row := range [][2]string{{"", "3.1.0-preview"}, {"3.*.*-preview", "3.1.0-preview"}, {"3.0.*", ""}, {"1.*.*", "1.10.0"}, {"2.*.*", ""}} {
			policy, err := w.client("contoso").PolicyAt(t.Context(), idOf("/", armid.PolicyDefinition, "d"), row[0])
			require.NoError(t, err)
			if row[1] == "" {
				require.Nil(t, policy, row)
			} else {
				require.Equal(t, row[1], policy.Version)
			}
		}
	}
	require.Len(t, *asked, 3)
}

func TestAzuresOwnPolicies(t *testing.T) {
	t.Parallel()
	w := newWorld(t, azuresim.Options{CatalogDir: shared.Path(t, "corpus", "builtin")}, Options{})
	ctx, client := t.Context(), w.client("tailspin")

	_, err := client.Home(ctx, scopeOf(tailspinSub))
	require.NoError(t, err)
	_, err = client.BuiltInRole(ctx, reader)
	require.NoError(t, err)
	largest, err := client.PolicyAt(ctx, idOf("/", armid.PolicySetDefinition, "175daf90-21e1-4fec-b745-7b4c909aa94c"), "")
	require.NoError(t, err)
	var members []armid.ID
	for _, member := range largest.Members {
		members = append(members, member.Definition)
	}
	policies, err := client.Policies(ctx, members...)
	require.NoError(t, err)
	require.Len(t, policies, 823)
	require.NotContains(t, policies, (*Policy)(nil))
	for _, member := range largest.Members {
		_, err := w.client("contoso").PolicyAt(ctx, member.Definition, member.Version)
		require.NoError(t, err)
	}
	require.LessOrEqual(t, len(w.Calls()), 12, "a cold plan of the largest initiative")

	var all []armid.ID
	for _, typ := range []armid.Type{armid.PolicyDefinition, armid.PolicySetDefinition} {
		ids, err := gather(client.List(ctx, Query{Type: typ, Scope: scopeOf("/")}), func(object json.RawMessage) (armid.ID, error) {
			var envelope struct{ Name string }
			err := json.Unmarshal(object, &envelope)
			return idOf("/", typ, envelope.Name), err
		})
		require.NoError(t, err)
		all = append(all, ids...)
	}
	require.Len(t, all, 3594+181)
	w.connect(Options{})
	w.ClearCalls()
	withRoles := 0
	for _, id := range all {
		one, err := w.client("home").Policies(ctx, id)
		require.NoError(t, err)
		withRoles += min(len(one[0].Roles), 1)
	}
	require.Equal(t, 994, withRoles)
	require.LessOrEqual(t, w.callsTo("/policyDefinitions"), 50, "misses in a row lead to a list")
}
