// Package plans_test holds plans to what Azure has, and rules to both sides of a change.
package plans_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/tenantry/tenantry/examples"
	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/armid"
	"github.com/tenantry/tenantry/internal/testing/pgtest"
	"github.com/tenantry/tenantry/internal/testing/rig"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

const (
	contoso  = rig.Contoso
	tailspin = rig.Tailspin
)

var (
	group    = tailspin.Group("rg-app")
	narrowID = tailspin.User(5)
)

// withNarrow starts a rig in which one more caller has these rights in every tenant, and no others.
func withNarrow(t *testing.T, rights string) (*rig.Rig, *rig.User) {
	t.Helper()
	r := rig.Start(t, rig.Rules(fmt.Sprintf("%s\n  - {name: narrow, callers: {tenant: %s, objectIds: [%s]}, tenants: \"*\", %s}\n", examples.Rules, tailspin.ID(), narrowID, rights)))
	return r, r.AsWith("requester", map[string]any{"oid": narrowID})
}

// mayRequest is the right to read, and to ask at once and for good for what the fields say.
func mayRequest(fields string) string {
	return `read: true, request: {scopes: "*", maxDuration: unlimited, approval: none, ` + fields + `}`
}

func reader() api.RequestInput { return tailspin.Grant(group, uuid.New(), rig.Reader) }

func tagPolicy(tag string) api.RequestInput {
	input := tailspin.TagPolicy(group, "tags")
	input.PolicyAssignment.Parameters = api.Parameters{"tagName": json.RawMessage(`"` + tag + `"`)}
	return input
}

// plantTagPolicy writes what tagPolicy asks for, as someone in the portal would.
func plantTagPolicy(r *rig.Rig, tag string) (id string) {
	id = group + "/providers/Microsoft.Authorization/policyAssignments/tags"
	r.Plant(fmt.Sprintf(`{"id": %q, "location": "westeurope", "identity": {"type": "SystemAssigned"},
		"properties": {"policyDefinitionId": %q, "parameters": {"tagName": {"value": %q}}}}`, id, rig.InheritTag, tag))
	return id
}

func tagInAzure(t *testing.T, r *rig.Rig) string {
	t.Helper()
	object := r.Object(armid.PolicyAssignment, group+"/providers/Microsoft.Authorization/policyAssignments/tags")
	return rig.Field[string](t, object, "properties", "parameters", "tagName", "value")
}

func dryRun(u *rig.User, input api.RequestInput) rig.Answer {
	u.T.Helper()
	return u.Do(http.MethodPost, "/v1/requests?dryRun=true", input)
}

// changes puts each of a step's changes as "field: actual > wanted".
func changes(step api.Step) (all []string) {
	for _, change := range step.Changes {
		all = append(all, fmt.Sprintf("%s: %s > %s", change.Field, change.Actual, change.Wanted))
	}
	return all
}

func requireStale(t *testing.T, request api.Request) {
	t.Helper()
	require.Equal(t, api.RequestStatusFailed, request.Status)
	require.Equal(t, "PlanStale", request.Error.Code, request.Error.Message)
}
