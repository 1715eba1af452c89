package cli

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/tenantry/tenantry/client"
)

const (
	unlimited = math.MaxInt
	// fewValues is how many values of a new or deleted resource are shown without --verbose.
	fewValues = 20
	// fewSteps is how many steps a person still reads in full.
	fewSteps = 50
)

// printer prints the parts of a plan as text. Markdown puts the same text in code blocks.
type printer struct {
	*session
	// margin comes before a step, and indent before the lines under it.
	margin, indent string
	// The most to print: of a resource's contents, of an update's changes, and of names in a list.
	contents, changes, names int
	// width cuts long texts, unless it is 0.
	width int
	// targets is how many a rollout has. What is true of them all needs no names.
	targets int
}

func (s *session) printer() printer {
	out := printer{session: s, margin: "  ", indent: "           ", contents: fewValues, changes: unlimited, names: fewNames}
	if s.Verbose {
		out.contents, out.names = unlimited, unlimited
	}
	return out
}

func (s *session) printerOf(p *plan) printer {
	out := s.printer()
	out.targets = p.targets
	return out
}

// printPlan prints the steps of each request or distinct plan. Without --verbose, it keeps a long plan to what changes.
func (s *session) printPlan(p *plan) {
	out := s.printerOf(p)
	onlyChanges := !s.Verbose && (p.rollout || p.countSteps(func(step) bool { return true }) > fewSteps)
	if !s.Verbose && p.countSteps(step.hasContents) > fewSteps {
		out.contents = 0
	}
	unlisted := 0
	for _, sec := range p.sections {
		steps := sec.steps
		if onlyChanges {
			steps = slices.DeleteFunc(slices.Clone(steps), func(st step) bool { return !st.changes() && !st.Privileged })
		}
		switch {
		case p.rollout:
			s.say("%s: %s", sec.title, sec.who.named(out.names))
		case onlyChanges && len(steps) == 0:
			unlisted++
			continue
		default:
			s.say("%s", sec.title)
		}
		for _, st := range steps {
			out.step(st, "")
		}
		if p.rollout && !sec.tally().changesAnything() {
			s.say("  = nothing changes")
		}
		s.say("")
	}
	if unlisted > 0 {
		s.say("Not listed: %s with no change. --verbose shows all.\n", count(unlisted, "request"))
	}
	if out.contents == 0 {
		s.say("The values of new and deleted resources are left out. --verbose shows them, and --summary gives the counts.\n")
	}
	out.conclusion(p, unlimited)
}

// conclusion prints what follows the steps, with at most this many causes of each sort.
func (out printer) conclusion(p *plan, most int) {
	out.findings(p, most)
	if len(p.faults)+len(p.warnings)+len(p.waits) > 0 {
		out.say("")
	}
	out.fields(p.facts...)
	for _, line := range p.totals() {
		out.say("%s", line)
	}
}

func (out printer) findings(p *plan, most int) {
	out.causes("error", out.grouped(p.faults), most)
	out.causes("warning", rarestFirst(out.grouped(p.warnings)), most)
	out.causes("waits", out.grouped(p.waits), most)
}

func (out printer) grouped(found causes) []cause {
	if out.Verbose {
		return found.exact()
	}
	return found.folded()
}

// causes prints each once, and under it who has it.
func (out printer) causes(label string, groups []cause, most int) {
	for _, c := range groups[:min(most, len(groups))] {
		out.say("%s: %s", label, shorten(c.text(), 4*out.width))
		switch who := c.who(); {
		case c.varies():
			out.say("  and %s like it, in %s (--verbose shows each)", len(causes(c).exact())-1, out.whom(who))
		// An error's own text starts with its place in a file.
		case who.count > 1, who.count == 1 && !strings.HasPrefix(c.text(), who.named(1)+": "):
			out.say("  in %s", out.whom(who))
		}
	}
	if more := len(groups) - most; more > 0 {
		out.say("%s: and %s", label, count(more, "other cause"))
	}
}

func (out printer) whom(who subject) string {
	if who.count > 1 && who.count == out.targets {
		return "all " + count(who.count, who.noun)
	}
	return out.short(who.describe(out.names))
}

func (out printer) short(text string) string { return shorten(text, 2*out.width) }

func (out printer) step(s step, progress string) {
	out.headline(s, progress)
	out.say(out.indent+"at %s", s.Scope)
	out.details(s)
}

func (out printer) headline(s step, suffix string) {
	words := wording[s.effects()[0]]
	out.say(out.margin+"%s %-6s %s%s", words.sign, words.verb, out.short(s.Summary), suffix)
}

// details prints both sides of a step.
func (out printer) details(s step) {
	for _, remark := range s.remarks() {
		out.say(out.indent+"%s", out.short(remark))
	}
	if s.Term != nil {
		end := func(at *client.Time) string { return cmp.Or(cell(at), "never") }
		out.say(out.indent+"%s", value{"expiry", end(s.Term.From), end(s.Term.To)})
	}
	out.values(s.settings, unlimited)
	if s.Action == client.ActionUpdate {
		out.values(changedValues(orZero(s.Changes)), out.changes)
	}
	if out.contents > 0 && (out.Verbose || s.hasContents()) {
		out.values(contents(s.Step), out.contents)
	}
	if s.Error != nil {
		out.say(out.indent+"error: %s", s.Error)
	}
}

func (s step) hasChangedValues() bool {
	return s.Action == client.ActionUpdate && len(orZero(s.Changes)) > 0
}

// hasContents reports whether a step writes a whole resource, so that all its values are news.
func (s step) hasContents() bool { return s.writes() && !s.hasChangedValues() }

// remarks are what a step's line does not say.
func (s step) remarks() []string {
	var remarks []string
	if s.Privileged {
		remarks = append(remarks, "! PRIVILEGED: "+orZero(s.PrivilegedBecause))
	}
	if s.has(adopts) {
		remarks = append(remarks, "adopts what someone else made")
	}
	if s.released {
		remarks = append(remarks, "ends a hold, and deletes nothing in Azure")
	}
	return remarks
}

func (out printer) values(values []value, most int) {
	for _, v := range values[:min(most, len(values))] {
		if out.width > 0 {
			v = v.shortened(out.width)
		}
		out.say(out.indent+"%s", v)
	}
	if more := len(values) - most; more > 0 {
		out.say(out.indent+"and %s more; --verbose shows all", more)
	}
}
