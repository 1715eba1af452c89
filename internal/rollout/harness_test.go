package rollout_test

import (
	"encoding/json"
	"net/http"
	"strings"
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/tenantry/tenantry/examples"
	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/armid"
	"github.com/tenantry/tenantry/internal/azuresim"
	"github.com/tenantry/tenantry/internal/sandbox"
	"github.com/tenantry/tenantry/internal/testing/pgtest"
	"github.com/tenantry/tenantry/internal/testing/rig"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

const (
	rollouts = "/v1/rollouts"
	anywhere = "/subscriptions/{subscriptionId}"
)

var fleet = api.RolloutSelector{Labels: api.Labels{"fleet": "true"}}

func customers(n int) rig.Option { return func(opts *sandbox.Options) { opts.Customers = n } }

// privilegedRequester lets the requester ask for what is privileged, and change what others hold, after an approval.
var privilegedRequester = rig.Rules(strings.NewReplacer(
	"policies: \"*\"\n      maxDuration", "policies: \"*\"\n      privileged: true\n      maxDuration",
	"  - name: tailspin-with-approval\n", "  - name: tailspin-with-approval\n    endHolds: true\n    adopt: true\n",
	"[roleAssignment, policyAssignment]", "[roleAssignment, policyAssignment, policyDefinition]",
).Replace(string(examples.Rules)))

func tenants(all ...rig.Tenant) (selector api.RolloutSelector) {
	for _, tenant := range all {
		selector.TenantIds = append(selector.TenantIds, tenant.ID())
	}
	return selector
}

func subscription(tenant rig.Tenant, n int) uuid.UUID {
	return uuid.MustParse(strings.TrimPrefix(tenant.Subscription(n), "/subscriptions/"))
}

func tagged(tag string) api.Parameters {
	return api.Parameters{"tagName": json.RawMessage(`"` + tag + `"`)}
}

// tagging rolls out a policy whose identity gets a role.
func tagging(targets api.RolloutSelector, tag string, waves ...string) api.RolloutInput {
	policy := rig.Contoso.TagPolicy(anywhere, "tags").PolicyAssignment
	policy.Parameters = tagged(tag)
	return api.RolloutInput{Targets: targets, Waves: waves, Requests: []api.RolloutRequest{{PolicyAssignment: policy}}}
}

// tagAt is a single request for what tagging makes.
func tagAt(tenant rig.Tenant, n int, tag string) api.RequestInput {
	input := tenant.TagPolicy(tenant.Subscription(n), "tags")
	input.PolicyAssignment.Parameters = tagged(tag)
	return input
}

func granting(principal uuid.UUID, role string) api.RolloutInput {
	return api.RolloutInput{Targets: tenants(rig.Tailspin), Requests: []api.RolloutRequest{{RoleAssignment: rig.Tailspin.Grant(anywhere, principal, role).RoleAssignment}}}
}

func post(u *rig.User, path string, body any, headers ...string) rig.Answer {
	u.T.Helper()
	return u.Do(http.MethodPost, path, body, headers...)
}

// roll submits a rollout, and returns it once it has come to rest in this status.
func roll(u *rig.User, input any, status api.RolloutStatus) api.Rollout {
	u.T.Helper()
	return rests(u, rig.As[api.Rollout](post(u, rollouts, input), http.StatusAccepted), status)
}

func rests(u *rig.User, r api.Rollout, status api.RolloutStatus) api.Rollout {
	u.T.Helper()
	r = rig.As[api.Rollout](u.Do(http.MethodGet, rollouts+"/"+r.ID, nil, "Prefer", "wait=60"), http.StatusOK)
	require.Equal(u.T, status, r.Status, "%+v %+v %+v", r.Counts, r.Waiting, r.Failures)
	return r
}

// steer acts on a rollout, and returns the one in the answer once that has come to rest in this status.
func steer(u *rig.User, r api.Rollout, verb string, status api.RolloutStatus) api.Rollout {
	u.T.Helper()
	code := http.StatusOK
	if verb == "retry" || verb == "rollback" {
		code = http.StatusAccepted
	}
	return rests(u, rig.As[api.Rollout](act(u, r, verb), code), status)
}

func act(u *rig.User, r api.Rollout, verb string) rig.Answer {
	u.T.Helper()
	var body any
	switch verb {
	case "approve":
		body = api.ApprovalInput{PlanHash: r.Plan.Hash}
	case "reject":
		body = api.RejectionInput{Reason: "No."}
	}
	return post(u, rollouts+"/"+r.ID+"/"+verb, body)
}

func targets(u *rig.User, r api.Rollout, query string) []api.RolloutTarget {
	u.T.Helper()
	return rig.List[api.RolloutTarget](u, rollouts+"/"+r.ID+"/targets?"+query)
}

// tags returns the tag of each policy assignment in Azure, by scope.
func tags(t *testing.T, r *rig.Rig) map[string]string {
	t.Helper()
	found := map[string]string{}
	for _, object := range r.Sim.Resources(string(armid.PolicyAssignment)) {
		found[rig.Field[string](t, object, "properties", "scope")] = rig.Field[string](t, object, "properties", "parameters", "tagName", "value")
	}
	return found
}

// refuse has ARM refuse every write whose URL contains this.
func refuse(r *rig.Rig, url string) {
	r.Sim.AddFault(azuresim.Fault{
		Method: http.MethodPut, URLContains: url, Times: 10_000, Status: http.StatusConflict, Body: `{"error": {"code": "ScopeLocked", "message": "The scope is locked."}}`,
	})
}
