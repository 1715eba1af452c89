package blueprint

import (
	"regexp"
	"strings"

	"github.com/tenantry/tenantry/internal/params"
	"github.com/tenantry/tenantry/internal/params/expr"
	"github.com/tenantry/tenantry/internal/params/rawjson"
)

// A suspect is a plain parameter that is named like a secret, or is passed on to one.
// No value that the file gives it is kept.

// secretName leaves out keys that are no secret, such as a tag's key or a public one.
var secretName = regexp.MustCompile(`(?i)(password(orkey)?|passwd|pwd|passphrase|secret(.?value)?|connection.?string|(sas|access|auth|api|bearer).?token|` +
	`(access|account|api|auth|encryption|function|licen[cs]e|master|primary|private|secondary|secret|shared|storage|subscription|workspace).?key)\d*$`)

func suspectKey(l layer, name string) string { return l.pointer + "|" + strings.ToLower(name) }

// isSuspect passes over a parameter with allowed values, which is a choice such as usePassword.
func (s *scrubber) isSuspect(l layer, name string) bool {
	declaration := l.body.object("parameters").object(name)
	if choices, _ := declaration.get("allowedValues").([]any); len(choices) > 0 {
		return false
	}
	switch strings.ToLower(declaration.text("type")) {
	case "string":
		return secretName.MatchString(name) || s.feedsSuspect[suspectKey(l, name)]
	case "object":
		return holdsSecret(name, declaration.get("defaultValue"))
	default:
		return false
	}
}

// holdsSecret reports whether text is written out under a secret's name, at any depth.
func holdsSecret(name string, value any) bool {
	for key, member := range asObject(value) {
		if holdsSecret(key, member) {
			return true
		}
	}
	return secretName.MatchString(name) && isWrittenOut(value)
}

func isWrittenOut(value any) bool {
	text, _ := value.(string)
	return text != "" && !expr.Is(text)
}

// templateSuspects makes secure each suspect of a template for which the file has a value.
func (s *scrubber) templateSuspects(outer, inner layer, passed object) {
	variables := inner.body.object("variables")
	for _, name := range sortedKeys(variables) {
		if isWrittenOut(variables[name]) && secretName.MatchString(name) {
			s.variable(inner, name)
		}
	}
	declared := inner.body.object("parameters")
	for _, name := range sortedKeys(declared) {
		value, _ := rawjson.Decode(params.Unwrap(rawjson.Encode(passed.get(name))))
		fallback := asObject(declared[name]).get("defaultValue")
		suspect := s.isSuspect(inner, name)
		inFile := isWrittenOut(value) || isWrittenOut(fallback) || asObject(fallback) != nil
		if suspect && inFile || holdsSecret("", value) {
			s.promote(inner, name)
		} else if template, err := expr.Compile(rawjson.Encode(value)); suspect && err == nil {
			if call, _ := template.Whole(); call.Name == "parameters" {
				s.feedsSuspect[suspectKey(outer, call.Subject)] = true
			}
		}
	}
}

// blueprintSuspects drops the defaults of the blueprint's own suspects. Their types stay,
// since a name proves nothing, and a policy or a concat cannot take a secure value.
func (s *scrubber) blueprintSuspects(top layer) {
	declared := top.body.object("parameters")
	for _, name := range sortedKeys(declared) {
		if !s.isSuspect(top, name) {
			continue
		}
		if fallback := asObject(declared[name]).get("defaultValue"); !isBlank(fallback) {
			s.dropDefault(top, name)
		}
		s.notes.add(parameterPointer(name)+"/type", CodeSecretSuspected,
			"%s is not secure, so the values that assignments give it are stored and shown; if it is a secret, make it a secureString or a secureObject", name)
	}
}
