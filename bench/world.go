package main

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strconv"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/app"
	"github.com/tenantry/tenantry/internal/sandbox"
	"github.com/tenantry/tenantry/internal/testing/process"
	"github.com/tenantry/tenantry/internal/testing/rig"
)

// world is a new simulator and Postgres (fsync on), with `server serve` processes on default settings.
type world struct {
	*bench
	*sandbox.Sandbox
	db       *pgx.Conn
	replicas []*process.Replica
	// admin calls the first replica.
	admin *rig.User
}

var httpClient = &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 64}}

func (b *bench) world(opts sandbox.Options, replicas int, flags ...string) *world {
	var err error
	w := &world{bench: b}
	opts.Workers, opts.Options = new(0), app.Options{LogWriter: io.Discard}
	w.Sandbox, err = sandbox.Start(b.ctx, opts)
	b.must(err)
	b.Cleanup(func() { _ = w.Close() }) // its state is thrown away
	w.db, err = pgx.Connect(b.ctx, w.Info.DatabaseURL)
	b.must(err)
	b.Cleanup(func() { _ = w.db.Close(b.ctx) })
	for range replicas {
		w.join(flags...)
	}
	// Only the replicas are measured. The sandbox's own stops after they have joined, or they would sweep every tenant as after an outage.
	b.must(w.App.Close())
	return w
}

func (w *world) join(flags ...string) *process.Replica {
	log, err := os.OpenFile(w.Dir+"/replicas.log", os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	w.must(err)
	defer log.Close()
	replica, err := process.Serve(w.ctx, w.server, w.ConfigFile, log, flags...)
	w.must(err)
	w.Cleanup(func() { _ = replica.End(os.Kill) }) // the error is the signal
	if w.replicas = append(w.replicas, replica); w.admin == nil {
		w.admin = w.as("admin", replica)
	}
	return replica
}

func (w *world) as(user string, replica *process.Replica) *rig.User {
	return &rig.User{T: w.bench, URL: replica.URL, Token: w.Info.Tokens[user], HTTP: httpClient}
}

// submit sends requests in batches of the largest size, and does not wait.
func (w *world) submit(inputs []api.RequestInput) {
	for batch := range slices.Chunk(inputs, 1000) {
		if answer := w.admin.Do(http.MethodPost, "/v1/requests/batch", api.Batch{Requests: batch}); answer.Status != http.StatusAccepted {
			w.Fatalf("a batch was answered with %d: %.1000s", answer.Status, answer.Body)
		}
	}
}

// confirm submits requests, and returns the time until all have succeeded and everything is read back.
func (w *world) confirm(inputs []api.RequestInput) time.Duration {
	start := time.Now()
	w.submit(inputs)
	w.awaitConfirmed()
	elapsed := time.Since(start)
	w.requireSound()
	return elapsed
}

// awaitConfirmed asks Postgres, because listing thousands through the API again and again would be the larger load.
func (w *world) awaitConfirmed() {
	w.until("SELECT NOT EXISTS (SELECT FROM tenants WHERE backlog > 0) AND NOT EXISTS (SELECT FROM assignments WHERE check_at IS NOT NULL)")
}

// requireSound checks that what was timed was the work done, and not its failure.
func (w *world) requireSound() {
	if failed := rig.Get[api.RequestList](w.admin, "/v1/requests?status=Failed").Value; len(failed) > 0 {
		w.Fatalf("a request failed: %+v", failed[0].Error)
	}
	if n := w.count("assignments WHERE status <> 'Removed' AND status <> 'Released' AND document->'confirmedAt' IS NULL"); n > 0 {
		w.Fatalf("%d assignments are not confirmed", n)
	}
}

func (w *world) until(query string) {
	for deadline := time.Now().Add(10 * time.Minute); ; time.Sleep(20 * time.Millisecond) {
		var holds bool
		if w.must(w.db.QueryRow(w.ctx, query).Scan(&holds)); holds {
			return
		}
		if time.Now().After(deadline) {
			w.Fatalf("gave up waiting for: %s", query)
		}
	}
}

func (w *world) count(from string) (n int) {
	w.must(w.db.QueryRow(w.ctx, "SELECT count(*) FROM "+from).Scan(&n))
	return n
}

// calls returns how many calls have reached ARM since it was last asked, and how many of those were throttled.
func (w *world) calls() (all, throttled int) {
	for _, call := range w.Sim.Calls() {
		if all++; call.Status == http.StatusTooManyRequests {
			throttled++
		}
	}
	w.Sim.ClearCalls()
	return all, throttled
}

var peakMemory = regexp.MustCompile(`VmHWM:\s+(\d+) kB`)

// memory is the highest peak of resident memory among the replicas, in MiB. It needs Linux.
func (w *world) memory() (most int) {
	for _, replica := range w.replicas {
		status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", replica.Process.Pid))
		w.must(err)
		kib, err := strconv.Atoi(string(peakMemory.FindSubmatch(status)[1]))
		w.must(err)
		most = max(most, kib/1024)
	}
	return most
}

const memoryGoal = 150

func (w *world) memoryGoal() {
	peak := w.memory()
	w.goal("· memory of one replica", fmt.Sprintf("under %d MiB", memoryGoal), peak < memoryGoal, "%d MiB", peak)
}

// grants asks for Reader for new principals, over tailspin's first subscriptions in turn.
func grants(count, subscriptions int) []api.RequestInput {
	inputs := make([]api.RequestInput, count)
	for i := range inputs {
		inputs[i] = rig.Tailspin.Grant(rig.Tailspin.Subscription(1+i%subscriptions), uuid.New(), rig.Reader)
	}
	return inputs
}

// timed returns how long each of some calls of f took, sorted.
func timed(times int, f func()) durations {
	all := make(durations, times)
	for i := range all {
		start := time.Now()
		f()
		all[i] = time.Since(start)
	}
	slices.Sort(all)
	return all
}

// durations are sorted.
type durations []time.Duration

func (d durations) median() time.Duration { return d[len(d)/2] }
func (d durations) p99() time.Duration    { return d[(len(d)*99+99)/100-1] }

func ms(d time.Duration) string { return fmt.Sprintf("%.1f ms", d.Seconds()*1000) }
func s(d time.Duration) string  { return fmt.Sprintf("%.2f s", d.Seconds()) }
