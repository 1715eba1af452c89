package cli

import (
	"cmp"
	"slices"

	"github.com/tenantry/tenantry/client"
)

// effect is one thing that a step does. A step can have several, such as an update that also adopts.
type effect int

// In the order in which totals are printed.
const (
	creates effect = iota
	updates
	deletes
	runs
	unchanged
	adopts
	movesEnd
	releases
	effects // how many there are
)

// wording has each effect's words: on a step's line, over a column, and after a count before and after the run.
var wording = [effects]struct{ sign, verb, column, planned, done string }{
	creates:   {"+", "create", "Create", "to create", "created"},
	updates:   {"~", "update", "Update", "to update", "updated"},
	deletes:   {"-", "delete", "Delete", "to delete", "deleted"},
	runs:      {">", "run", "Run", "to run", "run"},
	unchanged: {"=", "none", "Unchanged", "unchanged", "unchanged"},
	adopts:    {"~", "adopt", "Adopt", "to adopt", "adopted"},
	movesEnd:  {"~", "expiry", "New expiry", "with a new expiry", "with a new expiry"},
	releases:  {"~", "release", "Release", "to release", "released"},
}

var writeEffects = map[client.Action]effect{
	client.ActionCreate: creates, client.ActionUpdate: updates, client.ActionDelete: deletes, client.ActionRun: runs,
}

// step is a step of the service's, with what only its request says about it.
type step struct {
	client.Step
	tenant string
	// released says that a removal ends holds and leaves the object in Azure.
	released bool
	// settings are the request's, on the step for the thing asked for.
	settings []value
}

func stepsOf(request client.Request) []step {
	steps := make([]step, len(request.Plan.Steps))
	removal := orZero(request.Removal)
	// Any other removal that writes nothing, and has no warning, finds its object gone already.
	leavesObject := request.Removal != nil && (orZero(removal.Release) || removal.HoldID != nil || len(request.Plan.Warnings) > 0)
	for i, planned := range request.Plan.Steps {
		steps[i] = step{Step: planned, tenant: cell(request.TenantID), released: leavesObject && planned.Action == client.ActionNone}
	}
	if len(steps) > 0 {
		steps[askedFor(request)].settings = settingsOf(request.ExpiresIn, request.ExpiresAt, request.OnDrift)
	}
	return steps
}

// askedFor returns the position of the step for the thing asked for, or else 0.
func askedFor(request client.Request) int {
	return max(0, slices.IndexFunc(request.Plan.Steps, func(step client.Step) bool {
		return step.AssignmentID != nil && *step.AssignmentID == orZero(request.AssignmentID)
	}))
}

// settingsOf returns what a request asks of Tenantry, which no step's body shows.
func settingsOf(expiresIn *client.Duration, expiresAt *client.Time, onDrift *client.OnDrift) (settings []value) {
	if end := cmp.Or(cell(expiresIn), cell(expiresAt)); end != "" {
		settings = append(settings, value{path: "expires", to: end})
	}
	if orZero(onDrift) == client.OnDriftRepair {
		settings = append(settings, value{path: "on drift", to: "repair"})
	}
	return settings
}

// effects returns at least one. The first is the one that the step's line names.
func (s step) effects() (all []effect) {
	if s.writes() {
		all = append(all, writeEffects[s.Action])
	}
	if orZero(s.Adopts) {
		all = append(all, adopts)
	}
	if s.Term != nil {
		all = append(all, movesEnd)
	}
	if s.released {
		all = append(all, releases)
	}
	if all == nil {
		return []effect{unchanged}
	}
	return all
}

func (s step) has(e effect) bool { return slices.Contains(s.effects(), e) }
func (s step) writes() bool      { return s.Action != client.ActionNone }
func (s step) changes() bool     { return !s.has(unchanged) }

// rank is lowest for what a reviewer must not miss, for output that cannot hold every step.
func (s step) rank() int {
	if s.Privileged && s.changes() {
		return -1
	}
	return slices.IndexFunc([]effect{deletes, adopts, updates, movesEnd, releases, runs, creates, unchanged}, s.has)
}
