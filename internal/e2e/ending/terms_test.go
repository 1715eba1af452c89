package ending_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/armid"
	"github.com/tenantry/tenantry/internal/testing/rig"
)

func TestAnExemptionEndsWithItsTimedPolicy(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	input := tailspin.TagPolicy(tailspin.Subscription(1), "tags")
	input.ExpiresIn = "PT8S"
	policy := r.Admin.Apply(input)
	end := r.Admin.Assignment(policy.AssignmentID).ExpiresAt
	exemption := r.Admin.Apply(api.RequestInput{TenantID: tailspin.ID(), PolicyExemption: &api.PolicyExemption{
		Scope: group, Name: "spared", PolicyAssignmentID: policy.Plan.Steps[0].AzureID, ExemptionCategory: "Waiver",
	}})

	require.Contains(t, strings.Join(exemption.Plan.Warnings, " "), "ends with it")
	require.Equal(t, end, r.Admin.Assignment(policy.AssignmentID).ExpiresAt)
	require.Equal(t, end, r.Admin.Assignment(exemption.AssignmentID).ExpiresAt)
	for _, made := range []api.Step{exemption.Plan.Steps[0], policy.Plan.Steps[0], policy.Plan.Steps[1]} {
		untilStatus(r, made.AssignmentID, api.AssignmentStatusRemoved)
		require.Nil(t, r.Object(armid.Type(made.Resource), made.AzureID))
	}
}

func TestWhatStandsForGoodCannotComeToNeedSomethingTimed(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	scope := tailspin.Subscription(1)
	initiative := api.RequestInput{TenantID: tailspin.ID(), PolicySetDefinition: &api.PolicySetDefinition{
		Scope: scope, Name: "baseline",
		PolicyDefinitions: []api.PolicySetMember{{PolicyDefinitionID: rig.InheritTag, Parameters: api.Parameters{"tagName": []byte(`"a"`)}}},
	}}
	r.Admin.Apply(initiative)
	timed := r.Admin.Apply(api.RequestInput{TenantID: tailspin.ID(), ExpiresIn: "PT1H", PolicyDefinition: &api.PolicyDefinition{
		Scope: scope, Name: "trial", PolicyRule: []byte(`{"if": {"field": "type", "exists": true}, "then": {"effect": "audit"}}`),
	}})

	members := &initiative.PolicySetDefinition.PolicyDefinitions
	*members = append(*members, api.PolicySetMember{PolicyDefinitionID: timed.Plan.Steps[0].AzureID})
	r.Admin.Post(initiative).Problem(http.StatusConflict, "NeedsTimedAssignment")
}

func TestATimedGrantEndsBeforeTheTimedDelegationThatItWasMadeThrough(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	way, through := delegationTo(), fabrikam.TagPolicy(fabrikam.Subscription(1), "tags")
	way.ExpiresIn, through.ExpiresIn = "PT12S", "PT1H"
	made := r.Admin.ApplyAll(way, through)
	require.Contains(t, strings.Join(made[1].Plan.Warnings, " "), "ends with it")

	untilStatus(r, made[0].AssignmentID, api.AssignmentStatusRemoved)
	require.Empty(t, r.Sim.Resources(string(armid.PolicyAssignment)))
	require.Nil(t, r.Object(armid.RoleAssignment, made[1].Plan.Steps[1].AzureID))
}

func TestATimedDelegationThatTenantryDoesNotNeedShortensNothing(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	visit := delegationTo(uuid.New())
	visit.Delegation.Name, visit.ExpiresIn = "visit", "PT10M"
	r.Admin.ApplyAll(delegationTo(), visit)
	policy := fabrikam.TagPolicy(fabrikam.Subscription(1), "tags")
	policy.ExpiresIn = "PT1H"

	made := r.Admin.Apply(policy)
	require.Greater(t, r.Admin.Assignment(made.AssignmentID).ExpiresAt.Sub(made.CreatedAt).Minutes(), 59.0)
}

func TestABlueprintWhoseTemplateGrantsAccessCannotBeTimed(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	r.Admin.Publish("access", "", grantingTemplate(uuid.New()))
	input := tailspin.Assign("access")
	r.Admin.DryRun(input)

	input.ExpiresIn = "PT1H"
	r.Admin.Post(input).Problem(http.StatusUnprocessableEntity, "CannotBeTimed")
}

func TestRemovingTheDelegationThatTimedGrantsNeedWarns(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	policy := fabrikam.TagPolicy(fabrikam.Subscription(1), "tags")
	policy.ExpiresIn = "PT1H"
	made := r.Admin.ApplyAll(delegationTo(), policy)

	require.Contains(t, strings.Join(r.Admin.DryRun(rig.Remove(made[0])).Plan.Warnings, " "), "2 timed assignments")
}

func TestTheHoldThatLetsAPolicyOutlastItsExemptionCannotEndFirst(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	requester := r.As("requester")
	input := tailspin.TagPolicy(tailspin.Subscription(1), "tags")
	input.ExpiresIn = "PT1H"
	timed := requester.Submit(input)
	rig.As[api.Request](r.As("approver").Approve(timed), http.StatusOK)
	r.Admin.Succeeded(r.Admin.Wait(timed.ID))
	input.ExpiresIn = ""
	policy := r.Admin.Apply(input)
	r.Admin.Apply(api.RequestInput{TenantID: tailspin.ID(), PolicyExemption: &api.PolicyExemption{
		Scope: group, Name: "spared", PolicyAssignmentID: policy.Plan.Steps[0].AzureID, ExemptionCategory: "Waiver",
	}})

	removal := rig.Remove(policy)
	removal.Removal.HoldID = r.Admin.Assignment(policy.AssignmentID).Holds[1].ID
	r.Admin.Post(removal).Problem(http.StatusConflict, "NeedsTimedAssignment")
}
