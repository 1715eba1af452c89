package azuresim

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

// declaration is a parameter of a policy, an initiative or a template.
type declaration struct {
	Type          string          `json:"type"`
	Metadata      json.RawMessage `json:"metadata,omitempty"`
	AllowedValues []value         `json:"allowedValues,omitzero"`
	DefaultValue  json.RawMessage `json:"defaultValue,omitempty"`
	Schema        value           `json:"schema,omitempty"`

	// Only templates have these.
	MinLength *int `json:"minLength,omitempty"`
	MaxLength *int `json:"maxLength,omitempty"`
	MinValue  *int `json:"minValue,omitempty"`
	MaxValue  *int `json:"maxValue,omitempty"`
	Nullable  bool `json:"nullable,omitempty"`
}

type declarations map[string]declaration

// argument is a parameter's value in ARM's wrapper.
type argument struct {
	Value     value           `json:"value,omitempty"`
	Reference json.RawMessage `json:"reference,omitempty"`
	Type      string          `json:"type,omitempty"`
}

type arguments map[string]argument

func sortedNames[M ~map[string]V, V any](m M) []string { return slices.Sorted(maps.Keys(m)) }

var policyParameterTypes = []string{"String", "Array", "Object", "Boolean", "Integer", "Float", "DateTime"}

// fits reports whether a value has a parameter's type. ARM coerces nothing.
func (d declaration) fits(v value) bool {
	is := func(types ...string) bool { return containsFold(types, d.Type) }
	switch v := v.(type) {
	case string:
		if is("DateTime") {
			_, err := time.Parse(time.DateOnly, v[:min(len(v), len(time.DateOnly))])
			return err == nil
		}
		return is("String", "secureString")
	case json.Number:
		return is("Float") || is("Integer", "int") && !strings.ContainsAny(v.String(), ".eE")
	case bool:
		return is("Boolean", "bool")
	case []value:
		return is("Array")
	case map[string]value:
		return is("Object", "secureObject")
	}
	return false
}

// permits checks allowedValues, exactly. For an array they list its elements.
func (d declaration) permits(v value) bool {
	if len(d.AllowedValues) == 0 || containsValue(d.AllowedValues, v) {
		return true
	}
	items, isArray := v.([]value)
	return isArray && !slices.ContainsFunc(items, func(item value) bool { return !containsValue(d.AllowedValues, item) })
}

// schemaFault checks an object against its parameter's schema. One that does not compile holds nothing.
func (d declaration) schemaFault(v value) error {
	if d.Schema == nil || !strings.EqualFold(d.Type, "Object") {
		return nil
	}
	compiler := jsonschema.NewCompiler()
	compiler.DefaultDraft(jsonschema.Draft2019)
	compiler.UseLoader(jsonschema.SchemeURLLoader{})
	if compiler.AddResource("urn:parameter", d.Schema) == nil {
		if schema, err := compiler.Compile("urn:parameter"); err == nil {
			return schema.Validate(v)
		}
	}
	return nil
}

// resolve gives a parameter's value: the argument, or else the default.
func (ds declarations) resolve(given arguments, name string) value {
	if arg, ok := lookupFold(given, name); ok {
		return arg.Value
	}
	if d, _ := lookupFold(ds, name); d.DefaultValue != nil {
		return *decodeLeniently[value](d.DefaultValue)
	}
	return unknown{}
}

// context lets a policy's expressions read these parameters.
func (ds declarations) context(given arguments) functions {
	return func(name string, args []value) value {
		if name != "parameters" || len(args) != 1 {
			return unknown{}
		}
		return ds.resolve(given, textOf(args[0]))
	}
}

// checkPolicyArguments checks what is passed to a policy or an initiative. It
// leaves defaults alone, since some of Azure's own break their rules.
func (ds declarations) checkPolicyArguments(given arguments, policy string) *reply {
	for _, name := range sortedNames(given) {
		d, declared := lookupFold(ds, name)
		v := given[name].Value
		switch {
		case !declared:
			return invalid("UndefinedPolicyParameter", "The parameter '%s' is not defined in the policy definition '%s'.", name, policy)
		case !known(v):
		case !d.fits(v):
			return invalid("InvalidPolicyParameterType", "The value of the parameter '%s' of '%s' is not of the type '%s'.", name, policy, d.Type)
		case !d.permits(v):
			return notAllowed(name, v, policy)
		default:
			if err := d.schemaFault(v); err != nil {
				return invalid("InvalidPolicyParameters", "The value of the parameter '%s' of '%s' breaks its schema: %v", name, policy, err)
			}
		}
	}
	for _, name := range sortedNames(ds) {
		if _, ok := lookupFold(given, name); !ok && ds[name].DefaultValue == nil {
			return invalid("MissingPolicyParameter", "The parameter '%s' of the policy definition '%s' has no value.", name, policy)
		}
	}
	return nil
}

func notAllowed(name string, v value, policy string) *reply {
	return invalid("PolicyParameterValueNotAllowed", "The value %s is not allowed for the parameter '%s' of '%s'.", encode(v), name, policy)
}
