package cli

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tenantry/tenantry/client"
	"github.com/tenantry/tenantry/internal/params/rawjson"
)

// longValue is the length from which it is hard to see where two values differ.
const longValue = 120

// value is what a path holds. If it changes, from is what it holds now.
type value struct{ path, from, to string }

func changed(path, from, to string) value {
	return value{path, cmp.Or(from, "(none)"), cmp.Or(to, "(none)")}
}

func (v value) String() string {
	if v.from == "" {
		return v.path + ": " + v.to
	}
	return v.path + ": " + v.from + " -> " + v.to
}

// shortened cuts each side to a length, and keeps the place where the two first differ.
func (v value) shortened(length int) value {
	from, to := []rune(v.from), []rune(v.to)
	same := 0
	for same < min(len(from), len(to)) && from[same] == to[same] {
		same++
	}
	if skip := same - length/4; skip > 0 && max(len(from), len(to)) > length {
		v.from, v.to = "…"+string(from[skip:]), "…"+string(to[skip:])
	}
	return value{shorten(v.path, length), shorten(v.from, length), shorten(v.to, length)}
}

// shorten cuts a text to a length, unless that is 0.
func shorten(text string, length int) string {
	if runes := []rune(text); length > 0 && len(runes) > length {
		return string(runes[:length]) + "…"
	}
	return text
}

// changedValues returns both sides of what an update changes.
func changedValues(changes []client.Difference) (values []value) {
	for _, change := range changes {
		from, to := compact(change.Actual), compact(change.Wanted)
		if from != "" && to != "" && max(len(from), len(to)) > longValue {
			values = append(values, differingLeaves(change)...)
		} else {
			values = append(values, changed(change.Field, from, to))
		}
	}
	return values
}

func compact(raw *json.RawMessage) string {
	if raw == nil {
		return ""
	}
	return string(rawjson.Encode(*raw))
}

// differingLeaves goes down to the single values that differ, from what is to what is wanted.
func differingLeaves(difference client.Difference) (values []value) {
	before, after := leaves(difference.Field, difference.Actual), leaves(difference.Field, difference.Wanted)
	paths := slices.AppendSeq(slices.Collect(maps.Keys(before)), maps.Keys(after))
	slices.Sort(paths)
	for _, path := range slices.Compact(paths) {
		if before[path] != after[path] {
			values = append(values, changed(path, before[path], after[path]))
		}
	}
	return values
}

func (s *session) printDifferences(indent string, differences []client.Difference) {
	for _, difference := range differences {
		for _, v := range differingLeaves(difference) {
			s.say("%s%s", indent, v)
		}
	}
}

// contents returns what a step sends to Azure or, for a delete, what Azure has.
func contents(step client.Step) (values []value) {
	found := map[string]string{}
	if step.Action == client.ActionDelete {
		for _, lost := range orZero(step.Changes) {
			maps.Copy(found, leaves(lost.Field, lost.Actual))
		}
	} else {
		found = leaves("", step.Body)
	}
	for _, pointer := range orZero(step.LateValues) {
		found[strings.ReplaceAll(strings.TrimPrefix(pointer, "/"), "/", ".")] = "(known once an earlier step is done)"
	}
	for _, path := range slices.Sorted(maps.Keys(found)) {
		values = append(values, value{path: strings.TrimPrefix(path, "properties."), to: found[path]})
	}
	return values
}

// leaves returns the single values in JSON by their paths, like a.b[0].
func leaves(path string, raw *json.RawMessage) map[string]string {
	found := map[string]string{}
	var walk func(path string, value any)
	walk = func(path string, value any) {
		members, _ := value.(map[string]any)
		for key, member := range members {
			// Quoted, a key with a dot cannot stand in for another value's path.
			if key == "" || strings.ContainsAny(key, `.["`) {
				key = fmt.Sprintf("%q", key)
			}
			walk(strings.TrimPrefix(path+"."+key, "."), member)
		}
		elements, _ := value.([]any)
		for i, element := range elements {
			walk(fmt.Sprintf("%s[%d]", path, i), element)
		}
		if len(members)+len(elements) == 0 && path != "" {
			found[path] = string(rawjson.Encode(value))
		}
	}
	if value, err := rawjson.Decode(orZero(raw)); err == nil {
		walk(path, value)
	}
	return found
}
