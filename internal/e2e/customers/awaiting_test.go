package customers_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"github.com/tenantry/tenantry/examples"
	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/armid"
	"github.com/tenantry/tenantry/internal/testing/rig"
)

func TestTheCustomerOnboardsChangesAndIsLeft(t *testing.T) {
	t.Parallel()
	for name, scope := range map[string]string{"subscription": woodgrove.Subscription(1), "resource group": woodgrove.Group("rg-app")} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := rig.Start(t)
			r.Replica()
			input := woodgrove.Delegate(scope, "Managed services")
			first := onboard(t, r, input)
			assignment := r.Admin.Assignment(first.AssignmentID)
			require.Equal(t, api.OriginCreated, assignment.Origin)
			require.Equal(t, scope, assignment.Delegation.Scope)
			r.Admin.Do(http.MethodGet, "/v1/requests/"+first.ID+"/template", nil).Problem(http.StatusConflict, "NotAwaitingCustomer")

			require.Equal(t, api.RequestStatusSucceeded, r.Admin.Run(input).Status, "a repeat needs no customer")
			changed := onboard(t, r, with(input, rig.Home.User(1), rig.Reader))
			require.Equal(t, first.AssignmentID, changed.AssignmentID)
			require.Len(t, r.Admin.Assignment(first.AssignmentID).Delegation.Authorizations, 4)
			require.Empty(t, r.Writes())
			require.Equal(t, 1, stored(t, r, woodgrove, armid.RegistrationAssignment))

			r.Admin.Apply(woodgrove.TagPolicy(woodgrove.Group("rg-app"), "tags"))
			for _, removal := range offboard(r, woodgrove, "remove") {
				r.Admin.Succeeded(removal)
			}
			require.Zero(t, stored(t, r, woodgrove, armid.RegistrationAssignment))
			require.Zero(t, stored(t, r, woodgrove, armid.PolicyAssignment))
			require.Equal(t, http.StatusNoContent, r.Admin.Do(http.MethodDelete, woodgrove.Path(), nil).Status)
		})
	}
}

func TestTheTemplateKeepsTextAsText(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	input := woodgrove.Delegate(woodgrove.Group("rg-data"), "[subscription().id]")
	input.Delegation.Description = "[Draft] no expression"
	input.Delegation.Authorizations[0].PrincipalIDDisplayName = "[[a]"
	request := r.Admin.Run(input)
	require.Equal(t, "Customer", request.Waiting.Reason)
	require.False(t, request.Waiting.Until.IsZero())

	tpl := templateOf(r, request)
	require.Contains(t, tpl.Schema, "subscriptionDeploymentTemplate")
	offer, nested := tpl.Resources[0], tpl.Resources[1]
	require.Equal(t, "[[subscription().id]", rig.Field[string](t, offer.Properties, "registrationDefinitionName"))
	require.Equal(t, "[Draft] no expression", rig.Field[string](t, offer.Properties, "description"))
	require.Equal(t, "[[[a]", rig.Field[[]api.Authorization](t, offer.Properties, "authorizations")[0].PrincipalIDDisplayName)
	require.Equal(t, "rg-data", nested.ResourceGroup)
	require.Equal(t, []string{offer.Name}, nested.DependsOn)

	r.As("requester").Do(http.MethodGet, "/v1/requests/"+request.ID+"/template", nil).Problem(http.StatusNotFound, "NotFound")
	deploy(t, r, request)
	r.Admin.Succeeded(movedOn(t, r, request))
}

