package rollout_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/blueprint"
	"github.com/tenantry/tenantry/internal/testing/rig"
)

func TestRollsBackToWhatEachTargetHad(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	r.Admin.Apply(tagAt(rig.Contoso, 1, "own"))
	timed := tagAt(rig.Contoso, 2, "timed")
	timed.ExpiresIn = "P1D"
	ends := r.Admin.Assignment(r.Admin.Apply(timed).AssignmentID)

	both := tenants(rig.Contoso, rig.Tailspin)
	first, second := roll(r.Admin, tagging(both, "first"), api.RolloutStatusSucceeded), roll(r.Admin, tagging(both, "second"), api.RolloutStatusSucceeded)
	require.Zero(t, r.Admin.Assignment(ends.ID).ExpiresAt)
	require.Equal(t, 4, steer(r.Admin, first, "rollback", api.RolloutStatusFailed).Counts.Failed)

	r.Admin.Apply(tagAt(rig.Tailspin, 2, "later"))
	back := steer(r.Admin, second, "rollback", api.RolloutStatusFailed)
	require.Equal(t, api.RolloutCounts{Total: 4, Succeeded: 3, Failed: 1}, back.Counts)
	require.Equal(t, "Superseded", back.Failures[0].Code)

	first = rests(r.Admin, first, api.RolloutStatusSucceeded)
	require.Equal(t, 3, steer(r.Admin, api.Rollout{ID: first.RolledBackBy}, "retry", api.RolloutStatusFailed).Counts.Succeeded)
	require.Equal(t, map[string]string{rig.Contoso.Subscription(1): "own", rig.Contoso.Subscription(2): "timed", rig.Tailspin.Subscription(2): "later"}, tags(t, r))
	require.Equal(t, ends.ExpiresAt, r.Admin.Assignment(ends.ID).ExpiresAt)
}

func TestARollbackEndsOnlyItsOwnHolds(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	principal := uuid.New()
	done := roll(r.Admin, granting(principal, rig.Reader), api.RolloutStatusSucceeded)
	others := rig.Tailspin.Grant(rig.Tailspin.Subscription(1), principal, rig.Reader)
	others.ExpiresIn = "PT1H"
	held := r.As("requester").Apply(others)

	steer(r.Admin, done, "rollback", api.RolloutStatusSucceeded)
	left := rig.List[api.Assignment](r.Admin, "/v1/assignments?status=Active")
	require.Len(t, left, 1)
	require.Len(t, left[0].Holds, 1)
	require.Equal(t, held.ID, left[0].Holds[0].RequestID)
}

func TestARollbackNeverDeletesWhatWasAdopted(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	for n, tag := range map[int]string{1: "project", 2: "theirs"} {
		r.Plant(fmt.Sprintf(`{"id": "%[1]s/providers/Microsoft.Authorization/policyAssignments/tags", "name": "tags", "location": "westeurope",
			"identity": {"type": "SystemAssigned", "principalId": %[4]q},
			"properties": {"scope": %[1]q, "policyDefinitionId": %[2]q, "parameters": {"tagName": {"value": %[3]q}}}}`, rig.Tailspin.Subscription(n), rig.InheritTag, tag, uuid.New()))
	}
	input := tagging(tenants(rig.Tailspin), "project")
	input.Requests[0].Adopt, input.Requests[0].PolicyAssignment.IdentityRoles = true, []string{}
	back := steer(r.Admin, roll(r.Admin, input, api.RolloutStatusSucceeded), "rollback", api.RolloutStatusFailed)
	require.Equal(t, api.RolloutCounts{Total: 2, Succeeded: 1, Failed: 1}, back.Counts)
	require.Equal(t, "NotRestorable", back.Failures[0].Code)
	require.Len(t, tags(t, r), 2)
	require.Len(t, rig.List[api.Assignment](r.Admin, "/v1/assignments?status=Released"), 1)
}

func TestRollsABlueprintAnExemptionAndADelegationOutAndBack(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	folder, err := blueprint.ReadDir(os.DirFS("../../examples/blueprints/landing-zone"))
	require.NoError(t, err)
	require.Less(t, r.Admin.Do(http.MethodPut, "/v1/blueprints/zone", folder.Definition).Status, http.StatusMultipleChoices)
	rig.As[api.BlueprintVersion](post(r.Admin, "/v1/blueprints/zone/versions", api.BlueprintVersionInput{Version: "1"}), http.StatusCreated)
	active := func() map[string]string {
		all := map[string]string{}
		for _, a := range rig.List[api.Assignment](r.Admin, "/v1/assignments?status=Active") {
			all[a.ID] = a.Summary
		}
		return all
	}
	zone := func(auditor int) api.RolloutRequest {
		return api.RolloutRequest{BlueprintAssignment: &api.BlueprintAssignment{
			Scope: anywhere, Name: "shop", Blueprint: "zone", Version: "1", Identity: &api.Identity{Type: api.IdentityTypeSystemAssigned},
			Parameters: api.Parameters{"project": json.RawMessage(`"shop"`), "auditors": fmt.Appendf(nil, "[%q]", rig.Tailspin.User(auditor))},
		}}
	}

	input := tagging(tenants(rig.Tailspin), "project")
	input.Requests = append(input.Requests, zone(7), api.RolloutRequest{Delegation: rig.Tailspin.Delegate(anywhere, "Managed").Delegation}, api.RolloutRequest{
		PolicyExemption: &api.PolicyExemption{
			Scope: anywhere + "/resourceGroups/rg-data", Name: "legacy", ExemptionCategory: api.PolicyExemptionExemptionCategoryWaiver,
			PolicyAssignmentID: anywhere + "/providers/Microsoft.Authorization/policyAssignments/tags",
		},
	})
	first := roll(r.Admin, input, api.RolloutStatusSucceeded)
	made := active()
	input.Requests = []api.RolloutRequest{zone(8)}
	second := roll(r.Admin, input, api.RolloutStatusSucceeded)
	require.NotEqual(t, made, active())

	steer(r.Admin, second, "rollback", api.RolloutStatusSucceeded)
	require.Equal(t, made, active())
	steer(r.Admin, first, "rollback", api.RolloutStatusSucceeded)
	require.Empty(t, active())
	require.Empty(t, tags(t, r))
}
