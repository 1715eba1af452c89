package main

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"time"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/testing/rig"
)

// endpoint notes how long after its time each event arrived. That time is taken before the commit, so this errs on the long side.
type endpoint struct {
	mu   sync.Mutex
	lags durations
}

func (e *endpoint) ServeHTTP(_ http.ResponseWriter, r *http.Request) {
	var event struct{ Time time.Time }
	if json.NewDecoder(r.Body).Decode(&event) == nil {
		e.mu.Lock()
		defer e.mu.Unlock()
		e.lags = append(e.lags, time.Since(event.Time))
	}
}

// take waits for so many events, and returns their lags.
func (e *endpoint) take(b *bench, count int) (lags durations) {
	rig.Eventually(b, "the endpoint has every event", func() bool {
		e.mu.Lock()
		defer e.mu.Unlock()
		if len(e.lags) >= count {
			lags, e.lags = e.lags, nil
		}
		return lags != nil
	})
	slices.Sort(lags)
	return lags
}

func webhookDelivery(b *bench) {
	w := b.world(fixed(20), 1)
	hang := make(chan struct{})
	live := []*endpoint{{}, {}}
	for _, handler := range []http.Handler{live[0], live[1], http.HandlerFunc(func(http.ResponseWriter, *http.Request) { <-hang })} {
		server := httptest.NewServer(handler)
		b.Cleanup(server.Close)
		rig.As[api.Webhook](w.admin.Do(http.MethodPost, "/v1/webhooks", api.WebhookInput{URL: server.URL, TenantIds: []api.GUID{tailspin.ID()}}), http.StatusCreated)
	}
	b.Cleanup(func() { close(hang) })
	delivered := 0
	worst := func(of func(durations) time.Duration) time.Duration {
		written := w.count("events WHERE tenant_id = '"+tailspin.ID().String()+"' AND type LIKE ANY ('{tenantry.request.%,tenantry.azure.%,tenantry.assignment.%}')") - delivered
		delivered += written
		return max(of(live[0].take(b, written)), of(live[1].take(b, written)))
	}

	for _, input := range grants(25, 20) {
		w.admin.Apply(input)
	}
	idle := worst(durations.p99)
	b.goal("An event reaches its endpoint, with one of three endpoints dead", "p99 within 100 ms", idle <= 100*time.Millisecond, "p99 %s", ms(idle))
	elapsed := w.confirm(grants(1000, 20))
	busy := worst(func(lags durations) time.Duration { return lags[len(lags)-1] })
	b.goal("· during 1,000 role assignments over 20 subscriptions", "within 2 s", busy <= 2*time.Second, "at most %s behind; the run takes %s", s(busy), s(elapsed))
}
