package edge

import (
	"context"
	"encoding/csv"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	openapi "github.com/tenantry/tenantry/api"
	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/governance"
)

func TestRoutesWithoutAToken(t *testing.T) {
	t.Parallel()
	h := start(t, Options{})
	for path, says := range map[string]string{
		"/healthz": "ok", "/readyz": "ok", "/openapi.yaml": string(openapi.Document),
		"/docs": "/docs/swagger-ui-bundle.js", "/docs/": "/openapi.yaml", "/docs/swagger-ui.css": ".swagger-ui",
	} {
		got := h.send("GET "+path, "", "Authorization", "")
		require.Equal(t, http.StatusOK, got.status, path)
		require.Contains(t, got.body, says)
	}
	require.Equal(t, "NoSuchRoute", h.send("GET /v1/nothing", "").Code)
	wrongMethod := h.send("DELETE /v1/requests", "")
	require.Equal(t, http.StatusMethodNotAllowed, wrongMethod.Status)
	require.Equal(t, "GET, POST", wrongMethod.header.Get("Allow"))

	notReady := start(t, Options{Ready: func(context.Context) error { return errRows }}).send("GET /readyz", "")
	require.Equal(t, http.StatusServiceUnavailable, notReady.Status)
	require.NotContains(t, notReady.body, errRows.Error())
}

type unreadable struct{ t *testing.T }

func (u unreadable) Read([]byte) (int, error) {
	u.t.Error("the body was read")
	return 0, io.EOF
}

func TestEveryOperationNeedsATokenBeforeItsBodyIsRead(t *testing.T) {
	t.Parallel()
	h := start(t, Options{})
	doc, err := loadDocument()
	require.NoError(t, err)
	for route, op := range doc.operations {
		if op.open {
			continue
		}
		method, path, _ := strings.Cut(route, " ")
		for _, authorization := range []string{"", "Bearer", "Basic " + token, "Bearer expired"} {
			request, recorder := httptest.NewRequest(method, path, unreadable{t}), httptest.NewRecorder()
			request.Header.Set("Authorization", authorization)
			h.mux.ServeHTTP(recorder, request)
			require.Equal(t, http.StatusUnauthorized, recorder.Code, route)
			require.Contains(t, recorder.Header().Get("WWW-Authenticate"), "Bearer")
		}
	}
	require.Empty(t, h.refused)
}

func TestAnOpenOperationGetsItsBodyAsSent(t *testing.T) {
	t.Parallel()
	doc, err := compileDocument([]byte("paths: {/hook: {post: {security: [], requestBody: {required: true, content: {application/json: {schema: {type: object}}}}}}}"))
	require.NoError(t, err)
	h := start(t, Options{})
	h.mux.Handle("/hook", (&edge{rates: newRates(0, 0), openRoom: newRoom(callersUploads, 0)}).guard(doc.operations["POST /hook"], http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = w.Write(Body(r.Context()))
	})))
	require.Equal(t, "\ufeff not JSON", h.send("POST /hook", "\ufeff not JSON", "Authorization", "").body)
	require.Equal(t, "BodyTooLarge", h.send("POST /hook", strings.Repeat(" ", maxBody+1)).Code)
}

func TestBodies(t *testing.T) {
	t.Parallel()
	h := start(t, Options{})
	ctx, input := h.pass("POST /v1/requests?dryRun=+True", "\ufeff"+strings.Replace(grant, "User", "user", 1),
		"Content-Type", "application/x-www-form-urlencoded", "Prefer", "respond-async", "Prefer", "wait=5")
	request := input.(api.SubmitRequestRequestObject)
	require.Equal(t, decode(t, grant), *request.Body)
	require.True(t, request.Params.DryRun)
	require.Equal(t, 5*time.Second, Wait(request.Params.Prefer))
	require.Equal(t, "alice", Caller(ctx).Name)
	require.Equal(t, "application/x-www-form-urlencoded", Header(ctx).Get("Content-Type"))

	padding := strings.Repeat(" ", maxBody)
	h.pass("POST /v1/requests/batch", `{"requests":[`+grant+`]}`+padding)
	h.pass("POST /v1/requests/req_1/cancel", "{}")
	require.Equal(t, http.StatusRequestEntityTooLarge, h.send("POST /v1/requests", grant+padding).Status)
	h.send("POST /v1/requests", "")
	h.send("POST /v1/requests/req_1/cancel", `{"dryRun":true}`)
	h.send("POST /v1/requests?dryRun=TRUE", "")
	h.send("GET /v1/requests?limit=0", "")
	require.Len(t, h.send("POST /v1/requests?dryrun=true", "{}").Errors, 2)
	require.NotContains(t, h.logged(), token)
	require.Equal(t, []string{
		"alice submitRequest BodyTooLarge", "alice submitRequest MissingBody", "alice cancelRequest UnexpectedBody", "alice submitRequest UnknownParameter",
	}, h.refused)
}

