// Package store holds all SQL.
//
// Every change goes through Update or a feature's form of it, which locks the tenants
// concerned, hands their state to a function as a ledger, and writes back what that altered.
// Changes that arrive together share one transaction, so a busy service pays for
// a commit once a group and not once a request. Reads name the tenants that they
// may see, and row-level security holds them to it.
package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgerrcode"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/riverqueue/river"

	"github.com/tenantry/tenantry/internal/governance"
	"github.com/tenantry/tenantry/migrations"
)

// Options say where the database is.
type Options struct {
	URL string
	// MigrationURL, if set, is the role that owns the schema. The service's role then only uses it.
	MigrationURL   string
	InstallationID uuid.UUID
	Logger         *slog.Logger
}

// Store is the database.
type Store struct {
	pool    *pgxpool.Pool
	jobs    *river.Client[pgx.Tx]
	changes *grouper[uuid.UUID, *operation]
	watch   *watcher
	log     *slog.Logger
}

const (
	defaultConnections = 20
	connectTimeout     = 3 * time.Second

	// A replica that stalls inside a transaction must not keep its locks for long.
	// Prepared statements are planned once, perhaps while the tables are empty;
	// every query here has an index, so the planner is kept from doing without.
	sessionSettings = `
		SET idle_in_transaction_session_timeout = '4s';
		SET enable_seqscan = off; SET enable_hashjoin = off; SET enable_mergejoin = off; SET jit = off`
)

// knownSchema tells the database which schema this program knows. See migration 6.
var knownSchema = fmt.Sprintf("SET tenantry.schema = %d", migrations.Version)

// Open migrates the database and connects to it.
func Open(ctx context.Context, opts Options) (*Store, error) {
	config, err := pgxpool.ParseConfig(opts.URL)
	if err != nil {
		return nil, fmt.Errorf("database URL: %w", err)
	}
	role, err := migrate(ctx, opts)
	if err != nil {
		return nil, err
	}
	if !strings.Contains(opts.URL, "pool_max_conns") {
		config.MaxConns = defaultConnections
	}
	config.ConnConfig.ConnectTimeout = cmp.Or(config.ConnConfig.ConnectTimeout, connectTimeout)
	config.AfterConnect = func(ctx context.Context, conn *pgx.Conn) error {
		decodeStrictly(conn)
		_, err := conn.Exec(ctx, sessionSettings+"; "+knownSchema+"; SET ROLE "+role)
		return err
	}
	pool, err := pgxpool.NewWithConfig(context.WithoutCancel(ctx), config)
	if err != nil {
		return nil, err
	}
	s := &Store{pool: pool, log: cmp.Or(opts.Logger, slog.Default())}
	if s.jobs, err = s.NewRiver(&river.Config{Logger: s.log, FetchCooldown: FetchCooldown}); err != nil {
		pool.Close()
		return nil, err
	}
	s.changes = newGrouper[uuid.UUID](committers, s.commitGroup)
	s.watch = startWatcher(config.ConnConfig, s.log)
	return s, nil
}

// Close disconnects.
func (s *Store) Close() {
	s.watch.stop()
	s.pool.Close()
}

// ErrNewerSchema says that a newer release has migrated the database.
var ErrNewerSchema = errors.New("a newer release has migrated the database, so this replica must be replaced")

// Ping returns nil if the database answers, and its schema is still this program's.
func (s *Store) Ping(ctx context.Context) error {
	var version int64
	if err := s.pool.QueryRow(ctx, "SELECT max(version_id) FROM goose_db_version").Scan(&version); err != nil {
		return classify(err)
	}
	if version > migrations.Version {
		return ErrNewerSchema
	}
	return nil
}

// classify marks an error that means "the database is away" as one for the caller to retry.
func classify(err error) error {
	if err == nil || errors.Is(err, context.Canceled) {
		return err
	}
	// Whatever ends or refuses a connection is fatal, and an error is about one statement.
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok && refusal.SeverityUnlocalized == "ERROR" {
		code := refusal.Code
		passing := pgerrcode.IsOperatorIntervention(code) || pgerrcode.IsInsufficientResources(code) ||
			pgerrcode.IsTransactionRollback(code) || code == pgerrcode.ReadOnlySQLTransaction
		if !passing {
			return err
		}
	}
	problem := governance.Refuse(governance.Unavailable, "", "DatabaseUnavailable",
		"The database cannot be reached. Try again, with the same Idempotency-Key if this was a submission.")
	problem.RetryAfter = time.Second
	return errors.Join(problem, err)
}
