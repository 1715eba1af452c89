// Package rig runs the whole service for a test: real Postgres, real tokens and
// the real SDK against the simulator. Every answer is checked against the OpenAPI document.
//
// A package that uses it calls pgtest.Main from its TestMain.
package rig

import (
	"encoding/json"
	"errors"
	"log/slog"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"github.com/tenantry/tenantry/internal/app"
	"github.com/tenantry/tenantry/internal/armid"
	"github.com/tenantry/tenantry/internal/azuresim"
	"github.com/tenantry/tenantry/internal/config"
	"github.com/tenantry/tenantry/internal/sandbox"
	"github.com/tenantry/tenantry/internal/store"
	"github.com/tenantry/tenantry/internal/testing/conform"
	"github.com/tenantry/tenantry/internal/testing/pgtest"
	"github.com/tenantry/tenantry/internal/testing/shared"
)

// Rig is a sandbox of one test's own.
type Rig struct {
	*sandbox.Sandbox
	// Admin may do everything.
	Admin *User
	t     *testing.T
	log   *logBuffer
}

// Option changes how a rig starts.
type Option func(*sandbox.Options)

// migrated spares each test the migrations. Its database belongs to no installation yet.
var migrated = pgtest.Prepared(func(t testing.TB, url string) {
	t.Helper()
	db, err := store.Open(t.Context(), store.Options{URL: url, InstallationID: uuid.New(), Logger: slog.New(slog.DiscardHandler)})
	require.NoError(t, err)
	db.Close()
	conn, err := pgx.Connect(t.Context(), url)
	require.NoError(t, err)
	_, err = conn.Exec(t.Context(), "DELETE FROM installation")
	require.NoError(t, errors.Join(err, conn.Close(t.Context())))
})

// Start returns a running rig, which stops with the test. Its log is shown if the test fails.
func Start(t *testing.T, options ...Option) *Rig {
	t.Helper()
	log := &logBuffer{}
	opts := sandbox.Options{Dir: t.TempDir(), DatabaseURL: migrated(t), Options: app.Options{LogWriter: log}}
	for _, option := range options {
		option(&opts)
	}
	box, err := sandbox.Start(t.Context(), opts)
	require.NoError(t, err)
	r := &Rig{Sandbox: box, t: t, log: log}
	r.Admin = r.As("admin")
	t.Cleanup(func() {
		// A call that a fault holds up would make the drain wait.
		box.Sim.ClearFaults()
		err := box.Close()
		if t.Failed() {
			t.Log(r.Log())
		}
		require.NoError(t, err)
		require.NotContains(t, r.Log(), "panic")
	})
	return r
}

// Config changes the service's configuration.
func Config(change func(*config.Config)) Option {
	return func(opts *sandbox.Options) { opts.Configure = then(opts.Configure, change) }
}

// Simulator changes the simulator's options.
func Simulator(change func(*azuresim.Options)) Option {
	return func(opts *sandbox.Options) { opts.Simulator = then(opts.Simulator, change) }
}

func then[T any](first, second func(T)) func(T) {
	return func(value T) {
		if first != nil {
			first(value)
		}
		second(value)
	}
}

// Catalog loads all of Azure's built-ins, and skips the test if the shared material is absent.
func Catalog(t *testing.T) Option {
	dir := shared.Path(t, "corpus", "builtin")
	return func(opts *sandbox.Options) { opts.Catalog = dir }
}

// Rules replaces the sandbox's rules.
func Rules(text string) Option { return func(opts *sandbox.Options) { opts.Rules = []byte(text) } }

// NoWorkers runs the API alone, so that requests stay queued until a Replica joins.
func NoWorkers(opts *sandbox.Options) { opts.Workers = new(0) }

// Impatient shrinks the deadlines for waiting on ARM from minutes to about a second, and the time of doubt to two.
var Impatient = Config(func(c *config.Config) { c.Timing.PatienceScale, c.Timing.Doubt = 0.003, 2*time.Second })

// Replica starts one more replica, with workers, which stops with the test.
func (r *Rig) Replica() *app.App {
	r.t.Helper()
	cfg := *r.Config
	cfg.Listen, cfg.PublicURL, cfg.MetricsListen, cfg.Workers = "127.0.0.1:0", "", "", config.Default().Workers
	replica, err := app.Start(r.t.Context(), &cfg, app.Options{LogWriter: r.log})
	require.NoError(r.t, err)
	r.t.Cleanup(func() { require.NoError(r.t, replica.Close()) })
	return replica
}

// As returns one of the sandbox's users.
func (r *Rig) As(user string) *User { return r.WithToken(r.Info.Tokens[user]) }

// AsWith returns a user whose token has these claims replaced.
func (r *Rig) AsWith(user string, claims map[string]any) *User {
	token, err := r.Sim.Token(user, claims)
	require.NoError(r.t, err)
	return r.WithToken(token)
}

// WithToken returns a caller who sends this token, or none if it is empty.
func (r *Rig) WithToken(token string) *User {
	return &User{T: r.t, URL: r.Info.API, Token: token, HTTP: &http.Client{Transport: conform.Transport(r.t, http.DefaultTransport)}}
}

// Writes returns the PUTs and DELETEs that have reached ARM.
func (r *Rig) Writes() (writes []azuresim.Call) {
	for _, call := range r.Sim.Calls() {
		if call.Method == http.MethodPut || call.Method == http.MethodDelete {
			writes = append(writes, call)
		}
	}
	return writes
}

// Object returns what the simulator holds under an ARM id, or nil.
func (r *Rig) Object(typ armid.Type, id string) json.RawMessage {
	for _, object := range r.Sim.Resources(string(typ)) {
		if strings.EqualFold(Field[string](r.t, object, "id"), id) {
			return object
		}
	}
	return nil
}

// Plant stores an ARM object in the simulator, past every check.
func (r *Rig) Plant(object string) {
	r.t.Helper()
	require.NoError(r.t, r.Sim.Plant(json.RawMessage(object)))
}

// Log is what the service has logged.
func (r *Rig) Log() string { return r.log.String() }

// Field returns the value at a path of keys in a JSON object, or the zero value if it is absent.
func Field[T any](t testing.TB, object json.RawMessage, path ...string) (value T) {
	t.Helper()
	for _, key := range path {
		var members map[string]json.RawMessage
		require.NoError(t, json.Unmarshal(object, &members), "%s", object)
		if object = members[key]; object == nil {
			return value
		}
	}
	require.NoError(t, json.Unmarshal(object, &value))
	return value
}

// Eventually waits for a condition, for far longer than it should take on a busy machine.
func Eventually(t testing.TB, what string, condition func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !condition(); time.Sleep(25 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

type logBuffer struct {
	mu   sync.Mutex
	text strings.Builder
}

func (b *logBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}

func (b *logBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}
