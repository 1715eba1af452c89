package edge

import (
	"cmp"
	"net/netip"

	"github.com/maypok86/otter/v2"
	"golang.org/x/time/rate"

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

func senderAt(remoteAddr string) sender {
	remote, _ := netip.ParseAddrPort(remoteAddr) // Senders without an IP address share a bucket.
	return sender{address: remote.Addr()}
}

// rates holds a token bucket for each of the busiest senders.
type rates struct {
	perSecond, burst int
	buckets          *otter.Cache[sender, *rate.Limiter]
}

func newRates(perSecond, burst int) *rates {
	perSecond = cmp.Or(perSecond, defaultRate)
	return &rates{perSecond, cmp.Or(burst, 2*perSecond), otter.Must(&otter.Options[sender, *rate.Limiter]{MaximumSize: maxSenders})}
}

func (r *rates) take(from sender) error {
	bucket, _ := r.buckets.ComputeIfAbsent(from, func() (*rate.Limiter, bool) {
		return rate.NewLimiter(rate.Limit(r.perSecond), r.burst), false
	})
	if bucket.Allow() {
		return nil
	}
	return governance.Refuse(governance.TooMany, "", "RateLimited", "You are past the limit of %d calls a second. Slow down, or send requests in batches.", r.perSecond)
}
