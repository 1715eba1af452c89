//go:build unix

// Package chaos puts real server processes through kills, stalls, a crash of
// Postgres and faults of ARM, and checks that every request is seen through, once.
package chaos

import (
	"context"
	"errors"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tenantry/tenantry/internal/app"
	"github.com/tenantry/tenantry/internal/config"
	"github.com/tenantry/tenantry/internal/sandbox"
	"github.com/tenantry/tenantry/internal/testing/pgtest"
	"github.com/tenantry/tenantry/internal/testing/process"
	"github.com/tenantry/tenantry/internal/testing/rig"
)

// server is the path of the program under test.
var server string

func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "tenantry-chaos-")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(dir)
	if server, err = process.Build(context.Background(), dir, "server"); err != nil {
		panic(err)
	}
	m.Run()
}

// cluster is replicas in processes of their own, around a sandbox that has no workers.
type cluster struct {
	*sandbox.Sandbox
	t *testing.T
	// admin calls the sandbox's own API, which nothing kills.
	admin *rig.User
	log   *os.File

	mu       sync.Mutex
	replicas []*process.Replica
}

func startCluster(t *testing.T, replicas int, opts sandbox.Options) *cluster {
	opts.Dir, opts.Workers = t.TempDir(), new(0)
	opts.Options = app.Options{LogWriter: io.Discard, Offline: pgtest.Offline(), NoSync: true}
	box, err := sandbox.Start(t.Context(), opts)
	require.NoError(t, err)
	log, err := os.Create(filepath.Join(t.TempDir(), "replicas.log"))
	require.NoError(t, err)
	c := &cluster{Sandbox: box, t: t, log: log, replicas: make([]*process.Replica, replicas)}
	c.admin = &rig.User{T: t, URL: box.Info.API, Token: box.Info.Tokens["admin"], HTTP: http.DefaultClient}
	t.Cleanup(func() {
		for _, replica := range c.replicas {
			if replica != nil {
				_ = replica.End(syscall.SIGKILL) // the error is the signal
			}
		}
		require.NoError(t, box.Close())
		logged, err := os.ReadFile(log.Name())
		require.NoError(t, errors.Join(err, log.Close()))
		if at := regexp.MustCompile("panic|DATA RACE").FindIndex(logged); at != nil {
			t.Errorf("a replica panicked or raced: %.6000s", logged[at[0]:])
		} else if t.Failed() {
			t.Logf("the end of the replicas' log:\n%s", logged[max(0, len(logged)-4000):])
		}
	})
	for i := range replicas {
		c.start(i)
	}
	return c
}

func doubt(after time.Duration) func(*config.Config) {
	return func(c *config.Config) { c.Timing.Doubt = after }
}

func (c *cluster) start(i int) {
	replica, err := process.Serve(c.t.Context(), server, c.ConfigFile, c.log)
	require.NoError(c.t, err)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.replicas[i] = replica
}

func (c *cluster) replica(i int) *process.Replica {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.replicas[i]
}

func (c *cluster) kill(i int) {
	require.ErrorContains(c.t, c.replica(i).End(syscall.SIGKILL), "killed")
}

func (c *cluster) signal(i int, signal syscall.Signal) {
	require.NoError(c.t, c.replica(i).Process.Signal(signal))
}
