// Package drift reads Azure back, and compares it with what Tenantry looks after.
//
// One lister (reader) and one comparison (kinds.Resource.Diff) serve four jobs:
// confirming writes, finding writes that landed late, sweeping for drift, and
// showing what could be adopted.
//
// Assignments are read from the database first, then Azure is read with no lock
// held, and what it showed is applied only to those that have not moved since.
// A listing is enough to show that all is well. That something is wrong takes a
// read of the object itself.
package drift

import (
	"log/slog"
	"time"

	"github.com/riverqueue/river"
	"github.com/riverqueue/river/rivertype"

	"github.com/tenantry/tenantry/internal/governance"
	"github.com/tenantry/tenantry/internal/intake"
	"github.com/tenantry/tenantry/internal/kinds"
	"github.com/tenantry/tenantry/internal/store"
)

// The events of this package.
const (
	AssignmentDrifted       governance.EventType = "tenantry.assignment.drifted"
	AssignmentRecovered     governance.EventType = "tenantry.assignment.recovered"
	AssignmentExpiring      governance.EventType = "tenantry.assignment.expiring"
	AssignmentUnverified    governance.EventType = "tenantry.assignment.unverified"
	SubscriptionUnreachable governance.EventType = "tenantry.subscription.unreachable"
	SubscriptionRecovered   governance.EventType = "tenantry.subscription.recovered"
	AzureUnrecorded         governance.EventType = "tenantry.azure.unrecorded"
	QuotaNear               governance.EventType = "tenantry.quota.near"
)

// sweeper is the actor of those events.
var sweeper = governance.Caller{System: "drift"}

// Service reads Azure back.
type Service struct {
	Store   *store.Store
	Planner *kinds.Planner
	Intake  *intake.Intake
	// Budget holds the buckets that keep periodic sweeps to a share of ARM's reads.
	Budget *store.Budget
	Logger *slog.Logger

	// Doubt is how long after an unanswered write its target is read again.
	Doubt      time.Duration
	SweepEvery time.Duration
	// PatienceScale multiplies the time for which a write that does not show counts as lag.
	PatienceScale float64
	// RoleAssignmentLimit is Azure's quota for a subscription.
	RoleAssignmentLimit int
}

// Sweeps have a queue of their own, so that they never hold up a confirmation.
const checkQueue, sweepQueue = "checks", "sweeps"

// Register adds the package's jobs to a pool's.
func (s *Service) Register(workers *river.Workers, queues map[string]river.QueueConfig) {
	river.AddWorker(workers, river.WorkFunc(s.check))
	river.AddWorker(workers, &sweepWorker{Service: s})
	river.AddWorker(workers, river.WorkFunc(s.count))
	queues[checkQueue], queues[sweepQueue] = river.QueueConfig{MaxWorkers: 200}, river.QueueConfig{MaxWorkers: 20}
}

// once is for a job of which one at a time is enough. It is not tried again: what
// it leaves undone is still due, and gets a new job.
func once(queue string) river.InsertOpts {
	return river.InsertOpts{Queue: queue, MaxAttempts: 1, UniqueOpts: river.UniqueOpts{ByArgs: true, ByState: []rivertype.JobState{
		rivertype.JobStateAvailable, rivertype.JobStatePending, rivertype.JobStateRunning, rivertype.JobStateRetryable, rivertype.JobStateScheduled,
	}}}
}

func (s *Service) scaled(d time.Duration) time.Duration {
	return time.Duration(float64(d) * s.PatienceScale)
}
