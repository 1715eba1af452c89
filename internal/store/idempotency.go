package store

import (
	"bytes"
	"context"
	"errors"

	"github.com/jackc/pgx/v5"

	"github.com/tenantry/tenantry/internal/governance"
)

// Key makes a call happen once. The zero Key does not.
type Key struct {
	Caller governance.Caller
	Name   string
	// Fingerprint is of the call that the key came with.
	Fingerprint [32]byte
}

// ErrKeyUsed ends a change whose key another has used. Recall gives that one's results.
var ErrKeyUsed = errors.New("the idempotency key has been used")

// Remember stores the ids of what the change made under its key.
func (l IntakeLedger) Remember(key Key, results ...string) { l.remember(key, results) }

// Remember stores what the change came to under its key.
func (l settingsLedger) Remember(key Key, results ...string) { l.all.remember(key, results) }

func (l *ledger) remember(key Key, results []string) {
	if key.Name != "" {
		l.exec("INSERT INTO idempotency_keys (caller, key, fingerprint, results) VALUES ($1, $2, $3, $4)",
			callerKey(key.Caller.Principal), key.Name, key.Fingerprint[:], append([]string{}, results...))
	}
}

// Recall returns what was remembered under key, and whether anything was.
func (s *Store) Recall(ctx context.Context, key Key) (results []string, found bool, err error) {
	if key.Name == "" {
		return nil, false, nil
	}
	var fingerprint []byte
	err = s.pool.QueryRow(ctx, "SELECT fingerprint, results FROM idempotency_keys WHERE caller = $1 AND key = $2",
		callerKey(key.Caller.Principal), key.Name).Scan(&fingerprint, &results)
	switch {
	case errors.Is(err, pgx.ErrNoRows):
		return nil, false, nil
	case err != nil:
		return nil, false, classify(err)
	case !bytes.Equal(fingerprint, key.Fingerprint[:]):
		return nil, false, governance.Refuse(governance.Invalid, "", "IdempotencyKeyReused",
			"This Idempotency-Key came with another call before. Use a new key for a new call.")
	}
	return results, true, nil
}

// Tidy deletes keys after seven days, and what is left of idle buckets, dead replicas and expired sessions.
func (s *Store) Tidy(ctx context.Context) error {
	_, err := s.pool.Exec(ctx, `
		DELETE FROM idempotency_keys WHERE created_at < now() - interval '7 days';
		DELETE FROM budgets WHERE key IN (SELECT key FROM budgets WHERE as_of < now() - interval '1 day' FOR UPDATE SKIP LOCKED);
		DELETE FROM checkins WHERE seen_at < now() - interval '1 day';
		DELETE FROM sign_outs WHERE at < now() - interval '1 day';
		DELETE FROM replicas WHERE seen_at < now() - interval '1 day'`)
	return classify(err)
}
