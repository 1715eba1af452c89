package cli

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// fewNames is how many requests or customers a list names without --verbose.
const fewNames = 10

// subject is the requests or targets that something is said of.
type subject struct {
	// key keeps one subject from being counted twice.
	key   string
	noun  string
	count int
	names []string
}

func requestSubject(position int, name string) subject {
	return subject{key: fmt.Sprint(position), noun: "request", count: 1, names: []string{name}}
}

func (w subject) describe(most int) string { return count(w.count, w.noun) + ": " + w.named(most) }

func (w subject) named(most int) string {
	if more := len(w.names) - most; more > 0 {
		return fmt.Sprintf("%s, and %d more", strings.Join(w.names[:most], ", "), more)
	}
	return strings.Join(w.names, ", ")
}

// finding is an error or a warning about one subject.
type finding struct {
	// text is all of it. The gist leaves out where it was found.
	text, gist, code string
	who              subject
}

func (f *finding) Error() string { return f.text }

// cause is findings that say the same. The first stands for the rest.
type cause []finding

func (c cause) text() string { return c[0].text }

// varies reports whether the first finding and a list of subjects leave something out: other words, or a second field of one subject.
func (c cause) varies() bool {
	texts := map[string]string{}
	return slices.ContainsFunc(c, func(f finding) bool {
		texts[f.who.key] = cmp.Or(texts[f.who.key], f.text)
		return f.gist != c[0].gist || f.text != texts[f.who.key]
	})
}

func (c cause) who() subject {
	all := subject{noun: c[0].who.noun}
	counted, named := map[string]bool{}, map[string]bool{}
	for _, f := range c {
		if !counted[f.who.key] {
			counted[f.who.key], all.count = true, all.count+f.who.count
		}
		for _, name := range f.who.names {
			if !named[name] {
				named[name], all.names = true, append(all.names, name)
			}
		}
	}
	return all
}

// causes collects findings, to report each cause once.
type causes []finding

func (all *causes) addTexts(who subject, texts ...string) {
	for _, text := range texts {
		*all = append(*all, finding{text: text, gist: text, who: who})
	}
}

// folded joins the findings that differ only in whom they are about.
func (all causes) folded() []cause {
	return all.groupBy(func(f finding) string {
		// With no subject, nothing would say that there were others.
		if f.who.count == 0 {
			return f.gist
		}
		return f.code + withoutOwnIDs(f.gist)
	})
}

// exact joins only the findings that have the same words.
func (all causes) exact() []cause {
	return all.groupBy(func(f finding) string { return f.text })
}

func (all causes) groupBy(key func(finding) string) (groups []cause) {
	positions := map[string]int{}
	for _, f := range all {
		k := key(f)
		if _, seen := positions[k]; !seen {
			positions[k], groups = len(groups), append(groups, nil)
		}
		groups[positions[k]] = append(groups[positions[k]], f)
	}
	return groups
}

var (
	// A quoted value, a role and a definition are part of the cause. Any other GUID is a tenant's, a subscription's or a principal's.
	guidInText = regexp.MustCompile(`"[^"]*"?|(?:Definitions/|role )?[[:xdigit:]]{8}(?:-[[:xdigit:]]{4}){3}-[[:xdigit:]]{12}`)
	// The rules' refusals start with the step that they refuse.
	refusedStep = regexp.MustCompile(`^.* is refused: `)
	// MadeByAnother names each object and its differences, and has one remedy for all.
	othersObject = regexp.MustCompile(`^Someone else made .*, and this would change .*`)
	// An initiative can have dozens of parameters that were left empty.
	parameterWithoutID = regexp.MustCompile(`^The parameter \S+ (is not a resource's id)`)
)

func withoutOwnIDs(text string) string {
	text = othersObject.ReplaceAllString(refusedStep.ReplaceAllString(text, ""), "")
	text = parameterWithoutID.ReplaceAllString(text, "$1")
	return guidInText.ReplaceAllStringFunc(text, func(match string) string {
		if len(match) == 36 && match[0] != '"' {
			return ""
		}
		return match
	})
}

// rarestFirst puts what concerns one customer, such as an override, ahead of what concerns all.
func rarestFirst(groups []cause) []cause {
	slices.SortStableFunc(groups, func(a, b cause) int { return cmp.Compare(a.who().count, b.who().count) })
	return groups
}
