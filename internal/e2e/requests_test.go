package e2e

import (
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/armid"
	"github.com/tenantry/tenantry/internal/azuresim"
	"github.com/tenantry/tenantry/internal/governance"
	"github.com/tenantry/tenantry/internal/testing/rig"
)

func TestARequestIsAcceptedWithItsLocation(t *testing.T) {
	t.Parallel()
	r := rig.Start(t, rig.NoWorkers)
	encoded, err := json.Marshal(reader())
	require.NoError(t, err)
	answer := r.Admin.Post("\ufeff" + string(encoded))
	queued := rig.As[api.Request](answer, http.StatusAccepted)
	require.Equal(t, api.RequestStatusQueued, queued.Status)
	require.Equal(t, r.Info.API+"/v1/requests/"+queued.ID, answer.Header.Get("Location"))
	require.Equal(t, answer.Header.Get("Location"), answer.Header.Get("Operation-Location"))
	require.Equal(t, api.AssignmentStatusPending, r.Admin.Assignment(queued.AssignmentID).Status)
	require.Equal(t, queued, rig.As[api.Request](r.Admin.Do(http.MethodGet, "/v1/requests/"+queued.ID, nil, "Prefer", "wait=1"), http.StatusOK))

	r.Replica() // a wait here ends on a commit there
	r.Admin.Succeeded(queued)
}

func TestARequestNamesExactlyOneKind(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	r.Admin.Post(api.RequestInput{TenantID: tailspin.ID()}).Problem(http.StatusBadRequest, "OneKindRequired")
	both := with(reader(), func(in *api.RequestInput) { in.Removal = &api.Removal{AssignmentID: "asg_x"} })
	r.Admin.Post(both).Problem(http.StatusBadRequest, "OneKindRequired")
}

func TestABatchIsAcceptedWholeOrNotAtAll(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	bad := tailspin.Grant("nowhere", uuid.New(), rig.Reader)
	problem := post(r.Admin, "/v1/requests/batch", api.Batch{Requests: []api.RequestInput{reader(), bad, reader(), bad}}).Problem(http.StatusUnprocessableEntity, "InvalidScope")
	require.Equal(t, []string{"/requests/1/roleAssignment/scope", "/requests/3/roleAssignment/scope"}, pointers(problem))

	owner := tailspin.Grant(tailspin.Vault(), uuid.New(), rig.Owner)
	require.Equal(t, http.StatusForbidden, post(r.As("requester"), "/v1/requests/batch", api.Batch{Requests: []api.RequestInput{timed(reader(), "PT1H"), owner}}).Status)
	require.Len(t, rig.As[api.RequestList](post(r.Admin, "/v1/requests/batch?dryRun=true", api.Batch{Requests: []api.RequestInput{reader(), owner}}), http.StatusOK).Value, 2)
	require.Empty(t, rig.List[api.Request](r.Admin, "/v1/requests"))
	require.Empty(t, rig.List[api.Assignment](r.Admin, "/v1/assignments"))
	require.Zero(t, rig.Get[api.Tenant](r.Admin, tailspin.Path()).Backlog)

	r.Admin.ApplyAll(reader(), contoso.TagPolicy(contoso.Subscription(1), "tags"), home.Grant("/", uuid.New(), rig.Reader))
}

func TestAnIdempotencyKeyMakesOneRequest(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	replica := *r.Admin
	replica.URL = r.Replica().URL()
	input := timed(reader(), "PT1H")
	answers := make([]rig.Answer, 16)
	var racing sync.WaitGroup
	for i := range answers {
		racing.Go(func() { answers[i] = []*rig.User{r.Admin, &replica}[i%2].Post(input, "Idempotency-Key", "k") })
	}
	racing.Wait()
	stored := rig.List[api.Request](r.Admin, "/v1/requests")
	require.Len(t, stored, 1)
	for _, answer := range answers {
		require.Equal(t, stored[0].ID, rig.As[api.Request](answer, http.StatusAccepted).ID)
	}

	r.Admin.Post(reader(), "Idempotency-Key", "k").Problem(http.StatusUnprocessableEntity, "IdempotencyKeyReused")
	another := rig.As[api.Request](r.As("requester").Post(input, "Idempotency-Key", "k"), http.StatusAccepted)
	require.NotEqual(t, stored[0].ID, another.ID, "a key is one caller's")
}

func TestRequestsOnOneAssignmentRunInOrder(t *testing.T) {
	t.Parallel()
	r := rig.Start(t, rig.NoWorkers)
	u, grant, policy := r.Admin, reader(), contoso.TagPolicy(contoso.Group("rg-app"), "tags")
	granted, assigned := u.Submit(grant), u.Submit(policy)
	skipped := u.Submit(conditional(grant))
	// The removal of the policy is planned before its identity and that identity's grant exist.
	queued := []api.Request{u.Submit(rig.Remove(granted)), u.Submit(rig.Remove(assigned)), u.Submit(grant), u.Submit(policy)}
	require.Equal(t, "EarlierRequest", queued[2].Waiting.Reason)
	require.Equal(t, api.RequestStatusCanceled, rig.As[api.Request](post(u, "/v1/requests/"+skipped.ID+"/cancel", nil), http.StatusOK).Status)
	before := len(r.Sim.Resources(string(armid.RoleAssignment)))

	// A role's removal does not wait for a grant that has been stuck for this long.
	rig.Eventually(t, "the grant counts as stuck", func() bool { return time.Since(granted.CreatedAt) > governance.PassAfter })
	r.Replica()
	r.Replica()
	for _, request := range queued {
		u.Succeeded(request)
	}
	var methods []string
	for _, call := range r.Writes() {
		if strings.Contains(call.URL, "/policyAssignments/") {
			methods = append(methods, call.Method)
		}
	}
	require.Equal(t, []string{"PUT", "DELETE", "PUT"}, methods)
	require.Equal(t, "Superseded", u.Request(granted.ID).Error.Code)
	require.Len(t, r.Sim.Resources(string(armid.RoleAssignment)), before+2, "the grant, and the new identity's but not the old one's")
}

