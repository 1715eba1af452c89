package blueprint

import (
	"regexp"
	"slices"
	"strings"

	"github.com/tenantry/tenantry/internal/params"
	"github.com/tenantry/tenantry/internal/params/expr"
	"github.com/tenantry/tenantry/internal/params/rawjson"
)

// A secret is whatever reaches a secure parameter, however deep in nested
// templates. Working outwards from each one, the scrubber
//   - drops its default and allowed values,
//   - makes a plain parameter that feeds it secure too, and
//   - puts a new secure parameter in the place of a value written into the file,
//
// so that every secret ends up as a Key Vault reference that the assignment gives.
type scrubber struct {
	notes   faults
	edits   int
	visited map[string]bool // variables, by pointer
	// feedsSuspect has, by suspectKey, the parameters that are passed on to one that is named like a secret.
	feedsSuspect map[string]bool
}

// layer is the blueprint or a template: something that declares parameters and
// passes values on to the templates within it.
type layer struct {
	body    object
	pointer string
	// byARM is set for a template, whose expressions Tenantry never evaluates.
	byARM bool
}

// removeSecrets returns the faults that keep it from telling what is secret.
func (def *Definition) removeSecrets() faults {
	var malformed faults
	if _, err := params.ParseBlueprint(def.Properties.Parameters); err != nil {
		malformed.add(parametersPointer, CodeMalformed, "%v", err)
		return malformed
	}
	s := scrubber{visited: map[string]bool{}, feedsSuspect: map[string]bool{}}
	top := layer{body: object{"parameters": map[string]any(decodeObject(def.Properties.Parameters))}, pointer: "/properties"}
	for _, name := range sortedKeys(def.Artifacts) {
		artifact := def.Artifacts[name]
		p, pointer := &artifact.Properties, artifactPointer(name)+"/properties"
		if p.Template == nil {
			continue
		}
		deployment := decodeObject(rawjson.Encode(map[string]any{"template": p.Template, "parameters": p.Parameters}))
		before := s.edits
		if s.deployment(top, deployment, name, pointer, &malformed); s.edits > before {
			p.Template = rawjson.Encode(deployment["template"])
			p.Parameters, _ = rawjson.Members(rawjson.Encode(deployment["parameters"]))
			def.Artifacts[name] = artifact
		}
	}
	s.declarations(top)
	s.blueprintSuspects(top)
	if s.edits > 0 {
		def.Properties.Parameters = rawjson.Encode(top.body["parameters"])
	}
	def.Notes = s.notes
	return malformed
}

func (s *scrubber) note(pointer, format string, args ...any) {
	s.edits++
	s.notes.add(pointer, CodeSecretDropped, format, args...)
}

// deployment scrubs an inline template and the values that outer passes to it.
func (s *scrubber) deployment(outer layer, deployment object, name, pointer string, malformed *faults) {
	inner := layer{deployment.object("template"), pointer + "/template", true}
	if inner.body == nil {
		malformed.add(inner.pointer, CodeMalformed, "it must be an ARM template, as an object")
		return
	}
	if inner.tooLarge() {
		malformed.add(inner.pointer, CodeTooLarge, "it has more than %d parameters or variables", MaxParameters)
		return
	}
	eachResource(inner.body, inner.pointer, func(resource object, at string) {
		if properties := resource.object("properties"); properties.object("template") != nil && strings.EqualFold(resource.text("type"), deploymentType) {
			s.deployment(inner, properties, "nested", at+"/properties", malformed)
		}
	})
	if _, err := params.ParseBlueprint(rawjson.Encode(inner.body.get("parameters"))); err != nil {
		malformed.add(inner.pointer+"/parameters", CodeMalformed, "%v", err)
		return
	}
	s.templateSuspects(outer, inner, deployment.object("parameters"))
	declared := inner.body.object("parameters")
	unset := s.declarations(inner)
	for _, parameter := range sortedKeys(declared) {
		declaration := asObject(declared[parameter])
		if !isSecure(declaration) {
			continue
		}
		passed := deployment.object("parameters").get(parameter)
		if passed == nil && !unset[parameter] || passed != nil && s.admit(outer, passed) {
			continue
		}
		if outer.tooLarge() || deployment.text("parameters") != "" || deployment.get("parametersLink") != nil {
			malformed.add(inner.pointer+rawjson.Pointer("parameters", parameter), CodeSecretExposed,
				"%s is secure, and a value written into the file cannot be kept; remove it, and pass a secure parameter", parameter)
			return
		}
		replacement := outer.declare(name+"_"+parameter, declaration.text("type"))
		deployment.ensure("parameters").set(parameter, map[string]any{"value": readParameter(replacement)})
		s.note(pointer+rawjson.Pointer("parameters", parameter),
			"%s is secure, so its value is not kept; it now comes from the new secure parameter %s", parameter, replacement)
	}
}

func (l layer) tooLarge() bool {
	return max(len(l.body.object("parameters")), len(l.body.object("variables"))) > MaxParameters
}

func readParameter(name string) string {
	return "[parameters('" + strings.ReplaceAll(name, "'", "''") + "')]"
}

// declare adds a secure parameter under a name not yet taken.
func (l layer) declare(name, secureType string) string {
	declared := l.body.ensure("parameters")
	for declared.get(name) != nil {
		name += "_"
	}
	declared[name] = map[string]any{"type": secureType, "metadata": map[string]any{"description": addedDescription}}
	return name
}

