package blueprints_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenantry/tenantry/examples"
	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/armid"
	"github.com/tenantry/tenantry/internal/testing/rig"
)

func templateGrant(id, principal string) string {
	return fmt.Sprintf(`"resources":[{"type":"Microsoft.Authorization/roleAssignments","name":"g","properties":{`+
		`"roleDefinitionId":"[subscriptionResourceId('Microsoft.Authorization/roleDefinitions', '%s')]","principalId":%q}}]`, id, principal)
}

func TestRulesJudgeEachStep(t *testing.T) {
	t.Parallel()
	rule := func(name string, user int, privileged bool) string {
		return fmt.Sprintf(`
  - name: %s
    callers: {tenant: %s, objectIds: [%s]}
    tenants: [%[2]s]
    request: {kinds: [blueprintAssignment, roleAssignment], scopes: "*", roles: [%[4]s], principals: "*", maxDuration: unlimited, approval: none, privileged: %[5]t}
`, name, rig.Tailspin.ID(), rig.Tailspin.User(user), rig.Reader, privileged)
	}
	r := rig.Start(t, rig.Rules(string(examples.Rules)+rule("plain", 5, false)+rule("templates", 6, true)))
	plain, deployer := r.AsWith("requester", map[string]any{"oid": rig.Tailspin.User(5)}), r.AsWith("requester", map[string]any{"oid": rig.Tailspin.User(6)})
	for name, c := range map[string]struct {
		artifact string
		user     *rig.User
		status   int
	}{
		"reader":          {role("r", rig.Reader, quoted(someone), ""), plain, http.StatusAccepted},
		"contributor":     {role("r", rig.Contributor, quoted(someone), ""), plain, http.StatusForbidden},
		"policy":          {policy("p", rig.AllowedLocations, inEurope, ""), plain, http.StatusForbidden},
		"template":        {template("t", noResource, ""), plain, http.StatusForbidden},
		"template-reader": {template("t", templateGrant(rig.Reader, someone), ""), deployer, http.StatusAccepted},
		"template-owner":  {template("t", templateGrant(rig.Owner, someone), ""), deployer, http.StatusForbidden},
	} {
		publish(r.Admin, name, "1", definition("", c.artifact))
		answer := c.user.Post(assign(t, rig.Tailspin, name, "1", ""))
		require.Equal(t, c.status, answer.Status, "%s: %s", name, answer.Body)
	}
	require.Contains(t, warnings(r.Admin.DryRun(assign(t, rig.Tailspin, "template-owner", "1", ""))), "grants the role Owner ("+rig.Owner+") to "+someone)
}

func TestTenantryGrantsItselfNothing(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	own := rig.Tenantry.String()
	publish(r.Admin, "role", "1", definition("", role("r", rig.Owner, quoted(own), "")))
	publish(r.Admin, "template", "1", definition("", template("t", templateGrant(rig.Owner, own), "")))
	for _, name := range []string{"role", "template"} {
		r.Admin.Post(assign(t, rig.Home, name, "1", "")).Problem(http.StatusForbidden, "OwnPrincipal")
	}
	publish(r.Admin, "late", "1", definition(echoed, echo, role("r", rig.Owner, `"[artifacts('echo').outputs.who]"`, "")))
	require.Equal(t, "OwnPrincipal", r.Admin.Run(assign(t, rig.Home, "late", "1", `"who":[`+quoted(own)+`]`)).Error.Code)
}

