package drift

import (
	"context"
	"time"

	"github.com/google/uuid"
	"github.com/riverqueue/river"

	"github.com/tenantry/tenantry/internal/armid"
	"github.com/tenantry/tenantry/internal/azure"
	"github.com/tenantry/tenantry/internal/governance"
	"github.com/tenantry/tenantry/internal/store"
	"github.com/tenantry/tenantry/internal/throttle"
)

const (
	sweepsAtOnce = 500
	sweepTimeout = 10 * time.Minute

	// Unattended reads get a tenth of ARM's bucket for a subscription.
	spareReads, spareReadsPerSecond = 25, 2.5
	// backOff is how long ARM's bucket takes to fill.
	backOff = 10 * time.Second

	// lapseNotice is how long before an exemption lapses that is announced.
	lapseNotice = 7 * 24 * time.Hour
)

// ScheduleEvery is how often Schedule should run.
func (s *Service) ScheduleEvery() time.Duration { return min(s.SweepEvery/4, 10*time.Second) }

// sweepJob sweeps one container, so a sweep that is interrupted goes on with those that are left.
type sweepJob struct {
	Tenant    uuid.UUID   `json:"tenant"`
	Container armid.Scope `json:"container"`
	// Early says that it follows an outage, and so must not leave a restore unnoticed until the next.
	Early bool `json:"early,omitzero"`
}

func (sweepJob) Kind() string { return "sweep" }

// Schedule starts the sweeps that are due. Any number of replicas may run it, and each sweep starts once.
func (s *Service) Schedule(ctx context.Context) error {
	tenants, err := s.Store.DueSweeps(ctx, s.SweepEvery, sweepsAtOnce)
	if err != nil {
		return err
	}
	for _, tenant := range tenants {
		containers, err := s.Store.Containers(ctx, tenant)
		if err != nil {
			return err
		}
		err = s.Store.UpdateDrift(ctx, store.Change{Tenants: []uuid.UUID{tenant}}, func(l store.DriftLedger) error {
			if usual, early := l.ClaimSweep(tenant, s.SweepEvery), l.ClaimEarlySweep(tenant); usual || early {
				for _, container := range containers {
					l.Schedule(sweepJob{tenant, container, early}, new(once(sweepQueue)))
				}
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

type sweepWorker struct {
	river.WorkerDefaults[sweepJob]
	*Service
}

func (*sweepWorker) Timeout(*river.Job[sweepJob]) time.Duration { return sweepTimeout }

// Work never waits in line for ARM's budget. If there is one, it keeps what it has found and comes back later.
func (w *sweepWorker) Work(ctx context.Context, job *river.Job[sweepJob]) error {
	tenant, err := w.Store.Tenant(ctx, job.Args.Tenant)
	if tenant == nil && err == nil {
		return nil
	}
	if err == nil {
		pass := w.sweepOf(tenant, job.Args.Container)
		pass.pace = w.spareBudget(tenant, job.Args.Container)
		if err = pass.run(azure.WithPriority(ctx, throttle.Spare)); err == nil && pass.throttled {
			return river.JobSnooze(backOff)
		}
		if unread := pass.report.Unread; len(unread) > 0 {
			w.Logger.WarnContext(ctx, "a sweep could not read everything", "tenant", tenant.ID, "scope", unread[0].Scope, "error", unread[0].Message)
		}
		if age := time.Since(job.CreatedAt); err == nil && job.Args.Early && pass.rolesUnread && age < w.SweepEvery {
			return river.JobSnooze(max(w.scaled(backOff), age/2))
		}
	}
	if problem := governance.AsProblem(err); ctx.Err() != nil || (problem.Passing()) {
		return river.JobSnooze(backOff)
	}
	return err
}

// spareBudget is the pace of reads that nobody waits for. It leaves a job time to record what it has found.
func (s *Service) spareBudget(tenant *governance.Tenant, container armid.Scope) func(context.Context) error {
	key := "spare/" + tenant.ID.String()
	if container.Level() == armid.Subscription {
		key += container.Key()
	}
	giveUpAt := time.Now().Add(sweepTimeout / 2)
	return func(ctx context.Context) error {
		for time.Now().Before(giveUpAt) {
			wait, err := s.Budget.Take(ctx, key, spareReads, spareReadsPerSecond, throttle.Queued)
			if err != nil || wait == 0 {
				return err
			}
			select {
			case <-time.After(wait):
			case <-ctx.Done():
				return ctx.Err()
			}
		}
		return &azure.Error{Cause: azure.Throttled, Message: "The sweep has used its share of Azure's rate limit."}
	}
}

// AnnounceLapses raises one event for each exemption that is about to lapse. Any number of replicas may run it.
func (s *Service) AnnounceLapses(ctx context.Context) error {
	lapsing, err := s.Store.Lapsing(ctx, lapseNotice, checksAtOnce)
	if err != nil {
		return err
	}
	return store.EachTenant(lapsing, func(tenant uuid.UUID, ids []governance.AssignmentID) error {
		return s.Store.UpdateDrift(ctx, store.Change{Tenants: []uuid.UUID{tenant}, Assignments: ids}, func(l store.DriftLedger) error {
			for _, id := range ids {
				if a := l.Assignment(id); a.Live() && due(a.LapsesAt, l.Now().Add(lapseNotice)) && l.NoteLapse(a) {
					event := a.Event(AssignmentExpiring, nil)
					event.Data.Actor, event.Data.ExpiresAt = sweeper.Actor(), a.LapsesAt
					l.Record(event)
				}
			}
			return nil
		})
	})
}
