package main

import (
	"bytes"
	"context"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tenantry/tenantry/internal/app"
	"github.com/tenantry/tenantry/internal/sandbox"
	"github.com/tenantry/tenantry/internal/testing/pgtest"
	"github.com/tenantry/tenantry/internal/testing/rig"
)

// watchedFor is a writer that notes whether a text was written to it.
type watchedFor struct {
	text string
	seen atomic.Bool
}

func (w *watchedFor) Write(p []byte) (int, error) {
	if bytes.Contains(p, []byte(w.text)) {
		w.seen.Store(true)
	}
	return len(p), nil
}

// requireExitWithPostgres runs a command, and kills its PostgreSQL under dir once it has printed or logged that it is ready.
func requireExitWithPostgres(t *testing.T, dir, ready string, args ...string) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
	defer cancel()
	output, exited := &watchedFor{text: ready}, make(chan int, 1)
	var complaint strings.Builder
	options := app.Options{LogWriter: io.MultiWriter(output, t.Output()), Offline: pgtest.Offline(), NoSync: true}
	go func() { exited <- run(&session{ctx, output, options}, args, &complaint) }()
	rig.Eventually(t, "it is ready", func() bool { return output.seen.Load() || len(exited) > 0 })

	text, err := os.ReadFile(filepath.Join(dir, "postgres", "data", "postmaster.pid"))
	require.NoError(t, err)
	line, _, _ := strings.Cut(string(text), "\n")
	pid, err := strconv.Atoi(line)
	require.NoError(t, err)
	postmaster, err := os.FindProcess(pid)
	require.NoError(t, err)
	require.NoError(t, postmaster.Kill())

	require.Equal(t, 1, <-exited)
	require.NoError(t, ctx.Err(), "it ended by itself")
	require.Contains(t, complaint.String(), "the embedded PostgreSQL has ended")
}

func TestServeExitsWhenItsPostgresDies(t *testing.T) {
	t.Parallel()
	box, dir := startSandbox(t, sandbox.Options{}), t.TempDir()
	shared, err := os.ReadFile(box.ConfigFile)
	require.NoError(t, err)
	own := strings.NewReplacer(box.Config.Database.URL, `""`, "logLevel: WARN", "logLevel: info").Replace(string(shared)) + "stateDir: " + dir + "\n"
	file := filepath.Join(box.Dir, "own.yaml")
	require.NoError(t, os.WriteFile(file, []byte(own), 0o600))
	requireExitWithPostgres(t, dir, `"serving"`, "serve", "--config", file, "--listen=127.0.0.1:0")
}

func TestDevExitsWhenItsPostgresDies(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	requireExitWithPostgres(t, dir, "The sandbox is ready", "dev", "--listen=127.0.0.1:0", "--dir", dir)
}
