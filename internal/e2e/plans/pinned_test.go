package plans_test

import (
	"encoding/json"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/armid"
	"github.com/tenantry/tenantry/internal/testing/rig"
)

// editInAzure replaces some text in a policy assignment, and leaves Tenantry's mark on it.
func editInAzure(t *testing.T, r *rig.Rig, id, old, replacement string) {
	t.Helper()
	object := string(r.Object(armid.PolicyAssignment, id))
	require.Contains(t, object, old)
	r.Plant(strings.Replace(object, old, replacement, 1))
}

func TestAPlanHashHoldsASubmissionToItsDryRun(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	id := r.Admin.Apply(tagPolicy("project")).Plan.Steps[0].AzureID
	r.AwaitConfirmation()
	input := tagPolicy("owner")
	input.PlanHash = r.Admin.DryRun(input).Plan.Hash

	editInAzure(t, r, id, `"project"`, `"hotfix"`)
	require.Contains(t, r.Admin.Post(input).Problem(http.StatusConflict, "PlanStale").Detail, `parameters.tagName ("hotfix" to "owner")`)
	editInAzure(t, r, id, `"hotfix"`, `"project"`)
	r.Admin.Apply(input)
	require.Equal(t, "owner", tagInAzure(t, r))
}

func TestAPinnedRunMayDoLessAndNeverMore(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	id := r.Admin.Apply(tagPolicy("project")).Plan.Steps[0].AzureID
	r.AwaitConfirmation()
	runAfter := func(tag string, meanwhile func()) api.Request {
		input := tagPolicy(tag)
		input.PlanHash = r.Admin.DryRun(input).Plan.Hash
		r.Pause(tailspin)
		queued := r.Admin.Submit(input)
		meanwhile()
		r.Resume(tailspin)
		rig.Eventually(t, "it has ended", func() bool { return !r.Admin.Request(queued.ID).FinishedAt.IsZero() })
		return r.Admin.Request(queued.ID)
	}

	more := runAfter("owner", func() { editInAzure(t, r, id, `"project"`, `"hotfix"`) })
	requireStale(t, more)
	require.Equal(t, "hotfix", tagInAzure(t, r))

	writes := len(r.Writes())
	less := r.Admin.Succeeded(runAfter("owner", func() { editInAzure(t, r, id, `"hotfix"`, `"owner"`) }))
	require.Equal(t, api.ActionNone, less.Plan.Steps[0].Action)
	require.Len(t, r.Writes(), writes)
}

func TestAnApprovalOfNoChangeCreatesNothing(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	input := reader()
	made := r.Admin.Apply(input)
	waiting := r.As("requester").Submit(input)
	require.Equal(t, api.ActionNone, waiting.Plan.Steps[0].Action)

	r.Sim.Remove(made.Plan.Steps[0].AzureID)
	rig.As[api.Request](r.As("approver").Approve(waiting), http.StatusOK)
	requireStale(t, r.Admin.Wait(waiting.ID))
	require.Empty(t, r.RolesOf(input.RoleAssignment.PrincipalID))

	again := rig.As[api.Request](r.As("requester").Do(http.MethodPost, "/v1/requests/"+waiting.ID+"/retry", nil), http.StatusAccepted)
	require.Equal(t, api.RequestStatusAwaitingApproval, again.Status)
	require.Equal(t, api.ActionCreate, again.Plan.Steps[0].Action)
}

func TestAnApprovalCoversTheDefinitionAsItWas(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	define := func(effect string) api.Request {
		return r.Admin.Apply(api.RequestInput{TenantID: tailspin.ID(), PolicyDefinition: &api.PolicyDefinition{
			Scope: tailspin.Subscription(1), Name: "everything",
			PolicyRule: json.RawMessage(`{"if": {"field": "type", "like": "*"}, "then": {"effect": "` + effect + `"}}`),
		}})
	}
	audit := define("audit")
	input := api.RequestInput{TenantID: tailspin.ID(), PolicyAssignment: &api.PolicyAssignment{Scope: group, Name: "everything", PolicyDefinitionID: audit.Plan.Steps[0].AzureID}}
	waiting := r.As("requester").Submit(input)

	define("deny")
	require.NotEqual(t, waiting.Plan.Hash, r.As("requester").DryRun(input).Plan.Hash)
	rig.As[api.Request](r.As("approver").Approve(waiting), http.StatusOK)
	requireStale(t, r.Admin.Wait(waiting.ID))
	require.Empty(t, r.Sim.Resources(string(armid.PolicyAssignment)))
}
