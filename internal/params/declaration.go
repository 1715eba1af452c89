// Package params checks parameter values against their declarations, for
// policies, initiatives, blueprints and templates. Values stay raw JSON
// throughout, so no digit is rounded.
package params

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/tenantry/tenantry/internal/params/rawjson"
)

// Type is a parameter's type, under the name that Azure Policy gives it. A
// blueprint's bool and int are Boolean and Integer. An unknown type is empty.
type Type string

// The types of policies and of blueprints.
const (
	String       Type = "String"
	Array        Type = "Array"
	Object       Type = "Object"
	Boolean      Type = "Boolean"
	Integer      Type = "Integer"
	Float        Type = "Float"
	DateTime     Type = "DateTime"
	SecureString Type = "SecureString"
	SecureObject Type = "SecureObject"
)

// Secure reports whether values of the type are secrets.
func (t Type) Secure() bool { return t == SecureString || t == SecureObject }

// dialect is what differs between the declarations of policies and blueprints.
type dialect struct {
	types map[string]Type // by the dialect's own spelling
	// blueprint allows Key Vault references, bounds, and expressions as defaults.
	blueprint bool
}

var (
	policyDialect = &dialect{types: map[string]Type{
		"String": String, "Array": Array, "Object": Object, "Boolean": Boolean,
		"Integer": Integer, "Float": Float, "DateTime": DateTime,
	}}
	blueprintDialect = &dialect{blueprint: true, types: map[string]Type{
		"string": String, "array": Array, "object": Object, "bool": Boolean,
		"int": Integer, "secureString": SecureString, "secureObject": SecureObject,
	}}
)

// Declaration is one declared parameter. Treat it as read-only.
type Declaration struct {
	Name string
	Type Type
	// Default is nil if there is none. A blueprint's may hold expressions.
	Default json.RawMessage
	// AllowedValues restricts nothing when empty. For an Array it lists elements.
	AllowedValues []json.RawMessage
	Schema        json.RawMessage
	// AssignPermissions marks a value that names a further scope for the roles
	// of a policy's identity.
	AssignPermissions bool
	// Nullable marks a template's parameter that may be null or left out.
	Nullable bool

	DisplayName, Description, StrongType     string
	MinValue, MaxValue, MinLength, MaxLength *int64

	dialect  *dialect
	typeName string // as the dialect spells it
	allowed  func() map[string]bool
	schema   func() (*jsonschema.Schema, error)
}

// TypeName is the type as a policy or a blueprint spells it.
func (p *Declaration) TypeName() string { return p.typeName }

// Required reports whether the parameter must be given a value.
func (p *Declaration) Required() bool { return p.Default == nil && !p.Nullable }

// Declarations are the parameters of one definition, looked up without regard
// to case. They are safe for concurrent use.
type Declarations struct {
	all    []*Declaration
	byName map[string]*Declaration
}

// Parse reads the "parameters" object of a policy or an initiative. It fails
// only on a wrong shape; Validate judges the content.
func Parse(raw json.RawMessage) (*Declarations, error) { return parse(raw, policyDialect) }

// ParseBlueprint is Parse for a blueprint or an ARM template.
func ParseBlueprint(raw json.RawMessage) (*Declarations, error) { return parse(raw, blueprintDialect) }

func parse(raw json.RawMessage, dialect *dialect) (*Declarations, error) {
	members, ok := rawjson.Members(raw)
	if !ok && !rawjson.Absent(raw) {
		return nil, errors.New(`parameters must be an object such as {"name": {"type": "string"}}`)
	}
	d := &Declarations{byName: make(map[string]*Declaration, len(members))}
	for _, name := range slices.Sorted(maps.Keys(members)) {
		if other, taken := d.Lookup(name); taken {
			return nil, fmt.Errorf("the parameters %q and %q differ only in case; keep one", other.Name, name)
		}
		p, err := parseDeclaration(name, members[name], dialect)
		if err != nil {
			return nil, fmt.Errorf("parameter %q: %w", rawjson.Brief(name), err)
		}
		d.all = append(d.all, p)
		d.byName[strings.ToLower(name)] = p
	}
	return d, nil
}

func parseDeclaration(name string, raw json.RawMessage, dialect *dialect) (*Declaration, error) {
	var wire struct {
		Type                 string
		DefaultValue, Schema json.RawMessage
		AllowedValues        []json.RawMessage
		// Metadata is free-form, so a value of an odd type is ignored.
		Metadata struct{ DisplayName, Description, StrongType, AssignPermissions json.RawMessage }

		Nullable                                 bool
		MinValue, MaxValue, MinLength, MaxLength *int64
	}
	if err := json.Unmarshal(raw, &wire); err != nil {
		if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok && wrong.Field != "" {
			field := strings.ToLower(wrong.Field[:1]) + wrong.Field[1:]
			return nil, fmt.Errorf("%s cannot be a JSON %s", field, wrong.Value)
		}
		return nil, errors.New(`it must be an object such as {"type": "string"}`)
	}
	p := &Declaration{Name: name, AllowedValues: wire.AllowedValues, dialect: dialect}
	p.typeName, p.Type, _ = rawjson.Find(dialect.types, wire.Type)
	if !rawjson.Absent(wire.DefaultValue) {
		p.Default = wire.DefaultValue
	}
	if dialect.blueprint {
		p.Nullable = wire.Nullable
		p.MinValue, p.MaxValue, p.MinLength, p.MaxLength = wire.MinValue, wire.MaxValue, wire.MinLength, wire.MaxLength
	} else if !rawjson.Absent(wire.Schema) {
		p.Schema = wire.Schema
	}
	p.DisplayName, _ = rawjson.Text(wire.Metadata.DisplayName)
	p.Description, _ = rawjson.Text(wire.Metadata.Description)
	p.StrongType, _ = rawjson.Text(wire.Metadata.StrongType)
	p.AssignPermissions = strings.EqualFold(strings.Trim(string(wire.Metadata.AssignPermissions), `"`), "true")
	p.schema = sync.OnceValues(func() (*jsonschema.Schema, error) { return compileSchema(p.Schema) })
	p.allowed = sync.OnceValue(func() map[string]bool {
		keys := make(map[string]bool, len(p.AllowedValues))
		for _, v := range p.AllowedValues {
			keys[rawjson.Key(v)] = true
		}
		return keys
	})
	return p, nil
}

// Lookup finds a parameter without regard to case.
func (d *Declarations) Lookup(name string) (*Declaration, bool) {
	p, ok := d.byName[strings.ToLower(name)]
	return p, ok
}

// All returns the parameters in order of name.
func (d *Declarations) All() []*Declaration { return slices.Clone(d.all) }
