package store

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/governance"
	"github.com/tenantry/tenantry/internal/testing/pgtest"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

func open(t *testing.T, opts Options) *Store {
	t.Helper()
	s, err := Open(t.Context(), opts)
	require.NoError(t, err)
	t.Cleanup(s.Close)
	return s
}

func register(t *testing.T, s *Store) uuid.UUID {
	id := uuid.New()
	require.NoError(t, s.UpdateTenant(t.Context(), id, func(l TenantLedger) error {
		l.SaveTenant(id, api.TenantInput{DisplayName: "A tenant"})
		l.Record(governance.Event{Type: governance.TenantSaved, Data: api.EventData{TenantID: id}})
		return nil
	}))
	return id
}

// newRole returns the database's URL for a new ordinary role, which may own the database.
func newRole(t *testing.T, superuserURL string, owner bool) string {
	conn, err := pgx.Connect(t.Context(), superuserURL)
	require.NoError(t, err)
	defer conn.Close(t.Context())
	name := "role_" + strings.ReplaceAll(uuid.NewString(), "-", "")
	_, err = conn.Exec(t.Context(), fmt.Sprintf("CREATE ROLE %s LOGIN PASSWORD 'p'", name))
	require.NoError(t, err)
	if owner {
		_, err = conn.Exec(t.Context(), fmt.Sprintf("ALTER DATABASE %s OWNER TO %s", pgx.Identifier{conn.Config().Database}.Sanitize(), name))
		require.NoError(t, err)
	}
	parsed, err := url.Parse(superuserURL)
	require.NoError(t, err)
	parsed.User = url.UserPassword(name, "p")
	return parsed.String()
}

func TestTheServicesRoleIsBoundHoweverItIsGiven(t *testing.T) {
	t.Parallel()
	for name, options := range map[string]func(t *testing.T, superuser string) Options{
		"a superuser": func(_ *testing.T, superuser string) Options { return Options{URL: superuser} },
		"the owner":   func(t *testing.T, superuser string) Options { return Options{URL: newRole(t, superuser, true)} },
		"a role of its own": func(t *testing.T, superuser string) Options {
			return Options{URL: newRole(t, superuser, false), MigrationURL: newRole(t, superuser, true)}
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			opts := options(t, pgtest.Database(t))
			open(t, opts) // the second start meets the rights that the first has left
			s, ctx := open(t, opts), t.Context()
			ours, theirs := register(t, s), register(t, s)

			// These queries name no tenant, so only row-level security narrows them.
			for _, table := range []string{"tenants", "events"} {
				for visible, want := range map[*Visible][]uuid.UUID{new(Only(ours)): {ours}, new(Everything): {ours, theirs}, {}: {}} {
					seen, err := collect(ctx, s, *visible, pgx.RowTo[uuid.UUID], "SELECT tenant_id FROM "+table)
					require.NoError(t, err)
					require.ElementsMatch(t, want, seen)
				}
				var count int
				require.NoError(t, s.pool.QueryRow(ctx, "SELECT count(*) FROM "+table).Scan(&count))
				require.Zero(t, count, "what a connection was told does not outlast its transaction")
			}
			require.ErrorContains(t, s.Update(ctx, Change{Tenants: []uuid.UUID{ours}}, func(l governance.Ledger) error {
				l.Record(governance.Event{Data: api.EventData{TenantID: theirs}})
				return nil
			}), "row-level security")

			for _, statement := range []string{"UPDATE events SET type = ''", "DELETE FROM events", "TRUNCATE events"} {
				_, err := collect(ctx, s, Everything, pgx.RowTo[int], statement)
				require.ErrorContains(t, err, "permission denied", statement)
			}
		})
	}
}

func TestEveryTableOfATenantsIsBehindRowLevelSecurity(t *testing.T) {
	t.Parallel()
	s := open(t, Options{URL: pgtest.Database(t)})
	const tables = `SELECT relname::text FROM pg_class c JOIN pg_attribute a ON a.attrelid = c.oid AND attname = 'tenant_id' WHERE relkind = 'r' AND `
	guarded, err := collect(t.Context(), s, Visible{}, pgx.RowTo[string], tables+"relforcerowsecurity")
	require.NoError(t, err)
	require.Contains(t, guarded, "requests")
	faulty, err := collect(t.Context(), s, Visible{}, pgx.RowTo[string], tables+`(NOT relforcerowsecurity
		OR NOT EXISTS (SELECT FROM pg_index WHERE indrelid = c.oid AND indisprimary AND indkey[0] = attnum))`)
	require.NoError(t, err)
	require.Empty(t, faulty, "each needs row-level security, and a key that starts with the tenant")
}

