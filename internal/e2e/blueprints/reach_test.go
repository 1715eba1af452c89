package blueprints_test

import (
	"fmt"
	"net/http"
	"path"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/armid"
	"github.com/tenantry/tenantry/internal/testing/rig"
)

const (
	vaultPath     = "/resourceGroups/rg-app/providers/Microsoft.KeyVault/vaults/kv-app"
	workspacePath = "/resourceGroups/rg-logs/providers/Microsoft.OperationalInsights/workspaces/logs"
)

// taking is a template artifact with these resources, and with one parameter x, which is given a value.
func taking(resources, value string) string {
	return template("t", `"parameters":{"x":{"type":"string"}},"resources":[`+resources+`]`, `,"parameters":{"x":`+quoted(value)+`}`)
}

// withX is a blueprint that passes its parameter x to a template with these resources.
func withX(resources string) string {
	return definition(`"parameters":{"x":{"type":"string"}}`, taking(resources, "[parameters('x')]"))
}

func nested(members, properties string) string {
	return `{"type":"Microsoft.Resources/deployments","name":"n",` + members + `"properties":{` + properties + `}}`
}

func logsTo(workspace string) string {
	return `{"type":"Microsoft.Insights/diagnosticSettings","name":"d","properties":{"workspaceId":` + quoted(workspace) + `}}`
}

// G5
func TestARuleMustCoverEveryScopeThatATemplateReaches(t *testing.T) {
	t.Parallel()
	r, deployer := withDeployer(t, rig.Tailspin, "["+subscription+"]")
	other, grant := rig.Tailspin.Subscription(2), `"template":{`+templateGrant(rig.Reader, someone)+`}`
	const vault = "resourceId(parameters('x'), 'rg-app', 'Microsoft.KeyVault/vaults', 'kv-app')"
	for name, c := range map[string]struct{ resource, reached string }{
		"nested-grant": {nested(`"subscriptionId":"[parameters('x')]",`, grant), other},
		"nested-twice": {nested("", `"template":{"resources":[`+nested(`"subscriptionId":"[parameters('x')]","resourceGroup":"rg-app",`, grant)+`]}`), other + "/resourceGroups/rg-app"},
		"scoped-grant": {`{"type":"Microsoft.Authorization/roleAssignments","name":"g","scope":"[concat('/subscriptions/', parameters('x'))]",` +
			`"properties":{"roleDefinitionId":"` + rig.Reader + `","principalId":"` + someone + `"}}`, other},
		"secret":   {nested("", `"template":{},"parameters":{"p":{"reference":{"keyVault":{"id":"[`+vault+`]"},"secretName":"s"}}}`), other + vaultPath},
		"keys":     {nested(`"tags":{"k":"[listKeys(`+vault+`, '2024-01-01').key]"},`, `"template":{}`), other + vaultPath},
		"property": {logsTo("[format('/subscriptions/{0}" + workspacePath + "', parameters('x'))]"), other + workspacePath},
	} {
		t.Run(name, func(t *testing.T) {
			admin, deployer := r.Admin.In(t), deployer.In(t)
			publish(admin, name, "1", withX(c.resource))
			into := func(scope string) api.RequestInput {
				return assign(t, rig.Tailspin, name, "1", `"x":`+quoted(path.Base(scope)))
			}
			require.Contains(t, string(forbidden(deployer, into(other))), "does not cover the scope "+c.reached)
			require.Contains(t, warnings(admin.DryRun(into(other))), "also reaches "+c.reached)
			require.NotContains(t, warnings(deployer.DryRun(into(subscription))), "also reaches")
		})
	}
	require.Contains(t, warnings(r.Admin.DryRun(assign(t, rig.Tailspin, "nested-grant", "1", `"x":`+quoted(path.Base(other))))), "to "+someone+", at "+other)
	require.Empty(t, r.Writes())
}

func forbidden(u *rig.User, input api.RequestInput) []byte {
	u.T.Helper()
	answer := u.Post(input)
	answer.Problem(http.StatusForbidden, "Forbidden")
	return answer.Body
}

// G5
func TestARuleMustCoverTheVaultOfASecureParameter(t *testing.T) {
	t.Parallel()
	r, deployer := withDeployer(t, rig.Tailspin, "["+subscription+"]")
	const secure = `"parameters":{"x":{"type":"secureString"}}`
	publish(r.Admin, "b", "1", definition(secure, template("t", secure+","+noResource, `,"parameters":{"x":"[parameters('x')]"}`)))
	other := rig.Tailspin.Subscription(2)
	elsewhere := assign(t, rig.Tailspin, "b", "1", `"x":`+strings.Replace(secretIn(rig.Tailspin), subscription, other, 1))
	require.Contains(t, string(forbidden(deployer, elsewhere)), "does not cover the scope "+other+vaultPath)
	require.Empty(t, r.Writes())
	deployer.Apply(assign(t, rig.Tailspin, "b", "1", `"x":`+secretIn(rig.Tailspin)))
}

