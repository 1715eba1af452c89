package app

import (
	"context"
	"fmt"
	"io"

	"github.com/google/uuid"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/config"
	"github.com/tenantry/tenantry/internal/drift"
	"github.com/tenantry/tenantry/internal/governance"
	"github.com/tenantry/tenantry/internal/store"
)

func (s *service) wireDrift() error {
	d := s.drift()
	d.Register(s.pool.Workers, s.pool.Queues)
	s.every(drift.CheckEvery, "checks", d.Checks())
	return nil
}

func (s *service) drift() *drift.Service {
	return &drift.Service{
		Store: s.Store, Planner: s.planner, Intake: s.Intake, Budget: s.Store.Budget(), Logger: s.log,
		Doubt: s.cfg.Timing.Doubt, SweepEvery: s.cfg.Timing.SweepEvery, PatienceScale: s.cfg.Timing.PatienceScale,
		RoleAssignmentLimit: s.cfg.Limits.RoleAssignmentsPerSubscription,
	}
}

// Restored stops all writes to Azure, as is needed after a restore from backup.
func Restored(ctx context.Context, cfg *config.Config, out io.Writer) error {
	return withService(ctx, cfg, func(s *service) error {
		err := s.Store.Update(ctx, store.Change{Tenants: []uuid.UUID{uuid.Nil}}, func(l *store.Ledger) error {
			l.Halt()
			l.Record(governance.Event{Type: governance.InstallationHalted, Data: api.EventData{Actor: governance.Recovery.Actor()}})
			return nil
		})
		if err != nil {
			return err
		}
		_, err = fmt.Fprintln(out, "All writes to Azure are halted. Resume with POST /v1/installation/resume.")
		return err
	})
}
