package app

import (
	"context"
	"fmt"
	"io"
	"time"

	"go.opentelemetry.io/otel/metric"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/config"
	"github.com/tenantry/tenantry/internal/governance"
	"github.com/tenantry/tenantry/internal/telemetry"
	"github.com/tenantry/tenantry/internal/worker"
)

// watchRules puts the rules file in force whenever it changes, and records that.
func (s *service) watchRules(ctx context.Context) error {
	failures, err := s.tel.MeterProvider.Meter("tenantry").Int64Counter("tenantry.rules.reload_failures", metric.WithDescription("Changes to the rules file that were refused."))
	if err != nil {
		return err
	}
	failures.Add(ctx, 0)
	// Events wait here while the database is away, since a reload is noticed only once.
	var unrecorded []governance.Event
	worker.Every(ctx, time.Second, s.log, "rules", func(ctx context.Context) error {
		changed, err := s.Rules.Reload()
		data := api.EventData{Actor: api.Actor{System: "rules"}, Summary: fmt.Sprintf("%d rules are in force, with the SHA-256 %s.", s.Rules.Rules().Len(), s.Rules.Rules().Digest())}
		if err != nil {
			s.log.ErrorContext(ctx, "the rules file was refused, and the old rules stay in force", "error", err)
			failures.Add(ctx, 1)
			data.Error = &api.Failure{Code: "InvalidRules", Message: err.Error()}
			unrecorded = append(unrecorded, governance.Event{Type: governance.RulesRefused, Data: data})
		} else if changed {
			s.log.InfoContext(ctx, "the rules were reloaded", "rules", s.Rules.Rules().Len())
			unrecorded = append(unrecorded, governance.Event{Type: governance.RulesReloaded, Data: data})
		}
		for ; len(unrecorded) > 0; unrecorded = unrecorded[1:] {
			if err := s.Store.Record(ctx, unrecorded[0]); err != nil {
				return err
			}
		}
		return nil
	})
	return nil
}

// Explain plans a request as the service would, stores nothing, and says what the rules make of it and why.
func Explain(ctx context.Context, cfg *config.Config, caller governance.Caller, input api.RequestInput) (explanation string, err error) {
	err = withService(ctx, cfg, func(s *service) error {
		explained, err := s.Intake.Explain(ctx, caller, input)
		explanation = explained.String()
		return err
	})
	return explanation, err
}

// withService gives a command the service's parts, with no listener and no workers.
func withService(ctx context.Context, cfg *config.Config, command func(*service) error) error {
	tel, err := telemetry.Setup(ctx, telemetry.Options{LogWriter: io.Discard})
	if err != nil {
		return err
	}
	defer func() { _ = tel.Shutdown(ctx) }() // nothing here is worth reporting
	db, closeStore, err := openStore(ctx, cfg, tel.Logger)
	if err != nil {
		return err
	}
	defer closeStore()
	s, err := assemble(cfg, tel, db)
	if err != nil {
		return err
	}
	return command(s)
}
