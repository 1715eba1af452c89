package app

import (
	"time"

	"github.com/riverqueue/river"

	"github.com/tenantry/tenantry/internal/handlers"
	"github.com/tenantry/tenantry/internal/rollout"
)

func (s *service) wireRollouts() error {
	rollouts := &rollout.Service{Store: s.Store, Intake: s.Intake, Planner: s.planner, Rules: s.Rules, Workers: s.cfg.Workers, Logger: s.log}
	s.Rollouts = handlers.NewRollouts(s.Core, rollouts)
	s.Intake.ForLeavers = append(s.Intake.ForLeavers, rollouts.EndForLeaver)
	s.every(time.Hour, "tidying rollouts", s.Store.TidyRollouts)
	return river.AddWorkerSafely(s.pool.Workers, &rollout.Worker{Service: rollouts})
}
