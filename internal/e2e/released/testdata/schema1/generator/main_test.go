// Package generator wrote the files in the folder above it, at the commit 4518a6b.
// It is under testdata so that later releases do not compile it.
//
// To run it, copy this folder to the same place in a checkout of that commit. With
// pg_dump 15 on the path, run this there, and copy the files back:
//
//	go test -count=1 ./internal/e2e/released/testdata/schema1/generator
//
// The test finds a request or a rollout by its reference.
package generator

import (
	"io"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tenantry/tenantry/internal/azuresim"
	"github.com/tenantry/tenantry/internal/config"
	"github.com/tenantry/tenantry/internal/testing/pgtest"
	"github.com/tenantry/tenantry/internal/testing/process"
	"github.com/tenantry/tenantry/internal/testing/rig"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

const (
	home, contoso, fabrikam, tailspin, woodgrove = rig.Home, rig.Contoso, rig.Fabrikam, rig.Tailspin, rig.Woodgrove

	// shortTerm ends while the test has the service down for its upgrade, and longTerm does not.
	shortTerm, longTerm = "PT10M", "P30D"
)

// settings is what the test needs besides the database. Its keys and secrets open nothing else.
type settings struct {
	DumpedAt            time.Time `json:"dumpedAt"`
	InstallationID      string    `json:"installationId"`
	Subscriptions       int       `json:"subscriptions"`
	RoleAssignmentLimit int       `json:"roleAssignmentLimit"`
	WebhookKey          string    `json:"webhookKey"`
	WebhookURL          string    `json:"webhookUrl"`
	WebhookSecrets      []string  `json:"webhookSecrets"`
	// IdempotentBody was sent with IdempotencyKey.
	IdempotencyKey string `json:"idempotencyKey"`
	IdempotentBody string `json:"idempotentBody"`
}

// world is the released service, and what has been noted for the test.
type world struct {
	*rig.Rig
	t                   *testing.T
	requester, approver *rig.User
	settings            settings
}

func TestGenerate(t *testing.T) {
	w := start(t)
	seeded := w.objects()
	workers := w.startWorkers()

	w.webhook()
	w.roles()
	w.policies()
	w.blueprints()
	w.finishedRollouts()
	w.drift()
	w.approvals()
	w.customers()
	w.waitingRollouts()
	w.awaitConfirmations()

	w.pausedTenant()
	w.runningRemediation()
	w.runningRollout()
	w.lateWrite()
	w.unansweredWrite()
	// A replica that drains would finish the write that it is in.
	require.ErrorContains(t, workers.End(os.Kill), "killed")
	w.acceptedWithoutWorkers()

	w.requireEveryKindAndStatus()
	w.requireEveryTable()
	answers := w.answers()
	require.NoError(t, w.App.Close())
	w.settings.DumpedAt = time.Now().UTC()

	w.write("database.sql", w.dump())
	w.writeLines("answers.jsonl", answers)
	w.writeLines("azure.jsonl", w.changesSince(seeded))
	w.writeSettings()
}

func start(t *testing.T) *world {
	w := &world{t: t, settings: settings{Subscriptions: 5, RoleAssignmentLimit: 10}}
	w.Rig = rig.Start(t, rig.NoWorkers,
		rig.Simulator(func(o *azuresim.Options) { o.Subscriptions = w.settings.Subscriptions }),
		rig.Config(func(c *config.Config) {
			c.Timing.Doubt = 4 * time.Second
			c.Limits.RoleAssignmentsPerSubscription = w.settings.RoleAssignmentLimit
		}))
	w.requester, w.approver = w.As("requester"), w.As("approver")
	w.settings.InstallationID = w.Config.InstallationID.String()
	w.settings.WebhookKey = string(w.Config.Webhooks.EncryptionKey)
	return w
}

// startWorkers runs a replica in a process of its own, so that it can be killed.
func (w *world) startWorkers() *process.Replica {
	server, err := process.Build(w.t.Context(), w.t.TempDir(), "server")
	require.NoError(w.t, err)
	replica, err := process.Serve(w.t.Context(), server, w.ConfigFile, io.Discard)
	require.NoError(w.t, err)
	return replica
}
