// Package examples holds the example files that the programs carry with them.
package examples

import _ "embed"

// Rules is the sandbox's rules file.
//
//go:embed rules.yaml
var Rules []byte
