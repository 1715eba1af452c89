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

// Expire submits a removal for each assignment with a hold whose time has come. Any number of
// replicas may do so at once. These removals are never judged or paused.
func (in *Intake) Expire(ctx context.Context) error {
	due, err := in.Store.Expired(ctx, dueAtOnce)
	if err != nil {
		return err
	}
	return store.EachTenant(due, func(tenant uuid.UUID, ids []governance.AssignmentID) error {
		return in.Store.Update(ctx, store.Change{Tenants: []uuid.UUID{tenant}, Assignments: ids}, func(l governance.Ledger) error {
			for _, id := range ids {
				expire(l, l.Assignment(id))
			}
			return nil
		})
	})
}

// expire submits one removal for all of an assignment's holds whose time has come, unless one has yet to start.
func expire(l governance.Ledger, a *governance.Assignment) {
	if a.MayStand() {
		expireUnanswered(l, a)
		return
	}
	var due []*governance.Hold
	for i := range a.Holds {
		hold := &a.Holds[i]
		if at := hold.DueAt(); at.IsZero() || at.After(l.Now()) {
			continue
		}
		if hold.RetryAt = nextTry(l, hold); !underWay(l, hold.Expiry) && !governance.GoesWithHolder(l, hold) {
			due = append(due, hold)
		}
	}
	if len(due) == 0 {
		return
	}
	expiry := queuedExpiry(l, a)
	if expiry == nil {
		reason := fmt.Sprintf("The hold of %s has expired.", due[0].Request)
		expiry = systemRemoval(l, governance.Expiry, a, governance.Removal{Hold: due[0].ID, Expired: true, Force: !due[0].HeldBy.IsZero()}, reason)
		admitSystem(l, expiry)
	}
	for _, hold := range due {
		hold.Expiry = expiry.ID
	}
}

// expireUnanswered deletes what a write with no answer may have made, although its request is paused or still trying.
func expireUnanswered(l governance.Ledger, a *governance.Assignment) {
	hold := &a.Unanswered.Hold
	if at := hold.DueAt(); at.IsZero() || at.After(l.Now()) {
		return
	}
	if a.Lock != (governance.Lock{}) { // the answer may yet come
		hold.RetryAt = l.Now().Add(time.Second)
		return
	}
	if hold.RetryAt = nextTry(l, hold); !underWay(l, hold.Expiry) {
		reason := fmt.Sprintf("A write for %s got no answer, and its time is up.", hold.Request)
		expiry := systemRemoval(l, governance.Expiry, a, governance.Removal{}, reason)
		expiry.Plan.Restore, hold.Expiry = true, expiry.ID
		admitSystem(l, expiry)
	}
}

func nextTry(l governance.Ledger, hold *governance.Hold) time.Time {
	return l.Now().Add(min(max(l.Now().Sub(hold.ExpiresAt)/2, soonestExpiryRetry), latestExpiryRetry))
}

func underWay(l governance.Ledger, id governance.RequestID) bool {
	r := l.Request(id)
	return r != nil && !governance.Final(r.Status)
}

// queuedExpiry returns an expiry of the assignment that has not started, or nil. It takes the holds that are due when it does.
func queuedExpiry(l governance.Ledger, a *governance.Assignment) *governance.Request {
	if len(a.Line) == 0 {
		return nil
	}
	last := l.Request(a.Line[len(a.Line)-1])
	if last.Status == api.RequestStatusQueued && last.Plan.Target == a.ID && last.Plan.Removal != nil && last.Plan.Removal.Expired {
		return last
	}
	return nil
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
