package blueprints_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/armid"
	"github.com/tenantry/tenantry/internal/blueprint"
	"github.com/tenantry/tenantry/internal/blueprint/blueprinttest"
	"github.com/tenantry/tenantry/internal/params"
	"github.com/tenantry/tenantry/internal/testing/rig"
	"github.com/tenantry/tenantry/internal/testing/shared"
)

func TestCorpus(t *testing.T) {
	t.Parallel()
	unpublishable := map[string]string{
		"azsec-app-sql":     "/properties/parameters/g_emailAddress/defaultValue",
		"azsec-boilerplate": "/properties/resourceGroup",
		"azsec-foundation":  "/properties/parameters/appGatewaySubnetPrefix",
	}
	lackTheirDefinition := []string{"ignite2018-Contoso-Global-Blueprint", "ignite2018-DeepDive01"}
	missingRights := []string{"ActionNotDelegated", "RoleNotDelegated", "RoleNotDelegable", "ManagedIdentityRequired"}

	entries, err := os.ReadDir(shared.Path(t, "corpus", "blueprints"))
	require.NoError(t, err)
	require.Len(t, entries, 27)
	r := rig.Start(t, rig.Catalog(t))
	for i, entry := range entries {
		name := entry.Name()
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			admin := r.Admin.In(t)
			folder, err := blueprint.ReadDir(os.DirFS(shared.Path(t, "corpus", "blueprints", name)))
			require.NoError(t, err)
			rig.As[api.Blueprint](save(admin, name, folder.Definition), http.StatusCreated)
			if place, defective := unpublishable[name]; defective {
				require.Contains(t, rig.As[api.Problem](publishDraft(admin, name, "1"), http.StatusUnprocessableEntity).Errors[0].Pointer, place)
				return
			}
			rig.As[api.BlueprintVersion](publishDraft(admin, name, "1"), http.StatusCreated)

			for _, tenant := range []rig.Tenant{rig.Tailspin, rig.Contoso} {
				input := corpusRequest(t, tenant, name, folder.Definition)
				input.BlueprintAssignment.Scope = newSubscription(t, r, tenant, 100+i)
				answer := admin.Post(input, "Prefer", "wait=60")
				switch {
				case slices.Contains(lackTheirDefinition, name):
					require.Equal(t, http.StatusUnprocessableEntity, answer.Status)
					require.Regexp(t, `Artifact [^}]*(policyDefinitions/|nothing above a subscription)`, string(answer.Body))
				case tenant == rig.Contoso && answer.Status == http.StatusUnprocessableEntity:
					for _, fault := range rig.As[api.Problem](answer, answer.Status).Errors {
						require.Contains(t, missingRights, fault.Code, fault.Detail)
					}
				default:
					made := admin.Succeeded(rig.As[api.Request](answer, http.StatusAccepted))
					requireOwnerOnlyIfStated(t, r, input.BlueprintAssignment.Scope, folder.Definition)
					requireNoWrite(t, r, input)
					admin.Apply(rig.Remove(made))
					for _, step := range made.Plan.Steps[1:] {
						stays := step.Resource == string(armid.ResourceGroupType)
						require.Equal(t, stays, r.Object(armid.Type(step.Resource), step.AzureID) != nil, step.Summary)
					}
				}
			}
		})
	}
}

// newSubscription gives a tenant one more, in which Tenantry has the rights that it has in the first.
func newSubscription(t *testing.T, r *rig.Rig, tenant rig.Tenant, n int) string {
	t.Helper()
	first, scope := tenant.Subscription(1), tenant.Subscription(n)
	require.NoError(t, r.Sim.Plant(fmt.Appendf(nil, `{"id":%q,"tenantId":%q}`, scope, tenant.ID())))
	for _, typ := range []armid.Type{armid.RoleAssignment, armid.RegistrationDefinition, armid.RegistrationAssignment} {
		for _, object := range r.Sim.Resources(string(typ)) {
			if strings.HasPrefix(rig.Field[string](t, object, "id"), first+"/providers/") {
				require.NoError(t, r.Sim.Plant(bytes.ReplaceAll(object, []byte(first), []byte(scope))))
			}
		}
	}
	return scope
}

func corpusRequest(t *testing.T, tenant rig.Tenant, name string, def *blueprint.Definition) api.RequestInput {
	t.Helper()
	values, groups := blueprinttest.Inputs(t, def)
	declared, err := params.ParseBlueprint(def.Properties.Parameters)
	require.NoError(t, err)
	for _, p := range declared.All() {
		if p.Type.Secure() {
			values[p.Name] = json.RawMessage(secretIn(tenant))
		}
	}
	input := assign(t, tenant, name, "1", "")
	in := input.BlueprintAssignment
	in.Parameters, in.Identity, in.ResourceGroups = values, &api.Identity{Type: api.IdentityTypeSystemAssigned}, map[string]api.BlueprintResourceGroup{}
	for placeholder, place := range groups {
		in.ResourceGroups[placeholder] = api.BlueprintResourceGroup{Name: place.Name, Location: place.Location}
	}
	return input
}

func secretIn(tenant rig.Tenant) string {
	return `{"reference":{"keyVault":{"id":"` + tenant.Vault() + `"},"secretName":"admin"}}`
}

// requireOwnerOnlyIfStated looks at what ARM was sent, whatever the plan showed.
func requireOwnerOnlyIfStated(t *testing.T, r *rig.Rig, scope string, def *blueprint.Definition) {
	t.Helper()
	for _, artifact := range def.Artifacts {
		if strings.Contains(artifact.Properties.RoleDefinitionID, rig.Owner) {
			return
		}
	}
	for _, write := range r.Writes() {
		if strings.Contains(write.URL, scope) && strings.Contains(write.URL, "/roleAssignments/") {
			require.NotContains(t, string(write.Body), rig.Owner)
		}
	}
}
