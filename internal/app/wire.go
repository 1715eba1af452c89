package app

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"sync"
	"time"

	"github.com/go-chi/chi/v5"
	"golang.org/x/sync/errgroup"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/auth"
	"github.com/tenantry/tenantry/internal/azure"
	"github.com/tenantry/tenantry/internal/config"
	"github.com/tenantry/tenantry/internal/drift"
	"github.com/tenantry/tenantry/internal/governance"
	"github.com/tenantry/tenantry/internal/handlers"
	"github.com/tenantry/tenantry/internal/handlers/edge"
	"github.com/tenantry/tenantry/internal/intake"
	"github.com/tenantry/tenantry/internal/kinds"
	"github.com/tenantry/tenantry/internal/store"
	"github.com/tenantry/tenantry/internal/telemetry"
	"github.com/tenantry/tenantry/internal/tenants"
	"github.com/tenantry/tenantry/internal/worker"
)

// service is the parts of one replica, put together.
type service struct {
	cfg      *config.Config
	tel      *telemetry.Telemetry
	log      *slog.Logger
	verifier *auth.Verifier
	planner  *kinds.Planner
	*handlers.Server
	pool     *worker.Pool
	presence *drift.Presence
	// background runs beside the pool, and so only on a replica with workers.
	background []func(context.Context)

	router  *chi.Mux
	handler http.Handler
	// stopWaiting makes the replica unready, and answers the calls that wait.
	stopWaiting func()
}

// expiryEvery is how often holds are checked for their end, which access must follow within 2 s.
const expiryEvery = 200 * time.Millisecond

func assemble(cfg *config.Config, tel *telemetry.Telemetry, db *store.Store) (*service, error) {
	s := &service{cfg: cfg, tel: tel, log: tel.Logger}
	stopping := make(chan struct{})
	s.stopWaiting = sync.OnceFunc(func() { close(stopping) })
	s.Server = &handlers.Server{Core: &handlers.Core{Store: db, Stopping: stopping}}
	for _, wire := range []func() error{
		s.wireCore, s.wireMetrics, s.wireBlueprints, s.wireCustomers, s.wireDrift, s.wireRollouts, s.wireWebhooks, s.wireRouter, s.wireConsole,
	} {
		if err := wire(); err != nil {
			return nil, err
		}
	}
	return s, nil
}

func (s *service) wireCore() (err error) {
	cfg, tel := s.cfg, s.tel
	if s.Rules, err = auth.OpenRules(cfg.RulesFile); err != nil {
		return err
	}
	if s.verifier, err = auth.NewVerifier(cfg.Auth); err != nil {
		return err
	}
	connector, err := azure.New(cfg.Azure, azure.Options{Budget: s.Store.Budget(), TracerProvider: tel.TracerProvider, MeterProvider: tel.MeterProvider, Logger: s.log})
	if err != nil {
		return err
	}
	s.planner = &kinds.Planner{Azure: connector, Installation: cfg.InstallationID, Rules: s.Rules, Held: s.Store.Assignment, HeldIn: s.Store.HeldIn}
	s.Tenants = &tenants.Service{Store: s.Store, Azure: connector, Rules: s.Rules, Logger: s.log}
	s.Intake, err = intake.New(intake.Options{
		Store: s.Store, Planner: s.planner, Rules: s.Rules, MaxBacklog: cfg.Limits.Backlog, Logger: s.log, MeterProvider: tel.MeterProvider,
	})
	if err != nil {
		return err
	}
	w, err := worker.New(worker.Options{
		Store: s.Store, Planner: s.planner, Rules: s.Rules, Workers: cfg.Workers, Doubt: cfg.Timing.Doubt, PatienceScale: cfg.Timing.PatienceScale,
		Logger: s.log, TracerProvider: tel.TracerProvider, MeterProvider: tel.MeterProvider,
	})
	if err != nil {
		return err
	}
	s.pool = worker.NewPool(w)
	s.every(expiryEvery, "expiry", s.Intake.Expire)
	s.every(time.Second, "lapses", s.Intake.Lapse)
	s.every(time.Hour, "tidying", s.Store.Tidy)
	return nil
}

// every has a replica with workers do a chore again and again. All of them do, so it must bear that.
func (s *service) every(pause time.Duration, name string, chore func(context.Context) error) {
	s.background = append(s.background, func(ctx context.Context) { worker.Every(ctx, pause, s.log, name, chore) })
}

func (s *service) wireRouter() (err error) {
	s.router, err = edge.New(s.Server, edge.Options{
		Authenticate: s.verifier.Verify, PublicURL: s.cfg.PublicURL, RatePerSecond: s.cfg.Limits.RatePerSecond, Burst: s.cfg.Limits.Burst,
		Logger: s.log, TracerProvider: s.tel.TracerProvider, MeterProvider: s.tel.MeterProvider, Ready: s.ready,
		Refused: s.refused,
	})
	s.handler = s.router
	return err
}

// refused records input that was turned away before it reached intake.
func (s *service) refused(ctx context.Context, caller governance.Caller, operation string, problem *governance.Problem) {
	s.Intake.Refused(ctx, api.EventData{Actor: caller.Actor(), Summary: operation}, "", problem.WithoutDetails())
}

func (s *service) ready(ctx context.Context) error {
	select {
	case <-s.Stopping:
		return errors.New("the replica is stopping")
	default:
		return s.Store.Ping(ctx)
	}
}

// run does the replica's background work until ctx ends, and then drains.
func (s *service) run(ctx context.Context) error {
	defer s.planner.Azure.Close()
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return s.watchRules(ctx) })
	group.Go(func() error { return s.watchSchema(ctx) })
	group.Go(func() error {
		worker.Every(ctx, drift.CheckInEvery, s.log, "checking in", s.presence.CheckIn)
		return nil
	})
	if s.cfg.Workers > 0 {
		group.Go(func() error { return s.pool.Run(ctx) })
		for _, work := range s.background {
			group.Go(func() error { work(ctx); return nil })
		}
	}
	return group.Wait()
}

// watchSchema ends the replica once a newer release has migrated the database, which by then refuses it anyway.
func (s *service) watchSchema(ctx context.Context) error {
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(time.Second):
		}
		if err := s.Store.Ping(ctx); errors.Is(err, store.ErrNewerSchema) {
			return err
		}
	}
}
