package edge

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/go-chi/chi/v5"
	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/governance"
	"github.com/tenantry/tenantry/internal/testing/conform"
)

const (
	token          = "secret-alice"
	maxConnections = 20
)

var errReached = governance.Refuse(governance.Conflict, "", "Reached", "The call reached its handler.")

// harness is a real server whose handlers note what reached them.
type harness struct {
	api.StrictServerInterface
	t      *testing.T
	mux    *chi.Mux
	server *httptest.Server

	mu      sync.Mutex
	log     bytes.Buffer
	ctx     context.Context
	input   any
	refused []string
	// held gets each call to ApproveRequest, as a channel to close when it may be answered.
	held chan chan struct{}
}

func start(t *testing.T, opts Options) *harness {
	t.Helper()
	h := &harness{t: t, held: make(chan chan struct{})}
	opts.Logger = slog.New(slog.NewTextHandler(h, &slog.HandlerOptions{Level: slog.LevelDebug}))
	opts.Authenticate = func(_ context.Context, bearer string) (governance.Caller, error) {
		name, ok := strings.CutPrefix(bearer, "secret-")
		if !ok {
			return governance.Caller{}, governance.Refuse(governance.Unauthenticated, "", "InvalidToken", "The token is not valid.")
		}
		return governance.Caller{Name: name, Principal: governance.Principal{ObjectID: uuid.NewSHA1(uuid.Nil, []byte(name))}}, nil
	}
	opts.Refused = func(_ context.Context, caller governance.Caller, operationID string, p *governance.Problem) {
		h.mu.Lock()
		defer h.mu.Unlock()
		h.refused = append(h.refused, caller.Name+" "+operationID+" "+p.Code())
	}
	var err error
	h.mux, err = New(h, opts)
	require.NoError(t, err)
	h.server = httptest.NewUnstartedServer(nil)
	h.server.Config = NewServer(h.mux, maxConnections, opts.Logger)
	h.server.Start()
	t.Cleanup(h.server.Close)
	return h
}

func (h *harness) Write(line []byte) (int, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.log.Write(line)
}

// logged stops the server, so that the log is complete.
func (h *harness) logged() string {
	h.server.Close()
	return h.log.String()
}

func (h *harness) reach(ctx context.Context, input any) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.ctx, h.input = ctx, input
	return errReached
}

func (h *harness) SubmitRequest(ctx context.Context, r api.SubmitRequestRequestObject) (api.SubmitRequestResponseObject, error) {
	return nil, h.reach(ctx, r)
}

func (h *harness) SubmitBatch(ctx context.Context, r api.SubmitBatchRequestObject) (api.SubmitBatchResponseObject, error) {
	return nil, h.reach(ctx, r)
}

func (h *harness) CancelRequest(ctx context.Context, r api.CancelRequestRequestObject) (api.CancelRequestResponseObject, error) {
	return nil, h.reach(ctx, r)
}

func (h *harness) ApproveRequest(ctx context.Context, _ api.ApproveRequestRequestObject) (api.ApproveRequestResponseObject, error) {
	release := make(chan struct{})
	h.held <- release
	select {
	case <-release:
	case <-ctx.Done():
	}
	return nil, errReached
}

func (h *harness) ListAssignments(ctx context.Context, r api.ListAssignmentsRequestObject) (api.ListAssignmentsResponseObject, error) {
	return nil, h.reach(ctx, r)
}

func (h *harness) GetMe(context.Context, api.GetMeRequestObject) (api.GetMeResponseObject, error) {
	panic("the password is swordfish")
}

// ListAccessHistory fails after ten times as many rows as the limit.
func (h *harness) ListAccessHistory(_ context.Context, r api.ListAccessHistoryRequestObject) (api.ListAccessHistoryResponseObject, error) {
	return api.ListAccessHistory200TextCsvResponse{Body: CSV([]string{"text"}, failingAfter(10*r.Params.Limit))}, nil
}

type answer struct {
	api.Problem
	status int
	header http.Header
	body   string
	broken error
}

// send makes a call such as "GET /v1/me". Headers come as names and values.
func (h *harness) send(call, body string, headers ...string) answer {
	h.t.Helper()
	method, path, _ := strings.Cut(call, " ")
	// The reader hides the length, so the body is sent in chunks.
	request, err := http.NewRequest(method, h.server.URL+path, io.MultiReader(strings.NewReader(body)))
	require.NoError(h.t, err)
	for i := 0; i < len(headers); i += 2 {
		request.Header.Add(headers[i], headers[i+1])
	}
	if request.Header["Authorization"] == nil {
		request.Header.Set("Authorization", "bearer  "+token)
	}
	response, err := conform.Transport(h.t, h.server.Client().Transport).RoundTrip(request)
	require.NoError(h.t, err)
	defer response.Body.Close()
	text, broken := io.ReadAll(response.Body)
	got := answer{status: response.StatusCode, header: response.Header, body: string(text), broken: broken}
	if response.Header.Get("Content-Type") == "application/problem+json" {
		require.NoError(h.t, json.Unmarshal(text, &got.Problem))
		require.Equal(h.t, got.status, got.Status)
	}
	return got
}

// pass makes a call that must reach its handler, and returns what the handler got.
func (h *harness) pass(call, body string, headers ...string) (context.Context, any) {
	h.t.Helper()
	got := h.send(call, body, headers...)
	require.Equal(h.t, "Reached", got.Code, got.body)
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.ctx, h.input
}
