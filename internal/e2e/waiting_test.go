package e2e

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/azuresim"
	"github.com/tenantry/tenantry/internal/config"
	"github.com/tenantry/tenantry/internal/sandbox"
	"github.com/tenantry/tenantry/internal/testing/rig"
)

func TestAPassingFaultIsWaitedOut(t *testing.T) {
	t.Parallel()
	faults := map[string]azuresim.Fault{
		"a principal that is new":   refuse("", "", 2, http.StatusBadRequest, "PrincipalNotFound"),
		"a right that is new":       refuse("", "", 2, http.StatusForbidden, "LinkedAuthorizationFailed"),
		"an expired token":          refuse("", "", 1, http.StatusUnauthorized, "ExpiredAuthenticationToken"),
		"429 with no Retry-After":   refuse("", "", 1, http.StatusTooManyRequests, "RetryableError"),
		"429 as HTML":               {Status: http.StatusTooManyRequests, Body: "<html>Slow down</html>", Headers: map[string]string{"Retry-After": "1"}},
		"500":                       {Status: http.StatusInternalServerError, Times: 2},
		"504 after it was applied":  {Status: http.StatusGatewayTimeout, Apply: true},
		"no reply":                  {Drop: true},
		"no reply after it applied": {Drop: true, Apply: true},
	}
	for _, readings := range []azuresim.Readings{{}, {RepeatedGrantConflicts: true}} {
		t.Run(fmt.Sprintf("a repeat conflicts: %t", readings.RepeatedGrantConflicts), func(t *testing.T) {
			t.Parallel()
			r := rig.Start(t, rig.Doubt(2*time.Second), rig.Simulator(func(o *azuresim.Options) { o.Readings = readings }))
			for name, fault := range faults {
				t.Run(name, func(t *testing.T) {
					t.Parallel()
					u, input := r.Admin.In(t), reader()
					fault.Method, fault.URLContains = http.MethodPut, u.DryRun(input).Plan.Steps[0].AzureID
					r.Sim.AddFault(fault)
					made := u.Apply(input)
					require.Nil(t, made.Error)
					require.Len(t, grantsOf(t, r, input.RoleAssignment.PrincipalID), 1)
					require.Equal(t, api.OriginCreated, u.Assignment(made.AssignmentID).Origin)

					fault.Method = http.MethodDelete
					r.Sim.AddFault(fault)
					u.Apply(rig.Remove(made))
					require.Empty(t, grantsOf(t, r, input.RoleAssignment.PrincipalID))
					tries := slices.DeleteFunc(r.Writes(), func(call azuresim.Call) bool { return !strings.Contains(call.URL, fault.URLContains) })
					require.GreaterOrEqual(t, len(tries), 4, "both faults were met")
				})
			}
		})
	}
}

func TestAMistypedPrincipalShowsAtOnceAndFailsAtItsDeadline(t *testing.T) {
	t.Parallel()
	unknown := rig.Simulator(func(o *azuresim.Options) { o.Readings.KnownPrincipalsOnly = true })

	r := rig.Start(t, unknown)
	shown := waiting(r.Admin, r.Admin.Submit(reader()).ID, "PrincipalNotFound")
	require.Equal(t, api.RequestStatusRunning, shown.Status)
	require.Equal(t, "PrincipalNotFound", shown.Error.AzureCode)
	require.WithinRange(t, shown.Waiting.Deadline, shown.CreatedAt.Add(time.Minute), shown.CreatedAt.Add(10*time.Minute))

	r = rig.Start(t, unknown, rig.Impatient)
	failed := r.Admin.Run(reader())
	require.Equal(t, api.RequestStatusFailed, failed.Status)
	require.Equal(t, "PrincipalNotFound", failed.Error.AzureCode)
	require.NotEmpty(t, failed.Error.CorrelationID)
	require.Equal(t, api.AssignmentStatusRemoved, r.Admin.Assignment(failed.AssignmentID).Status)
}

