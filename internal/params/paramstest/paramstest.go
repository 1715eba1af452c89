// Package paramstest makes valid parameter values for tests.
package paramstest

import (
	"encoding/json"
	"regexp/syntax"
	"slices"
	"strconv"
	"strings"

	"github.com/tenantry/tenantry/internal/params"
	"github.com/tenantry/tenantry/internal/params/rawjson"
)

// Reference is the value given to secure parameters. It names a key vault in
// the sandbox's tenant tailspin.
const Reference = `{"reference":{"keyVault":{"id":"/subscriptions/dddddddd-1111-4000-8000-000000000001/resourceGroups/rg-app/providers/Microsoft.KeyVault/vaults/kv-app"},"secretName":"sample"}}`

// Required returns a value for each parameter that has no default. A parameter
// marked assignPermissions gets scope, since its value leads to a grant.
func Required(d *params.Declarations, scope string) params.Values {
	values := params.Values{}
	for _, p := range d.All() {
		if !p.Required() {
			continue
		}
		values[p.Name] = Value(p)
		if text := rawjson.Encode(scope); p.AssignPermissions && p.Check(text) == nil {
			values[p.Name] = text
		}
	}
	return values
}

// ForInitiative is Required with values that the initiative's members accept
// too. members holds the declarations of the members' policies, from which it
// draws other values to try, and check returns the faults that they find.
func ForInitiative(d *params.Declarations, scope string, members []*params.Declarations, check func(params.Values) []params.Fault) params.Values {
	values := Required(d, scope)
	for _, fault := range check(values) {
		p, _ := d.Lookup(fault.Name)
		fits := func() bool {
			return p.Check(values[p.Name]) == nil &&
				!slices.ContainsFunc(check(values), func(f params.Fault) bool { return f.Name == p.Name })
		}
		candidates := slices.Clone(p.AllowedValues)
		for _, member := range members {
			for _, theirs := range member.All() {
				if theirs.Type == p.Type && (len(theirs.AllowedValues) > 0 || theirs.Schema != nil) {
					candidates = append(candidates, Value(theirs))
				}
			}
		}
		for ; len(candidates) > 0 && !fits(); candidates = candidates[1:] {
			values[p.Name] = candidates[0]
		}
	}
	return values
}

// Value returns a bare value that fits a declaration, without using its default.
func Value(p *params.Declaration) json.RawMessage {
	if p.Type.Secure() {
		return json.RawMessage(Reference)
	}
	if len(p.AllowedValues) > 0 {
		if p.Type == params.Array {
			return rawjson.Encode(p.AllowedValues[:1])
		}
		return p.AllowedValues[0]
	}
	s := schema{
		Type:      strings.ToLower(string(p.Type)),
		Minimum:   p.MinValue,
		Maximum:   p.MaxValue,
		MinLength: p.MinLength,
		MaxLength: p.MaxLength,
		MinItems:  p.MinLength,
	}
	if p.Type == params.DateTime {
		s.Format = "date-time"
	}
	if p.Type == params.Object && p.Schema != nil {
		if err := json.Unmarshal(p.Schema, &s); err != nil {
			panic("paramstest: the schema of " + p.Name + " is beyond this generator: " + err.Error())
		}
	}
	return rawjson.Encode(s.sample())
}

// schema has the keywords that Azure's built-ins use.
type schema struct {
	Type, Format, Pattern                            string
	Enum                                             []json.RawMessage
	Properties                                       map[string]schema
	MinProperties                                    int
	Items                                            *schema
	Minimum, Maximum, MinLength, MaxLength, MinItems *int64
}

func clamp(n int64, least, most *int64) int64 {
	if least != nil {
		n = max(n, *least)
	}
	if most != nil {
		n = min(n, *most)
	}
	return n
}

func (s schema) sample() any {
	switch {
	case len(s.Enum) > 0:
		return s.Enum[0]
	case s.Type == "object":
		members := map[string]any{}
		for name, property := range s.Properties {
			members[name] = property.sample()
		}
		for len(members) < s.MinProperties {
			members["key"+strconv.Itoa(len(members))] = "sample"
		}
		return members
	case s.Type == "array":
		var item schema
		if s.Items != nil {
			item = *s.Items
		}
		return slices.Repeat([]any{item.sample()}, int(clamp(1, s.MinItems, nil)))
	case s.Type == "boolean":
		return true
	case s.Type == "integer", s.Type == "number", s.Type == "float":
		return clamp(1, s.Minimum, s.Maximum)
	case s.Format == "date":
		return "2030-01-31"
	case s.Format == "date-time":
		return "2030-01-31T12:00:00Z"
	case s.Pattern != "":
		pattern, err := syntax.Parse(s.Pattern, syntax.Perl)
		if err != nil {
			panic("paramstest: " + err.Error())
		}
		return match(pattern.Simplify())
	}
	length := int(clamp(int64(len("sample")), s.MinLength, s.MaxLength))
	return strings.Repeat("sample", length)[:length]
}

// match returns a short text that the pattern matches.
func match(pattern *syntax.Regexp) string {
	switch pattern.Op {
	case syntax.OpLiteral:
		return string(pattern.Rune)
	case syntax.OpCharClass:
		return string(pattern.Rune[0])
	case syntax.OpAnyChar, syntax.OpAnyCharNotNL:
		return "a"
	case syntax.OpCapture, syntax.OpPlus, syntax.OpAlternate:
		return match(pattern.Sub[0])
	case syntax.OpConcat:
		var text strings.Builder
		for _, part := range pattern.Sub {
			text.WriteString(match(part))
		}
		return text.String()
	default:
		return ""
	}
}
