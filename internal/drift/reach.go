package drift

import (
	"context"
	"net/http"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/armid"
	"github.com/tenantry/tenantry/internal/azure"
	"github.com/tenantry/tenantry/internal/governance"
	"github.com/tenantry/tenantry/internal/store"
)

// reach is whether a credential can see a subscription.
type reach int

const (
	unknown reach = iota
	seen
	lost
)

// judgeReach marks the findings whose credential no longer sees the subscription.
// It notes, and records, how that stands for the tenant's own route.
func (w *sweep) judgeReach(ctx context.Context, listed batches) error {
	subscription, inSubscription := w.container.Subscription()
	if !inSubscription {
		return nil
	}
	// A delegation is read with the customer's credential, and all else by the tenant's route.
	routes := map[bool][]*batch{}
	for key, b := range listed {
		routes[key.lighthouse] = append(routes[key.lighthouse], b)
	}
	var seenAt time.Time
	for _, route := range routes {
		found := w.reachOf(ctx, route, subscription)
		for _, b := range route {
			if b.census {
				w.reach = found
			}
			for _, f := range b.findings {
				if f.unreachable = found == lost; (f.unreachable || f.mayCutOff()) && f.ConfirmedAt.After(seenAt) {
					seenAt = f.ConfirmedAt
				}
			}
		}
		if found == seen {
			w.markShutOut(ctx, route)
		}
	}
	if w.reach == unknown {
		return nil
	}
	tenant := w.site.Tenant.ID
	return w.Store.UpdateDrift(ctx, store.Change{Tenants: []uuid.UUID{tenant}}, func(l store.DriftLedger) error {
		switch w.reachChanged = l.Tenant(tenant) != nil && l.SetUnreachable(tenant, subscription, w.reach == lost, seenAt); {
		case w.reachChanged && w.reach == lost:
			l.Record(containerEvent(SubscriptionUnreachable, tenant, w.container, "The subscription is gone, has moved, or is no longer delegated."))
		case w.reachChanged:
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

// markShutOut marks what was refused at a scope where, by ARM's own account, the credential has lost its right to read.
// A refusal alone may be a passing fault.
func (w *sweep) markShutOut(ctx context.Context, route []*batch) {
	for _, b := range route {
		shut := map[string]bool{}
		for _, f := range b.findings {
			if !hasStatus(f.err, http.StatusForbidden) {
				continue
			}
			if _, asked := shut[f.Scope.Key()]; !asked && w.pace(ctx) == nil {
				permissions, err := b.arm.Permissions(ctx, f.Scope)
				shut[f.Scope.Key()] = hasStatus(err, http.StatusForbidden) || (err == nil && !permissions.Allows(string(f.Resource)+"/read"))
			}
			f.unreachable = shut[f.Scope.Key()]
		}
	}
}

func (f *finding) isDelegation() bool {
	return f.Resource == armid.RegistrationAssignment || f.Resource == armid.RegistrationDefinition
}

// revoked reports whether it is a delegation that has gone or changed. One that is to be repaired is drift all the same.
func (f *finding) revoked() bool {
	return f.isDelegation() && f.read && f.wrong() && !f.excused() && f.OnDrift != api.OnDriftRepair
}

// mayCutOff reports whether it is the news that a delegation is revoked, which can take a subscription out of reach.
func (f *finding) mayCutOff() bool { return f.revoked() && len(f.Drift) == 0 }

// tellOfPart raises one event for a sweep in which assignments go out of reach, or come back, while their subscription stays in sight.
func (w *sweep) tellOfPart(l store.DriftLedger, f *finding, typ governance.EventType, summary string) {
	// A change can run more than once, so it is the finding that is remembered.
	if w.reach == seen && !w.reachChanged && (w.told[typ] == nil || w.told[typ] == f) {
		w.told[typ] = f
		l.Record(containerEvent(typ, f.ID.Tenant, w.container, summary))
	}
}

// markCauses marks what Tenantry cannot read by its own route in any case. The customer's credential
// still reads a delegation, but if its removal has cut something off, the subscription's event tells of it.
//
// The removal and the loss may be seen in different sweeps, and in either order.
func (w *sweep) markCauses(findings []*finding) {
	outOfReach := slices.DeleteFunc(slices.Clone(findings), func(f *finding) bool { return !f.unreachable })
	for _, f := range findings {
		was := f.Status == api.AssignmentStatusUnreachable
		switch {
		case f.unseen(w.site):
			f.unreachable = w.reach == lost || (w.reach == unknown && was)
		case f.unreachable || !f.isDelegation() || !f.read:
		case w.reach == unknown:
			if f.revoked() {
				// It cannot be told yet whether this is drift.
				f.unreachable, f.read = was, len(f.Drift) > 0
			}
		case !f.wrong():
			// A loss that is news may have come just after the delegation was read.
			cut, news := w.cutOff(f.Scope, outOfReach)
			f.stoodWhileCutOff = cut && !news
		case !f.revoked():
		case was && slices.ContainsFunc(findings, func(other *finding) bool {
			return !other.read && other.Status == f.Status && f.Scope.Contains(other.Scope)
		}):
			f.unreachable = true
		default:
			cut, news := w.cutOff(f.Scope, outOfReach)
			f.unreachable = cut && (was || !f.StoodWhileCutOff || (news && f.mayCutOff()))
		}
	}
}

// cutOff reports whether a scope, or something in it, is out of reach, and whether this sweep is the first to find that.
func (w *sweep) cutOff(scope armid.Scope, outOfReach []*finding) (cut, news bool) {
	if w.reach == lost {
		return true, w.reachChanged
	}
	for _, other := range outOfReach {
		if scope.Contains(other.Scope) {
			cut, news = true, news || other.Status != api.AssignmentStatusUnreachable
		}
	}
	return cut, news
}
