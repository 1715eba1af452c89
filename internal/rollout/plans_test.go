package rollout_test

import (
	"encoding/json"
	"net/http"
	"strings"
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/armid"
	"github.com/tenantry/tenantry/internal/testing/rig"
)

const (
	definitionID = "/providers/Microsoft.Authorization/policyDefinitions/everything"
	tagsID       = "/providers/Microsoft.Authorization/policyAssignments/tags"
)

func definitionOf(effect string) *api.PolicyDefinition {
	return &api.PolicyDefinition{Scope: anywhere, Name: "everything", PolicyRule: json.RawMessage(`{"if": {"field": "type", "like": "*"}, "then": {"effect": "` + effect + `"}}`)}
}

func assignmentOfDefinition() *api.PolicyAssignment {
	return &api.PolicyAssignment{Scope: anywhere, Name: "everything", PolicyDefinitionID: anywhere + definitionID}
}

func preview(u *rig.User, input api.RolloutInput) api.Rollout {
	u.T.Helper()
	return rig.As[api.Rollout](post(u, rollouts+"?dryRun=true", input), http.StatusOK)
}

func plans(u *rig.User, r api.Rollout) []api.DistinctPlan {
	u.T.Helper()
	return rig.List[api.DistinctPlan](u, rollouts+"/"+r.ID+"/plans")
}

func actionsOf(steps []api.Step) (all []api.Action) {
	for _, step := range steps {
		all = append(all, step.Action)
	}
	return all
}

// editInAzure replaces some text in an object, and leaves Tenantry's mark on it.
func editInAzure(t *testing.T, r *rig.Rig, typ armid.Type, id, old, replacement string) {
	t.Helper()
	object := string(r.Object(typ, id))
	require.Contains(t, object, old)
	r.Plant(strings.Replace(object, old, replacement, 1))
}

func TestAPlanCountsExactlyTheWritesThatFollowDrift(t *testing.T) {
	t.Parallel()
	r := rig.Start(t, customers(5))
	input := tagging(fleet, "project")
	input.Requests = append(input.Requests, api.RolloutRequest{PolicyDefinition: definitionOf("audit")})
	first := roll(r.Admin, input, api.RolloutStatusSucceeded)
	r.AwaitConfirmation()
	var at []string
	for _, target := range targets(r.Admin, first, "") {
		at = append(at, "/subscriptions/"+target.SubscriptionID.String())
	}
	editInAzure(t, r, armid.PolicyDefinition, at[0]+definitionID, `"audit"`, `"deny"`)
	editInAzure(t, r, armid.PolicyAssignment, at[1]+tagsID, `"Default"`, `"DoNotEnforce"`)
	r.Sim.Remove(at[2] + tagsID)

	planned := preview(r.Admin, input)
	// The new identity gets its role, and the old one's goes.
	require.Equal(t, map[string]int{"update": 2, "create": 2, "delete": 1, "none": 11}, planned.Plan.Actions)
	require.Len(t, planned.Plans, 4)
	require.Equal(t, []api.Difference{{Field: "policyRule.then.effect", Actual: json.RawMessage(`"deny"`), Wanted: json.RawMessage(`"audit"`)}}, planned.Preview[0].Steps[2].Changes)

	r.Sim.ClearCalls()
	requests := len(rig.List[api.Request](r.Admin, "/v1/requests"))
	input.PlanHash = planned.Plan.Hash
	done := roll(r.Admin, input, api.RolloutStatusSucceeded)
	require.Len(t, r.Writes(), 5)
	require.Len(t, rig.List[api.Request](r.Admin, "/v1/requests"), requests+3, "what changes nothing is not stored")
	for i, target := range targets(r.Admin, done, "") {
		require.Equal(t, actionsOf(planned.Preview[i].Steps), actionsOf(target.Steps))
	}
	post(r.Admin, rollouts, input).Problem(http.StatusConflict, "PlanStale")
}

func TestAnOverrideHasItsOwnPlanWhichNamesAllThatItChanges(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	input := tagging(tenants(rig.Contoso, rig.Tailspin), "project")
	second := *input.Requests[0].PolicyAssignment
	second.Name, second.Parameters = "owners", tagged("owner")
	input.Requests = append(input.Requests, api.RolloutRequest{PolicyAssignment: &second})
	input.Overrides = api.RolloutOverrides{rig.Tailspin.ID().String(): tagged("costCentre")}

	all := preview(r.Admin, input).Plans
	require.Len(t, all, 2)
	for _, plan := range all {
		overridden := plan.TenantNames[0] == "tailspin"
		require.Len(t, plan.TenantNames, 1)
		require.Equal(t, overridden, strings.Contains(string(plan.Steps[0].Body), "costCentre"))
		for _, name := range []string{"tags", "owners"} {
			require.Equal(t, overridden, strings.Contains(strings.Join(plan.Warnings, " "), name), "%s", plan.Warnings)
		}
	}
}

func TestAnApproverSeesThePilotsPlanBesideTheOthers(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	requester, approver := r.As("requester"), r.As("approver")
	pilot := tagging(api.RolloutSelector{SubscriptionIds: []uuid.UUID{subscription(rig.Tailspin, 1)}}, "project")
	steer(approver, roll(requester, pilot, api.RolloutStatusAwaitingApproval), "approve", api.RolloutStatusSucceeded)

	all := plans(approver, roll(requester, tagging(tenants(rig.Tailspin), "project"), api.RolloutStatusAwaitingApproval))
	require.Len(t, all, 2)
	require.Equal(t, []api.Action{api.ActionNone, api.ActionNone}, actionsOf(all[0].Steps))
	require.Equal(t, []api.Action{api.ActionCreate, api.ActionCreate}, actionsOf(all[1].Steps))
	require.Equal(t, 1, all[1].Count)
	require.Equal(t, []string{"tailspin"}, all[1].TenantNames)
}

func TestARollbacksApproverSeesEachDeleteAndEachTargetThatIsSkipped(t *testing.T) {
	t.Parallel()
	r := rig.Start(t, privilegedRequester)
	requester, approver := r.As("requester"), r.As("approver")
	input := api.RolloutInput{Targets: tenants(rig.Tailspin), Requests: []api.RolloutRequest{{PolicyDefinition: definitionOf("audit")}, {PolicyAssignment: assignmentOfDefinition()}}}
	done := steer(approver, roll(requester, input, api.RolloutStatusAwaitingApproval), "approve", api.RolloutStatusSucceeded)
	later := assignmentOfDefinition()
	later.Scope, later.PolicyDefinitionID, later.Description = rig.Tailspin.Subscription(2), rig.Tailspin.Subscription(2)+definitionID, new("Changed since.")
	r.Admin.Apply(api.RequestInput{TenantID: rig.Tailspin.ID(), PolicyAssignment: later})

	back := steer(requester, done, "rollback", api.RolloutStatusAwaitingApproval)
	require.Equal(t, 2, back.Plan.Actions["delete"])
	require.Equal(t, 1, back.Counts.Pending)
	require.Equal(t, "Superseded", back.Failures[0].Code)
	require.Len(t, plans(approver, back), 1)

	r.Sim.ClearCalls()
	steer(approver, back, "approve", api.RolloutStatusFailed)
	require.Len(t, r.Writes(), 2)
	require.Nil(t, r.Object(armid.PolicyDefinition, rig.Tailspin.Subscription(1)+definitionID))
}