func TestReadsThatLagAreNeitherFailureNorAReasonToWriteAgain(t *testing.T) {
	t.Parallel()
	r := rig.Start(t, rig.Simulator(func(o *azuresim.Options) { o.Lag = time.Second }))
	input := reader()
	made := r.Admin.Apply(input)
	require.NotEmpty(t, r.Admin.Assignment(made.AssignmentID).AzureID, "the id is the PUT's")
	rig.Eventually(t, "it is confirmed", func() bool { return !r.Admin.Assignment(made.AssignmentID).ConfirmedAt.IsZero() })
	require.Len(t, r.Writes(), 1)

	// A read of the old state must not pass for the state wanted.
	r.Admin.ApplyAll(conditional(input), input)
	require.Empty(t, rig.Field[string](t, grantsOf(t, r, input.RoleAssignment.PrincipalID)[0], "properties", "condition"))

	policy := contoso.TagPolicy(contoso.Group("rg-app"), "tags")
	assigned := r.Admin.Submit(policy)
	r.Admin.ApplyAll(rig.Remove(assigned), policy, rig.Remove(made), input)
	require.Len(t, r.Sim.Resources("Microsoft.Authorization/policyAssignments"), 1)
	require.Len(t, grantsOf(t, r, input.RoleAssignment.PrincipalID), 1)
}

func TestThrottlingHoldsOffOneSubscriptionAndHoldsNoWorker(t *testing.T) {
	t.Parallel()
	r := rig.Start(t, func(o *sandbox.Options) { o.Workers = new(1) })
	u := r.Admin
	standing := u.Apply(reader())
	throttle := refuse("PUT", tailspin.Subscription(1), 1, http.StatusTooManyRequests, "SubscriptionRequestsThrottled")
	throttle.Headers = map[string]string{"Retry-After": "300"}
	r.Sim.AddFault(throttle)
	first := waiting(u, u.Submit(reader()).ID, "Throttled")
	require.True(t, first.Waiting.Until.After(first.CreatedAt.Add(299*time.Second)))
	require.Zero(t, first.Waiting.Deadline, "no request fails for being throttled")

	r.Replica() // the budget is every replica's
	r.Sim.ClearCalls()
	for range 10 {
		require.True(t, waiting(u, u.Submit(reader()).ID, "Throttled").Waiting.Until.After(first.CreatedAt.Add(299*time.Second)))
	}
	require.Empty(t, r.Writes())

	u.Apply(tailspin.Grant(tailspin.Subscription(2), uuid.New(), rig.Reader))
	u.Apply(home.Grant(home.Subscription(1), uuid.New(), rig.Reader))
	u.Apply(rig.Remove(standing))
}

func TestTheBudgetFollowsARMsHeaders(t *testing.T) {
	t.Parallel()
	// ARM's bucket is a tenth of what Tenantry expects, as if other tools had drawn on it.
	r := rig.Start(t, rig.Simulator(func(o *azuresim.Options) { o.BucketScale = 0.1 }))
	r.Admin.Apply(reader())
	burst := make([]api.RequestInput, 150)
	for i := range burst {
		burst[i] = reader()
	}
	for _, queued := range rig.As[api.RequestList](post(r.Admin, "/v1/requests/batch", api.Batch{Requests: burst}), http.StatusAccepted).Value[100:] {
		rig.Eventually(t, "it has been tried", func() bool { now := r.Admin.Request(queued.ID); return now.Waiting != nil || !now.FinishedAt.IsZero() })
	}
	throttled := 0
	for _, call := range r.Writes() {
		if call.Status == http.StatusTooManyRequests {
			throttled++
		}
	}
	require.Less(t, throttled, 100, "with no heed to the headers, 130 would be")
}

func TestABrokenCredentialDelaysNoOtherTenant(t *testing.T) {
	t.Parallel()
	r := rig.Start(t, func(o *sandbox.Options) { o.Workers = new(1) })
	r.Admin.Apply(reader())
	r.Sim.AddFault(azuresim.Fault{URLContains: tailspin.ID().String() + "/oauth2", Times: -1, Status: http.StatusUnauthorized, Body: `{"error": "invalid_client"}`})
	r.Sim.RevokeTokens()
	stuck := waiting(r.Admin, r.Admin.Submit(reader()).ID, "Credential")
	r.Admin.Apply(home.Grant(home.Subscription(1), uuid.New(), rig.Reader))

	r.Sim.ClearFaults()
	r.Admin.Succeeded(stuck)
	for _, credential := range r.Info.Credentials {
		require.NotContains(t, r.Log(), credential.ClientSecret)
	}
	require.NotContains(t, r.Log(), "eyJ", "no token is logged")
}

