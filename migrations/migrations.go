// Package migrations holds the database schema, as goose migrations.
package migrations

import "embed"

// Files are the migrations.
//
//go:embed *.sql
var Files embed.FS

// Version is the number of the last migration. It is also the version of every stored document.
const Version = 8
