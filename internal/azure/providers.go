package azure

import (
	"context"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/tenantry/tenantry/internal/throttle"
)

const (
	// leastPace bounds how long a worker sleeps for a provider that has only announced its limit.
	leastPace = 100
	// So many steps go to a provider that has never answered. The others wait this long for it to say if it has a limit.
	firstSteps, firstAnswerWithin = 10, time.Second
)

// provider is what this process knows of how one resource provider throttles one principal.
// It spares the calls to a provider that does not any visit to the database.
type provider struct {
	// known is closed by its first answer, and tries counts the steps before that.
	known chan struct{}
	once  sync.Once
	tries atomic.Int64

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
		known, _ = w.providers.LoadOrStore(key, &provider{known: make(chan struct{})})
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
	// A backlog that left all at once would be refused before the first refusal had come back.
	begins := to.Priority >= throttle.Queued && !to.Begun
	if begins {
		to.provider.awaitFirstAnswer()
	}
	limited, pace := to.provider.state()
	if !limited && pace != nil && begins {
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

func (p *provider) awaitFirstAnswer() {
	if p.tries.Add(1) > firstSteps {
		select {
		case <-p.known:
		case <-time.After(firstAnswerWithin):
			p.markKnown()
		}
	}
}

func (p *provider) markKnown() { p.once.Do(func() { close(p.known) }) }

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
