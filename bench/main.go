// Command bench measures Tenantry beside real Terraform and pgbench, and prints
// each figure with its goal. docs/performance.md has the method.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"regexp"
	"syscall"
	"testing"

	"github.com/tenantry/tenantry/internal/azuresim"
	"github.com/tenantry/tenantry/internal/testing/process"
)

// scenario measures one thing on sandboxes of its own.
type scenario struct {
	name string
	run  func(*bench)
}

var scenarios = []scenario{
	{"kinds", everyKind},
	{"spread", grantsOverSubscriptions},
	{"slow", grantsAtAzuresLatency},
	{"bucket", grantsInOneSubscription},
	{"crosstenant", crossTenantJob},
	{"accept", acceptRate},
	{"fairness", oneTenantBehindAnother},
	{"hanging", healthyTenantAmongStuckOnes},
	{"provider-principal", underProvidersLimit("principal", azuresim.Readings{})},
	{"provider-tenant", underProvidersLimit("tenant", azuresim.Readings{AuthorizationCountsByTenant: true})},
	{"provider-subscription", underProvidersLimit("subscription", azuresim.Readings{AuthorizationCountsBySubscription: true})},
	{"backlog", memoryUnderBacklog},
	{"expiry", massExpiry},
	{"takeover", takeover},
	{"planning", largestPlans},
	{"rollout", fleetRollout},
	{"webhooks", webhookDelivery},
	{"routes", everyRoute},
	{"reads", readsAtScale},
}

// bench is one run. It is a testing.TB so that it can drive the API as the tests do.
type bench struct {
	testing.TB
	ctx         context.Context
	dir, server string
	// terraform is nil in a quick run.
	terraform *terraform
	missed    int
	cleanups  []func()
}

func main() {
	quick := flag.Bool("quick", false, "leave Terraform out")
	only := flag.String("only", "", "run only the scenarios that match this regular expression")
	flag.Parse()
	if err := run(*quick, *only); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run(quick bool, only string) (err error) {
	chosen, err := regexp.Compile(only)
	if err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	b := &bench{ctx: ctx}
	if b.dir, err = os.MkdirTemp("", "tenantry-bench-"); err != nil {
		return err
	}
	defer os.RemoveAll(b.dir)
	if b.server, err = process.Build(ctx, b.dir, "server"); err != nil {
		return err
	}
	if !quick {
		if b.terraform, err = installTerraform(ctx); err != nil {
			return err
		}
	}

	fmt.Println("| Work | Measured | Goal | Met |\n| --- | --- | --- | --- |")
	broken := 0
	for _, s := range scenarios {
		if chosen.MatchString(s.name) && ctx.Err() == nil && !b.attempt(s) {
			broken++
		}
	}
	if broken > 0 || b.missed > 0 {
		return fmt.Errorf("%d goals were missed, and %d scenarios did not finish", b.missed, broken)
	}
	return ctx.Err()
}

// abandoned ends a scenario whose work did not go as it should.
type abandoned struct{}

func (b *bench) attempt(s scenario) (finished bool) {
	defer b.cleanUp()
	defer func() {
		if cause := recover(); cause != nil && cause != (abandoned{}) {
			panic(cause)
		} else if !finished {
			fmt.Printf("| %s | did not finish | | no |\n", s.name)
		}
	}()
	s.run(b)
	return true
}

// cleanUp stops all that has been started, so that the next measurement has the machine to itself.
func (b *bench) cleanUp() {
	for ; len(b.cleanups) > 0; b.cleanups = b.cleanups[:len(b.cleanups)-1] {
		b.cleanups[len(b.cleanups)-1]()
	}
}

// goal prints a figure that has a goal.
func (b *bench) goal(work, goal string, met bool, measured string, args ...any) {
	verdict := "yes"
	if !met {
		verdict = "**no**"
		b.missed++
	}
	fmt.Printf("| %s | %s | %s | %s |\n", work, fmt.Sprintf(measured, args...), goal, verdict)
}

// figure prints a figure that has none.
func (b *bench) figure(work, measured string, args ...any) {
	fmt.Printf("| %s | %s | | |\n", work, fmt.Sprintf(measured, args...))
}

func (b *bench) Helper()          {}
func (b *bench) Name() string     { return "bench" }
func (b *bench) Cleanup(f func()) { b.cleanups = append(b.cleanups, f) }
func (b *bench) FailNow()         { panic(abandoned{}) }

func (b *bench) Errorf(format string, args ...any) { fmt.Fprintf(os.Stderr, format+"\n", args...) }

func (b *bench) Fatalf(format string, args ...any) {
	b.Errorf(format, args...)
	b.FailNow()
}

func (b *bench) Skipf(format string, args ...any) { b.Fatalf(format, args...) }

func (b *bench) must(err error) {
	if err != nil {
		b.Fatalf("%v", err)
	}
}
