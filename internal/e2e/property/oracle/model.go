package oracle

import (
	"cmp"
	"slices"
	"strings"
	"time"
)

// claim says that a caller asked for a thing, and that their rules allowed it.
type claim struct {
	Thing
	caller string
	// root is the key of what they asked for, of which the thing may be a part.
	root string
	// until is the latest time to which this can keep the thing in Azure.
	since, until time.Time
	// certain says that the caller still holds it. After a request that stopped part of the way, that is not known.
	certain         bool
	adopts, repairs bool
}

// model is who asked for what. Where that is not known, each check takes the side that finds no fault.
type model struct {
	claims []*claim
	// roots has the thing asked for, by assignment id, and parts all that it has ever had, by its key.
	roots map[string]Thing
	parts map[string][]Thing
	// agreed has, by key, the contents that those who hold a thing may last have been given.
	agreed map[string][]content
	// others has, by key, the id of what someone else made and nobody has adopted. neverEnds also has what was adopted.
	others    map[string]string
	neverEnds map[string]bool
	// ourTags are the tags that Tenantry has written, as the key of a group and a tag's path.
	ourTags map[[2]string]bool
}

func newModel() model {
	return model{
		roots: map[string]Thing{}, parts: map[string][]Thing{}, agreed: map[string][]content{},
		others: map[string]string{}, neverEnds: map[string]bool{}, ourTags: map[[2]string]bool{},
	}
}

// certainBeyond is the term beyond which a hold outlasts any test.
const certainBeyond = 30 * time.Minute

func (m *model) claimsOn(thing Thing) []*claim {
	return slices.DeleteFunc(slices.Clone(m.claims), func(c *claim) bool { return c.key() != thing.key() })
}

// heldByAnother reports whether someone besides this caller is certain to hold a thing.
func (m *model) heldByAnother(thing Thing, caller string) bool {
	return slices.ContainsFunc(m.claimsOn(thing), func(c *claim) bool { return c.certain && c.caller != caller })
}

func (m *model) madeByAnother(thing Thing, o *object) bool {
	return o != nil && m.others[thing.key()] == o.id
}

func (m *model) planted(thing Thing, id string) {
	m.neverEnds[thing.key()] = true
	// What was adopted may bear no mark, so Tenantry cannot tell it from a new object with the same id.
	if !slices.ContainsFunc(m.claimsOn(thing), func(c *claim) bool { return c.adopts }) {
		m.others[thing.key()] = strings.ToLower(id)
	}
}

// learnWrite notes what a write of Tenantry's has left.
func (o *Oracle) learnWrite(w *write) {
	m := &o.model
	if w.effect() == none {
		return
	}
	thing := o.azure.thingOf(cmp.Or(w.after, w.before))
	key := thing.key()
	if w.effect() == create {
		delete(m.others, key)
	}
	switch {
	case w.after != nil:
		m.agreed[key] = append(m.agreed[key], w.after.content)
		for tag := range w.after.content.only("tags").without(cmp.Or(w.before, &object{}).content) {
			m.ourTags[[2]string{key, tag.path}] = true
		}
	case !o.forFormerIdentity(w) || !o.azure.has(thing):
		m.claims = slices.DeleteFunc(m.claims, func(c *claim) bool { return c.key() == key && c.since.Before(w.At) })
		delete(m.agreed, key)
	}
}

// learnRun notes the holds that a run has taken and ended.
func (o *Oracle) learnRun(run *Run) {
	if run.Cause == Asked && len(run.Ask.Things) > 0 && run.Record.AssignmentID != "" {
		o.model.roots[run.Record.AssignmentID] = run.Ask.Things[0]
	}
	root, known := o.model.roots[run.Record.AssignmentID]
	switch {
	case !known || !run.began() || run.Cause == Expiry:
	case run.Record.Removal != nil:
		o.learnRemoval(run, root)
	case run.Cause == Asked:
		o.learnAsk(run, root)
	default:
		o.learnRestore(run, root)
	}
}

