package convert_test

import (
	"bufio"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/tenantry/tenantry/internal/armid"
	"github.com/tenantry/tenantry/internal/convert"
	"github.com/tenantry/tenantry/internal/testing/shared"
	"github.com/tenantry/tenantry/internal/textfile"
)

const (
	tenant       = "dddddddd-0000-4000-8000-000000000000"
	subscription = "/subscriptions/dddddddd-1111-4000-8000-000000000001"
	group        = subscription + "/resourceGroups/rg-app"
	builtIn      = "/providers/Microsoft.Authorization/policyDefinitions/cd3aa116-8754-49c9-a813-ad46512ece54"
	grant        = `{"principalId": "aaaaaaaa-2222-4000-8000-000000000000", "roleDefinitionId": "acdd72a7-3385-48ef-bd42-f606fba81ae7"}`
)

// run converts files named 0.json, 1.json and so on. The scope is the subscription by default.
func run(t *testing.T, options convert.Options, files ...string) (*convert.Result, error) {
	t.Helper()
	options.Tenant = uuid.MustParse(tenant)
	if options.Scope.IsZero() {
		options.Scope = scope(t, subscription)
	}
	var documents []*textfile.Document
	for i, text := range files {
		document, err := textfile.ReadOne(fmt.Sprintf("%d.json", i), strings.NewReader(text))
		require.NoError(t, err)
		documents = append(documents, document)
	}
	return convert.Convert(documents, options)
}

func scope(t *testing.T, text string) armid.Scope {
	parsed, err := armid.ParseScope(text)
	require.NoError(t, err)
	return parsed
}

// requireRequests takes each request as its kind's member.
func requireRequests(t *testing.T, result *convert.Result, kinds ...string) {
	t.Helper()
	require.Len(t, result.Requests, len(kinds))
	for i, kind := range kinds {
		require.JSONEq(t, `{"tenantId": "`+tenant+`", `+kind+`}`, string(result.Requests[i]))
	}
}

func parameterFile(values string) string {
	var bare map[string]json.RawMessage
	if err := json.Unmarshal([]byte("{"+values+"}"), &bare); err != nil {
		panic(err)
	}
	var wrapped []string
	for name, value := range bare {
		wrapped = append(wrapped, fmt.Sprintf(`%q: {"value": %s}`, name, value))
	}
	return `{"contentVersion": "1.0.0.0", "parameters": {` + strings.Join(wrapped, ",") + `}}`
}

func TestEveryFormOfAnAssignmentGivesOneRequest(t *testing.T) {
	t.Parallel()
	const fields = `"policyDefinitionId": "` + builtIn + `", "parameters": {"n": {"value": 12345678901234567890}}`
	const arm = `{"id": "/subscriptions/x/providers/Microsoft.Authorization/policyAssignments/tag", "name": "tag",
		"type": "Microsoft.Authorization/policyAssignments", "systemData": {"createdBy": "a"},
		"identity": {"type": "SystemAssigned", "principalId": "p", "tenantId": "t"},
		"properties": {"scope": "/subscriptions/x", "latestDefinitionVersion": "1.0.0", ` + fields + `}}`
	const flat = `{"name": "tag", "description": null, "resourceGroup": "rg", "scope": "/subscriptions/x",
		"identity": {"type": "SystemAssigned", "userAssignedIdentities": null}, ` + fields + `}`
	for name, file := range map[string]string{
		"ARM": arm, "ARM's list": `{"value": [` + arm + `], "nextLink": null}`, "flattened": flat, "a list with a repeat": "[" + flat + "," + arm + "]",
		"other case": strings.NewReplacer("name", "Name", "policyDefinitionId", "PolicyDefinitionID").Replace(flat),
		"parameters": parameterFile(`"name": "tag", "identity": "SystemAssigned", "subscriptionId": "<<id>>", ` + fields),
		"template":   `{"contentVersion": "1", "resources": [` + arm + `]}`,
	} {
		result, err := run(t, convert.Options{}, file)
		require.NoError(t, err, name)
		requireRequests(t, result, `"policyAssignment": {"scope": "`+subscription+`", "name": "tag", "identity": {"type": "SystemAssigned"}, `+fields+`}`)
		require.Contains(t, string(result.Requests[0]), "12345678901234567890")
		require.Empty(t, result.Notes, name)
	}
}