func TestBadParameters(t *testing.T) {
	t.Parallel()
	h := start(t, Options{})
	for call, want := range map[string][2]string{
		"POST /v1/requests?dryrun=true":                  {"UnknownParameter", `nearest name is "dryRun"`},
		"POST /v1/requests?dryRun":                       {"EmptyParameter", "dryRun"},
		"POST /v1/requests?dryRun=yes":                   {"InvalidType", "true or false"},
		"POST /v1/requests?dryRun=true&dryRun=false":     {"RepeatedParameter", "dryRun"},
		"POST /v1/requests?dryRun=true;a":                {"InvalidQuery", "semicolon"},
		"POST /v1/requests/req_1/retry?dryRun=true":      {"UnknownParameter", "dryRun"},
		"GET /v1/requests?tenantId=":                     {"EmptyParameter", "tenantId"},
		"GET /v1/requests?tenantId=" + zeroGUID:          {"InvalidFormat", "all-zero"},
		"GET /v1/requests?reference=a%00":                {"InvalidCharacter", "reference"},
		"GET /v1/requests?reference=%ff":                 {"InvalidCharacter", "UTF-8"},
		"GET /v1/requests?limit=1001":                    {"OutOfRange", "at most 1000"},
		"GET /v1/requests?limit=1e999999999":             {"InvalidType", "whole number"},
		"GET /v1/requests?kind=role":                     {"InvalidValue", "roleAssignment"},
		"GET /v1/requests/a%00":                          {"InvalidCharacter", "path parameter"},
		"GET /v1/tenants/contoso":                        {"InvalidFormat", "GUID"},
		"GET /v1/access":                                 {"MissingParameter", "tenantId"},
		"GET /v1/access/history?at=2027-03-01+17%3A00":   {"InvalidFormat", "ambiguous"},
		"GET /v1/access/history?at=2027-03-01T17:00:00":  {"InvalidFormat", "ambiguous"},
		"GET /v1/access/history?at=0001-01-01T00:00:00Z": {"InvalidFormat", "1970"},
	} {
		got := h.send(call, "")
		require.Equal(t, http.StatusBadRequest, got.Status, call)
		require.Equal(t, want[0], got.Code, call)
		require.Contains(t, got.Detail, want[1], call)
	}
	require.Equal(t, "RepeatedParameter", h.send("POST /v1/requests", grant, "Idempotency-Key", "a", "Idempotency-Key", "b").Code)
	require.Equal(t, "EmptyParameter", h.send("POST /v1/requests", grant, "Idempotency-Key", "").Code)
	require.Equal(t, "InvalidCharacter", h.send("POST /v1/requests", grant, "Idempotency-Key", "\xff").Code)
}

func TestParametersAreNormalised(t *testing.T) {
	t.Parallel()
	h := start(t, Options{PublicURL: "https://gov.example/base/"})
	ctx, input := h.pass("GET /v1/assignments?kind=ROLEASSIGNMENT&limit=+7&cursor=1&expiresBefore=2027-03-01T18:00+01:00&tenantId=%20"+strings.ToUpper(tenant), "")
	require.Equal(t, 7, input.(api.ListAssignmentsRequestObject).Params.Limit)
	require.Equal(t, "https://gov.example/base/v1/assignments?cursor=a%26b&expiresBefore=2027-03-01T17%3A00%3A00Z&kind=roleAssignment&limit=7&tenantId="+tenant, NextLink(ctx, "a&b"))
	require.Empty(t, NextLink(ctx, ""))

	h = start(t, Options{})
	for sent, id := range map[string]string{"%20req_1%20": "req_1", "a%2Fb%2541": "a/b%41", "a%2541": "a%41"} {
		ctx, input = h.pass("POST /v1/requests/"+sent+"/cancel", "")
		require.Equal(t, id, input.(api.CancelRequestRequestObject).ID)
	}
	require.Equal(t, h.server.URL+"/v1/me", URL(ctx, "/v1/me"))
}

