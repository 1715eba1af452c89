// Package api holds the types and the strict server generated from api/openapi.yaml.
package api

//go:generate go tool -modfile=../../tools/go.mod oapi-codegen -config codegen.yaml ../../api/openapi.yaml
