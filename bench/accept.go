package main

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/google/uuid"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/azuresim"
	"github.com/tenantry/tenantry/internal/sandbox"
	"github.com/tenantry/tenantry/internal/testing/process"
	"github.com/tenantry/tenantry/internal/testing/rig"
)

const (
	connections   = 32
	acceptTenants = 100
	loadFor       = 3 * time.Second
	// rounds take turns between the things compared, and the median of each counts.
	rounds = 3
)

// fiveHundredRules all name the caller, and only the last covers what is asked for.
func fiveHundredRules() []byte {
	text := "rules:\n"
	for i := range 500 {
		role := uuid.NewString()
		if i == 499 {
			role = rig.Reader
		}
		text += fmt.Sprintf(`  - name: rule-%d
    callers: {tenant: %s, objectIds: [%s]}
    tenants: "*"
    read: true
    request: {kinds: [roleAssignment], scopes: "*", roles: [%s], principals: "*", maxDuration: unlimited, approval: none}
`, i, rig.Home.ID(), rig.Home.User(1), role)
	}
	return []byte(text)
}

func acceptRate(b *bench) {
	w := b.world(sandbox.Options{Customers: acceptTenants, Rules: fiveHundredRules(), Latency: azuresim.LatencyFixed}, 1, "--workers", "0")
	customers := w.Sim.Tenants()[5:]
	var turn atomic.Int64
	requestIn := func(tenant int64) []byte {
		customer := customers[tenant%acceptTenants]
		return fmt.Appendf(nil, `{"tenantId":%q,"reason":"Benchmark","roleAssignment":{"scope":"/subscriptions/%[2]s/resourceGroups/rg-app","principalId":"%[3]s",`+
			`"principalType":"ServicePrincipal","roleDefinitionId":%[4]q,"delegatedManagedIdentityResourceId":`+
			`"/subscriptions/%[2]s/resourceGroups/rg-app/providers/Microsoft.ManagedIdentity/userAssignedIdentities/app"}}`,
			customer.ID, customer.Subscriptions[0], uuid.New(), rig.Reader)
	}
	request := func() []byte { return requestIn(turn.Add(1)) }
	const batchSize = 250
	batchOf := func(request func() []byte) []byte {
		requests := make([][]byte, batchSize)
		for i := range requests {
			requests[i] = request()
		}
		return fmt.Appendf(nil, `{"requests":[%s]}`, bytes.Join(requests, []byte(",")))
	}
	mixedBatch := func() []byte { return batchOf(request) }
	tenantsBatch := func() []byte {
		tenant := turn.Add(1)
		return batchOf(func() []byte { return requestIn(tenant) })
	}

	plain, traced := w.replicas[0], w.joinWithTelemetry("--workers", "0")
	w.pgbench() // warms it up, as the first second of each load does Tenantry
	var theirs, singles, tracedSingles, p99s []float64
	for range rounds {
		theirs = append(theirs, w.pgbench())
		rate, latencies := w.load(plain, "/v1/requests", connections, request)
		singles, p99s = append(singles, rate), append(p99s, latencies.p99().Seconds()*1000)
		rate, _ = w.load(traced, "/v1/requests", connections, request)
		tracedSingles = append(tracedSingles, rate)
	}
	pgbench, single := median(theirs), median(singles)
	b.goal("Accepting single requests over 100 tenants", "0.35 of pgbench, p99 under 50 ms", single >= 0.35*pgbench && median(p99s) < 50,
		"%.0f a second, %.2f of pgbench's %.0f; p99 %.0f ms", single, single/pgbench, pgbench, median(p99s))
	cost := 1 - median(tracedSingles)/single
	b.goal("· with every trace, and metrics and logs, exported by OTLP", "costs under 10%", cost < 0.1, "%.0f a second, %.0f%% less", median(tracedSingles), cost*100)

	// Batches come last, because Postgres goes on vacuuming what they wrote for some time.
	var theirsLater, batches, tenantsBatches []float64
	for range rounds {
		theirsLater = append(theirsLater, w.pgbench())
		rate, _ := w.load(plain, "/v1/requests/batch", 4, mixedBatch)
		batches = append(batches, rate*batchSize)
		rate, _ = w.load(plain, "/v1/requests/batch", 4, tenantsBatch)
		tenantsBatches = append(tenantsBatches, rate*batchSize)
	}
	pgbench = median(theirsLater)
	b.goal("· in batches of 250, each over all 100 tenants", "1.0 of pgbench", median(batches) >= pgbench, "%.0f a second, %.2f of pgbench's %.0f", median(batches), median(batches)/pgbench, pgbench)
	b.figure("· in batches of 250, each for one tenant", "%.0f a second, %.2f of pgbench", median(tenantsBatches), median(tenantsBatches)/pgbench)
	w.memoryGoal()
}

