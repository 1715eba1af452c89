package embeddedpg_test

import (
	"context"
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/jackc/pgerrcode"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/stretchr/testify/require"

	"github.com/tenantry/tenantry/internal/embeddedpg"
	"github.com/tenantry/tenantry/internal/testing/pgtest"
)

func options(dir string) embeddedpg.Options {
	return embeddedpg.Options{Dir: dir, Offline: pgtest.Offline(), NoSync: true}
}

func start(t *testing.T, opts embeddedpg.Options) *embeddedpg.Server {
	t.Helper()
	server, err := embeddedpg.Start(t.Context(), opts)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, server.Stop()) })
	return server
}

// query runs sql on a new connection and returns the last value that it gives.
func query(t *testing.T, url, sql string) string {
	t.Helper()
	conn, err := pgconn.Connect(t.Context(), url)
	require.NoError(t, err)
	results, err := conn.Exec(t.Context(), sql).ReadAll()
	require.NoError(t, err)
	require.NoError(t, conn.Close(t.Context()))
	if rows := results[len(results)-1].Rows; len(rows) > 0 {
		return string(rows[0][0])
	}
	return ""
}

func saveNote(t *testing.T, url string) {
	t.Helper()
	query(t, url, "CREATE TABLE notes AS SELECT 'kept' AS note")
}

func requireNote(t *testing.T, url string) {
	t.Helper()
	require.Equal(t, "kept", query(t, url, "SELECT note FROM notes"))
}

func parse(t *testing.T, rawURL string) *url.URL {
	t.Helper()
	u, err := url.Parse(rawURL)
	require.NoError(t, err)
	return u
}

func TestDefaultsAreDurableAndPrivate(t *testing.T) {
	t.Parallel()
	dir := filepath.Join(t.TempDir(), "not made yet", "état")
	server := start(t, embeddedpg.Options{Dir: dir, Offline: pgtest.Offline()})

	require.Equal(t, "tenantry", query(t, server.URL(), "SELECT current_database()"))
	for name, want := range map[string]string{
		"fsync":                   "on",
		"synchronous_commit":      "on",
		"is_superuser":            "on",
		"max_connections":         "300",
		"listen_addresses":        "127.0.0.1",
		"unix_socket_directories": "",
		"server_encoding":         "UTF8",
	} {
		require.Equal(t, want, query(t, server.URL(), "SHOW "+name), name)
	}

	wrong := parse(t, server.URL())
	wrong.User = url.UserPassword(wrong.User.Username(), "wrong")
	_, err := pgx.Connect(t.Context(), wrong.String())
	var refusal *pgconn.PgError
	require.ErrorAs(t, err, &refusal)
	require.Equal(t, pgerrcode.InvalidPassword, refusal.Code)

	output, err := exec.Command(filepath.Join(server.BinDir(), "psql"), "-XAtc", "SELECT 6 * 7", server.URL()).CombinedOutput()
	require.NoError(t, err, string(output))
	require.Contains(t, string(output), "42")
}

func TestDataOutlivesTheServer(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	first := start(t, options(dir))
	saveNote(t, first.URL())

	_, err := embeddedpg.Start(t.Context(), options(dir))
	require.ErrorContains(t, err, "another process is using this directory")
	require.ErrorContains(t, err, dir)
	requireNote(t, first.URL())

	require.NoError(t, first.Stop())
	require.ErrorContains(t, first.Restart(t.Context()), "has been stopped")
	second := start(t, options(dir))
	require.Equal(t, first.URL(), second.URL())
	requireNote(t, second.URL())
	require.NoError(t, second.Stop())

	// Neither a port that is taken nor a lost password locks the data away.
	taken, err := net.Listen("tcp", parse(t, first.URL()).Host)
	require.NoError(t, err)
	defer taken.Close()
	require.NoError(t, os.Remove(filepath.Join(dir, "postgres", "password")))
	third := start(t, options(dir))
	require.NotEqual(t, parse(t, first.URL()).Port(), parse(t, third.URL()).Port())
	require.NotEqual(t, parse(t, first.URL()).User, parse(t, third.URL()).User)
	requireNote(t, third.URL())
}

func TestRestartIsACrashThatKeepsCommits(t *testing.T) {
	t.Parallel()
	server := start(t, options(t.TempDir()))
	url := server.URL()
	saveNote(t, url)
	query(t, url, "CREATE UNLOGGED TABLE scratch AS SELECT 1")
	conn, err := pgx.Connect(t.Context(), url)
	require.NoError(t, err)

	require.NoError(t, server.Restart(t.Context()))

	require.Error(t, conn.Ping(t.Context()))
	requireNote(t, url)
	require.Equal(t, "0", query(t, url, "SELECT count(*) FROM scratch"), "only crash recovery empties an unlogged table")
}

func TestDataThatCannotBeOpenedIsLeftAlone(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ file, content, want string }{
		"a version that is not at hand": {"PG_VERSION", "99\n", "the data needs PostgreSQL 99"},
		"a damaged version":             {"PG_VERSION", "", "holds no major version"},
		"something else":                {"notes.txt", "mine", "the data cannot be read"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir := t.TempDir()
			path := filepath.Join(dir, "postgres", "data", c.file)
			require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
			require.NoError(t, os.WriteFile(path, []byte(c.content), 0o600))

			_, err := embeddedpg.Start(t.Context(), options(dir))

			require.ErrorContains(t, err, c.want)
			require.ErrorContains(t, err, dir)
			content, err := os.ReadFile(path)
			require.NoError(t, err)
			require.Equal(t, c.content, string(content))
		})
	}
}

func TestFailedStartsLeaveTheDirectoryUsable(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	halfMade := filepath.Join(dir, "postgres", "initdb-1", "base")
	require.NoError(t, os.MkdirAll(halfMade, 0o711))
	canceled, cancel := context.WithCancel(t.Context())
	cancel()
	_, err := embeddedpg.Start(canceled, options(dir))
	require.ErrorIs(t, err, context.Canceled)

	require.NoError(t, start(t, options(dir)).Stop())
	require.NoDirExists(t, halfMade)

	settings := filepath.Join(dir, "postgres", "data", "postgresql.auto.conf")
	require.NoError(t, os.WriteFile(settings, []byte("work_mem = 'plenty'\n"), 0o600))
	_, err = embeddedpg.Start(t.Context(), options(dir))
	require.ErrorContains(t, err, `invalid value for parameter "work_mem"`)

	require.NoError(t, os.WriteFile(settings, nil, 0o600))
	saveNote(t, start(t, options(dir)).URL())
}
