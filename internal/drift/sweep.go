package drift

import (
	"cmp"
	"context"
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
	"github.com/tenantry/tenantry/internal/store"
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

	report api.SweepReport
	// throttled says that something was left unread for want of budget.
	throttled bool
}

func (s *Service) sweepOf(tenant *governance.Tenant, container armid.Scope) sweep {
	counted := tally{}
	return sweep{Service: s, reader: s.readerOf(tenant, container, counted.add), counted: counted}
}

func (w *sweep) run(ctx context.Context) error {
	tenant := w.site.Tenant
	held, err := w.Store.HeldIn(ctx, tenant.ID, w.container)
	if err != nil {
		return err
	}
	findings := w.findingsFor(held)
	census := []armid.Type{armid.RoleAssignment, armid.PolicyAssignment}
	if w.container.Level() != armid.Subscription {
		census = nil
	}
	var inAzure []*finding
	for _, f := range findings {
		if _, limited := quotas[f.Resource]; limited && !slices.Contains(census, f.Resource) {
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
	reach, err := w.judgeReach(ctx, listed)
	if err != nil {
		return err
	}
	for _, f := range findings {
		f.unreachable = f.unreachable || (f.unseen(w.site) && reach == lost)
	}
	w.report.Unread = unread(w.container, listed, findings)
	w.throttled = slices.ContainsFunc(failures(listed, findings), func(f failure) bool { return isThrottled(f.err) })
	if err := w.record(ctx, findings, reach); err != nil {
		return err
	}
	w.report.Warnings, err = w.saveCounts(ctx, tenant, w.container, listed, w.counted)
	return err
}

// reach is whether a credential can see a subscription.
type reach int

const (
	unknown reach = iota
	seen
	lost
)

// judgeReach marks the findings whose credential no longer sees the subscription.
// It returns, and records, how that stands for the tenant's own route.
func (w *sweep) judgeReach(ctx context.Context, listed batches) (reach, error) {
	subscription, inSubscription := w.container.Subscription()
	if !inSubscription {
		return unknown, nil
	}
	// A delegation is read with the customer's credential, and all else by the tenant's route.
	routes := map[bool][]*batch{}
	for key, b := range listed {
		routes[key.lighthouse] = append(routes[key.lighthouse], b)
	}
	own := unknown
	for _, route := range routes {
		found := w.reachOf(ctx, route, subscription)
		for _, b := range route {
			if b.census {
				own = found
			}
			for _, f := range b.findings {
				f.unreachable = found == lost
			}
		}
	}
	if own == unknown {
		return own, nil
	}
	tenant := w.site.Tenant.ID
	return own, w.Store.Update(ctx, store.Change{Tenants: []uuid.UUID{tenant}}, func(l *store.Ledger) error {
		switch news := l.Tenant(tenant) != nil && l.SetUnreachable(tenant, subscription, own == lost); {
		case news && own == lost:
			l.Record(containerEvent(SubscriptionUnreachable, tenant, w.container, "The subscription is gone, has moved, or is no longer delegated."))
		case news:
			l.Record(containerEvent(SubscriptionRecovered, tenant, w.container, "The subscription can be seen again."))
		}
		return nil
	})
}

func (w *sweep) reachOf(ctx context.Context, route []*batch, subscription uuid.UUID) reach {
	found, refused := unknown, false
	for _, b := range route {
		switch refusal := azure.AsError(b.err); {
		case b.whole:
			found = seen
		case refusal == nil || refusal.Cause == azure.Credential:
		case refusal.Code == azure.CodeSubscriptionNotVisible || refusal.Code == azure.CodeWrongTenant:
			return lost
		default:
			refused = refused || hasStatus(b.err, http.StatusUnauthorized, http.StatusForbidden, http.StatusNotFound)
		}
	}
	if !refused || found == seen {
		return found
	}
	// Either a right is missing or the whole subscription is, and what Home remembers cannot say which.
	visible, err := route[0].arm.Subscriptions(ctx)
	switch {
	case err != nil:
		return unknown
	case slices.ContainsFunc(visible, func(s azure.Subscription) bool { return s.ID == subscription }):
		return seen
	default:
		return lost
	}
}

// record applies the findings that may change something, and counts all.
func (w *sweep) record(ctx context.Context, findings []*finding, reach reach) error {
	statuses := map[*finding]api.AssignmentStatus{}
	var news []*finding
	pieces := false // they come first
	for _, f := range findings {
		switch settled := f.Status == api.AssignmentStatusActive && !f.ConfirmedAt.IsZero() && !f.wrong(); {
		case f.unreachable && f.Status == api.AssignmentStatusUnreachable,
			!f.unreachable && f.read && settled && (!pieces || len(f.Parts) == 0):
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
		if a.Status == api.AssignmentStatusUnreachable && (f.read || reach == seen) {
			a.Status = reachedStatus(a)
		}
		switch {
		case f.unreachable:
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