func TestAChangeThatFailsLeavesTheRestOfItsGroupAlone(t *testing.T) {
	t.Parallel()
	s := open(t, Options{URL: pgtest.Database(t)})
	tenant := register(t, s)
	key := Key{Name: "taken"}
	change := func(also func(*ledger) error) *operation {
		return &operation{Change: Change{Tenants: []uuid.UUID{tenant}}, ctx: t.Context(), done: make(chan struct{}), fn: func(l *ledger) error {
			l.Tenant(tenant).Backlog++
			l.Record(governance.Event{Subject: "counted", Data: api.EventData{TenantID: tenant}})
			return also(l)
		}}
	}
	refusal := errors.New("refused")
	group := []*operation{
		change(func(l *ledger) error { l.remember(key, nil); return nil }),
		change(func(*ledger) error { return refusal }),
		change(func(l *ledger) error { l.Tenant(uuid.New()); return nil }),
		change(func(l *ledger) error { l.remember(key, nil); return nil }),
		change(func(*ledger) error { return nil }),
	}
	s.commitGroup(group)
	require.NoError(t, group[0].err)
	require.ErrorIs(t, group[1].err, refusal)
	require.ErrorContains(t, group[2].err, "did not name")
	require.ErrorIs(t, group[3].err, ErrKeyUsed)
	require.NoError(t, group[4].err)

	after, err := s.Tenant(t.Context(), tenant)
	require.NoError(t, err)
	require.Equal(t, 2, after.Backlog)
	events, _, err := s.Events(t.Context(), Everything, "counted", Page{})
	require.NoError(t, err)
	require.Len(t, events, 2)
}

// These methods write at once, so that the next change of the group sees what they wrote.
func TestAChangeThatFailsTakesBackWhatItWroteAtOnce(t *testing.T) {
	t.Parallel()
	s, ctx := open(t, Options{URL: pgtest.Database(t)}), t.Context()
	tenant, subscription := register(t, s), uuid.New()
	rollout := &Rollout{ID: governance.RolloutID{Tenant: tenant, Key: governance.NewKey()}}
	require.NoError(t, s.StageRollout(ctx, rollout.ID, &api.RolloutInput{}))
	require.NoError(t, s.UpdateRollout(ctx, Change{}, func(l RolloutLedger) error {
		rollout.Status = api.RolloutStatusRunning
		l.PutRollout(rollout)
		return nil
	}))

	var lossWasNews, quotaWasNews bool
	change := func(end func() error) *operation {
		return &operation{Change: Change{Tenants: []uuid.UUID{tenant}}, ctx: ctx, done: make(chan struct{}), fn: func(l *ledger) error {
			rollouts, drift := RolloutLedger{IntakeLedger{l}}, DriftLedger{l}
			r := rollouts.LockRollout(rollout.ID)
			r.Revision++
			rollouts.SaveRollout(r)
			lossWasNews = drift.SetUnreachable(tenant, subscription, true, time.Time{})
			quotaWasNews = len(drift.SaveQuotas(Group{Tenant: tenant}, []Quota{{Scope: "/", Used: 1, Allowed: 1}})) > 0
			return end()
		}}
	}
	refusal := errors.New("refused")
	group := []*operation{
		change(func() error { return refusal }),
		change(func() error { panic("a fault") }),
		change(func() error {
			assert.True(t, lossWasNews && quotaWasNews, "the changes that failed left nothing")
			return nil
		}),
		change(func() error {
			assert.False(t, lossWasNews || quotaWasNews, "the change that succeeded is seen")
			return refusal
		}),
		change(func() error { return nil }),
		{ctx: ctx, done: make(chan struct{}), fn: func(l *ledger) error {
			l.query(func(*pgx.Batch) { panic("a fault before anything was sent") })
			return nil
		}},
	}
	s.commitGroup(group)
	require.NoError(t, errors.Join(group[2].err, group[4].err))
	after, err := s.Rollout(ctx, rollout.ID)
	require.NoError(t, err)
	require.Equal(t, 2, after.Revision)
}

func TestChangesFromManyReplicasLoseNoUpdate(t *testing.T) {
	t.Parallel()
	opts := Options{URL: pgtest.Database(t)}
	replicas := []*Store{open(t, opts), open(t, opts)}
	a, b := register(t, replicas[0]), register(t, replicas[0])
	var changes sync.WaitGroup
	for i := range 400 {
		changes.Go(func() {
			tenants := [][]uuid.UUID{{a, b}, {b, a}}[i/2%2]
			require.NoError(t, replicas[i%2].Update(t.Context(), Change{Tenants: tenants}, func(l governance.Ledger) error {
				l.Tenant(a).Backlog++
				l.Tenant(b).Backlog++
				return nil
			}))
		})
	}
	changes.Wait()
	for _, id := range []uuid.UUID{a, b} {
		tenant, err := replicas[1].Tenant(t.Context(), id)
		require.NoError(t, err)
		require.Equal(t, 400, tenant.Backlog)
	}
}

