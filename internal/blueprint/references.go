package blueprint

import (
	"encoding/json"
	"strings"

	"github.com/tenantry/tenantry/internal/params"
	"github.com/tenantry/tenantry/internal/params/expr"
	"github.com/tenantry/tenantry/internal/params/rawjson"
)

// site is where an expression stands, which decides what it may refer to.
type site struct {
	pointer  string
	artifact *unit // nil in the definition itself
	secure   bool  // it is the value of a template's secure parameter
}

// expression compiles a value and checks what it refers to. It returns nil for
// a faulty one, so that no later check repeats the fault.
func (c *compiler) expression(at site, raw json.RawMessage) *expr.Template {
	if c.full() {
		return nil
	}
	template, err := expr.Compile(raw)
	if err != nil {
		c.add(at.pointer, CodeInvalidExpression, "%v", err)
		return nil
	}
	_, whole := template.Whole()
	calls, before := template.Calls(), len(c.faults)
	at.secure = at.secure && whole && len(calls) == 1
	for _, call := range calls {
		if c.checkCall(at, call); len(c.faults) > before {
			return nil
		}
	}
	return template
}

func (c *compiler) checkCall(at site, call expr.Call) {
	switch call.Name {
	case "concat":
		return
	case "subscription", "resourcegroup":
		if call.Args > 0 {
			c.add(at.pointer, CodeInvalidExpression, "subscription() and resourceGroup() take no argument")
			return
		}
	case "parameters", "resourcegroups", "artifacts":
		// A computed name would hide a dependency, or a secret.
		if call.Args != 1 || call.Subject == "" {
			c.add(at.pointer, CodeInvalidExpression, "parameters, resourceGroups and artifacts each take one name, written out in quotes")
			return
		}
	default:
		c.add(at.pointer, CodeInvalidExpression, "blueprints have no function %s, only parameters, concat, artifacts, resourceGroup, "+
			"resourceGroups and subscription; to pass the text on as it is, start it with [[", rawjson.Brief(call.Name))
		return
	}
	switch call.Name {
	case "parameters":
		c.checkParameterCall(at, call)
	case "artifacts":
		c.checkArtifactsCall(at, call)
	case "subscription":
		c.checkProperty(at, call.Path, "property of subscription()", Target{}.asObject())
	case "resourcegroups":
		if group := c.find(c.groups, "resource group", call.Subject, at.pointer); group != nil {
			c.reads[at.pointer] = append(c.reads[at.pointer], group.pointer+"/name", group.pointer+"/location")
			c.checkProperty(at, call.Path, "property of a resource group", groupProperties)
		}
	case "resourcegroup":
		if at.artifact == nil || at.artifact.properties.ResourceGroup == "" {
			c.add(at.pointer, CodeInvalidExpression, "resourceGroup() works only in an artifact that has a resourceGroup; use resourceGroups('placeholder')")
			return
		}
		c.checkProperty(at, call.Path, "property of a resource group", groupProperties)
	}
}

var groupProperties = object{"name": nil, "location": nil}

func (c *compiler) checkProperty(at site, path []string, what string, properties object) bool {
	if len(path) == 0 {
		return false
	}
	_, _, ok := rawjson.Find(properties, path[0])
	if !ok {
		c.unknown(at.pointer, what, path[0], sortedKeys(properties))
	}
	return ok
}

func (c *compiler) checkParameterCall(at site, call expr.Call) {
	p, ok := c.parameters.Lookup(call.Subject)
	switch {
	case !ok:
		c.add(at.pointer, CodeUnknownReference, "%s", c.parameters.Unknown(call.Subject).Detail)
	case p.Type.Secure() && !at.secure:
		c.add(at.pointer, CodeSecretExposed, "%s is secure, so it can only be passed whole to a template's securestring or secureObject parameter", p.Name)
	case call.PassedTo == "concat" && len(call.Path) == 0 && p.Type != params.String && p.Type != "":
		c.add(at.pointer, CodeInvalidExpression, "a blueprint's concat joins only strings, and %s is of type %s", p.Name, p.TypeName())
	default:
		c.reads[at.pointer] = append(c.reads[at.pointer], defaultPointer(p.Name))
	}
}

func (c *compiler) checkArtifactsCall(at site, call expr.Call) {
	if at.artifact == nil {
		c.add(at.pointer, CodeInvalidExpression, "artifacts() works only in an artifact, since this value must be known before anything is deployed")
		return
	}
	source := c.find(c.artifacts, "artifact", call.Subject, at.pointer)
	if source == nil {
		return
	}
	at.artifact.after = append(at.artifact.after, source)
	if c.checkProperty(at, call.Path, "property of an artifact", object{"outputs": nil}) &&
		c.checkProperty(at, call.Path[1:], "output of "+source.name+" named", source.outputs) &&
		isSecure(source.outputs.object(call.Path[1])) {
		c.add(at.pointer, CodeSecretExposed, "the output %s is secure, so it cannot be read; put the secret in a key vault and refer to that", call.Path[1])
	}
}

// checkFlow reports a parameter that is passed whole to one of another type.
func (c *compiler) checkFlow(pointer string, template *expr.Template, to *params.Declaration) {
	call, whole := template.Whole()
	if !whole || call.Name != "parameters" || to == nil || to.Type == "" {
		return
	}
	if from, ok := c.parameters.Lookup(call.Subject); ok && from.Type != "" && from.Type != to.Type {
		c.add(pointer, params.CodeWrongType, "%s is of type %s, but it is given %s, of type %s", to.Name, to.TypeName(), from.Name, from.TypeName())
	}
}

// checkValueCycles reports defaults, names and locations that need themselves.
func (c *compiler) checkValueCycles() {
	for _, cycle := range cycles(sortedKeys(c.reads), func(pointer string) []string { return c.reads[pointer] }) {
		c.add(cycle[0], CodeCycle, "the value is worked out from itself: %s", strings.Join(cycle, " → "))
	}
}