func TestDefinitionsComeFirstAndReferencesFollowThem(t *testing.T) {
	t.Parallel()
	const old, moved = "/providers/Microsoft.Management/managementGroups/placeholder/providers/Microsoft.Authorization/", subscription + "/providers/Microsoft.Authorization/"
	result, err := run(t, convert.Options{Scope: scope(t, group)},
		`{"name": "a", "policyDefinitionId": "`+old+`policySetDefinitions/s"}`,
		`{"name": "s", "policyDefinitions": [{"policyDefinitionId": "`+old+`policyDefinitions/d"}, {"policyDefinitionId": "`+builtIn+`"}]}`,
		`{"name": "d", "policyRule": {"x": null}, "metadata": {"category": "c", "createdBy": "x"}, "parameters": {"p": {"type": "String", "defaultValue": null}}}`,
		`{"name": "b", "policyType": "BuiltIn", "policyRule": {}}`)
	require.NoError(t, err)
	requireRequests(t, result,
		`"policyDefinition": {"scope": "`+subscription+`", "name": "d", "policyRule": {"x": null}, "metadata": {"category": "c"}, "parameters": {"p": {"type": "String"}}}`,
		`"policySetDefinition": {"scope": "`+subscription+`", "name": "s", "policyDefinitions": [{"policyDefinitionId": "`+moved+`policyDefinitions/d"}, {"policyDefinitionId": "`+builtIn+`"}]}`,
		`"policyAssignment": {"scope": "`+group+`", "name": "a", "policyDefinitionId": "`+moved+`policySetDefinitions/s"}`)
	require.Len(t, result.Notes, 1)
	require.Contains(t, result.Notes[0], "b is built in")
}

func withValue(value string) string {
	return fmt.Sprintf("{\"name\": \"a\", \"policyDefinitionId\": %q,\n\"parameters\": {\n\"p\": {\"value\": %q}}}", builtIn, value)
}

func TestPlaceholdersAreRefusedUntilSet(t *testing.T) {
	t.Parallel()
	for placeholder, layout := range map[string]string{
		"${default_location}": "%s", "<<namePrefix>>": "%s-x", "replace_me": "contact@%s", "placeholder": "/workspaces/%s-la",
		"{enforcementMode}": "It %s be so.", "00000000-0000-0000-0000-000000000000": "/subscriptions/%s", "<insert your id>": "%s",
		"<AAD GROUP ID>": "%s", "ENTER SUBSCRIPTION ROLE ID": "%s", "xxxxxx-xxxx-xxxx-xxxx-xxxxxx": "%s", "{subId}": "/subscriptions/%s/x",
	} {
		file := withValue(fmt.Sprintf(layout, placeholder))
		_, err := run(t, convert.Options{}, file)
		require.ErrorContains(t, err, "0.json:3: /parameters/p/value: the placeholder "+placeholder+" is not filled")
		for _, value := range []string{"real", placeholder} {
			result, err := run(t, convert.Options{Set: map[string]string{placeholder: value}}, file)
			require.NoError(t, err)
			require.Contains(t, string(result.Requests[0]), fmt.Sprintf(layout, value))
		}
	}
}

func TestPolicyTextIsNoPlaceholder(t *testing.T) {
	t.Parallel()
	for _, text := range []string{"[parameters('x')]", "[[escaped]", `^(?<name>[a-z]{3,5})$`, "{field}", "a < b > c", "1 << 2 >> 3", "Enter a name"} {
		result, err := run(t, convert.Options{}, withValue(text))
		require.NoError(t, err)
		require.Contains(t, string(result.Requests[0]), text)
	}
	_, err := run(t, convert.Options{}, `{"name": "d", "policyRule": {"script": "echo ${HOME} <file>", "equals": "00000000-0000-0000-0000-000000000000"}}`)
	require.NoError(t, err)
}

