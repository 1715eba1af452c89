// Package policy tests the policy kinds through the API, with the simulator as the witness of what reached Azure.
package policy

import (
	"encoding/json"
	"fmt"
	"net/http"
	"path"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/armid"
	"github.com/tenantry/tenantry/internal/testing/pgtest"
	"github.com/tenantry/tenantry/internal/testing/rig"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

const (
	home     = rig.Home
	contoso  = rig.Contoso
	tailspin = rig.Tailspin

	platform = "/providers/Microsoft.Management/managementGroups/platform"
)

// fill writes out the short forms in a test's JSON, for a tenant.
func fill(tenant rig.Tenant, text string) string {
	const authorization = "/providers/Microsoft.Authorization/"
	return strings.NewReplacer(
		"$SUB", tenant.Subscription(1), "$OTHER", tenant.Subscription(2), "$APP", tenant.Group("rg-app"), "$DATA", tenant.Group("rg-data"), "$VAULT", tenant.Vault(),
		"$MG", platform, "$FOREIGN", rig.Woodgrove.Subscription(1), "$INHERIT", rig.InheritTag, "$LOCATIONS", rig.AllowedLocations,
		"$DEFS", authorization+"policyDefinitions", "$SETS", authorization+"policySetDefinitions", "$ASSIGNED", authorization+"policyAssignments",
		"$READER", authorization+"roleDefinitions/"+rig.Reader, "$TAGGER", authorization+"roleDefinitions/"+rig.TagContributor,
	).Replace(text)
}

// ask returns a request of a kind. Each text is members of a JSON object, and later ones replace earlier ones.
func ask(tenant rig.Tenant, kind api.Kind, texts ...string) (input api.RequestInput) {
	fields := map[string]json.RawMessage{}
	for _, text := range texts {
		must(json.Unmarshal([]byte("{"+fill(tenant, text)+"}"), &fields))
	}
	encoded, err := json.Marshal(map[api.Kind]any{kind: fields})
	must(err)
	must(json.Unmarshal(encoded, &input))
	input.TenantID = tenant.ID()
	return input
}

func must(err error) {
	if err != nil {
		panic(err)
	}
}

// tagging is a definition whose effect is a parameter, and that needs Tag Contributor.
const tagging = `"scope": "$SUB", "name": "tagging", "parameters": {
	"tag": {"type": "string"}, "effect": {"type": "String", "defaultValue": "Modify", "allowedValues": ["Modify", "Audit", "Disabled"]}},
	"policyRule": {"if": {"field": "[concat('tags.', parameters('tag'))]", "exists": false},
		"then": {"effect": "[parameters('effect')]", "details": {"roleDefinitionIds": ["$TAGGER"], "operations": []}}}`

// baseline is an initiative of tagging and two built-ins.
const baseline = `"scope": "$SUB", "name": "baseline", "parameters": {"tag": {"type": "String"}, "effect": {"type": "String", "defaultValue": "Modify"}},
	"policyDefinitions": [
		{"policyDefinitionReferenceId": "own", "policyDefinitionId": "$SUB$DEFS/tagging", "parameters": {"tag": "[parameters('tag')]", "effect": "[parameters('effect')]"}},
		{"policyDefinitionReferenceId": "inherit", "policyDefinitionId": "$INHERIT", "parameters": {"tagName": {"value": "[parameters('tag')]"}}},
		{"policyDefinitionReferenceId": "regions", "policyDefinitionId": "$LOCATIONS", "parameters": {"listOfAllowedLocations": ["westeurope"]}}]`

// Assignments of baseline, of the built-in that inherits a tag, and of the one that allows locations.
const (
	ofBaseline  = `"scope": "$SUB", "name": "base", "policyDefinitionId": "$SUB$SETS/baseline", "parameters": {"tag": "project"}, "identity": {"type": "SystemAssigned"}`
	ofInherit   = `"scope": "$SUB", "name": "inherit", "policyDefinitionId": "$INHERIT", "parameters": {"tagName": "project"}, "identity": {"type": "SystemAssigned"}`
	ofLocations = `"scope": "$SUB", "name": "regions", "policyDefinitionId": "$LOCATIONS", "parameters": {"listOfAllowedLocations": ["westeurope"]}`
)

func define(tenant rig.Tenant, changes ...string) api.RequestInput {
	return ask(tenant, api.KindPolicyDefinition, append([]string{tagging}, changes...)...)
}

func group(tenant rig.Tenant, changes ...string) api.RequestInput {
	return ask(tenant, api.KindPolicySetDefinition, append([]string{baseline}, changes...)...)
}

func assign(tenant rig.Tenant, texts ...string) api.RequestInput {
	return ask(tenant, api.KindPolicyAssignment, texts...)
}

func exempt(tenant rig.Tenant, changes ...string) api.RequestInput {
	const waiver = `"scope": "$DATA", "name": "legacy", "policyAssignmentId": "$SUB$ASSIGNED/base", "exemptionCategory": "Waiver"`
	return ask(tenant, api.KindPolicyExemption, append([]string{waiver}, changes...)...)
}

func remediate(tenant rig.Tenant, changes ...string) api.RequestInput {
	return ask(tenant, api.KindRemediation, append([]string{`"scope": "$SUB", "policyAssignmentId": "$SUB$ASSIGNED/base"`}, changes...)...)
}

// applyBaseline makes the definition, the initiative and its assignment, and returns their requests.
func applyBaseline(u *rig.User, tenant rig.Tenant) []api.Request {
	u.T.Helper()
	return u.ApplyAll(define(tenant), group(tenant), assign(tenant, ofBaseline))
}

func dryRunAll(u *rig.User, inputs ...api.RequestInput) rig.Answer {
	u.T.Helper()
	return u.Do(http.MethodPost, "/v1/requests/batch?dryRun=true", api.Batch{Requests: inputs})
}

// refusal is a request with one fault, whose pointer is given from its kind's field.
type refusal struct {
	input         api.RequestInput
	code, pointer string
}

// requireRefused submits each request, and wants just its fault, with nothing stored or written.
func requireRefused(t *testing.T, r *rig.Rig, cases map[string]refusal) {
	t.Helper()
	writes, stored := len(r.Writes()), len(rig.List[api.Request](r.Admin, "/v1/requests"))
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			problem := r.Admin.In(t).Post(c.input).Problem(http.StatusUnprocessableEntity, c.code)
			require.Len(t, problem.Errors, 1, "%+v", problem.Errors)
			_, field, _ := strings.Cut(problem.Errors[0].Pointer[1:], "/")
			require.Equal(t, c.pointer, field, problem.Detail)
		})
	}
	require.Len(t, r.Writes(), writes)
	require.Len(t, rig.List[api.Request](r.Admin, "/v1/requests"), stored)
}

