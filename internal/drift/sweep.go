package drift

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"net/http"
	"slices"
	"time"

	"github.com/google/uuid"
	"golang.org/x/sync/errgroup"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/armid"
	"github.com/tenantry/tenantry/internal/azure"
	"github.com/tenantry/tenantry/internal/governance"
)

const (
	containersAtOnce = 32
	// readPatience is how long a caller's call may wait for ARM's read budget.
	readPatience = 40 * time.Second
)

// Sweep compares all that a tenant holds with Azure, for a caller who waits.
func (s *Service) Sweep(ctx context.Context, tenant *governance.Tenant) (api.SweepReport, error) {
	report := api.SweepReport{TenantID: tenant.ID}
	containers, err := s.Store.Containers(ctx, tenant.ID)
	if err != nil {
		return report, err
	}
	sweeps := make([]sweep, len(containers))
	group, ctx := errgroup.WithContext(azure.Patient(ctx, readPatience))
	group.SetLimit(containersAtOnce)
	for i, container := range containers {
		sweeps[i] = s.sweepOf(tenant, container)
		group.Go(func() error { return sweeps[i].run(ctx) })
	}
	err = group.Wait()
	for i := range sweeps {
		part := &sweeps[i].report
		report.Active, report.Drifted = report.Active+part.Active, report.Drifted+part.Drifted
		report.Unreachable, report.Unchecked = report.Unreachable+part.Unreachable, report.Unchecked+part.Unchecked
		report.Warnings, report.Unread = append(report.Warnings, part.Warnings...), append(report.Unread, part.Unread...)
	}
	return report, err
}

// sweep is one pass over one container.
type sweep struct {
	*Service
	*reader
	counted tally
	ours    *unheld
	// outage is when the last one was found.
	outage time.Time

	// reach is that of the tenant's own route, and reachChanged says that this sweep was the first to find it so.
	reach        reach
	reachChanged bool
	told         map[governance.EventType]*finding

	report api.SweepReport
	// throttled says that something was left unread for want of budget.
	throttled bool
	// rolesUnread says that the role assignments could not be listed, for a reason that may pass.
	rolesUnread bool
}

func (s *Service) sweepOf(tenant *governance.Tenant, container armid.Scope) sweep {
	counted, ours := tally{}, s.newUnheld()
	visit := func(id armid.ID, azureID string, object json.RawMessage) {
		counted.add(id, azureID, object)
		ours.add(id, azureID, object)
	}
	return sweep{Service: s, reader: s.readerOf(tenant, container, visit), counted: counted, ours: ours, told: map[governance.EventType]*finding{}}
}

func (w *sweep) run(ctx context.Context) error {
	tenant := w.site.Tenant
	held, err := w.Store.HeldIn(ctx, tenant.ID, w.container)
	if err != nil {
		return err
	}
	if w.outage, err = w.Store.LastOutage(ctx); err != nil {
		return err
	}
	w.ours.except(held)
	findings := w.findingsFor(held)
	census := []armid.Type{armid.RoleAssignment, armid.PolicyAssignment}
	if w.container.Level() != armid.Subscription {
		census = nil
	}
	var inAzure []*finding
	for _, f := range findings {
		if slices.Contains(limitedTypes, f.Resource) && !slices.Contains(census, f.Resource) {
			census = append(census, f.Resource)
		}
		if f.read = f.unseen(w.site); !f.read && idle(f.Assignment) {
			inAzure = append(inAzure, f)
		}
	}
	listed, err := w.survey(ctx, inAzure, census...)
	if err != nil {
		return err
	}
	// This comes first, since it may halt the repairs that follow.
	if err := w.noticeUnrecorded(ctx, tenant.ID, w.ours.objects()); err != nil {
		return err
	}
	if err := w.judgeReach(ctx, listed); err != nil {
		return err
	}
	w.markCauses(findings)
	w.report.Unread = unread(w.container, listed, findings)
	w.throttled = slices.ContainsFunc(failures(listed, findings), func(f failure) bool { return isThrottled(f.err) })
	w.rolesUnread = w.reach != lost && slices.ContainsFunc(failures(listed, nil), func(f failure) bool {
		return f.typ == armid.RoleAssignment && !hasStatus(f.err, http.StatusForbidden, http.StatusNotFound)
	})
	if err := w.record(ctx, findings); err != nil {
		return err
	}
	w.report.Warnings, err = w.saveCounts(ctx, tenant, w.container, listed, w.counted)
	return err
}