func TestNoBuiltInHasAPlaceholderOrAnUnknownField(t *testing.T) {
	shared.SkipIfShort(t)
	t.Parallel()
	for _, name := range []string{"policy-definitions.jsonl.gz", "policy-set-definitions.jsonl.gz"} {
		file, err := os.Open(shared.Path(t, "corpus", "builtin", name))
		require.NoError(t, err)
		defer file.Close()
		unpacked, err := gzip.NewReader(file)
		require.NoError(t, err)
		lines := bufio.NewScanner(unpacked)
		lines.Buffer(nil, 4<<20)
		var refused []error
		for lines.Scan() {
			custom := strings.NewReplacer(`"BuiltIn"`, `"Custom"`, `"Builtin"`, `"Custom"`, `"Static"`, `"Custom"`).Replace(lines.Text())
			if _, err := run(t, convert.Options{}, custom); err != nil {
				refused = append(refused, err)
			}
		}
		require.NoError(t, lines.Err())
		require.Empty(t, refused)
	}
}

func TestSetTakesTheLongestTextOnceAndFillsIdentityKeys(t *testing.T) {
	t.Parallel()
	result, err := run(t, convert.Options{Set: map[string]string{"<<a>>": "x", "<<a>>-b": "name", "name": "wrong", "unseen": "y"}},
		`{"name": "<<a>>-b", "policyDefinitionId": "/d", "identity": {"type": "UserAssigned", "userAssignedIdentities": {"/ids/<<a>>": {"clientId": "c"}}}}`)
	require.NoError(t, err)
	requireRequests(t, result, `"policyAssignment": {"scope": "`+subscription+`", "name": "name", "policyDefinitionId": "/d",
		"identity": {"type": "UserAssigned", "userAssignedIdentities": {"/ids/x": {}}}}`)
	require.Equal(t, []string{`--set "name" matches nothing in these files`, `--set "unseen" matches nothing in these files`}, result.Notes)
}

func TestBracketsAreTheTemplatesOnlyInATemplate(t *testing.T) {
	t.Parallel()
	const resource = `{"type": "Microsoft.Authorization/policyDefinitions", "name": "d", "properties": {"policyRule": {"a": "[[parameters('x')]", "b": "[parameters('x')]"}}}`
	result, err := run(t, convert.Options{}, resource)
	require.NoError(t, err)
	require.Contains(t, string(result.Requests[0]), `{"a":"[[parameters('x')]","b":"[parameters('x')]"}`)

	result, err = run(t, convert.Options{}, `{"contentVersion": "1", "parameters": {"x": {"defaultValue": "[concat('de', 'ny')]"}}, "resources": [`+resource+`]}`)
	require.NoError(t, err)
	require.Contains(t, string(result.Requests[0]), `{"a":"[parameters('x')]","b":"deny"}`)
}

func TestADelegationIsNoWiderThanItsFile(t *testing.T) {
	t.Parallel()
	delegation := func(at string) string {
		return `"delegation": {"scope": "` + at + `", "name": "Offer", "authorizations": [` + grant + `]}`
	}
	for values, wanted := range map[string][]string{
		`"mspOfferName": "Offer"`:                                                    {delegation(subscription)},
		`"managedByName": "Offer", "rgName": "rg-app"`:                               {delegation(group)},
		`"mspName": "Offer", "marketplaceOffer": "No"`:                               {delegation(subscription)},
		`"name": "Offer", "resourceGroups": [{"rgName": "rg-app"}, {"rgName": "b"}]`: {delegation(group), delegation(subscription + "/resourceGroups/b")},
	} {
		result, err := run(t, convert.Options{}, parameterFile(values+`, "authorizations": [`+grant+`]`))
		require.NoError(t, err)
		requireRequests(t, result, wanted...)
	}
}