func TestAFailureStopsAtItsStepAndARetryDoesWhatIsLeft(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	u, input := r.Admin, tailspin.TagPolicy(tailspin.Group("rg-app"), "tags")
	r.Sim.AddFault(refuse("PUT", "roleAssignments", 1, http.StatusBadRequest, "RoleAssignmentLimitExceeded"))
	failed := u.Run(input)
	require.Equal(t, api.RequestStatusFailed, failed.Status)
	require.Contains(t, failed.Error.Message, "1 of its 2 steps")
	require.Equal(t, api.StepStatusSucceeded, failed.Plan.Steps[0].Status)
	require.Equal(t, api.StepStatusFailed, failed.Plan.Steps[1].Status)
	require.Len(t, u.Assignment(failed.AssignmentID).Holds, 1)

	r.Sim.ClearCalls()
	retried := u.Succeeded(rig.As[api.Request](post(u, "/v1/requests/"+failed.ID+"/retry", nil), http.StatusAccepted))
	require.Equal(t, failed.ID, retried.RetryOf)
	require.Equal(t, []api.Action{api.ActionNone, api.ActionCreate}, actions(retried))
	require.Len(t, r.Writes(), 1)
	require.Equal(t, api.RequestStatusFailed, u.Request(failed.ID).Status, "a final status is final")

	post(u, "/v1/requests/"+failed.ID+"/retry", nil).Problem(http.StatusConflict, "Superseded")
	post(u, "/v1/requests/"+retried.ID+"/retry", nil).Problem(http.StatusConflict, "NotRetryable")
	post(u, "/v1/requests/"+retried.ID+"/cancel", nil).Problem(http.StatusConflict, "AlreadyFinal")
}

func TestACancelLetsTheStepThatARMHasEndFirst(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	u := r.Admin
	// The grant's step never gets past ARM, so the cancel meets a call or a wait, and never a finished request.
	r.Sim.AddFault(refuse("PUT", "roleAssignments", -1, http.StatusBadRequest, "PrincipalNotFound"))
	r.Sim.AddFault(azuresim.Fault{Method: "PUT", URLContains: "policyAssignments", DelayMs: 500})
	running := u.Submit(tailspin.TagPolicy(tailspin.Group("rg-app"), "tags"))
	rig.Eventually(t, "ARM has the write", func() bool { return len(r.Writes()) > 0 })
	require.Equal(t, http.StatusOK, post(u, "/v1/requests/"+running.ID+"/cancel", nil).Status)

	canceled := u.Wait(running.ID)
	require.Equal(t, api.RequestStatusCanceled, canceled.Status)
	require.Equal(t, api.StepStatusSucceeded, canceled.Plan.Steps[0].Status)
	require.Equal(t, api.StepStatusSkipped, canceled.Plan.Steps[1].Status)
	u.Apply(rig.Remove(canceled))
	require.Empty(t, r.Sim.Resources(string(armid.PolicyAssignment)))
}

func TestListsAreFilteredAndPagedNewestFirst(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	u := r.Admin
	var ids []string
	for i := range 5 {
		input := reader()
		input.Reference = []string{"even", "o'dd % &"}[i%2]
		ids = append(ids, u.Apply(input).ID)
	}
	policy := u.Apply(timed(contoso.TagPolicy(contoso.Group("rg-app"), "tags"), "P1D"))
	own := r.As("requester").Apply(timed(tailspin.Grant(tailspin.Vault(), tailspin.User(1), rig.Reader), "PT1H"))
	ids = append(ids, policy.ID, own.ID)

	requests := func(u *rig.User, query string) (found []string) {
		for _, request := range rig.List[api.Request](u, "/v1/requests?limit=2&"+query) {
			found = append(found, request.ID)
		}
		slices.Reverse(found)
		return found
	}
	require.Equal(t, ids, requests(u, "status=Succeeded"))
	require.Empty(t, requests(u, "status=Failed"))
	require.Equal(t, []string{ids[1], ids[3]}, requests(u, "reference=o'dd+%25+%26"))
	require.Equal(t, []string{policy.ID}, requests(u, "kind=policyAssignment"))
	require.Equal(t, []string{policy.ID}, requests(u, "tenantId="+contoso.ID().String()))
	require.Equal(t, []string{own.ID}, requests(r.As("requester"), "requestedBy=me"))

	for query, count := range map[string]int{
		"tenantId=" + contoso.ID().String():          2,
		"kind=roleAssignment&status=Active":          7,
		"principalId=" + tailspin.User(1).String():   1,
		"scope=" + strings.ToUpper(tailspin.Vault()): 1,
		"expiresBefore=2100-01-01T00:00:00Z":         3, // with the identity's grant
		"status=Removed":                             0,
	} {
		require.Len(t, rig.List[api.Assignment](u, "/v1/assignments?limit=3&"+query), count, query)
	}
	u.Do(http.MethodGet, "/v1/requests?cursor=nonsense", nil).Problem(http.StatusBadRequest, "InvalidCursor")
}
