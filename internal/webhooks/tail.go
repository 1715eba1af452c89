package webhooks

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tenantry/tenantry/internal/auth"
	"github.com/tenantry/tenantry/internal/store"
)

// tailPause lets a busy log's commits be looked at together.
const tailPause = 10 * time.Millisecond

// tail looks at new events once for all the webhooks on this replica, and wakes
// only those concerned. It runs only while there are some.
type tail struct {
	store *store.Store
	rules *auth.Source

	mu        sync.Mutex
	listeners map[*listener]bool
	stop      context.CancelFunc
}

// listener is one webhook's interest in the log.
type listener struct {
	// webhook is as its last round found it, and nil before the first.
	webhook atomic.Pointer[store.Webhook]
	// news signals events that it may want, and changed that the webhook itself has changed.
	news, changed chan struct{}
}

// listen comes before a webhook's first read, so that nothing falls in between.
func (t *tail) listen() (l *listener, leave func()) {
	l = &listener{news: make(chan struct{}, 1), changed: make(chan struct{}, 1)}
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.listeners) == 0 {
		ctx, stop := context.WithCancel(context.Background())
		t.listeners, t.stop = map[*listener]bool{}, stop
		go t.run(ctx)
	}
	t.listeners[l] = true
	return l, func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		if delete(t.listeners, l); len(t.listeners) == 0 {
			t.stop()
		}
	}
}

func (t *tail) run(ctx context.Context) {
	for ctx.Err() == nil {
		// The listeners read the same database, and report it if that is away.
		t.follow(ctx)
		sleep(ctx, errorPause)
	}
}

// follow returns when ctx ends or a read fails.
func (t *tail) follow(ctx context.Context) {
	grown, stop := t.store.WatchEvents()
	defer stop()
	last, err := t.store.LastEvent(ctx)
	if err != nil {
		return
	}
	// Anything may have happened before this.
	t.each(func(l *listener) { signal(l.changed) })
	for ; ctx.Err() == nil; sleep(ctx, tailPause) {
		select {
		case <-ctx.Done():
		case <-grown:
		}
		news, err := t.store.NewsAfter(ctx, last)
		if err != nil {
			return
		}
		for _, item := range news {
			last = max(last, item.Last)
		}
		rules := t.rules.Rules()
		t.each(func(l *listener) { l.hear(news, rules) })
	}
}

func (t *tail) each(do func(*listener)) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for l := range t.listeners {
		do(l)
	}
}

// hear may wake a webhook for nothing, as it does not know the tenants' labels. The round decides what is sent.
func (l *listener) hear(news []store.News, rules *auth.Rules) {
	w := l.webhook.Load()
	if w == nil {
		signal(l.changed)
		return
	}
	id, readable := w.ID.String(), rules.Tenants(w.Owner, auth.Read)
	for _, item := range news {
		switch {
		case item.Webhook == id:
			signal(l.changed)
		case len(w.Types) > 0 && !matches(w.Types, item.Type):
		case len(w.TenantIDs) > 0 && !slices.Contains(w.TenantIDs, item.Tenant):
		case readable.All || len(readable.Labels) > 0 || slices.Contains(readable.IDs, item.Tenant):
			signal(l.news)
		}
	}
}

func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

func sleep(ctx context.Context, d time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
}