func TestATemplateGivesMeaningToItsParameters(t *testing.T) {
	t.Parallel()
	parameters := parameterFile(`"permanent": [{"who": "aaaaaaaa-2222-4000-8000-000000000000", "role": "Reader"}]`)
	_, err := run(t, convert.Options{}, parameters)
	require.ErrorContains(t, err, "role names in place of ids")

	result, err := run(t, convert.Options{}, parameters, `{"contentVersion": "1", "parameters": {"permanent": {}},
		"variables": {"Reader": "acdd72a7-3385-48ef-bd42-f606fba81ae7", "copy": [{"name": "all", "count": "[length(parameters('permanent'))]", "input": {
			"principalId": "[parameters('permanent')[copyIndex('all')].who]", "roleDefinitionId": "[variables(parameters('permanent')[copyIndex('all')].role)]"}}]},
		"resources": [{"type": "Microsoft.ManagedServices/registrationDefinitions", "name": "[guid('x')]",
			"properties": {"registrationDefinitionName": "Offer", "authorizations": "[variables('all')]"}}]}`)
	require.NoError(t, err)
	requireRequests(t, result, `"delegation": {"scope": "`+subscription+`", "name": "Offer", "authorizations": [`+grant+`]}`)
}

func TestBlueprintAssignments(t *testing.T) {
	t.Parallel()
	const wanted = `"blueprintAssignment": {"scope": "` + subscription + `", "name": "base", "blueprint": "base", "version": "1.10", "parameters": {"p": {"value": 1}}}`
	result, err := run(t, convert.Options{}, `[{"properties": {"blueprintId": "/subscriptions/xxxxxx-xxxx-xxxx-xxxx-xxxxxx/providers/Microsoft.Blueprint/blueprints/base/versions/1.10", "parameters": {"p": {"value": 1}}}}]`)
	require.NoError(t, err)
	requireRequests(t, result, wanted)
	result, err = run(t, convert.Options{Blueprint: "base", BlueprintVersion: "1.10"}, `{"p": {"value": 1}}`)
	require.NoError(t, err)
	requireRequests(t, result, wanted)
}

func TestRefusals(t *testing.T) {
	t.Parallel()
	const blueprintID = `"blueprintId": "/providers/Microsoft.Blueprint/blueprints/b`
	for file, message := range map[string]string{
		`{"todo": "todo"}`: "0.json:1: this is in no known form",
		`{"type": "Microsoft.Authorization/policyExemptions"}`:                                    "not Microsoft.Authorization/policyExemptions",
		"{\"name\": \"a\", \"properties\": {\"policyDefinitionId\": \"/d\",\n\"notScope\": [1]}}": `0.json:2: /properties/notScope: a request has no place for the field "notScope"`,
		`{"policyRule": {}}`: "has no name; give one with --name",
		`[{"name": "a", "policyDefinitionId": "/d"}, {"name": "A", "policyDefinitionId": "/e"}]`:                       "has another policyAssignment",
		`{"value": [{"name": "a", "policyDefinitionId": "/d"}], "nextLink": "x"}`:                                      "one page of a longer list",
		`{"contentVersion": "1", "parameters": {"authorizations": {"reference": {}}}}`:                                 "Key Vault reference",
		parameterFile(`"name": "a", "authorizations": [], "marketplaceOffer": "Yes"`):                                  "Marketplace",
		parameterFile(`"name": "a", "authorizations": [], "rgName": "../other"`):                                       "not the name of a resource group",
		parameterFile(`"name": "a", "authorizations": [], "resourceGroups": []`):                                       "at least one resource group",
		parameterFile(`"name": "a", "authorizations": [], "rgName": ""`):                                               "not the name of a resource group",
		`{"contentVersion": "1", "variables": {"a": "[variables('a')]"}, "resources": [{"name": "[variables('a')]"}]}`: "depends on itself",
		`{` + blueprintID + `"}`: "--blueprint-version",
		"[\n{" + blueprintID + "/versions/1\",\n\"locks\": {\"mode\": \"all\"}}]":                   "0.json:3: /0/locks/mode",
		"{" + blueprintID + "/versions/1\",\n\"parameters\": {\"p\": {\"value\": \"replace_me\"}}}": "0.json:2: /parameters/p/value: the placeholder",
	} {
		_, err := run(t, convert.Options{}, file)
		require.ErrorContains(t, err, message, file)
	}
}
