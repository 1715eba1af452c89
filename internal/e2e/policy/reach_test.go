package policy

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenantry/tenantry/examples"
	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/testing/rig"
)

// withAuthors adds two callers who may ask for any kind in tailspin's first subscription, and grant
// Contributor and Tag Contributor there. Only the second has privileged.
func withAuthors(t *testing.T) (r *rig.Rig, plain, privileged *rig.User) {
	rule := func(user int, privileged bool) string {
		return fmt.Sprintf(`
  - name: authors-%d
    callers: {tenant: %s, objectIds: [%s]}
    tenants: [%[2]s]
    read: true
    request: {kinds: "*", scopes: [%[4]s], roles: [%[5]s, %[6]s], principals: "*", policies: "*", privileged: %[7]t, maxDuration: unlimited, approval: none}
`, user, tailspin.ID(), tailspin.User(user), tailspin.Subscription(1), rig.Contributor, rig.TagContributor, privileged)
	}
	r = rig.Start(t, rig.Rules(string(examples.Rules)+rule(5, false)+rule(6, true)))
	return r, r.AsWith("requester", map[string]any{"oid": tailspin.User(5)}), r.AsWith("requester", map[string]any{"oid": tailspin.User(6)})
}

// acting is a definition named own that needs Contributor. Its effect is a parameter, and it has one more, x.
func acting(tenant rig.Tenant, effect, details string) api.RequestInput {
	return define(tenant, `"name": "own", "parameters": {"effect": {"type": "String", "defaultValue": "`+effect+`"}, "x": {"type": "String", "defaultValue": ""}},
		"policyRule": {"if": {"field": "name", "notEquals": "[parameters('x')]"}, "then": {"effect": "[parameters('effect')]", "details": {
			"roleDefinitionIds": ["/providers/Microsoft.Authorization/roleDefinitions/`+rig.Contributor+`"], `+details+`}}}`)
}

// deploying is the details of a definition whose template has this resource, and is passed x.
func deploying(resource string) string {
	return `"type": "Microsoft.KeyVault/vaults", "deployment": {"properties": {"mode": "incremental", "parameters": {"x": {"value": "[parameters('x')]"}},
		"template": {"parameters": {"x": {"type": "string"}}, "resources": [` + resource + `]}}}`
}

const (
	ofOwn = `"scope": "$SUB", "name": "own", "policyDefinitionId": "$SUB$DEFS/own", "identity": {"type": "SystemAssigned"}`

	workspacePath = "/resourceGroups/rg-logs/providers/Microsoft.OperationalInsights/workspaces/logs"
	logsToX       = `{"type": "Microsoft.Insights/diagnosticSettings", "name": "d", "properties": {"workspaceId": "[parameters('x')]"}}`
)

func withX(value string) string { return `"parameters": {"x": "` + value + `"}` }

func requireForbidden(t *testing.T, answer rig.Answer, why string) {
	t.Helper()
	answer.Problem(http.StatusForbidden, "Forbidden")
	require.Contains(t, string(answer.Body), fill(tailspin, why))
}

