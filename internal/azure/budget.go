package azure

import (
	"context"
	"math"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/tenantry/tenantry/internal/armid"
)

// Budget shares ARM's token buckets among all replicas. A bucket is named by
// its key, holds capacity tokens and is refilled at perSecond.
type Budget interface {
	// Take takes one token and returns 0, or takes none and says when to come back.
	Take(ctx context.Context, key string, capacity, perSecond float64) (wait time.Duration, err error)
	// Observe passes on what ARM said was left, in its answer to a call sent age ago.
	Observe(ctx context.Context, key string, capacity, perSecond, remaining float64, age time.Duration)
	// Block makes everybody hold off the bucket for d.
	Block(ctx context.Context, key string, capacity, perSecond float64, d time.Duration)
}

type bucket struct {
	key                 string
	capacity, perSecond float64
}

// bucketOf returns the bucket that ARM charges: the principal's in the
// subscription of the path or, if the path has none, in the token's tenant.
func bucketOf(request *http.Request, c *call, bearer *token) bucket {
	owner := "tenant/" + c.session.tenant.String()
	if segments := strings.SplitN(request.URL.Path, "/", 4); len(segments) > 2 && strings.EqualFold(segments[1], "subscriptions") {
		if id, err := armid.ParseGUID(segments[2]); err == nil {
			owner = "subscription/" + id.String()
		}
	}
	key := bearer.principal.String() + "/" + owner
	switch {
	case !c.writes():
		return bucket{key + "/reads", 250, 25}
	case request.Method == http.MethodDelete:
		return bucket{key + "/deletes", 200, 10}
	}
	return bucket{key + "/writes", 200, 10}
}

func (w *wire) take(ctx context.Context, c *call, from bucket) error {
	if w.Budget == nil {
		return nil
	}
	wait, err := w.Budget.Take(ctx, from.key, from.capacity, from.perSecond)
	switch {
	case err != nil && ctx.Err() != nil:
		return ctx.Err()
	case err != nil:
		w.Logger.WarnContext(ctx, "the budget of ARM calls cannot be read", "error", err)
		return &Error{Cause: Unavailable, Message: "The call was not sent, because the budget of calls to Azure cannot be read."}
	case wait > 0:
		w.instruments.countThrottled(ctx, c, "budget")
		return &Error{Cause: Throttled, RetryAfter: wait, Message: "The call waits its turn, to stay within Azure's rate limit."}
	}
	return nil
}

// account tells the budget what an answer says of the bucket. The refusal may be nil.
func (w *wire) account(ctx context.Context, b bucket, header http.Header, refusal *Error, age time.Duration) {
	if w.Budget == nil {
		return
	}
	remaining := lowestRemaining(header)
	if !math.IsInf(remaining, 1) {
		w.instruments.recordRemaining(ctx, b, remaining)
		w.Budget.Observe(ctx, b.key, b.capacity, b.perSecond, remaining, age)
	}
	// Any other 429 is one busy resource, which is no reason for other calls to wait.
	if refusal != nil && refusal.Cause == Throttled && (remaining == 0 || namesQuota(refusal.Code)) {
		w.Budget.Block(ctx, b.key, b.capacity, b.perSecond, refusal.RetryAfter)
	}
}

func namesQuota(code string) bool {
	return strings.HasSuffix(strings.ToLower(code), "throttled") || strings.EqualFold(code, "TooManyRequests")
}

func lowestRemaining(header http.Header) float64 {
	lowest := math.Inf(1)
	for name, values := range header {
		if !strings.HasPrefix(name, "X-Ms-Ratelimit-Remaining-") {
			continue
		}
		if left, err := strconv.ParseUint(values[0], 10, 32); err == nil {
			lowest = min(lowest, float64(left))
		}
	}
	return lowest
}