func TestATemplateStaysInItsTenant(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	publish(r.Admin, "b", "1", definition(`"parameters":{"hub":{"type":"string"}}`, template("t",
		`"parameters":{"hub":{"type":"string"}},"resources":[{"type":"Microsoft.Resources/deployments","name":"n",`+
			`"subscriptionId":"[parameters('hub')]","properties":{"template":{"resources":[]}}}]`, `,"parameters":{"hub":"[parameters('hub')]"}`)))
	withHub := func(scope string) api.RequestInput {
		return assign(t, rig.Contoso, "b", "1", `"hub":`+quoted(strings.TrimPrefix(scope, "/subscriptions/")))
	}
	r.Admin.DryRun(withHub(rig.Contoso.Subscription(2)))
	r.Admin.Post(withHub(rig.Home.Subscription(1))).Problem(http.StatusUnprocessableEntity, "WrongTenant")

	publish(r.Admin, "computed", "1", definition("", template("t",
		`"resources":[{"type":"Microsoft.Resources/deployments","name":"n","subscriptionId":"[toLower('X')]","properties":{"template":{"resources":[]}}}]`, "")))
	r.Admin.Post(assign(t, rig.Contoso, "computed", "1", "")).Problem(http.StatusUnprocessableEntity, "SubscriptionUnknown")
	require.Contains(t, warnings(r.Admin.DryRun(assign(t, rig.Tailspin, "computed", "1", ""))), "cannot see all")
	r.Admin.Post(assign(t, rig.Home, "computed", "1", "")).Problem(http.StatusUnprocessableEntity, "SubscriptionUnknown")

	for name, c := range map[string]struct{ resource, code string }{
		"scope":  {`"scope":"[trim(' x')]"`, "SubscriptionUnknown"},
		"vault":  {`"properties":{"template":{},"parameters":{"p":{"reference":{"keyVault":{"id":"[trim(' x')]"}}}}}`, "SubscriptionUnknown"},
		"keys":   {`"tags":{"k":"[listKeys('` + rig.Home.Vault() + `', '2024-01-01').key]"}`, "WrongTenant"},
		"tenant": {`"scope":"/"`, "AboveSubscription"},
	} {
		if name != "vault" {
			c.resource += `,"properties":{"template":{}}`
		}
		publish(r.Admin, name, "1", definition("", template("t", `"resources":[{"type":"Microsoft.Resources/deployments","name":"n",`+c.resource+`}]`, "")))
		r.Admin.Post(assign(t, rig.Contoso, name, "1", "")).Problem(http.StatusUnprocessableEntity, c.code)
	}
	require.Empty(t, r.Writes())
}

func TestOnlyAFreshReadingRefuses(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	publish(r.Admin, "b", "1", definition(`"resourceGroups":{"app":{"name":"rg-new","location":"eastus"}}`))
	input, group := assign(t, rig.Tailspin, "b", "1", ""), rig.Tailspin.Group("rg-new")
	r.Plant(fmt.Sprintf(`{"id":%q,"location":"westeurope"}`, group))
	r.Admin.Post(input).Problem(http.StatusUnprocessableEntity, "ResourceGroupElsewhere")
	r.Sim.Remove(group)
	require.Equal(t, []string{"create blueprintAssignments", "create resourceGroups"}, actions(r.Admin.DryRun(input)))
}

func TestAWarmSubmissionReadsNothing(t *testing.T) {
	t.Parallel()
	r := rig.Start(t, rig.NoWorkers)
	input := landingZone(t, r)
	rig.Eventually(t, "a submission makes no call", func() bool {
		before := len(r.Sim.Calls())
		r.Admin.Submit(input)
		return len(r.Sim.Calls()) == before
	})
}

func TestMissingRightsAreListed(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	publish(r.Admin, "b", "1", definition("", role("r", rig.Reader, quoted(someone), ""), policy("p", rig.AllowedLocations, inEurope, ""),
		template("t", `"resources":[{"type":"Microsoft.Authorization/locks","name":"keep"}]`, "")))
	refusal := func(tenant rig.Tenant) api.Problem {
		input := assign(t, tenant, "b", "1", "")
		input.BlueprintAssignment.Locks = &api.BlueprintLocks{Mode: api.BlueprintLocksModeAllResourcesDoNotDelete}
		return rig.As[api.Problem](r.Admin.Post(input), http.StatusUnprocessableEntity)
	}
	require.Equal(t, []string{"ManagedIdentityRequired /version", "ActionNotDelegated /scope"}, pointers(refusal(rig.Contoso)))

	// Tenantry is no longer Owner in tailspin, but Contributor.
	for _, grant := range r.Sim.Resources(string(armid.RoleAssignment)) {
		id := rig.Field[string](t, grant, "id")
		if r.Sim.Remove(id); strings.HasPrefix(id, subscription) {
			r.Plant(strings.ReplaceAll(string(grant), rig.Owner, rig.Contributor))
		}
	}
	faults := refusal(rig.Tailspin).Errors
	missing := []string{"roleAssignments/write", "policyAssignments/write", "locks/write", "manageDenySetting/action"}
	require.Len(t, faults, len(missing), "%v", faults)
	for i, action := range missing {
		require.Contains(t, faults[i].Detail, action)
	}
	require.Empty(t, r.Writes())
}

