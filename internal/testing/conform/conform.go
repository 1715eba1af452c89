// Package conform holds a server's answers to the OpenAPI document. It uses
// another validator than the server does, so that a mistake cannot agree with itself.
package conform

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing/iotest"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/openapi3filter"
	"github.com/getkin/kin-openapi/routers"
	"github.com/getkin/kin-openapi/routers/gorillamux"

	"github.com/tenantry/tenantry/api"
)

// Reporter is the part of testing.TB that a transport needs.
type Reporter interface {
	Errorf(format string, args ...any)
}

var loadRouter = sync.OnceValues(func() (routers.Router, error) {
	doc, err := openapi3.NewLoader().LoadFromData(api.Document)
	if err != nil {
		return nil, err
	}
	// For 3.1 the library compiles a schema anew for every answer, which would take most of the tests' time.
	doc.OpenAPI = "3.0.3"
	return gorillamux.NewRouter(doc)
})

// Transport wraps next, or http.DefaultTransport if it is nil, and fails the
// test on any answer whose status, headers or body the document does not allow.
// Answers outside /v1/ pass unchecked. A body is read whole before it is handed on.
func Transport(t Reporter, next http.RoundTripper) http.RoundTripper {
	if next == nil {
		next = http.DefaultTransport
	}
	return transport{t, next}
}

type transport struct {
	t    Reporter
	next http.RoundTripper
}

func (t transport) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := t.next.RoundTrip(request)
	if err != nil || !strings.HasPrefix(request.URL.Path, "/v1/") {
		return response, err
	}
	defer response.Body.Close()
	body, broken := io.ReadAll(response.Body)
	if broken != nil {
		// The client meets the same error, and half a body cannot be judged.
		response.Body = io.NopCloser(io.MultiReader(bytes.NewReader(body), iotest.ErrReader(broken)))
		return response, nil
	}
	response.Body = io.NopCloser(bytes.NewReader(body))
	if err := check(request, response, body); err != nil {
		t.t.Errorf("%s %s: the %d answer breaks the OpenAPI document: %.2000v\n%.2000s", request.Method, request.URL.Path, response.StatusCode, err, body)
	}
	return response, nil
}

func check(request *http.Request, response *http.Response, body []byte) error {
	router, err := loadRouter()
	if err != nil {
		return err
	}
	route, pathParams, err := router.FindRoute(request)
	switch status := response.StatusCode; {
	case err != nil && (status == http.StatusNotFound || status == http.StatusMethodNotAllowed):
		return nil
	case err != nil:
		return err
	case status < http.StatusBadRequest && route.Operation.Responses.Status(status) == nil:
		// The default response stands for refusals only.
		return fmt.Errorf("%s has no such status", route.Operation.OperationID)
	}
	input := &openapi3filter.ResponseValidationInput{
		RequestValidationInput: &openapi3filter.RequestValidationInput{Request: request, PathParams: pathParams, Route: route},
		Status:                 response.StatusCode,
		Header:                 response.Header,
		Options:                &openapi3filter.Options{IncludeResponseStatus: true, MultiError: true},
	}
	return openapi3filter.ValidateResponse(context.Background(), input.SetBodyBytes(body))
}
