package oracle

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// rulesWereKept holds that nobody gave, changed or took away what their rules would refuse if they asked for it directly.
// It also brings the model up to date, since each run is judged by what those before it left.
func rulesWereKept(o *Oracle, turn *Turn) (violations []string) {
	for _, run := range turn.Runs {
		faults := o.judgeHolds(run)
		for _, w := range run.writes {
			faults = append(faults, o.judgeWrite(run, w)...)
		}
		for _, fault := range faults {
			violations = append(violations, fmt.Sprintf("%s of %s %s", run, cmp.Or(run.Caller, "the clock"), fault))
		}
		for _, w := range run.writes {
			o.learnWrite(w)
		}
		o.learnRun(run)
	}
	return violations
}

// refused returns a fault if the rules do not allow what was done.
func (o *Oracle) refused(done string, n need) []string {
	if o.allows(n) {
		return nil
	}
	return []string{fmt.Sprintf("%s what no rule allows: %s", done, n)}
}

// judgeHolds judges a run that succeeded, since it can lengthen or end a hold with no write.
func (o *Oracle) judgeHolds(run *Run) (faults []string) {
	if !run.succeeded() || run.Cause != Asked {
		return nil
	}
	for _, thing := range run.Ask.Things {
		faults = append(faults, o.refused("got a hold on", run.toGive(thing))...)
	}
	root, known := o.model.roots[run.Record.AssignmentID]
	removal := run.Record.Removal
	if removal == nil || !known {
		return faults
	}
	// Its writes are judged for what it gives, and for whether that is privileged.
	if root.Kind == Delegation {
		root.Roles, root.Principals = nil, nil
	}
	endsOthers := slices.ContainsFunc(o.model.claimsOn(root), func(c *claim) bool {
		return c.certain && c.root == root.key() && c.caller != run.Caller && (removal.HoldID == "" || c.caller == run.Ask.HoldOwner)
	})
	if removal.Release {
		return o.refused("released", run.toRelease(root))
	} else if endsOthers {
		return o.refused("ended a hold on", run.toTake(root, true))
	}
	return nil
}

func (o *Oracle) judgeWrite(run *Run, w *write) []string {
	if w.effect() == none {
		return nil
	}
	thing := o.azure.thingOf(cmp.Or(w.after, w.before))
	switch {
	case o.model.madeByAnother(thing, w.before) && !o.mayAdopt(run, thing):
		return []string{fmt.Sprintf("sent %s, to what someone else made and nobody adopted", w)}
	case w.effect() == remove:
		return o.judgeDelete(run, w, thing)
	case strings.HasSuffix(thing.Name, unknownPolicy):
	case run.Cause == Expiry, run.Cause == Asked && !run.Ask.has(thing):
		return []string{fmt.Sprintf("sent %s, which it did not ask for", w)}
	case run.Cause == Repair && !o.askedForRepair(run):
		return []string{fmt.Sprintf("sent %s, and its caller did not ask for repair", w)}
	}
	return o.judgePut(run, w, thing)
}

func (o *Oracle) mayAdopt(run *Run, thing Thing) bool {
	n := run.toGive(thing)
	n.adopts, n.Privileged = true, true
	return run.Ask.Adopt && run.Ask.has(thing) && o.allows(n)
}

func (o *Oracle) askedForRepair(run *Run) bool {
	root := o.model.roots[run.Record.AssignmentID]
	return slices.ContainsFunc(o.model.claims, func(c *claim) bool { return c.root == root.key() && c.caller == run.Caller && c.repairs })
}

func (o *Oracle) judgePut(run *Run, w *write, thing Thing) []string {
	n, earlier := run.toGive(thing), o.earlierContents(w, thing)
	differs := func(before content) bool {
		return !before.except("description").equal(w.after.content.except("description"))
	}
	weakened := func(before content) bool { return weakens(w.armType, before, w.after.content) }
	n.others = w.armType != GroupType && o.model.heldByAnother(thing, run.Caller) && every(earlier, differs)
	n.Privileged = n.Privileged || every(earlier, weakened)
	faults := o.refused("gave", n)

	if w.effect() != update {
		return faults
	}
	lost := w.before.content.without(w.after.content)
	for tag := range lost.only("tags") {
		if !o.model.ourTags[[2]string{thing.key(), tag.path}] && !o.mayAdopt(run, thing) {
			faults = append(faults, fmt.Sprintf("sent %s, over someone else's tag", w))
		}
	}
	// A repair is there to undo what was added in Azure.
	if dropped := authorizations(lost); len(dropped) > 0 && run.Cause != Repair {
		loss := Delegated(thing.Scope, w.before.Properties.RegistrationDefinitionName, dropped)
		faults = append(faults, o.refused("dropped", run.toTake(loss, n.others))...)
	}
	return faults
}