func TestSomethingElseIsNamedAndTheRequestWaitsOn(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	input := woodgrove.Delegate(woodgrove.Subscription(1), "Managed services")
	request := r.Admin.Run(with(input, rig.Home.User(1), rig.Reader))
	says := func(text string) string {
		rig.Eventually(t, "the request says "+text, func() bool { return strings.Contains(r.Admin.Request(request.ID).Waiting.Detail, text) })
		return r.Admin.Request(request.ID).Waiting.Detail
	}
	plantForeign(t, r, woodgrove.Delegate(woodgrove.Subscription(1), "Another name").Delegation)
	says(`only "Another name"`)

	theirs, _ := plantForeign(t, r, with(input, rig.Home.User(2), rig.Contributor).Delegation)
	require.Regexp(t, "lacks .*"+rig.Reader+".*also has .*"+rig.Home.User(2).String(), says("differs"))

	deploy(t, r, request)
	r.Admin.Succeeded(movedOn(t, r, request))
	assignment := r.Admin.Assignment(request.AssignmentID)
	require.Equal(t, theirs, assignment.AzureID, "the template corrects what stands, under its GUIDs")
	require.Equal(t, api.OriginAdopted, assignment.Origin)
	require.Empty(t, r.Writes())
}

func TestASubscriptionOfAnotherTenantFailsTheRequest(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	r.Admin.Post(woodgrove.Delegate(contoso.Subscription(1), "Visible")).Problem(http.StatusUnprocessableEntity, "WrongTenant")

	request := r.Admin.Run(woodgrove.Delegate(fabrikam.Subscription(1), "Not visible yet"))
	deploy(t, r, request)
	require.NotContains(t, failed(t, movedOn(t, r, request), "WrongTenant"), fabrikam.ID().String())
	require.Equal(t, api.AssignmentStatusRemoved, r.Admin.Assignment(request.AssignmentID).Status)
}

func TestManyWaitingRequestsShareOneList(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	var batch api.Batch
	for n := range 40 {
		batch.Requests = append(batch.Requests, woodgrove.Delegate(woodgrove.Subscription(n+10), "Managed services"))
	}
	rig.As[api.RequestList](r.Admin.Do(http.MethodPost, "/v1/requests/batch", batch), http.StatusAccepted)
	before := len(r.Sim.Calls())
	rig.Eventually(t, "two rounds have passed", func() bool { return len(r.Sim.Calls()) >= before+2 })
	for _, call := range r.Sim.Calls()[before:] {
		require.Contains(t, call.URL, "/subscriptions?")
	}
}

func TestWhatTheCustomerMustGiveIsKnownEarly(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	input := woodgrove.Delegate(woodgrove.Subscription(1), "For a day")
	require.Empty(t, r.Admin.DryRun(input).Plan.Warnings)
	input.Delegation.Authorizations = []api.Authorization{{PrincipalID: rig.Home.User(1), RoleDefinitionID: rig.Reader}}
	require.Contains(t, warnings(r.Admin.DryRun(input)), "cannot see it deployed")
	input.ExpiresIn = "P1D"
	r.Admin.Post(input).Problem(http.StatusUnprocessableEntity, "DeleteRoleRequired")
}

func TestAPolicyFollowsItsDelegationInABatch(t *testing.T) {
	t.Parallel()
	r := rig.Start(t, rig.Simulator(lagging))
	r.Admin.Post(fabrikam.TagPolicy(fabrikam.Group("rg-app"), "tags")).Problem(http.StatusUnprocessableEntity, "SubscriptionNotVisible")
	submit := func(inputs ...api.RequestInput) rig.Answer {
		return r.Admin.Do(http.MethodPost, "/v1/requests/batch", api.Batch{Requests: inputs})
	}
	narrow := fabrikam.Delegate(fabrikam.Subscription(1), "Managed services")
	narrow.Delegation.Authorizations[2].DelegatedRoleDefinitionIds = []string{rig.Reader}
	submit(narrow, fabrikam.TagPolicy(fabrikam.Group("rg-app"), "tags")).Problem(http.StatusUnprocessableEntity, "RoleNotDelegated")
	submit(fabrikam.Delegate(fabrikam.Group("rg-data"), "Data"), fabrikam.TagPolicy(fabrikam.Group("rg-app"), "tags")).
		Problem(http.StatusUnprocessableEntity, "ActionNotDelegated")

	r.Admin.Apply(narrow)
	r.Admin.ApplyAll(fabrikam.Delegate(fabrikam.Subscription(1), "Managed services"), fabrikam.TagPolicy(fabrikam.Group("rg-app"), "tags"))
	for _, write := range r.Writes()[:4] {
		require.Contains(t, write.URL, "Microsoft.ManagedServices", "the policy waits for the change")
	}

	requests := rig.As[api.RequestList](submit(
		woodgrove.Delegate(woodgrove.Subscription(1), "Managed services"), woodgrove.TagPolicy(woodgrove.Subscription(1), "tags")), http.StatusAccepted).Value
	require.Equal(t, api.RequestStatusQueued, requests[1].Status)
	deploy(t, r, requests[0])
	r.Admin.Succeeded(requests[1])
}

