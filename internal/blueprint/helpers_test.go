package blueprint_test

import (
	"encoding/json"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenantry/tenantry/internal/blueprint"
)

const (
	reader    = "/providers/Microsoft.Authorization/roleDefinitions/acdd72a7-3385-48ef-bd42-f606fba81ae7"
	principal = "abcdef12-0000-4000-8000-000000000001"
)

var target = blueprint.Target{SubscriptionID: "sub", TenantID: "ten", DisplayName: "Production"}

func definition(properties, artifacts string) string {
	return `{"properties":{` + properties + `},"artifacts":{` + artifacts + `}}`
}

// The artifacts below take further properties, each followed by a comma.

func role(name, principals, more string) string {
	return fmt.Sprintf(`%q:{"kind":"roleAssignment","properties":{%s"roleDefinitionId":%q,"principalIds":%s}}`, name, more, reader, principals)
}

func policy(name, more string) string {
	return fmt.Sprintf(`%q:{"kind":"policyAssignment","properties":{%s"policyDefinitionId":"/providers/Microsoft.Authorization/policyDefinitions/p"}}`, name, more)
}

func template(name, body, more string) string {
	return fmt.Sprintf(`%q:{"kind":"template","properties":{%s"template":{%s"resources":[]}}}`, name, more, body)
}

func parse(t *testing.T, text string) *blueprint.Definition {
	t.Helper()
	def, faults := blueprint.Parse([]byte(text))
	require.Empty(t, faults)
	return def
}

func decode[T any](t *testing.T, text string) (v T) {
	t.Helper()
	require.NoError(t, json.Unmarshal([]byte(text), &v))
	return v
}

func bind(t *testing.T, def *blueprint.Definition, parameters, groups string) ([]blueprint.Node, []blueprint.Fault) {
	t.Helper()
	return compiled(t, def).Bind(target, decode[map[string]json.RawMessage](t, parameters), decode[map[string]blueprint.Placement](t, groups))
}

func summary(faults []blueprint.Fault) (lines []string) {
	for _, f := range faults {
		lines = append(lines, f.Pointer+" "+f.Code)
	}
	return lines
}

func requireOrdered(t *testing.T, nodes []blueprint.Node) {
	t.Helper()
	var before []string
	for _, n := range nodes {
		for _, id := range n.DependsOn {
			require.Contains(t, before, id, n.ID)
		}
		for _, name := range n.Needs() {
			require.Contains(t, n.DependsOn, blueprint.ArtifactID(name))
		}
		before = append(before, n.ID)
	}
}

func compiled(t *testing.T, def *blueprint.Definition) *blueprint.Blueprint {
	t.Helper()
	bp, faults := blueprint.Compile(def)
	require.Empty(t, faults)
	return bp
}