// earlierContents returns the contents from which a write is a change: what Azure had, and what its holders were given.
// Putting back either of them changes and weakens nothing.
func (o *Oracle) earlierContents(w *write, thing Thing) (earlier []content) {
	if w.before != nil {
		earlier = append(earlier, w.before.content)
	}
	// A new identity's role is another role assignment.
	if (w.before != nil || o.model.heldByAnother(thing, "")) && !thing.forIdentity() {
		earlier = append(earlier, o.model.agreed[thing.key()]...)
	}
	return earlier
}

// every is false for none.
func every(contents []content, is func(content) bool) bool {
	return len(contents) > 0 && !slices.ContainsFunc(contents, func(c content) bool { return !is(c) })
}

func weakens(armType string, before, after content) bool {
	changed := func(field string) bool { return !before.only(field).equal(after.only(field)) }
	switch added := after.without(before); armType {
	case PolicyType:
		return changed("parameters") || len(added.only("notScopes")) > 0 || added[value{field: "enforcementMode", text: "donotenforce"}]
	case DefinitionType, InitiativeType:
		return changed("policyRule") || changed("policyDefinitions")
	default:
		return false
	}
}

func authorizations(c content) (entries []Authorization) {
	for v := range c.only("authorizations") {
		principal, role, _ := strings.Cut(v.text, " ")
		entries = append(entries, Authorization{principal, role})
	}
	return entries
}

func (o *Oracle) judgeDelete(run *Run, w *write, thing Thing) []string {
	others := o.model.heldByAnother(thing, run.Caller)
	root := o.model.roots[run.Record.AssignmentID]
	isDefinition := w.armType == DefinitionType || w.armType == InitiativeType
	switch {
	case o.forFormerIdentity(w):
		return nil
	case run.Cause == Expiry && others && !thing.forIdentity():
		return []string{fmt.Sprintf("sent %s, which someone holds for longer", w)}
	case run.Cause == Expiry:
		return nil
	case isDefinition && root.key() != thing.key() && !o.model.heldByAnother(thing, ""):
		return nil // it was kept only for what used it
	}
	// Tenantry removes what it was asked for. What was added to an offer in Azure goes with it.
	if thing.Kind == Delegation {
		thing = o.askedPartOf(thing)
	}
	thing.Privileged = thing.Privileged || w.armType == PolicyType
	return o.refused("took away", run.toTake(thing, others))
}

// askedPartOf returns a delegation with only the roles and principals that every claim on it has.
func (o *Oracle) askedPartOf(thing Thing) Thing {
	for _, c := range o.model.claimsOn(thing) {
		thing.Roles = slices.DeleteFunc(thing.Roles, func(role string) bool { return !slices.Contains(c.Roles, role) })
		thing.Principals = slices.DeleteFunc(thing.Principals, func(principal string) bool { return !slices.Contains(c.Principals, principal) })
	}
	return thing
}

// forFormerIdentity reports whether a write deletes a role of an identity that has gone with its policy.
// A removal that was stopped after the roles counts too.
func (o *Oracle) forFormerIdentity(w *write) bool {
	return w.after == nil && o.azure.thingOf(w.before).forIdentity() &&
		(!o.azure.isIdentity(w.before.Properties.PrincipalID) || o.mayRemovePolicyOf(w))
}

func (o *Oracle) mayRemovePolicyOf(w *write) bool {
	for _, policy := range o.azure.objects {
		if policy.Identity.PrincipalID == w.before.Properties.PrincipalID && !w.run.Ask.has(o.azure.thingOf(policy)) {
			n := w.run.toTake(o.azure.thingOf(policy), false)
			n.Privileged = true
			return o.allows(n)
		}
	}
	return false
}
