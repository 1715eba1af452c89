package client_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"

	"github.com/google/uuid"

	"github.com/tenantry/tenantry/client"
)

// service stands in for Tenantry, so that the examples run anywhere.
func service() *httptest.Server {
	mux := http.NewServeMux()
	answer := func(pattern string, status int, body string) {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(status)
			_, _ = io.WriteString(w, body)
		})
	}
	answer("POST /v1/requests", http.StatusAccepted, `{"id": "req_1", "status": "Queued"}`)
	answer("GET /v1/requests/req_1", http.StatusOK, `{"id": "req_1", "status": "Succeeded"}`)
	answer("GET /v1/assignments/{id}", http.StatusNotFound, `{"status": 404, "code": "NotFound", "detail": "There is no such assignment."}`)
	mux.HandleFunc("GET /v1/tenants", func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Query().Has("cursor") {
			fmt.Fprint(w, `{"value": [{"displayName": "Fabrikam"}]}`)
			return
		}
		fmt.Fprintf(w, `{"value": [{"displayName": "Contoso"}], "nextLink": "http://%s/v1/tenants?cursor=1"}`, r.Host)
	})
	return httptest.NewServer(mux)
}

func ExampleClient_Wait() {
	server := service()
	defer server.Close()
	ctx := context.Background()

	c, err := client.New(server.URL, client.StaticToken("a token"))
	if err != nil {
		log.Panic(err)
	}
	request, err := client.Decode[client.Request](c.SubmitRequest(ctx, nil, client.RequestInput{ //nolint:bodyclose // Decode closes it.
		TenantID:  uuid.MustParse("dddddddd-0000-4000-8000-000000000000"),
		ExpiresIn: new("PT8H"),
		RoleAssignment: &client.RoleAssignment{
			Scope:         "/subscriptions/dddddddd-1111-4000-8000-000000000001",
			PrincipalID:   uuid.MustParse("dddddddd-3333-4000-8000-000000000001"),
			PrincipalType: client.PrincipalTypeUser,
			RoleName:      new("Reader"),
		},
	}))
	if err != nil {
		log.Panic(err)
	}
	if request, err = c.Wait(ctx, *request.ID); err != nil {
		log.Panic(err)
	}
	fmt.Println(request.Status)
	// Output: Succeeded
}

func ExampleAll() {
	server := service()
	defer server.Close()
	ctx := context.Background()

	c, err := client.New(server.URL, client.StaticToken("a token"))
	if err != nil {
		log.Panic(err)
	}
	first := func() (*http.Response, error) { return c.ListTenants(ctx, nil) }
	for tenant, err := range client.All[client.Tenant](ctx, c, first) {
		if err != nil {
			log.Panic(err)
		}
		fmt.Println(tenant.DisplayName)
	}
	// Output:
	// Contoso
	// Fabrikam
}

func ExampleDecode() {
	server := service()
	defer server.Close()

	c, err := client.New(server.URL, client.StaticToken("a token"))
	if err != nil {
		log.Panic(err)
	}
	_, err = client.Decode[client.Assignment](c.GetAssignment(context.Background(), "asg_1")) //nolint:bodyclose // Decode closes it.
	if problem, ok := errors.AsType[*client.Problem](err); ok {
		fmt.Println(problem.Status, problem.Code)
	}
	// Output: 404 NotFound
}
