package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/tenantry/tenantry/examples"
	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/testing/rig"
)

const woodgrove = rig.Woodgrove

// withCustomerStaff adds a caller who may do everything in contoso and woodgrove, and nothing elsewhere.
func withCustomerStaff(t *testing.T, options ...rig.Option) (*rig.Rig, *rig.User) {
	r := rig.Start(t, append(options, rig.Rules(string(examples.Rules)+fmt.Sprintf(`
  - name: customer-staff
    callers: {tenant: %s, objectIds: [%s]}
    tenants: [%s, %s]
    read: true
    request: {kinds: "*", scopes: "*", roles: "*", principals: "*", policies: "*", privileged: true, maxDuration: unlimited, approval: none}
`, tailspin.ID(), tailspin.User(5), contoso.ID(), woodgrove.ID())))...)
	return r, r.AsWith("requester", map[string]any{"oid": tailspin.User(5)})
}

func guidOf(subscription string) string { return strings.TrimPrefix(subscription, "/subscriptions/") }

// derived matches what differs between any two answers: times, and names and hashes that follow from the ids sent.
var derived = regexp.MustCompile(`[a-z]{3}_[a-z2-7]{52}|[0-9a-f]{16,64}|[0-9a-f]{8}-[0-9a-f]{4}-5[0-9a-f-]{21}|20\d\d-\d\d-\d\dT[\d:.]+Z`)

// G12
func TestAnotherCustomersSubscriptionIsAnsweredLikeAnUnknownOne(t *testing.T) {
	t.Parallel()
	r, staff := withCustomerStaff(t)
	r.Admin.Apply(fabrikam.Delegate(fabrikam.Subscription(1), "Managed services"))
	r.Admin.Apply(fabrikam.TagPolicy(fabrikam.Group("rg-app"), "tags"))

	const dryRun, batch = "/v1/requests?dryRun=true", "/v1/requests/batch?dryRun=true"
	const theirs = "/subscriptions/NAMED"
	policy := func(change func(*api.PolicyAssignment)) api.RequestInput {
		return with(contoso.TagPolicy(contoso.Group("rg-app"), "tags"), func(in *api.RequestInput) { change(in.PolicyAssignment) })
	}
	delegation := woodgrove.Delegate(theirs, "Managed services")
	custom := woodgrove.TagPolicy(theirs, "custom")
	custom.PolicyAssignment.PolicyDefinitionID = theirs + "/providers/Microsoft.Authorization/policyDefinitions/d"
	inContoso := api.RolloutSelector{TenantIds: []uuid.UUID{contoso.ID()}}

	for name, c := range map[string]struct {
		path string
		body any
	}{
		"a scope": {dryRun, policy(func(in *api.PolicyAssignment) { in.Scope = theirs })},
		"an identity": {dryRun, policy(func(in *api.PolicyAssignment) {
			in.Identity = &api.Identity{Type: api.IdentityTypeUserAssigned, UserAssignedIdentities: map[string]json.RawMessage{
				theirs + "/resourceGroups/rg-app/providers/Microsoft.ManagedIdentity/userAssignedIdentities/i": json.RawMessage("{}"),
			}}
		})},
		"a role": {dryRun, policy(func(in *api.PolicyAssignment) {
			in.IdentityRoles = []string{theirs + "/providers/Microsoft.Authorization/roleDefinitions/" + rig.Contributor}
		})},
		"a definition": {dryRun, policy(func(in *api.PolicyAssignment) { in.PolicyDefinitionID = custom.PolicyAssignment.PolicyDefinitionID })},
		"copyFrom": {dryRun, policy(func(in *api.PolicyAssignment) {
			in.CopyFrom = theirs + "/resourceGroups/rg-app/providers/Microsoft.Authorization/policyAssignments/tags"
		})},
		"a parameter":                    {dryRun, policy(func(in *api.PolicyAssignment) { in.Parameters["tagName"] = json.RawMessage(`"` + theirs + `"`) })},
		"a delegation":                   {dryRun, delegation},
		"a policy behind a delegation":   {batch, api.Batch{Requests: []api.RequestInput{delegation, woodgrove.TagPolicy(theirs+"/resourceGroups/rg-app", "tags")}}},
		"a definition behind delegation": {batch, api.Batch{Requests: []api.RequestInput{delegation, custom}}},
		"verify":                         {contoso.Path() + "/verify", json.RawMessage(`{"subscriptionIds": ["NAMED"]}`)},
		"a rollout's target": {"/v1/rollouts?dryRun=true", json.RawMessage(`{"targets": {"subscriptionIds": ["NAMED"]}, "requests": [{"policyAssignment":
			{"scope": "/subscriptions/{subscriptionId}", "name": "p", "policyDefinitionId": "` + rig.InheritTag + `"}}]}`)},
		"a rollout's request": {"/v1/rollouts?dryRun=true", api.RolloutInput{Targets: inContoso, Requests: []api.RolloutRequest{{PolicyAssignment: policy(func(in *api.PolicyAssignment) {
			in.Scope, in.Parameters["tagName"] = "/subscriptions/{subscriptionId}", json.RawMessage(`"`+theirs+`"`)
		}).PolicyAssignment}}}},
	} {
		t.Run(name, func(t *testing.T) {
			body, err := json.Marshal(c.body)
			require.NoError(t, err)
			answer := func(subscription string) string {
				got := post(staff.In(t), c.path, strings.ReplaceAll(string(body), "NAMED", subscription))
				require.NotEqual(t, http.StatusBadRequest, got.Status, "%s", got.Body)
				return fmt.Sprint(got.Status, derived.ReplaceAllString(strings.ReplaceAll(string(got.Body), subscription, "NAMED"), ""))
			}
			unknown := answer(uuid.NewString())
			require.Equal(t, unknown, answer(guidOf(fabrikam.Subscription(1))), "another customer's")
			require.Equal(t, unknown, answer(guidOf(home.Subscription(1))), "the provider's")
			require.Equal(t, unknown, answer(guidOf(tailspin.Subscription(1))), "one that the token does not see")
		})
	}
	r.Admin.Post(policy(func(in *api.PolicyAssignment) { in.Scope = fabrikam.Subscription(1) })).Problem(http.StatusUnprocessableEntity, "WrongTenant")
}

