package azure

import (
	"context"
	"net/http"
	"strings"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/tenantry/tenantry/internal/throttle"
)

// leastPace bounds how long a worker sleeps for a provider that has only announced its limit.
const leastPace = 100

// provider is what this process knows of how one resource provider throttles one principal.
// It spares the calls to a provider that does not any visit to the database.
type provider struct {
	mu sync.Mutex
	// limitedUntil is how long the shared budget is asked about its calls.
	limitedUntil time.Time
	// pace is set once an answer has said that the provider has a limit of its own.
	pace *rate.Limiter
}

// providerCall is a call as its resource provider may count it.
type providerCall struct {
	throttle.Call
	provider *provider
}

func (w *wire) providerCallOf(request *http.Request, c *call, bearer *token) providerCall {
	namespace, _, _ := strings.Cut(string(c.typ), "/")
	key := bearer.principal.String() + "/" + strings.ToLower(namespace)
	known, ok := w.providers.Load(key)
	if !ok {
		known, _ = w.providers.LoadOrStore(key, &provider{})
	}
	inTenant := key + "/" + c.tenant.String()
	to := providerCall{throttle.Call{Keys: [3]string{inTenant + "/" + ownerOf(request, c), inTenant, key}, Priority: throttle.Awaited}, known.(*provider)}
	if work := workOf(request.Context()); work != nil {
		to.Priority, to.Begun = work.priority, work.lastCalled.Load() == to.provider
	}
	return to
}

// takeLearned holds a call to what is known of its provider's limits.
func (w *wire) takeLearned(ctx context.Context, to providerCall) (wait time.Duration, err error) {
	limited, pace := to.provider.state()
	// A backlog that left all at once would be refused before the first refusal had come back.
	if !limited && pace != nil && to.Priority == throttle.Queued && !to.Begun {
		if err := pace.Wait(ctx); err != nil {
			return 0, err
		}
		limited, _ = to.provider.state()
	}
	if limited {
		if wait, limited, err = w.Budget.TakeLearned(ctx, to.Call); limited {
			to.provider.limitedFor(0)
		}
	}
	if work := workOf(ctx); work != nil && wait == 0 {
		work.lastCalled.Store(to.provider)
	}
	return wait, err
}

func (p *provider) state() (limited bool, pace *rate.Limiter) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return time.Now().Before(p.limitedUntil), p.pace
}

// limitedFor notes a limit, which lasts for a wait and then until it has worn off.
func (p *provider) limitedFor(wait time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if until := time.Now().Add(wait + throttle.Memory); until.After(p.limitedUntil) {
		p.limitedUntil = until
	}
}

// announced lets as many steps begin in a second as the provider has ever said were left.
func (p *provider) announced(remaining float64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.pace == nil {
		p.pace = rate.NewLimiter(leastPace, leastPace/10)
	}
	p.pace.SetLimit(max(p.pace.Limit(), rate.Limit(remaining)))
}
