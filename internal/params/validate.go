package params

import (
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/tenantry/tenantry/internal/params/expr"
)

// Validate judges the declarations themselves: each type is known, and each
// default, allowed value and schema fits. It is for what callers write, since
// some of Azure's built-ins would fail.
func (d *Declarations) Validate() []Fault {
	var faults []Fault
	for _, p := range d.all {
		p.validate(func(field string, fault *Fault) {
			if fault != nil {
				fault.Field = field
				faults = append(faults, *fault)
			}
		})
	}
	return faults
}

func (p *Declaration) validate(report func(field string, fault *Fault)) {
	invalid := func(field, format string, args ...any) {
		report(field, p.fault(CodeInvalidDeclaration, format, args...))
	}
	if p.Type == "" {
		invalid("/type", "needs one of the types %s", strings.Join(slices.Sorted(maps.Keys(p.dialect.types)), ", "))
		return
	}
	if p.MinValue != nil && p.MaxValue != nil && *p.MinValue > *p.MaxValue {
		invalid("/minValue", "has a minValue above its maxValue")
	}
	if p.MinLength != nil && p.MaxLength != nil && *p.MinLength > *p.MaxLength {
		invalid("/minLength", "has a minLength above its maxLength")
	}
	if p.Schema != nil {
		if p.Type != Object {
			invalid("/schema", "has a schema, which only the type Object takes")
		} else if _, err := p.schema(); err != nil && !errors.Is(err, errBeyondUs) {
			invalid("/schema", "has an invalid schema: %v", err)
		}
	}
	switch {
	case p.Type.Secure() && len(p.AllowedValues) > 0:
		invalid("/allowedValues", "is secure, so it cannot list its values; remove allowedValues")
	case p.Type != Array:
		for i, allowed := range p.AllowedValues {
			fault := p.checkType(allowed)
			if fault == nil {
				fault = p.checkSchema(allowed)
			}
			report("/allowedValues/"+strconv.Itoa(i), fault)
		}
	}
	if p.Default == nil {
		return
	}
	if value, err := p.fixedDefault(); err != nil {
		report("/defaultValue", p.fault(CodeInvalidExpression, "has a default that cannot be read: %v", err))
	} else if value != nil {
		report("/defaultValue", p.Check(value))
	}
}

// fixedDefault returns the default, or nil if it depends on the assignment.
func (p *Declaration) fixedDefault() (json.RawMessage, error) {
	if !p.dialect.blueprint {
		return p.Default, nil
	}
	template, err := expr.Compile(p.Default)
	if err != nil || len(template.Calls()) > 0 {
		return nil, err
	}
	value, err := new(expr.Evaluator).Eval(template)
	return value.JSON, err
}
