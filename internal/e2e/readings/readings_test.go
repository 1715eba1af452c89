// Package readings_test shows that Tenantry is right whichever way Azure behaves where the evidence is thin.
package readings_test

import (
	"encoding/json"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/armid"
	"github.com/tenantry/tenantry/internal/azuresim"
	"github.com/tenantry/tenantry/internal/testing/pgtest"
	"github.com/tenantry/tenantry/internal/testing/rig"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

const (
	customer   = rig.Fabrikam
	stackOwner = "adb29209-aa1d-457b-a786-c913953d2891"
	// authorizationLimit is the one figure that has been reported.
	authorizationLimit = 120
)

const lockedGroup = `{"properties": {"resourceGroups": {"app": {"name": "rg-Shop", "location": "westeurope"}}}, "artifacts": {
	"tags": {"kind": "policyAssignment", "properties": {"resourceGroup": "app", "policyDefinitionId": "` + rig.InheritTag + `", "parameters": {"tagName": "team"}}},
	"identity": {"kind": "template", "properties": {"resourceGroup": "app", "template": {
		"resources": [{"type": "Microsoft.ManagedIdentity/userAssignedIdentities", "name": "app"}]}}}}}`

// readings returns the usual reading, each other one by itself, and all at once.
// It goes by the fields, so that a new reading cannot be left out.
func readings() map[string]azuresim.Readings {
	var all azuresim.Readings
	named := map[string]azuresim.Readings{"usual": {}}
	for _, field := range reflect.VisibleFields(reflect.TypeOf(all)) {
		other := reflect.ValueOf(true)
		if field.Type.Kind() == reflect.Int {
			other = reflect.ValueOf(authorizationLimit)
		}
		var one azuresim.Readings
		reflect.ValueOf(&one).Elem().FieldByIndex(field.Index).Set(other)
		reflect.ValueOf(&all).Elem().FieldByIndex(field.Index).Set(other)
		named[field.Name] = one
	}
	named["all"] = all
	return named
}

func TestTheMainJobUnderEveryReading(t *testing.T) {
	t.Parallel()
	// The job mostly waits, so more of it runs at once than t.Parallel would allow.
	var group errgroup.Group
	group.SetLimit(6)
	for name, reading := range readings() {
		group.Go(func() error {
			t.Run(name, func(t *testing.T) {
				mainJob(t, rig.Start(t, rig.Simulator(func(o *azuresim.Options) {
					o.Readings, o.Lag, o.PageSize = reading, 100*time.Millisecond, 1
				})))
			})
			return nil
		})
	}
	require.NoError(t, group.Wait())
}

func mainJob(t *testing.T, r *rig.Rig) {
	before := contents(t, r)
	identity := customer.Group("rg-data") + "/providers/Microsoft.ManagedIdentity/userAssignedIdentities/app"
	r.Plant(`{"id": "` + identity + `"}`)
	rig.As[api.Blueprint](r.Admin.Do(http.MethodPut, "/v1/blueprints/shop", lockedGroup), http.StatusCreated)
	rig.As[api.BlueprintVersion](r.Admin.Do(http.MethodPost, "/v1/blueprints/shop/versions", `{"version": "1"}`), http.StatusCreated)

	delegation := customer.Delegate(customer.Subscription(1), "Managed services")
	for _, role := range []string{rig.Contributor, stackOwner} {
		delegation.Delegation.Authorizations = append(delegation.Delegation.Authorizations, api.Authorization{PrincipalID: rig.Tenantry, RoleDefinitionID: role})
	}
	grant := customer.Grant(customer.Vault(), rig.Field[uuid.UUID](t, r.Object(armid.UserAssignedIdentity, identity), "properties", "principalId"), rig.Contributor)
	grant.RoleAssignment.PrincipalType, grant.RoleAssignment.DelegatedManagedIdentityResourceID = api.PrincipalTypeServicePrincipal, identity
	inside := []api.RequestInput{
		customer.TagPolicy(customer.Group("rg-app"), "Tags"),
		grant,
		// It shares its roles with the subscription's, which must outlive it.
		customer.Delegate(customer.Group("rg-data"), "Data"),
		{TenantID: customer.ID(), BlueprintAssignment: &api.BlueprintAssignment{
			Scope: customer.Subscription(1), Name: "shop", Blueprint: "shop", Version: "1",
			Identity: &api.Identity{Type: api.IdentityTypeSystemAssigned},
			Locks:    &api.BlueprintLocks{Mode: api.BlueprintLocksModeAllResourcesReadOnly},
		}},
	}

	delegated := r.Admin.Apply(delegation)
	made := r.Admin.ApplyAll(inside...)
	rig.Eventually(t, "all is confirmed", func() bool {
		return !slices.ContainsFunc(rig.List[api.Assignment](r.Admin, "/v1/assignments"), func(a api.Assignment) bool { return a.ConfirmedAt.IsZero() })
	})
	require.Len(t, contents(t, r), len(before)+11, "two delegations of two parts, two policies, three grants and two stacks")

	writes := len(r.Writes())
	r.Admin.ApplyAll(append(inside, delegation)...)
	require.Empty(t, r.Writes()[writes:], "a repeat writes nothing")

	var report api.SweepReport
	rig.Eventually(t, "a sweep has read everything", func() bool {
		report = rig.As[api.SweepReport](r.Admin.Do(http.MethodPost, customer.Path()+"/sweep", nil), http.StatusOK)
		return report.Unchecked == 0
	})
	require.Equal(t, api.SweepReport{TenantID: customer.ID(), Active: len(rig.List[api.Assignment](r.Admin, "/v1/assignments"))}, report)
	for _, event := range rig.List[api.Event](r.Admin, "/v1/events?limit=1000") {
		require.NotContains(t, event.Type, "drifted", "%+v", event.Data)
	}

	r.Sim.AddFault(azuresim.Fault{
		Method: http.MethodDelete, URLContains: "roleAssignments", Times: 2, Status: http.StatusTooManyRequests,
		Headers: map[string]string{"Retry-After": "1"}, Body: `{"error": {"code": "ResourceRequestsThrottled"}}`,
	})
	r.Admin.ApplyAll(rig.Remove(made[0]), rig.Remove(made[1]), rig.Remove(made[2]), rig.Remove(made[3]))
	r.Admin.Apply(rig.Remove(delegated))
	require.Equal(t, before, contents(t, r))
}

// contents lists the ids of all that Azure holds of the types that the job makes and must remove.
func contents(t *testing.T, r *rig.Rig) (ids []string) {
	t.Helper()
	var objects []json.RawMessage
	for _, typ := range []armid.Type{armid.RegistrationDefinition, armid.RegistrationAssignment, armid.PolicyAssignment, armid.RoleAssignment, armid.DeploymentStack} {
		objects = append(objects, r.Sim.Resources(string(typ))...)
	}
	for _, object := range objects {
		ids = append(ids, strings.ToLower(rig.Field[string](t, object, "id")))
	}
	slices.Sort(ids)
	return ids
}
