// Package sandbox runs the service on an embedded PostgreSQL and a simulated
// Azure, all on loopback.
package sandbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/tenantry/tenantry/internal/app"
	"github.com/tenantry/tenantry/internal/azuresim"
	"github.com/tenantry/tenantry/internal/config"
	"github.com/tenantry/tenantry/internal/embeddedpg"
)

// Options configures a sandbox. The zero value is the five tenants on a free port.
type Options struct {
	app.Options
	// Dir is an empty or new folder for its state. By default it is a temporary one, which Close removes.
	Dir string
	// Listen is a loopback address for the API.
	Listen string
	// Catalog is a folder of Azure's built-ins, used in place of the few compiled in.
	Catalog                  string
	Customers, Subscriptions int
	Latency                  azuresim.Latency
	// Workers, if set, is for this replica only. Those that join have the configuration's.
	Workers *int
	// Simulator and Configure may change what the sandbox chose.
	Simulator func(*azuresim.Options)
	Configure func(*config.Config)
	// Rules is a rules file, used in place of the sandbox's.
	Rules []byte
	// DatabaseURL is a database to use in place of an embedded one.
	DatabaseURL string
}

// Sandbox is a running sandbox.
type Sandbox struct {
	Sim *azuresim.Simulator
	App *app.App
	// Postgres is nil if Options named a database.
	Postgres *embeddedpg.Server
	// Config is what App was started with.
	Config *config.Config
	Info   Info
	// Dir holds its files, among them ConfigFile, with which another replica joins.
	Dir, ConfigFile string

	temporary bool
	// postgresLife ends, with the cause, if Postgres dies.
	postgresLife context.Context
	postgresDied context.CancelCauseFunc
	close        func() error
}

// Start returns once the sandbox answers and dev.json is written. ctx bounds the start only.
func Start(ctx context.Context, opts Options) (*Sandbox, error) {
	opts.Listen = cmp.Or(opts.Listen, "127.0.0.1:0")
	if !config.IsLoopback(opts.Listen) {
		return nil, fmt.Errorf("the sandbox hands tokens to anyone, so it listens only on loopback, such as 127.0.0.1:8080, and not on %q", opts.Listen)
	}
	dir, err := emptyDir(opts.Dir)
	if err != nil {
		return nil, err
	}
	s := &Sandbox{Dir: dir, ConfigFile: filepath.Join(dir, "tenantry.yaml"), temporary: opts.Dir == ""}
	s.postgresLife, s.postgresDied = context.WithCancelCause(context.Background())
	s.close = sync.OnceValue(s.stop)
	if err := s.start(ctx, opts); err != nil {
		return nil, errors.Join(err, s.Close(), s.removeFiles())
	}
	return s, nil
}

func (s *Sandbox) start(ctx context.Context, opts Options) error {
	if err := s.startParts(ctx, opts); err != nil {
		return err
	}
	shared, err := s.configure(opts)
	if err != nil {
		return err
	}
	own := *shared
	own.Listen = opts.Listen
	if opts.Workers != nil {
		own.Workers = *opts.Workers
	}
	s.Config = &own
	if s.App, err = app.Start(ctx, s.Config, opts.Options); err != nil {
		return err
	}
	if err := register(ctx, s.App.Store(), s.Sim.Tenants()); err != nil {
		return fmt.Errorf("registering the sandbox's tenants: %w", err)
	}
	return s.announce(*shared)
}

// startParts starts the simulator and the database side by side.
func (s *Sandbox) startParts(ctx context.Context, opts Options) error {
	var parts errgroup.Group
	parts.Go(func() (err error) {
		sim := azuresim.Options{CatalogDir: opts.Catalog, Customers: opts.Customers, Subscriptions: opts.Subscriptions, Latency: opts.Latency}
		if opts.Simulator != nil {
			opts.Simulator(&sim)
		}
		s.Sim, err = azuresim.Start(sim)
		return err
	})
	if opts.DatabaseURL == "" {
		parts.Go(func() (err error) {
			s.Postgres, err = embeddedpg.Start(ctx, embeddedpg.Options{Dir: s.Dir, Offline: opts.Offline, NoSync: opts.NoSync, OnDeath: s.postgresDied})
			return err
		})
	}
	return parts.Wait()
}

// Wait returns nil when ctx ends, or the error of a part that failed before that. Close must follow.
func (s *Sandbox) Wait(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(s.postgresLife, cancel)()
	return errors.Join(s.App.Wait(ctx), context.Cause(s.postgresLife))
}

// Close drains the service and stops the rest. Later calls repeat its result.
func (s *Sandbox) Close() error { return s.close() }

func (s *Sandbox) stop() error {
	var errs []error
	if s.App != nil {
		errs = append(errs, s.App.Close())
	}
	if s.Sim != nil {
		errs = append(errs, s.Sim.Close())
	}
	if s.Postgres != nil {
		errs = append(errs, s.Postgres.Stop())
	}
	if s.temporary {
		errs = append(errs, os.RemoveAll(s.Dir))
	}
	return errors.Join(errs...)
}

// emptyDir returns the absolute path of an empty folder, which it makes if need be.
func emptyDir(dir string) (_ string, err error) {
	if dir == "" {
		if dir, err = os.MkdirTemp("", "tenantry-sandbox-"); err != nil {
			return "", err
		}
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", err
	}
	entries, err := os.ReadDir(dir)
	if err != nil {
		return "", err
	}
	if len(entries) > 0 {
		return "", fmt.Errorf("%s is not empty: the simulated Azure starts afresh each time, so give an empty or new folder", dir)
	}
	return filepath.Abs(dir)
}

// removeFiles undoes a start that failed, so that the same folder can be given again.
func (s *Sandbox) removeFiles() error {
	names := []string{caFile, rulesFile, filepath.Base(s.ConfigFile)}
	if s.Postgres != nil {
		names = append(names, "postgres")
	}
	var errs []error
	for _, name := range names {
		errs = append(errs, os.RemoveAll(filepath.Join(s.Dir, name)))
	}
	return errors.Join(errs...)
}
