package cli

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"

	"github.com/tenantry/tenantry/client"
)

// plan is what dry runs come to. The text, the summary and the Markdown are all printed from it.
type plan struct {
	sections []section
	// rollout says that each section is a distinct plan of some of the targets, and not a request.
	rollout bool
	targets int
	// facts are pairs of a label and a value.
	facts []any

	faults, warnings, waits causes
}

// section is the plan of one request, or of a rollout's targets that have the same.
type section struct {
	title string
	who   subject
	steps []step
}

// addRequest adds a dry run. Its place in a file may be empty.
func (p *plan) addRequest(request client.Request, place string) {
	title := fmt.Sprintf("%s in tenant %s", request.Kind, request.TenantID)
	if place != "" {
		title = place + ": " + title
	}
	who := requestSubject(len(p.sections), cmp.Or(place, summary(request)))
	p.sections = append(p.sections, section{title, who, stepsOf(request)})
	p.warnings.addTexts(who, request.Plan.Warnings...)
	if request.Status.NeedsPerson() {
		p.waits.addTexts(who, whyWaiting(request))
	}
}

func planOfRequests(requests []client.Request) *plan {
	p := &plan{}
	for _, request := range requests {
		p.addRequest(request, "")
	}
	return p
}

func planOfRollout(r *client.Rollout, distinct []client.DistinctPlan) *plan {
	p := &plan{rollout: true, targets: r.Counts.Total, facts: append(rolloutFacts(r), requestSettings(r)...)}
	for i, one := range distinct {
		sec := section{
			title: fmt.Sprintf("Plan %d of %d, for %s", i+1, len(distinct), count(one.Count, "target")),
			who:   subject{key: one.Key, noun: "target", count: one.Count, names: one.TenantNames},
		}
		for _, planned := range one.Steps {
			sec.steps = append(sec.steps, step{Step: planned})
		}
		p.sections = append(p.sections, sec)
		p.warnings.addTexts(sec.who, one.Warnings...)
	}
	return p
}

// requestSettings returns facts, since a distinct plan does not say which request a step belongs to.
func requestSettings(r *client.Rollout) (facts []any) {
	var all causes
	for i, request := range orZero(r.Requests) {
		for _, setting := range settingsOf(request.ExpiresIn, request.ExpiresAt, request.OnDrift) {
			all.addTexts(requestSubject(i, fmt.Sprintf("requests[%d]", i)), setting.String())
		}
	}
	for _, c := range all.folded() {
		facts = append(facts, "Setting", c.text()+", in "+c.who().describe(fewNames))
	}
	return facts
}

func (sec section) tally() (t tally) {
	for _, s := range sec.steps {
		t.add(s, 1)
	}
	return t
}

func (p *plan) tally() (t tally) {
	for _, sec := range p.sections {
		for _, s := range sec.steps {
			t.add(s, sec.who.count)
		}
	}
	return t
}

// countSteps counts a distinct plan's steps once, as they are printed.
func (p *plan) countSteps(counts func(step) bool) (n int) {
	for _, sec := range p.sections {
		for _, s := range sec.steps {
			if counts(s) {
				n++
			}
		}
	}
	return n
}

// typeTally counts the steps of one resource type, such as policyAssignments.
type typeTally struct {
	name string
	tally
}

func (p *plan) byType() (rows []typeTally) {
	types := map[string]tally{}
	for _, sec := range p.sections {
		for _, s := range sec.steps {
			t := types[s.Resource]
			t.add(s, sec.who.count)
			types[s.Resource] = t
		}
	}
	for _, resource := range slices.Sorted(maps.Keys(types)) {
		rows = append(rows, typeTally{path.Base(resource), types[resource]})
	}
	return rows
}

// table has a header, and a row for each resource type. It has a column only for the effects that occur.
func (p *plan) table() [][]string {
	total, types := p.tally(), p.byType()
	rows := [][]string{{"Resource"}}
	for _, t := range types {
		rows = append(rows, []string{t.name})
	}
	for e := range effects {
		if total.of[e] == 0 {
			continue
		}
		rows[0] = append(rows[0], wording[e].column)
		for i, t := range types {
			rows[i+1] = append(rows[i+1], fmt.Sprint(t.of[e]))
		}
	}
	return rows
}

// totals returns the closing lines. They hold no text of a user's.
func (p *plan) totals() []string {
	total := p.tally()
	lines := []string{"Plan: " + total.planned() + "."}
	if total.privileged > 0 {
		lines = append(lines, "Privileged: "+count(total.privileged, "step")+".")
	}
	return lines
}

// change is a step that changes something, with the position of its section.
type change struct {
	step
	section int
}

// changes returns the most important first.
func (p *plan) changes() (all []change) {
	for i, sec := range p.sections {
		for _, s := range sec.steps {
			if s.changes() {
				all = append(all, change{s, i})
			}
		}
	}
	slices.SortStableFunc(all, func(a, b change) int { return cmp.Compare(a.rank(), b.rank()) })
	return all
}
