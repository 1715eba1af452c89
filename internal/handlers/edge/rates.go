package edge

import (
	"cmp"
	"net/netip"

	"golang.org/x/time/rate"

	"github.com/tenantry/tenantry/internal/cache"
	"github.com/tenantry/tenantry/internal/governance"
)

const (
	defaultRate = 10_000
	maxSenders  = 50_000
)

// sender is a signed-in caller or, on routes that take no token, an address.
type sender struct {
	principal governance.Principal
	address   netip.Addr
}

func senderOf(caller governance.Principal, remoteAddr string) sender {
	if caller != (governance.Principal{}) {
		return sender{principal: caller}
	}
	remote, _ := netip.ParseAddrPort(remoteAddr) // Senders without an IP address share a bucket.
	return sender{address: remote.Addr()}
}

// rates holds a token bucket for each of the busiest senders.
type rates struct {
	perSecond, burst int
	buckets          cache.Cache[sender, *rate.Limiter]
}

func newRates(perSecond, burst int) *rates {
	perSecond = cmp.Or(perSecond, defaultRate)
	return &rates{perSecond, cmp.Or(burst, 2*perSecond), cache.New[sender, *rate.Limiter](maxSenders, 0)}
}

func (r *rates) take(from sender) error {
	bucket, known := r.buckets.Get(from)
	if !known {
		bucket = r.buckets.SetUnless(from, rate.NewLimiter(rate.Limit(r.perSecond), r.burst), func(*rate.Limiter) bool { return true })
	}
	if bucket.Allow() {
		return nil
	}
	return governance.Refuse(governance.TooMany, "", "RateLimited", "You are past the limit of %d calls a second. Slow down, or send requests in batches.", r.perSecond)
}
