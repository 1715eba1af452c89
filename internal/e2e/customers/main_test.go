// Package customers_test takes delegations through their whole life, by the API.
package customers_test

import (
	"encoding/json"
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
	"github.com/tenantry/tenantry/internal/testing/pgtest"
	"github.com/tenantry/tenantry/internal/testing/rig"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

const (
	woodgrove, fabrikam, contoso = rig.Woodgrove, rig.Fabrikam, rig.Contoso
	monitoringReader             = "43d0d8ad-25c7-4714-9337-8ba259a9fe05"
)

type templateResource struct {
	Type, Name, ResourceGroup string
	DependsOn                 []string
	Properties                json.RawMessage
}

type template struct {
	Schema    string `json:"$schema"`
	Resources []templateResource
}

func templateOf(r *rig.Rig, request api.Request) template {
	return rig.Get[template](r.Admin, "/v1/requests/"+request.ID+"/template")
}

// deploy does what ARM would with a request's template.
func deploy(t *testing.T, r *rig.Rig, request api.Request) {
	t.Helper()
	scope, err := armid.ParseScope(request.Delegation.Scope)
	require.NoError(t, err)
	var plant func(string, template)
	plant = func(at string, tpl template) {
		for _, resource := range tpl.Resources {
			if resource.Type == "Microsoft.Resources/deployments" {
				plant(at+"/resourceGroups/"+resource.ResourceGroup, rig.Field[template](t, resource.Properties, "template"))
				continue
			}
			properties := strings.ReplaceAll(string(resource.Properties), `"[[`, `"[`)
			r.Plant(fmt.Sprintf(`{"id": "%s/providers/%s/%s", "properties": %s}`, at, resource.Type, resource.Name, properties))
		}
	}
	plant(scope.Container().String(), templateOf(r, request))
}

// onboard takes a delegation through the customer's hands.
func onboard(t *testing.T, r *rig.Rig, input api.RequestInput) api.Request {
	t.Helper()
	request := r.Admin.Run(input)
	require.Equal(t, api.RequestStatusAwaitingCustomer, request.Status, "%+v", request.Error)
	deploy(t, r, request)
	return r.Admin.Succeeded(movedOn(t, r, request))
}

func movedOn(t *testing.T, r *rig.Rig, request api.Request) api.Request {
	t.Helper()
	rig.Eventually(t, "the request no longer awaits the customer", func() bool {
		return r.Admin.Request(request.ID).Status != api.RequestStatusAwaitingCustomer
	})
	return r.Admin.Wait(request.ID)
}

// plantForeign makes a delegation under GUIDs of someone else's, and returns its assignment's and definition's ids.
func plantForeign(t *testing.T, r *rig.Rig, d *api.Delegation) (assignment, definition string) {
	t.Helper()
	scope, err := armid.ParseScope(d.Scope)
	require.NoError(t, err)
	authorizations, err := json.Marshal(d.Authorizations)
	require.NoError(t, err)
	definition = armid.ID{Scope: scope.Container(), Type: armid.RegistrationDefinition, Name: uuid.NewString()}.String()
	r.Plant(fmt.Sprintf(`{"id": %q, "properties": {"registrationDefinitionName": %q, "managedByTenantId": %q, "authorizations": %s}}`,
		definition, d.Name, rig.Home.ID(), authorizations))
	return plantAssignment(r, d.Scope, definition), definition
}

func plantAssignment(r *rig.Rig, scope, definition string) string {
	id := fmt.Sprintf("%s/providers/%s/%s", scope, armid.RegistrationAssignment, uuid.NewString())
	r.Plant(fmt.Sprintf(`{"id": %q, "properties": {"registrationDefinitionId": %q}}`, id, definition))
	return id
}

// stored counts the simulator's objects of a type in a tenant's first subscription.
func stored(t *testing.T, r *rig.Rig, tenant rig.Tenant, typ armid.Type) (count int) {
	t.Helper()
	for _, object := range r.Sim.Resources(string(typ)) {
		if strings.HasPrefix(rig.Field[string](t, object, "id"), tenant.Subscription(1)) {
			count++
		}
	}
	return count
}

// with returns the delegation with one more role for a principal.
func with(input api.RequestInput, principal uuid.UUID, role string) api.RequestInput {
	delegation := *input.Delegation
	delegation.Authorizations = append([]api.Authorization{{PrincipalID: principal, RoleDefinitionID: role}}, delegation.Authorizations...)
	input.Delegation = &delegation
	return input
}

func verify(r *rig.Rig, tenant rig.Tenant, body any) api.Verification {
	return rig.As[api.Verification](r.Admin.Do(http.MethodPost, tenant.Path()+"/verify", body), http.StatusOK)
}

func offboard(r *rig.Rig, tenant rig.Tenant, mode string) []api.Request {
	answer := r.Admin.Do(http.MethodPost, tenant.Path()+"/offboard", map[string]string{"mode": mode})
	return rig.As[api.RequestList](answer, http.StatusAccepted).Value
}

func failed(t *testing.T, request api.Request, code string) string {
	t.Helper()
	require.Equal(t, api.RequestStatusFailed, request.Status)
	require.Equal(t, code, request.Error.Code, request.Error.Message)
	return request.Error.Message
}

func warnings(request api.Request) string { return strings.Join(request.Plan.Warnings, "\n") }

// bothReadings runs a test with and without one of the simulator's other readings, the second time with lag.
func bothReadings(t *testing.T, other func(*azuresim.Readings), test func(*testing.T, *rig.Rig)) {
	t.Helper()
	for name, change := range map[string]func(*azuresim.Options){
		"usual reading":          func(*azuresim.Options) {},
		"usual reading with lag": lagging,
		"other reading with lag": func(o *azuresim.Options) { lagging(o); other(&o.Readings) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, rig.Start(t, rig.Simulator(change)))
		})
	}
}

func lagging(o *azuresim.Options) { o.Lag = 400 * time.Millisecond }
