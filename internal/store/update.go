package store

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"slices"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"golang.org/x/sync/errgroup"

	"github.com/tenantry/tenantry/internal/governance"
)

const (
	// committers is how many transactions of changes one process has open at most.
	committers    = 2
	changeTimeout = time.Minute
)

// Change names what an update is about.
type Change struct {
	// Tenants are locked, and are the only ones that the ledger may touch.
	Tenants []uuid.UUID
	// Requests and Assignments are read up front, with the lock. Others are read on demand.
	Requests    []governance.RequestID
	Assignments []governance.AssignmentID
	// Content is that of the first request, if the caller has it, and saves reading it again.
	Content *governance.Content
}

// Of is a change to one request.
func Of(id governance.RequestID) Change {
	return Change{Tenants: []uuid.UUID{id.Tenant}, Requests: []governance.RequestID{id}}
}

type operation struct {
	Change
	ctx  context.Context
	fn   func(*ledger) error
	err  error
	done chan struct{}
}

func (op *operation) weight() int {
	return max(1, len(op.Tenants), len(op.Requests), len(op.Assignments))
}

func (s *Store) update(ctx context.Context, change Change, fn func(*ledger) error) error {
	op := &operation{Change: change, ctx: ctx, fn: fn, done: make(chan struct{})}
	var key uuid.UUID
	if len(change.Tenants) > 0 {
		key = change.Tenants[0]
	}
	s.changes.add(key, op)
	<-op.done
	return op.err
}

func (s *Store) commitGroup(group []*operation) {
	ctx, cancel := context.WithTimeout(context.Background(), changeTimeout)
	defer cancel()
	err := s.transact(ctx, group, true)
	refusal, refused := errors.AsType[*pgconn.PgError](err)
	// Postgres's own refusal proves that nothing was committed. One change may be its cause, so each tries alone.
	if refused && refusal.SeverityUnlocalized == "ERROR" && len(group) > 1 {
		for _, op := range group {
			s.commitGroup([]*operation{op})
		}
		return
	}
	for _, op := range group {
		if refused && refusal.ConstraintName == "idempotency_keys_pkey" {
			op.err = ErrKeyUsed
		} else if err != nil {
			op.err = classify(err)
		}
		close(op.done)
	}
}

// transact runs the operations in one transaction. Each one's own error goes to its err.
func (s *Store) transact(ctx context.Context, group []*operation, commit bool) error {
	begin := "BEGIN ISOLATION LEVEL READ COMMITTED"
	if !commit {
		begin = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"
	}
	tx, err := s.pool.BeginTx(ctx, pgx.TxOptions{BeginQuery: begin})
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback(ctx) }() // does nothing after a commit

	book, err := openBook(ctx, tx, group, commit)
	if err != nil {
		return err
	}
	for _, op := range group {
		if op.err = op.ctx.Err(); op.err == nil {
			op.err = book.apply(op, commit)
		}
		if book.broken != nil {
			return book.broken
		}
	}
	if !commit {
		return nil
	}
	if err := book.write(s.jobs); err != nil {
		return err
	}
	return tx.Commit(ctx)
}

// apply runs one operation on a ledger of its own, whose changes join the book only if it succeeds.
func (b *book) apply(op *operation, keep bool) (err error) {
	l := newLedger(b, op.Tenants)
	defer func() {
		// A failed read unwinds to here too, so that the ledger's getters need not return errors.
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic in a change: %v\n%s", cause, debug.Stack())
		}
		if err != nil {
			l.discard()
		}
	}()
	if err := op.fn(l); err != nil || !keep {
		return err
	}
	l.merge()
	return nil
}

// EachTenant calls fn with each tenant's ids, a few hundred at a time, which is
// as much as one change should hold its lock for. Tenants go at once, so none waits for another.
func EachTenant[ID ~struct{ Tenant, Key uuid.UUID }](ids []ID, fn func(uuid.UUID, []ID) error) error {
	byTenant := map[uuid.UUID][]ID{}
	for _, id := range ids {
		tenant := struct{ Tenant, Key uuid.UUID }(id).Tenant
		byTenant[tenant] = append(byTenant[tenant], id)
	}
	var group errgroup.Group
	for tenant, ids := range byTenant {
		group.Go(func() error {
			for chunk := range slices.Chunk(ids, 250) {
				if err := fn(tenant, chunk); err != nil {
					return err
				}
			}
			return nil
		})
	}
	return group.Wait()
}
