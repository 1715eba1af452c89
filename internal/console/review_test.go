package console_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/azuresim"
	"github.com/tenantry/tenantry/internal/params/rawjson"
	"github.com/tenantry/tenantry/internal/sandbox"
	"github.com/tenantry/tenantry/internal/testing/rig"
)

const adminNeedsApproval = `rules:
  - name: all
    callers: {tenant: aaaaaaaa-0000-4000-8000-000000000000, objectIds: [aaaaaaaa-3333-4000-8000-000000000001]}
    tenants: "*"
    read: true
    adopt: true
    request:
      {kinds: "*", scopes: "*", roles: "*", principals: "*", policies: "*", privileged: true, maxDuration: unlimited, approval: {count: 1, otherTenants: true,
        by: [{tenant: aaaaaaaa-0000-4000-8000-000000000000, objectIds: [aaaaaaaa-3333-4000-8000-000000000002]}]}}
`

func TestARolloutsApproverSeesThePrivilegedStepsOfEveryTarget(t *testing.T) {
	t.Parallel()
	r := rig.Start(t, rig.NoWorkers, rig.Rules(adminNeedsApproval), func(o *sandbox.Options) { o.Subscriptions = 3 })
	input := grantEverywhere(rig.Owner)
	input.Requests = append(input.Requests, grantEverywhere(rig.Reader).Requests[0], grantEverywhere(rig.UserAccessAdministrator).Requests[0])
	rollout := rig.As[api.Rollout](r.Admin.Do(http.MethodPost, "/v1/rollouts", input), http.StatusAccepted)

	// This page of the grid has no target at all, and still has the button.
	page := signIn(t, r, "auditor").page("/rollouts/" + rollout.ID + "?status=Failed")
	require.Regexp(t, `Plan 1, for 3 targets Privileged .* Owner for .* User Access Administrator for .* Reader for .* What was sent`, page)
	require.Contains(t, page, "Approve")
}

func approveRollout(r *rig.Rig, rollout api.Rollout) api.Rollout {
	at := "/v1/rollouts/" + rollout.ID
	rig.As[api.Rollout](r.As("auditor").Do(http.MethodPost, at+"/approve", api.ApprovalInput{PlanHash: rollout.Plan.Hash}), http.StatusOK)
	return settled(r, rollout.ID)
}

// settled returns a rollout once it has ended or needs a person.
func settled(r *rig.Rig, id string) api.Rollout {
	return rig.As[api.Rollout](r.Admin.Do(http.MethodGet, "/v1/rollouts/"+id, nil, "Prefer", "wait=60"), http.StatusOK)
}

func customer(n int) string { return fmt.Sprintf("f%07d-0000-4000-8000-000000000000", n) }

// tagEverywhere has two assignments that take the same parameter.
func tagEverywhere() api.RolloutInput {
	input := api.RolloutInput{Targets: api.RolloutSelector{Labels: api.Labels{"fleet": "true"}}}
	for _, name := range []string{"first", "second"} {
		input.Requests = append(input.Requests, api.RolloutRequest{PolicyAssignment: tailspin.TagPolicy("/subscriptions/{subscriptionId}", name).PolicyAssignment})
	}
	return input
}

func TestARequestsApproverSeesBothSides(t *testing.T) {
	t.Parallel()
	r := rig.Start(t, rig.Rules(adminNeedsApproval))
	approver := signIn(t, r, "auditor")
	grant := tailspin.Grant(tailspin.Subscription(1), tailspin.User(9), rig.Reader)
	grant.ExpiresIn = "PT8H"
	short := r.Admin.Submit(grant)
	r.As("auditor").Approve(short)
	r.Admin.Succeeded(short)

	grant.ExpiresIn = "P90D"
	for _, at := range []string{"/requests/" + r.Admin.Submit(grant).ID, "/"} {
		require.Regexp(t, `Approvers auditor .* Extend Reader for .* from 8 hours to 90 days \. Old end: .* UTC · New end: .* UTC`, approver.page(at))
		require.NotContains(t, approver.page(at), "No change")
	}
	grant.ExpiresIn = ""
	require.Regexp(t, `8 hours to no limit .* New end: never`, approver.page("/requests/"+r.Admin.Submit(grant).ID))

	scope := tailspin.Subscription(2)
	r.Plant(fmt.Sprintf(`{"id": "%s/providers/Microsoft.Authorization/policyAssignments/where",
		"properties": {"policyDefinitionId": %q, "parameters": {"listOfAllowedLocations": {"value": ["uksouth"]}}}}`, scope, rig.AllowedLocations))
	adopt := func(location string) string {
		return approver.page("/requests/" + r.Admin.Submit(api.RequestInput{TenantID: tailspin.ID(), Adopt: true, PolicyAssignment: &api.PolicyAssignment{
			Scope: scope, Name: "where", PolicyDefinitionID: rig.AllowedLocations, Parameters: api.Parameters{"listOfAllowedLocations": fmt.Appendf(nil, "[%q]", location)},
		}}).ID)
	}
	require.Regexp(t, `Adopt Policy .* Someone else made this`, adopt("uksouth"))
	require.Regexp(t, `Change Policy .* Someone else made this.* parameters.listOfAllowedLocations In Azure: \["uksouth"\] Wanted: \["eastus"\]`, adopt("eastus"))
}

