package drift_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/app"
	"github.com/tenantry/tenantry/internal/armid"
	"github.com/tenantry/tenantry/internal/azuresim"
	"github.com/tenantry/tenantry/internal/testing/rig"
)

const authorization = "/providers/Microsoft.Authorization/"

// plantPolicy plants a policy assignment as the portal would make it, with its identity's grant.
func plantPolicy(r *rig.Rig, tenant rig.Tenant) (policy, grant string) {
	scope, identity := tenant.Group("rg-app"), uuid.New()
	policy = scope + authorization + "policyAssignments/theirs"
	r.Plant(fmt.Sprintf(`{"id": %q, "location": "West Europe", "identity": {"type": "SystemAssigned", "principalId": %q},
		"properties": {"policyDefinitionId": %q, "displayName": "Tags", "parameters": {"tagName": {"value": "team"}}, "notScopes": [],
		"metadata": {"assignedBy": "Portal", "createdOn": "2026-01-01T00:00:00Z"}}}`, policy, identity, rig.InheritTag))
	carrier := ""
	if tenant == rig.Contoso {
		carrier = fmt.Sprintf(`, "delegatedManagedIdentityResourceId": %q`, policy)
	}
	return policy, plantGrant(r, scope, identity, rig.TagContributor, carrier)
}

// adoptAll submits every request in the list, in its order, and returns what has none with the reason.
func adoptAll(t *testing.T, r *rig.Rig, tenant rig.Tenant) (adopted []string, left map[string]string) {
	t.Helper()
	left = map[string]string{}
	r.Sim.ClearCalls()
	for _, entry := range rig.List[api.Unmanaged](r.As("auditor"), tenant.Path()+"/unmanaged?limit=2") {
		if entry.Request == nil {
			left[entry.AzureID] = entry.NotAdoptable.Code
			continue
		}
		a := r.Admin.Assignment(r.Admin.Apply(entry.Request).AssignmentID)
		require.Equal(t, api.OriginAdopted, a.Origin)
		adopted = append(adopted, a.AzureID)
	}
	require.Empty(t, r.Writes())
	for _, entry := range rig.List[api.Unmanaged](r.Admin, tenant.Path()+"/unmanaged") {
		require.Nil(t, entry.Request)
		require.NotEqual(t, "AdoptedWithPolicy", entry.NotAdoptable.Code)
	}
	require.Zero(t, sweep(r, tenant).Drifted)
	return adopted, left
}

func TestMovingInWritesNothing(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	standing(t, r, grant())
	subscription := rig.Tailspin.Subscription(1)
	definition, initiative := subscription+authorization+"policyDefinitions/audit", subscription+authorization+"policySetDefinitions/all"
	assignment, exemption := subscription+authorization+"policyAssignments/all", rig.Tailspin.Group("rg-data")+authorization+"policyExemptions/waiver"
	r.Plant(fmt.Sprintf(`{"id": %q, "properties": {"policyType": "Custom", "mode": "All", "displayName": "Audit", "version": "1.0.0",
		"policyRule": {"if": {"field": "type", "equals": "x"}, "then": {"effect": "audit"}}}}`, definition))
	r.Plant(fmt.Sprintf(`{"id": %q, "properties": {"policyType": "Custom", "displayName": "All", "version": "1.0.0",
		"policyDefinitions": [{"policyDefinitionId": %q, "policyDefinitionReferenceId": "8731", "definitionVersion": "1.*.*"}]}}`, initiative, definition))
	r.Plant(fmt.Sprintf(`{"id": %q, "properties": {"policyDefinitionId": %q, "definitionVersion": "1.*.*", "enforcementMode": "DoNotEnforce"}}`, assignment, initiative))
	r.Plant(fmt.Sprintf(`{"id": %q, "properties": {"policyAssignmentId": %q, "exemptionCategory": "Waiver", "expiresOn": %q}}`,
		exemption, assignment, time.Now().Add(72*time.Hour).UTC().Format(time.RFC3339)))
	policy, identityGrant := plantPolicy(r, rig.Tailspin)
	role := plantGrant(r, rig.Tailspin.Subscription(2), uuid.New(), rig.Reader, `, "description": "By hand"`)

	adopted, left := adoptAll(t, r, rig.Tailspin)
	require.ElementsMatch(t, []string{definition, initiative, assignment, exemption, policy, role}, adopted)
	require.Equal(t, "AdoptedWithPolicy", left[identityGrant])
	delete(left, identityGrant)
	require.NotEmpty(t, left)
	for _, code := range left {
		require.Equal(t, "OwnPrincipal", code)
	}

	rig.Eventually(t, "the exemption's end is announced", func() bool { return len(events(r, "assignment.expiring")) > 0 })
	require.Len(t, events(r, "assignment.expiring"), 1)
}