func TestFingerprint(t *testing.T) {
	t.Parallel()
	h := start(t, Options{})
	of := func(call, body string) [32]byte {
		ctx, _ := h.pass("POST /v1/requests"+call, body)
		return Fingerprint(ctx)
	}
	body := withRule(`{"a":9007199254740993,"b":"é"}`)
	first := of("", body)
	require.Equal(t, first, of("", withRule(` { "b": "\u00e9", "a": 9007199254740993 } `)))
	require.NotEqual(t, first, of("", withRule(`{"a":9007199254740992,"b":"é"}`)))
	require.NotEqual(t, first, of("?dryRun=true", body))
	require.NotEqual(t, of("/req_1/cancel", ""), of("/req_2/cancel", ""))
}

func TestWait(t *testing.T) {
	t.Parallel()
	for prefer, seconds := range map[string]int{
		"": 0, "wait=30": 30, `respond-async, Wait = "7"; x=1, wait=9`: 7, "wait=61": 60, "wait=99999999999999999999999": 60,
		"wait=-1": 0, "wait=soon": 0, "await=3": 0,
	} {
		require.Equal(t, seconds, int(Wait(prefer).Seconds()), prefer)
	}
}

func TestRateLimitIsPerCaller(t *testing.T) {
	t.Parallel()
	h := start(t, Options{RatePerSecond: 1, Burst: 1})
	var got answer
	for i := 0; i < 100 && got.Status != http.StatusTooManyRequests; i++ {
		got = h.send("GET /v1/assignments", "")
	}
	require.Equal(t, "RateLimited", got.Code)
	require.Equal(t, "1", got.header.Get("Retry-After"))
	h.pass("GET /v1/assignments", "", "Authorization", "Bearer secret-bob")
}

func TestAPanicIsLoggedAndRevealsNothing(t *testing.T) {
	t.Parallel()
	h := start(t, Options{})
	got := h.send("GET /v1/me", "")
	require.Equal(t, http.StatusInternalServerError, got.Status)
	require.NotContains(t, got.body, "swordfish")
	require.Regexp(t, "level=ERROR.*swordfish.*\n.*level=DEBUG.*route=/v1/me status=500", h.logged())
}

func TestWriteProblem(t *testing.T) {
	t.Parallel()
	h := start(t, Options{})
	crowded := &governance.Problem{Class: governance.Unavailable, RetryAfter: 1500 * time.Millisecond}
	for range 250 {
		crowded.Faults.Add("", "Busy", "Busy.")
	}
	h.mux.Get("/crowded", func(w http.ResponseWriter, r *http.Request) { WriteProblem(w, r, fmt.Errorf("wrapped: %w", crowded)) })
	h.mux.Get("/gone", func(w http.ResponseWriter, r *http.Request) { WriteProblem(w, r, r.Context().Err()) })

	got := h.send("GET /crowded", "")
	require.Equal(t, "2", got.header.Get("Retry-After"))
	require.Len(t, got.Errors, maxFaults+1)
	require.Contains(t, got.Errors[maxFaults].Detail, "150 more")

	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	h.mux.ServeHTTP(httptest.NewRecorder(), httptest.NewRequestWithContext(ctx, http.MethodGet, "/gone", nil))
	require.Contains(t, h.logged(), "status=499")
	require.NotContains(t, h.logged(), "ERROR")
	for class := governance.Unauthenticated; class <= governance.Conflict; class++ {
		require.NotZero(t, Status(class))
	}
}

func TestAFailedExportDoesNotLookComplete(t *testing.T) {
	t.Parallel()
	h := start(t, Options{})
	require.Equal(t, "InternalError", h.send("GET /v1/access/history?limit=1", "").Code)

	midway := h.send("GET /v1/access/history?limit=1000", "")
	require.ErrorIs(t, midway.broken, io.ErrUnexpectedEOF)
	_, err := csv.NewReader(strings.NewReader(midway.body)).ReadAll()
	require.ErrorIs(t, err, csv.ErrQuote)
	require.Equal(t, 2, strings.Count(h.logged(), errRows.Error()))
}

func TestSpansAreNamedByRoute(t *testing.T) {
	t.Parallel()
	spans := tracetest.NewSpanRecorder()
	h := start(t, Options{TracerProvider: sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(spans))})
	for _, call := range []string{"GET /healthz", "GET /readyz", "POST /v1/requests/req_1/cancel", "GET /anything"} {
		h.send(call, "")
	}
	h.server.Close()
	var names []string
	for _, span := range spans.Ended() {
		names = append(names, span.Name())
	}
	require.ElementsMatch(t, []string{"POST /v1/requests/{id}/cancel", "HTTP"}, names)
}
