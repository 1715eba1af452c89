// Package client is the Go client of Tenantry's API.
//
// The operations and their types are generated from api/openapi.yaml. [New]
// makes a client that signs in and retries safely, [Decode] turns an answer
// into its value or a [*Problem], [Client.Wait] waits for a request, and [All]
// pages through a list.
package client

//go:generate go tool -modfile=../tools/go.mod oapi-codegen -config codegen.yaml ../api/openapi.yaml
