// Package blueprints_test drives blueprints through the API, against the simulator.
package blueprints_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenantry/tenantry/examples"
	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/armid"
	"github.com/tenantry/tenantry/internal/azuresim"
	"github.com/tenantry/tenantry/internal/blueprint"
	"github.com/tenantry/tenantry/internal/testing/pgtest"
	"github.com/tenantry/tenantry/internal/testing/rig"
	"github.com/tenantry/tenantry/internal/textfile"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

const exampleDir = "../../../examples/blueprints/"

var (
	subscription = rig.Tailspin.Subscription(1)
	someone      = rig.Tailspin.User(7).String()
	another      = rig.Tailspin.User(8).String()
)

// definition joins the members of "properties" and of "artifacts".
func definition(properties string, artifacts ...string) string {
	return fmt.Sprintf(`{"properties":{%s},"artifacts":{%s}}`, properties, strings.Join(artifacts, ","))
}

// The last argument of each artifact is further properties, each with its leading comma.

func role(name, id, principals, more string) string {
	return fmt.Sprintf(`%q:{"kind":"roleAssignment","properties":{"roleDefinitionId":"/providers/Microsoft.Authorization/roleDefinitions/%s","principalIds":%s%s}}`, name, id, principals, more)
}

func policy(name, id, parameters, more string) string {
	return fmt.Sprintf(`%q:{"kind":"policyAssignment","properties":{"policyDefinitionId":%q,"parameters":{%s}%s}}`, name, id, parameters, more)
}

func template(name, body, more string) string {
	return fmt.Sprintf(`%q:{"kind":"template","properties":{"template":{%s}%s}}`, name, body, more)
}

func quoted(text string) string { return fmt.Sprintf("%q", text) }

func save(u *rig.User, name string, body any) rig.Answer {
	return u.Do(http.MethodPut, "/v1/blueprints/"+name, body)
}

func publishDraft(u *rig.User, name, version string, headers ...string) rig.Answer {
	return u.Do(http.MethodPost, "/v1/blueprints/"+name+"/versions", api.BlueprintVersionInput{Version: version}, headers...)
}

func publish(u *rig.User, name, version string, body any) {
	u.T.Helper()
	saved := save(u, name, body)
	require.Less(u.T, saved.Status, 300, "%s", saved.Body)
	rig.As[api.BlueprintVersion](publishDraft(u, name, version), http.StatusCreated)
}

// assign asks for a version in a tenant's first subscription. The parameters are the members of an object.
func assign(t *testing.T, tenant rig.Tenant, name, version, parameters string) api.RequestInput {
	t.Helper()
	in := &api.BlueprintAssignment{Scope: tenant.Subscription(1), Name: name, Blueprint: name, Version: version}
	require.NoError(t, json.Unmarshal([]byte("{"+parameters+"}"), &in.Parameters))
	return api.RequestInput{TenantID: tenant.ID(), BlueprintAssignment: in}
}

// landingZone publishes the example, and returns its request.
func landingZone(t *testing.T, r *rig.Rig) (input api.RequestInput) {
	t.Helper()
	folder, err := blueprint.ReadDir(os.DirFS(exampleDir + "landing-zone"))
	require.NoError(t, err)
	publish(r.Admin, "landing-zone", "1.0", folder.Definition)
	text, err := os.ReadFile(exampleDir + "landing-zone.yaml")
	require.NoError(t, err)
	document, err := textfile.ReadOne("landing-zone.yaml", strings.NewReader(string(text)))
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(document.JSON, &input))
	return input
}

func stepsOf(request api.Request, typ armid.Type) (steps []api.Step) {
	for _, step := range request.Plan.Steps {
		if step.Resource == string(typ) {
			steps = append(steps, step)
		}
	}
	return steps
}

// actions lists each step's action and the last word of its type.
func actions(request api.Request) (all []string) {
	for _, step := range request.Plan.Steps {
		all = append(all, string(step.Action)+" "+step.Resource[strings.LastIndex(step.Resource, "/")+1:])
	}
	return all
}

func count(r *rig.Rig, typ armid.Type) int { return len(r.Sim.Resources(string(typ))) }

// requireNoWrite repeats a request, which must leave Azure alone.
func requireNoWrite(t *testing.T, r *rig.Rig, input api.RequestInput) {
	t.Helper()
	writes := func() int {
		return len(slices.DeleteFunc(r.Writes(), func(call azuresim.Call) bool { return !strings.Contains(call.URL, input.BlueprintAssignment.Scope) }))
	}
	before := writes()
	for _, step := range r.Admin.In(t).Apply(input).Plan.Steps {
		require.Equal(t, api.ActionNone, step.Action, "%s: %s", step.Summary, step.Changes)
	}
	require.Equal(t, before, writes())
}

func pointers(problem api.Problem) (all []string) {
	for _, fault := range problem.Errors {
		all = append(all, fault.Code+" "+strings.TrimPrefix(fault.Pointer, "/blueprintAssignment"))
	}
	return all
}

func warnings(request api.Request) string { return strings.Join(request.Plan.Warnings, "\n") }

// withDeployer starts a rig with a caller who may request anything in one tenant, at the scopes of this YAML.
func withDeployer(t *testing.T, tenant rig.Tenant, scopes string) (*rig.Rig, *rig.User) {
	r := rig.Start(t, rig.Rules(string(examples.Rules)+fmt.Sprintf(`
  - name: deployers
    callers: {tenant: %s, objectIds: [%s]}
    tenants: [%s]
    read: true
    request: {kinds: "*", scopes: %s, roles: "*", principals: "*", policies: "*", privileged: true, maxDuration: unlimited, approval: none}
`, rig.Tailspin.ID(), rig.Tailspin.User(5), tenant.ID(), scopes)))
	return r, r.AsWith("requester", map[string]any{"oid": rig.Tailspin.User(5)})
}
