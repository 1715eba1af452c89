package params

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/tenantry/tenantry/internal/params/rawjson"
)

// The codes of faults.
const (
	CodeMissing            = "ParameterMissing"
	CodeUnknown            = "ParameterUnknown"
	CodeDuplicate          = "ParameterDuplicate"
	CodeWrongType          = "ParameterWrongType"
	CodeNotAllowed         = "ParameterNotAllowed"
	CodeOutOfRange         = "ParameterOutOfRange"
	CodeSchemaMismatch     = "ParameterSchemaMismatch"
	CodeReferenceRequired  = "ParameterReferenceRequired"
	CodeInvalidExpression  = "ParameterInvalidExpression"
	CodeInvalidDeclaration = "ParameterInvalidDeclaration"
)

// Fault is one thing wrong with one parameter. It never holds a secure value.
type Fault struct {
	// Name is as the caller spelled it or, if the parameter is missing, as declared.
	Name, Code, Detail string
	// Field is set by Validate: the pointer to the fault within the declaration.
	Field string
}

// maxSuggestions bounds the search for near names, which compares all pairs.
const maxSuggestions = 20

// Check unwraps the caller's values, renames them to the declared spelling and
// judges them. It returns the values that passed, and all faults in order of
// name. Defaults are neither judged nor filled in.
func (d *Declarations) Check(given map[string]json.RawMessage) (Values, []Fault) {
	values := make(Values, len(given))
	seen := make(map[*Declaration]string, len(given))
	var faults []Fault
	for _, name := range slices.Sorted(maps.Keys(given)) {
		p, declared := d.Lookup(name)
		if !declared {
			faults = append(faults, d.unknown(name, len(faults) < maxSuggestions))
			continue
		}
		if first, twice := seen[p]; twice {
			faults = append(faults, Fault{Name: name, Code: CodeDuplicate,
				Detail: fmt.Sprintf("%q and %q are the same parameter; give it once", first, name)})
			continue
		}
		seen[p] = name
		value := Unwrap(given[name])
		fault := p.Check(value)
		if fault != nil && fault.Code == CodeWrongType && p.Type != "" {
			fault.Detail += ` or {"value": ` + shapes[p.Type].example + `}`
		}
		if p.dialect.blueprint && !p.Type.Secure() && IsReference(given[name]) {
			fault = p.fault(CodeWrongType, "is of type %s, and only a secure type takes a Key Vault reference; give the value itself", p.typeName)
		}
		if fault != nil {
			fault.Name = name
			faults = append(faults, *fault)
			continue
		}
		values[p.Name] = value
	}
	for _, p := range d.all {
		if _, ok := seen[p]; !ok && p.Required() {
			faults = append(faults, *p.Missing())
		}
	}
	slices.SortStableFunc(faults, func(a, b Fault) int { return strings.Compare(a.Name, b.Name) })
	return values, faults
}

// Unknown is the fault of using a name that is not declared.
func (d *Declarations) Unknown(name string) Fault { return d.unknown(name, true) }

func (d *Declarations) unknown(name string, suggest bool) Fault {
	detail := fmt.Sprintf("there is no parameter %q", rawjson.Brief(name))
	if suggest {
		names := make([]string, len(d.all))
		for i, p := range d.all {
			names[i] = p.Name
		}
		detail += "; " + Suggest(name, names)
	}
	return Fault{Name: name, Code: CodeUnknown, Detail: detail}
}

// Missing is the fault of giving a required parameter no value.
func (p *Declaration) Missing() *Fault {
	wanted := "a value of type " + p.typeName
	switch {
	case p.Type.Secure():
		wanted = "a Key Vault reference: " + referenceShape
	case len(p.AllowedValues) > 0:
		wanted += " from " + shortList(p.AllowedValues)
	}
	return p.fault(CodeMissing, "has no default; give it %s", wanted)
}

func (p *Declaration) fault(code, format string, args ...any) *Fault {
	return &Fault{Name: p.Name, Code: code, Detail: "parameter " + rawjson.Brief(p.Name) + " " + fmt.Sprintf(format, args...)}
}

// Check judges one bare value, and returns nil if it fits.
func (p *Declaration) Check(v json.RawMessage) *Fault {
	if p.Nullable && rawjson.KindOf(v) == rawjson.Null {
		return nil
	}
	if p.Type.Secure() {
		if _, err := ParseReference(v); err != nil {
			return p.fault(CodeReferenceRequired, "is of type %s: %v", p.typeName, err)
		}
		return nil
	}
	for _, check := range []func(json.RawMessage) *Fault{p.checkType, p.checkAllowed, p.checkBounds, p.checkSchema} {
		if fault := check(v); fault != nil {
			return fault
		}
	}
	return nil
}

