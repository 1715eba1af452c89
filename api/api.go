// Package api holds the OpenAPI document from which the server's types and
// the Go client are generated.
package api

import _ "embed"

// Document is openapi.yaml.
//
//go:embed openapi.yaml
var Document []byte
