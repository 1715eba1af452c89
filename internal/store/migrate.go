package store

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/pressly/goose/v3"

	"github.com/tenantry/tenantry/migrations"
)

// Keys of Postgres's advisory locks.
const (
	migrationLock = 0x74656e61_0001
	eventLock     = 0x74656e61_0002
)

// unprivilegedRole stands in for a role that row-level security would not bind.
const unprivilegedRole = "tenantry_service"

// migrate brings the schema up to date, and returns the quoted role that the service is to work as.
func migrate(ctx context.Context, opts Options) (string, error) {
	role, standIn, err := serviceRole(ctx, opts.URL)
	if err != nil {
		return "", fmt.Errorf("connecting to the database: %w", err)
	}
	ownerURL := cmp.Or(opts.MigrationURL, opts.URL)
	// Replicas that start together take turns; closing the connection ends the turn.
	owner, err := connect(ctx, ownerURL)
	if err != nil {
		return "", fmt.Errorf("connecting to the database to migrate it: %w", err)
	}
	defer owner.Close(context.WithoutCancel(ctx))
	if _, err := owner.Exec(ctx, "SELECT pg_advisory_lock($1)", migrationLock); err != nil {
		return "", err
	}
	if _, err := inspect(ctx, owner, opts.InstallationID); err != nil {
		return "", err
	}
	if err := upgrade(ctx, ownerURL, migrations.Files); err != nil {
		return "", fmt.Errorf("migrating the database: %w", err)
	}
	if err := grant(ctx, owner, role, standIn); err != nil {
		return "", fmt.Errorf("giving the role %s its rights: %w", role, err)
	}
	_, err = owner.Exec(ctx, "INSERT INTO installation (installation_id) VALUES ($1) ON CONFLICT DO NOTHING", opts.InstallationID)
	return role, err
}

// connect opens one connection. Only the pool's parser knows the pool's settings in a URL.
func connect(ctx context.Context, url string) (*pgx.Conn, error) {
	settings, err := pgxpool.ParseConfig(url)
	if err != nil {
		return nil, err
	}
	return pgx.ConnectConfig(ctx, settings.ConnConfig)
}

func serviceRole(ctx context.Context, url string) (role string, standIn bool, err error) {
	conn, err := connect(ctx, url)
	if err != nil {
		return "", false, err
	}
	defer conn.Close(ctx)
	err = conn.QueryRow(ctx, "SELECT rolname, rolsuper OR rolbypassrls FROM pg_roles WHERE rolname = current_user").Scan(&role, &standIn)
	if standIn {
		role = unprivilegedRole
	}
	return pgx.Identifier{role}.Sanitize(), standIn, err
}

// upgrade runs the migrations that the database lacks.
func upgrade(ctx context.Context, url string, files fs.FS) error {
	config, err := pgxpool.ParseConfig(url)
	if err != nil {
		return err
	}
	// Row-level security binds the owner too, so a migration of data would otherwise see no rows.
	config.AfterConnect = func(ctx context.Context, conn *pgx.Conn) error {
		_, err := conn.Exec(ctx, "SET tenantry.tenants = '*'")
		return err
	}
	pool, err := pgxpool.NewWithConfig(ctx, config)
	if err != nil {
		return err
	}
	defer pool.Close()
	db := stdlib.OpenDBFromPool(pool)
	defer db.Close()
	provider, err := goose.NewProvider(goose.DialectPostgres, db, files)
	if err != nil {
		return err
	}
	if _, err := provider.Up(ctx); err != nil {
		return err
	}
	return migrateRiver(ctx, pool)
}

func grant(ctx context.Context, owner *pgx.Conn, role string, create bool) error {
	if create {
		// Roles belong to the cluster, so another database's migration may be making it too.
		_, err := owner.Exec(ctx, `DO $$ BEGIN CREATE ROLE `+role+`; GRANT `+role+` TO current_user;
			EXCEPTION WHEN duplicate_object OR unique_violation THEN NULL; END $$`)
		if err != nil {
			return err
		}
	}
	var schema string
	if err := owner.QueryRow(ctx, "SELECT quote_ident(current_schema())").Scan(&schema); err != nil {
		return err
	}
	_, err := owner.Exec(ctx, fmt.Sprintf(`
		GRANT USAGE ON SCHEMA %[1]s TO %[2]s;
		GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA %[1]s TO %[2]s;
		GRANT USAGE, UPDATE ON ALL SEQUENCES IN SCHEMA %[1]s TO %[2]s;
		REVOKE UPDATE, DELETE, TRUNCATE ON events FROM %[2]s`, schema, role))
	return err
}
