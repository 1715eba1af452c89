package azure

import (
	"context"
	"math"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tenantry/tenantry/internal/armid"
	"github.com/tenantry/tenantry/internal/throttle"
)

// Budget shares ARM's token buckets among all replicas. A bucket is named by
// its key, holds capacity tokens and is refilled at perSecond.
type Budget interface {
	// Take takes one token and returns 0, or takes none and says when to come back.
	Take(ctx context.Context, key string, capacity, perSecond float64, priority throttle.Priority) (wait time.Duration, err error)
	// Observe passes on what ARM said was left, in its answer to a call sent age ago.
	Observe(ctx context.Context, key string, capacity, perSecond, remaining float64, age time.Duration)
	// Block makes everybody hold off the bucket for d.
	Block(ctx context.Context, key string, capacity, perSecond float64, d time.Duration)
	// TakeLearned is Take for what has been learned of a provider's limits. It also reports whether any is in force.
	TakeLearned(ctx context.Context, call throttle.Call) (wait time.Duration, inForce bool, err error)
	// Learn passes on a provider's refusal of a call.
	Learn(ctx context.Context, call throttle.Call, sent time.Time, retryAfter time.Duration)
}

type bucket struct {
	key                 string
	capacity, perSecond float64
}

// ownerOf returns the subscription of the path or, if the path has none, the token's tenant.
func ownerOf(request *http.Request, c *call) string {
	if segments := strings.SplitN(request.URL.Path, "/", 4); len(segments) > 2 && strings.EqualFold(segments[1], "subscriptions") {
		if id, err := armid.ParseGUID(segments[2]); err == nil {
			return "subscription/" + id.String()
		}
	}
	return "tenant/" + c.session.tenant.String()
}

// bucketOf returns the bucket that ARM charges.
func bucketOf(request *http.Request, c *call, bearer *token) bucket {
	key := bearer.principal.String() + "/" + ownerOf(request, c)
	switch {
	case !c.writes():
		return bucket{key + "/reads", 250, 25}
	case request.Method == http.MethodDelete:
		return bucket{key + "/deletes", 200, 10}
	}
	return bucket{key + "/writes", 200, 10}
}

func (w *wire) take(ctx context.Context, c *call, from bucket, to providerCall) error {
	if w.Budget == nil {
		return nil
	}
	wait, err := w.takeLearned(ctx, to)
	if wait == 0 && err == nil {
		wait, err = w.Budget.Take(ctx, from.key, from.capacity, from.perSecond, to.Priority)
	}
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

// account tells the budget what an answer says of ARM's bucket and of the provider. The refusal may be nil.
func (w *wire) account(ctx context.Context, b bucket, to providerCall, header http.Header, refusal *Error, sent time.Time) {
	if w.Budget == nil {
		return
	}
	remaining, providers := lowestRemaining(header)
	if !math.IsInf(remaining, 1) {
		w.instruments.recordRemaining(ctx, b, remaining)
		w.Budget.Observe(ctx, b.key, b.capacity, b.perSecond, remaining, time.Since(sent))
	}
	defer to.provider.markKnown()
	if !math.IsInf(providers, 1) {
		to.provider.announced(providers)
	}
	// Any other 429 is one busy resource, which is no reason for other calls to wait.
	switch {
	case refusal == nil || refusal.Cause != Throttled:
	case remaining == 0 || isOneOf(refusal.Code, "SubscriptionRequestsThrottled", "TenantRequestsThrottled"):
		w.Budget.Block(ctx, b.key, b.capacity, b.perSecond, refusal.RetryAfter)
	case providers == 0 || strings.HasSuffix(strings.ToLower(refusal.Code), "throttled") || isOneOf(refusal.Code, "TooManyRequests"):
		to.provider.limitedFor(refusal.RetryAfter)
		w.Budget.Learn(ctx, to.Call, sent, refusal.RetryAfter)
	}
}

func isOneOf(code string, codes ...string) bool {
	return slices.ContainsFunc(codes, func(other string) bool { return strings.EqualFold(code, other) })
}

// lowestRemaining returns how many calls ARM and the provider say are left. Each is infinite if they do not say.
func lowestRemaining(header http.Header) (arms, providers float64) {
	arms, providers = math.Inf(1), math.Inf(1)
	for name, values := range header {
		if !strings.HasPrefix(name, "X-Ms-Ratelimit-Remaining-") {
			continue
		}
		switch left, err := strconv.ParseUint(values[0], 10, 32); {
		case err != nil:
		case strings.Contains(name, "-Resource"):
			providers = min(providers, float64(left))
		default:
			arms = min(arms, float64(left))
		}
	}
	return arms, providers
}
