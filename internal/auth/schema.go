package auth

import _ "embed"

//go:generate go run ./schemakinds ../../api/rules.schema.json

// An embedded file must lie in the package's own folder.
//go:generate cp ../../api/rules.schema.json rules.schema.json

// RulesSchema is the JSON Schema of the rules file, for editors. ParseRules checks more than it can say.
//
//go:embed rules.schema.json
var RulesSchema []byte
