package customers_test

import (
	"fmt"
	"net/http"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/armid"
	"github.com/tenantry/tenantry/internal/azuresim"
	"github.com/tenantry/tenantry/internal/testing/rig"
)

func TestADelegationSucceedsOnceItWorks(t *testing.T) {
	t.Parallel()
	r := rig.Start(t, rig.Simulator(lagging))
	input := fabrikam.Delegate(fabrikam.Subscription(1), "Managed services")
	first := r.Admin.Apply(input)
	require.Contains(t, verify(r, fabrikam, nil).Subscriptions[0].Can, api.CapabilityAssignPolicy)
	for _, write := range r.Writes() {
		require.NotContains(t, string(write.Body), `"registrationDefinition":`, "ARM only shows that")
	}

	writes := len(r.Writes())
	slices.Reverse(input.Delegation.Authorizations)
	r.Admin.Apply(input)
	require.Len(t, r.Writes(), writes, "a repeat in another order writes nothing")

	input.Delegation.Authorizations[0].DelegatedRoleDefinitionIds = []string{rig.Contributor, rig.Reader}
	changed := r.Admin.Apply(input)
	require.Equal(t, first.AssignmentID, changed.AssignmentID)
	for _, step := range changed.Plan.Steps {
		require.Equal(t, api.ActionUpdate, step.Action)
	}
	policy := fabrikam.TagPolicy(fabrikam.Subscription(1), "tags")
	policy.PolicyAssignment.IdentityRoles = []string{rig.Reader}
	r.Admin.Apply(policy)

	input.Delegation.Authorizations[0].PrincipalIDDisplayName = "Our automation"
	relabelled := r.Admin.Apply(input)
	require.Contains(t, string(r.Object(armid.RegistrationDefinition, relabelled.Plan.Steps[0].AzureID)), "Our automation")

	for _, removal := range offboard(r, fabrikam, "remove") {
		r.Admin.Succeeded(removal)
	}
	require.Zero(t, stored(t, r, fabrikam, armid.RegistrationAssignment)+stored(t, r, fabrikam, armid.RegistrationDefinition))
}

func TestADelegationThatNeverWorksDoesNotSucceed(t *testing.T) {
	t.Parallel()
	r := rig.Start(t, rig.Impatient)
	r.Sim.AddFault(azuresim.Fault{URLContains: "/permissions", Times: -1, Status: http.StatusOK, Body: `{"value": []}`})
	require.Contains(t, failed(t, r.Admin.Run(fabrikam.Delegate(fabrikam.Subscription(1), "Managed services")), "TimedOut"), rig.ResourcePolicyContributor)
}

func TestDelegationWithEligibleAuthorizations(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	eligible := []api.EligibleAuthorization{{
		PrincipalID: rig.Home.User(1), PrincipalIDDisplayName: "On call", RoleDefinitionID: rig.Contributor,
		JustInTimeAccessPolicy: &api.JustInTimeAccessPolicy{
			MultiFactorAuthProvider: "Azure", MaximumActivationDuration: "PT2H",
			ManagedByTenantApprovers: []api.EligibleApprover{{PrincipalID: rig.Home.User(2), PrincipalIDDisplayName: "Lead"}},
		},
	}}
	written, deployed := fabrikam.Delegate(fabrikam.Group("rg-app"), "On call"), woodgrove.Delegate(woodgrove.Subscription(1), "On call")
	written.Delegation.EligibleAuthorizations, deployed.Delegation.EligibleAuthorizations = eligible, eligible
	for _, request := range []api.Request{r.Admin.Apply(written), onboard(t, r, deployed)} {
		definition := r.Object(armid.RegistrationDefinition, request.Plan.Steps[0].AzureID)
		require.Equal(t, eligible, rig.Field[[]api.EligibleAuthorization](t, definition, "properties", "eligibleAuthorizations"))
		require.Len(t, rig.Field[[]api.Authorization](t, definition, "properties", "authorizations"), 3, "nothing was made permanent")
	}
	require.Contains(t, r.Writes()[0].URL, "api-version=2022-10-01")
	require.Contains(t, r.Writes()[1].URL, "/resourceGroups/rg-app/")
}

func TestDelegationOfABuiltInRoleThatNowHasDataActions(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	for _, tenant := range []rig.Tenant{fabrikam, woodgrove} {
		input := with(tenant.Delegate(tenant.Subscription(1), "Logs"), rig.Tenantry, rig.LogAnalyticsContributor)
		problem := r.Admin.Post(input).Problem(http.StatusUnprocessableEntity, "RoleNotDelegable")
		require.Equal(t, "/delegation/authorizations/0/roleDefinitionId", problem.Errors[0].Pointer)
		require.Regexp(t, "Log Analytics Contributor.*data actions", problem.Detail)
	}
	require.Empty(t, r.Writes())
}

func TestThroughLighthouseARoleForAPolicyAssignmentsIdentity(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	policy := contoso.TagPolicy(contoso.Group("rg-app"), "tags")
	policy.PolicyAssignment.IdentityRoles = []string{rig.Reader, rig.TagContributor}
	request := r.Admin.Apply(policy)
	grants := r.Writes()[1:]
	require.Len(t, grants, 2)
	for _, grant := range grants {
		require.Equal(t, request.Plan.Steps[0].AzureID, rig.Field[string](t, grant.Body, "properties", "delegatedManagedIdentityResourceId"))
	}
}

