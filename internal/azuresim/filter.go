package azuresim

import (
	"cmp"
	"regexp"
	"strings"
)

// filter is a $filter whose terms are joined by "and". It maps each term's
// field or function, in lower case, to its argument.
type filter map[string]string

var filterTerm = regexp.MustCompile(`(?i)^\s*(\w+)(?:\((?:'([^']*)')?\)|\s+eq\s+(?:'((?:[^']|'')*)'|(\w+)))\s*(?:and\s|$)`)

// filter reads the call's $filter, which may use only the given terms.
func (c *call) filter(terms ...string) (filter, *reply) {
	parsed := filter{}
	for rest := c.query.Get("$filter"); rest != ""; {
		match := filterTerm.FindStringSubmatch(rest)
		if match == nil || !containsFold(terms, match[1]) {
			return nil, invalid("UnsupportedQuery", "The filter '%s' is not supported. It may use: %s.", c.query.Get("$filter"), strings.Join(terms, ", "))
		}
		parsed[strings.ToLower(match[1])] = match[2] + strings.ReplaceAll(match[3], "''", "'") + match[4]
		rest = rest[len(match[0]):]
	}
	return parsed, nil
}

func (f filter) has(term string) bool {
	_, ok := f[strings.ToLower(term)]
	return ok
}

// allows reports whether a term is absent or asks for this value.
func (f filter) allows(term, value string) bool {
	wanted, ok := f[strings.ToLower(term)]
	return !ok || strings.EqualFold(wanted, value)
}

// around lists a type as assignments are listed: at and above the call's scope,
// and under it too unless the filter says otherwise.
func (c *call) around(armType string, f filter) []*object {
	if f.has("atExactScope") {
		return c.atScope(armType)
	}
	wanted := selection{armType, strings.ToLower(cmp.Or(f["principalid"], f["assignedto"]))}
	found := c.at.above(wanted, c.scopeKey())
	if !f.has("atScope") {
		found = append(found, c.world.below(c.at, wanted, c.scopeKey())...)
	}
	return found
}

// atScope lists a type at exactly the call's scope.
func (c *call) atScope(armType string) []*object {
	var found []*object
	for o := range c.at.shelf().allSeen(selection{armType: armType}) {
		if strings.EqualFold(o.scope, c.scope) {
			found = append(found, o)
		}
	}
	return found
}