func TestARolloutsApproverSeesEachDistinctPlan(t *testing.T) {
	t.Parallel()
	r := rig.Start(t, rig.Rules(adminNeedsApproval), func(o *sandbox.Options) { o.Customers = 4 })
	approver, input := signIn(t, r, "auditor"), tagEverywhere()
	pilot := input
	pilot.Targets = api.RolloutSelector{TenantIds: []api.GUID{uuid.MustParse(customer(1))}}
	require.Equal(t, api.RolloutStatusSucceeded, approveRollout(r, rollOut(r.Admin, pilot)).Status)

	input.Overrides = api.RolloutOverrides{customer(3): {"tagName": []byte(`"other"`)}}
	rollout := rollOut(r.Admin, input)
	page := approver.page("/rollouts/" + rollout.ID)
	require.Regexp(t, `An approval lasts \d+ days?;`, page)
	require.Regexp(t, `Plan 1, for 1 target .* customer-1 Nothing changes here\. Plan 2, for 2 targets .* customer-2, customer-4 Create Policy .*`+
		`Plan 3, for 1 target .* customer-3 An override sets tagName to "other" in: first, second\. Create Policy`, page)
	require.NotContains(t, page, "This approval is for")

	require.Equal(t, api.RolloutStatusSucceeded, approveRollout(r, rollout).Status)
	back := rig.As[api.Rollout](r.Admin.Do(http.MethodPost, "/v1/rollouts/"+rollout.ID+"/rollback", nil), http.StatusAccepted)
	require.Equal(t, api.RolloutStatusAwaitingApproval, settled(r, back.ID).Status)
	require.Regexp(t, `customer-2, customer-4 .*Remove Policy .* What is removed .*"project".* customer-3 .*Remove Policy .*"other".* Approve`, approver.page("/rollouts/"+back.ID))
}

func TestARollbacksApproverSeesWhichTargetsAreLeftOut(t *testing.T) {
	t.Parallel()
	r := rig.Start(t, rig.Rules(adminNeedsApproval), func(o *sandbox.Options) { o.Customers = 2 })
	first := approveRollout(r, rollOut(r.Admin, tagEverywhere()))
	later := tagEverywhere()
	later.Targets = api.RolloutSelector{TenantIds: []api.GUID{uuid.MustParse(customer(2))}}
	later.Overrides = api.RolloutOverrides{customer(2): {"tagName": []byte(`"later"`)}}
	approveRollout(r, rollOut(r.Admin, later))

	back := rig.As[api.Rollout](r.Admin.Do(http.MethodPost, "/v1/rollouts/"+first.ID+"/rollback", nil), http.StatusAccepted)
	require.Equal(t, api.RolloutStatusAwaitingApproval, settled(r, back.ID).Status)
	require.Regexp(t, `Superseded.* This approval is for 1 of the 2 targets.* also ends the holds.* customer-1 .*Remove Policy`,
		signIn(t, r, "auditor").page("/rollouts/"+back.ID))
}

