package embeddedpg_test

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tenantry/tenantry/internal/embeddedpg"
)

const (
	parentDirVariable = "EMBEDDEDPG_TEST_PARENT_DIR"
	nobody            = 65534
)

// TestMain lets the test binary stand in for a service that can be killed.
func TestMain(m *testing.M) {
	dir := os.Getenv(parentDirVariable)
	if dir == "" {
		os.Exit(m.Run())
	}
	server, err := embeddedpg.Start(context.Background(), options(dir))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(server.URL())
	_, _ = io.Copy(io.Discard, os.Stdin)
	if err := server.Stop(); err != nil {
		log.Fatal(err)
	}
}

// startParent starts a server from another process, as user if that is not nil.
func startParent(t *testing.T, dir string, user *syscall.Credential) (*exec.Cmd, string) {
	t.Helper()
	cmd := exec.Command("/proc/self/exe") // the binary's own path may be closed to user
	cmd.Env = append(os.Environ(), parentDirVariable+"="+dir, "PGPORT=1", "CLIENT_SECRET=hush")
	if user != nil {
		cmd.Env = append(cmd.Env, "XDG_CACHE_HOME="+dir)
	}
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: user}
	cmd.Stderr = t.Output()
	stdin, err := cmd.StdinPipe()
	require.NoError(t, err)
	stdout, err := cmd.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	t.Cleanup(func() {
		_ = stdin.Close()
		_ = cmd.Wait()
	})
	url, err := bufio.NewReader(stdout).ReadString('\n')
	require.NoError(t, err)
	return cmd, strings.TrimSpace(url)
}

func pidPath(dir string) string { return filepath.Join(dir, "postgres", "data", "postmaster.pid") }

func killParent(t *testing.T, parent *exec.Cmd, dir string) {
	t.Helper()
	require.FileExists(t, pidPath(dir))
	require.NoError(t, parent.Process.Kill())
	_ = parent.Wait()
	require.Eventually(t, func() bool {
		_, err := os.Stat(pidPath(dir))
		return os.IsNotExist(err)
	}, time.Minute, 10*time.Millisecond, "the server shuts down, which removes its pid file")
}

func needRoot(t *testing.T) {
	t.Helper()
	if os.Geteuid() != 0 {
		t.Skip("needs root")
	}
}

func TestServerStopsWhenItsParentIsKilled(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	parent, url := startParent(t, dir, nil)
	saveNote(t, url)
	environment := query(t, url, "CREATE TEMP TABLE env (line text); COPY env FROM PROGRAM 'env'; SELECT string_agg(line, ' ') FROM env")
	require.Contains(t, environment, "PGDATA=")
	require.NotContains(t, environment, "hush")

	killParent(t, parent, dir)

	requireNote(t, start(t, options(dir)).URL())
}

func TestOrdinaryUserRunsItAndRootTakesOver(t *testing.T) {
	t.Parallel()
	needRoot(t)
	dir, err := os.MkdirTemp("", "embeddedpg-") // t.TempDir's parent is root's alone
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, os.RemoveAll(dir)) })
	require.NoError(t, os.Chown(dir, nobody, nobody))

	parent, url := startParent(t, dir, &syscall.Credential{Uid: nobody, Gid: nobody})
	saveNote(t, url)
	killParent(t, parent, dir)

	requireNote(t, start(t, options(dir)).URL())
}

func TestRootKeepsPrivateDirectoriesPrivate(t *testing.T) {
	t.Parallel()
	needRoot(t)
	parent := t.TempDir()
	require.NoError(t, os.Chmod(parent, 0o700))
	dir := filepath.Join(parent, "state")
	require.NoError(t, os.Mkdir(dir, 0o700))

	url := start(t, options(dir)).URL()

	saveNote(t, url)
	query(t, url, "ALTER SYSTEM SET work_mem = 5000") // written by its absolute path
	for _, path := range []string{parent, dir, filepath.Join(dir, "postgres"), filepath.Join(dir, "postgres", "password")} {
		info, err := os.Stat(path)
		require.NoError(t, err)
		require.Zero(t, info.Mode().Perm()&0o077, path)
		require.Zero(t, info.Sys().(*syscall.Stat_t).Uid, path)
	}
	require.Contains(t, query(t, url, "SELECT pg_read_file('/proc/self/status', 0, 8192)"), "CapEff:\t0000000000000000")
}

// Without a parent-death signal, as on macOS, a killed service leaves its server
// running and its lock free. Unlinking the lock file comes to the same.
func TestOrphanIsStopped(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	orphan := start(t, options(dir))
	saveNote(t, orphan.URL())
	const startedAt = "SELECT pg_postmaster_start_time()"
	before := query(t, orphan.URL(), startedAt)
	require.NoError(t, os.Remove(filepath.Join(dir, "postgres", "lock")))

	server := start(t, options(dir))

	require.NotEqual(t, before, query(t, server.URL(), startedAt))
	requireNote(t, server.URL())
}

func TestStalePIDFileDoesNotHarmItsNewOwner(t *testing.T) {
	t.Parallel()
	dir, otherDir := t.TempDir(), t.TempDir()
	server, other := start(t, options(dir)), start(t, options(otherDir))
	own, err := os.ReadFile(pidPath(dir))
	require.NoError(t, err)
	others, err := os.ReadFile(pidPath(otherDir))
	require.NoError(t, err)
	require.NoError(t, server.Stop())
	otherPID, _, _ := strings.Cut(string(others), "\n")
	_, rest, _ := strings.Cut(string(own), "\n")
	require.NoError(t, os.WriteFile(pidPath(dir), []byte(otherPID+"\n"+rest), 0o644))

	saveNote(t, start(t, options(dir)).URL())
	saveNote(t, other.URL())
}
