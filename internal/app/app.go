// Package app puts the service together from its configuration, and starts and stops it.
package app

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/tenantry/tenantry/internal/config"
	"github.com/tenantry/tenantry/internal/store"
	"github.com/tenantry/tenantry/internal/telemetry"
)

const flushTimeout = 3 * time.Second

// Options are what a program, not its operator, decides.
type Options struct {
	Version string
	// LogWriter is standard error if nil.
	LogWriter io.Writer
	// Offline and NoSync are passed to an embedded PostgreSQL.
	Offline, NoSync bool
	// Telemetry, if set, is used in place of the app's own, and is not shut down.
	Telemetry *telemetry.Telemetry
}

// App is one running replica.
type App struct {
	api, metrics *endpoint
	db           *store.Store
	// failed holds the first error of a part that ended by itself.
	failed chan error
	// stops are called last to first.
	stops []func() error
	close func() error
}

// Start returns once the replica answers. ctx bounds the start only: the replica runs until Close.
func Start(ctx context.Context, cfg *config.Config, opts Options) (*App, error) {
	if err := cfg.Validate(); err != nil {
		return nil, err
	}
	a := &App{failed: make(chan error, 1)}
	a.close = sync.OnceValue(a.stop)
	if err := a.start(ctx, *cfg, opts); err != nil {
		return nil, errors.Join(err, a.Close())
	}
	return a, nil
}

func (a *App) start(ctx context.Context, cfg config.Config, opts Options) (err error) {
	tel := opts.Telemetry
	if tel == nil {
		if tel, err = telemetry.Setup(ctx, telemetry.Options{Version: opts.Version, LogLevel: cfg.LogLevel, LogWriter: opts.LogWriter}); err != nil {
			return err
		}
		a.onClose(func() error { flush(tel); return nil })
	}

	// Listening comes first, because the port may be part of the public URL.
	if a.api, err = listen(cfg.Listen, cfg.TLS); err != nil {
		return err
	}
	a.onClose(a.api.shutdown)
	cfg.PublicURL = cmp.Or(cfg.PublicURL, a.api.url)
	if cfg.MetricsListen != "" {
		if a.metrics, err = listen(cfg.MetricsListen, config.TLS{}); err != nil {
			return fmt.Errorf("metricsListen: %w", err)
		}
		a.onClose(a.metrics.shutdown)
	}

	db, closeDB, err := opts.openStore(ctx, &cfg, tel.Logger, a.fail)
	if err != nil {
		return err
	}
	a.db = db
	a.onClose(func() error { closeDB(); return nil })
	svc, err := assemble(&cfg, tel, db)
	if err != nil {
		return err
	}

	// Before any sweep or check can run, since an outage decides whether they repair.
	if err := svc.presence.CheckIn(ctx); err != nil {
		return err
	}
	a.onClose(func() error { svc.presence.CheckOut(); return nil })

	a.work(context.WithoutCancel(ctx), svc)
	if a.metrics != nil {
		a.metrics.serve(metricsRoutes(tel), cfg.Limits.Connections, tel.Logger, a.fail)
		a.onClose(a.metrics.shutdown)
	}
	a.api.serve(svc.handler, cfg.Limits.Connections, tel.Logger, a.fail)
	a.onClose(func() error {
		tel.Logger.Info("draining")
		svc.stopWaiting()
		return a.api.shutdown()
	})
	tel.Logger.InfoContext(ctx, "serving", "url", a.api.url, "version", opts.Version, "workers", cfg.Workers)
	return nil
}

// work runs the workers and the background loops until the app closes.
func (a *App) work(ctx context.Context, svc *service) {
	ctx, cancel := context.WithCancel(ctx)
	ended := make(chan error, 1)
	go func() {
		err := svc.run(ctx)
		if ctx.Err() == nil {
			a.fail(cmp.Or(err, errors.New("the workers stopped unasked")))
			err = nil
		}
		ended <- err
	}()
	a.onClose(func() error {
		cancel()
		if err := <-ended; !errors.Is(err, context.Canceled) {
			return err
		}
		return nil
	})
}

// flush only warns, since a collector that is down does not make the stop unclean.
func flush(tel *telemetry.Telemetry) {
	ctx, cancel := context.WithTimeout(context.Background(), flushTimeout)
	defer cancel()
	if err := tel.Shutdown(ctx); err != nil {
		tel.Logger.Warn("the last telemetry was not sent", "error", err)
	}
}

func (a *App) onClose(stop func() error) { a.stops = append(a.stops, stop) }

func (a *App) stop() error {
	var errs []error
	for i := len(a.stops) - 1; i >= 0; i-- {
		errs = append(errs, a.stops[i]())
	}
	select {
	case err := <-a.failed:
		errs = append(errs, err)
	default:
	}
	return errors.Join(errs...)
}

func (a *App) fail(err error) {
	select {
	case a.failed <- err:
	default:
	}
}

// URL is the address that the API listens on, with no final slash.
func (a *App) URL() string { return a.api.url }

// MetricsURL is where Prometheus scrapes, or empty without metricsListen.
func (a *App) MetricsURL() string {
	if a.metrics == nil {
		return ""
	}
	return a.metrics.url + metricsPath
}

// Store is the replica's database.
func (a *App) Store() *store.Store { return a.db }

// Wait returns nil when ctx ends, or the error of a part that failed before that. Close must follow.
func (a *App) Wait(ctx context.Context) error {
	select {
	case <-ctx.Done():
		return nil
	case err := <-a.failed:
		return err
	}
}

// Close drains: readiness fails and waiting calls are answered, open calls end,
// the workers finish, and then the database closes. Later calls repeat its result.
func (a *App) Close() error { return a.close() }

// Run serves until ctx ends or a part fails, and then drains.
func Run(ctx context.Context, cfg *config.Config, opts Options) error {
	a, err := Start(ctx, cfg, opts)
	if err != nil {
		return err
	}
	go paceCollector(ctx)
	return errors.Join(a.Wait(ctx), a.Close())
}
