// Package ending_test holds that access ends when it should, or is shown as overdue.
package ending_test

import (
	"net/http"
	"testing"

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
	contoso  = rig.Contoso
	fabrikam = rig.Fabrikam
	tailspin = rig.Tailspin
)

var group = tailspin.Group("rg-app")

// landsWithNoAnswer has the next write of a type take effect, and answer 504.
func landsWithNoAnswer(r *rig.Rig, typ armid.Type) {
	r.Sim.AddFault(azuresim.Fault{Method: http.MethodPut, URLContains: string(typ), Status: http.StatusGatewayTimeout, Apply: true, Headers: map[string]string{"Retry-After": "3"}})
}

func throttle(r *rig.Rig, method string, typ armid.Type) {
	r.Sim.AddFault(azuresim.Fault{
		Method: method, URLContains: string(typ), Times: -1, Status: http.StatusTooManyRequests, Headers: map[string]string{"Retry-After": "1"},
		Body: `{"error": {"code": "TooManyRequests", "message": "Slow down."}}`,
	})
}

func untilWaiting(r *rig.Rig, request api.Request, reason string) {
	r.Admin.T.Helper()
	rig.Eventually(r.Admin.T, "the request waits as "+reason, func() bool {
		waiting := r.Admin.Request(request.ID).Waiting
		return waiting != nil && waiting.Reason == reason
	})
}

func untilStatus(r *rig.Rig, assignment string, status api.AssignmentStatus) {
	r.Admin.T.Helper()
	rig.Eventually(r.Admin.T, "the assignment is "+string(status), func() bool { return r.Admin.Assignment(assignment).Status == status })
}

func offboard(u *rig.User, principal uuid.UUID) api.RequestList {
	u.T.Helper()
	return rig.As[api.RequestList](u.Do(http.MethodPost, "/v1/principals/"+principal.String()+"/offboard", nil), http.StatusAccepted)
}

func offboardTenant(u *rig.User, tenant rig.Tenant, mode api.OffboardInputMode) api.RequestList {
	u.T.Helper()
	return rig.As[api.RequestList](u.Do(http.MethodPost, tenant.Path()+"/offboard", api.OffboardInput{Mode: mode}), http.StatusAccepted)
}

func seeThrough(u *rig.User, list api.RequestList) {
	u.T.Helper()
	require.NotEmpty(u.T, list.Value)
	for _, request := range list.Value {
		u.Succeeded(u.Wait(request.ID))
	}
}

// delegationTo asks for a delegation of fabrikam to Tenantry and to some of the provider's staff.
func delegationTo(staff ...uuid.UUID) api.RequestInput {
	input := fabrikam.Delegate(fabrikam.Subscription(1), "operations")
	for _, principal := range staff {
		input.Delegation.Authorizations = append(input.Delegation.Authorizations, api.Authorization{PrincipalID: principal, RoleDefinitionID: rig.Contributor})
	}
	return input
}

func offerOf(r *rig.Rig, delegation api.Request) string {
	return string(r.Object(armid.RegistrationDefinition, delegation.Plan.Steps[len(delegation.Plan.Steps)-2].AzureID))
}
