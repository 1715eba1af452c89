// Package tenants registers the tenants under governance, and answers for what
// Azure shows of them.
package tenants

import (
	"context"
	"log/slog"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/auth"
	"github.com/tenantry/tenantry/internal/azure"
	"github.com/tenantry/tenantry/internal/governance"
	"github.com/tenantry/tenantry/internal/store"
)

// Service manages tenants. Every method checks its caller's rights.
type Service struct {
	Store  *store.Store
	Azure  *azure.Connector
	Rules  *auth.Source
	Logger *slog.Logger

	summaries complianceCache
}

var errNoTenant = governance.NoSuch("tenant")

// Authorize returns a tenant in which the caller has one of the rights or, given
// none, any. To a caller with no right there at all, it does not exist.
func (s *Service) Authorize(ctx context.Context, caller governance.Caller, id uuid.UUID, rights ...auth.Right) (*governance.Tenant, error) {
	tenant, err := s.Store.Tenant(ctx, id)
	if err != nil {
		return nil, err
	}
	return tenant, s.authorize(caller, tenant, rights...)
}

func (s *Service) authorize(caller governance.Caller, tenant *governance.Tenant, rights ...auth.Right) error {
	switch rules := s.Rules.Rules(); {
	case tenant == nil || !rules.Has(caller, tenant):
		return errNoTenant
	case !rules.Has(caller, tenant, rights...):
		return governance.Refuse(governance.Forbidden, "", "Forbidden", "This needs the right %q in the tenant.", rights[0])
	default:
		return nil
	}
}

// Get returns a tenant, with its subscriptions as ARM has lately shown them or else as it last did.
func (s *Service) Get(ctx context.Context, caller governance.Caller, id uuid.UUID) (api.Tenant, error) {
	tenant, err := s.Authorize(ctx, caller, id)
	if err != nil {
		return api.Tenant{}, err
	}
	s.refresh(ctx, tenant)
	return s.view(ctx, tenant)
}

// refreshPatience keeps a slow or broken credential from holding up a read of our own records.
const refreshPatience = 3 * time.Second

func (s *Service) refresh(ctx context.Context, tenant *governance.Tenant) {
	ctx, cancel := context.WithTimeout(ctx, refreshPatience)
	defer cancel()
	if _, err := s.note(ctx, tenant, (*azure.Client).RecentSubscriptions); err != nil {
		s.Logger.WarnContext(ctx, "could not list a tenant's subscriptions", "tenant", tenant.ID, "error", err)
	}
}

// Subscriptions asks ARM for a tenant's subscriptions, and notes them.
func (s *Service) Subscriptions(ctx context.Context, tenant *governance.Tenant) ([]api.Subscription, error) {
	return s.note(ctx, tenant, (*azure.Client).Subscriptions)
}

func (s *Service) note(ctx context.Context, tenant *governance.Tenant, list func(*azure.Client, context.Context) ([]azure.Subscription, error)) ([]api.Subscription, error) {
	arm, err := s.Azure.For(tenant)
	if err != nil {
		return nil, err
	}
	listed, err := list(arm, ctx)
	if err != nil {
		return nil, err
	}
	seen := make([]api.Subscription, len(listed))
	for i, subscription := range listed {
		seen[i] = subscription.View()
	}
	return seen, s.Store.SaveSubscriptions(ctx, tenant.ID, seen)
}

// List returns a page of the tenants in which the caller has any right.
func (s *Service) List(ctx context.Context, v store.Visible, page store.Page) ([]api.Tenant, string, error) {
	tenants, cursor, err := s.Store.Tenants(ctx, v, page)
	if err != nil {
		return nil, "", err
	}
	views, err := s.views(ctx, tenants...)
	return views, cursor, err
}

func (s *Service) view(ctx context.Context, tenant *governance.Tenant) (api.Tenant, error) {
	views, err := s.views(ctx, tenant)
	return views[0], err
}

