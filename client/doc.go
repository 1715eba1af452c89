// Package client is the Go client of Tenantry's API, generated from api/openapi.yaml.
package client

//go:generate go tool -modfile=../tools/go.mod oapi-codegen -config codegen.yaml ../api/openapi.yaml
