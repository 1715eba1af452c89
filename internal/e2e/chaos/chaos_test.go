//go:build unix

package chaos

import (
	"bytes"
	"cmp"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/tenantry/tenantry/internal/testing/shared"

	"github.com/stretchr/testify/require"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/azuresim"
	"github.com/tenantry/tenantry/internal/governance"
	"github.com/tenantry/tenantry/internal/sandbox"
	"github.com/tenantry/tenantry/internal/store"
	"github.com/tenantry/tenantry/internal/testing/rig"
)

var (
	long = flag.Bool("long", false, "run 10,000 requests with 100 kills, in place of 600 with 8")
	seed = flag.Uint64("seed", 1, "seeds the requests, the kills and ARM's faults")
)

const (
	replicas = 3
	drivers  = 6
	// A late write lands well inside the time of doubt, as ARM's minute does inside two.
	lateBy    = 1500 * time.Millisecond
	doubtTime = 8 * time.Second
)

// faults together spoil one ARM call in ten.
var faults = []azuresim.Fault{
	{Rate: 0.018, Status: http.StatusInternalServerError},
	{Rate: 0.012, Status: http.StatusTooManyRequests, Body: "<html>Slow down</html>"},
	{Rate: 0.004, Status: http.StatusTooManyRequests, Headers: map[string]string{"Retry-After": "1"}, Body: `{"error": {"code": "SubscriptionRequestsThrottled"}}`},
	{Rate: 0.003, Status: http.StatusUnauthorized, Body: `{"error": {"code": "ExpiredAuthenticationToken"}}`},
	{Rate: 0.015, Drop: true},
	{Rate: 0.018, Drop: true, Apply: true},
	{Rate: 0.015, Status: http.StatusGatewayTimeout, Apply: true},
	{Rate: 0.020, ApplyAfterMs: int(lateBy.Milliseconds())},
}

func TestAzureEndsAsTheModelPredicts(t *testing.T) {
	t.Parallel()
	requests, kills := 600, 8
	if *long {
		requests, kills = 10_000, 100
	}
	require.Empty(t, storm(t, requests, kills, doubtTime, faults))
}

// With the reading again after an unanswered write made too soon, late writes stand, and the same check must see them.
func TestTheCheckFailsWithoutTheSafeguardAgainstLateWrites(t *testing.T) {
	shared.SkipIfShort(t)
	t.Parallel()
	require.NotEmpty(t, storm(t, 200, 0, time.Millisecond, []azuresim.Fault{{Rate: 0.3, Method: http.MethodPut, URLContains: "roleAssignments/", ApplyAfterMs: 5000}}))
}