// A sequence is drawn before its commit, so without the lock a later event could show first, and a reader pass the earlier by.
func TestAnEventCannotCommitBeforeOneThatWasNumberedEarlier(t *testing.T) {
	t.Parallel()
	s, ctx := open(t, Options{URL: pgtest.Database(t)}), t.Context()
	slow, fast := register(t, s), register(t, s)
	tx, err := s.pool.Begin(ctx)
	require.NoError(t, err)
	defer func() { _ = tx.Rollback(ctx) }()
	book, err := openBook(ctx, tx, []*operation{{Change: Change{Tenants: []uuid.UUID{slow}}}}, true)
	require.NoError(t, err)
	book.events = []governance.Event{{Subject: "raced", Data: api.EventData{TenantID: slow}}}
	require.NoError(t, book.write(s.jobs))

	recorded := make(chan error, 1)
	go func() {
		recorded <- s.Record(ctx, governance.Event{Subject: "raced", Data: api.EventData{TenantID: fast}})
	}()
	for waiters := 0; waiters == 0; {
		require.Empty(t, recorded, "the later event did not wait")
		require.NoError(t, tx.QueryRow(ctx, `SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND NOT granted
			AND database = (SELECT oid FROM pg_database WHERE datname = current_database())`).Scan(&waiters))
	}
	require.NoError(t, tx.Commit(ctx))
	require.NoError(t, <-recorded)
	events, _, err := s.Events(ctx, Everything, "raced", Page{})
	require.NoError(t, err)
	require.Equal(t, []uuid.UUID{slow, fast}, []uuid.UUID{events[0].Data.TenantID, events[1].Data.TenantID})
}

func TestDeferredJobsAreRecalledByTheirReplicaOrOnceItIsSilent(t *testing.T) {
	t.Parallel()
	s, ctx := open(t, Options{URL: pgtest.Database(t)}), t.Context()
	_, err := s.pool.Exec(ctx, `
		INSERT INTO replicas VALUES ('me', now() + interval '1 hour'), ('silent', now() - interval '1 hour');
		INSERT INTO river_job (kind, args, max_attempts, state, scheduled_at, attempted_by)
		SELECT 'request', '{}', 25, state::river_job_state, now() + wait::interval, ARRAY['earlier', replica] FROM (VALUES
			('scheduled', '9 years', 'me'), ('running', '0', 'me'), ('scheduled', '9 years', 'me'),
			('scheduled', '9 years', 'silent'), ('scheduled', '1 hour', 'silent')) j (state, wait, replica)`)
	require.NoError(t, err)
	left, err := s.RecallJobs(ctx, []int64{1, 2, 5, 99})
	require.NoError(t, err)
	require.Equal(t, []int64{2}, left, "its snooze is yet to be recorded")
	require.NoError(t, s.RecallOrphans(ctx, time.Second))
	recalled, err := collect(ctx, s, Visible{}, pgx.RowTo[int64], "SELECT id FROM river_job WHERE state = 'available' AND scheduled_at <= now()")
	require.NoError(t, err)
	require.ElementsMatch(t, []int64{1, 4}, recalled)
}

func TestAHeartbeatCopiesTheJobsThatNobodyIsWorkingOn(t *testing.T) {
	t.Parallel()
	s, ctx := open(t, Options{URL: pgtest.Database(t)}), context.Background()
	_, err := s.pool.Exec(ctx, `
		INSERT INTO replicas VALUES ('alive', now() + interval '1 hour'), ('silent', now() - interval '1 hour');
		INSERT INTO river_job (kind, args, max_attempts, attempt, state, attempted_at, attempted_by)
		SELECT name, '{}', 25, 1, 'running', now() - interval '1 minute', ARRAY['earlier', replica]
		FROM (VALUES ('active', 'me'), ('forgotten', 'me'), ('elsewhere', 'alive'), ('stalled', 'silent'), ('dead', 'gone')) j (name, replica)`)
	require.NoError(t, err)
	_, err = s.Heartbeat(ctx, "me", []int64{1}, time.Millisecond)
	require.NoError(t, err)
	copies, err := collect(ctx, s, Visible{}, pgx.RowTo[string], "SELECT kind FROM river_job WHERE state = 'available' AND id > 5")
	require.NoError(t, err)
	require.ElementsMatch(t, []string{"forgotten", "stalled", "dead"}, copies)
}
