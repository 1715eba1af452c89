package plans_test

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/azuresim"
	"github.com/tenantry/tenantry/internal/testing/rig"
)

func release(made api.Request) api.RequestInput {
	input := rig.Remove(made)
	input.Removal.Release = true
	return input
}

func TestReleasingAnExemptionIsPrivilegedAlthoughRemovingItIsNot(t *testing.T) {
	t.Parallel()
	r, narrow := withNarrow(t, "endHolds: true, "+mayRequest(`kinds: [policyExemption], policies: "*"`))
	policy := r.Admin.Apply(tagPolicy("project")).Plan.Steps[0].AzureID
	made := r.Admin.Apply(api.RequestInput{TenantID: tailspin.ID(), ExpiresIn: "PT1H", PolicyExemption: &api.PolicyExemption{
		Scope: group, Name: "legacy", PolicyAssignmentID: policy, ExemptionCategory: "Waiver",
	}})

	require.Contains(t, narrow.Post(release(made)).Problem(http.StatusForbidden, "Forbidden").Detail, "privileged")
	narrow.Apply(rig.Remove(made))
}

func TestWhatWasReleasedStaysSoWhenAzureRefusesItsAdoption(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	r.Admin.Apply(release(r.Admin.Apply(tagPolicy("project"))))

	input := tagPolicy("owner")
	input.Adopt = true
	r.Sim.AddFault(azuresim.Fault{
		Method: http.MethodPut, Status: http.StatusForbidden, Body: `{"error": {"code": "RequestDisallowedByPolicy", "message": "A policy denies this."}}`,
	})
	require.Equal(t, api.RequestStatusFailed, r.Admin.Run(input).Status)

	input.Adopt = false
	dryRun(r.Admin, input).Problem(http.StatusConflict, "MadeByAnother")
}
