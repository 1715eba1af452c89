package intake

import (
	"context"
	"fmt"
	"time"

	"github.com/google/uuid"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/governance"
	"github.com/tenantry/tenantry/internal/store"
)

const (
	dueAtOnce = 2000
	// An expiry that fails is tried again after half as long as it is overdue, within these bounds.
	soonestExpiryRetry = 5 * time.Second
	latestExpiryRetry  = 15 * time.Minute
)

// Expire submits a removal for each hold whose time has come. Any number of
// replicas may do so at once. These removals are never judged or paused.
func (in *Intake) Expire(ctx context.Context) error {
	due, err := in.Store.Expired(ctx, dueAtOnce)
	if err != nil {
		return err
	}
	return store.EachTenant(due, func(tenant uuid.UUID, ids []governance.AssignmentID) error {
		return in.Store.Update(ctx, store.Change{Tenants: []uuid.UUID{tenant}, Assignments: ids}, func(l governance.Ledger) error {
			for _, id := range ids {
				in.expire(l, l.Assignment(id))
			}
			return nil
		})
	})
}

func (in *Intake) expire(l governance.Ledger, a *governance.Assignment) {
	for i := range a.Holds {
		hold := &a.Holds[i]
		if due := hold.DueAt(); due.IsZero() || due.After(l.Now()) {
			continue
		}
		hold.RetryAt = l.Now().Add(min(max(l.Now().Sub(hold.ExpiresAt)/2, soonestExpiryRetry), latestExpiryRetry))
		if last := l.Request(hold.Expiry); (last != nil && !governance.Final(last.Status)) || goesWithHolder(l, hold) {
			continue
		}
		r := systemRemoval(l, governance.Expiry, a, governance.Removal{Hold: hold.ID, Force: !hold.HeldBy.IsZero()}, fmt.Sprintf("The hold of %s has expired.", hold.Request))
		hold.Expiry = r.ID
		admitSystem(l, r)
	}
}

// goesWithHolder reports whether the expiry of what a part belongs to takes the part with it.
func goesWithHolder(l governance.Ledger, hold *governance.Hold) bool {
	holder := l.Assignment(hold.HeldBy)
	return holder.Live() && holder.Expired(l.Now())
}

// systemRemoval is a removal that Tenantry asks for itself.
func systemRemoval(l governance.Ledger, by governance.Caller, a *governance.Assignment, removal governance.Removal, reason string) *governance.Request {
	return &governance.Request{
		ID: governance.RequestID{Tenant: a.ID.Tenant, Key: governance.NewKey()},
		Content: governance.Content{
			Kind: api.KindRemoval, Caller: by, CreatedAt: l.Now(), Plan: governance.Plan{Target: a.ID, Removal: &removal},
			Input: api.RequestInput{TenantID: a.ID.Tenant, Reason: reason, Removal: &api.Removal{AssignmentID: a.ID.String(), HoldID: removal.Hold.String()}},
		},
	}
}

func admitSystem(l governance.Ledger, r *governance.Request) {
	governance.Unwind(l, r)
	r.Seal()
	governance.Admit(l, r, time.Time{})
}

// Lapse cancels the requests that have awaited a person for too long.
func (in *Intake) Lapse(ctx context.Context) error {
	due, err := in.Store.Lapsed(ctx, dueAtOnce)
	if err != nil {
		return err
	}
	return store.EachTenant(due, func(tenant uuid.UUID, ids []governance.RequestID) error {
		return in.Store.Update(ctx, store.Change{Tenants: []uuid.UUID{tenant}, Requests: ids}, func(l governance.Ledger) error {
			for _, id := range ids {
				if r := l.Request(id); governance.AwaitsPerson(r.Status) && !r.LapsesAt.After(l.Now()) {
					message := fmt.Sprintf("The request was still %s when its time ran out. Retry it if it is still wanted.", r.Status)
					governance.Finish(l, r, governance.Canceled(governance.Expiry.Actor(), "Lapsed", message))
				}
			}
			return nil
		})
	})
}
