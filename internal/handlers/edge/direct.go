package edge

import (
	"context"
	"net/url"

	"github.com/tenantry/tenantry/internal/governance"
)

// WithCaller returns a context in which the strict server can be called
// directly, as a caller who has signed in some other way.
func WithCaller(ctx context.Context, caller governance.Caller) context.Context {
	c := callOf(ctx)
	c.caller = caller
	return context.WithValue(ctx, callKey{}, c)
}

// Cursor returns the cursor in a link from NextLink.
func Cursor(nextLink string) string {
	link, err := url.Parse(nextLink)
	if err != nil {
		return ""
	}
	return link.Query().Get("cursor")
}

// Limiter is the API's rate limit, for routes that are mounted beside it.
type Limiter struct{ rates *rates }

// NewLimiter returns a limiter with buckets of its own. Zero means the default.
func NewLimiter(perSecond, burst int) Limiter { return Limiter{newRates(perSecond, burst)} }

// Take counts a call against its caller or, if that is zero, its address. Past
// the limit it returns a governance.Problem.
func (l Limiter) Take(caller governance.Principal, remoteAddr string) error {
	return l.rates.take(senderOf(caller, remoteAddr))
}
