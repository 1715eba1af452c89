package drift_test

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/armid"
	"github.com/tenantry/tenantry/internal/testing/rig"
)

const zone = `{"properties": {"targetScope": "subscription", "resourceGroups": {"app": {"name": "rg-app", "location": "westeurope", "tags": {"team": "shop"}}}},
	"artifacts": {"network": {"kind": "template", "properties": {"resourceGroup": "app", "parameters": {}, "template": {
		"$schema": "https://schema.management.azure.com/schemas/2019-04-01/deploymentTemplate.json#", "contentVersion": "1.0.0.0", "resources": []}}}}}`

func TestAStacksDriftShowsOnItsBlueprintAssignmentAndIsRepaired(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	rig.As[struct{}](r.Admin.Do(http.MethodPut, "/v1/blueprints/zone", zone), http.StatusCreated)
	rig.As[struct{}](r.Admin.Do(http.MethodPost, "/v1/blueprints/zone/versions", `{"version": "1"}`), http.StatusCreated)
	made := r.Admin.Apply(fmt.Sprintf(`{"tenantId": %q, "onDrift": "repair", "blueprintAssignment": {"scope": %q, "name": "shop", "blueprint": "zone", "version": "1"}}`,
		rig.Tailspin.ID(), rig.Tailspin.Subscription(1)))
	stack := made.Plan.Steps[len(made.Plan.Steps)-1].AzureID

	tamper(t, r, armid.ResourceGroupType, rig.Tailspin.Group("rg-app"), `"tags":{`, `"tags":{"theirs":"too",`)
	require.Equal(t, api.SweepReport{TenantID: rig.Tailspin.ID(), Active: 1}, sweep(r, rig.Tailspin))

	r.Sim.Remove(stack)
	require.Equal(t, 1, sweep(r, rig.Tailspin).Drifted)
	require.Equal(t, "deploymentStack.exists", events(r, "assignment.drifted")[0].Data.Drift[0].Field)
	r.Admin.Succeeded(rig.List[api.Request](r.Admin, "/v1/requests")[0])
	require.NotNil(t, r.Object(armid.DeploymentStack, stack))
	require.Equal(t, 1, sweep(r, rig.Tailspin).Active)
	require.Len(t, events(r, "assignment.drifted"), 1)
}
