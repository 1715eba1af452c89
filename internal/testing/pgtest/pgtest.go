// Package pgtest gives each test its own database on a real PostgreSQL, of
// which a test binary runs one.
package pgtest

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"net/url"
	"os"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"github.com/tenantry/tenantry/internal/embeddedpg"
)

var (
	underMain bool
	dir       string
	server    *embeddedpg.Server
	databases atomic.Int64

	// The server starts with the first test that needs it, so that the others
	// can be run alone without waiting.
	start = sync.OnceValue(func() (err error) {
		if dir, err = os.MkdirTemp("", "tenantry-pgtest-"); err != nil {
			return err
		}
		server, err = embeddedpg.Start(context.Background(), embeddedpg.Options{Dir: dir, Offline: Offline(), NoSync: true})
		return err
	})
)

// Offline reports whether TENANTRY_TEST_OFFLINE forbids tests to download
// PostgreSQL. A test that starts a server of its own passes it on.
func Offline() bool { return os.Getenv("TENANTRY_TEST_OFFLINE") == "1" }

// Main runs the tests, removes the server and exits. Call it from TestMain.
func Main(m *testing.M) {
	underMain = true
	// These tests mostly wait, so more can run at once than there are cores. A -parallel flag still wins.
	_ = flag.Set("test.parallel", "6")
	code := m.Run()
	var err error
	if server != nil {
		err = server.Stop()
	}
	if err := errors.Join(err, os.RemoveAll(dir)); err != nil {
		fmt.Fprintln(os.Stderr, "pgtest:", err)
		code = 1
	}
	os.Exit(code)
}

// Database returns a superuser's URL for a new, empty database. It is dropped
// when the test ends, even if connections to it are still open.
func Database(t testing.TB) string {
	t.Helper()
	return copyOf(t, "template1")
}

// Prepared returns a function like Database, whose databases are copies of one that prepare has filled once.
func Prepared(prepare func(t testing.TB, url string)) func(testing.TB) string {
	var once sync.Once
	var template string
	return func(t testing.TB) string {
		t.Helper()
		once.Do(func() {
			template = create(t, "template1")
			prepare(t, urlOf(t, template))
		})
		return copyOf(t, template)
	}
}

func copyOf(t testing.TB, template string) string {
	t.Helper()
	name := create(t, template)
	t.Cleanup(func() { execute(t, "DROP DATABASE "+name+" WITH (FORCE)") })
	return urlOf(t, name)
}

func create(t testing.TB, template string) string {
	t.Helper()
	require.True(t, underMain, "this package's TestMain must call pgtest.Main")
	require.NoError(t, start())

	name := fmt.Sprintf("test_%d", databases.Add(1))
	execute(t, "CREATE DATABASE "+name+" TEMPLATE "+template)
	return name
}

func urlOf(t testing.TB, name string) string {
	t.Helper()
	u, err := url.Parse(server.URL())
	require.NoError(t, err)
	u.Path = name
	return u.String()
}

func execute(t testing.TB, statement string) {
	t.Helper()
	ctx := context.Background() // the test's context has ended by the time of cleanup
	conn, err := pgx.Connect(ctx, server.URL())
	require.NoError(t, err)
	_, err = conn.Exec(ctx, statement)
	require.NoError(t, errors.Join(err, conn.Close(ctx)))
}