// admit reports whether what outer passes to a secure parameter can stay, after
// making secure whatever it is drawn from.
func (s *scrubber) admit(outer layer, passed any) bool {
	raw := rawjson.Encode(passed)
	if text, ok := passed.(string); ok && expr.Is(text) {
		return true // ARM works out the whole wrapper, as Bicep's conditions do
	}
	if params.IsReference(raw) {
		return asObject(passed).object("reference") != nil
	}
	value := asObject(passed).get("value")
	if asObject(passed) == nil {
		value = passed
	}
	if isBlank(value) {
		return true
	}
	template, err := expr.Compile(rawjson.Encode(value))
	if err != nil {
		return false
	}
	call, whole := template.Whole()
	switch {
	case whole && call.Name == "parameters":
		s.promote(outer, call.Subject)
		return true
	case whole && call.Name == "variables" && outer.byARM:
		s.variable(outer, call.Subject)
		return true
	case outer.byARM:
		// Such as listKeys(...): the secret is worked out in Azure, and never seen here.
		_, isText := value.(string)
		stays := isText && len(template.Calls()) > 0 || onlyExpressions(value)
		if stays {
			s.ingredients(outer, template)
		}
		return stays
	}
	s.dropDefaults(outer, template)
	return false
}

// makesSecret matches the functions by which ARM fetches or generates a value.
var makesSecret = regexp.MustCompile(`^(list\w*|reference|newguid|guid|uniquestring)$`)

// ingredients makes secure what a template builds a secret from. If ARM or a secure
// parameter supplies a part, that is the secret, and the rest is such as a server's name.
func (s *scrubber) ingredients(l layer, secret *expr.Template) {
	calls := secret.Calls()
	if slices.ContainsFunc(calls, func(call expr.Call) bool {
		return makesSecret.MatchString(call.Name) || call.Name == "parameters" && isSecure(l.body.object("parameters").object(call.Subject))
	}) {
		return
	}
	for _, call := range calls {
		switch call.Name {
		case "parameters":
			s.promote(l, call.Subject)
		case "variables":
			s.variable(l, call.Subject)
		}
	}
}

func isBlank(value any) bool {
	return slices.Contains([]string{`""`, "{}", "null"}, string(rawjson.Encode(value)))
}

func onlyExpressions(value any) bool {
	if text, ok := value.(string); ok {
		return expr.Is(text)
	}
	for _, member := range asObject(value) {
		if !onlyExpressions(member) {
			return false
		}
	}
	return asObject(value) != nil
}

// promote makes a plain parameter secure.
func (s *scrubber) promote(l layer, name string) {
	declaration := l.body.object("parameters").object(name)
	secureType, ok := map[string]string{"string": "secureString", "object": "secureObject"}[strings.ToLower(declaration.text("type"))]
	if ok {
		declaration.set("type", secureType)
		s.note(l.pointer+rawjson.Pointer("parameters", name), "%s holds a secret, so its type is now %s", name, secureType)
	}
}

// variable scrubs a template's variable that feeds a secure parameter.
func (s *scrubber) variable(l layer, name string) {
	variables := l.body.object("variables")
	spelled, value, ok := rawjson.Find(variables, name)
	pointer := l.pointer + rawjson.Pointer("variables", spelled)
	if !ok || s.visited[pointer] {
		return
	}
	s.visited[pointer] = true
	if !s.admit(l, map[string]any{"value": value}) {
		secureType := "secureString"
		if asObject(value) != nil {
			secureType = "secureObject"
		}
		replacement := l.declare(spelled, secureType)
		variables[spelled] = readParameter(replacement)
		s.note(pointer, "%s holds a secret, so its value is not kept; it now comes from the new secure parameter %s", spelled, replacement)
	}
}

// dropDefaults drops the defaults of the parameters that a secret was built from.
func (s *scrubber) dropDefaults(l layer, secret *expr.Template) {
	for _, call := range secret.Calls() {
		if call.Name == "parameters" {
			s.dropDefault(l, call.Subject)
		}
	}
}

func (s *scrubber) dropDefault(l layer, name string) {
	declaration := l.body.object("parameters").object(name)
	dropped := declaration.get("defaultValue")
	if dropped == nil {
		return
	}
	declaration.remove("defaultValue")
	s.note(l.pointer+rawjson.Pointer("parameters", name, "defaultValue"), "the default of %s is a secret or part of one, so it is not kept", name)
	if template, err := expr.Compile(rawjson.Encode(dropped)); err == nil {
		// A template's default often mixes in what is no secret, such as a location.
		if call, _ := template.Whole(); !l.byARM || call.Name == "parameters" {
			s.dropDefaults(l, template)
		}
	}
}

// generated matches a default that has no text of its own, such as [newGuid()].
var generated = regexp.MustCompile(`^\[[A-Za-z(),. ]+\(\)[A-Za-z(),. ]*\]$`)

// declarations scrubs a layer's secure parameters, and returns those that need
// a value because of the scrubbing: they lost their default, or were added.
func (s *scrubber) declarations(l layer) (unset map[string]bool) {
	declared, unset := l.body.object("parameters"), map[string]bool{}
	for _, name := range sortedKeys(declared) {
		declaration := asObject(declared[name])
		if !isSecure(declaration) {
			continue
		}
		if allowed, _ := declaration.get("allowedValues").([]any); len(allowed) > 0 {
			declaration.remove("allowedValues")
			s.note(l.pointer+rawjson.Pointer("parameters", name, "allowedValues"), "%s is secure, so its allowed values are not kept", name)
		}
		// A blueprint keeps not even a reference, whose vault is in one tenant only.
		value := declaration.get("defaultValue")
		harmless := l.byARM && (isBlank(value) || generated.MatchString(declaration.text("defaultValue")))
		if value != nil && !harmless {
			s.dropDefault(l, name)
			unset[name] = true
		}
		unset[name] = unset[name] || declaration.object("metadata").text("description") == addedDescription
	}
	return unset
}

// addedDescription describes, and so marks, the parameters that the scrubber adds.
const addedDescription = "A secret, given as a Key Vault reference."
