package customers_test

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/testing/rig"
)

func sweep(r *rig.Rig, tenant rig.Tenant) api.SweepReport {
	return rig.As[api.SweepReport](r.Admin.Do(http.MethodPost, tenant.Path()+"/sweep", nil), http.StatusOK)
}

func TestAListedDelegationBecomesARequest(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	unmanaged := rig.Get[api.UnmanagedList](r.Admin, contoso.Path()+"/unmanaged").Value[0]
	require.Equal(t, api.KindDelegation, unmanaged.Kind)
	require.NotNil(t, unmanaged.Request, "%+v", unmanaged.NotAdoptable)
	adopted := r.Admin.Assignment(r.Admin.Apply(unmanaged.Request).AssignmentID)
	require.Equal(t, unmanaged.AzureID, adopted.AzureID)
	require.Empty(t, r.Writes())
	require.Zero(t, sweep(r, contoso).Drifted)
}

func TestAChangeByTheCustomerIsDrift(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	input := woodgrove.Delegate(woodgrove.Subscription(1), "Managed services")
	input.Delegation.Authorizations = input.Delegation.Authorizations[1:2] // the delete role cannot read definitions
	made := onboard(t, r, input)
	sweep(r, woodgrove)
	require.Equal(t, api.AssignmentStatusActive, r.Admin.Assignment(made.AssignmentID).Status)

	r.Plant(`{"id": "` + made.Plan.Steps[0].AzureID + `", "properties": {"registrationDefinitionName": "Managed services",
		"managedByTenantId": "` + rig.Home.ID().String() + `", "authorizations": [{"principalId": "` + rig.Tenantry.String() + `", "roleDefinitionId": "` + rig.Reader + `"}]}}`)
	rig.Eventually(t, "it has drifted", func() bool { return sweep(r, woodgrove).Drifted > 0 })
	require.Equal(t, api.AssignmentStatusDrifted, r.Admin.Assignment(made.AssignmentID).Status)
}
