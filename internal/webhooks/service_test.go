package webhooks_test

import (
	"encoding/hex"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/app"
	"github.com/tenantry/tenantry/internal/config"
	"github.com/tenantry/tenantry/internal/testing/rig"
)

func TestAWebhookIsItsCreators(t *testing.T) {
	t.Parallel()
	r, endpoint := rig.Start(t, rig.NoWorkers), receive(t, takeAll)
	requester := r.As("requester")
	w := subscribe(requester, endpoint.URL)
	for _, user := range []string{"approver", "auditor", "outsider"} {
		for _, route := range []string{"GET ", "DELETE ", "GET /deliveries", "POST /rotate", "POST /ping", "POST /replay"} {
			method, path, _ := strings.Cut(route, " ")
			r.As(user).Do(method, pathOf(w)+path, nil).Problem(http.StatusNotFound, "NotFound")
		}
	}
	require.Empty(t, rig.List[api.Webhook](r.As("approver"), "/v1/webhooks"))
	r.As("outsider").Do(http.MethodGet, "/v1/webhooks", nil).Problem(http.StatusForbidden, "Forbidden")
	r.As("outsider").Do(http.MethodPost, "/v1/webhooks", api.WebhookInput{URL: endpoint.URL}).Problem(http.StatusForbidden, "Forbidden")

	// Whoever manages all tenants can find and delete it, and nothing more.
	subscribe(r.Admin, endpoint.URL)
	require.Len(t, rig.List[api.Webhook](r.Admin, "/v1/webhooks?limit=1"), 2)
	for _, action := range []string{"/rotate", "/ping", "/replay"} {
		r.Admin.Do(http.MethodPost, pathOf(w)+action, nil).Problem(http.StatusForbidden, "Forbidden")
	}
	require.Equal(t, http.StatusNoContent, r.Admin.Do(http.MethodDelete, pathOf(w), nil).Status)
	require.Empty(t, rig.List[api.Webhook](requester, "/v1/webhooks"))
	trail := rig.List[api.Event](r.Admin, "/v1/events?subject="+w.ID)
	require.Len(t, trail, 2)
	require.Equal(t, "tenantry.webhook.deleted", trail[1].Type)
	require.Equal(t, rig.Home.User(1), trail[1].Data.Actor.ObjectID)
	require.Empty(t, endpoint.got())
}

func TestBadInputAndTooManyAreRefused(t *testing.T) {
	t.Parallel()
	r, endpoint := rig.Start(t, rig.NoWorkers), receive(t, takeAll)
	problem := r.As("requester").Do(http.MethodPost, "/v1/webhooks", api.WebhookInput{
		URL: "/events", Types: []string{written, "tenantry.request.suceeded"}, TenantIds: []uuid.UUID{rig.Tailspin.ID(), rig.Contoso.ID()},
	}).Problem(http.StatusForbidden, "Forbidden")
	var pointers []string
	for _, fault := range problem.Errors {
		pointers = append(pointers, fault.Pointer)
	}
	require.Equal(t, []string{"/tenantIds/1", "/url", "/types/1"}, pointers)

	for range 100 {
		subscribe(r.Admin, endpoint.URL)
	}
	r.Admin.Do(http.MethodPost, "/v1/webhooks", api.WebhookInput{URL: endpoint.URL}).Problem(http.StatusConflict, "TooManyWebhooks")
	subscribe(r.As("auditor"), endpoint.URL)
}