func (s *Service) views(ctx context.Context, tenants ...*governance.Tenant) ([]api.Tenant, error) {
	ids := make([]uuid.UUID, len(tenants))
	for i, tenant := range tenants {
		ids[i] = tenant.ID
	}
	subscriptions, err := s.Store.Subscriptions(ctx, store.Only(ids...))
	views := make([]api.Tenant, len(tenants))
	for i, t := range tenants {
		views[i] = api.Tenant{
			TenantID: t.ID, DisplayName: t.DisplayName, Access: t.Access, Credential: t.Credential, CustomerCredential: t.CustomerCredential,
			Location: t.Location, Labels: t.Labels, Paused: t.Paused, Halted: t.Halted, Offboarded: t.Offboarded, Backlog: t.Backlog, Subscriptions: append([]api.Subscription{}, subscriptions[t.ID]...),
		}
		if t.Labels == nil {
			views[i].Labels = api.Labels{}
		}
	}
	return views, err
}

// Put registers a tenant or changes its settings, and reports whether it is new.
func (s *Service) Put(ctx context.Context, caller governance.Caller, id uuid.UUID, settings api.TenantInput) (view api.Tenant, created bool, err error) {
	settings.Location = strings.ToLower(strings.ReplaceAll(settings.Location, " ", ""))
	wanted := &governance.Tenant{ID: id, TenantInput: settings}
	// Labels select rules, so the caller must manage the tenant as it will be, and as it is.
	errForbidden := governance.Refuse(governance.Forbidden, "", "Forbidden", "This needs the right %q in the tenant.", auth.ManageTenants)
	rules := s.Rules.Rules()
	if !rules.Has(caller, wanted, auth.ManageTenants) {
		return view, false, errForbidden
	}
	if id == uuid.Nil {
		return view, false, governance.Refuse(governance.Invalid, "", "InvalidTenant", "The all-zero GUID is a placeholder. Give the tenant's id.")
	}
	if err := s.Azure.CheckTenant(wanted).Err(governance.Invalid); err != nil {
		return view, false, err
	}
	err = s.Store.UpdateTenant(ctx, id, func(l store.TenantLedger) error {
		before := l.Tenant(id)
		if created = before == nil; !created {
			if !rules.Has(caller, before, auth.ManageTenants) {
				return errForbidden
			}
			// A grant is read and deleted by the route by which it was made.
			if before.Access != settings.Access && (before.Backlog > 0 || l.HoldsAnything(id)) {
				return governance.Refuse(governance.Conflict, "/access", "TenantInUse", "The access cannot change while anything is held or queued in the tenant. Offboard it first.")
			}
			wanted.Paused, wanted.Halted, wanted.Offboarded, wanted.Backlog = before.Paused, before.Halted, before.Offboarded, before.Backlog
		}
		l.SaveTenant(id, settings)
		event := tenantEvent(governance.TenantSaved, caller, wanted)
		event.Data.Tenant = &settings
		l.Record(event)
		return nil
	})
	if err != nil {
		return view, false, err
	}
	s.refresh(ctx, wanted)
	view, err = s.view(ctx, wanted)
	return view, created, err
}

// Delete ends a tenant's registration, once nothing is held there.
func (s *Service) Delete(ctx context.Context, caller governance.Caller, id uuid.UUID) error {
	return s.manage(ctx, caller, id, func(l store.TenantLedger, tenant *governance.Tenant) error {
		if tenant.Backlog > 0 || l.HoldsAnything(id) {
			return governance.Refuse(governance.Conflict, "", "TenantInUse",
				"Something is still held, queued or being checked in the tenant. Offboard it with POST /v1/tenants/%s/offboard, and let that end.", id)
		}
		l.DeleteTenant(id)
		l.Record(tenantEvent(governance.TenantDeleted, caller, tenant))
		return nil
	})
}

func (s *Service) manage(ctx context.Context, caller governance.Caller, id uuid.UUID, change func(store.TenantLedger, *governance.Tenant) error) error {
	return s.Store.UpdateTenant(ctx, id, func(l store.TenantLedger) error {
		if err := s.authorize(caller, l.Tenant(id), auth.ManageTenants); err != nil {
			return err
		}
		return change(l, l.Tenant(id))
	})
}

func tenantEvent(typ governance.EventType, caller governance.Caller, tenant *governance.Tenant) governance.Event {
	return governance.Event{Type: typ, Subject: tenant.ID.String(), Data: api.EventData{TenantID: tenant.ID, Actor: caller.Actor(), Summary: tenant.DisplayName}}
}