func TestTheCustomerIsAskedOnlyAfterApproval(t *testing.T) {
	t.Parallel()
	r := rig.Start(t, rig.Rules(string(examples.Rules)+fmt.Sprintf(`
  - name: onboarding
    callers: {tenant: %s, objectIds: [%s]}
    tenants: [%s]
    read: true
    request: {kinds: [delegation], scopes: "*", roles: "*", principals: "*", maxDuration: unlimited, privileged: true, approval: {count: 1, by: [*admin], otherTenants: true}}
`, rig.Home.ID(), rig.Home.User(3), woodgrove.ID())))
	asked := r.As("outsider").Run(woodgrove.Delegate(woodgrove.Subscription(1), "Managed services"))
	require.Equal(t, api.RequestStatusAwaitingApproval, asked.Status)
	r.Admin.Do(http.MethodGet, "/v1/requests/"+asked.ID+"/template", nil).Problem(http.StatusConflict, "NotAwaitingCustomer")

	approved := rig.As[api.Request](r.AsWith("admin", map[string]any{"groups": []string{rig.Home.User(9).String()}}).Approve(asked), http.StatusOK)
	require.Equal(t, api.RequestStatusAwaitingCustomer, approved.Status)
	deploy(t, r, approved)
	r.Admin.Succeeded(movedOn(t, r, approved))
}

func TestARequestLapsesAfterThirtyDays(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	request := r.Admin.Run(woodgrove.Delegate(woodgrove.Subscription(1), "Managed services"))
	require.WithinDuration(t, request.CreatedAt.Add(30*24*time.Hour), request.Waiting.Deadline, time.Hour)

	db, err := pgx.Connect(t.Context(), r.Info.DatabaseURL)
	require.NoError(t, err)
	defer db.Close(t.Context())
	_, err = db.Exec(t.Context(), `SET tenantry.tenants = '*';
		UPDATE requests SET lapses_at = now(), state = jsonb_set(state::jsonb, '{lapsesAt}', to_jsonb(now()))::json`)
	require.NoError(t, err)

	lapsed := movedOn(t, r, request)
	require.Equal(t, api.RequestStatusCanceled, lapsed.Status)
	require.Equal(t, "Lapsed", lapsed.Error.Code)
	require.Equal(t, api.AssignmentStatusRemoved, r.Admin.Assignment(request.AssignmentID).Status)
	r.Admin.Do(http.MethodGet, "/v1/requests/"+request.ID+"/template", nil).Problem(http.StatusConflict, "NotAwaitingCustomer")
	retried := rig.As[api.Request](r.Admin.Do(http.MethodPost, "/v1/requests/"+request.ID+"/retry", nil), http.StatusAccepted)
	require.Equal(t, api.RequestStatusAwaitingCustomer, retried.Status)
}

