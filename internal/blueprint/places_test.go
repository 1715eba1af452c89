package blueprint_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/tenantry/tenantry/internal/armid"
	"github.com/tenantry/tenantry/internal/blueprint"
	"github.com/tenantry/tenantry/internal/params"
)

var atHome = blueprint.Target{SubscriptionID: "11111111-1111-4000-8000-000000000001"}

func TestWhereATemplateReaches(t *testing.T) {
	t.Parallel()
	const other = "99999999-1111-4000-8000-000000000001"
	reaches := func(resource string) string {
		survey := blueprint.Node{
			Template:   []byte(`{"variables":{"name":"[replace(parameters('late'), '-', '')]"},"resources":[{` + resource + `}]}`),
			Parameters: params.Values{"other": fmt.Appendf(nil, "%q", other), "late": nil},
		}.Survey(atHome)
		switch {
		case len(survey.Unplaced) > 0:
			return "unknown"
		case len(survey.Above) > 0:
			return "above"
		case slices.ContainsFunc(survey.Reaches, armid.SubscriptionScope(uuid.MustParse(other)).Contains):
			return "other"
		}
		return "home"
	}
	const nested = `"type":"Microsoft.Resources/deployments","properties":{"template":{},`
	for id, want := range map[string]string{
		"Microsoft.Storage/storageAccounts/logs":                                      "home",
		"[format('Microsoft.Storage/storageAccounts/{0}', variables('name'))]":        "home",
		"[concat('logs-', variables('name'))]":                                        "home",
		"[concat(uniqueString('a'), '-logs')]":                                        "home",
		"[concat(resourceGroup().id, '/providers/A.B/c/', variables('name'))]":        "home",
		"[resourceId('A.B/c/d', variables('name'), 'e', 'f')]":                        "home",
		"[resourceId(variables('name'), 'A.B/c', variables('name'))]":                 "home",
		"[resourceId(subscription().subscriptionId, 'rg', 'A.B/c', 'd')]":             "home",
		"[resourceId(parameters('other'), variables('name'), 'A.B/c', 'd')]":          "other",
		"[subscriptionResourceId(parameters('other'), 'A.B/c', 'd')]":                 "other",
		"[concat('/subscriptions/', parameters('other'), '/', variables('name'))]":    "other",
		"SUBSCRIPTIONS/" + other:                                                      "other",
		"[parameters('late')]":                                                        "unknown",
		"[concat('/subs', variables('name'))]":                                        "unknown",
		"[format('/subscriptions/{0}', variables('name'))]":                           "unknown",
		"[resourceId(variables('name'), 'rg', 'A.B/c', 'd')]":                         "unknown",
		"[extensionResourceId(variables('name'), 'A.B/c', 'd')]":                      "unknown",
		"[if(empty(parameters('late')), parameters('late'), subscription().id)]":      "unknown",
		"[if(equals(parameters('late'), 'a'), parameters('late'), 'A.B/c/relative')]": "unknown",
		"/": "above",
		"Microsoft.Management/managementGroups/platform": "above",
	} {
		argument := "'" + id + "'"
		if strings.HasPrefix(id, "[") {
			argument = id[1 : len(id)-1]
		}
		for _, resource := range []string{
			`"type":"A.B/c","scope":"` + id + `"`,
			`"type":"A.B/c","existing":true,"scope":"` + id + `"`,
			`"type":"A.B/c","properties":{"keys":["[listKeys(` + argument + `, '2024-01-01').keys[0].value]"]}`,
			`"type":"Microsoft.Authorization/roleAssignments","properties":{"delegatedManagedIdentityResourceId":"` + id + `"}`,
			nested + `"parameters":{"p":{"reference":{"keyVault":{"id":"` + id + `"}}}}}`,
			nested + `"parameters":{"p":"[createObject('reference', createObject('keyVault', createObject('id', ` + argument + `)))]"}}`,
			`"type":"Microsoft.Resources/deployments","properties":{"template":{"outputs":{"o":{"value":"[if(not(false()), '', reference(` + argument + `))]"}}}}`,
		} {
			require.Equal(t, want, reaches(resource), resource)
		}
	}
	for resource, want := range map[string]string{
		nested + `"parameters":{"p":{"value":"[parameters('late')]"}}}`:                      "home",
		nested + `"parameters":{"p":"[parameters('late')]"}}`:                                "unknown",
		nested + `"parameters":"[parameters('late')]"}`:                                      "unknown",
		nested + `"parametersLink":{"uri":"x"}}`:                                             "unknown",
		`"type":"Microsoft.Resources/deployments","properties":{"templateLink":{"uri":"x"}}`: "unknown",
		`"type":"Microsoft.Resources/deploymentStacks"`:                                      "unknown",
		`"type":"[variables('name')]"`:                                                       "unknown",
		`"type":"[variables('name')]","condition":false`:                                     "home",
		`"type":"A.B/c","existing":true,"subscriptionId":"[parameters('other')]"`:            "other",
	} {
		require.Equal(t, want, reaches(resource), resource)
	}
}
