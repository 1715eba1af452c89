package released_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"path"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/armid"
	"github.com/tenantry/tenantry/internal/testing/rig"
)

const home, contoso, fabrikam, tailspin, woodgrove = rig.Home, rig.Contoso, rig.Fabrikam, rig.Tailspin, rig.Woodgrove

// estate is the upgraded service and its Azure, as one test or subtest uses them.
type estate struct {
	*rig.Rig
	t        *testing.T
	admin    *rig.User
	released *release
	receiver *receiver
	// requests and rollouts are as the release showed them, by reference.
	requests map[string]api.Request
	rollouts map[string]api.Rollout
}

func (e estate) in(t *testing.T) estate {
	e.t, e.admin = t, e.Admin.In(t)
	return e
}

// byReference returns the entries of one of the release's lists. Of those that share a reference, it keeps the oldest.
func byReference[T any](r *release, list string) map[string]T {
	found := map[string]T{}
	for _, a := range lines[answer](r, "answers.jsonl") {
		if a.Path == list {
			found[rig.Field[string](r.t, a.Entry, "reference")] = rig.Field[T](r.t, a.Entry)
		}
	}
	return found
}

func (e estate) request(reference string) api.Request {
	require.Contains(e.t, e.requests, reference)
	return e.requests[reference]
}

func (e estate) rollout(reference string) api.Rollout {
	require.Contains(e.t, e.rollouts, reference)
	return e.rollouts[reference]
}

// assignment returns what a request asked for, as it is now.
func (e estate) assignment(reference string) api.Assignment {
	return e.admin.Assignment(e.request(reference).AssignmentID)
}

// succeeds waits for a request, even while it seems to need a person.
func (e estate) succeeds(reference string) {
	e.t.Helper()
	id := e.request(reference).ID
	rig.Eventually(e.t, reference+" no longer awaits the customer", func() bool {
		return e.admin.Request(id).Status != api.RequestStatusAwaitingCustomer
	})
	e.admin.Succeeded(e.admin.Request(id))
}

func (e estate) sweep(tenant rig.Tenant) api.SweepReport {
	return rig.As[api.SweepReport](e.admin.Do(http.MethodPost, tenant.Path()+"/sweep", nil), http.StatusOK)
}

// deployTemplate does what the customer would with a request's template.
func (e estate) deployTemplate(request api.Request) {
	type resource struct {
		Type, Name string
		Properties json.RawMessage
	}
	template := rig.Get[struct{ Resources []resource }](e.admin, "/v1/requests/"+request.ID+"/template")
	for _, r := range template.Resources {
		e.Plant(fmt.Sprintf(`{"id": "%s/providers/%s/%s", "properties": %s}`, request.Delegation.Scope, r.Type, r.Name, r.Properties))
	}
}

// grant is a role that a principal has in Azure.
type grant struct{ role, scope string }

func (e estate) grantsTo(principal any) (grants []grant) {
	for _, object := range e.Sim.Resources(string(armid.RoleAssignment)) {
		p := rig.Field[struct{ PrincipalID, RoleDefinitionID, Scope string }](e.t, object, "properties")
		if p.PrincipalID == fmt.Sprint(principal) {
			grants = append(grants, grant{path.Base(p.RoleDefinitionID), p.Scope})
		}
	}
	return grants
}

// readerOn is Reader on some of a tenant's subscriptions.
func readerOn(tenant rig.Tenant, subscriptions ...int) (grants []grant) {
	for _, n := range subscriptions {
		grants = append(grants, grant{rig.Reader, tenant.Subscription(n)})
	}
	return grants
}

// policy returns a policy assignment from Azure, or nil.
func (e estate) policy(scope, name string) json.RawMessage {
	return e.Object(armid.PolicyAssignment, scope+"/providers/Microsoft.Authorization/policyAssignments/"+name)
}

// requiredTag is the tag that Azure's "require-tag" assignment names at a scope.
func (e estate) requiredTag(scope string) string {
	return rig.Field[string](e.t, e.policy(scope, "require-tag"), "properties", "parameters", "tagName", "value")
}
