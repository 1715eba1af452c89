// Package e2e tests the service as its callers meet it: through the API, on real
// Postgres, with the simulator as the witness of what reached Azure.
package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/google/uuid"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/armid"
	"github.com/tenantry/tenantry/internal/azuresim"
	"github.com/tenantry/tenantry/internal/testing/pgtest"
	"github.com/tenantry/tenantry/internal/testing/rig"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

const (
	home     = rig.Home
	contoso  = rig.Contoso
	fabrikam = rig.Fabrikam
	tailspin = rig.Tailspin
)

// reader asks for Reader on a resource group in tailspin, for a new principal.
func reader() api.RequestInput {
	return tailspin.Grant(tailspin.Group("rg-app"), uuid.New(), rig.Reader)
}

// with returns a copy of a request that shares nothing with it, changed.
func with(input api.RequestInput, change func(*api.RequestInput)) (copied api.RequestInput) {
	encoded, err := json.Marshal(input)
	if err == nil {
		err = json.Unmarshal(encoded, &copied)
	}
	if err != nil {
		panic(err)
	}
	change(&copied)
	return copied
}

func timed(input api.RequestInput, term string) api.RequestInput {
	input.ExpiresIn = term
	return input
}

// grantsOf returns the role assignments that the simulator holds for a principal.
func grantsOf(t testing.TB, r *rig.Rig, principal uuid.UUID) (grants []json.RawMessage) {
	for _, object := range r.Sim.Resources(string(armid.RoleAssignment)) {
		if strings.EqualFold(rig.Field[string](t, object, "properties", "principalId"), principal.String()) {
			grants = append(grants, object)
		}
	}
	return grants
}

// plantGrant makes a grant as someone in the portal would, and returns its id.
func plantGrant(r *rig.Rig, input api.RequestInput) string {
	g := input.RoleAssignment
	id := g.Scope + "/providers/Microsoft.Authorization/roleAssignments/" + uuid.NewString()
	r.Plant(fmt.Sprintf(`{"id": %q, "properties": {"principalId": %q, "principalType": "User", "condition": %q,
		"roleDefinitionId": "/providers/Microsoft.Authorization/roleDefinitions/%s"}}`, id, g.PrincipalID, g.Condition, g.RoleDefinitionID))
	return id
}

// refuse makes ARM answer matching calls with an error.
func refuse(method, urlContains string, times, status int, code string) azuresim.Fault {
	return azuresim.Fault{
		Method: method, URLContains: urlContains, Times: times, Status: status,
		Body: fmt.Sprintf(`{"error": {"code": %q, "message": "Refused for the test."}}`, code),
	}
}

func post(u *rig.User, path string, body any, headers ...string) rig.Answer {
	u.T.Helper()
	return u.Do(http.MethodPost, path, body, headers...)
}

// waiting returns a request once it waits for this reason.
func waiting(u *rig.User, id, reason string) (r api.Request) {
	u.T.Helper()
	rig.Eventually(u.T, "the request waits for "+reason, func() bool {
		r = u.Request(id)
		return r.Waiting != nil && r.Waiting.Reason == reason
	})
	return r
}

func awaitRemoved(u *rig.User, id string) {
	u.T.Helper()
	rig.Eventually(u.T, "the assignment is removed", func() bool { return u.Assignment(id).Status == api.AssignmentStatusRemoved })
}

func eventTypes(u *rig.User, subject string) (types []string) {
	u.T.Helper()
	for _, event := range rig.List[api.Event](u, "/v1/events?subject="+subject) {
		types = append(types, strings.TrimPrefix(event.Type, "tenantry."))
	}
	return types
}

func actions(r api.Request) (all []api.Action) {
	for _, step := range r.Plan.Steps {
		all = append(all, step.Action)
	}
	return all
}

func pointers(problem api.Problem) (all []string) {
	for _, fault := range problem.Errors {
		all = append(all, fault.Pointer)
	}
	return all
}
