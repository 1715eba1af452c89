package store

import (
	"context"
	"strconv"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"

	"github.com/tenantry/tenantry/internal/governance"
)

// Record appends an event that no other change goes with.
func (s *Store) Record(ctx context.Context, event governance.Event) error {
	return s.Update(ctx, Change{Tenants: []uuid.UUID{event.Data.TenantID}}, func(l governance.Ledger) error {
		l.Record(event)
		return nil
	})
}

// Events returns the events after the page's cursor, oldest first, and the
// cursor from which to go on. The subject may be empty.
func (s *Store) Events(ctx context.Context, v Visible, subject string, page Page) ([]governance.Event, string, error) {
	var after int64
	if page.Cursor != "" {
		var err error
		if after, err = strconv.ParseInt(page.Cursor, 10, 64); err != nil {
			return nil, "", ErrBadCursor
		}
	}
	q := searchIn(v)
	q.where(true, "sequence > $%d", after)
	q.where(subject != "", "subject = $%d", subject)
	events, err := find(ctx, s, q, scanEvent, "SELECT sequence, time, type, subject, data FROM events", "sequence", page.Size())
	if len(events) > 0 {
		after = events[len(events)-1].Sequence
	}
	return events, strconv.FormatInt(after, 10), err
}

func scanEvent(row pgx.CollectableRow) (event governance.Event, err error) {
	err = row.Scan(&event.Sequence, &event.Time, &event.Type, &event.Subject, &event.Data)
	event.Time = event.Time.UTC()
	return event, err
}
