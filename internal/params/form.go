package params

import (
	"encoding/json"
	"net/url"

	"github.com/tenantry/tenantry/internal/params/rawjson"
)

type keywords map[string]any

var schemaTypes = map[Type]string{
	String: "string", Array: "array", Object: "object", Boolean: "boolean", Integer: "integer",
	Float: "number", DateTime: "string", SecureString: "object", SecureObject: "object",
}

// JSONSchema describes the bare values in JSON Schema 2020-12, from which a
// portal can draw a form. It adds the keywords x-strongType, for a picker, and
// x-defaultExpression, for a default that is worked out on assignment.
func (d *Declarations) JSONSchema() json.RawMessage {
	properties, required := keywords{}, []string{}
	for _, p := range d.all {
		properties[p.Name] = p.field()
		if p.Required() {
			required = append(required, p.Name)
		}
	}
	schema := closedObject(properties, required...)
	schema["$schema"] = "https://json-schema.org/draft/2020-12/schema"
	return rawjson.Encode(schema)
}

func closedObject(properties keywords, required ...string) keywords {
	return keywords{"type": "object", "properties": properties, "required": required, "additionalProperties": false}
}

func (p *Declaration) field() keywords {
	field := keywords{}
	if p.Type.Secure() {
		field = closedObject(keywords{"reference": closedObject(keywords{
			"keyVault":      closedObject(keywords{"id": keywords{"type": "string", "title": "Key vault resource id"}}, "id"),
			"secretName":    keywords{"type": "string", "pattern": secretNamePattern},
			"secretVersion": keywords{"type": "string", "pattern": secretVersionPattern},
		}, "keyVault", "secretName")}, "reference")
	} else {
		p.addConstraints(field)
		p.addDefault(field)
	}
	for keyword, text := range map[string]string{
		"type": schemaTypes[p.Type], "title": p.DisplayName, "description": p.Description, "x-strongType": p.StrongType,
	} {
		if text != "" {
			field[keyword] = text
		}
	}
	return field
}

func (p *Declaration) addConstraints(field keywords) {
	if _, ok := p.usableSchema(); ok {
		// As a resource of its own, the schema keeps its draft and its references.
		field["$schema"] = "https://json-schema.org/draft/2019-09/schema"
		own, _ := rawjson.Members(p.Schema)
		for keyword, value := range own {
			field[keyword] = value
		}
		field["$id"] = "urn:tenantry:parameter:" + url.PathEscape(p.Name)
	}
	if p.Type == DateTime {
		field["format"] = "date-time"
	}
	switch {
	case len(p.AllowedValues) == 0:
	case p.Type == Array && rawjson.KindOf(p.AllowedValues[0]) != rawjson.Array:
		field["items"] = keywords{"enum": p.AllowedValues}
	default:
		field["enum"] = p.AllowedValues
	}
	for keyword, bound := range map[Type]map[string]*int64{
		Integer: {"minimum": p.MinValue, "maximum": p.MaxValue},
		String:  {"minLength": p.MinLength, "maxLength": p.MaxLength},
		Array:   {"minItems": p.MinLength, "maxItems": p.MaxLength},
	}[p.Type] {
		if bound != nil {
			field[keyword] = *bound
		}
	}
}

// addDefault leaves out a default that a form could not send back.
func (p *Declaration) addDefault(field keywords) {
	if p.Default == nil {
		return
	}
	switch value, err := p.fixedDefault(); {
	case err != nil:
	case value == nil:
		field["x-defaultExpression"] = p.Default
	case p.Check(value) == nil:
		field["default"] = value
	}
}