// G12
func TestADelegationOfAnotherCustomersSubscriptionWaitsLikeAnUnknownOne(t *testing.T) {
	t.Parallel()
	r, staff := withCustomerStaff(t)
	// It is just what the other customer has deployed, so it would pass for deployed if anyone looked.
	r.Admin.Apply(fabrikam.Delegate(fabrikam.Subscription(1), "Managed services"))
	writes := len(r.Writes())
	theirs := staff.Run(woodgrove.Delegate(fabrikam.Subscription(1), "Managed services"))
	unknown := staff.Run(woodgrove.Delegate("/subscriptions/"+uuid.NewString(), "Managed services"))

	lists := func() (n int) {
		for _, call := range r.Sim.Calls() {
			if strings.Contains(call.URL, "/subscriptions?") {
				n++
			}
		}
		return n
	}
	before := lists()
	rig.Eventually(t, "both have been looked for", func() bool { return lists() >= before+2 })
	theirs, unknown = staff.Request(theirs.ID), staff.Request(unknown.ID)
	require.Equal(t, api.RequestStatusAwaitingCustomer, theirs.Status)
	require.Equal(t, derived.ReplaceAllString(unknown.Waiting.Detail, ""), derived.ReplaceAllString(theirs.Waiting.Detail, ""))
	require.Len(t, r.Writes(), writes)
}

// G12
func TestATenantsReadersAreNotToldThatASubscriptionIsAnothers(t *testing.T) {
	t.Parallel()
	r, staff := withCustomerStaff(t, rig.NoWorkers, rig.Impatient)
	r.Admin.Post(contoso.TagPolicy(home.Subscription(1), "tags")).Problem(http.StatusUnprocessableEntity, "WrongTenant")
	ofAdmin := r.Admin.Submit(contoso.TagPolicy(contoso.Subscription(2), "a"))
	ofStaff := staff.Submit(contoso.TagPolicy(contoso.Subscription(2), "b"))
	rollout := rig.As[api.Rollout](post(r.Admin, "/v1/rollouts", api.RolloutInput{
		Targets:  api.RolloutSelector{SubscriptionIds: []uuid.UUID{uuid.MustParse(guidOf(contoso.Subscription(2)))}},
		Requests: []api.RolloutRequest{{PolicyAssignment: contoso.TagPolicy("/subscriptions/{subscriptionId}", "c").PolicyAssignment}},
	}), http.StatusAccepted)
	r.Plant(fmt.Sprintf(`{"id": %q, "tenantId": %q}`, contoso.Subscription(2), fabrikam.ID()))
	r.Replica()

	require.Equal(t, "WrongTenant", r.Admin.Wait(ofAdmin.ID).Error.Code)
	require.Equal(t, "SubscriptionNotVisible", r.Admin.Wait(ofStaff.ID).Error.Code)
	require.Equal(t, "SubscriptionNotVisible", staff.Request(ofAdmin.ID).Error.Code)
	r.Admin.Do(http.MethodGet, "/v1/rollouts/"+rollout.ID, nil, "Prefer", "wait=60")
	for _, path := range []string{"/v1/requests", "/v1/events", "/v1/rollouts", "/v1/rollouts/" + rollout.ID, "/v1/rollouts/" + rollout.ID + "/targets"} {
		require.Contains(t, string(rig.Get[json.RawMessage](r.Admin, path)), "WrongTenant", path)
		require.NotRegexp(t, "WrongTenant|does not belong", string(rig.Get[json.RawMessage](staff, path)), path)
	}
	require.Empty(t, r.Writes())
}
