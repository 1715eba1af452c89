package rig

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenantry/tenantry/internal/api"
)

// User calls the API, and fails the test if a call does not go as its method expects.
type User struct {
	T          testing.TB
	URL, Token string
	HTTP       *http.Client
}

// In returns the user as one who fails a subtest.
func (u *User) In(t testing.TB) *User {
	inner := *u
	inner.T = t
	return &inner
}

// Answer is a whole response.
type Answer struct {
	t      testing.TB
	Status int
	Header http.Header
	Body   []byte
}

// Do makes one call. The path may be an absolute URL. A body that is a string is
// sent as it is, and any other as JSON. Headers are names and values by turns.
func (u *User) Do(method, path string, body any, headers ...string) Answer {
	u.T.Helper()
	var sent []byte
	if text, ok := body.(string); ok {
		sent = []byte(text)
	} else if body != nil {
		var err error
		sent, err = json.Marshal(body)
		require.NoError(u.T, err)
	}
	if strings.HasPrefix(path, "/") {
		path = u.URL + path
	}
	request, err := http.NewRequest(method, path, bytes.NewReader(sent))
	require.NoError(u.T, err)
	request.Header.Set("Content-Type", "application/json")
	if u.Token != "" {
		request.Header.Set("Authorization", "Bearer "+u.Token)
	}
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	response, err := u.HTTP.Do(request)
	require.NoError(u.T, err)
	defer response.Body.Close()
	received, err := io.ReadAll(response.Body)
	require.NoError(u.T, err)
	return Answer{u.T, response.StatusCode, response.Header, received}
}

// As returns the body of an answer that must have this status.
func As[T any](a Answer, status int) (body T) {
	a.t.Helper()
	require.Equal(a.t, status, a.Status, "%.2000s", a.Body)
	require.NoError(a.t, json.Unmarshal(a.Body, &body))
	return body
}

// Problem returns the problem in an answer that must have this status and code.
func (a Answer) Problem(status int, code string) api.Problem {
	a.t.Helper()
	problem := As[api.Problem](a, status)
	require.Equal(a.t, code, problem.Code, "%.2000s", a.Body)
	return problem
}

// Get reads something that must be there.
func Get[T any](u *User, path string) T {
	u.T.Helper()
	return As[T](u.Do(http.MethodGet, path, nil), http.StatusOK)
}

// List reads every page of a list.
func List[T any](u *User, path string) (all []T) {
	u.T.Helper()
	for path != "" {
		page := Get[struct {
			Value    []T
			NextLink string
		}](u, path)
		if len(page.Value) == 0 { // the event log always has a next link
			break
		}
		all, path = append(all, page.Value...), page.NextLink
	}
	return all
}

// Post submits a request, and returns whatever the answer is.
func (u *User) Post(input any, headers ...string) Answer {
	u.T.Helper()
	return u.Do(http.MethodPost, "/v1/requests", input, headers...)
}

// DryRun plans a request that must be accepted.
func (u *User) DryRun(input any) api.Request {
	u.T.Helper()
	return As[api.Request](u.Do(http.MethodPost, "/v1/requests?dryRun=true", input), http.StatusOK)
}

// Submit submits a request that must be accepted, and does not wait.
func (u *User) Submit(input any) api.Request {
	u.T.Helper()
	return As[api.Request](u.Post(input), http.StatusAccepted)
}

// Run submits a request, and returns it once it is final or needs a person.
func (u *User) Run(input any) api.Request {
	u.T.Helper()
	return As[api.Request](u.Post(input, "Prefer", "wait=60"), http.StatusAccepted)
}

// Apply runs a request that must succeed.
func (u *User) Apply(input any) api.Request {
	u.T.Helper()
	return u.Succeeded(u.Run(input))
}

// ApplyAll runs a batch in which every request must succeed.
func (u *User) ApplyAll(inputs ...api.RequestInput) []api.Request {
	u.T.Helper()
	requests := As[api.RequestList](u.Do(http.MethodPost, "/v1/requests/batch", api.Batch{Requests: inputs}, "Prefer", "wait=60"), http.StatusAccepted).Value
	for i, r := range requests {
		requests[i] = u.Succeeded(r)
	}
	return requests
}

// Succeeded waits for a request that must succeed.
func (u *User) Succeeded(r api.Request) api.Request {
	u.T.Helper()
	if r.Status != api.RequestStatusSucceeded {
		r = u.Wait(r.ID)
	}
	require.Equal(u.T, api.RequestStatusSucceeded, r.Status, "error: %+v, waiting: %+v", r.Error, r.Waiting)
	return r
}

// Wait returns a request once it is final or needs a person.
func (u *User) Wait(id string) api.Request {
	u.T.Helper()
	return As[api.Request](u.Do(http.MethodGet, "/v1/requests/"+id, nil, "Prefer", "wait=60"), http.StatusOK)
}

// Request reads a request as it is now.
func (u *User) Request(id string) api.Request {
	u.T.Helper()
	return Get[api.Request](u, "/v1/requests/"+id)
}

// Assignment reads an assignment.
func (u *User) Assignment(id string) api.Assignment {
	u.T.Helper()
	return Get[api.Assignment](u, "/v1/assignments/"+id)
}

// Approve approves a request's plan, and returns whatever the answer is.
func (u *User) Approve(r api.Request) Answer {
	u.T.Helper()
	return u.Do(http.MethodPost, "/v1/requests/"+r.ID+"/approve", api.ApprovalInput{PlanHash: r.Plan.Hash})
}
