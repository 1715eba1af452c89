package property

import (
	"fmt"
	"maps"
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

// fewest has what the three properties rest on, for which once is not enough.
var fewest = map[string]int{writeChecked: 200, approvedWrote: 6, pinnedWrote: 6, dryRunCompared: 25, narrowWrote: 30}

// required is all that the seeds together must reach, so that the test cannot pass by doing nothing.
func required() []string {
	names := []string{
		writeChecked, dryRunCompared, retryAccepted, edited, deleted, planted, "rollout with waves", "rollout with overrides", "refused as Forbidden", "refused as PlanStale",
	}
	for _, kind := range append([]string{oracle.Removal}, kinds...) {
		names = append(names, kind+" succeeded")
	}
	for _, operation := range operations {
		names = append(names, operation.name)
	}
	return slices.AppendSeq(names, maps.Keys(outcomes))
}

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

func (c *counts) missed() []string {
	return slices.DeleteFunc(required(), func(name string) bool { return c.byName[name] >= max(1, fewest[name]) })
}

func (c *counts) String() string {
	var text strings.Builder
	for _, name := range slices.Sorted(maps.Keys(c.byName)) {
		fmt.Fprintf(&text, "\n%6d %s", c.byName[name], name)
	}
	return text.String()
}
