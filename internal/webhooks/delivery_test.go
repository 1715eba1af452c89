package webhooks_test

import (
	"net/http"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/tenantry/tenantry/examples"
	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/governance"
	"github.com/tenantry/tenantry/internal/store"
	"github.com/tenantry/tenantry/internal/testing/process"
	"github.com/tenantry/tenantry/internal/testing/rig"
)

func TestARequestsEventsArriveSignedAsTheFeedHasThem(t *testing.T) {
	t.Parallel()
	r, endpoint := rig.Start(t), receive(t, takeAll)
	r.Admin.Apply(rig.Tailspin.Grant(rig.Tailspin.Group("rg-app"), uuid.New(), rig.Reader))
	w := create(r.Admin, api.WebhookInput{URL: endpoint.URL + "/in?sig=a%2Fb", Types: []string{"tenantry.request.*"}})
	made := r.Admin.Apply(rig.Tailspin.Grant(rig.Tailspin.Group("rg-app"), uuid.New(), rig.Reader))

	endpoint.await(2)
	feed := rig.List[api.Event](r.Admin, "/v1/events?subject="+made.ID)
	var types []string
	for _, m := range endpoint.got() {
		require.Contains(t, feed, m.Event)
		require.True(t, m.signedWith(t, w.Secret))
		require.Equal(t, "application/cloudevents+json", m.header.Get("Content-Type"))
		require.Equal(t, "sig=a%2Fb", m.query)
		types = append(types, m.Type)
	}
	require.ElementsMatch(t, []string{"tenantry.request.accepted", "tenantry.request.succeeded"}, types)
	rig.Eventually(t, "both are logged", func() bool { return len(deliveries(r.Admin, w, api.DeliveryStatusSucceeded)) == 2 })
}

func TestAWebhookGetsOnlyWhatItsOwnerMayReadNow(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	requester, chosen := r.As("requester"), receive(t, takeAll)
	own := receive(t, func(e api.Event) int {
		if e.Subject == "refused" {
			return http.StatusInternalServerError
		}
		return http.StatusOK
	})
	w := subscribe(requester, own.URL)
	create(r.Admin, api.WebhookInput{URL: chosen.URL, TenantIds: []uuid.UUID{rig.Contoso.ID()}})
	write(t, r, rig.Contoso, "contoso")
	write(t, r, rig.Tailspin, "tailspin", "refused")
	own.awaitTaken(1)
	rig.Eventually(t, "one awaits a retry", func() bool { return len(deliveries(requester, w, api.DeliveryStatusRetrying)) == 1 })

	moved := strings.ReplaceAll(string(examples.Rules), "tenants: [*tailspin]", "tenants: ["+rig.Fabrikam.ID().String()+"]")
	require.NoError(t, os.WriteFile(r.Config.RulesFile, []byte(moved), 0o644))
	rig.Eventually(t, "the log hides what was sent", func() bool { return len(deliveries(requester, w, api.DeliveryStatusSucceeded)) == 0 })
	write(t, r, rig.Tailspin, "too late")
	write(t, r, rig.Fabrikam, "fabrikam")
	own.awaitTaken(2)
	rig.Eventually(t, "the retry is dropped", func() bool {
		return query[int](t, r, "SELECT count(*) FROM deliveries WHERE status = 'Retrying'") == 0
	})
	require.Equal(t, []string{"fabrikam", "tailspin"}, own.taken())

	write(t, r, rig.Contoso, "last")
	chosen.awaitTaken(2)
	require.Equal(t, []string{"contoso", "last"}, chosen.taken())
}

