package throttle

import "time"

const (
	// busy is how many calls a subscription or tenant must have had accepted for the next refusal to count as its own.
	busy = 15
	// lately is how soon after a refusal's wait another one counts as following it.
	lately = 10 * time.Second
)

// Call is a call to a resource provider.
type Call struct {
	// Keys name what the provider may be counting it by: its subscription, its tenant and its principal.
	Keys     [3]string
	Priority Priority
	// Begun says that an earlier call of its step has gone, and would be wasted if this one did not.
	Begun bool
}

// overdraft is how many tokens the call may owe. Calls that may owe less wait until those are paid back.
func (c Call) overdraft() float64 {
	switch {
	case c.Priority == Spare:
		return -1
	case c.Priority == Ending && c.Begun:
		return 12
	case c.Priority == Ending:
		return 9
	case c.Begun:
		return 5
	case c.Priority == Awaited:
		return 1
	default:
		return 0
	}
}

// Limits are those of a call's keys.
type Limits [3]*Limit

// Take takes a token from every limit and returns 0, or takes none and says when to come back.
func (ls Limits) Take(now time.Time, call Call) time.Duration {
	for _, l := range ls {
		l.refill(now)
		if wait := l.wait(call); wait > 0 {
			return wait
		}
	}
	for _, l := range ls {
		if l.Accepted++; l.Rate > 0 {
			l.Tokens--
		}
	}
	return 0
}

// InForce reports whether any limit holds calls back.
func (ls Limits) InForce() bool { return ls[0].Rate > 0 || ls[1].Rate > 0 || ls[2].Rate > 0 }

// Refused learns from the provider's refusal of a call that was sent at some time.
//
// Azure does not say what it counted. The subscription is always slowed. Unless the refusal
// is plainly its own, so is its tenant once two subscriptions have been refused there, and so on up.
func (ls Limits) Refused(now time.Time, call Call, sent time.Time, retryAfter time.Duration) {
	for _, l := range ls {
		l.refill(now)
		l.Accepted = max(l.Accepted-1, 0)
	}
	for level, l := range ls {
		if l.Rate > 0 && sent.Before(l.RetryAt) {
			return // it went before the last refusal's wait was over, and so says nothing of the new rate
		}
		narrower := ""
		if level > 0 {
			narrower = call.Keys[level-1]
		}
		follows := now.Sub(l.RetryAt) < lately
		if l.InARow++; l.Rate == 0 || l.Accepted > 0 {
			l.InARow = 0
		}
		// It is its own if it is busy, or if it is refused every time.
		own := (l.Rate > 0 && l.Accepted >= busy) || l.InARow > 1 || (l.InARow == 1 && follows)
		if level == 0 || l.Rate > 0 || (follows && l.RefusedIn != narrower) {
			l.lower()
		}
		l.RefusedAt, l.RefusedIn, l.RetryAt, l.Accepted = now, narrower, now.Add(retryAfter), 0
		if own {
			return
		}
	}
}
