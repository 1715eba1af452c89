package throttle

import (
	"math"
	"time"
)

const (
	// firstRate is tried until a rate has been measured. It is the one figure that is known of Microsoft.Authorization.
	firstRate = 2.0
	leastRate = 0.2
	// margin keeps the rate under the measured one for a while. The provider's bucket saves what is left unused.
	margin = 0.8
	// doubling is how long after a refusal the rate has doubled. It grows slowly at first, and then ever faster.
	doubling = 30 * time.Second
	// Memory is how long a limit outlasts the wait that its last refusal asked for.
	Memory = 4 * doubling
	// mostPlaces is how many times the learned rate callers may come back at, to find out that it has grown.
	mostPlaces = 10
)

// Limit is what has been learned of a provider's limit in one subscription, in one tenant, or for one principal.
// Its zero value holds nothing back.
type Limit struct {
	// Rate is the calls a second that are allowed at RetryAt. It is 0 if there is no limit.
	Rate   float64   `json:"rate"`
	Tokens float64   `json:"tokens"`
	AsOf   time.Time `json:"asOf"`
	Lines  Lines     `json:"lines"`

	// The last refusal came at RefusedAt, in the narrower limit RefusedIn, and asked for no call before RetryAt.
	RefusedAt time.Time `json:"refusedAt"`
	RefusedIn string    `json:"refusedIn"`
	RetryAt   time.Time `json:"retryAt"`
	// Accepted counts the calls since then that have not been refused.
	Accepted int `json:"accepted"`
	// InARow counts the refusals before the last one with no call accepted in between.
	InARow int `json:"inARow"`
}

func (l *Limit) rateAt(t time.Time) float64 {
	age := min(max(t.Sub(l.RetryAt), 0), Memory).Seconds() / doubling.Seconds()
	return l.Rate * math.Exp2(age*age)
}

// refill also forgets a limit that has worn off.
func (l *Limit) refill(now time.Time) {
	if now.Sub(l.RetryAt) > Memory {
		*l = Limit{}
	}
	rate := l.rateAt(now)
	l.Tokens, l.AsOf = min(max(rate, 2), l.Tokens+max(0, now.Sub(l.AsOf).Seconds())*rate), now
}

// wait returns 0 if the call may go, and otherwise gives it a place in line.
func (l *Limit) wait(call Call) time.Duration {
	if l.Rate == 0 {
		return 0
	}
	need := 1 - call.overdraft()
	soonest := l.AsOf
	if l.Tokens < need {
		soonest = soonest.Add(Seconds((need - l.Tokens) / l.rateAt(l.AsOf)))
	}
	// Another call's refusal may be about other calls than those that end access, which therefore find out for themselves.
	if call.Priority != Ending && soonest.Before(l.RetryAt) {
		soonest = l.RetryAt
	}
	if !soonest.After(l.AsOf) {
		return 0
	}
	gap := Seconds(1 / min(l.rateAt(l.Lines[call.Priority]), mostPlaces*l.Rate))
	return l.Lines.Join(call.Priority, gap, soonest).Sub(l.AsOf)
}

// lower sets the rate after a refusal. The provider's bucket was as empty at the last
// one as it is now, so the calls that were accepted in between measure its refill.
func (l *Limit) lower() {
	if l.Rate == 0 {
		l.Rate = firstRate
	} else {
		// A measure over a short or idle time is too low, so the rate falls by half at most.
		l.Rate = max(margin*float64(l.Accepted)/l.AsOf.Sub(l.RefusedAt).Seconds(), l.Rate/2, leastRate)
	}
	l.Tokens = min(l.Tokens, 0)
}
