package main

import (
	"fmt"
	"net/http"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/google/uuid"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/azuresim"
	"github.com/tenantry/tenantry/internal/sandbox"
	"github.com/tenantry/tenantry/internal/testing/rig"
)

func fixed(subscriptions int) sandbox.Options {
	return sandbox.Options{Latency: azuresim.LatencyFixed, Subscriptions: subscriptions}
}

// bucketLimit is the least time for 1,000 writes in one subscription: 200 at once, then 10 a second.
const bucketLimit = 80 * time.Second

func grantsInOneSubscription(b *bench) {
	var slowest time.Duration
	for _, replicas := range []int{1, 3} {
		w := b.world(fixed(2), replicas)
		elapsed := w.confirm(grants(1000, 1))
		calls, throttled := w.calls()
		share := bucketLimit.Seconds() / elapsed.Seconds()
		b.goal(fmt.Sprintf("1,000 role assignments in one subscription, on %d of the replicas", replicas), "95% of the limit, under 1% throttled",
			share >= 0.95 && throttled*100 < calls, "%s, %.1f%% of the bucket's limit; %d of %d calls throttled", s(elapsed), share*100, throttled, calls)
		w.memoryGoal()
		slowest = max(slowest, elapsed)
		b.cleanUp()
	}
	if b.terraform != nil {
		b.beside("Terraform at -parallelism=100", slowest, b.workspace(2, grantsFor(1)).apply(100), 3.5)
	}
}

func grantsOverSubscriptions(b *bench) {
	w := b.world(fixed(20), 1)
	elapsed := w.confirm(grants(1000, 20))
	calls, _ := w.calls()
	b.goal("1,000 role assignments over 20 subscriptions", "1.1 ARM calls each", calls <= 1100, "%s; %.2f ARM calls each", s(elapsed), float64(calls)/1000)
	w.memoryGoal()

	start := time.Now()
	report := rig.As[api.SweepReport](w.admin.Do(http.MethodPost, rig.Tailspin.Path()+"/sweep", nil), http.StatusOK)
	swept := time.Since(start)
	sweepCalls, _ := w.calls()
	if b.terraform == nil {
		b.sweepGoal(report, swept, sweepCalls)
		return
	}
	theirs := b.workspace(20, grantsFor(20))
	b.beside("Terraform at -parallelism=1000", elapsed, theirs.apply(1000), 20)
	b.sweepGoal(report, swept, sweepCalls)
	time.Sleep(10 * time.Second) // for its read buckets to refill, since Tenantry's were full
	b.beside("Terraform's plan at -parallelism=200", swept, theirs.run("plan", "-detailed-exitcode", "-parallelism=200"), 10)
}

func (b *bench) sweepGoal(report api.SweepReport, elapsed time.Duration, calls int) {
	b.goal("A sweep of those 1,000", "100 ARM calls", calls <= 100 && report.Active == 1000, "%s; %d ARM calls", s(elapsed), calls)
}

func grantsAtAzuresLatency(b *bench) {
	w := b.world(sandbox.Options{Latency: azuresim.LatencyAzure, Subscriptions: 20}, 1)
	elapsed, goal := w.confirm(grants(1000, 20)), 9*time.Second+w.Sim.Lag()
	b.goal("1,000 over 20 subscriptions when a write takes 3 to 6 s", fmt.Sprintf("9 s plus the lag of %s", w.Sim.Lag()), elapsed <= goal, "%s", s(elapsed))
	w.memoryGoal()
}

func crossTenantJob(b *bench) {
	w := b.world(fixed(2), 1)
	start := time.Now()
	w.admin.Apply(rig.Fabrikam.Delegate(rig.Fabrikam.Subscription(1), "Managed services"))
	w.admin.Apply(rig.Fabrikam.TagPolicy(rig.Fabrikam.Group("rg-app"), "tags"))
	w.awaitConfirmed()
	elapsed := time.Since(start)
	w.requireSound()
	calls, _ := w.calls()
	b.figure("A delegation, a policy and a cross-tenant grant", "%s; %d ARM calls", s(elapsed), calls)
	if b.terraform == nil {
		return
	}
	theirs := b.workspace(2, crossTenantJobFor)
	b.beside("Terraform", elapsed, theirs.apply(10), 25)
	// That a client which we did not write agrees with the simulator is a check of the simulator.
	theirs.run("plan", "-detailed-exitcode")
	b.figure("· Terraform's plan is then clean, and its destroy works", "%s to destroy", s(theirs.run("destroy", "-auto-approve")))
}

