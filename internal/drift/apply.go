package drift

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/governance"
	"github.com/tenantry/tenantry/internal/intake"
	"github.com/tenantry/tenantry/internal/store"
)

const (
	// findingsAtOnce is as many as one change should hold its tenant's lock for.
	findingsAtOnce = 250
	// repairRetry is when a repair that could not be submitted is tried again.
	repairRetry = time.Minute
)

// change applies findings under their tenant's lock.
type change struct {
	store.DriftLedger
	service *Service
	// recoveries and repairs are submitted once the change is committed.
	recoveries, repairs []*governance.Assignment
}

// apply calls decide with each finding of one tenant and its assignment as it is now, in order.
func (s *Service) apply(ctx context.Context, findings []*finding, decide func(*change, *finding, *governance.Assignment)) error {
	for chunk := range slices.Chunk(findings, findingsAtOnce) {
		about := store.Change{Tenants: []uuid.UUID{chunk[0].ID.Tenant}}
		for _, f := range chunk {
			about.Assignments = append(about.Assignments, f.ID)
		}
		var c *change
		err := s.Store.UpdateDrift(ctx, about, func(l store.DriftLedger) error {
			c = &change{DriftLedger: l, service: s}
			for _, f := range chunk {
				decide(c, f, l.Assignment(f.ID))
			}
			return nil
		})
		if err != nil {
			return err
		}
		if c.Installation().Halted {
			continue // both fall due again
		}
		for _, a := range c.recoveries {
			s.logUnsubmitted(ctx, a, s.Intake.Recover(ctx, a))
		}
		if tenant := c.Tenant(chunk[0].ID.Tenant); tenant != nil && tenant.Halted {
			continue // they fall due again
		}
		for _, a := range c.repairs {
			if err := s.repair(ctx, a); err != nil {
				return err
			}
		}
	}
	return nil
}

// compare records how an assignment that is held stands in Azure.
//
// On one that has drifted, CheckAt says that a repair is owed. It is set with the
// drift and cleared once the repair is submitted or refused, so none is lost or repeated.
func (c *change) compare(f *finding, a *governance.Assignment) {
	if f.wrong() && f.excused() {
		return
	}
	if !f.wrong() && a.ConfirmedAt.IsZero() {
		a.ConfirmedAt = c.Now()
	}
	had, owed := len(a.Drift) > 0, len(a.Drift) > 0 && !a.CheckAt.IsZero()
	if a.Drift = f.differences; !f.wrong() {
		a.Drift = c.driftOfPieces(a)
	}
	// Word of a change that came during the read may be newer than the read.
	if a.Status = reachedStatus(a); a.CheckAt.Equal(f.CheckAt) {
		a.CheckAt = time.Time{}
	}
	if a.Auxiliary {
		return
	}
	has, repairable := len(a.Drift) > 0, a.OnDrift == api.OnDriftRepair && a.Ours()
	switch {
	case has && !had && repairable && !a.KnownGoodAt().After(c.LastOutage()):
		// It may have been changed on purpose, by a request that a restore has lost.
		event := eventAbout(AssignmentDrifted, a)
		event.Data.Reason = "It is not repaired, since it was first seen after an outage, when the database may have been restored."
		c.Record(event)
	case has && !had:
		owed = true
		c.announce(AssignmentDrifted, a)
	case had && !has:
		c.announce(AssignmentRecovered, a)
	}
	if !has && a.OnDrift == api.OnDriftRepair {
		a.MatchedAt = c.Now()
	}
	if has && owed && repairable {
		a.CheckAt, c.repairs = c.Now().Add(max(c.service.scaled(repairRetry), time.Second)), append(c.repairs, a)
	}
}

// tellHolders has the drift of a piece shown on what it belongs to, by making that due.
func (c *change) tellHolders(f *finding, a *governance.Assignment) {
	if a.Auxiliary && fieldNames(a.Drift) != fieldNames(f.Drift) {
		for _, id := range a.Users() {
			c.Assignment(id).CheckAt = c.Now()
		}
	}
}

// reachedStatus is the status of an assignment that is held, in a subscription that can be seen.
func reachedStatus(a *governance.Assignment) api.AssignmentStatus {
	if len(a.Drift) > 0 {
		return api.AssignmentStatusDrifted
	}
	return api.AssignmentStatusActive
}

// driftOfPieces returns the drift of the parts that lists leave out, such as a delegation's definition.
func (c *change) driftOfPieces(a *governance.Assignment) (drift []api.Difference) {
	c.Preload(a.Parts...)
	for _, id := range a.Parts {
		if part := c.Assignment(id); part.Auxiliary {
			for _, difference := range part.Drift {
				difference.Field = pieceName(part) + "." + difference.Field
				drift = append(drift, difference)
			}
		}
	}
	return drift
}

// pieceName is the singular of a part's ARM type, such as registrationDefinition.
func pieceName(part *governance.Assignment) string {
	typ := string(part.Resource)
	return strings.TrimSuffix(typ[strings.LastIndexByte(typ, '/')+1:], "s")
}

func (c *change) announce(typ governance.EventType, a *governance.Assignment) {
	c.Record(eventAbout(typ, a))
}

func eventAbout(typ governance.EventType, a *governance.Assignment) governance.Event {
	event := a.Event(typ, nil)
	event.Data.Actor, event.Data.Drift = sweeper.Actor(), a.Drift
	return event
}

// repair submits the repair that an assignment is owed. It stays owed unless it is accepted or refused for good.
func (s *Service) repair(ctx context.Context, a *governance.Assignment) error {
	err := s.Intake.Repair(ctx, a)
	s.logUnsubmitted(ctx, a, err)
	if problem := governance.AsProblem(err); err != nil && (problem == nil || problem.Passing()) {
		return nil
	}
	return s.Store.UpdateDrift(ctx, store.Change{Tenants: []uuid.UUID{a.ID.Tenant}, Assignments: []governance.AssignmentID{a.ID}}, func(l store.DriftLedger) error {
		if now := l.Assignment(a.ID); now.CheckAt.Equal(a.CheckAt) {
			now.CheckAt = time.Time{}
		}
		return nil
	})
}

func (s *Service) logUnsubmitted(ctx context.Context, a *governance.Assignment, err error) {
	if err != nil && !errors.Is(err, intake.ErrMoved) && ctx.Err() == nil {
		s.Logger.WarnContext(ctx, "could not submit a request to put an assignment right", "assignment", a.ID.String(), "error", err)
	}
}
