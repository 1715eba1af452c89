package generator

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/azuresim"
	"github.com/tenantry/tenantry/internal/testing/rig"
)

func named(reference string, input api.RequestInput) api.RequestInput {
	input.Reference = reference
	return input
}

func lasting(term string, input api.RequestInput) api.RequestInput {
	input.ExpiresIn = term
	return input
}

// requireTag is a policy assignment that needs no identity.
func requireTag(tenant rig.Tenant, scope, tag string) api.RequestInput {
	return api.RequestInput{TenantID: tenant.ID(), PolicyAssignment: &api.PolicyAssignment{
		Scope: scope, Name: "require-tag", Parameters: api.Parameters{"tagName": quoted(tag)},
		PolicyDefinitionID: "/providers/Microsoft.Authorization/policyDefinitions/871b6d14-10aa-478d-b590-94f262ecfa99",
	}}
}

func quoted(value any) json.RawMessage { return fmt.Appendf(nil, "%q", value) }

// post makes a call that must succeed.
func post[T any](u *rig.User, path string, body any) T {
	u.T.Helper()
	answer := u.Do(http.MethodPost, path, body)
	require.Less(u.T, answer.Status, http.StatusMultipleChoices, "%s", answer.Body)
	return rig.As[T](answer, answer.Status)
}

func (w *world) sweep(tenant rig.Tenant) {
	post[api.SweepReport](w.Admin, tenant.Path()+"/sweep", nil)
}

// run submits a request that must come to rest in this status.
func run(u *rig.User, input api.RequestInput, status api.RequestStatus) api.Request {
	u.T.Helper()
	request := u.Run(input)
	require.Equal(u.T, status, request.Status, "%+v", request.Error)
	return request
}

func (w *world) awaitWaiting(id, reason string) {
	rig.Eventually(w.t, "a request waits as "+reason, func() bool {
		waiting := w.Admin.Request(id).Waiting
		return waiting != nil && waiting.Reason == reason
	})
}

// awaitConfirmations waits until every write so far has been read back. Until then, a missing object counts as lag.
func (w *world) awaitConfirmations() {
	rig.Eventually(w.t, "every write is confirmed", func() bool {
		active := rig.List[api.Assignment](w.Admin, "/v1/assignments?status=Active")
		return !slices.ContainsFunc(active, func(a api.Assignment) bool { return a.ConfirmedAt.IsZero() })
	})
}

// plantGrant gives a user Reader behind Tenantry's back.
func (w *world) plantGrant(scope string, user uuid.UUID) {
	w.Plant(fmt.Sprintf(`{"id": "%s%s/%s", "properties": {"principalId": %q, "principalType": "User",
		"roleDefinitionId": "/providers/Microsoft.Authorization/roleDefinitions/%s"}}`, scope, grants, uuid.New(), user, rig.Reader))
}

const grants = "/providers/Microsoft.Authorization/roleAssignments"

// lockOnce has ARM refuse the next grant at a scope.
func (w *world) lockOnce(scope string) {
	w.Sim.AddFault(azuresim.Fault{
		Method: http.MethodPut, URLContains: scope + grants,
		Status: http.StatusConflict, Body: `{"error": {"code": "ScopeLocked", "message": "The scope is locked."}}`,
	})
}

// throttle has ARM put off every such call from now on.
func (w *world) throttle(method, url string) {
	w.Sim.AddFault(azuresim.Fault{
		Method: method, URLContains: url, Times: -1,
		Status: http.StatusTooManyRequests, Headers: map[string]string{"Retry-After": "120"},
		Body: `{"error": {"code": "TooManyRequests", "message": "Try again later."}}`,
	})
}
