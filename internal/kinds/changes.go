package kinds

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/params/rawjson"
)

// leaves turns the fields that differ between two bodies into the values that do, as a step shows them.
func (r *Resource) leaves(differences []api.Difference, want, have json.RawMessage) (changes []api.Difference) {
	wanted, actual := flatten(want), flatten(have)
	for _, d := range differences {
		f := r.field(d.Field)
		if f.state {
			continue
		}
		walk := leafWalk{sets: f.set || d.Field == "registrationDefinition", actual: f.spelling(actual), wanted: f.spelling(wanted)}
		walk.compare(d.Field, d.Actual, d.Wanted, 0)
		changes = append(changes, walk.changes...)
	}
	return changes
}

// leafWalk compares normal forms, and notes what differs as each side spells it.
type leafWalk struct {
	sets           bool
	actual, wanted spelling
	changes        []api.Difference
}

func (w *leafWalk) compare(path string, actual, wanted json.RawMessage, depth int) {
	if actual != nil && wanted != nil && rawjson.Equal(actual, wanted) {
		return
	}
	// A field that is left out has no members. Deeper down, what is added or dropped is shown whole.
	both := func(kind rawjson.Kind) bool {
		is := func(value json.RawMessage) bool {
			return (value == nil && depth == 0) || (value != nil && rawjson.KindOf(value) == kind)
		}
		return is(actual) && is(wanted)
	}
	before := len(w.changes)
	if both(rawjson.Object) {
		w.compareMembers(path, membersOf(actual), membersOf(wanted), depth)
	} else if both(rawjson.Array) {
		w.compareEntries(path, actual, wanted, depth)
	}
	if len(w.changes) == before {
		w.note(path, actual, wanted)
	}
}

func (w *leafWalk) compareMembers(path string, actual, wanted members, depth int) {
	for _, name := range sortedSet(slices.AppendSeq(slices.Collect(maps.Keys(actual)), maps.Keys(wanted))) {
		spelled := w.wanted.names.of(name)
		if wanted[name] == nil {
			spelled = w.actual.names.of(name)
		}
		w.compare(path+"."+spelled, actual[name], wanted[name], depth+1)
	}
}

// compareEntries leaves a list of plain values, such as allowed locations, to be shown whole.
func (w *leafWalk) compareEntries(path string, actualList, wantedList json.RawMessage, depth int) {
	actual, _ := rawjson.Elements(actualList)
	wanted, _ := rawjson.Elements(wantedList)
	ofObjects := slices.ContainsFunc(slices.Concat(actual, wanted), func(entry json.RawMessage) bool { return rawjson.KindOf(entry) == rawjson.Object })
	switch {
	case !w.sets && !ofObjects:
	case !w.sets && len(actual) == len(wanted):
		for i := range actual {
			w.compare(fmt.Sprintf("%s[%d]", path, i), actual[i], wanted[i], depth+1)
		}
	default:
		for _, dropped := range except(actual, wanted) {
			w.note(path, dropped, nil)
		}
		for _, added := range except(wanted, actual) {
			w.note(path, nil, added)
		}
	}
}

func except(all, these []json.RawMessage) []json.RawMessage {
	keys := map[string]bool{}
	for _, entry := range these {
		keys[rawjson.Key(entry)] = true
	}
	return slices.DeleteFunc(slices.Clone(all), func(entry json.RawMessage) bool { return keys[rawjson.Key(entry)] })
}

func (w *leafWalk) note(path string, actual, wanted json.RawMessage) {
	w.changes = append(w.changes, api.Difference{Field: path, Actual: w.actual.show(actual), Wanted: w.wanted.show(wanted)})
}

// contents returns what a delete takes away, less any value as large as a long policy rule.
func (r *Resource) contents(have json.RawMessage) (lost []api.Difference) {
	const largest = 4096
	flat := flatten(have)
	for i := range r.fields {
		f := &r.fields[i]
		if value := f.value(flat); value != nil && !f.state && !f.defaulted && len(value) <= largest {
			lost = append(lost, api.Difference{Field: f.name, Actual: f.spelling(flat).show(value)})
		}
	}
	return lost
}

// FieldsSet returns, in lower case, the fields of a shared object that a step with this effect has written.
func (r *Resource) FieldsSet(body json.RawMessage, action api.Action, changes []api.Difference) (fields []string) {
	if !r.Shared() {
		return nil
	}
	if nothing := json.RawMessage("{}"); action == api.ActionCreate {
		changes = r.leaves(r.Diff(body, nothing), body, nothing)
	}
	for _, change := range changes {
		fields = append(fields, strings.ToLower(change.Field))
	}
	return fields
}