// shapes holds each plain type's JSON kind and an example of it.
var shapes = map[Type]struct {
	kind    rawjson.Kind
	example string
}{
	String:   {rawjson.String, `"text"`},
	Array:    {rawjson.Array, `["a", "b"]`},
	Object:   {rawjson.Object, `{"key": "text"}`},
	Boolean:  {rawjson.Boolean, `true`},
	Integer:  {rawjson.Number, `5`},
	Float:    {rawjson.Number, `1.5`},
	DateTime: {rawjson.String, `"2027-01-31T12:00:00Z"`},
}

func (p *Declaration) checkType(v json.RawMessage) *Fault {
	if !json.Valid(v) {
		return p.fault(CodeWrongType, "has a value that is not valid JSON")
	}
	shape, known := shapes[p.Type]
	if !known {
		return nil
	}
	var got string
	switch kind := rawjson.KindOf(v); {
	case kind != shape.kind:
		got = p.describe(kind)
	case p.Type == Integer && bytes.ContainsAny(v, ".eE"):
		got = "a number with a fraction or an exponent"
	case p.Type == DateTime && !isDateTime(v):
		got = "a String that is not an ISO 8601 time"
	default:
		return nil
	}
	return p.fault(CodeWrongType, `is of type %s, but the value is %s; write it like %s`, p.typeName, got, shape.example)
}

// describe names a value's kind, by the dialect's own type if there is just one.
func (p *Declaration) describe(kind rawjson.Kind) string {
	for name, t := range p.dialect.types {
		if shapes[t].kind == kind && kind != rawjson.Number && t != DateTime {
			return "of type " + name
		}
	}
	return string(kind)
}

func isDateTime(v json.RawMessage) bool {
	text, _ := rawjson.Text(v)
	layouts := []string{
		time.RFC3339, "2006-01-02T15:04:05Z0700", "2006-01-02T15:04:05Z07", "2006-01-02T15:04:05",
		"2006-01-02T15:04Z07:00", "2006-01-02T15:04", time.DateOnly,
	}
	return slices.ContainsFunc(layouts, func(layout string) bool {
		_, err := time.Parse(layout, text)
		return err == nil
	})
}

func (p *Declaration) checkAllowed(v json.RawMessage) *Fault {
	if len(p.AllowedValues) == 0 || p.allowed()[rawjson.Key(v)] {
		return nil
	}
	refused := []json.RawMessage{v}
	if elements, ok := rawjson.Elements(v); ok {
		refused = slices.DeleteFunc(elements, func(e json.RawMessage) bool { return p.allowed()[rawjson.Key(e)] })
	}
	if len(refused) == 0 {
		return nil
	}
	hint := ""
	if i := slices.IndexFunc(p.AllowedValues, func(a json.RawMessage) bool { return bytes.EqualFold(a, refused[0]) }); i >= 0 {
		hint = fmt.Sprintf(" (case counts: write %s)", rawjson.Brief(p.AllowedValues[i]))
	}
	return p.fault(CodeNotAllowed, "does not allow %s%s; the allowed values are %s", shortList(refused), hint, shortList(p.AllowedValues))
}

func (p *Declaration) checkBounds(v json.RawMessage) *Fault {
	switch {
	case p.Type == Integer:
		// Past the range of int64 the result is the nearest end, which compares rightly.
		n, _ := json.Number(bytes.TrimSpace(v)).Int64()
		return p.within("a value", n, p.MinValue, p.MaxValue)
	case p.MinLength == nil && p.MaxLength == nil:
		return nil
	case p.Type == String:
		text, _ := rawjson.Text(v)
		return p.within("a length", int64(utf8.RuneCountInString(text)), p.MinLength, p.MaxLength)
	case p.Type == Array:
		elements, _ := rawjson.Elements(v)
		return p.within("a length", int64(len(elements)), p.MinLength, p.MaxLength)
	}
	return nil
}

func (p *Declaration) within(what string, n int64, least, most *int64) *Fault {
	switch {
	case least != nil && n < *least:
		return p.fault(CodeOutOfRange, "needs %s of at least %d", what, *least)
	case most != nil && n > *most:
		return p.fault(CodeOutOfRange, "needs %s of at most %d", what, *most)
	}
	return nil
}