func TestUsersTextInAPlanStaysText(t *testing.T) {
	t.Parallel()
	const markup = "<marquee>x</marquee>"
	r := rig.Start(t, rig.NoWorkers, rig.Rules(adminNeedsApproval), func(o *sandbox.Options) { o.Customers = 1 })
	r.Plant(fmt.Sprintf(`{"id": "/subscriptions/f0000001-1111-4000-8000-000000000001/providers/Microsoft.Authorization/policyAssignments/first",
		"location": "westeurope", "properties": {"policyDefinitionId": %q, "parameters": {"tagName": {"value": "a"}}}}`, rig.InheritTag))
	input := tagEverywhere()
	input.Requests[0].Adopt, input.Reason = true, markup
	input.Overrides = api.RolloutOverrides{customer(1): {"tagName": fmt.Appendf(nil, "%q", markup)}}

	// Unlike json.Marshal, this leaves the angle brackets as they are.
	rollout := rig.As[api.Rollout](r.Admin.Do(http.MethodPost, "/v1/rollouts", string(rawjson.Encode(input))), http.StatusAccepted)
	page := signIn(t, r, "auditor").get("/rollouts/" + rollout.ID)
	require.Regexp(t, `An override sets tagName to "`+markup+`".* In Azure: "a" Wanted: `, page.text())
	require.NotContains(t, page.html, "<marquee")
}

func TestAnApproverIsShownMorePlansThanAPageOfTheAPIHolds(t *testing.T) {
	t.Parallel()
	r := rig.Start(t, rig.NoWorkers, rig.Rules(adminNeedsApproval), func(o *sandbox.Options) { o.Customers = 12 })
	input := tagEverywhere()
	input.Overrides = api.RolloutOverrides{}
	for n := range 12 {
		input.Overrides[customer(n+1)] = api.Parameters{"tagName": fmt.Appendf(nil, `"tag%d"`, n)}
	}
	at := "/rollouts/" + rollOut(r.Admin, input).ID
	require.Contains(t, signIn(t, r, "auditor").page(at), "Plan 12, for 1 target")
	require.Contains(t, signIn(t, r, "admin").page(at), "There are more plans than these")
}

func TestARetryIsTheRolloutsAndAsksOnlyAboutItsTargets(t *testing.T) {
	t.Parallel()
	r := rig.Start(t, rig.Rules(adminNeedsApproval), func(o *sandbox.Options) { o.Customers = 3 })
	admin, input := signIn(t, r, "admin"), tagEverywhere()
	input.Requests, input.MaxFailures = input.Requests[:1], 3
	input.Requests[0].Adopt = true
	r.Sim.AddFault(azuresim.Fault{Method: http.MethodPut, URLContains: "f0000002", Status: 400, Body: `{"error":{"code":"Nope","message":"No."}}`})
	rollout := approveRollout(r, rollOut(r.Admin, input))
	failed := rig.List[api.Request](r.Admin, "/v1/requests?status=Failed")
	require.Len(t, failed, 1)
	require.NotContains(t, admin.get("/requests/"+failed[0].ID).html, "/retry")

	// The retry would now overwrite the customer's own assignment, which nobody has approved.
	r.Plant(fmt.Sprintf(`{"id": "%s/providers/Microsoft.Authorization/policyAssignments/first", "location": "westeurope",
		"properties": {"policyDefinitionId": %q, "parameters": {"tagName": {"value": "theirs"}}}}`, failed[0].PolicyAssignment.Scope, rig.InheritTag))
	at := "/rollouts/" + rollout.ID
	admin.post(at+"/retry", nil)
	require.Equal(t, api.RolloutStatusAwaitingApproval, settled(r, rollout.ID).Status)
	require.Regexp(t, `This approval is for 1 of the 3 targets.* customer-2 .*In Azure: "theirs" Wanted: "project"`, signIn(t, r, "auditor").page(at))
	require.Contains(t, admin.page(at), "Roll back")
}

func TestTheRolesThatVerifyAsksForHaveNames(t *testing.T) {
	t.Parallel()
	r := rig.Start(t, rig.NoWorkers)
	body := fmt.Sprintf(`{"subscriptionIds": [%q]}`, strings.TrimPrefix(rig.Woodgrove.Subscription(1), "/subscriptions/"))
	found := rig.As[api.Verification](r.Admin.Do(http.MethodPost, rig.Woodgrove.Path()+"/verify", body), http.StatusOK)
	page := signIn(t, r, "admin").page("/requests/" + r.Admin.Submit(found.Subscriptions[0].Fix).ID)
	require.Contains(t, page, "Azure Deployment Stack Owner , granted to")
	require.NotRegexp(t, `Role [0-9a-f]{8}-`, page)
}
