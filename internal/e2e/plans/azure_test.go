package plans_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/armid"
	"github.com/tenantry/tenantry/internal/azuresim"
	"github.com/tenantry/tenantry/internal/testing/rig"
)

func TestAPlanShowsWhatAnAdoptionOverwrites(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	plantTagPolicy(r, "cc")
	input := tagPolicy("project")
	require.Contains(t, dryRun(r.Admin, input).Problem(http.StatusConflict, "MadeByAnother").Detail, `parameters.tagName ("cc" to "project")`)

	input.Adopt = true
	for _, request := range []api.Request{r.Admin.DryRun(input), r.Admin.Apply(input)} {
		step := request.Plan.Steps[0]
		require.Equal(t, api.ActionUpdate, step.Action)
		require.True(t, step.Adopts)
		require.Equal(t, []string{`parameters.tagName: "cc" > "project"`}, changes(step))
	}
	require.Equal(t, "project", tagInAzure(t, r))
}

func TestTheConditionThatAnAdoptionRemovesIsShownAndKept(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	const condition = "(!(ActionMatches{'Microsoft.Authorization/roleAssignments/write'}))"
	input := tailspin.Grant(group, uuid.New(), rig.UserAccessAdministrator)
	id := group + "/providers/Microsoft.Authorization/roleAssignments/" + uuid.NewString()
	r.Plant(fmt.Sprintf(`{"id": %q, "properties": {"principalId": %q, "principalType": "User", "condition": %q, "conditionVersion": "2.0",
		"roleDefinitionId": "/providers/Microsoft.Authorization/roleDefinitions/%s"}}`, id, input.RoleAssignment.PrincipalID, condition, rig.UserAccessAdministrator))

	input.Adopt = true
	for _, request := range []api.Request{r.Admin.DryRun(input), r.Admin.Request(r.Admin.Apply(input).ID)} {
		step := request.Plan.Steps[0]
		require.Equal(t, api.ActionUpdate, step.Action)
		require.True(t, step.Adopts)
		require.Contains(t, changes(step), fmt.Sprintf("condition: %q > ", condition))
	}
	require.Empty(t, rig.Field[string](t, r.Object(armid.RoleAssignment, id), "properties", "condition"))
}

func TestARemovalKeepsWhatAzureHadWhenItRan(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	made := r.Admin.Apply(tagPolicy("project"))
	object := r.Object(armid.PolicyAssignment, made.Plan.Steps[0].AzureID)
	r.Plant(strings.Replace(string(object), `"project"`, `"hotfix"`, 1))

	removed := r.Admin.Request(r.Admin.Apply(rig.Remove(made)).ID)
	require.Contains(t, changes(removed.Plan.Steps[1]), `parameters: {"tagName":"hotfix"} > `)
}

func TestABlueprintOverwritesACustomersTagOnlyByAdopting(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	r.Plant(fmt.Sprintf(`{"id": %q, "location": "westeurope", "tags": {"costCenter": "THEIRS", "team": "web"}}`, group))
	tags := func() map[string]string {
		return rig.Field[map[string]string](t, r.Object(armid.ResourceGroupType, group), "tags")
	}
	r.Admin.Publish("tagged", `"resourceGroups": {"app": {"name": "rg-app", "location": "westeurope", "tags": {"costCenter": "OURS"}}}`, "")
	input := tailspin.Assign("tagged")
	require.Contains(t, dryRun(r.Admin, input).Problem(http.StatusConflict, "MadeByAnother").Detail, "THEIRS")
	require.Equal(t, "MadeByAnother", r.Admin.Run(input).Error.Code)
	require.Equal(t, "THEIRS", tags()["costCenter"])

	input.Adopt = true
	var shown []string
	for _, step := range r.Admin.Apply(input).Plan.Steps {
		shown = append(shown, changes(step)...)
	}
	require.Equal(t, []string{`tags.costCenter: "THEIRS" > "OURS"`}, shown)
	require.Equal(t, map[string]string{"costCenter": "OURS", "team": "web"}, tags())
}

func TestAnApproverSeesHowAnEndMoves(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	requester, input := r.As("requester"), reader()
	input.ExpiresIn = "PT8H"
	held := requester.Assignment(requester.Apply(input).AssignmentID)

	input.ExpiresIn = "P90D"
	step := r.As("approver").Request(requester.Submit(input).ID).Plan.Steps[0]
	require.Equal(t, api.ActionNone, step.Action)
	require.Equal(t, held.ExpiresAt, step.Term.From)
	require.WithinDuration(t, time.Now().AddDate(0, 0, 90), step.Term.To, 2*time.Hour)

	input.ExpiresIn = ""
	require.Equal(t, &api.Term{From: held.ExpiresAt}, requester.Submit(input).Plan.Steps[0].Term)
}

func TestNobodyIsAskedToApproveAScopeThatDoesNotExist(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	input := tailspin.Grant(tailspin.Group("rg-typo"), uuid.New(), rig.Contributor)
	require.Contains(t, r.As("requester").Post(input).Problem(http.StatusUnprocessableEntity, "ScopeNotFound").Detail, "rg-typo")
	require.Empty(t, rig.List[api.Request](r.Admin, "/v1/requests"))
}

func TestAPlanThatCannotReadAzureIsRefusedNotGuessed(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	input := tagPolicy("project")
	r.Admin.Apply(input)
	r.Sim.AddFault(azuresim.Fault{Method: http.MethodGet, URLContains: "/policyAssignments", Times: 1000, Status: http.StatusServiceUnavailable})
	require.Equal(t, http.StatusServiceUnavailable, dryRun(r.Admin, input).Status)
}

func TestANewGrantCostsOneWriteAndARepeatNone(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	r.Admin.Apply(reader()) // fills the caches of subscriptions and roles
	r.AwaitConfirmation()
	r.Sim.ClearCalls()
	input := reader()
	made := r.Admin.Apply(input)
	require.Equal(t, http.MethodPut, r.Sim.Calls()[0].Method, "nothing is read before the write")

	repeat := r.Admin.Submit(input)
	require.Equal(t, api.RequestStatusSucceeded, repeat.Status, "it needs no worker")
	require.Len(t, r.Writes(), 1)
	require.Len(t, r.Admin.Assignment(made.AssignmentID).Holds, 1)

	r.Sim.Remove(made.Plan.Steps[0].AzureID)
	require.Equal(t, api.ActionCreate, r.Admin.DryRun(input).Plan.Steps[0].Action)
	r.Admin.Apply(input)
	require.Len(t, r.RolesOf(input.RoleAssignment.PrincipalID), 1)
}

func TestADryRunRefusesAChangeToAPartThatItsBatchMakes(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	principal := uuid.New()
	r.Admin.Publish("reader", "", rig.RoleArtifact(rig.Reader, principal))
	change := tailspin.Grant(tailspin.Subscription(1), principal, rig.Reader)
	change.RoleAssignment.Condition, change.RoleAssignment.ConditionVersion = "@Resource[Microsoft.Storage/storageAccounts:name] StringEquals 'a'", "2.0"

	batch := map[string][]api.RequestInput{"requests": {tailspin.Assign("reader"), change}}
	r.Admin.Do(http.MethodPost, "/v1/requests/batch?dryRun=true", batch).Problem(http.StatusConflict, "HeldByAssignment")
}
