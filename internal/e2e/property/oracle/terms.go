package oracle

import (
	"fmt"
	"slices"
	"time"
)

// PastTheirEnd describes what is in Azure although every term for which it was allowed is over.
// Expiry takes a moment, so only what stays on this list has been lengthened.
func (o *Oracle) PastTheirEnd(now time.Time) (late []string) {
	for _, there := range o.azure.objects {
		thing := o.azure.thingOf(there)
		claims := o.model.claimsOn(thing)
		if len(claims) == 0 || thing.Inert || o.model.neverEnds[thing.key()] {
			continue
		}
		if last := slices.MaxFunc(claims, byEnd); last.until.Before(now) {
			late = append(late, fmt.Sprintf("property 3, terms: %s at %s is still there %s after the end of the last term that a rule allowed, that of %s",
				thing.Name, thing.Scope, now.Sub(last.until).Round(time.Second), last.caller))
		}
	}
	slices.Sort(late)
	return late
}

func byEnd(a, b *claim) int { return a.until.Compare(b.until) }

// LastShortEnd is when the last of the terms that end during a test is over.
func (o *Oracle) LastShortEnd() (last time.Time) {
	for _, c := range o.model.claims {
		if c.until.Sub(c.since) < time.Minute && c.until.After(last) {
			last = c.until
		}
	}
	return last
}
