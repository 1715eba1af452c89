package kinds

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/params"
)

// field is something that a caller can set on a resource. Nothing else is compared.
type field struct {
	name string
	// top is for a field beside "properties", not in it.
	top bool
	// normal gives all spellings of one value the same form. It is not given null.
	normal func(json.RawMessage) json.RawMessage
	// undefault takes out of ARM's value what ARM added to parts that the wanted value left open. Both are in normal form.
	undefault func(wanted, actual json.RawMessage) json.RawMessage
	// absent is the JSON that leaving the field out stands for.
	absent string
	// defaulted is for a field that ARM fills in with a value of its own if it is left out.
	defaulted bool
	// sticky is for a field that keeps its value if an update leaves it out.
	sticky bool
	// ifKnown is for a field that says what something is. It is compared only where both sides say.
	ifKnown bool
	// cosmetic is for a field that does not make it another thing.
	cosmetic bool
	// immutable is for a field that ARM will not change once it is set.
	immutable bool
	// set is for a list whose entries are added and dropped one by one.
	set bool
	// state is for what ARM says of an object, and no caller sets. A difference asks for a write, and is no change.
	state bool
	// givesOutputs is for a field whose change makes the object's outputs unknown.
	givesOutputs bool
}

// Diff returns how an object read from ARM differs from the body wanted. It is
// the one comparison behind confirmation, late writes, drift and adoption.
func (r *Resource) Diff(want, have json.RawMessage) []api.Difference {
	return r.compare(want, have, true)
}

// Changes returns how the body wanted differs from the one that was last sent.
func (r *Resource) Changes(want, sent json.RawMessage) []api.Difference {
	return r.compare(want, sent, false)
}

func (r *Resource) compare(want, have json.RawMessage, fromARM bool) (differences []api.Difference) {
	if bytes.Equal(want, have) {
		return nil
	}
	wanted, actual := flatten(want), flatten(have)
	for i := range r.fields {
		f := &r.fields[i]
		w, a := f.value(wanted), f.value(actual)
		if (w == nil && (f.sticky || (f.defaulted && fromARM))) || (f.ifKnown && (w == nil || a == nil)) {
			continue
		}
		if f.undefault != nil && fromARM && w != nil && a != nil {
			a = f.undefault(w, a)
		}
		if !bytes.Equal(w, a) && (w == nil || a == nil || !params.Equal(w, a)) {
			differences = append(differences, api.Difference{Field: f.name, Wanted: w, Actual: a})
		}
	}
	return differences
}

// Substantial reports whether any of the differences is more than cosmetic.
func (r *Resource) Substantial(differences []api.Difference) bool {
	return slices.ContainsFunc(differences, func(d api.Difference) bool { return !r.field(d.Field).cosmetic })
}

// Immutable returns the first of the differences that ARM cannot make in place, or nil.
func (r *Resource) Immutable(differences []api.Difference) *api.Difference {
	for i, d := range differences {
		if r.field(d.Field).immutable && d.Actual != nil {
			return &differences[i]
		}
	}
	return nil
}

// Weakens says why making these changes is privileged, or returns "".
func (r *Resource) Weakens(differences []api.Difference) string {
	if r.weakens == nil || len(differences) == 0 {
		return ""
	}
	return r.weakens(differences)
}

// field returns the field that a difference, or one of its leaves, is in.
func (r *Resource) field(path string) *field {
	name := path
	if end := strings.IndexAny(path, ".["); end >= 0 {
		name = path[:end]
	}
	return &r.fields[slices.IndexFunc(r.fields, func(f field) bool { return f.name == name })]
}

// members is a JSON object whose values are left as they are.
type members map[string]json.RawMessage

// membersOf returns an object's members, and none for any other JSON.
func membersOf(object json.RawMessage) members {
	found := members{}
	if json.Unmarshal(object, &found) != nil || found == nil {
		return members{}
	}
	return found
}

type flattened struct{ top, properties members }

func flatten(object json.RawMessage) flattened {
	top := membersOf(object)
	return flattened{top, membersOf(top["properties"])}
}

func (f *field) raw(object flattened) json.RawMessage {
	if f.top {
		return object.top[f.name]
	}
	return object.properties[f.name]
}

// value is the field in its normal form, or nil if it is as good as left out.
func (f *field) value(object flattened) json.RawMessage {
	value := f.raw(object)
	if !isEmpty(value) && f.normal != nil {
		value = f.normal(value)
	}
	if !isEmpty(value) {
		return value
	}
	switch {
	case f.absent == "":
		return nil
	case f.normal != nil:
		return f.normal(json.RawMessage(f.absent))
	default:
		return json.RawMessage(f.absent)
	}
}

func isEmpty(value json.RawMessage) bool {
	if len(value) > 32 {
		return false
	}
	return slices.Contains([]string{"", "null", `""`, "[]", "{}"}, strings.Join(strings.Fields(string(value)), ""))
}

// spec returns the fields of an ARM object in the shape of a request.
func (r *Resource) spec(object json.RawMessage, identifying members) json.RawMessage {
	flat, spec := flatten(object), members{}
	for i := range r.fields {
		if f := &r.fields[i]; !isEmpty(f.raw(flat)) {
			spec[f.name] = f.raw(flat)
		}
	}
	maps.Copy(spec, identifying)
	maps.DeleteFunc(spec, func(_ string, value json.RawMessage) bool { return isEmpty(value) })
	return encode(spec)
}

// The normal forms that resources share.

// caseless is for text, or any JSON of text, in which ARM ignores letter case.
func caseless(value json.RawMessage) json.RawMessage { return bytes.ToLower(value) }

// lastSegment is for an id whose prefix ARM rewrites.
func lastSegment(value json.RawMessage) json.RawMessage {
	var id string
	_ = json.Unmarshal(value, &id) // anything else compares as absent
	return encode(strings.ToLower(id[strings.LastIndexByte(id, '/')+1:]))
}

// region is for a location, which ARM also spells as "West Europe".
func region(value json.RawMessage) json.RawMessage {
	return bytes.ReplaceAll(caseless(value), []byte(" "), nil)
}

// as keeps what the API's type T has of a value, and so drops ARM's nulls and additions.
func as[T any](value json.RawMessage) json.RawMessage {
	var typed T
	if json.Unmarshal(value, &typed) != nil {
		return value
	}
	return encode(typed)
}

// unordered is for a list in which order means nothing, after each entry is given the normal form.
func unordered(normal func(json.RawMessage) json.RawMessage) func(json.RawMessage) json.RawMessage {
	return func(value json.RawMessage) json.RawMessage {
		var entries []json.RawMessage
		if json.Unmarshal(value, &entries) != nil {
			return value
		}
		for i := range entries {
			entries[i] = normal(entries[i])
		}
		slices.SortFunc(entries, func(a, b json.RawMessage) int { return bytes.Compare(a, b) })
		return encode(slices.CompactFunc(entries, func(a, b json.RawMessage) bool { return bytes.Equal(a, b) }))
	}
}

// parameterValues is for {"name": {"value": …}}, whose names ARM matches without case.
func parameterValues(value json.RawMessage) json.RawMessage {
	bare := members{}
	for name, wrapped := range membersOf(value) {
		bare[strings.ToLower(name)] = params.Unwrap(wrapped)
	}
	return encode(bare)
}
