// Package oracle decides whether Tenantry kept its promises about plans, records, rules and ending access.
//
// It learns what happened from the simulator's calls and state, and what Tenantry claims from the API's JSON.
// It imports only the standard library, so that a mistake in the service cannot agree with itself here.
package oracle

import (
	"encoding/json"
	"fmt"
	"slices"
	"time"
)

// properties are checked after every turn. Each returns its violations.
var properties = []struct {
	name  string
	check func(*Oracle, *Turn) []string
}{
	{"1, plan", writesWerePlanned},
	{"1, record", writesAreRecorded},
	{"2, dry run", dryRunWasExact},
	{"3, rules", rulesWereKept},
}

// Oracle follows one installation from turn to turn.
type Oracle struct {
	rules []Rule
	azure azure
	model model
}

// New returns an oracle for these rules. Give it Azure's objects with See before the first turn.
func New(rules []Rule) *Oracle {
	return &Oracle{rules: rules, azure: newAzure(), model: newModel()}
}

// Turn is all that happened between two moments at which no request was running.
type Turn struct {
	// Calls are those that may have changed Azure, oldest first.
	Calls []Call
	// Logged are the writes in the event log, oldest first.
	Logged []Logged
	// Runs are the requests that ended, in that order.
	Runs []*Run
	// Azure is every object at the end.
	Azure []json.RawMessage
	// DryRun is set if the turn began with one, and nothing but its run followed.
	DryRun *DryRun

	writes []*write
}

// Call is one PUT or DELETE that reached ARM.
type Call struct {
	Method, Path string
	Status       int
	Body         json.RawMessage
	At           time.Time
}

// See takes in what Azure holds, after someone other than Tenantry has changed it.
func (o *Oracle) See(objects []json.RawMessage) { o.azure.replace(objects) }

// Planted notes that someone other than Tenantry made the object with this id. Call See first.
func (o *Oracle) Planted(id string) { o.model.planted(o.azure.thingOf(o.azure.get(id)), id) }

// Find returns the ids of the objects in Azure that are this thing, in order.
func (o *Oracle) Find(thing Thing) (ids []string) {
	for _, there := range o.azure.find(thing) {
		ids = append(ids, there.id)
	}
	slices.Sort(ids)
	return ids
}

// AssignmentOf returns the id of the assignment that requests for this thing have had, or "".
func (o *Oracle) AssignmentOf(thing Thing) string {
	for id, root := range o.model.roots {
		if root.key() == thing.key() {
			return id
		}
	}
	return ""
}

// Check returns the turn's violations, and moves on to its end.
func (o *Oracle) Check(turn *Turn) (violations []string) {
	turn.writes = o.azure.replay(turn.Calls)
	o.azure.replace(turn.Azure)
	attribute(turn)
	for _, property := range properties {
		for _, violation := range property.check(o, turn) {
			violations = append(violations, fmt.Sprintf("property %s: %s", property.name, violation))
		}
	}
	return violations
}
