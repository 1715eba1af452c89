package convert

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/tenantry/tenantry/client"
	"github.com/tenantry/tenantry/internal/params/rawjson"
)

// filler carries out --set, in one pass and with the longest text first.
type filler struct {
	values  map[string]string
	pattern *regexp.Regexp
	used    map[string]bool
}

func newFiller(values map[string]string) *filler {
	texts := slices.SortedFunc(maps.Keys(values), func(a, b string) int { return cmp.Compare(len(b), len(a)) })
	for i, text := range texts {
		texts[i] = regexp.QuoteMeta(strings.ToValidUTF8(text, "\uFFFD"))
	}
	return &filler{values: values, pattern: regexp.MustCompile(strings.Join(texts, "|")), used: map[string]bool{}}
}

// apply fills strings, and the keys that are ARM ids. Other keys are the file's structure.
func (f *filler) apply(root *node) {
	if len(f.values) == 0 {
		return
	}
	root.walk(func(n *node) {
		if text, ok := n.value.(string); ok {
			n.value = f.fill(text)
		}
		for _, key := range n.keys() {
			if member := n.members()[key]; strings.Contains(key, "/") {
				delete(n.members(), key)
				n.members()[f.fill(key)] = member
			}
		}
	})
}

func (f *filler) fill(text string) string {
	return f.pattern.ReplaceAllStringFunc(text, func(found string) string {
		f.used[found] = true
		return f.values[found]
	})
}

func (f *filler) unused() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(f.values)), func(text string) bool { return f.used[text] })
}

// anyOf joins patterns that each have one group, around the placeholder.
func anyOf(patterns ...string) *regexp.Regexp { return regexp.MustCompile(strings.Join(patterns, "|")) }

const (
	token       = `(<<[A-Za-z_][\w.-]*>>)`
	replaceMe   = `(?i:(replace_me))`
	variable    = `(\$\{[A-Za-z_][\w.-]*\})`
	instruction = `(?i:(<(?:insert|enter|your)[ _-][^<>]*>))`
	shouted     = `^(ENTER [A-Z ]+)$`
	enforcement = `(\{enforcementMode\})`
)

// What can be taken for a placeholder depends on what else the text could be.
var (
	// Code, such as a rule or a default, has scripts, patterns and sentinel values.
	codePlaceholders = anyOf(token, replaceMe, `^`+variable+`(?:$|/)`, `(?i:/(?:subscriptions|managementGroups|resourceGroups)/)`+variable)
	// Prose may describe the shape of a value, or use any word.
	prosePlaceholders = anyOf(token, replaceMe, variable, instruction, shouted, enforcement)
	valuePlaceholders = anyOf(token, replaceMe, variable, instruction, shouted, enforcement,
		`(?i:\b(placeholder)\b)`, `(0{8}-0{4}-0{4}-0{4}-0{12})`, `(?i:\b(x{6,8}(?:-x{4}){3}-x{6,12})\b)`,
		`^(<[A-Za-z][\w -]*>)$`, `(?i:/(?:subscriptions|managementGroups|resourceGroups)/)(<[\w -]+>|\{[\w-]+\})`)
)

func (c *converter) refusePlaceholders(r request) {
	defines := r.kind == client.KindPolicyDefinition || r.kind == client.KindPolicySetDefinition
	for _, key := range r.fields.keys() {
		pattern := valuePlaceholders
		switch {
		case key == "scope":
			continue
		case key == "policyRule", defines && key == "parameters":
			pattern = codePlaceholders
		case slices.Contains([]string{"displayName", "description", "metadata", "nonComplianceMessages", "policyDefinitionGroups"}, key):
			pattern = prosePlaceholders
		}
		c.refuseIn(r.fields.members()[key], pattern)
	}
}

func (c *converter) refuseIn(root *node, pattern *regexp.Regexp) {
	root.walk(func(n *node) {
		var found []string
		for _, text := range append(slices.DeleteFunc(n.keys(), func(key string) bool { return !strings.Contains(key, "/") }), n.text()) {
			for _, groups := range pattern.FindAllStringSubmatch(text, -1) {
				found = append(found, strings.Join(groups[1:], ""))
			}
		}
		slices.Sort(found)
		for _, text := range slices.Compact(found) {
			if c.Set[text] != text {
				c.fault(n, "the placeholder %s is not filled; add --set '%[1]s=VALUE'", rawjson.Brief(text))
			}
		}
	})
}
