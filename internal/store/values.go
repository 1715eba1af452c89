package store

import (
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/tenantry/tenantry/internal/governance"
)

// raw and uuids let pgx move a UUID as 16 bytes. Given a uuid.UUID it goes through text.
func raw(id *uuid.UUID) *[16]byte { return (*[16]byte)(id) }

func uuids(ids []uuid.UUID) [][16]byte {
	values := make([][16]byte, len(ids))
	for i, id := range ids {
		values[i] = id
	}
	return values
}

// split returns the tenants and keys of ids, as two arrays for unnest.
func split[ID ~struct{ Tenant, Key uuid.UUID }](ids []ID) (tenants, keys [][16]byte) {
	for _, id := range ids {
		parts := struct{ Tenant, Key uuid.UUID }(id)
		tenants, keys = append(tenants, parts.Tenant), append(keys, parts.Key)
	}
	return tenants, keys
}

func nullUUID(id uuid.UUID) pgtype.UUID { return pgtype.UUID{Bytes: id, Valid: id != uuid.Nil} }

func nullTime(t time.Time) pgtype.Timestamptz { return pgtype.Timestamptz{Time: t, Valid: !t.IsZero()} }

// digest makes text of any length fit an index.
func digest(text string) uuid.UUID { return uuid.NewSHA1(uuid.Nil, []byte(text)) }

func callerKey(caller governance.Principal) uuid.UUID {
	return uuid.NewSHA1(caller.TenantID, caller.ObjectID[:])
}
