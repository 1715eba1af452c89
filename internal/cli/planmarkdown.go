package cli

import (
	"bytes"
	"sort"
	"strings"
)

const (
	// commentSize is GitHub's 65,536 characters for a comment, less room for what a workflow adds.
	commentSize = 60_000
	// commentWidth is the most characters of one value.
	commentWidth = 200
	// fewLines is the longest block that is shown without a click.
	fewLines = 40
)

// markdown writes a plan as a comment for a pull request.
// Whatever a user or Azure wrote goes in a code block, where it cannot be a link, a mention or HTML.
type markdown struct {
	printer
	plan    *plan
	steps   []change
	summary bool
	// outlines names the fields that change, in place of their values.
	outlines bool
	// most is how many steps it lists, and how many plans and causes of each sort.
	most int
}

// printMarkdown prints as much as fits in a comment. It leaves out first the contents
// of new and deleted resources, then all values, and last the least important steps.
func (s *session) printMarkdown(p *plan, summary bool) error {
	m := markdown{printer: s.printerOf(p), plan: p, steps: p.changes(), summary: summary, most: unlimited}
	m.margin, m.indent, m.width = "", "    ", commentWidth
	if summary {
		m.most = summaryEntries
	}
	if !m.fits() {
		m.contents, m.changes, m.names = 0, fewValues, fewNames
	}
	if !m.fits() {
		m.outlines = true
	}
	if !m.fits() {
		// No entry takes fewer than ten bytes.
		m.most = sort.Search(min(m.most, commentSize/10), func(most int) bool {
			m.most = most + 1
			return !m.fits()
		})
	}
	_, err := s.Stdout.Write(m.render())
	return err
}

func (m markdown) fits() bool { return len(m.render()) <= commentSize }

func (m markdown) render() []byte {
	var comment bytes.Buffer
	m.session = m.writingTo(&comment)
	m.say("### Tenantry plan\n")
	m.head()
	m.block("", func(out printer) { out.fields(m.shortFacts()...) })
	m.block("", func(out printer) { out.causes("error", out.grouped(m.plan.faults), m.most) })
	if m.summary {
		m.block("", func(out printer) { out.overview(m.plan, m.most) })
	} else {
		m.stepBlocks()
	}
	warnings := rarestFirst(m.grouped(m.plan.warnings))
	m.block(count(len(warnings), "warning"), func(out printer) { out.causes("warning", warnings, m.most) })
	m.block("", func(out printer) { out.causes("waits", out.grouped(m.plan.waits), m.most) })
	return comment.Bytes()
}

func (m markdown) head() {
	if len(m.plan.faults) > 0 {
		m.say("**The plan has %s.**\n", count(len(m.grouped(m.plan.faults)), "error"))
		if len(m.plan.sections) == 0 {
			return
		}
	}
	m.say("**%s**\n", strings.Join(m.plan.totals(), " "))
	rows := m.plan.table()
	if len(rows) == 1 {
		return
	}
	for i, row := range rows {
		if m.say("| %s |", strings.Join(row, " | ")); i == 0 {
			m.say("| --- |%s", strings.Repeat(" ---: |", len(row)-1))
		}
	}
	m.say("")
}

func (m markdown) shortFacts() (facts []any) {
	for _, fact := range m.plan.facts[:min(len(m.plan.facts), 4*summaryEntries)] {
		facts = append(facts, m.short(cell(fact)))
	}
	return facts
}

// stepBlocks prints one block for all requests, or one for each distinct plan.
func (m markdown) stepBlocks() {
	kept := m.steps[:min(m.most, len(m.steps))]
	m.sayWhatIsLeftOut(m.steps[len(kept):])
	if !m.plan.rollout {
		m.block(count(len(kept), "step"), func(out printer) { m.underScopes(out, kept) })
		return
	}

	bySection, omitted := map[int][]change{}, 0
	for _, c := range kept {
		bySection[c.section] = append(bySection[c.section], c)
	}
	for i, sec := range m.plan.sections {
		if i >= m.most && bySection[i] == nil {
			omitted++
			continue
		}
		m.block(sec.title+": "+sec.tally().brief(), func(out printer) {
			out.say("# %s", shorten(sec.who.named(out.names), 10*out.width))
			m.underScopes(out, bySection[i])
		})
	}
	if omitted > 0 {
		m.say("**This comment has no room for %s.**\n", count(omitted, "other plan"))
	}
}

func (m markdown) sayWhatIsLeftOut(steps []change) {
	if len(steps) > 0 {
		var left tally
		for _, c := range steps {
			left.add(c.step, 1)
		}
		m.say("**This comment has no room for %s: %s; %s privileged.**\n", count(len(steps), "step"), left.brief(), left.privileged)
	}
	if m.outlines {
		m.say("Values are left out. `--output table --verbose` prints the whole plan.\n")
	} else if m.contents == 0 {
		m.say("The values of new and deleted resources are left out. `--output table --verbose` prints the whole plan.\n")
	}
}

// underScopes gives a scope once for the steps that follow, which halves a long plan.
func (m markdown) underScopes(out printer, changes []change) {
	last := ""
	for _, c := range changes {
		scope := c.Scope
		if c.tenant != "" {
			scope += " in tenant " + c.tenant
		}
		if scope != last {
			out.say("@@ %s @@", out.short(scope))
			last = scope
		}
		out.headline(c.step, "")
		if m.outlines {
			out.outline(c.step)
		} else {
			out.details(c.step)
		}
	}
}

// block puts what write prints in a code block, if there is any. A long one with a title is collapsed.
// The title must hold no text of a user's.
func (m markdown) block(title string, write func(printer)) {
	var buffer bytes.Buffer
	out := m.printer
	out.session = m.writingTo(&buffer)
	write(out)
	text := strings.TrimRight(buffer.String(), "\n")
	if text == "" {
		return
	}
	// Only a run of backticks as long as the fence could end the block.
	fence := "```"
	for strings.Contains(text, fence) {
		fence += fence
	}
	if title != "" {
		open := ""
		if strings.Count(text, "\n") < fewLines {
			open = " open"
		}
		m.say("<details%s><summary>%s</summary>\n", open, title)
		defer m.say("</details>\n")
	}
	_, _ = m.Stdout.Write([]byte(fence + "diff\n" + text + "\n" + fence + "\n\n")) // It is a buffer.
}