func TestMovingInThroughLighthouse(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	policy, identityGrant := plantPolicy(r, rig.Contoso)
	customers := plantGrant(r, rig.Contoso.Subscription(1), uuid.New(), rig.Reader, "")
	adopted, left := adoptAll(t, r, rig.Contoso)
	require.Contains(t, adopted, policy)
	require.Equal(t, "AdoptedWithPolicy", left[identityGrant])
	require.Equal(t, "ManagedIdentityRequired", left[customers])
}

func TestAListWithAHoleIsNotGiven(t *testing.T) {
	t.Parallel()
	r := rig.Start(t, rig.NoWorkers)
	r.Sim.AddFault(azuresim.Fault{URLContains: "roleAssignments?", Times: -1, Status: http.StatusInternalServerError})
	require.Equal(t, http.StatusServiceUnavailable, r.Admin.Do(http.MethodGet, rig.Tailspin.Path()+"/unmanaged", nil).Status)
}

func TestRestoredHaltsAndListsTheDifferences(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	gone, untouched := standing(t, r, grant()), standing(t, r, grant())
	changed := standing(t, r, rig.Tailspin.TagPolicy(rig.Tailspin.Group("rg-app"), "tags"))
	r.Sim.Remove(gone.AzureID)
	tamper(t, r, armid.PolicyAssignment, changed.AzureID, `"project"`, `"other"`)
	theirs, _ := plantPolicy(r, rig.Tailspin)
	// What is released is in Azure with our name or mark and is not held, like what was made after a backup.
	var unrecorded []string
	for _, input := range []api.RequestInput{
		rig.Contoso.TagPolicy(rig.Contoso.Group("rg-app"), "later"), rig.Fabrikam.Delegate(rig.Fabrikam.Subscription(1), "Later"),
	} {
		made := r.Admin.Apply(input)
		release := rig.Remove(made)
		release.Removal.Release = true
		r.Admin.Apply(release)
		unrecorded = append(unrecorded, made.Plan.Steps[len(made.Plan.Steps)-1].AzureID, r.Admin.Assignment(made.AssignmentID).AzureID)
	}
	r.Sim.AddFault(azuresim.Fault{URLContains: rig.Home.Subscription(1), Times: -1, Status: http.StatusInternalServerError})

	var out strings.Builder
	require.NoError(t, app.Restored(t.Context(), r.Config, &out))
	for _, id := range append(unrecorded, "missing in Azure:\n    "+gone.AzureID, changed.ID+"): parameters", rig.Home.ID().String(), "POST /v1/installation/resume") {
		require.Contains(t, out.String(), id)
	}
	require.NotContains(t, out.String(), untouched.AzureID)
	require.NotContains(t, out.String(), theirs)
	require.True(t, rig.Get[api.Installation](r.Admin, "/v1/installation").Halted)
	require.Len(t, events(r, "installation.halted"), 1)
	require.Equal(t, api.AssignmentStatusActive, r.Admin.Assignment(gone.ID).Status)
}

func TestWhatWasReleasedMovesBackInWithoutAWrite(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	release := rig.Remove(r.Admin.Apply(rig.Tailspin.TagPolicy(rig.Tailspin.Group("rg-app"), "tags")))
	release.Removal.Release = true
	r.Admin.Apply(release)
	adopted, _ := adoptAll(t, r, rig.Tailspin)
	require.Len(t, adopted, 1)
}