// stored returns the object that a request's first step made, as the simulator holds it.
func stored(r *rig.Rig, made api.Request) json.RawMessage {
	return r.Object(armid.Type(made.Plan.Steps[0].Resource), made.Plan.Steps[0].AzureID)
}

func property(t testing.TB, object json.RawMessage, keys ...string) string {
	return string(rig.Field[json.RawMessage](t, object, append([]string{"properties"}, keys...)...))
}

func principalOf(t testing.TB, made api.Request) string {
	return rig.Field[string](t, made.Plan.Steps[0].Outputs["principalId"])
}

// held returns what a principal holds in the simulator, each as grant writes it.
func held(t testing.TB, r *rig.Rig, principal string) (grants []string) {
	for _, object := range r.Sim.Resources(string(armid.RoleAssignment)) {
		if p := rig.Field[struct{ PrincipalID, RoleDefinitionID, Scope string }](t, object, "properties"); p.PrincipalID == principal {
			grants = append(grants, grant(path.Base(p.RoleDefinitionID), p.Scope))
		}
	}
	return grants
}

func grant(role, scope string) string { return strings.ToLower(role + " at " + scope) }

func stepsOf(r api.Request, typ armid.Type) (steps []api.Step) {
	for _, step := range r.Plan.Steps {
		if step.Resource == string(typ) {
			steps = append(steps, step)
		}
	}
	return steps
}

// breaks plants a resource that breaks an assignment, or one member of it, and that Azure has not evaluated unless known.
func breaks(r *rig.Rig, resource, assignmentID, reference string, known bool) {
	r.Plant(fmt.Sprintf(`{"id": "%s/providers/Microsoft.PolicyInsights/policyStates/%s", "properties": {
		"policyAssignmentId": %q, "policyDefinitionReferenceId": %q, "pendingEvaluation": %t}}`, resource, path.Base(assignmentID)+reference, assignmentID, reference, !known))
}

func callsTo(r *rig.Rig, method, urlContains string) (count int) {
	for _, call := range r.Sim.Calls() {
		if call.Method == method && strings.Contains(call.URL, urlContains) {
			count++
		}
	}
	return count
}
