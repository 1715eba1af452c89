package store

import (
	"context"
	"errors"
	"fmt"

	"github.com/google/uuid"
	"github.com/jackc/pgerrcode"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/tenantry/tenantry/migrations"
)

// Inspect says what a start would find in the database, or what would stop it. It changes nothing.
func Inspect(ctx context.Context, opts Options) (string, error) {
	conn, err := connect(ctx, opts.URL)
	if err != nil {
		return "", err
	}
	defer conn.Close(ctx)
	return inspect(ctx, conn, opts.InstallationID)
}

func inspect(ctx context.Context, conn *pgx.Conn, installation uuid.UUID) (string, error) {
	var madeUnder *uuid.UUID
	var have int64
	err := conn.QueryRow(ctx, "SELECT (SELECT installation_id FROM installation), max(version_id) FROM goose_db_version").Scan(&madeUnder, &have)
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok && refusal.Code == pgerrcode.UndefinedTable {
		return "reachable and empty; serve will create the schema", nil
	}
	if err != nil {
		return "", err
	}
	const known = migrations.Version
	switch {
	case have > known:
		return "", fmt.Errorf("the database's schema is version %d, which is newer than this program's %d: run a newer release", have, known)
	case madeUnder != nil && *madeUnder != installation:
		return "", fmt.Errorf("the database was made under the installationId %s, not %s: the names of its role assignments derive from that id, so set it back",
			madeUnder, installation)
	case have < known:
		return fmt.Sprintf("schema version %d; serve will migrate it to %d", have, known), nil
	default:
		return fmt.Sprintf("schema version %d, up to date", have), nil
	}
}
