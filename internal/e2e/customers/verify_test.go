package customers_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/armid"
	"github.com/tenantry/tenantry/internal/azuresim"
	"github.com/tenantry/tenantry/internal/sandbox"
	"github.com/tenantry/tenantry/internal/testing/rig"
)

func TestVerifyGivesTheDelegationThatARefusedRoleNeeds(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	report := verify(r, contoso, nil)
	require.True(t, report.Ok, "%+v", report)
	require.Len(t, report.Subscriptions, 2)
	require.Len(t, report.Subscriptions[0].GrantableRoles, 3)
	require.Nil(t, report.Subscriptions[0].Fix)

	policy := contoso.TagPolicy(contoso.Subscription(1), "tags")
	policy.PolicyAssignment.IdentityRoles = []string{monitoringReader}
	body := fmt.Sprintf(`{"roles": [%q]}`, monitoringReader)
	require.Contains(t, r.Admin.Post(policy).Problem(http.StatusUnprocessableEntity, "RoleNotDelegated").Detail, contoso.Path()+"/verify with "+body)
	subscription := verify(r, contoso, body).Subscriptions[0]
	require.Equal(t, []uuid.UUID{uuid.MustParse(monitoringReader)}, subscription.MissingRoles)

	onboard(t, r, *subscription.Fix)
	require.Equal(t, 1, stored(t, r, contoso, armid.RegistrationAssignment), "the one that stood was widened")
	require.True(t, verify(r, contoso, body).Subscriptions[0].Ok)
	r.Admin.Apply(policy)

	problem := r.Admin.Do(http.MethodPost, contoso.Path()+"/verify", api.VerifyInput{Roles: []string{rig.Owner}}).Problem(http.StatusUnprocessableEntity, "RoleNotDelegable")
	require.Contains(t, problem.Detail, "identityRoles")
}

func TestVerifyOnboardsFromNothing(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	report := verify(r, fabrikam, nil)
	require.False(t, report.Ok)
	require.Len(t, report.Subscriptions, 2)
	for _, subscription := range report.Subscriptions {
		require.NotContains(t, subscription.Can, api.CapabilityRead)
		r.Admin.Apply(subscription.Fix)
	}
	require.True(t, verify(r, fabrikam, nil).Ok)

	require.Equal(t, "NoSubscription", verify(r, woodgrove, nil).Problems[0].Code)
	ids := []uuid.UUID{report.Subscriptions[0].SubscriptionID, uuid.MustParse(strings.TrimPrefix(woodgrove.Subscription(1), "/subscriptions/"))}
	named := verify(r, woodgrove, api.VerifyInput{SubscriptionIds: ids}).Subscriptions
	require.Equal(t, "WrongTenant", named[0].Error.Code)
	require.Empty(t, named[0].Delegations)
	onboard(t, r, *named[1].Fix)
	require.True(t, verify(r, woodgrove, nil).Ok)
}

func TestVerifyNamesTheActionsThatADirectTenantLacks(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	report := verify(r, rig.Tailspin, nil)
	require.True(t, report.Ok)
	for _, grant := range r.Sim.Resources(string(armid.RoleAssignment)) {
		if rig.Field[uuid.UUID](t, grant, "properties", "principalId") == report.PrincipalID {
			r.Sim.Remove(rig.Field[string](t, grant, "id"))
		}
	}
	r.Plant(fmt.Sprintf(`{"id": "%s/providers/%s/%s", "properties": {"principalId": %q, "roleDefinitionId": %q}}`,
		rig.Tailspin.Subscription(1), armid.RoleAssignment, uuid.New(), report.PrincipalID, rig.ResourcePolicyContributor))

	subscription := verify(r, rig.Tailspin, nil).Subscriptions[0]
	require.Contains(t, subscription.Can, api.CapabilityAssignPolicy)
	require.Equal(t, api.CapabilityGrantRoles, subscription.Missing[0].Capability)
	require.Contains(t, subscription.Missing[0].Actions, "Microsoft.Authorization/roleAssignments/write")
	require.Nil(t, subscription.Fix)
}

func TestVerifyNamesABrokenCredential(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	name := rig.Get[api.Tenant](r.Admin, fabrikam.Path()).CustomerCredential
	r.Sim.RevokeTokens()
	r.Sim.AddFault(azuresim.Fault{URLContains: fabrikam.ID().String() + "/oauth2", Times: -1, Status: http.StatusUnauthorized, Body: `{"error": "invalid_client"}`})
	report := verify(r, fabrikam, nil)
	require.False(t, report.Ok)
	require.True(t, slices.ContainsFunc(report.Problems, func(problem api.Failure) bool {
		return problem.Code == "CredentialFailed" && strings.Contains(problem.Message, fmt.Sprintf("credential %q", name))
	}), "%+v", report.Problems)
}

func TestVerifyIsForThoseWhoMayRead(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	for user, status := range map[string]int{"auditor": http.StatusOK, "requester": http.StatusNotFound, "outsider": http.StatusNotFound} {
		require.Equal(t, status, r.As(user).Do(http.MethodPost, contoso.Path()+"/verify", nil).Status, user)
	}
}

// The simulator has no groups, so ARM's answer for a member is given as a fault.
func TestAGroupsRoleCountsOnlyIfAzureGivesItToTenantry(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	input := fabrikam.Delegate(fabrikam.Subscription(1), "Partly through a group")
	input.Delegation.Authorizations[2].PrincipalID = uuid.New()
	r.Admin.Apply(input)
	policy := fabrikam.TagPolicy(fabrikam.Subscription(1), "tags")
	r.Admin.Post(policy).Problem(http.StatusUnprocessableEntity, "RoleNotDelegated")

	r.Sim.AddFault(azuresim.Fault{URLContains: "/permissions", Times: -1, Status: http.StatusOK,
		Body: `{"value": [{"actions": ["*/read", "Microsoft.Authorization/*"]}]}`})
	require.Len(t, r.Admin.DryRun(policy).Plan.Steps, 2)
}

func TestVerificationsAtTheSameTimeShareAListingOfTheFleet(t *testing.T) {
	t.Parallel()
	const fleet = 30
	r := rig.Start(t, rig.NoWorkers, func(opts *sandbox.Options) { opts.Customers = fleet })
	tenants := slices.DeleteFunc(rig.List[api.Tenant](r.Admin, "/v1/tenants"), func(tenant api.Tenant) bool { return tenant.Labels["fleet"] == "" })
	require.Len(t, tenants, fleet)
	const listing = "/subscriptions?"
	r.Sim.ClearCalls()
	r.Sim.AddFault(azuresim.Fault{URLContains: listing, DelayMs: 1000, Times: -1})

	answers := make([]rig.Answer, fleet)
	var verifying sync.WaitGroup
	for i, tenant := range tenants {
		verifying.Go(func() {
			answers[i] = r.Admin.Do(http.MethodPost, "/v1/tenants/"+tenant.TenantID.String()+"/verify", nil)
		})
	}
	verifying.Wait()
	for _, answer := range answers {
		require.Len(t, rig.As[api.Verification](answer, http.StatusOK).Subscriptions, 1)
	}
	listings := slices.DeleteFunc(r.Sim.Calls(), func(call azuresim.Call) bool { return !strings.HasPrefix(call.URL, listing) })
	require.NotEmpty(t, listings)
	require.LessOrEqual(t, len(listings), fleet/3, "two, unless the calls are seconds apart")
}