// G7
func TestAnIdentityForACustomPolicyThatDoesMoreThanTagIsPrivileged(t *testing.T) {
	t.Parallel()
	r, plain, privileged := withAuthors(t)
	accessPolicy := `{"objectId": "` + tailspin.User(5).String() + `", "permissions": {"secrets": ["all"]}}`
	template := deploying(`{"type": "Microsoft.KeyVault/vaults/accessPolicies", "name": "kv-app/add", "properties": {"accessPolicies": [` + accessPolicy + `]}}`)
	modifying := func(field string) string {
		return `"operations": [{"operation": "add", "field": "` + field + `", "value": ` + accessPolicy + `}]`
	}
	initiative := group(tailspin, `"parameters": {}, "policyDefinitions": [{"policyDefinitionId": "$SUB$DEFS/own"}]`)
	for name, definition := range map[string]api.RequestInput{
		"a template":                acting(tailspin, "DeployIfNotExists", template),
		"a template that is off":    acting(tailspin, "Disabled", template),
		"a linked template":         acting(tailspin, "DeployIfNotExists", `"type": "Microsoft.KeyVault/vaults", "deployment": {"properties": {"templateLink": {"uri": "https://example.com/t.json"}}}`),
		"a change to a property":    acting(tailspin, "Modify", modifying("Microsoft.KeyVault/vaults/accessPolicies[*]")),
		"a field that is not known": acting(tailspin, "Modify", modifying("[trim(parameters('x'))]")),
	} {
		t.Run(name, func(t *testing.T) {
			for _, batch := range [][]api.RequestInput{
				{definition, assign(tailspin, ofOwn)},
				{definition, initiative, assign(tailspin, ofOwn, `"policyDefinitionId": "$SUB$SETS/baseline"`)},
			} {
				requireForbidden(t, dryRunAll(plain.In(t), batch...), "privileged")
				require.Equal(t, http.StatusOK, dryRunAll(privileged.In(t), batch...).Status)
			}
		})
	}

	plain.Apply(acting(tailspin, "DeployIfNotExists", template))
	writes := len(r.Writes())
	requireForbidden(t, plain.Post(assign(tailspin, ofOwn)), "privileged")
	require.Len(t, r.Writes(), writes)
	require.True(t, privileged.Apply(assign(tailspin, ofOwn)).Plan.Steps[0].Privileged)

	// Tags need no privilege, but the definition cannot be given a template afterwards.
	tags := acting(tailspin, "Modify", modifying("[concat('tags[', parameters('x'), ']')]"))
	swapped := acting(tailspin, "DeployIfNotExists", template)
	tags.PolicyDefinition.Name, swapped.PolicyDefinition.Name = "tags", "tags"
	plain.ApplyAll(tags, assign(tailspin, ofOwn, `"name": "tags", "policyDefinitionId": "$SUB$DEFS/tags"`))
	requireForbidden(t, plain.Post(swapped), "privileged")
}

// G5, G7
func TestARuleMustCoverWhatAPolicysDeploymentReaches(t *testing.T) {
	t.Parallel()
	r, _, author := withAuthors(t)
	for why, resource := range map[string]string{
		"does not cover the scope $OTHER": `{"type": "Microsoft.Resources/deployments", "name": "n", "subscriptionId": "` +
			strings.TrimPrefix(tailspin.Subscription(2), "/subscriptions/") + `", "properties": {"template": {"resources": []}}}`,
		"does not name the role " + rig.Owner: `{"type": "Microsoft.Authorization/roleAssignments", "name": "g", "properties": {"roleDefinitionId": "` + rig.Owner + `", "principalId": "[parameters('x')]"}}`,
	} {
		requireForbidden(t, dryRunAll(author, acting(tailspin, "DeployIfNotExists", deploying(resource)), assign(tailspin, ofOwn)), why)
	}

	const beyond = "does not cover the scope $OTHER" + workspacePath
	author.Apply(acting(tailspin, "DeployIfNotExists", deploying(logsToX)))
	author.DryRun(assign(tailspin, ofOwn, withX("$SUB"+workspacePath)))
	elsewhere := assign(tailspin, ofOwn, withX("$OTHER"+workspacePath))
	requireForbidden(t, author.Post(elsewhere), beyond)
	require.Contains(t, r.Admin.Apply(elsewhere).Plan.Warnings, fill(tailspin, "The policy also reaches $OTHER"+workspacePath+"."))

	// Both of these act through the identity that the administrator gave it.
	requireForbidden(t, author.Post(remediate(tailspin, `"policyAssignmentId": "$SUB$ASSIGNED/own"`)), beyond)
	requireForbidden(t, author.Post(acting(tailspin, "DeployIfNotExists", deploying(logsToX+","+logsToX))), beyond)
}

// G6, G7
func TestAPolicysDeploymentIsGivenNoIDOfAnotherTenant(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	foreign := home.Subscription(1) + workspacePath
	r.Admin.ApplyAll(acting(contoso, "DeployIfNotExists", deploying(logsToX)), assign(contoso, ofOwn))
	requireRefused(t, r, map[string]refusal{
		"a parameter": {assign(contoso, ofOwn, withX(foreign)), "WrongTenant", "parameters/x"},
		"a change to the definition": {
			acting(contoso, "DeployIfNotExists", deploying(strings.Replace(logsToX, "[parameters('x')]", foreign, 1))), "WrongTenant", "",
		},
	})
}