// probe times grants in one of home's subscriptions. Four callers, each with one request at a time, make 100, which is within its bucket.
func (w *world) probe(subscription int) durations {
	parts := make([]durations, 4)
	var callers sync.WaitGroup
	for i := range parts {
		callers.Go(func() {
			parts[i] = timed(25, func() { w.admin.Apply(rig.Home.Grant(rig.Home.Subscription(subscription), uuid.New(), rig.Reader)) })
		})
	}
	callers.Wait()
	return slices.Sorted(slices.Values(slices.Concat(parts...)))
}

func oneTenantBehindAnother(b *bench) {
	w := b.world(fixed(2), 1)
	for n := range 2 { // fills the caches
		w.admin.Apply(rig.Home.Grant(rig.Home.Subscription(1+n), uuid.New(), rig.Reader))
	}
	idle := w.probe(1)

	// The probes start as the backlog arrives, which is the worst moment.
	flooded := make(chan struct{})
	go func() { defer close(flooded); w.submit(grants(8000, 2)) }()
	busy := w.probe(2)
	if <-flooded; w.count("requests WHERE status <> 'Succeeded'") < 7000 {
		b.Fatalf("the backlog did not last for the measurement")
	}
	b.goal("One tenant's request while another's 8,000 arrive and wait", "p99 within 2 times idle", busy.p99() <= 2*idle.p99(), "p99 %s; idle %s", ms(busy.p99()), ms(idle.p99()))
	w.memoryGoal()
}

func memoryUnderBacklog(b *bench) {
	w := b.world(fixed(20), 1)
	peakAfter := func(more int) int {
		w.submit(grants(more, 20))
		w.until("SELECT NOT EXISTS (SELECT FROM requests WHERE status = 'Queued')")
		return w.memory()
	}
	small, large := peakAfter(4000), peakAfter(36_000)
	b.goal("Memory as a backlog grows from 4,000 to 40,000", fmt.Sprintf("at most 20%% more, and under %d MiB", memoryGoal), large*5 <= small*6 && large < memoryGoal, "%d MiB, then %d MiB", small, large)
}

func massExpiry(b *bench) {
	w := b.world(fixed(20), 1)
	end := time.Now().Add(10 * time.Second)
	inputs := grants(1000, 20)
	for i := range inputs {
		inputs[i].ExpiresAt = end
	}
	w.confirm(inputs)
	w.until("SELECT NOT EXISTS (SELECT FROM assignments WHERE status <> 'Removed')")
	late := time.Since(end)
	b.goal("1,000 grants that expire together, over 20 subscriptions", "gone within 5 s", late <= 5*time.Second, "all read back as gone %s after their time", s(late))

	single := grants(1, 1)
	single[0].ExpiresIn = "PT2S"
	end = w.admin.Assignment(w.admin.Apply(single[0]).AssignmentID).ExpiresAt
	w.until("SELECT NOT EXISTS (SELECT FROM assignments WHERE status <> 'Removed')")
	late = time.Since(end)
	b.goal("One grant that expires", "gone within 2 s", late <= 2*time.Second, "%s after its time", s(late))
}

func takeover(b *bench) {
	w := b.world(fixed(2), 1)
	time.Sleep(5 * time.Second) // no replica is taken for dead so soon after Postgres starts
	w.Sim.AddFault(azuresim.Fault{Method: http.MethodPut, DelayMs: 60_000})
	submitted := w.admin.Submit(grants(1, 1)[0])
	rig.Eventually(b, "ARM has the write", func() bool {
		return slices.ContainsFunc(w.Sim.Calls(), func(call azuresim.Call) bool { return call.Method == http.MethodPut })
	})
	survivor := w.as("admin", w.join())
	_ = w.replicas[0].End(os.Kill) // the error is the signal
	elapsed := timed(1, func() { survivor.Succeeded(submitted) })[0]
	b.goal("A request whose replica is killed in the middle of its write", "taken over within 10 s", elapsed <= 10*time.Second, "succeeds %s after the kill", s(elapsed))
}
