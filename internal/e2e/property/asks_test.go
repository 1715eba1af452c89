package property

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/tenantry/tenantry/internal/e2e/property/oracle"
	"github.com/tenantry/tenantry/internal/testing/rig"
)

// subject is which thing an ask is about, whatever its content.
type subject struct {
	kind, subscription string
	which              int
}

// ask is one request, as it is sent and as the oracle knows it.
type ask struct {
	oracle.Ask
	subject
	// body has no tenantId, and anySubscription in its ids.
	body object
}

// in returns the ask as it comes to be in one subscription.
func (a ask) in(subscription string) oracle.Ask {
	placed := a.Ask
	placed.Things = slices.Clone(a.Things)
	for i := range placed.Things {
		thing := &placed.Things[i]
		thing.Scope, thing.Policy = strings.Replace(thing.Scope, anySubscription, subscription, 1), strings.Replace(thing.Policy, anySubscription, subscription, 1)
	}
	return placed
}

// input is the ask as a request of its own.
func (a ask) input() object {
	var input object
	_ = json.Unmarshal([]byte(strings.ReplaceAll(encode(a.body), anySubscription, a.subscription)), &input) // it was just encoded
	input["tenantId"] = tenantOf(a.subscription)
	return input
}

// nextSubject is often the last one again, since most faults take several requests for one thing.
func (s *scenario) nextSubject() subject {
	if s.subject.kind == "" || s.chance(40) {
		s.subject = subject{oneOf(s.dice, s.theme...), subscriptions[oneOf(s.dice, 0, 0, 0, 0, 0, 1, 2)], s.IntN(12)}
		if s.subject.kind == oracle.Delegation && s.subject.subscription == subscriptions[2] {
			s.subject.subscription = subscriptions[0]
		}
	}
	return s.subject
}

func (s *scenario) currentSubject() subject {
	if s.subject.kind == "" {
		return s.nextSubject()
	}
	return s.subject
}

// nextAsk is a random request of any of the theme's kinds, or a removal.
func (s *scenario) nextAsk() ask {
	if s.chance(22) {
		if removal, ok := s.askRemoval(); ok {
			return removal
		}
	}
	return s.askAbout(s.nextSubject())
}

func (s *scenario) askAbout(about subject) ask {
	fields, things := askFor[about.kind](s.dice, about.which)
	a := ask{Ask: oracle.Ask{Things: things}, subject: about, body: object{about.kind: fields}}
	if about.kind == oracle.Remediation {
		return s.register(a)
	}
	if a.Term = s.suite.term(s.dice, things[0]); a.Term > 0 {
		a.body["expiresIn"] = duration(a.Term)
	}
	if a.Adopt = s.chance(15) || (s.justPlanted && s.chance(50)); a.Adopt {
		a.body["adopt"] = true
	}
	if a.Repair = s.chance(20); a.Repair {
		a.body["onDrift"] = "repair"
	}
	return s.register(a)
}

// seldomTimed gives no short term to what can be built on, whose end would take other callers' holds with it.
func seldomTimed(d dice, thing oracle.Thing) time.Duration {
	term := oneOf(d, 0, 0, 0, 0, 0, longTerm, shortTerm, shortTerm)
	if term == shortTerm && canBeBuiltOn(thing) {
		return longTerm
	}
	return term
}

func oftenTimed(d dice, _ oracle.Thing) time.Duration {
	return oneOf(d, 0, 0, longTerm, shortTerm, shortTerm)
}

// canBeBuiltOn reports whether another assignment can need the thing.
func canBeBuiltOn(thing oracle.Thing) bool {
	return thing.Kind == oracle.PolicyDefinition || thing.Kind == oracle.PolicySetDefinition || thing.Policy == rig.AllowedLocations
}

// register gives the ask a reference, by which its requests are known again.
func (s *scenario) register(a ask) ask {
	next := reference(len(s.asks) + 1)
	a.body["reference"], s.asks[next] = next, a
	return a
}

func reference(n int) string { return fmt.Sprint("ask-", n) }

// assignment is what the test reads of one, to have something to remove.
type assignment struct {
	ID, Scope, Summary string
	Holds              []struct {
		ID, HeldBy  string
		ExpiresAt   time.Time
		RequestedBy struct{ ObjectID string }
	}
}

// held returns the assignments that have a hold, in an order that does not depend on their ids.
func (s *scenario) held() []assignment {
	all := slices.DeleteFunc(rig.List[assignment](s.users[admin], "/v1/assignments?limit=1000"), func(a assignment) bool { return len(a.Holds) == 0 })
	slices.SortStableFunc(all, func(a, b assignment) int { return strings.Compare(a.Scope+a.Summary, b.Scope+b.Summary) })
	return all
}

func (s *scenario) askRemoval() (ask, bool) {
	held := s.held()
	if len(held) == 0 {
		return ask{}, false
	}
	target := oneOf(s.dice, held...)
	if last := slices.IndexFunc(held, func(a assignment) bool { return a.ID == s.lastAssignment }); s.chance(50) && last >= 0 {
		target = held[last]
	}
	a := removalOf(target.ID, subscriptionOf(target.Scope))
	fields := a.body[oracle.Removal].(object)
	if hold := oneOf(s.dice, target.Holds...); s.chance(40) {
		fields["holdId"], a.HoldOwner = hold.ID, hold.RequestedBy.ObjectID
	}
	if s.chance(12) {
		fields["release"] = true
	}
	s.note("%s is %s at %s", target.ID, target.Summary, target.Scope)
	return s.register(a), true
}

func removalOf(assignmentID, subscription string) ask {
	return ask{subject: subject{kind: oracle.Removal, subscription: subscription}, body: object{oracle.Removal: object{"assignmentId": assignmentID}}}
}

func subscriptionOf(scope string) string { return scope[:len(subscriptions[0])] }

// callerFor is more often than not a narrow caller whose rules come near to allowing the asks.
func (s *scenario) callerFor(asks ...ask) string {
	near := slices.DeleteFunc(slices.Clone(narrowCallers), func(caller string) bool {
		return slices.ContainsFunc(asks, func(a ask) bool { return !s.oracle.MayAsk(caller, a.in(a.subscription)) })
	})
	switch roll := s.IntN(100); {
	case roll < 15:
		return oneOf(s.dice, narrowCallers...)
	case roll < 70 && len(near) > 0:
		return oneOf(s.dice, near...)
	default:
		return admin
	}
}

func with(body object, field string, value any) object {
	body = maps.Clone(body)
	body[field] = value
	return body
}

func (a ask) sameThing(other ask) bool {
	return len(a.Things) > 0 && len(other.Things) > 0 && a.Things[0].Name == other.Things[0].Name
}
