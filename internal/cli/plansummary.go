package cli

import (
	"regexp"
	"slices"
	"strings"
)

// summaryEntries is how many distinct plans, changes and causes of each sort a summary lists.
const summaryEntries = 20

// printSummary prints the counts and the most important changes, without values.
func (s *session) printSummary(p *plan) {
	out := s.printerOf(p)
	if len(p.sections) > 0 {
		rows := p.table()
		table(s, rows[1:], strings.ToUpper(strings.Join(rows[0], "\t")), func(row []string) (cells []any) {
			for _, text := range row {
				cells = append(cells, text)
			}
			return cells
		})
		s.say("")
	}
	out.overview(p, summaryEntries)
	out.conclusion(p, summaryEntries)
}

// overview prints at most this many distinct plans, and this many changes.
func (out printer) overview(p *plan, most int) {
	if p.rollout && len(p.sections) > 0 {
		for _, sec := range p.sections[:min(most, len(p.sections))] {
			out.say("%s: %s", sec.title, out.short(sec.who.named(out.names)))
			out.say("  %s", sec.tally().brief())
		}
		if more := len(p.sections) - most; more > 0 {
			out.say("And %s.", count(more, "other plan"))
		}
		out.say("")
	}
	groups := p.alikeChanges()
	listed := groups
	if len(groups) > most {
		// The first few of many new resources would say no more than the table does.
		listed = slices.DeleteFunc(slices.Clone(groups[:most]), func(group alikeChange) bool { return group.has(creates) && len(group.outline()) == 0 })
	}
	for _, group := range listed {
		out.headline(group.step, "")
		out.outline(group.step)
		out.say(out.indent+"in %s", out.whom(group.where.who()))
	}
	if more := len(groups) - len(listed); more > 0 {
		out.say("Not listed: %s. Without --summary, the plan shows all.", count(more, "change"))
	}
	if len(groups) > 0 {
		out.say("")
	}
}

func (out printer) outline(s step) {
	for _, line := range s.outline() {
		out.say(out.indent+"%s", out.short(line))
	}
}

// topField is a path down to a resource's own field, or to one of its parameters.
var topField = regexp.MustCompile(`^(parameters\.)?[^.[]*`)

// outline names what a step changes, without the values.
func (s step) outline() []string {
	lines := s.remarks()
	var fields []string
	if s.Term != nil {
		fields = append(fields, "expiry")
	}
	if s.hasChangedValues() {
		for _, change := range *s.Changes {
			fields = append(fields, topField.FindString(change.Field))
		}
	}
	if len(fields) > 0 {
		lines = append(lines, "changes "+subject{names: slices.Compact(fields)}.named(fewNames))
	}
	return lines
}

// alikeChange is a change, and all the requests or targets that have one with the same outline.
type alikeChange struct {
	step
	where cause
}

func (p *plan) alikeChanges() (groups []alikeChange) {
	positions := map[string]int{}
	for _, c := range p.changes() {
		key := strings.Join(append(c.outline(), string(c.Action), c.Summary), "\n")
		if _, seen := positions[key]; !seen {
			positions[key], groups = len(groups), append(groups, alikeChange{step: c.step})
		}
		group := &groups[positions[key]]
		group.where = append(group.where, finding{who: p.sections[c.section].who})
	}
	return groups
}