func TestSecretsAreGivenOnceRotatedAndNeverStoredInClear(t *testing.T) {
	t.Parallel()
	r, endpoint := rig.Start(t), receive(t, takeAll)
	input := api.WebhookInput{URL: endpoint.URL + "/in?code=opensesame", Types: []string{written}}
	w := create(r.Admin, input, "Idempotency-Key", "create")
	rotate := func() api.Webhook {
		return rig.As[api.Webhook](r.Admin.Do(http.MethodPost, pathOf(w)+"/rotate", nil, "Idempotency-Key", "rotate"), http.StatusOK)
	}
	rotated := rotate()
	require.NotEqual(t, w.Secret, rotated.Secret)
	require.Equal(t, rotated.Secret, rotate().Secret)
	again := create(r.Admin, input, "Idempotency-Key", "create")
	require.Equal(t, []string{w.ID, w.Secret}, []string{again.ID, again.Secret})
	r.Admin.Do(http.MethodPost, "/v1/webhooks", api.WebhookInput{URL: endpoint.URL}, "Idempotency-Key", "create").Problem(http.StatusUnprocessableEntity, "IdempotencyKeyReused")

	write(t, r, rig.Home, "both")
	require.True(t, endpoint.await(1).signedWith(t, w.Secret))
	require.True(t, endpoint.await(1).signedWith(t, rotated.Secret))
	query[int](t, r, "WITH aged AS (UPDATE webhooks SET secrets_since[1] = now() - interval '25 hours') SELECT 1")
	write(t, r, rig.Home, "only the new")
	require.False(t, endpoint.await(2).signedWith(t, w.Secret))
	require.True(t, endpoint.await(2).signedWith(t, rotated.Secret))

	seen := r.Log() + string(r.Admin.Do(http.MethodGet, "/v1/webhooks", nil).Body) + query[string](t, r, `
		SELECT (SELECT string_agg(w::text, '') FROM webhooks w) || (SELECT string_agg(k::text, '') FROM idempotency_keys k) || string_agg(e::text, '') FROM events e`)
	for _, secret := range []string{w.Secret, rotated.Secret, "opensesame"} {
		secret = strings.TrimPrefix(secret, "whsec_")
		require.NotContains(t, seen, secret)
		require.NotContains(t, seen, hex.EncodeToString([]byte(secret)))
	}
}

func TestAPingSaysWhatWentWrong(t *testing.T) {
	t.Parallel()
	r, endpoint := rig.Start(t, rig.NoWorkers), receive(t, takeAll)
	redirecting := httptest.NewServer(http.RedirectHandler(endpoint.URL, http.StatusTemporaryRedirect))
	defer redirecting.Close()
	selfSigned := httptest.NewTLSServer(http.NotFoundHandler())
	defer selfSigned.Close()
	breaking := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }))
	defer breaking.Close()
	for url, code := range map[string]string{redirecting.URL: "Redirected", selfSigned.URL: "UntrustedCertificate", breaking.URL: "Unreachable"} {
		require.Equal(t, code, ping(r.Admin, subscribe(r.Admin, url)).Error.Code)
	}
	require.Empty(t, endpoint.got())

	endless := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		for err := error(nil); err == nil; {
			_, err = w.Write(make([]byte, 1<<16))
		}
	}))
	defer endless.Close()
	require.Equal(t, api.DeliveryStatusSucceeded, ping(r.Admin, subscribe(r.Admin, endless.URL)).Status)

	w := subscribe(r.Admin, endpoint.URL)
	require.Equal(t, http.StatusNoContent, ping(r.Admin, w).ResponseStatus)
	require.Equal(t, "tenantry.webhook.ping", endpoint.await(1).Type)
	require.True(t, endpoint.await(1).signedWith(t, w.Secret))
}

func TestTheConfigurationInForceDecides(t *testing.T) {
	t.Parallel()
	r, endpoint := rig.Start(t, rig.NoWorkers), receive(t, takeAll)
	w := subscribe(r.Admin, endpoint.URL)
	under := func(change func(*config.Webhooks)) *rig.User {
		cfg, admin := *r.Config, *r.Admin
		change(&cfg.Webhooks)
		replica, err := app.Start(t.Context(), &cfg, app.Options{LogWriter: t.Output()})
		require.NoError(t, err)
		t.Cleanup(func() { require.NoError(t, replica.Close()) })
		admin.URL = replica.URL()
		return &admin
	}
	input := api.WebhookInput{URL: endpoint.URL}
	for _, strict := range []*rig.User{under(func(c *config.Webhooks) { c.AllowedRanges = nil }), under(func(c *config.Webhooks) { c.AllowHTTP = false })} {
		strict.Do(http.MethodPost, "/v1/webhooks", input).Problem(http.StatusUnprocessableEntity, "InvalidUrl")
		require.Equal(t, "TargetNotAllowed", ping(strict, w).Error.Code)
	}
	under(func(c *config.Webhooks) { c.EncryptionKey = "" }).Do(http.MethodPost, "/v1/webhooks", input).Problem(http.StatusConflict, "WebhooksOff")
	rekeyed := under(func(c *config.Webhooks) { c.EncryptionKey = r.Config.Console.SessionKey })
	rekeyed.Do(http.MethodPost, pathOf(w)+"/ping", nil).Problem(http.StatusConflict, "EncryptionKeyChanged")
	require.Equal(t, http.StatusNoContent, rekeyed.Do(http.MethodDelete, pathOf(w), nil).Status)
	require.Empty(t, endpoint.got())
}