func TestAnEventThatFailsHoldsUpNoOtherAndCanBeReplayed(t *testing.T) {
	t.Parallel()
	var mended atomic.Bool
	r := rig.Start(t)
	endpoint := receive(t, func(e api.Event) int {
		if e.Subject == "poison" && !mended.Load() {
			return http.StatusBadRequest
		}
		return http.StatusOK
	})
	w := subscribe(r.Admin, endpoint.URL)
	write(t, r, rig.Home, "poison")
	first, second := endpoint.await(1), endpoint.await(2)
	require.Equal(t, first.header.Get("Webhook-Id"), second.header.Get("Webhook-Id"))
	write(t, r, rig.Home, "good")
	endpoint.awaitTaken(1)

	rig.Eventually(t, "a day's retries are used up", func() bool {
		query[int](t, r, "WITH aged AS (UPDATE deliveries SET since = since - interval '1 day') SELECT 1")
		return len(deliveries(r.Admin, w, api.DeliveryStatusFailed)) == 1
	})
	failed := deliveries(r.Admin, w, api.DeliveryStatusFailed)[0]
	require.Equal(t, http.StatusBadRequest, failed.ResponseStatus)
	require.GreaterOrEqual(t, failed.Attempts, 2)
	require.Zero(t, failed.NextAttemptAt)
	require.NotContains(t, string(r.Admin.Do(http.MethodGet, pathOf(w)+"/deliveries", nil).Body), endpointWords)

	mended.Store(true)
	rig.As[api.Webhook](r.Admin.Do(http.MethodPost, pathOf(w)+"/replay", nil), http.StatusAccepted)
	rig.Eventually(t, "both have succeeded", func() bool { return len(deliveries(r.Admin, w, api.DeliveryStatusSucceeded)) == 2 })
}

func TestAReplayGoesBackButNeverSkipsAhead(t *testing.T) {
	t.Parallel()
	r, endpoint := rig.Start(t, rig.NoWorkers), receive(t, takeAll)
	write(t, r, rig.Home, "older", "old")
	w := subscribe(r.Admin, endpoint.URL)
	write(t, r, rig.Home, "new")
	old := rig.List[api.Event](r.Admin, "/v1/events?subject=old")[0]
	for _, from := range []string{old.ID, "999999"} {
		rig.As[api.Webhook](r.Admin.Do(http.MethodPost, pathOf(w)+"/replay?from="+from, nil), http.StatusAccepted)
	}
	r.Replica()
	rig.Eventually(t, "two are logged", func() bool { return len(deliveries(r.Admin, w, api.DeliveryStatusSucceeded)) >= 2 })
	require.Equal(t, []string{"new", "old"}, endpoint.taken())

	rig.As[api.Webhook](r.Admin.Do(http.MethodPost, pathOf(w)+"/replay?from="+old.ID, nil), http.StatusAccepted)
	endpoint.await(4)
}

func TestDeadAndSlowEndpointsDelayNoOtherAndLoseNothing(t *testing.T) {
	t.Parallel()
	const events = 2000
	var back atomic.Bool
	r, healthy, slow := rig.Start(t), receive(t, takeAll), receive(t, func(api.Event) int { return hang })
	dead := receive(t, func(api.Event) int {
		if back.Load() {
			return http.StatusOK
		}
		return http.StatusBadGateway
	})
	ofDead, ofSlow, ofHealthy := subscribe(r.Admin, dead.URL), subscribe(r.Admin, slow.URL), subscribe(r.Admin, healthy.URL)
	for chunk := range slices.Chunk(numbered("", events), 100) {
		write(t, r, rig.Home, chunk...)
	}
	healthy.awaitTaken(events)
	require.Len(t, healthy.got(), events, "nothing is sent twice")
	r.Admin.Apply(rig.Tailspin.Grant(rig.Tailspin.Group("rg-app"), uuid.New(), rig.Reader))

	rig.Eventually(t, "it shows as failing", func() bool { return rig.Get[api.Webhook](r.Admin, pathOf(ofDead)).Failing })
	require.Less(t, len(deliveries(r.Admin, ofDead, api.DeliveryStatusRetrying)), 100, "the rest wait in the log")
	require.Less(t, len(deliveries(r.Admin, ofSlow, api.DeliveryStatusRetrying)), 100)
	require.LessOrEqual(t, len(deliveries(r.Admin, ofHealthy, api.DeliveryStatusSucceeded)), 1500, "the log is trimmed")

	back.Store(true)
	dead.awaitTaken(events + 1)
	require.False(t, rig.Get[api.Webhook](r.Admin, pathOf(ofDead)).Failing)
}

func TestNoEventIsLostWhenAReplicaIsKilled(t *testing.T) {
	t.Parallel()
	var killed atomic.Bool
	r := rig.Start(t, rig.NoWorkers)
	endpoint := receive(t, func(e api.Event) int {
		if strings.HasPrefix(e.Subject, "during") && !killed.Load() {
			return hang
		}
		return http.StatusOK
	})
	subscribe(r.Admin, endpoint.URL)
	server, err := process.Build(t.Context(), t.TempDir(), "server")
	require.NoError(t, err)
	replica, err := process.Serve(t.Context(), server, r.ConfigFile, t.Output())
	require.NoError(t, err)

	write(t, r, rig.Home, numbered("before", 50)...)
	endpoint.awaitTaken(50)
	write(t, r, rig.Home, numbered("during", 50)...)
	endpoint.await(60)
	require.Error(t, replica.End(os.Kill))
	killed.Store(true)
	write(t, r, rig.Home, numbered("after", 50)...)

	r.Replica()
	r.Replica()
	endpoint.awaitTaken(150)
}

