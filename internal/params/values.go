package params

import (
	"encoding/json"

	"github.com/tenantry/tenantry/internal/params/rawjson"
)

// Values are bare values by name. A secure parameter's value is its Key Vault
// reference, {"reference": {...}}. A nil value is one that cannot be known.
type Values map[string]json.RawMessage

// Unwrap returns the content of an object whose single key is "value", and any
// other value as it is.
func Unwrap(v json.RawMessage) json.RawMessage {
	if content, ok := wrapped(v, "value"); ok {
		return content
	}
	return v
}

func wrapped(v json.RawMessage, key string) (json.RawMessage, bool) {
	members, _ := rawjson.Members(v)
	content, ok := members[key]
	return content, ok && len(members) == 1
}

// Wrapped returns the values as ARM takes them, {"name": {"value": ...}}, in
// order of name.
func (v Values) Wrapped() json.RawMessage {
	out := make(map[string]map[string]json.RawMessage, len(v))
	for name, value := range v {
		if value != nil {
			out[name] = map[string]json.RawMessage{"value": value}
		}
	}
	return rawjson.Encode(out)
}

// Effective returns a parameter's value in v, which Check returned, or else
// its default.
func (d *Declarations) Effective(v Values, name string) (json.RawMessage, bool) {
	p, ok := d.Lookup(name)
	if !ok {
		return nil, false
	}
	value, given := v[p.Name]
	if !given {
		value = p.Default
	}
	return value, value != nil
}

// Equal reports whether two values are the same JSON. Key order and the
// spelling of numbers do not count, and large integers are compared exactly.
func Equal(a, b json.RawMessage) bool { return rawjson.Equal(a, b) }