// checkpoint keeps one measurement from paying to flush what the last one wrote.
func (w *world) checkpoint() {
	_, err := w.db.Exec(w.ctx, "CHECKPOINT")
	w.must(err)
}

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }

// joinWithTelemetry starts a replica that exports to a collector which throws everything away.
func (w *world) joinWithTelemetry(flags ...string) *process.Replica {
	var received atomic.Bool
	collector := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		n, _ := io.Copy(io.Discard, r.Body) // what did arrive is enough
		received.CompareAndSwap(false, n > 0 && r.URL.Path == "/v1/traces")
	}))
	w.Cleanup(func() {
		if collector.Close(); !received.Load() {
			w.goal("· telemetry", "traces are exported", false, "none arrived")
		}
	})
	w.must(os.Setenv("OTEL_EXPORTER_OTLP_ENDPOINT", collector.URL))
	defer os.Unsetenv("OTEL_EXPORTER_OTLP_ENDPOINT")
	return w.join(flags...)
}

// load posts bodies on some connections, first to warm the caches and then for
// the measured time. It returns the rate of 202s and their latencies.
func (w *world) load(replica *process.Replica, path string, connections int, body func() []byte) (float64, durations) {
	w.checkpoint()
	var mu sync.Mutex
	var latencies durations
	var failure error
	var clients sync.WaitGroup
	start := time.Now().Add(time.Second)
	for range connections {
		clients.Go(func() {
			for time.Since(start) < loadFor {
				sent := time.Now()
				err := w.post(replica.URL+path, body())
				mu.Lock()
				if failure = cmp.Or(failure, err); time.Now().After(start) {
					latencies = append(latencies, time.Since(sent))
				}
				mu.Unlock()
			}
		})
	}
	clients.Wait()
	w.must(failure)
	slices.Sort(latencies)
	return float64(len(latencies)) / time.Since(start).Seconds(), latencies
}

func (w *world) post(url string, body []byte) error {
	request, err := http.NewRequestWithContext(w.ctx, http.MethodPost, url, bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Authorization", "Bearer "+w.admin.Token)
	response, err := httpClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusAccepted {
		var problem api.Problem
		return errors.Join(json.NewDecoder(response.Body).Decode(&problem), fmt.Errorf("%s: %s", response.Status, problem.Detail))
	}
	_, err = io.Copy(io.Discard, response.Body)
	return err
}

var transactionsPerSecond = regexp.MustCompile(`tps = ([\d.]+)`)

// pgbench returns the rate of a transaction of three inserts, each of a kilobyte of jsonb, on the same Postgres.
func (w *world) pgbench() float64 {
	w.checkpoint()
	script := "BEGIN;\n"
	for _, table := range []string{"bench_a", "bench_b", "bench_c"} {
		_, err := w.db.Exec(w.ctx, "CREATE TABLE IF NOT EXISTS "+table+" (id bigserial PRIMARY KEY, body jsonb NOT NULL)")
		w.must(err)
		script += fmt.Sprintf("INSERT INTO %s (body) VALUES ('{\"text\": \"%s\"}');\n", table, strings.Repeat("x", 1000))
	}
	file := filepath.Join(w.dir, "three-inserts.sql")
	w.must(os.WriteFile(file, []byte(script+"COMMIT;\n"), 0o600))
	output, err := exec.CommandContext(w.ctx, filepath.Join(w.Postgres.BinDir(), "pgbench"), "--no-vacuum", "--protocol=prepared", "--jobs=2",
		fmt.Sprint("--client=", connections), fmt.Sprint("--time=", loadFor.Seconds()), "--file="+file, w.Info.DatabaseURL).CombinedOutput()
	found := transactionsPerSecond.FindSubmatch(output)
	if err != nil || found == nil {
		w.Fatalf("pgbench: %v\n%s", err, output)
	}
	rate, err := strconv.ParseFloat(string(found[1]), 64)
	w.must(err)
	return rate
}
