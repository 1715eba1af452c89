// Package throttle decides which calls to Azure go first, and learns the limits of resource providers. It does no I/O.
package throttle

import "time"

// Priority says which calls go first when there are too few tokens for all.
type Priority int

// The priorities, from the highest.
const (
	// Ending is a call of a request that ends access.
	Ending Priority = iota
	// Awaited is a read for a plan, an answer or a confirmation, which cannot wait long.
	Awaited
	// Queued is a call that can come back at any later time.
	Queued
	// Spare is a call that nobody waits for, such as a sweep's. It takes only tokens that the others have left.
	Spare
)

// Lines has the last place that was given to callers of each priority who found no token.
//
// A place is a time at which a token should be free. It is no reservation, so it holds
// nobody up if it is never used, and a later word from Azure applies to those in line too.
type Lines [Spare + 1]time.Time

// Join gives a place that is at least gap after the last one, and not before soonest.
func (l *Lines) Join(p Priority, gap time.Duration, soonest time.Time) time.Time {
	if l[p] = l[p].Add(gap); l[p].Before(soonest) {
		l[p] = soonest
	}
	return l[p]
}

// Seconds is a duration, rounded up so that the token is there at its end.
func Seconds(seconds float64) time.Duration {
	return time.Duration(seconds*float64(time.Second)) + time.Microsecond
}
