package azuresim

import (
	"cmp"
	"math"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/time/rate"
)

// class is the kind of operation that a bucket counts.
type class string

const (
	reads   class = "reads"
	writes  class = "writes"
	deletes class = "deletes"
)

func (c *call) class() class {
	switch {
	case c.method == http.MethodDelete:
		return deletes
	case c.method == http.MethodGet || c.method == http.MethodHead || c.is(typeSummarize):
		return reads
	default:
		return writes
	}
}

// allPrincipals is how many times larger a subscription's shared bucket is than one principal's.
const allPrincipals = 15

type bucketKey struct {
	owner, principal string
	class            class
}

// buckets are ARM's token buckets.
type buckets struct {
	scale     float64
	readings  Readings
	leastWait int
	now       func() time.Time

	mu       sync.Mutex
	limiters map[bucketKey]*rate.Limiter
}

func newBuckets(opts Options, t timing) *buckets {
	return &buckets{
		scale: cmp.Or(opts.BucketScale, 1), readings: opts.Readings,
		leastWait: t.throttleWait, now: opts.now, limiters: map[bucketKey]*rate.Limiter{},
	}
}

// draw is one bucket that a call needs a token from.
type draw struct {
	header, code string
	limiter      *rate.Limiter
}

func (b *buckets) limiter(key bucketKey, size, refill float64) *rate.Limiter {
	if b.limiters[key] == nil {
		b.limiters[key] = rate.NewLimiter(rate.Limit(refill), max(int(size), 1))
	}
	return b.limiters[key]
}

func (b *buckets) draws(c *call) []draw {
	class, size, refill := c.class(), 200*b.scale, 10*b.scale
	if class == reads {
		size, refill = 250*b.scale, 25*b.scale
	}
	own := b.limiter(bucketKey{cmp.Or(c.subscription, c.caller.tenant), c.caller.principal, class}, size, refill)
	draws := []draw{{"tenant-" + string(class), "TenantRequestsThrottled", own}}
	if c.subscription != "" {
		const code = "SubscriptionRequestsThrottled"
		shared := b.limiter(bucketKey{c.subscription, "", class}, size*allPrincipals, refill*allPrincipals)
		draws = []draw{{"subscription-" + string(class), code, own}, {"subscription-global-" + string(class), code, shared}}
	}
	if limit := float64(b.readings.AuthorizationCallsPerMinute); limit > 0 && strings.EqualFold(c.namespace(), "Microsoft.Authorization") {
		provider := b.limiter(bucketKey{owner: b.countedBy(c), principal: c.caller.principal}, limit, limit/60)
		draws = append(draws, draw{"subscription-resource-requests", "ResourceRequestsThrottled", provider})
	}
	return draws
}

// countedBy returns what Microsoft.Authorization counts a principal's call under. It is empty if it counts them all together.
func (b *buckets) countedBy(c *call) string {
	switch {
	case b.readings.AuthorizationCountsBySubscription:
		return cmp.Or(c.subscription, c.caller.tenant)
	case b.readings.AuthorizationCountsByTenant:
		return c.tenantCalled()
	default:
		return ""
	}
}

// tenantCalled is the tenant of the call's subscription or, if there is none, of its token.
func (c *call) tenantCalled() string {
	defer c.world.enter()()
	if at, found := c.world.locate(c.world.tenants[c.caller.tenant], c.path); found {
		return at.tenant.id
	}
	return c.caller.tenant
}

// charge takes a token from each of the call's buckets, or from none. It returns
// the headers that say what is left, and a 429 if a bucket was empty.
func (b *buckets) charge(c *call) (map[string]string, *reply) {
	b.mu.Lock()
	defer b.mu.Unlock()
	now, draws := b.now(), b.draws(c)
	var throttled *reply
	for _, d := range draws {
		if short := 1 - d.limiter.TokensAt(now); short > 0 {
			wait := max(int(math.Ceil(short/float64(d.limiter.Limit()))), b.leastWait)
			throttled = failure(http.StatusTooManyRequests, d.code,
				"Too many %s by '%s' on '%s'. Please try again after '%d' seconds.",
				c.class(), c.caller.principal, cmp.Or(c.subscription, c.caller.tenant), wait,
			).with("Retry-After", strconv.Itoa(wait)).fromGateway()
		}
	}
	remaining := make(map[string]string, len(draws))
	for _, d := range draws {
		if throttled == nil {
			d.limiter.AllowN(now, 1)
		}
		remaining["x-ms-ratelimit-remaining-"+d.header] = strconv.Itoa(int(d.limiter.TokensAt(now)))
	}
	return remaining, throttled
}
