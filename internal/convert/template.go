package convert

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/tenantry/tenantry/internal/armid"
	"github.com/tenantry/tenantry/internal/params/expr"
	"github.com/tenantry/tenantry/internal/params/rawjson"
	"github.com/tenantry/tenantry/internal/textfile"
)

// maxCopies is ARM's limit for a loop.
const maxCopies = 800

// deployment works out an ARM template. Only here is text in brackets an
// expression and "[[" its escape: in any other file both belong to the policy.
type deployment struct {
	template, given *node
	evaluator       expr.Evaluator
	known           map[string]json.RawMessage // nil while being worked out
	loops           map[string]int
}

// template converts a template's resources. given holds its parameter file's values, if any.
func (c *converter) template(template, given *node) {
	d := &deployment{template: template, given: given, known: map[string]json.RawMessage{}, loops: map[string]int{}}
	d.evaluator.Funcs = expr.Funcs{
		"parameters": expr.OfText(d.parameter), "variables": expr.OfText(d.variable), "copyindex": expr.OfText(d.copyIndex),
		"concat": expr.Concat, "contains": expr.Contains, "empty": expr.Empty, "equals": expr.Equals, "json": expr.JSON, "length": length,
		"resourceid": resourceID(c.Scope.Container().String()), "subscriptionresourceid": resourceID(c.Scope.Container().String()),
		"tenantresourceid": resourceID(""),
	}
	for _, key := range given.keys() {
		if template.get("parameters").get(key) == nil {
			c.fault(given.members()[key], "%s has no such parameter", template.document.File)
		}
	}
	resources := template.clone().get("resources")
	if resources.elements() == nil {
		c.fault(resources, "it must be a list")
	}
	for _, resource := range resources.elements() {
		switch armType := resource.get("type").text(); {
		case strings.EqualFold(armType, string(armid.RegistrationAssignment)):
			continue // A delegation is the definition and its assignment.
		case strings.EqualFold(armType, string(armid.RegistrationDefinition)):
			resource.drop("name")
		}
		resource.drop("dependsOn", "comments")
		if err := d.evaluate(resource); err != nil {
			c.faults = append(c.faults, err)
		} else if condition := resource.take("condition"); condition != nil && condition.value == false {
			c.note(condition, "it is false, so the resource is left out")
		} else {
			c.resource(resource)
		}
	}
}

// evaluate replaces each expression in n by its value, and returns the first fault.
func (d *deployment) evaluate(n *node) error {
	if text, ok := n.value.(string); ok && strings.HasPrefix(text, "[") {
		var value expr.Value
		compiled, err := expr.Compile(n.json())
		if err == nil {
			value, err = d.evaluator.Eval(compiled)
		}
		if inner, located := errors.AsType[*textfile.Error](err); located {
			return inner
		} else if err != nil {
			return n.errorf("the template's expression cannot be worked out (%v); write its value, or start it with [[ if it is the policy's own", err)
		}
		n.value = n.parse(value.JSON).value
		return nil
	}
	children := n.elements()
	for _, key := range n.keys() {
		children = append(children, n.members()[key])
	}
	for _, child := range children {
		if err := d.evaluate(child); err != nil {
			return err
		}
	}
	return nil
}

func (d *deployment) valueOf(n *node) (json.RawMessage, error) {
	n = n.clone()
	err := d.evaluate(n)
	return n.json(), err
}

// once works out a parameter or variable at its first use.
func (d *deployment) once(what, name string, work func() (json.RawMessage, error)) (expr.Value, error) {
	key := what + strings.ToLower(name)
	value, started := d.known[key]
	if started && value == nil {
		return expr.Value{}, fmt.Errorf("the %s %s depends on itself", what, rawjson.Brief(name))
	}
	if !started {
		d.known[key] = nil
		var err error
		if value, err = work(); err != nil {
			delete(d.known, key)
			return expr.Value{}, err
		}
		d.known[key] = value
	}
	return expr.Value{JSON: value}, nil
}

func (d *deployment) parameter(name string) (expr.Value, error) {
	return d.once("parameter", name, func() (json.RawMessage, error) {
		declaration := d.template.get("parameters").get(name)
		switch {
		case declaration == nil:
			return nil, fmt.Errorf("the template has no parameter %s", rawjson.Brief(name))
		case d.given.get(name) != nil:
			return d.given.get(name).json(), nil
		case declaration.get("defaultValue") == nil:
			return nil, declaration.errorf("the parameter has no value; name the template's parameter file too, from the same folder")
		}
		return d.valueOf(declaration.get("defaultValue"))
	})
}

func (d *deployment) variable(name string) (expr.Value, error) {
	return d.once("variable", name, func() (json.RawMessage, error) {
		variables := d.template.get("variables")
		for _, loop := range variables.get("copy").elements() {
			if strings.EqualFold(loop.get("name").text(), name) {
				return d.loop(strings.ToLower(name), loop)
			}
		}
		if variables.get(name) == nil {
			return nil, fmt.Errorf("the template has no variable %s", rawjson.Brief(name))
		}
		return d.valueOf(variables.get(name))
	})
}

func (d *deployment) loop(name string, loop *node) (json.RawMessage, error) {
	counted, err := d.valueOf(cmp.Or(loop.get("count"), loop.with(nil)))
	if err != nil {
		return nil, err
	}
	count, err := strconv.Atoi(string(counted))
	if err != nil || count < 0 || count > maxCopies || loop.get("input") == nil {
		return nil, loop.errorf("a loop needs an input, and a count from 0 to %d", maxCopies)
	}
	defer delete(d.loops, name)
	copies, size := make([]json.RawMessage, count), 0
	for i := range copies {
		d.loops[name] = i
		if copies[i], err = d.valueOf(loop.get("input")); err != nil {
			return nil, err
		}
		if size += len(copies[i]); size > expr.MaxSize {
			return nil, loop.errorf("the loop comes to more than %d MiB", expr.MaxSize>>20)
		}
	}
	return rawjson.Encode(copies), nil
}

func (d *deployment) copyIndex(name string) (expr.Value, error) {
	i, ok := d.loops[strings.ToLower(name)]
	if !ok {
		return expr.Value{}, errors.New("it is used outside its loop")
	}
	return expr.Value{JSON: rawjson.Encode(i)}, nil
}

func length(args []expr.Value) (expr.Value, error) {
	if len(args) == 1 {
		if elements, ok := rawjson.Elements(args[0].JSON); ok {
			return expr.Value{JSON: rawjson.Encode(len(elements))}, nil
		}
	}
	return expr.Value{}, errors.New("it takes one array here")
}

func resourceID(scope string) expr.Func {
	return func(args []expr.Value) (expr.Value, error) {
		if len(args) != 2 {
			return expr.Value{}, errors.New("it takes a type and a name here")
		}
		armType, _ := rawjson.Text(args[0].JSON)
		name, _ := rawjson.Text(args[1].JSON)
		return expr.Value{JSON: rawjson.Encode(scope + "/providers/" + strings.Trim(armType, "/") + "/" + name)}, nil
	}
}
