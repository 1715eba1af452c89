package store

import (
	"context"
	"log/slog"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/tenantry/tenantry/internal/governance"
)

const (
	// noticeChannel hears of each commit that wrote events, with the keys of the requests that it settled.
	noticeChannel = "tenantry"
	// keysPerNotice keeps a notice under Postgres's limit of 8,000 bytes.
	keysPerNotice  = 200
	reconnectPause = 500 * time.Millisecond
	// anyEvent is the topic that every notice wakes.
	anyEvent = ""
)

// watcher turns Postgres's notices, from any replica, into wake-ups in this one.
type watcher struct {
	stop func()

	mu      sync.Mutex
	waiters map[string]map[chan struct{}]bool
}

func startWatcher(config *pgx.ConnConfig, log *slog.Logger) *watcher {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	w := &watcher{waiters: map[string]map[chan struct{}]bool{}, stop: func() { cancel(); running.Wait() }}
	running.Go(func() {
		for ctx.Err() == nil {
			log.Debug("stopped listening to the database", "error", w.listen(ctx, config))
			select {
			case <-ctx.Done():
			case <-time.After(reconnectPause):
			}
		}
	})
	return w
}

func (w *watcher) listen(ctx context.Context, config *pgx.ConnConfig) error {
	conn, err := pgx.ConnectConfig(ctx, config)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	if _, err := conn.Exec(ctx, "LISTEN "+noticeChannel); err != nil {
		return err
	}
	// Anything may have happened while nobody listened.
	w.mu.Lock()
	for topic := range w.waiters {
		w.wake(topic)
	}
	w.mu.Unlock()
	for {
		notice, err := conn.WaitForNotification(ctx)
		if err != nil {
			return err
		}
		w.mu.Lock()
		w.wake(anyEvent)
		for key := range strings.SplitSeq(notice.Payload, ",") {
			w.wake(key)
		}
		w.mu.Unlock()
	}
}

func (w *watcher) wake(topic string) {
	for waiter := range w.waiters[topic] {
		select {
		case waiter <- struct{}{}:
		default:
		}
	}
}

func (w *watcher) subscribe(topic string) (<-chan struct{}, func()) {
	waiter := make(chan struct{}, 1)
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.waiters[topic] == nil {
		w.waiters[topic] = map[chan struct{}]bool{}
	}
	w.waiters[topic][waiter] = true
	return waiter, func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		if delete(w.waiters[topic], waiter); len(w.waiters[topic]) == 0 {
			delete(w.waiters, topic)
		}
	}
}

// WatchRequest signals when the request may have ended or come to need a person.
// Watch first and then read, so that nothing falls in between.
func (s *Store) WatchRequest(id governance.RequestID) (changed <-chan struct{}, stop func()) {
	return s.watch.subscribe(id.Key.String())
}

// WatchEvents signals when the event log may have grown.
func (s *Store) WatchEvents() (changed <-chan struct{}, stop func()) {
	return s.watch.subscribe(anyEvent)
}
