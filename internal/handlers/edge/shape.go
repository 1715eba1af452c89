package edge

import (
	"maps"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

// schema is one of the document's schemas. Its shape says how to read a value,
// and its rules whether the value is then valid.
type schema struct {
	rules *jsonschema.Schema
	shape *shape
}

// shape is what a schema says a value is, with its references followed.
type shape struct {
	types  []string
	format string
	enum   []string
	id     bool // spaces around it mean nothing

	fields   map[string]*shape
	names    []string // of the fields, sorted
	required []string
	closed   bool               // it has no members but its fields
	keys     *jsonschema.Schema // the rules for a map's keys
	inner    *shape             // of items, and of members that are not fields
}

var (
	// verbatim is a value that is validated as it was sent.
	verbatim = uniform()
	// opaque is a free-form value of which at most the type is validated, so
	// that no tree is built for what it holds.
	opaque = uniform()
)

func uniform() *shape {
	s := &shape{}
	s.inner = s
	return s
}

func (s *shape) is(jsonType string) bool { return slices.Contains(s.types, jsonType) }

func (c *compiler) shape(rules *jsonschema.Schema) *shape {
	if known := c.shapes[rules]; known != nil {
		return known
	}
	var layers []*jsonschema.Schema
	for queue := []*jsonschema.Schema{rules}; len(queue) > 0; queue = queue[1:] {
		if layer := queue[0]; layer != nil && !slices.Contains(layers, layer) {
			layers = append(layers, layer)
			queue = append(append(queue, layer.Ref), layer.AllOf...)
		}
	}
	switch {
	case !slices.ContainsFunc(layers, c.isFreeForm):
	case slices.ContainsFunc(layers, looksInside):
		return verbatim
	default:
		return opaque
	}
	s := &shape{fields: map[string]*shape{}, inner: verbatim}
	c.shapes[rules] = s // before its parts, which may refer to it
	for _, layer := range layers {
		s.addScalar(layer)
		c.addParts(s, layer)
	}
	s.names = slices.Sorted(maps.Keys(s.fields))
	return s
}

func (c *compiler) isFreeForm(rules *jsonschema.Schema) bool {
	location, err := url.Parse(rules.Location)
	return err == nil && c.text(location.Fragment+"/x-go-type") == "json.RawMessage"
}

func looksInside(r *jsonschema.Schema) bool {
	_, typedMembers := r.AdditionalProperties.(*jsonschema.Schema)
	return typedMembers || len(r.Properties)+len(r.Required)+len(r.OneOf)+len(r.AnyOf) > 0 || r.Enum != nil ||
		r.MinLength != nil || r.MaxLength != nil || r.Pattern != nil ||
		r.Items2020 != nil || r.MinItems != nil || r.MaxItems != nil || r.MinProperties != nil || r.MaxProperties != nil
}

func (s *shape) addScalar(layer *jsonschema.Schema) {
	if layer.Types != nil {
		s.types = layer.Types.ToStrings()
	}
	if layer.Format != nil {
		s.format = layer.Format.Name
	}
	if layer.Enum != nil {
		for _, value := range layer.Enum.Values {
			if text, ok := value.(string); ok {
				s.enum = append(s.enum, text)
			}
		}
	}
	if dir, name := path.Split(layer.Location); strings.HasSuffix(dir, "#/components/schemas/") {
		s.id = s.id || strings.HasSuffix(name, "Id") || name == "Scope" || name == "Duration"
	}
}

func (c *compiler) addParts(s *shape, layer *jsonschema.Schema) {
	for name, field := range layer.Properties {
		s.fields[name] = c.shape(field)
	}
	s.required = append(s.required, layer.Required...)
	if layer.PropertyNames != nil {
		s.keys = layer.PropertyNames
	}
	if layer.Items2020 != nil {
		s.inner = c.shape(layer.Items2020)
	}
	switch others := layer.AdditionalProperties.(type) {
	case bool:
		s.closed = s.closed || !others
	case *jsonschema.Schema:
		s.inner = c.shape(others)
	}
}

// refuses tells whether a member that is not a field is a mistake. One that
// differs from a field only in case always is: Go's decoder would take it for
// that field, unchecked.
func (s *shape) refuses(name string) bool {
	return s.closed || slices.ContainsFunc(s.names, func(field string) bool { return strings.EqualFold(field, name) })
}