func (o *Oracle) learnAsk(run *Run, root Thing) {
	m := &o.model
	o.loosen(run, root, func(c *claim) bool { return !run.Ask.has(c.Thing) })
	for _, thing := range run.Ask.Things {
		n := run.toGive(thing)
		if !o.allows(n) {
			continue
		}
		c := m.add(run, root, thing, n.lasts)
		c.certain, c.adopts, c.repairs = run.succeeded() && n.lasts > certainBeyond, o.mayAdopt(run, thing), run.Ask.Repair
		if c.adopts {
			delete(m.others, thing.key())
		}
		if !slices.ContainsFunc(m.parts[root.key()], func(part Thing) bool { return part.key() == thing.key() }) {
			m.parts[root.key()] = append(m.parts[root.key()], thing)
		}
		o.learnContent(run, thing)
	}
}

// learnRestore is for a repair or a rollback, which may bring back any part that the root has had.
func (o *Oracle) learnRestore(run *Run, root Thing) {
	o.loosen(run, root, func(c *claim) bool { return c.key() != root.key() })
	for _, thing := range o.model.parts[root.key()] {
		if lasts := o.longest(run.toGive(thing)); run.Cause == Rollback && lasts > 0 && thing.key() != root.key() {
			o.model.add(run, root, thing, lasts)
		}
		o.learnContent(run, thing)
	}
}

// learnContent is needed because a run that finds Azure as it wants it writes nothing.
func (o *Oracle) learnContent(run *Run, thing Thing) {
	key := thing.key()
	if run.succeeded() && run.Cause == Asked {
		o.model.agreed[key] = nil
	}
	for _, w := range run.writes {
		if w.after != nil && o.azure.thingOf(w.after).key() == key {
			o.model.agreed[key] = append(o.model.agreed[key], w.after.content)
		}
	}
	for _, there := range o.azure.find(thing) {
		o.model.agreed[key] = append(o.model.agreed[key], there.content)
	}
}

func (o *Oracle) learnRemoval(run *Run, root Thing) {
	m, removal := &o.model, run.Record.Removal
	everyHold := removal.HoldID == ""
	o.loosen(run, root, func(c *claim) bool { return everyHold || c.caller == cmp.Or(run.Ask.HoldOwner, run.Caller) })
	if everyHold && run.succeeded() {
		m.claims = slices.DeleteFunc(m.claims, func(c *claim) bool { return c.root == root.key() })
	}
	if !removal.Release {
		return
	}
	for _, thing := range m.parts[root.key()] {
		// A delegation's roles are those of its last request, which the parts do not have.
		if thing.Kind == Delegation || o.allows(run.toRelease(thing)) {
			m.neverEnds[thing.key()] = true
		}
	}
	if there := o.azure.find(root); everyHold && run.succeeded() && len(there) == 1 {
		m.others[root.key()] = there[0].id
	}
}

// loosen stops being certain of the chosen claims under a root, if the run's caller may end them.
// Any other stays certain, so that its loss is found whenever it reaches Azure.
func (o *Oracle) loosen(run *Run, root Thing, chosen func(*claim) bool) {
	for _, c := range o.model.claims {
		if c.root == root.key() && chosen(c) && (c.caller == run.Caller || c.Inert || c.forIdentity() && run.Record.Removal != nil || o.allows(run.toTake(c.Thing, true))) {
			c.certain = false
		}
	}
}

func (m *model) add(run *Run, root, thing Thing, lasts time.Duration) *claim {
	// A term counts from when its step is done, which is before its request ends.
	ended := run.Record.FinishedAt
	c := &claim{Thing: thing, caller: run.Caller, root: root.key(), since: ended, until: ended.Add(lasts)}
	m.claims = append(m.claims, c)
	return c
}

func (a *Ask) has(thing Thing) bool {
	return slices.ContainsFunc(a.Things, func(other Thing) bool { return other.key() == thing.key() })
}
