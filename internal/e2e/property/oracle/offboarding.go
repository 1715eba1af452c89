package oracle

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"
)

// GrantedAfterOffboarding is the situation in which property 5 let a grant pass only because of who asked, and when.
const GrantedAfterOffboarding = "granted after an offboarding, as newly asked"

// Offboarding is one that was accepted.
type Offboarding struct {
	// Principal is an object id. It is empty for a tenant.
	Principal string
	// Subscriptions are those of the one tenant that this is about, as scopes.
	Subscriptions []string
	SentAt        time.Time
	// Requests are the ids of those that it made.
	Requests []string
	// Unfinished are the requests that had not ended, as they were read between the answer and ReadAt.
	// Each step that was running may have a write on its way.
	Unfinished []Record
	ReadAt     time.Time

	// arrived has the writes that were on their way, as a request's id and a path.
	arrived [][2]string
}

func (o *Offboarding) String() string {
	return fmt.Sprintf("the offboarding of %s in the tenant of %s", cmp.Or(o.Principal, "everything"), o.Subscriptions[0])
}

// Offboarded notes an offboarding.
func (w *Watch) Offboarded(o Offboarding) { w.offboardings = append(w.offboardings, &o) }

// offboardingsLasted holds that nothing submitted before an offboarding granted after it, nor did a rollout, a retry,
// a rollback or a repair until a direct request had.
func (w *Watch) offboardingsLasted(puts []*put) (violations []string) {
	for _, p := range puts {
		for _, o := range w.offboardings {
			if p.At.Before(o.ReadAt) || !o.covers(p.object.scope) || o.wasOnItsWay(p) {
				continue
			}
			if fault := w.judgeAfter(o, p); fault != "" {
				violations = append(violations, fmt.Sprintf("property 5, offboarding: %s %s sent PUT %s after %s, and %s", p.run.Record.ID, p.run, p.Path, o, fault))
			}
		}
	}
	return violations
}

func (w *Watch) judgeAfter(o *Offboarding, p *put) (fault string) {
	before := p.run.submittedAt().Before(o.SentAt)
	switch {
	case before && o.Principal != "" && p.run.Caller == o.Principal && w.grants(p, ""):
		return "that principal had submitted it before"
	case !w.grants(p, o.Principal):
		return ""
	case before:
		return "it was submitted before"
	case !p.run.direct() && !w.isLifted(o, p.At):
		return "no direct request has granted since"
	}
	w.reached(GrantedAfterOffboarding)
	return ""
}

func (o *Offboarding) covers(scope string) bool {
	return slices.ContainsFunc(o.Subscriptions, func(subscription string) bool { return strings.HasPrefix(scope, subscription) })
}

// wasOnItsWay is true once for each step that was running.
func (o *Offboarding) wasOnItsWay(p *put) bool {
	write := [2]string{p.run.Record.ID, p.object.id}
	running := slices.ContainsFunc(o.Unfinished, func(r Record) bool {
		return r.ID == p.run.Record.ID && slices.ContainsFunc(r.Plan.Steps, func(s Step) bool { return s.Status == "Running" && strings.EqualFold(s.AzureID, p.Path) })
	})
	if !running || slices.Contains(o.arrived, write) {
		return false
	}
	o.arrived = append(o.arrived, write)
	return true
}

// grants reports whether a PUT would give the principal what they cannot have had. With no principal it is about anyone, and any object.
func (w *Watch) grants(p *put, principal string) bool {
	given := w.azure.givenBy(p.object, principal)
	lose := func(had *object) {
		given = slices.DeleteFunc(given, func(entry Authorization) bool { return slices.Contains(w.azure.givenBy(had, principal), entry) })
	}
	if p.before != nil {
		lose(p.before)
	}
	// What another request has sent may have landed since that look.
	for _, other := range w.sent[:slices.Index(w.sent, p)] {
		if other.object.id == p.object.id && other.run != p.run && other.At.After(p.lookedAt.Add(-w.doubt)) && other.Status != http.StatusTooManyRequests {
			lose(other.object)
		}
	}
	return len(given) > 0
}

// givenBy returns the roles that an object gives a principal. With no principal it returns everyone's, and an empty one for the object itself.
func (a *azure) givenBy(o *object, principal string) []Authorization {
	given := []Authorization{{}}
	switch p := &o.Properties; o.armType {
	case RoleType:
		given = []Authorization{{PrincipalID: p.PrincipalID}}
	case OfferType:
		given = slices.Clone(p.Authorizations)
	case DelegationType:
		if offer := a.seen[strings.ToLower(p.RegistrationDefinitionID)]; offer != nil {
			given = append(given, offer.Properties.Authorizations...)
		}
	}
	return slices.DeleteFunc(given, func(entry Authorization) bool { return principal != "" && entry.PrincipalID != principal })
}

// direct reports whether someone asked for exactly this request, when it was made.
func (r *Run) direct() bool {
	return r.Cause == Asked && r.Record.RolloutID == "" && r.Record.RetryOf == ""
}

func (r *Run) submittedAt() time.Time {
	if r.Record.RolloutID != "" {
		return r.RolloutAt
	}
	return r.Record.CreatedAt
}

// asksAgain reports whether the request is a direct one, made after the offboarding, for what that ended.
func (r *watched) asksAgain(o *Offboarding) bool {
	return r.direct() && r.Record.CreatedAt.After(o.SentAt) && slices.ContainsFunc(r.Ask.Things, func(thing Thing) bool {
		return o.covers(thing.Scope) && (o.Principal == "" || slices.Contains(thing.Principals, o.Principal))
	})
}

func (w *Watch) isLifted(o *Offboarding, by time.Time) bool {
	return len(w.runsWhere(func(r *watched) bool {
		return r.asksAgain(o) && r.has("Succeeded", "Running") && r.Record.CreatedAt.Before(by)
	})) > 0
}

// leftByOffboardings describes what an offboarding should have ended, such as a write that was on its way, and that nobody has asked for since.
func (w *Watch) leftByOffboardings() (left []string) {
	for _, o := range w.offboardings {
		unfinished := w.runsWhere(func(r *watched) bool { return slices.Contains(o.Requests, r.Record.ID) && r.ended() && !r.succeeded() })
		if len(unfinished) > 0 || len(w.runsWhere(func(r *watched) bool { return r.asksAgain(o) && r.mayHold() })) > 0 {
			continue
		}
		for _, there := range w.azure.objects {
			thing := w.azure.thingOf(there)
			askers := w.askersOf(thing)
			if o.covers(there.scope) && !thing.Inert && len(askers) > 0 && !w.isReleased(askers) && len(w.azure.givenBy(there, o.Principal)) > 0 {
				left = append(left, fmt.Sprintf("property 5, offboarding: %s (%s) is in Azure after %s", thing.Name, there.id, o))
			}
		}
	}
	return left
}