func TestALockedRemovalFailsAndSaysThatTheAccessStands(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	u := r.Admin
	made := u.Apply(tailspin.Grant(tailspin.Vault(), uuid.New(), rig.Reader))
	lock := tailspin.Vault() + "/providers/Microsoft.Authorization/locks/keep"
	r.Plant(fmt.Sprintf(`{"id": %q, "properties": {"level": "CanNotDelete"}}`, lock))

	failed := u.Run(rig.Remove(made))
	require.Equal(t, api.RequestStatusFailed, failed.Status)
	require.Equal(t, "ScopeLocked", failed.Error.AzureCode)
	require.Contains(t, failed.Error.Message, "kv-app")
	require.Contains(t, failed.Error.Message, "still stands")
	require.Equal(t, api.AssignmentStatusActive, u.Assignment(made.AssignmentID).Status)
	require.Len(t, r.Sim.Resources("Microsoft.Authorization/locks"), 1)
	u.Apply(reader())

	r.Sim.Remove(lock)
	u.Succeeded(rig.As[api.Request](post(u, "/v1/requests/"+failed.ID+"/retry", nil), http.StatusAccepted))
}

func TestAGrantIsRemovedAlthoughItsScopeIsGone(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	made := r.Admin.Apply(tailspin.Grant(tailspin.Vault(), uuid.New(), rig.Reader))
	r.Sim.Remove(tailspin.Group("rg-app"))
	r.Admin.Apply(rig.Remove(made))
	require.Equal(t, api.AssignmentStatusRemoved, r.Admin.Assignment(made.AssignmentID).Status)
}

func TestOneAssignmentTakesOnlySoManyRequests(t *testing.T) {
	t.Parallel()
	r := rig.Start(t, rig.NoWorkers)
	input := reader()
	for range 2 {
		require.Equal(t, http.StatusAccepted, post(r.Admin, "/v1/requests/batch", api.Batch{Requests: slices.Repeat([]api.RequestInput{input}, 1000)}).Status)
	}
	r.Admin.Post(input).Problem(http.StatusConflict, "TooManyHolds")
}

func TestARemovalDoesNotQueueBehindGrantsForItsReads(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	standing := r.Admin.Apply(reader())
	throttle := refuse("GET", tailspin.Subscription(1)+"/resourceGroups/rg-app/providers/Microsoft.Authorization/policyAssignments", 1, http.StatusTooManyRequests, "SubscriptionRequestsThrottled")
	throttle.Headers = map[string]string{"Retry-After": "300"}
	r.Sim.AddFault(throttle)
	line := make([]api.RequestInput, 199) // eight seconds of reads, and all that one scope can take
	for i := range line {
		line[i] = tailspin.TagPolicy(tailspin.Group("rg-app"), fmt.Sprint("tags-", i))
	}
	waiting(r.Admin, r.Admin.Submit(tailspin.TagPolicy(tailspin.Group("rg-app"), "tags")).ID, "Throttled")
	var lineEnd time.Time
	for _, queued := range rig.As[api.RequestList](post(r.Admin, "/v1/requests/batch", api.Batch{Requests: line}), http.StatusAccepted).Value {
		if until := waiting(r.Admin, queued.ID, "Throttled").Waiting.Until; until.After(lineEnd) {
			lineEnd = until
		}
	}
	removal := waiting(r.Admin, r.Admin.Submit(rig.Remove(standing)).ID, "Throttled")
	require.True(t, removal.Waiting.Until.Before(lineEnd), "it has a line of its own")
}

func TestAFullBacklogRefusesGrantsAndTakesRemovals(t *testing.T) {
	t.Parallel()
	r := rig.Start(t, rig.NoWorkers, rig.Config(func(c *config.Config) { c.Limits.Backlog = 2 }))
	first := r.Admin.Submit(reader())
	answer := post(r.Admin, "/v1/requests/batch", api.Batch{Requests: []api.RequestInput{reader(), reader()}})
	answer.Problem(http.StatusTooManyRequests, "BacklogFull")
	require.NotEmpty(t, answer.Header.Get("Retry-After"))
	r.Admin.Submit(reader())
	r.Admin.Post(reader()).Problem(http.StatusTooManyRequests, "BacklogFull")
	r.Admin.Submit(rig.Remove(first))
	r.Admin.Submit(home.Grant(home.Subscription(1), uuid.New(), rig.Reader))
}
