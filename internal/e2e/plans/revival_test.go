package plans_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/armid"
	"github.com/tenantry/tenantry/internal/testing/rig"
)

// heldForGood has the administrator grant a role, and returns a request for an hour of it and its id in Azure.
func heldForGood(t *testing.T, r *rig.Rig) (short api.RequestInput, id string) {
	t.Helper()
	short = reader()
	made := r.Admin.Apply(short)
	r.AwaitConfirmation()
	short.ExpiresIn = "PT1H"
	return short, made.Plan.Steps[0].AzureID
}

func TestAShortRequestDoesNotUndoARevocationForGood(t *testing.T) {
	t.Parallel()
	r, narrow := withNarrow(t, fmt.Sprintf(`read: true, request: {kinds: [roleAssignment], scopes: "*", roles: [%s], principals: "*", maxDuration: PT8H, approval: none}`, rig.Reader))
	short, id := heldForGood(t, r)
	principal := short.RoleAssignment.PrincipalID
	narrow.Apply(short) // while it stands, the request adds only its own hold

	r.Plant(fmt.Sprintf(`{"id": %q, "properties": {"principalId": %q, "principalType": "User", "condition": "(!(ActionMatches{'x'}))", "conditionVersion": "2.0",
		"roleDefinitionId": "/providers/Microsoft.Authorization/roleDefinitions/%s"}}`, id, principal, rig.Reader))
	require.Equal(t, "Forbidden", narrow.Run(short).Error.Code)
	require.NotEmpty(t, rig.Field[string](t, r.Object(armid.RoleAssignment, id), "properties", "condition"))

	r.Sim.Remove(id)
	require.Contains(t, dryRun(narrow, short).Problem(http.StatusForbidden, "Forbidden").Detail, "keep it for good")
	require.Equal(t, "Forbidden", narrow.Run(short).Error.Code)
	require.Empty(t, r.RolesOf(principal))
}

func TestAnApproverIsToldThatAShortRequestRevivesALongerHold(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	short, id := heldForGood(t, r)
	r.Sim.Remove(id)
	requester := r.As("requester")
	failed := requester.Run(short)
	require.Equal(t, "ApprovalRequired", failed.Error.Code)

	again := rig.As[api.Request](requester.Do(http.MethodPost, "/v1/requests/"+failed.ID+"/retry", nil), http.StatusAccepted)
	require.Equal(t, api.RequestStatusAwaitingApproval, again.Status)
	require.Len(t, again.Plan.Warnings, 1)
	require.Contains(t, again.Plan.Warnings[0], "keep it for good")
	rig.As[api.Request](r.As("approver").Do(http.MethodPost, "/v1/requests/"+again.ID+"/approve", map[string]string{"planHash": again.Plan.Hash}), http.StatusOK)
	rig.Eventually(t, "it is granted", func() bool { return len(r.RolesOf(short.RoleAssignment.PrincipalID)) == 1 })
}

func TestARepeatThatUndoesAHardeningInAzureIsPrivileged(t *testing.T) {
	t.Parallel()
	r, narrow := withNarrow(t, mayRequest(fmt.Sprintf(`kinds: [policyAssignment, roleAssignment], policies: "*", roles: [%s], principals: "*"`, rig.Contributor)))
	input := tagPolicy("project")
	input.PolicyAssignment.EnforcementMode = api.PolicyAssignmentEnforcementModeDoNotEnforce
	made := narrow.Apply(input)
	r.AwaitConfirmation()
	r.Plant(strings.Replace(string(r.Object(armid.PolicyAssignment, made.Plan.Steps[0].AzureID)), "DoNotEnforce", "Default", 1))

	narrow.Post(input).Problem(http.StatusForbidden, "Forbidden")
	require.True(t, r.Admin.DryRun(input).Plan.Steps[0].Privileged)
}
