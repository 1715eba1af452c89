// Package embeddedpg runs a private PostgreSQL server as a child process.
//
// The server listens on loopback only and keeps everything in the folder
// "postgres" of a state directory, which one process uses at a time. Existing
// data is never replaced: if it cannot be opened, Start fails and says why.
package embeddedpg

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"runtime"
	"sync"

	"github.com/gofrs/flock"
)

const (
	superuser = "tenantry"
	database  = "tenantry"
)

// Options configures Start.
type Options struct {
	// Dir is the state directory, created if need be. Empty means DefaultDir.
	Dir string
	// Offline forbids downloading PostgreSQL when none is installed.
	Offline bool
	// NoSync is for tests only: commits survive a crash of PostgreSQL, but not
	// one of the machine.
	NoSync bool
	// OnDeath, if set, is called when the server ends other than by Stop or Restart.
	OnDeath func(error)
}

// Server is a running PostgreSQL. Its methods are safe for concurrent use.
type Server struct {
	lock     *flock.Flock
	cluster  *cluster
	password string
	port     int
	onDeath  func(error)

	mu         sync.Mutex
	postmaster *process // nil after a failed Restart
	stopped    bool
}

// DefaultDir returns the usual state directory of the current user.
func DefaultDir() string {
	if os.Geteuid() == 0 {
		return "/var/lib/tenantry"
	}
	base := os.Getenv("XDG_STATE_HOME")
	if runtime.GOOS == "windows" {
		base = os.Getenv("LOCALAPPDATA")
	}
	if base == "" {
		home, _ := os.UserHomeDir() // without one, the path is relative to the working directory
		base = filepath.Join(home, ".local", "state")
	}
	return filepath.Join(base, "tenantry")
}

// Start creates the data on first use and returns once the server accepts
// connections. ctx bounds the start only: the server runs until Stop or, on
// Linux, until this process dies.
func Start(ctx context.Context, opts Options) (*Server, error) {
	if opts.Dir == "" {
		opts.Dir = DefaultDir()
	}
	s := &Server{onDeath: opts.OnDeath}
	if err := s.start(ctx, opts); err != nil {
		return nil, fmt.Errorf("start PostgreSQL in %s: %w", opts.Dir, errors.Join(err, s.Stop()))
	}
	return s, nil
}

func (s *Server) start(ctx context.Context, opts Options) error {
	dir, err := filepath.Abs(filepath.Join(opts.Dir, "postgres"))
	if err != nil {
		return err
	}
	if err := os.MkdirAll(dir, stateDirMode); err != nil {
		return err
	}
	s.lock = flock.New(filepath.Join(dir, "lock"))
	if locked, err := s.lock.TryLock(); err != nil {
		return err
	} else if !locked {
		return errors.New("another process is using this directory: stop it, or choose another directory")
	}
	if s.cluster, err = openCluster(ctx, dir, opts); err != nil {
		return err
	}
	if err := s.cluster.prepare(ctx); err != nil {
		return err
	}
	if s.password, err = s.cluster.password(ctx); err != nil {
		return err
	}
	if s.postmaster, s.port, err = s.cluster.launchOnFreePort(ctx); err != nil {
		return err
	}
	go s.watch(s.postmaster)
	return nil
}

// watch reports the end of a postmaster, unless it was asked for.
func (s *Server) watch(p *process) {
	<-p.done
	s.mu.Lock()
	asked := s.stopped || s.postmaster != p
	s.mu.Unlock()
	if !asked && s.onDeath != nil {
		s.onDeath(fmt.Errorf("the embedded PostgreSQL has ended (%s): see %s", p.cmd.ProcessState, s.cluster.logPath()))
	}
}

// URL returns the superuser's URL for the database "tenantry". It holds the
// password, and stays the same from start to start while its port is free.
func (s *Server) URL() string {
	u := url.URL{
		Scheme:   "postgres",
		User:     url.UserPassword(superuser, s.password),
		Host:     address(s.port),
		Path:     database,
		RawQuery: "sslmode=disable",
	}
	return u.String()
}

// BinDir returns the folder of the server's programs, such as psql and pg_dump.
func (s *Server) BinDir() string { return s.cluster.binaries.dir }

// Restart ends the server as a crash would, without a checkpoint, and starts it
// again at the same URL. It returns once recovery is over.
func (s *Server) Restart(ctx context.Context) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.stopped {
		return errors.New("restart PostgreSQL: it has been stopped")
	}
	if s.postmaster != nil {
		s.postmaster.stop(immediate)
	}
	var err error
	if s.postmaster, err = s.cluster.launch(ctx, s.port); err != nil {
		return fmt.Errorf("restart PostgreSQL: %w", err)
	}
	go s.watch(s.postmaster)
	return nil
}

// Stop disconnects the clients, shuts the server down and frees the directory.
// It reports a server that did not end cleanly. Later calls do nothing.
func (s *Server) Stop() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.stopped {
		return nil
	}
	s.stopped = true
	var errs []error
	if s.postmaster != nil {
		s.postmaster.stop(fast)
		if err := s.postmaster.err; err != nil {
			errs = append(errs, fmt.Errorf("PostgreSQL did not end cleanly (see %s): %w", s.cluster.logPath(), err))
		}
	}
	if s.cluster != nil && s.cluster.binaries.release != nil {
		errs = append(errs, s.cluster.binaries.release())
	}
	if s.lock != nil {
		errs = append(errs, s.lock.Unlock())
	}
	return errors.Join(errs...)
}
