package robust

import (
	"maps"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/getkin/kin-openapi/openapi3"
)

// generator makes values that fit a schema, and then spoils them.
type generator struct {
	*rand.Rand
	// known holds real values, by the name of the field or parameter that takes them.
	known map[string][]string
}

func pick[T any](g *generator, from []T) T { return from[g.IntN(len(from))] }

func sorted[T any](members map[string]T) []string { return slices.Sorted(maps.Keys(members)) }

func (g *generator) oneIn(n int) bool { return g.IntN(n) == 0 }

// inner returns the schema of a member or, for "", of an item. In free-form JSON it is empty.
func inner(s *openapi3.Schema, name string) *openapi3.Schema {
	for _, ref := range []*openapi3.SchemaRef{s.Properties[name], s.AdditionalProperties.Schema, s.Items} {
		if ref != nil {
			return ref.Value
		}
	}
	return &openapi3.Schema{}
}

func (g *generator) valid(s *openapi3.Schema, name string) any {
	switch {
	case len(s.Enum) > 0:
		return pick(g, s.Enum)
	case s.Type.Includes("array"):
		return []any{g.valid(inner(s, ""), name)}
	case s.Type.Includes("string") && len(g.known[name]) > 0:
		return pick(g, g.known[name])
	case len(s.Examples) > 0:
		return clone(pick(g, s.Examples))
	case s.Type.Includes("object"):
		object := map[string]any{}
		for _, field := range s.Required {
			object[field] = g.valid(inner(s, field), field)
		}
		return object
	case s.Type.Includes("boolean"):
		return g.oneIn(2)
	case s.Type.Includes("integer"), s.Type.Includes("number"):
		return 1
	}
	return "text"
}

// odd returns a value that is mostly of the right type, since those get furthest.
func (g *generator) odd(s *openapi3.Schema, name string, was any) any {
	text, isText := was.(string)
	items, _ := was.([]any)
	switch {
	case g.oneIn(8), s.Type == nil && g.oneIn(2):
		return pick(g, slices.Concat(oddValues, oddNumbers))
	case g.oneIn(5):
		return g.valid(s, name)
	case s.Format == "date-time":
		return pick(g, oddTimes)
	case isText && strings.HasPrefix(text, "PT"):
		return pick(g, oddDurations)
	case s.Max != nil && g.oneIn(2):
		return *s.Max + float64(g.IntN(2))
	case s.Type.Includes("integer"), s.Type.Includes("number"):
		return pick(g, oddNumbers)
	case s.MaxLength != nil && g.oneIn(4):
		return strings.Repeat(pick(g, []string{"a", "😀", "İ"}), int(*s.MaxLength)+g.IntN(4)/3)
	case len(items) > 0 && s.MaxItems != nil && g.oneIn(3):
		// A thousand accepted requests would be most of the run.
		count := int(*s.MaxItems)
		if name == "requests" || g.oneIn(2) {
			count++
		}
		return slices.Repeat(items[:1], count)
	case len(items) > 0:
		return pick(g, [][]any{{}, slices.Concat(items, items), {items[0], g.valid(inner(s, ""), name)}})
	case isText:
		at, other := g.IntN(len(text)+1), pick(g, g.known[pick(g, sorted(g.known))])
		return pick(g, []string{pick(g, oddTexts), pick(g, oddTexts), text + pick(g, oddTexts), text[:at] + pick(g, oddTexts) + text[at:], text[:at], strings.ToUpper(text), other})
	}
	return pick(g, oddValues)
}

// place is somewhere in a body that has a value or could have one.
type place struct {
	schema *openapi3.Schema
	name   string
	value  any
	set    func(any)
}

func places(at place) []place {
	all := []place{at}
	switch value := at.value.(type) {
	case map[string]any:
		for _, name := range sorted(value) {
			all = append(all, places(place{inner(at.schema, name), name, value[name], func(v any) { value[name] = v }})...)
		}
	case []any:
		for i := range min(len(value), 5) {
			all = append(all, places(place{inner(at.schema, ""), at.name, value[i], func(v any) { value[i] = v }})...)
		}
	}
	return all
}

// mutate changes, adds, renames or removes one thing.
func (g *generator) mutate(s *openapi3.Schema, body any) any {
	at := pick(g, places(place{s, "", body, func(v any) { body = v }}))
	object, _ := at.value.(map[string]any)
	switch {
	case len(object) > 0 && g.oneIn(6):
		delete(object, pick(g, sorted(object)))
	case object != nil && len(at.schema.Properties) > 0:
		name := pick(g, sorted(at.schema.Properties))
		field := inner(at.schema, name)
		if object[name] = g.valid(field, name); g.oneIn(2) {
			object[name] = g.odd(field, name, object[name])
		}
	case len(object) > 0 && g.oneIn(2):
		name := pick(g, sorted(object))
		object[pick(g, []string{pick(g, oddTexts), strings.ToUpper(name)})] = object[name]
	case object != nil && g.oneIn(2):
		object[pick(g, oddTexts)] = pick(g, oddValues)
	default:
		at.set(g.odd(at.schema, at.name, at.value))
	}
	return body
}
