package azure

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/google/uuid"

	"github.com/tenantry/tenantry/internal/throttle"
)

type (
	correlationKey struct{}
	sendByKey      struct{}
	patienceKey    struct{}
	callKey        struct{}
	readSinceKey   struct{}
	workKey        struct{}
)

// WithCorrelation makes calls carry an id into Azure's activity log. ARM takes
// only GUIDs, so any other id is sent as a GUID derived from it.
func WithCorrelation(ctx context.Context, id string) context.Context {
	guid, err := uuid.Parse(id)
	if err != nil {
		guid = uuid.NewSHA1(uuid.NameSpaceURL, []byte(id))
	}
	return context.WithValue(ctx, correlationKey{}, guid.String())
}

// SendBy keeps a write that has not left by the deadline from leaving at all.
// It fences a replica that stalled and whose work another has taken over.
func SendBy(ctx context.Context, deadline time.Time) context.Context {
	return context.WithValue(ctx, sendByKey{}, deadline)
}

func tooLate(ctx context.Context) bool {
	deadline, ok := ctx.Value(sendByKey{}).(time.Time)
	now := time.Now()
	// The monotonic clock stands still while a machine is suspended, so the wall clock is asked too.
	return ok && (now.After(deadline) || now.Round(0).After(deadline))
}

// WithPriority gives a priority to the calls of one piece of work, such as a try at a step. Other calls are throttle.Awaited.
func WithPriority(ctx context.Context, priority throttle.Priority) context.Context {
	return context.WithValue(ctx, workKey{}, &work{priority: priority})
}

type work struct {
	priority   throttle.Priority
	lastCalled atomic.Pointer[provider]
}

func workOf(ctx context.Context) *work {
	found, _ := ctx.Value(workKey{}).(*work)
	return found
}

// ReadSince has custom definitions read again unless they were at or after this time.
func ReadSince(ctx context.Context, since time.Time) context.Context {
	return context.WithValue(ctx, readSinceKey{}, since)
}

// Patient lets throttled reads sleep, for this long in all. Otherwise nothing waits.
func Patient(ctx context.Context, total time.Duration) context.Context {
	return context.WithValue(ctx, patienceKey{}, &patience{left: total})
}

type patience struct {
	mu   sync.Mutex
	left time.Duration
	// paidUntil makes sleeps that overlap count once.
	paidUntil time.Time
}

func (p *patience) spend(wait time.Duration) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	end := time.Now().Add(wait)
	cost := min(wait, end.Sub(p.paidUntil))
	if cost > p.left {
		return false
	}
	if cost > 0 {
		p.left, p.paidUntil = p.left-cost, end
	}
	return true
}

// sleptOff reports whether err is throttling that the caller had the patience to wait out.
func sleptOff(ctx context.Context, err error) bool {
	refusal := AsError(err)
	p, patient := ctx.Value(patienceKey{}).(*patience)
	if refusal == nil || refusal.Cause != Throttled || !patient || !p.spend(refusal.RetryAfter) {
		return false
	}
	select {
	case <-time.After(refusal.RetryAfter):
		return true
	case <-ctx.Done():
		return false
	}
}
