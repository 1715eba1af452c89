package property

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/tenantry/tenantry/internal/e2e/property/oracle"
)

const (
	writeChecked   = "write checked"
	narrowWrote    = "narrow caller wrote"
	approvedWrote  = "approved run wrote"
	pinnedWrote    = "pinned run wrote"
	dryRunCompared = "dry run compared with its run"
	retryAccepted  = "retry accepted"
	edited         = "edited in Azure"
	deleted        = "deleted in Azure"
	planted        = "made by someone else"

	principalOffboarded  = "principal offboarded"
	tenantOffboarded     = "tenant offboarded"
	expiredUnderPause    = "expiry wrote under a pause"
	stoppedByOffboarding = "canceled as Offboarded"
	skippedByOffboarding = "step skipped for an offboarding"
)

// outcomes are what a run can show that the test has reached.
var outcomes = map[string]func(*oracle.Run) bool{
	narrowWrote:               func(r *oracle.Run) bool { return slices.Contains(narrowCallers, r.Caller) && wrote(r) },
	approvedWrote:             func(r *oracle.Run) bool { return r.Reviewed && r.Approved && wrote(r) },
	pinnedWrote:               func(r *oracle.Run) bool { return r.Reviewed && !r.Approved && wrote(r) },
	"rollout wrote":           func(r *oracle.Run) bool { return r.Cause == oracle.Asked && r.Record.RolloutID != "" && wrote(r) },
	"rollback wrote":          func(r *oracle.Run) bool { return r.Cause == oracle.Rollback && wrote(r) },
	"repair wrote":            func(r *oracle.Run) bool { return r.Cause == oracle.Repair && wrote(r) },
	"expiry wrote":            func(r *oracle.Run) bool { return r.Cause == oracle.Expiry && wrote(r) },
	"canceled after a write":  func(r *oracle.Run) bool { return r.Record.Status == "Canceled" && wrote(r) },
	"failed as PlanStale":     func(r *oracle.Run) bool { return r.Record.Error.Code == "PlanStale" },
	"failed as MadeByAnother": func(r *oracle.Run) bool { return r.Record.Error.Code == "MadeByAnother" },
	"adopted":                 func(r *oracle.Run) bool { return did(r, func(step oracle.Step) bool { return step.Adopts }) },
}

func did(run *oracle.Run, matches func(oracle.Step) bool) bool {
	return slices.ContainsFunc(run.Record.Plan.Steps, func(step oracle.Step) bool { return step.Status == "Succeeded" && matches(step) })
}

func wrote(run *oracle.Run) bool { return did(run, oracle.Step.Writes) }

// planReach is how often the seeds together must reach each thing that properties 1 to 3 rest on.
func planReach() map[string]int {
	fewest := once(retryAccepted, edited, deleted, planted, "rollout with waves", "rollout with overrides", "refused as Forbidden", "refused as PlanStale")
	for _, kind := range append([]string{oracle.Removal}, kinds...) {
		fewest[kind+" succeeded"] = 1
	}
	for _, operation := range planOperations {
		fewest[operation.name] = 1
	}
	maps.Copy(fewest, once(slices.Collect(maps.Keys(outcomes))...))
	maps.Copy(fewest, map[string]int{writeChecked: 200, approvedWrote: 6, pinnedWrote: 6, dryRunCompared: 25, narrowWrote: 30})
	return fewest
}

// endingReach is the same for properties 4 and 5.
func endingReach() map[string]int {
	fewest := once(oracle.ShownOverdue("Active"), oracle.ShownOverdue("Pending"), oracle.GrantedAfterOffboarding,
		principalOffboarded, tenantOffboarded, expiredUnderPause, stoppedByOffboarding, skippedByOffboarding, "refused as Offboarded")
	for _, status := range []int{0, http.StatusTooManyRequests, http.StatusServiceUnavailable, http.StatusGatewayTimeout} {
		fewest[answered(status)] = 1
	}
	fewest[writeChecked], fewest["expiry wrote"] = 100, 5
	return fewest
}

func once(names ...string) map[string]int {
	fewest := map[string]int{}
	for _, name := range names {
		fewest[name] = 1
	}
	return fewest
}

// answered names the writes that got this status. Zero is no answer.
func answered(status int) string { return fmt.Sprint("write answered ", status) }

// counts is how often each thing happened, over all seeds.
type counts struct {
	mu     sync.Mutex
	byName map[string]int
}

func (c *counts) add(name string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.byName[name]++
}

func (c *counts) addRun(run *oracle.Run) {
	if run.Cause == oracle.Asked && run.Record.Status == "Succeeded" {
		c.add(run.Record.Kind + " succeeded")
	}
	for name, happened := range outcomes {
		if happened(run) {
			c.add(name)
		}
	}
}

func (c *counts) missed(fewest map[string]int) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(fewest)), func(name string) bool { return c.byName[name] >= fewest[name] })
}

func (c *counts) String() string {
	var text strings.Builder
	for _, name := range slices.Sorted(maps.Keys(c.byName)) {
		fmt.Fprintf(&text, "\n%6d %s", c.byName[name], name)
	}
	return text.String()
}
