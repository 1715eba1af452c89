package blueprint

import (
	"regexp"
	"unicode/utf8"
)

// namePattern counts apart from its expression, because a repeat such as \pL{0,127}
// compiles to one copy of the Unicode tables for each place: megabytes.
type namePattern struct {
	shape   *regexp.Regexp
	longest int
}

func (p namePattern) allows(name string) bool {
	return utf8.RuneCountInString(name) <= p.longest && p.shape.MatchString(name)
}