// G6
func TestATemplateIsGivenNoIDOfAnotherTenant(t *testing.T) {
	t.Parallel()
	r, deployer := withDeployer(t, rig.Contoso, `"*"`)
	for name, c := range map[string]struct {
		workspace string
		value     func(subscription string) string
	}{
		"whole":      {"[parameters('x')]", func(s string) string { return s + workspacePath }},
		"upper-case": {"[parameters('x')]", func(s string) string { return strings.ToUpper(s + workspacePath) }},
		"in-a-url":   {"[parameters('x')]", func(s string) string { return "https://management.azure.com" + s + workspacePath + "?api-version=1" }},
		"trimmed":    {"[trim(parameters('x'))]", func(s string) string { return s + workspacePath }},
		"built":      {"[resourceId(parameters('x'), 'rg-logs', 'Microsoft.OperationalInsights/workspaces', 'logs')]", path.Base},
		"joined":     {"[concat('/subscriptions/', parameters('x'), '" + workspacePath + "')]", path.Base},
	} {
		t.Run(name, func(t *testing.T) {
			admin, deployer := r.Admin.In(t), deployer.In(t)
			publish(admin, name, "1", withX(logsTo(c.workspace)))
			into := func(scope string) api.RequestInput {
				return assign(t, rig.Contoso, name, "1", `"x":`+quoted(c.value(scope)))
			}
			foreign := into(rig.Home.Subscription(1))
			require.Equal(t, []string{"SubscriptionNotVisible /parameters/x"}, pointers(rig.As[api.Problem](deployer.Post(foreign), http.StatusUnprocessableEntity)))
			admin.Post(foreign).Problem(http.StatusUnprocessableEntity, "WrongTenant")
			deployer.DryRun(into(rig.Contoso.Subscription(2)))
		})
	}
	require.Empty(t, r.Writes())
}

// G6, G12
func TestOnlyAReaderOfEveryTenantMayNameASubscriptionThatTheTokenCannotSee(t *testing.T) {
	t.Parallel()
	r, deployer := withDeployer(t, rig.Contoso, `"*"`)
	unseen := rig.Tailspin.Subscription(1)
	publish(r.Admin, "names", "1", withX(logsTo("[parameters('x')]")))
	named := assign(t, rig.Contoso, "names", "1", `"x":`+quoted(unseen+workspacePath))
	deployer.Post(named).Problem(http.StatusUnprocessableEntity, "SubscriptionNotVisible")
	require.Contains(t, warnings(r.Admin.Apply(named)), "names "+unseen+", which this tenant's credential cannot see")

	publish(r.Admin, "deploys", "1", withX(nested(`"subscriptionId":"[parameters('x')]",`, `"template":{}`)))
	r.Admin.Post(assign(t, rig.Contoso, "deploys", "1", `"x":`+quoted(path.Base(unseen)))).Problem(http.StatusUnprocessableEntity, "SubscriptionNotVisible")
}

// G5, G6
func TestAnIDThatAnEarlierTemplateGivesIsCheckedBeforeItIsSent(t *testing.T) {
	t.Parallel()
	own := rig.Contoso.Subscription(1)
	r, deployer := withDeployer(t, rig.Contoso, "["+own+"]")
	// The plan does not follow outputs, so it sees no id here.
	first := template("first", `"parameters":{"x":{"type":"string"}},"resources":[],`+
		`"outputs":{"prefix":{"type":"string","value":"/subscriptions/"},"rest":{"type":"string","value":"[parameters('x')]"}}`, `,"parameters":{"x":"[parameters('x')]"}`)
	publish(r.Admin, "b", "1", definition(`"parameters":{"x":{"type":"string"}}`, first,
		taking(logsTo("[parameters('x')]"), "[concat(artifacts('first').outputs.prefix, artifacts('first').outputs.rest, '"+workspacePath+"')]")))
	into := func(scope string) api.RequestInput {
		return assign(t, rig.Contoso, "b", "1", `"x":`+quoted(path.Base(scope)))
	}

	for _, c := range []struct {
		user        *rig.User
		scope, code string
	}{
		{deployer, rig.Contoso.Subscription(2), "Forbidden"},
		{r.Admin, rig.Home.Subscription(1), "WrongTenant"},
	} {
		failed := c.user.Run(into(c.scope))
		require.Equal(t, api.RequestStatusFailed, failed.Status, c.code)
		require.Equal(t, c.code, failed.Error.Code, failed.Error.Message)
		r.Admin.Apply(rig.Remove(failed))
	}
	for _, write := range r.Writes() {
		require.NotContains(t, string(write.Body), workspacePath)
	}
	sent := stepsOf(deployer.Apply(into(own)), armid.DeploymentStack)[1]
	require.Contains(t, string(r.Object(armid.DeploymentStack, sent.AzureID)), own+workspacePath)
}

// G6
func TestAWorkspaceThatMovesToAnotherTenantWhileARequestWaitsIsNotSent(t *testing.T) {
	t.Parallel()
	r := rig.Start(t, rig.NoWorkers, rig.Impatient)
	publish(r.Admin, "b", "1", withX(logsTo("[parameters('x')]")))
	moving := rig.Contoso.Subscription(2)
	queued := r.Admin.Submit(assign(t, rig.Contoso, "b", "1", `"x":`+quoted(moving+workspacePath)))
	r.Plant(fmt.Sprintf(`{"id":%q,"tenantId":%q}`, moving, rig.Fabrikam.ID()))
	r.Replica()
	require.Equal(t, "WrongTenant", r.Admin.Wait(queued.ID).Error.Code)
	require.Empty(t, r.Writes())
}