// record applies the findings that may change something, and counts all.
func (w *sweep) record(ctx context.Context, findings []*finding) error {
	statuses := map[*finding]api.AssignmentStatus{}
	var news []*finding
	pieces := false // they come first
	for _, f := range findings {
		switch {
		case f.unreachable && f.Status == api.AssignmentStatusUnreachable,
			!f.unreachable && f.read && w.asRecorded(f) && (!pieces || len(f.Parts) == 0):
			statuses[f] = f.Status
		case f.read || f.unreachable || f.Status == api.AssignmentStatusUnreachable:
			news, pieces = append(news, f), pieces || f.Auxiliary
		}
	}
	err := w.apply(ctx, news, func(c *change, f *finding, a *governance.Assignment) {
		delete(statuses, f)
		if !f.unmoved(a) {
			return
		}
		a.StoodWhileCutOff = f.stoodWhileCutOff
		if a.Status == api.AssignmentStatusUnreachable && !f.unreachable && (f.read || (w.reach == seen && w.reachChanged)) {
			a.Status = reachedStatus(a)
			w.tellOfPart(c.DriftLedger, f, SubscriptionRecovered, "Assignments that were out of reach can be read again.")
		}
		switch {
		case f.unreachable:
			if !f.read { // a revoked delegation may follow, in a later sweep, what it has cut off
				w.tellOfPart(c.DriftLedger, f, SubscriptionUnreachable, "The subscription can be seen, but the right to read some of its assignments has gone.")
			}
			// Its drift is kept, so that it is not announced again.
			a.Status, statuses[f] = api.AssignmentStatusUnreachable, api.AssignmentStatusUnreachable
		case f.read && (!f.wrong() || !f.excused()):
			c.compare(f, a)
			statuses[f] = a.Status
		}
	})
	for _, f := range findings {
		switch {
		case f.Auxiliary:
		case statuses[f] == api.AssignmentStatusActive:
			w.report.Active++
		case statuses[f] == api.AssignmentStatusDrifted:
			w.report.Drifted++
		case statuses[f] == api.AssignmentStatusUnreachable:
			w.report.Unreachable++
		default:
			w.report.Unchecked++
		}
	}
	return err
}

// asRecorded reports whether all is well with what was read, and its record says so already.
func (w *sweep) asRecorded(f *finding) bool {
	return f.Status == api.AssignmentStatusActive && !f.ConfirmedAt.IsZero() && !f.wrong() && f.stoodWhileCutOff == f.StoodWhileCutOff &&
		(f.OnDrift != api.OnDriftRepair || f.KnownGoodAt().After(w.outage))
}

// failure is a read of one type that failed.
type failure struct {
	typ armid.Type
	err error
}

func failures(listed batches, findings []*finding) (all []failure) {
	for _, b := range listed {
		if b.err != nil {
			all = append(all, failure{b.query.Type, b.err})
		}
	}
	for _, f := range findings {
		if f.err != nil {
			all = append(all, failure{f.Resource, f.err})
		}
	}
	return all
}

// unread says, once for each type, what could not be read.
func unread(container armid.Scope, listed batches, findings []*finding) []api.Unread {
	byType := map[armid.Type]api.Unread{}
	for _, f := range failures(listed, findings) {
		byType[f.typ] = api.Unread{Scope: container.String(), Resource: string(f.typ), Message: f.err.Error()}
	}
	return slices.SortedFunc(maps.Values(byType), func(a, b api.Unread) int { return cmp.Compare(a.Resource, b.Resource) })
}

func isThrottled(err error) bool {
	refusal := azure.AsError(err)
	return refusal != nil && refusal.Cause == azure.Throttled
}

func containerEvent(typ governance.EventType, tenant uuid.UUID, container armid.Scope, summary string) governance.Event {
	return governance.Event{Type: typ, Subject: container.Name(), Data: api.EventData{
		TenantID: tenant, Actor: sweeper.Actor(), Scope: container.String(), Summary: summary,
	}}
}