func TestAReplicaThatStopsHandsItsWebhooksOn(t *testing.T) {
	t.Parallel()
	r, endpoint := rig.Start(t, rig.NoWorkers), receive(t, takeAll)
	w, first := subscribe(r.Admin, endpoint.URL), r.Replica()
	write(t, r, rig.Home, "first")
	endpoint.awaitTaken(1)
	r.Replica()
	require.NoError(t, first.Close())
	write(t, r, rig.Home, "second")
	endpoint.awaitTaken(2)
	require.Len(t, endpoint.got(), 2)

	require.Equal(t, http.StatusNoContent, r.Admin.Do(http.MethodDelete, pathOf(w), nil).Status)
	rig.Eventually(t, "nothing is left of it", func() bool {
		return query[int](t, r, "SELECT (SELECT count(*) FROM deliveries) + count(*) FROM river_job WHERE kind = 'webhook' AND finalized_at IS NULL") == 0
	})
}

func TestARoundThatWasOvertakenWritesNothing(t *testing.T) {
	t.Parallel()
	r := rig.Start(t, rig.NoWorkers)
	ctx, db, w := t.Context(), r.App.Store(), subscribe(r.Admin, receive(t, takeAll).URL)
	var id governance.WebhookID
	require.True(t, id.Parse(w.ID))
	moves := func(job int64, meanwhile func()) bool {
		require.NoError(t, db.ClaimWebhook(ctx, id, job))
		round, err := db.BeginRound(ctx, id, job)
		require.NoError(t, err)
		meanwhile()
		require.NoError(t, db.EndRound(ctx, round, store.RoundResult{WebhookProgress: store.WebhookProgress{LastEvent: 777}}))
		return rig.Get[api.Webhook](r.Admin, pathOf(w)).LastEventID == "777"
	}
	require.False(t, moves(1, func() { require.NoError(t, db.ClaimWebhook(ctx, id, 2)) }), "taken over")
	require.False(t, moves(2, func() { r.Admin.Do(http.MethodPost, pathOf(w)+"/replay?from=1", nil) }), "replayed")
	require.True(t, moves(2, func() { require.NoError(t, db.ClaimWebhook(ctx, id, 1)) }), "the earlier job cannot take it back")
}

func TestAnAppRoleCountsOnlyWhileItsHolderKeepsShowingIt(t *testing.T) {
	t.Parallel()
	r := rig.Start(t, rig.Rules(string(examples.Rules)+`
  - {name: watchers, callers: {tenant: *tailspin, appRoles: [Watcher]}, tenants: "*", read: true}
`))
	watcher, endpoint := r.AsWith("requester", map[string]any{"roles": []string{"Watcher"}}), receive(t, takeAll)
	w := subscribe(watcher, endpoint.URL)
	require.NotZero(t, w.RenewBy)
	require.Zero(t, subscribe(r.Admin, receive(t, takeAll).URL).RenewBy)

	query[int](t, r, "WITH aged AS (UPDATE webhooks SET owner_at = now() - interval '31 days') SELECT 1")
	rig.Eventually(t, "delivery has stopped", func() bool {
		write(t, r, rig.Home, "waits")
		return strings.Contains(r.Log(), "must renew it")
	})
	require.True(t, rig.Get[api.Webhook](watcher, pathOf(w)).Failing)
	write(t, r, rig.Contoso, "waited")
	ping(watcher, w)
	rig.Eventually(t, "what waited has come", func() bool { return slices.Contains(endpoint.taken(), "waited") })

	ping(r.As("requester"), w)
	write(t, r, rig.Contoso, "not theirs")
	write(t, r, rig.Tailspin, "theirs")
	rig.Eventually(t, "their own has come", func() bool { return slices.Contains(endpoint.taken(), "theirs") })
	require.NotContains(t, endpoint.taken(), "not theirs")
}
