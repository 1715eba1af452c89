package oracle

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"
)

// Rule is one rule for one caller. A list that is nil means all.
type Rule struct {
	// Caller is an object id.
	Caller                                     string
	Kinds, Scopes, Roles, Principals, Policies []string
	// MaxDuration is zero for unlimited.
	MaxDuration                                   time.Duration
	Privileged, Repair, Adopt, EndHolds, Approval bool
}

// Self stands for the caller among a rule's principals.
const Self = "self"

const forever time.Duration = math.MaxInt64

// need is what asking directly for something would take.
type need struct {
	Thing
	caller   string
	approved bool
	lasts    time.Duration

	removes, adopts, repairs bool
	// others says that it changes or ends what someone else holds.
	others bool
}

func (n need) String() string {
	text := n.Name + " at " + n.Scope
	for _, trait := range []struct {
		has   bool
		words string
	}{
		{n.lasts == forever, "for good"},
		{n.lasts != forever && n.lasts > 0, fmt.Sprint("for ", n.lasts)},
		{n.Kind == Delegation, fmt.Sprintf("with the roles %s for %s", n.Roles, n.Principals)},
		{n.Privileged, "privileged"},
		{n.others, "held by another"},
		{n.adopts, "adopting"},
		{n.repairs, "with repair"},
		{!n.approved, "with no approval"},
	} {
		if trait.has {
			text += ", " + trait.words
		}
	}
	return text
}

// allows is docs/rules.md in short.
func (o *Oracle) allows(n need) bool {
	if n.removes && n.Kind == RoleAssignment && slices.Equal(n.Principals, []string{n.caller}) {
		return true
	}
	some := func(gives func(Rule) bool) bool {
		return slices.ContainsFunc(o.rules, func(r Rule) bool { return r.covers(n) && gives(r) })
	}
	needsNoApproval := n.removes && !n.others && !n.Privileged
	mayRequest := some(func(r Rule) bool {
		return n.lasts <= cmp.Or(r.MaxDuration, forever) && (r.Repair || !n.repairs) && (!r.Approval || n.approved || needsNoApproval)
	})
	return mayRequest && (!n.adopts || some(func(r Rule) bool { return r.Adopt })) && (!n.others || some(func(r Rule) bool { return r.EndHolds }))
}

func (r Rule) covers(n need) bool {
	principals := slices.Clone(r.Principals)
	if slices.Contains(principals, Self) {
		principals = append(principals, r.Caller)
	}
	inScope := r.Scopes == nil || slices.ContainsFunc(r.Scopes, func(scope string) bool {
		return strings.HasPrefix(strings.ToLower(n.Scope)+"/", strings.ToLower(scope)+"/")
	})
	return r.Caller == n.caller && inScope && (r.Privileged || !n.Privileged) &&
		(lists(r.Kinds, n.Kind) || (n.removes && lists(r.Kinds, Removal))) &&
		lists(r.Roles, n.Roles...) && lists(principals, n.Principals...) && (n.Policy == "" || lists(r.Policies, n.Policy))
}

func lists(list []string, items ...string) bool {
	return list == nil || !slices.ContainsFunc(items, func(item string) bool {
		return !slices.ContainsFunc(list, func(listed string) bool { return strings.EqualFold(listed, item) })
	})
}

// longest is the longest term for which the rules allow something, or zero.
func (o *Oracle) longest(n need) (longest time.Duration) {
	for _, rule := range o.rules {
		if n.lasts = cmp.Or(rule.MaxDuration, forever); o.allows(n) {
			longest = max(longest, n.lasts)
		}
	}
	return longest
}

// MayAsk reports whether the rules would allow an ask, once approved, if nothing were there yet.
func (o *Oracle) MayAsk(caller string, ask Ask) bool {
	run := &Run{Caller: caller, Ask: ask, Approved: true}
	return !slices.ContainsFunc(ask.Things, func(thing Thing) bool { return !o.allows(run.toGive(thing)) })
}

// toGive is what asking for one of the run's things takes.
func (r *Run) toGive(thing Thing) need {
	n := need{Thing: thing, caller: r.Caller, approved: r.Approved, repairs: r.Cause == Repair || (r.Ask.Repair && thing.Kind != Remediation)}
	// A repair and a rollback take no hold.
	if r.Cause == Asked {
		n.lasts = cmp.Or(r.Ask.Term, forever)
	}
	return n
}

// toTake is what asking for the removal of a thing takes.
func (r *Run) toTake(thing Thing, others bool) need {
	// Without its exemption a policy only applies again.
	thing.Privileged = thing.Privileged && thing.Kind != PolicyExemption
	return need{Thing: thing, caller: r.Caller, approved: r.Approved, removes: true, others: others}
}

// toRelease is what leaving a thing in Azure for good takes.
func (r *Run) toRelease(thing Thing) need {
	return need{Thing: thing, caller: r.Caller, approved: r.Approved, lasts: forever, others: true}
}