// storm runs the requests, and returns how Azure then differs from the model.
func storm(t *testing.T, requests, kills int, doubtFor time.Duration, faults []azuresim.Fault) []string {
	c := startCluster(t, replicas, sandbox.Options{Subscriptions: subscriptions, Configure: doubt(doubtFor), Simulator: func(o *azuresim.Options) {
		o.Seed, o.Lag = *seed, 100*time.Millisecond
	}})
	require.Less(t, c.admin.Do(http.MethodPut, "/v1/blueprints/chaos", blueprint).Status, 300)
	require.Less(t, c.admin.Do(http.MethodPost, "/v1/blueprints/chaos/versions", `{"version": "1"}`).Status, 300)
	seeded := observed(t, c.Sim)
	latest := 0
	for _, fault := range faults {
		fault.Times, latest = -1, max(latest, fault.ApplyAfterMs)
		c.Sim.AddFault(fault)
	}

	// Each driver has subjects of its own, so that the order of each subject's requests is known.
	subjects := newSubjects(requests/5, rand.New(rand.NewPCG(*seed, 0)))
	var sent, allowed atomic.Int64
	var driving sync.WaitGroup
	for driver := range drivers {
		driving.Go(func() {
			random, own := rand.New(rand.NewPCG(*seed, uint64(driver+1))), subjects[driver*len(subjects)/drivers:(driver+1)*len(subjects)/drivers]
			s := own[0]
			for n := driver; n < requests && t.Context().Err() == nil; n += drivers {
				for sent.Load() >= allowed.Load() && t.Context().Err() == nil {
					time.Sleep(10 * time.Millisecond)
				}
				if random.IntN(2) == 0 { // otherwise it queues behind the request before
					s = own[random.IntN(len(own))]
				}
				input := s.next(random)
				input.Reference = fmt.Sprint(n)
				s.id = c.submit(input).AssignmentID
				sent.Add(1)
			}
		})
	}
	// Requests are let through in shares, and each blow falls in the middle of one.
	random := rand.New(rand.NewPCG(*seed, 99))
	for blow := range kills {
		allowed.Store(int64((blow + 1) * requests / kills))
		for sent.Load() < int64((2*blow+1)*requests/(2*kills)) && !t.Failed() {
			time.Sleep(5 * time.Millisecond)
		}
		victim := random.IntN(replicas)
		c.kill(victim)
		c.start(victim)
		switch blow % 25 {
		case 2:
			require.NoError(t, c.Postgres.Restart(t.Context()))
		case 5: // long enough to be taken for dead
			c.signal((victim+1)%replicas, syscall.SIGSTOP)
			time.Sleep(7 * time.Second)
			c.signal((victim+1)%replicas, syscall.SIGCONT)
		}
	}
	allowed.Store(int64(requests))
	driving.Wait()

	c.settle()
	time.Sleep(time.Duration(latest) * time.Millisecond) // for the last of the late writes
	c.Sim.ClearFaults()
	c.settle()

	references, outcomes := map[string]int{}, map[string]int{}
	for _, r := range rig.List[api.Request](c.admin, "/v1/requests?limit=1000") {
		if outcomes[fmt.Sprint(cmp.Or(r.RequestedBy.System, "callers'"), " ", r.Status)]++; r.RequestedBy.System == "" {
			references[r.Reference]++
			// What ends access does not wait for a grant that is stuck, and that it would undo.
			superseded := r.Status == api.RequestStatusCanceled && r.Error.Code == "Superseded" && r.Kind != api.KindRemoval
			if r.Status != api.RequestStatusSucceeded && !superseded {
				t.Errorf("request %s, a %s, ended as %s: %+v", r.Reference, r.Kind, r.Status, r.Error)
			}
		}
	}
	t.Logf("%d requests, %d kills, %d ARM calls; requests by sender and outcome: %v", requests, kills, len(c.Sim.Calls()), outcomes)
	require.Len(t, references, requests, "none was lost")
	require.Equal(t, 1, slices.Max(slices.Collect(maps.Values(references))), "none was doubled")
	return differences(append(seeded, predicted(subjects)...), observed(t, c.Sim))
}

// submit sends a request to one replica after another, as a caller would, until one accepts it.
func (c *cluster) submit(input api.RequestInput) (accepted api.Request) {
	body, _ := json.Marshal(input) // the API's own type
	client := &http.Client{Timeout: 3 * time.Second}
	for try := rand.IntN(replicas); c.t.Context().Err() == nil; try++ {
		request, _ := http.NewRequest(http.MethodPost, c.replica(try%replicas).URL+"/v1/requests", bytes.NewReader(body)) // the URL is sound
		request.Header.Set("Authorization", "Bearer "+c.admin.Token)
		request.Header.Set("Idempotency-Key", input.Reference)
		if response, err := client.Do(request); err == nil {
			answer, err := io.ReadAll(response.Body)
			_ = response.Body.Close()
			switch status := response.StatusCode; {
			case err != nil, status == http.StatusServiceUnavailable, status == http.StatusTooManyRequests:
			case status != http.StatusAccepted || json.Unmarshal(answer, &accepted) != nil:
				c.t.Errorf("%s was answered with %d: %s", body, status, answer)
				return accepted
			default:
				return accepted
			}
		}
		time.Sleep(50 * time.Millisecond)
	}
	return accepted
}

// settle waits until no request is unfinished, no timed hold is left and no write is in doubt.
func (c *cluster) settle() {
	db := c.App.Store()
	unsettled := func() string {
		for a, err := range store.Each(func(page store.Page) ([]*governance.Assignment, string, error) {
			return db.Assignments(c.t.Context(), store.Everything, store.AssignmentFilter{Auxiliary: true}, page)
		}) {
			if err != nil {
				return err.Error()
			}
			if len(a.Line) > 0 || !a.DueAt().IsZero() || a.InDoubt() {
				return fmt.Sprintf("%+v", a)
			}
		}
		return ""
	}
	// Twice, since a list is no snapshot, and what one pass has seen may start again.
	for deadline, calm := time.Now().Add(5*time.Minute), 0; calm < 2; time.Sleep(500 * time.Millisecond) {
		why := unsettled()
		if calm++; why != "" {
			calm = 0
			require.True(c.t, time.Now().Before(deadline), "not settled: %s", why)
		}
	}
}
