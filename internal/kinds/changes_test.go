package kinds

import (
	"encoding/json"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/armid"
)

func worded(changes []api.Difference) (all []string) {
	for _, change := range changes {
		all = append(all, fmt.Sprintf("%s: %s > %s", change.Field, change.Actual, change.Wanted))
	}
	return all
}

func TestChangesAreSpelledAsEachSideWroteThem(t *testing.T) {
	for name, c := range map[string]struct {
		resource   armid.Type
		have, want string
		changes    []string
	}{
		"an identity": {
			armid.PolicyAssignment,
			`{"identity": {"type": "SystemAssigned"}}`, `{"identity": {"type": "UserAssigned", "userAssignedIdentities": {"/Ids/Mine": {}}}}`,
			[]string{`identity.type: "SystemAssigned" > "UserAssigned"`, `identity.userAssignedIdentities:  > {"/Ids/Mine":{}}`},
		},
		"a set, in which case alone is no change": {
			armid.PolicyAssignment,
			`{"properties": {"notScopes": ["/RG/Kept", "/RG/Old"]}}`, `{"properties": {"notScopes": ["/rg/KEPT", "/RG/New"]}}`,
			[]string{`notScopes: "/RG/Old" > `, `notScopes:  > "/RG/New"`},
		},
		"values in which case matters": {
			armid.PolicyAssignment,
			`{"properties": {"parameters": {"tagNames": {"value": ["cc", "CC"]}}}}`, `{"properties": {"parameters": {"tagNames": {"value": ["Cc", "cc"]}}}}`,
			[]string{`parameters.tagNames: ["cc","CC"] > ["Cc","cc"]`},
		},
		"an initiative's member": {
			armid.PolicySetDefinition,
			`{"properties": {"policyDefinitions": [{"policyDefinitionId": "/Defs/A", "parameters": {"tagName": {"value": "a"}}}]}}`,
			`{"properties": {"policyDefinitions": [{"policyDefinitionId": "/Defs/B", "parameters": {"tagName": {"value": "b"}}}]}}`,
			[]string{`policyDefinitions[0].parameters.tagName: "a" > "b"`, `policyDefinitions[0].policyDefinitionId: "/Defs/A" > "/Defs/B"`},
		},
		"what is left out": {
			armid.PolicyDefinition, `{"properties": {"mode": "All"}}`, `{"properties": {}}`, []string{`mode: "All" > "Indexed"`},
		},
	} {
		t.Run(name, func(t *testing.T) {
			r, want, have := ResourceOf(c.resource), json.RawMessage(c.want), json.RawMessage(c.have)
			require.Equal(t, c.changes, worded(r.leaves(r.Diff(want, have), want, have)))
		})
	}
}

func TestADeleteIsSpelledAsAzureHasIt(t *testing.T) {
	have := json.RawMessage(`{"identity": {"type": "SystemAssigned"}, "properties": {"parameters": {"tagName": {"value": "Project"}}}}`)
	require.Subset(t, worded(ResourceOf(armid.PolicyAssignment).contents(have)),
		[]string{`parameters: {"tagName":"Project"} > `, `identity: {"type":"SystemAssigned"} > `})
}
