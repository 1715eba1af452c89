package store

import (
	"context"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"

	"github.com/tenantry/tenantry/internal/governance"
)

// Session is one sign-in to the console. Its cookie holds it, and only its end is stored.
type Session struct {
	ID     uuid.UUID
	Caller governance.Caller
	// Began is by the database's clock, as an offboarding's time is.
	Began time.Time
}

// NewSession returns a session that begins now.
func (s *Store) NewSession(ctx context.Context, caller governance.Caller) (Session, error) {
	now, err := one(ctx, s, Visible{}, pgx.RowTo[time.Time], "SELECT clock_timestamp()")
	return Session{uuid.New(), caller, now}, err
}

// EndSession ends a session for every copy of its cookie.
func (s *Store) EndSession(ctx context.Context, id uuid.UUID) error {
	_, err := s.pool.Exec(ctx, "INSERT INTO sign_outs (session_id) VALUES ($1) ON CONFLICT DO NOTHING", id)
	return classify(err)
}

// SessionEnded reports whether its user has signed out of a session, or has been offboarded since it began.
func (s *Store) SessionEnded(ctx context.Context, session Session) (bool, error) {
	signedOut, err := one(ctx, s, Visible{}, pgx.RowTo[bool], "SELECT true FROM sign_outs WHERE session_id = $1", session.ID)
	if signedOut || err != nil {
		return signedOut, err
	}
	offboarded, err := s.OffboardedAt(ctx, session.Caller.Principal)
	return !session.Began.After(offboarded), err
}