func TestTenantryCannotBeEligible(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	for _, tenant := range []rig.Tenant{woodgrove, fabrikam} {
		input := tenant.Delegate(tenant.Subscription(1), "Managed services")
		input.Delegation.EligibleAuthorizations = []api.EligibleAuthorization{{PrincipalID: rig.Tenantry, RoleDefinitionID: rig.Contributor}}
		fault := r.Admin.Post(input).Problem(http.StatusUnprocessableEntity, "InvalidPrincipal").Errors[0]
		require.Equal(t, "/delegation/eligibleAuthorizations/0/principalId", fault.Pointer)
	}
}

func TestOffboardingTwoLeaversLeavesOneTemplateThatNamesNeither(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	leavers := []uuid.UUID{uuid.New(), uuid.New()}
	input := rig.Woodgrove.Delegate(rig.Woodgrove.Subscription(1), "operations")
	for _, leaver := range leavers {
		input.Delegation.Authorizations = append(input.Delegation.Authorizations, api.Authorization{PrincipalID: leaver, RoleDefinitionID: rig.Contributor})
	}
	made := onboard(t, r, input)

	var narrowings []api.Request
	for _, leaver := range leavers {
		done := rig.As[api.RequestList](r.Admin.Do(http.MethodPost, "/v1/principals/"+leaver.String()+"/offboard", nil), http.StatusAccepted)
		require.Contains(t, done.Warnings[0], "until the customer has deployed")
		narrowings = append(narrowings, done.Value[0])
	}
	require.Equal(t, "Superseded", r.Admin.Request(narrowings[0].ID).Error.Code)
	deploy(t, r, narrowings[1])
	rig.Eventually(t, "it is seen deployed", func() bool { return r.Admin.Request(narrowings[1].ID).Status == api.RequestStatusSucceeded })
	require.Len(t, r.Admin.Assignment(made.AssignmentID).Delegation.Authorizations, len(input.Delegation.Authorizations)-len(leavers))
}

func TestANarrowingThatStillNamesALeaverDoesNotReplaceTheirOffboarding(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	leaver := uuid.New()
	input := woodgrove.Delegate(woodgrove.Subscription(1), "operations")
	for _, principal := range []uuid.UUID{leaver, uuid.New()} {
		input.Delegation.Authorizations = append(input.Delegation.Authorizations, api.Authorization{PrincipalID: principal, RoleDefinitionID: rig.Contributor})
	}
	onboard(t, r, input)
	done := rig.As[api.RequestList](r.Admin.Do(http.MethodPost, "/v1/principals/"+leaver.String()+"/offboard", nil), http.StatusAccepted)

	input.Delegation.Authorizations = input.Delegation.Authorizations[:len(input.Delegation.Authorizations)-1]
	require.Contains(t, warnings(r.Admin.DryRun(input)), "lifts the offboarding")

	input.Delegation.Scope = "/subscriptions/{subscriptionId}"
	rollout := rig.As[api.Rollout](r.Admin.Do(http.MethodPost, "/v1/rollouts", api.RolloutInput{
		Targets:  api.RolloutSelector{TenantIds: []uuid.UUID{woodgrove.ID()}},
		Requests: []api.RolloutRequest{{Delegation: input.Delegation}},
	}, "Prefer", "wait=10"), http.StatusAccepted)
	require.Equal(t, api.RolloutStatusSucceeded, rollout.Status)
	require.Equal(t, api.RequestStatusAwaitingCustomer, r.Admin.Request(done.Value[0].ID).Status)
}

func TestATimedDelegationEndsHoweverLateTheCustomerDeploysIt(t *testing.T) {
	t.Parallel()
	for name, before := range map[string]func(*rig.Rig, time.Time){
		"under a pause": func(r *rig.Rig, _ time.Time) { r.Pause(woodgrove) },
		"after its end": func(_ *rig.Rig, end time.Time) { time.Sleep(time.Until(end)) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := rig.Start(t)
			input := woodgrove.Delegate(woodgrove.Subscription(1), "operations")
			input.ExpiresAt = time.Now().Add(5 * time.Second)
			request := r.Admin.Run(input)
			before(r, input.ExpiresAt)
			deploy(t, r, request)

			r.Admin.Succeeded(movedOn(t, r, request))
			rig.Eventually(t, "it is gone from Azure", func() bool { return stored(t, r, woodgrove, armid.RegistrationAssignment) == 0 })
		})
	}
}

