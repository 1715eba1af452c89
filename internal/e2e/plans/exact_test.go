package plans_test

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/armid"
	"github.com/tenantry/tenantry/internal/azuresim"
	"github.com/tenantry/tenantry/internal/testing/rig"
)

func TestAStepShowsTheDescriptionThatIsSent(t *testing.T) {
	t.Parallel()
	r, narrow := withNarrow(t, mayRequest(`kinds: [roleAssignment], roles: "*", principals: "*"`))
	input := reader()
	input.RoleAssignment.Description = "First"
	r.Sim.Remove(r.Admin.Apply(input).Plan.Steps[0].AzureID)

	input.RoleAssignment.Description = "Second"
	shown, ran := narrow.DryRun(input).Plan.Steps[0], narrow.Apply(input).Plan.Steps[0]
	for _, body := range [][]byte{shown.Body, ran.Body, r.Object(armid.RoleAssignment, ran.AzureID)} {
		require.Equal(t, "First", rig.Field[string](t, body, "properties", "description"))
	}
}

func TestAnOfferThatOutlivesItsDelegationIsNotPlannedAsNew(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	input := tailspin.Delegate(tailspin.Subscription(1), "Operations")
	r.Sim.Remove(r.Admin.Apply(input).Plan.Steps[1].AzureID)

	input.Delegation.Authorizations = input.Delegation.Authorizations[:2]
	for _, request := range []api.Request{r.Admin.DryRun(input), r.Admin.Apply(input)} {
		offer := request.Plan.Steps[0]
		require.Equal(t, api.ActionUpdate, offer.Action)
		require.Len(t, offer.Changes, 1)
		require.Contains(t, string(offer.Changes[0].Actual), rig.UserAccessAdministrator)
	}
}

func TestWhatFollowsARemovalDoesNotNameTheObjectThatGoes(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	input := reader()
	made := r.Admin.Apply(input)
	r.Sim.AddFault(azuresim.Fault{Method: http.MethodDelete, DelayMs: 3000})
	r.Admin.Submit(rig.Remove(made))

	step := r.Admin.DryRun(input).Plan.Steps[0]
	require.Equal(t, api.ActionCreate, step.Action)
	require.Empty(t, step.AzureID)
}

func TestAnAdoptedDelegationIsDeployedAgainOnceItsOfferChanges(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	scope := tailspin.Subscription(1)
	offer := fmt.Sprintf("%s/providers/%s/%s", scope, armid.RegistrationDefinition, uuid.New())
	delegation := fmt.Sprintf("%s/providers/%s/%s", scope, armid.RegistrationAssignment, uuid.New())
	r.Plant(fmt.Sprintf(`{"id": %q, "properties": {"registrationDefinitionName": "Operations", "managedByTenantId": %q,
		"authorizations": [{"principalId": %q, "roleDefinitionId": %q}]}}`, offer, rig.Home.ID(), rig.Tenantry, rig.Reader))
	r.Plant(fmt.Sprintf(`{"id": %q, "properties": {"registrationDefinitionId": %q}}`, delegation, offer))

	input := tailspin.Delegate(scope, "Operations")
	input.Adopt = true
	for _, request := range []api.Request{r.Admin.DryRun(input), r.Admin.Apply(input)} {
		require.Equal(t, api.ActionUpdate, request.Plan.Steps[1].Action)
	}
	writes := r.Writes()
	require.Contains(t, writes[len(writes)-1].URL, delegation)
}

func TestEndingAHoldEarlierInABatchHidesNoRefusal(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	for _, team := range []string{"web", "data"} {
		r.Admin.Publish(team, fmt.Sprintf(`"resourceGroups": {"app": {"name": "rg-app", "location": "westeurope", "tags": {"team": %q}}}`, team), "")
	}
	r.Admin.Publish("reading", "", rig.RoleArtifact(rig.Reader, uuid.New()))
	r.Admin.Apply(tailspin.Assign("web"))

	other := tailspin.Assign("data")
	other.BlueprintAssignment.Name = "spoke"
	batch := map[string]any{"requests": []api.RequestInput{tailspin.Assign("reading"), other}}
	refused := r.Admin.Do(http.MethodPost, "/v1/requests/batch?dryRun=true", batch)
	require.Equal(t, http.StatusConflict, refused.Status)
	require.Contains(t, string(refused.Body), "MadeByAnother")
}

func TestADelegationThatStaysHasNoOtherOnboardedAgain(t *testing.T) {
	t.Parallel()
	r, narrow := withNarrow(t, mayRequest(`kinds: [delegation], roles: "*", principals: "*", privileged: true`))
	input := tailspin.Delegate(tailspin.Subscription(1), "Operations")
	r.Admin.Apply(tailspin.Delegate(tailspin.Subscription(1), "Monitoring"))
	r.Admin.Apply(input)
	made := narrow.Apply(input)

	removal := rig.Remove(made)
	removal.Removal.HoldID = r.Admin.Assignment(made.AssignmentID).Holds[1].ID
	steps := narrow.DryRun(removal).Plan.Steps
	require.Len(t, steps, 1)
	require.Equal(t, api.ActionNone, steps[0].Action)
}