// asOwner calls the simulator's ARM as an owner of fabrikam's subscriptions, and returns the status and the body.
func asOwner(t *testing.T, r *rig.Rig, method, id string) (int, string) {
	t.Helper()
	credential := r.Info.Credentials["fabrikam"]
	send := func(method, address, body string, headers ...string) (int, []byte) {
		request, err := http.NewRequestWithContext(t.Context(), method, r.Sim.URL()+address, strings.NewReader(body))
		require.NoError(t, err)
		for i := 0; i < len(headers); i += 2 {
			request.Header.Set(headers[i], headers[i+1])
		}
		response, err := r.Sim.Client().Do(request)
		require.NoError(t, err)
		defer response.Body.Close()
		received, err := io.ReadAll(response.Body)
		require.NoError(t, err)
		return response.StatusCode, received
	}
	_, issued := send(http.MethodPost, "/"+rig.Fabrikam.ID().String()+"/oauth2/v2.0/token", url.Values{
		"grant_type": {"client_credentials"}, "client_id": {fmt.Sprint(credential.ClientID)}, "client_secret": {credential.ClientSecret}, "scope": {r.Sim.URL() + "/.default"},
	}.Encode(), "Content-Type", "application/x-www-form-urlencoded")
	status, body := send(method, id+"?api-version=2024-07-01", `{"location":"westeurope"}`,
		"Content-Type", "application/json", "Authorization", "Bearer "+rig.Field[string](t, issued, "access_token"))
	return status, string(body)
}

func TestLocksStopTheCustomersOwner(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	const stackOwner = "adb29209-aa1d-457b-a786-c913953d2891"
	delegation := rig.Fabrikam.Delegate(rig.Fabrikam.Subscription(1), "Managed services")
	for _, id := range []string{rig.Contributor, stackOwner} {
		delegation.Delegation.Authorizations = append(delegation.Delegation.Authorizations, api.Authorization{PrincipalID: rig.Tenantry, RoleDefinitionID: id})
	}
	r.Admin.Apply(delegation)
	group := rig.Fabrikam.Group("rg-app")
	identity := group + "/providers/Microsoft.ManagedIdentity/userAssignedIdentities/app"
	r.Plant(fmt.Sprintf(`{"id":%q}`, identity))
	publish(r.Admin, "b", "1", definition(appGroup, template("t", `"resources":[{"type":"Microsoft.ManagedIdentity/userAssignedIdentities","name":"app"}]`, inAppGroup)))
	publish(r.Admin, "b", "2", definition(`"resourceGroups":{"app":{"name":"rg-app","tags":{"v":"2"}}}`, template("t", noResource, inAppGroup)))
	denied := func(method, id string) bool {
		status, body := asOwner(t, r, method, id)
		require.True(t, status < 300 || strings.Contains(body, "DenyAssignmentAuthorizationFailed"), body)
		return status == http.StatusForbidden
	}

	input := assign(t, rig.Fabrikam, "b", "1", "")
	input.BlueprintAssignment.Locks = &api.BlueprintLocks{Mode: api.BlueprintLocksModeAllResourcesDoNotDelete, ExcludedActions: []string{"Microsoft.Web/*"}}
	stack := stepsOf(r.Admin.Apply(input), armid.DeploymentStack)[1]
	require.Equal(t, []map[string]string{{"id": identity, "status": "managed", "denyStatus": "denyDelete"}},
		rig.Field[[]map[string]string](t, r.Object(armid.DeploymentStack, stack.AzureID), "properties", "resources"))
	require.True(t, denied(http.MethodDelete, identity))
	require.True(t, denied(http.MethodDelete, group), "deleting the group must not get round the lock")
	require.False(t, denied(http.MethodPut, group))

	input.BlueprintAssignment.Locks.Mode = api.BlueprintLocksModeAllResourcesReadOnly
	r.Admin.Apply(input)
	require.True(t, denied(http.MethodPut, group))
	requireNoWrite(t, r, input)

	input.BlueprintAssignment.Version = "2"
	upgraded := r.Admin.Apply(input)
	require.JSONEq(t, `{"v":"2"}`, string(rig.Field[json.RawMessage](t, r.Object(armid.ResourceGroupType, group), "tags")))
	r.Admin.Apply(rig.Remove(upgraded))
	require.NotNil(t, r.Object(armid.UserAssignedIdentity, identity))
	require.False(t, denied(http.MethodDelete, group))
}