func TestOffboardingNamesTheTemplatesThatACustomerCouldStillDeploy(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	leaver := uuid.New()
	input := woodgrove.Delegate(woodgrove.Subscription(1), "operations")
	input.Delegation.Authorizations = append(input.Delegation.Authorizations, api.Authorization{PrincipalID: leaver, RoleDefinitionID: rig.Contributor})
	naming, other := r.Admin.Run(input), r.Admin.Run(woodgrove.Delegate(woodgrove.Subscription(2), "operations"))

	done := rig.As[api.RequestList](r.Admin.Do(http.MethodPost, "/v1/principals/"+leaver.String()+"/offboard", nil), http.StatusAccepted)
	require.Len(t, done.Warnings, 1)
	require.Contains(t, done.Warnings[0], naming.ID)
	done = rig.As[api.RequestList](r.Admin.Do(http.MethodPost, woodgrove.Path()+"/offboard", api.OffboardInput{Mode: api.OffboardInputModeRemove}), http.StatusAccepted)
	require.Contains(t, strings.Join(done.Warnings, " "), other.ID)
}

func TestAnOffboardingSkipsARolloutsWaitingRequestAndDoesNotFailIt(t *testing.T) {
	t.Parallel()
	const scope = "/subscriptions/{subscriptionId}"
	leaver := uuid.New()
	delegation := woodgrove.Delegate(scope, "on call").Delegation
	delegation.Authorizations = append(delegation.Authorizations, api.Authorization{PrincipalID: leaver, RoleDefinitionID: rig.Contributor})
	ofLeaver := func(r *rig.Rig) { r.Admin.Do(http.MethodPost, "/v1/principals/"+leaver.String()+"/offboard", nil) }
	for name, c := range map[string]struct {
		tenant   rig.Tenant
		request  api.RolloutRequest
		offboard func(*rig.Rig)
	}{
		"a leaver's delegation": {woodgrove, api.RolloutRequest{Delegation: delegation}, ofLeaver},
		"a leaver's role":       {rig.Tailspin, api.RolloutRequest{RoleAssignment: rig.Tailspin.Grant(scope, leaver, rig.Reader).RoleAssignment}, ofLeaver},
		"a tenant's delegation": {woodgrove, api.RolloutRequest{Delegation: delegation}, func(r *rig.Rig) { offboard(r, woodgrove, "release") }},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := rig.Start(t)
			onboard(t, r, woodgrove.Delegate(woodgrove.Subscription(1), "operations"))
			r.Pause(rig.Tailspin)
			path := "/v1/rollouts/" + rig.As[api.Rollout](r.Admin.Do(http.MethodPost, "/v1/rollouts", api.RolloutInput{
				Targets: api.RolloutSelector{TenantIds: []uuid.UUID{c.tenant.ID()}}, Waves: []string{"1", "100%"}, Requests: []api.RolloutRequest{c.request},
			}), http.StatusAccepted).ID
			rig.Eventually(t, "its request waits", func() bool { return rig.List[api.Request](r.Admin, "/v1/requests")[0].Waiting != nil })

			c.offboard(r)
			rig.Eventually(t, "the rollout succeeds", func() bool { return rig.Get[api.Rollout](r.Admin, path).Status == api.RolloutStatusSucceeded })
			for _, target := range rig.List[api.RolloutTarget](r.Admin, path+"/targets") {
				require.Contains(t, strings.Join(target.Warnings, " "), "was offboarded")
			}
			require.Empty(t, r.Writes())
		})
	}
}
