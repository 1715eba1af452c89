package tenants

import (
	"context"
	"errors"

	"github.com/google/uuid"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/auth"
	"github.com/tenantry/tenantry/internal/governance"
	"github.com/tenantry/tenantry/internal/store"
)

// SetPaused stops or resumes grants in one tenant. Removals flow either way. Resuming also ends its halt.
func (s *Service) SetPaused(ctx context.Context, caller governance.Caller, id uuid.UUID, paused bool) (api.Tenant, error) {
	var after *governance.Tenant
	err := s.manage(ctx, caller, id, func(l store.TenantLedger, tenant *governance.Tenant) error {
		if after = tenant; tenant.Paused != paused || (tenant.Halted && !paused) {
			tenant.Paused, tenant.Halted = paused, tenant.Halted && paused
			l.Record(tenantEvent(map[bool]governance.EventType{true: governance.TenantPaused, false: governance.TenantResumed}[paused], caller, tenant))
		}
		return nil
	})
	if err == nil && !paused {
		err = s.wake(ctx, store.Only(id))
	}
	if err != nil {
		return api.Tenant{}, err
	}
	return s.view(ctx, after)
}

// SetAllPaused stops or resumes grants everywhere. Resuming also ends every halt after a restore.
func (s *Service) SetAllPaused(ctx context.Context, caller governance.Caller, paused bool) (api.Installation, error) {
	if !s.Rules.Rules().Tenants(caller, auth.ManageTenants).All {
		return api.Installation{}, governance.Refuse(governance.Forbidden, "", "Forbidden", "This needs the right %q in all tenants.", auth.ManageTenants)
	}
	err := s.Store.UpdateTenant(ctx, uuid.Nil, func(l store.TenantLedger) error {
		event := governance.Event{Type: governance.InstallationResumed, Data: api.EventData{Actor: caller.Actor()}}
		if paused {
			event.Type = governance.InstallationPaused
			l.Pause()
		} else {
			l.Resume()
		}
		l.Record(event)
		return nil
	})
	if err == nil && !paused {
		err = errors.Join(s.endHalts(ctx, caller), s.wake(ctx, store.Everything))
	}
	if err != nil {
		return api.Installation{}, err
	}
	return s.Store.Installation(ctx)
}

// endHalts resumes the tenants that are halted. One that an operator has paused stays paused.
func (s *Service) endHalts(ctx context.Context, caller governance.Caller) error {
	halted, err := s.Store.HaltedTenants(ctx)
	if err != nil {
		return err
	}
	for _, id := range halted {
		err := s.Store.UpdateTenant(ctx, id, func(l store.TenantLedger) error {
			if tenant := l.Tenant(id); tenant != nil && tenant.Halted {
				if tenant.Halted = false; !tenant.Paused {
					l.Record(tenantEvent(governance.TenantResumed, caller, tenant))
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

// wake has the requests that waited for an operator taken up again.
func (s *Service) wake(ctx context.Context, v store.Visible) error {
	ctx = context.WithoutCancel(ctx)
	running, err := s.Store.Running(ctx, v)
	if err != nil {
		return err
	}
	return store.EachTenant(running, func(tenant uuid.UUID, ids []governance.RequestID) error {
		return s.Store.Update(ctx, store.Change{Tenants: []uuid.UUID{tenant}, Requests: ids}, func(l governance.Ledger) error {
			for _, id := range ids {
				if r := l.Request(id); r.AwaitsOperator() && !r.Sending() {
					l.Wake(r)
				}
			}
			return nil
		})
	})
}
