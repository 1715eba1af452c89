package store

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"

	"github.com/tenantry/tenantry/internal/governance"
)

// Visible is the tenants that a read may see. Its zero value sees none.
type Visible struct {
	all bool
	ids []uuid.UUID
}

// Everything sees every tenant, and what belongs to the whole installation.
var Everything = Visible{all: true}

// Only sees these tenants.
func Only(tenants ...uuid.UUID) Visible { return Visible{ids: tenants} }

// Has reports whether v sees a tenant.
func (v Visible) Has(tenant uuid.UUID) bool { return v.all || slices.Contains(v.ids, tenant) }

// Within narrows v to one tenant, unless that is zero.
func (v Visible) Within(tenant uuid.UUID) Visible {
	switch {
	case tenant == uuid.Nil:
		return v
	case v.Has(tenant):
		return Only(tenant)
	default:
		return Visible{}
	}
}

// Select resolves a selection against the tenants' labels as they are now.
func (s *Store) Select(ctx context.Context, selection governance.TenantSelection) (Visible, error) {
	if selection.All || len(selection.Labels) == 0 {
		return Visible{selection.All, selection.IDs}, nil
	}
	ids, err := collect(ctx, s, Everything, pgx.RowTo[uuid.UUID], `
		SELECT tenant_id FROM tenants WHERE EXISTS (
			SELECT FROM jsonb_array_elements($1) wanted WHERE coalesce(settings->'labels', '{}') @> wanted)`, selection.Labels)
	return Only(append(ids, selection.IDs...)...), err
}

// batch starts a batch by telling row-level security, for its transaction, what it may see.
func (v Visible) batch() *pgx.Batch {
	setting := "*"
	if !v.all {
		names := make([]string, len(v.ids))
		for i, id := range v.ids {
			names[i] = id.String()
		}
		slices.Sort(names)
		setting = strings.Join(slices.Compact(names), ",")
	}
	batch := &pgx.Batch{}
	batch.Queue("SELECT set_config('tenantry.tenants', $1, true)", setting)
	return batch
}

// collect runs one statement behind row-level security, in one round trip.
func collect[T any](ctx context.Context, s *Store, v Visible, scan pgx.RowToFunc[T], sql string, args ...any) ([]T, error) {
	return send(ctx, s, v.batch(), scan, sql, args)
}

// one is collect for at most one row. It returns the zero value for none.
func one[T any](ctx context.Context, s *Store, v Visible, scan pgx.RowToFunc[T], sql string, args ...any) (row T, err error) {
	rows, err := collect(ctx, s, v, scan, sql, args...)
	if len(rows) > 0 {
		row = rows[0]
	}
	return row, err
}

func send[T any](ctx context.Context, s *Store, batch *pgx.Batch, scan pgx.RowToFunc[T], sql string, args []any) (found []T, err error) {
	batch.Queue(sql, args...).Query(func(rows pgx.Rows) (err error) {
		found, err = pgx.CollectRows(rows, scan)
		return err
	})
	err = classify(s.pool.SendBatch(ctx, batch).Close())
	return found, err
}

// Page says which stretch of a list to read.
type Page struct {
	// Limit defaults to 100.
	Limit  int
	Cursor string
}

// Size is the most entries on the page.
func (p Page) Size() int { return cmp.Or(p.Limit, 100) }

// ErrBadCursor refuses a cursor that no list gave out.
var ErrBadCursor = governance.Refuse(governance.Malformed, "", "InvalidCursor", "The cursor is not one of this list's. Follow nextLink as it is given.")

// search is a query whose conditions depend on the filters given.
type search struct {
	visible    Visible
	conditions []string
	args       []any
}

func searchIn(v Visible) *search {
	q := &search{visible: v, conditions: []string{"true"}}
	switch {
	case v.all:
	case len(v.ids) == 1:
		q.where(true, "tenant_id = $%d", v.ids[0])
	default:
		q.where(true, "tenant_id = ANY($%d)", uuids(v.ids))
	}
	return q
}

// where adds a condition if it applies. Its one argument is written $%d.
func (q *search) where(applies bool, condition string, arg any) {
	if applies {
		q.args = append(q.args, arg)
		q.conditions = append(q.conditions, fmt.Sprintf(condition, len(q.args)))
	}
}

// find runs the search. The best index depends on the values, so it is planned anew each time.
func find[T any](ctx context.Context, s *Store, q *search, scan pgx.RowToFunc[T], selection, order string, limit int) ([]T, error) {
	batch := q.visible.batch()
	batch.Queue("SELECT set_config('plan_cache_mode', 'force_custom_plan', true)")
	sql := fmt.Sprintf("%s WHERE %s ORDER BY %s LIMIT $%d", selection, strings.Join(q.conditions, " AND "), order, len(q.args)+1)
	return send(ctx, s, batch, scan, sql, append(q.args, limit))
}

// newestFirst reads one page in falling order of a UUID column, and returns the next page's cursor.
func newestFirst[T any](ctx context.Context, s *Store, q *search, page Page, scan pgx.RowToFunc[T], selection, column string, key func(T) uuid.UUID) ([]T, string, error) {
	if page.Cursor != "" {
		before, err := uuid.Parse(page.Cursor)
		if err != nil {
			return nil, "", ErrBadCursor
		}
		q.where(true, column+" < $%d", before)
	}
	size := page.Size()
	rows, err := find(ctx, s, q, scan, selection, column+" DESC", size+1)
	if len(rows) <= size {
		return rows, "", err
	}
	return rows[:size], key(rows[size-1]).String(), err
}

// Each yields every entry of a list, a page at a time. An error is the last thing yielded.
func Each[T any](list func(Page) ([]T, string, error)) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		for page := (Page{Limit: 1000}); ; {
			rows, cursor, err := list(page)
			if err != nil {
				var none T
				yield(none, err)
				return
			}
			for _, row := range rows {
				if !yield(row, nil) {
					return
				}
			}
			if page.Cursor = cursor; cursor == "" {
				return
			}
		}
	}
}

// All reads every page of a list.
func All[T any](list func(Page) ([]T, string, error)) (all []T, err error) {
	for row, err := range Each(list) {
		if err != nil {
			return nil, err
		}
		all = append(all, row)
	}
	return all, nil
}
