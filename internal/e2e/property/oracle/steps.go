package oracle

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
)

// Writes reports whether the step says that something happens in Azure.
func (s Step) Writes() bool { return s.Action != none && !strings.HasPrefix(s.Resource, "Tenantry/") }

func (s Step) String() string {
	text := fmt.Sprintf("%s %s at %s", s.Action, s.Summary, s.Scope)
	for _, change := range s.Changes {
		text += fmt.Sprintf(", %s from %s to %s", change.Field, []byte(change.Actual), []byte(change.Wanted))
	}
	return text
}

// shows reports whether someone who read the step would expect the write.
func (s Step) shows(w *write) bool {
	elsewhere := s.AzureID != "" && !strings.EqualFold(s.AzureID, w.Path)
	switch {
	case !s.Writes(), elsewhere, !strings.EqualFold(s.Scope, w.scope), !strings.EqualFold(s.Resource, w.armType):
		return false
	case w.Method == http.MethodDelete || s.Action == remove:
		return w.Method == http.MethodDelete && s.Action == remove
	case !s.sends(w.after.content):
		return false
	case s.Action == "run" || w.effect() == none:
		return true
	case w.effect() == update:
		return s.Action == update && s.showsValues(w.before.content, w.after.content)
	default:
		return s.Action == create
	}
}

// sends reports whether the step's body, if it is shown, has this content.
func (s Step) sends(sent content) bool {
	if s.Body == nil {
		return true
	}
	shown := contentOf(s.Resource, s.Body)
	for _, pointer := range s.LateValues {
		field, _, _ := strings.Cut(strings.TrimPrefix(pointer, "/properties/"), "/")
		shown, sent = shown.except(field), sent.except(field)
	}
	// A resource group keeps its other tags.
	if s.Resource == GroupType {
		return len(shown.without(sent)) == 0
	}
	return shown.equal(sent)
}

// showsValues reports whether the step's changes have each value that is lost, and each that is new.
func (s Step) showsValues(before, after content) bool {
	all := func(values content, side func(Change) json.RawMessage) bool {
		return len(values.where(func(v value) bool {
			return !slices.ContainsFunc(s.Changes, func(c Change) bool { return c.topField() == v.field && mentions(side(c), v) })
		})) == 0
	}
	return all(before.without(after), func(c Change) json.RawMessage { return c.Actual }) &&
		all(after.without(before), func(c Change) json.RawMessage { return c.Wanted })
}

func (c Change) topField() string {
	return strings.FieldsFunc(c.Field, func(r rune) bool { return r == '.' || r == '[' })[0]
}

func mentions(side json.RawMessage, v value) bool {
	text := strings.ToLower(string(side))
	// A side that is left out stands for Azure's default.
	if v.field == "enforcementMode" && side == nil {
		text = "default"
	}
	return !slices.ContainsFunc(strings.Fields(v.text), func(word string) bool { return !strings.Contains(text, word) })
}

// pair gives as many writes as it can a step of their own. It returns, for each step, its write or nil, and the writes that have no step.
func pair(steps []Step, writes []*write) (writeOf, unshown []*write) {
	writeOf = make([]*write, len(steps))
	// An earlier write gives up its step if another step shows it too.
	var place func(w *write, tried map[int]bool) bool
	place = func(w *write, tried map[int]bool) bool {
		for _, free := range []bool{true, false} {
			for i, step := range steps {
				if (writeOf[i] == nil) != free || tried[i] || !step.shows(w) {
					continue
				}
				if tried[i] = true; free || place(writeOf[i], tried) {
					writeOf[i] = w
					return true
				}
			}
		}
		return false
	}
	for _, w := range writes {
		if !place(w, map[int]bool{}) {
			unshown = append(unshown, w)
		}
	}
	return writeOf, unshown
}

func describe(steps []Step) string {
	if len(steps) == 0 {
		return " no step"
	}
	var text strings.Builder
	for _, step := range steps {
		fmt.Fprintf(&text, "\n    %s", step)
	}
	return text.String()
}