func TestARequestAtAManagementGroupByACredentialThatAlsoSeesDelegatedSubscriptions(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	const group = "/providers/Microsoft.Management/managementGroups/platform"
	r.Admin.Post(contoso.TagPolicy(group, "tags")).Problem(http.StatusUnprocessableEntity, "WrongTenant")
	r.Admin.Post(fabrikam.Delegate(group, "Everything")).Problem(http.StatusUnprocessableEntity, "InvalidScope")
	r.Admin.Apply(rig.Home.Grant(group, rig.Home.User(2), rig.Reader))
	require.Len(t, r.Writes(), 1)
	require.Equal(t, rig.Home.ID().String(), r.Writes()[0].TenantID)
}

func TestAnUnregisteredProviderIsAStep(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	r.Plant(fmt.Sprintf(`{"id": "%s/providers/Microsoft.ManagedServices", "registrationState": "NotRegistered"}`, fabrikam.Subscription(1)))
	input := fabrikam.Delegate(fabrikam.Group("rg-app"), "Managed services")
	planned := r.Admin.DryRun(input).Plan.Steps
	require.Len(t, planned, 3)
	require.Equal(t, string(armid.ResourceProvider), planned[0].Resource)
	require.Equal(t, api.ActionRun, planned[0].Action)
	r.Admin.Apply(input)
	require.Len(t, r.Admin.DryRun(input).Plan.Steps, 2)
}

func TestWhatAnotherMadeIsFoundOrAdopted(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	input := fabrikam.Delegate(fabrikam.Subscription(1), "Managed services")
	assignmentID, definitionID := plantForeign(t, r, input.Delegation)

	found := r.Admin.Apply(input)
	require.Equal(t, api.OriginFound, r.Admin.Assignment(found.AssignmentID).Origin)
	wider := with(input, rig.Home.User(1), rig.Reader)
	require.Contains(t, failed(t, r.Admin.Run(wider), "MadeByAnother"), "authorizations")
	r.Admin.Apply(rig.Remove(found))
	timed := input
	timed.ExpiresIn = "PT1H"
	failed(t, r.Admin.Run(timed), "MadeByAnother")
	require.Empty(t, r.Writes())

	wider.Adopt = true
	adopted := r.Admin.Apply(wider)
	assignment := r.Admin.Assignment(adopted.AssignmentID)
	require.Equal(t, api.OriginAdopted, assignment.Origin)
	require.Equal(t, assignmentID, assignment.AzureID)
	require.Contains(t, string(r.Object(armid.RegistrationDefinition, definitionID)), rig.Reader)
	r.Admin.Apply(with(input, rig.Home.User(1), monitoringReader))
	require.Contains(t, string(r.Object(armid.RegistrationDefinition, definitionID)), monitoringReader)
	require.Equal(t, 1, stored(t, r, fabrikam, armid.RegistrationDefinition))

	r.Admin.Apply(rig.Remove(adopted))
	require.Zero(t, stored(t, r, fabrikam, armid.RegistrationAssignment)+stored(t, r, fabrikam, armid.RegistrationDefinition))
}

func TestAnOfferThatAnotherScopeSharesIsLeftAlone(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	input := fabrikam.Delegate(fabrikam.Group("rg-app"), "Two groups")
	_, definition := plantForeign(t, r, input.Delegation)
	other := plantAssignment(r, fabrikam.Group("rg-data"), definition)
	input.Adopt = true
	r.Admin.Post(with(input, rig.Home.User(1), rig.Reader)).Problem(http.StatusUnprocessableEntity, "OfferShared")
	r.Admin.Apply(rig.Remove(r.Admin.Apply(input)))
	require.NotNil(t, r.Object(armid.RegistrationDefinition, definition))
	require.NotNil(t, r.Object(armid.RegistrationAssignment, other))
	require.Equal(t, 1, stored(t, r, fabrikam, armid.RegistrationAssignment))
}

func TestContososOwnDelegationIsFoundAdoptedAndOffboarded(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	input := api.RequestInput{TenantID: contoso.ID(), Delegation: &verify(r, contoso, nil).Subscriptions[0].Delegations[0]}
	for i := range input.Delegation.Authorizations {
		input.Delegation.Authorizations[i].PrincipalIDDisplayName = ""
	}
	request := r.Admin.Apply(input)
	require.Equal(t, api.OriginFound, r.Admin.Assignment(request.AssignmentID).Origin)
	failed(t, r.Admin.Run(contoso.Delegate(contoso.Subscription(1), "Managed services")), "MadeByAnother")
	input.Adopt = true
	r.Admin.Apply(input)
	require.Empty(t, r.Writes())

	r.Admin.Apply(contoso.TagPolicy(contoso.Subscription(1), "tags"))
	for _, removal := range offboard(r, contoso, "remove") {
		r.Admin.Succeeded(removal)
	}
	require.Zero(t, stored(t, r, contoso, armid.RegistrationAssignment)+stored(t, r, contoso, armid.PolicyAssignment))
}
