package edge

import (
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/go-chi/chi/v5"

	"github.com/tenantry/tenantry/internal/governance"
)

type parameter struct {
	name, in string
	required bool
	schema   *schema
}

var (
	// listHeaders may come in several lines, which mean the same as one.
	listHeaders = []string{"Accept", "Prefer"}
	decimal     = regexp.MustCompile(`^-?\d{1,18}(\.\d{1,18})?$`)
	// lostPlus is a time whose offset's plus sign was not escaped, and so became a space.
	lostPlus = regexp.MustCompile(`(:\d\d(?:\.\d+)?) (\d\d:?\d\d)$`)
)

// readParameters checks the path, query and headers, and puts them back in
// normal form for the generated code to read.
func (c *call) readParameters(r *http.Request) *governance.Problem {
	var faults governance.Faults
	query, err := url.ParseQuery(r.URL.RawQuery)
	if err != nil {
		faults.Add("", "InvalidQuery", "The query cannot be read: %s. Percent-encode its values.", clip(err.Error()))
	}
	c.path, c.query = c.operation.path, url.Values{}
	for _, p := range c.operation.parameters {
		switch p.in {
		case "query":
			if values := p.check(query[p.name], &faults); len(values) > 0 {
				c.query[p.name] = values
			}
			delete(query, p.name)
		case "header":
			p.readHeader(r.Header, &faults)
		case "path":
			c.path = strings.Replace(c.path, "{"+p.name+"}", url.PathEscape(p.readPath(r, &faults)), 1)
		}
	}
	if len(query) > 0 {
		faults = append(c.operation.unknownParameters(query), faults...)
	}
	r.URL.RawQuery = c.query.Encode()
	return malformedIfAny(faults)
}

func (op *operation) unknownParameters(query url.Values) (faults governance.Faults) {
	var known []string
	for _, p := range op.parameters {
		if p.in == "query" {
			known = append(known, p.name)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(query)) {
		faults.Add("", "UnknownParameter", "There is no query parameter %s here. %s.", quote(name), suggest(name, known))
	}
	return faults
}

func (p parameter) readHeader(header http.Header, faults *governance.Faults) {
	name := http.CanonicalHeaderKey(p.name)
	values := header[name]
	if slices.Contains(listHeaders, name) {
		list := strings.Join(values, ", ")
		if values = []string{list}; list == "" {
			values = nil
		}
	}
	if header[name] = p.check(values, faults); len(header[name]) == 0 {
		delete(header, name)
	}
}

// readPath returns the normal value, unescaped.
func (p parameter) readPath(r *http.Request, faults *governance.Faults) string {
	params := &chi.RouteContext(r.Context()).URLParams
	slot := &params.Values[slices.Index(params.Keys, p.name)]
	// The router's values are escaped exactly when the URL has a raw path.
	escaped, value := r.URL.RawPath != "", *slot
	if escaped {
		value, _ = url.PathUnescape(value) // The server has parsed this URL.
	}
	value = strings.Join(p.check([]string{strings.TrimSpace(value)}, faults), "")
	if *slot = value; escaped {
		*slot = url.PathEscape(value)
	}
	return value
}

// check returns the parameter's values in normal form, or none if they have faults.
func (p parameter) check(values []string, faults *governance.Faults) []string {
	before := len(*faults)
	refuse := func(code, predicate string) {
		faults.Add("", code, "The %s parameter %q %s.", p.in, p.name, predicate)
	}
	s, isList := p.schema.shape, p.schema.shape.is("array")
	switch {
	case len(values) == 0:
		if p.required {
			refuse("MissingParameter", "is required")
		}
		return nil
	case isList:
		s = s.inner
	case len(values) > 1:
		refuse("RepeatedParameter", "is given more than once. Give one value")
		return nil
	}
	typed, normal := make([]any, len(values)), make([]string, len(values))
	for i, text := range values {
		typed[i] = s.fromText(text)
		normal[i] = fmt.Sprint(typed[i])
		switch {
		case strings.TrimSpace(text) == "":
			refuse("EmptyParameter", "is empty. Give it a value")
		case !utf8.ValidString(text) || strings.ContainsRune(text, 0):
			refuse("InvalidCharacter", "must be UTF-8 text without the character U+0000")
		case !p.required && s.passesForAbsent(typed[i]):
			refuse("InvalidFormat", errZeroGUID.Error())
		}
		if len(*faults) > before {
			return nil
		}
	}
	value := typed[0]
	if isList {
		value = typed
	}
	for _, v := range violations(p.schema.rules.Validate(value)) {
		refuse(v.code, v.predicate)
		normal = nil
	}
	return normal
}

// fromText returns the JSON value that a parameter's text stands for.
func (s *shape) fromText(text string) any {
	trimmed := strings.TrimSpace(text)
	switch {
	case s.is("boolean") && strings.EqualFold(trimmed, "true"):
		return true
	case s.is("boolean") && strings.EqualFold(trimmed, "false"):
		return false
	case (s.is("integer") || s.is("number")) && decimal.MatchString(trimmed):
		return s.normalNumber(trimmed)
	case s.format == timeFormat:
		return s.normalText(lostPlus.ReplaceAllString(trimmed, "$1+$2"))
	default:
		return s.normalText(text)
	}
}
