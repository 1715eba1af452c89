package main

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/azuresim"
	"github.com/tenantry/tenantry/internal/testing/rig"
)

func healthyTenantAmongStuckOnes(b *bench) {
	opts := fixed(2)
	opts.Simulator = func(o *azuresim.Options) { o.DirectTenants = 10 }
	w := b.world(opts, 1)
	for n := range 2 { // fills the caches
		w.admin.Apply(rig.Home.Grant(rig.Home.Subscription(1+n), uuid.New(), rig.Reader))
	}
	idle := w.probe(1)

	var backlog []api.RequestInput
	for i, tenant := range rig.Added(w.Sim) {
		fault := azuresim.Fault{Method: http.MethodPut, URLContains: tenant.Scope, Times: -1, DelayMs: 600_000}
		if i >= 5 { // by ARM and by the provider, in turn
			code := []string{"ResourceRequestsThrottled", "SubscriptionRequestsThrottled"}[i%2]
			fault.DelayMs, fault.Status, fault.Headers = 0, http.StatusTooManyRequests, map[string]string{"Retry-After": "1"}
			fault.Body = fmt.Sprintf(`{"error": {"code": %q, "message": "Slow down."}}`, code)
		}
		w.Sim.AddFault(fault)
		for range 500 {
			backlog = append(backlog, tenant.Grant())
		}
	}
	ends := w.expiring(rig.Home, 8, 3*time.Second, 3*time.Second)
	w.submit(backlog)
	busy := w.probe(2)
	late := w.latestExpiry(ends)
	if w.count("requests WHERE status <> 'Succeeded'") < len(backlog) {
		b.Fatalf("the backlog did not last for the measurement")
	}
	b.goal("A healthy tenant's expiries, while five tenants hang and five are throttled with 5,000 grants", "gone within 2 s", late <= 2*time.Second, "at worst %s after their time", s(late))
	b.goal("· its requests", "p99 within 2 times idle", busy.p99() <= 2*idle.p99(), "p99 %s; idle %s", ms(busy.p99()), ms(idle.p99()))
	w.memoryGoal()
}

// underProvidersLimit gives two replicas more policies to assign than Microsoft.Authorization allows in the time.
func underProvidersLimit(countedBy string, readings azuresim.Readings) func(*bench) {
	const perMinute, lasts = 120, 90 * time.Second
	return func(b *bench) {
		readings.AuthorizationCallsPerMinute = perMinute
		opts := fixed(9)
		opts.Customers, opts.Simulator = 333, func(o *azuresim.Options) { o.Readings = readings }
		w := b.world(opts, 2)

		// The expiries draw on the same allowance as the policies.
		places, allowances, tenant := rig.Added(w.Sim), 1, rig.Home
		if countedBy != "principal" {
			places, tenant = nil, rig.Tailspin
			subscriptions := 9
			if countedBy == "subscription" {
				subscriptions, allowances = 5, 5
			}
			for n := range subscriptions {
				places = append(places, rig.AddedTenant{ID: tenant.ID(), Scope: tenant.Subscription(1 + n)})
			}
		}
		policies := make([]api.RequestInput, 999)
		for i := range policies {
			policies[i] = places[i%len(places)].Policy(fmt.Sprint("regions-", i))
		}
		start := time.Now()
		w.Sim.ClearCalls()
		ends := w.expiring(tenant, 8, 10*time.Second, 10*time.Second)
		w.submit(policies)
		time.Sleep(time.Until(start.Add(lasts)))

		// The provider's bucket is full at the start.
		allowance := float64(allowances) * perMinute * (1 + time.Since(start).Minutes())
		all, refused, useful := providerCalls(w.Sim.Calls())
		b.goal("999 policies while Microsoft.Authorization allows 120 calls a minute for each "+countedBy, "80% of the allowance does useful work", float64(useful) >= 0.8*allowance,
			"%.0f%% of %.0f calls; %d policies", 100*float64(useful)/allowance, allowance, w.count("requests WHERE kind = 'policyAssignment' AND status = 'Succeeded'"))
		b.goal("· calls refused", "under 10%", refused*10 < all, "%d of %d", refused, all)
		late := w.latestExpiry(ends)
		b.goal("· expiries meanwhile", "gone within 5 s", late <= 5*time.Second, "at worst %s after their time", s(late))
	}
}

// providerCalls counts the calls to Microsoft.Authorization. The useful ones are the accepted writes and, for
// each, one read that finds its object absent, one that finds it there, and one list that confirms it.
func providerCalls(calls []azuresim.Call) (all, refused, useful int) {
	type read struct {
		path   string
		status int
	}
	writes, reads := map[string]int{}, map[read]int{}
	for _, call := range calls {
		path, _, _ := strings.Cut(strings.ToLower(call.URL), "?")
		if !strings.Contains(path, "/microsoft.authorization/") {
			continue
		}
		switch all++; {
		case call.Status == http.StatusTooManyRequests:
			refused++
		case call.Method == http.MethodGet:
			reads[read{path, call.Status}]++
		default:
			useful++
			writes[path]++
			writes[path[:strings.LastIndexByte(path, '/')]]++
		}
	}
	for read, count := range reads {
		useful += min(count, writes[read.path])
	}
	return all, refused, useful
}

// expiring makes grants in a tenant's first subscription that end one after another, and returns their ends by assignment.
func (w *world) expiring(tenant rig.Tenant, count int, first, apart time.Duration) map[string]time.Time {
	inputs, ends := make([]api.RequestInput, count), map[string]time.Time{}
	for i := range inputs {
		inputs[i] = tenant.Grant(tenant.Subscription(1), uuid.New(), rig.Reader)
		inputs[i].ExpiresAt = time.Now().Add(first + time.Duration(i)*apart)
	}
	for i, made := range w.admin.ApplyAll(inputs...) {
		ends[made.AssignmentID] = inputs[i].ExpiresAt
	}
	return ends
}

// latestExpiry waits for the expiries, and returns how long after its end the latest was read back as gone.
func (w *world) latestExpiry(ends map[string]time.Time) time.Duration {
	w.until("SELECT NOT EXISTS (SELECT FROM assignments WHERE expires_at IS NOT NULL AND status <> 'Removed')")
	var delays durations
	for _, request := range rig.List[api.Request](w.admin, "/v1/requests?kind=removal") {
		if end, ours := ends[request.AssignmentID]; ours {
			delays = append(delays, w.admin.Succeeded(request).FinishedAt.Sub(end))
		}
	}
	if len(delays) != len(ends) {
		w.Fatalf("%d of %d grants have expired", len(delays), len(ends))
	}
	return slices.Max(delays)
}
