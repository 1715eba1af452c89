package edge

import (
	"cmp"
	"container/list"
	"context"
	"crypto/tls"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"time"
)

// NewServer returns a server that slow clients cannot hold, with at most so many
// connections. It has no WriteTimeout, which would cut off waits and long
// exports: the router from New gives each write a deadline of its own.
func NewServer(handler http.Handler, maxConnections int, logger *slog.Logger) *http.Server {
	all := &connections{limit: maxConnections, open: map[net.Conn]*connection{}}
	server := &http.Server{
		Handler:           handler,
		ReadHeaderTimeout: 10 * time.Second,
		ReadTimeout:       2 * time.Minute,
		IdleTimeout:       2 * time.Minute,
		MaxHeaderBytes:    64 << 10,
		ErrorLog:          slog.NewLogLogger(cmp.Or(logger, slog.Default()).Handler(), slog.LevelWarn),
		ConnContext:       all.add,
		ConnState:         all.note,
	}
	server.RegisterOnShutdown(all.closeUnused)
	return server
}

// connections caps a server's connections. At the cap a new one takes the place of the one that has waited
// longest for its client. Refusing the new one would let idle connections shut everyone out, and a cap for
// each address would count all who come through a proxy as one.
type connections struct {
	limit int

	mu   sync.Mutex
	open map[net.Conn]*connection
	// waiting has those that serve no API call that has arrived whole, longest first.
	waiting list.List
}

type connection struct {
	all  *connections
	conn net.Conn
	used bool
	// calls counts the API calls that it serves. With none, entry is its place in waiting.
	calls int
	entry *list.Element
}

type connectionKey struct{}

func (all *connections) add(ctx context.Context, conn net.Conn) context.Context {
	all.mu.Lock()
	defer all.mu.Unlock()
	c := &connection{all: all, conn: conn}
	all.open[conn] = c
	if c.requeue(); len(all.open) > all.limit {
		all.waiting.Front().Value.(*connection).close()
	}
	return context.WithValue(ctx, connectionKey{}, c)
}

func (all *connections) note(conn net.Conn, state http.ConnState) {
	all.mu.Lock()
	defer all.mu.Unlock()
	c := all.open[conn]
	if c == nil || state == http.StateNew {
		return
	}
	if c.used = true; state == http.StateClosed || state == http.StateHijacked {
		delete(all.open, conn)
	}
	c.requeue()
}

// closeUnused closes those that have sent nothing yet, for each of which Shutdown would wait five seconds.
func (all *connections) closeUnused() {
	all.mu.Lock()
	defer all.mu.Unlock()
	for _, c := range all.open {
		if !c.used {
			c.close()
		}
	}
}

// requeue puts the connection last among those waiting, if it is one of them.
func (c *connection) requeue() {
	if c.entry != nil {
		c.all.waiting.Remove(c.entry)
	}
	if c.entry = nil; c.calls == 0 && c.all.open[c.conn] != nil {
		c.entry = c.all.waiting.PushBack(c)
	}
}

func (c *connection) close() {
	delete(c.all.open, c.conn)
	c.requeue()
	socket := c.conn
	// Closing TLS itself writes an alert, which a client that does not read can hold up.
	if secure, ok := socket.(*tls.Conn); ok {
		socket = secure.NetConn()
	}
	_ = socket.Close()
}

// keepConnection keeps a call's connection from being closed for a new one, until release is called.
func keepConnection(ctx context.Context) (release func()) {
	c, ok := ctx.Value(connectionKey{}).(*connection)
	if !ok {
		return func() {}
	}
	c.count(1)
	return func() { c.count(-1) }
}

func (c *connection) count(calls int) {
	c.all.mu.Lock()
	defer c.all.mu.Unlock()
	c.calls += calls
	c.requeue()
}
