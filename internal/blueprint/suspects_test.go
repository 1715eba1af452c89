package blueprint_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenantry/tenantry/internal/blueprint"
	"github.com/tenantry/tenantry/internal/params/rawjson"
)

// G13
func TestNoValueIsKeptForWhatIsEvidentlyASecret(t *testing.T) {
	t.Parallel()
	const plain, withDefault = `{"type":"string"}`, `{"type":"string","defaultValue":"hunter2"}`
	nested := func(outer, name, declaration, value, passed string) string {
		return `"t":{"kind":"template","properties":{` + passed + `"template":{` + outer + `"resources":[{"type":"Microsoft.Resources/deployments","properties":{
			"parameters":{"` + name + `":{"value":"` + value + `"}},"template":{"parameters":{"` + name + `":` + declaration + `},"resources":[]}}}]}}}`
	}
	const secure, passesX = `{"type":"securestring"}`, `"parameters":{"o":"[parameters('x')]"},`
	for name, c := range map[string]struct{ parameters, artifact string }{
		"a password":           {`"adminPassword":` + withDefault, ""},
		"a key":                {`"storage_account_key":` + withDefault, ""},
		"a member":             {`"sql":{"type":"object","defaultValue":{"admin":{"password":"hunter2"}}}`, ""},
		"a default's default":  {`"x":` + withDefault + `,"clientSecret":{"type":"string","defaultValue":"[parameters('x')]"}`, ""},
		"a template's default": {``, template("t", `"parameters":{"adminPassword":`+withDefault+`},`, "")},
		"a template's value":   {``, template("t", `"parameters":{"apiKey":`+plain+`},`, `"parameters":{"apiKey":"hunter2"},`)},
		"a value's member":     {``, template("t", `"parameters":{"sql":{"type":"object"}},`, `"parameters":{"sql":{"password":"hunter2"}},`)},
		"a variable":           {``, template("t", `"variables":{"sqlPassword":"hunter2"},`, "")},
		"what is passed to one": {
			`"x":` + withDefault, nested(`"parameters":{"o":`+plain+`},`, "adminPassword", plain, "[parameters('o')]", passesX),
		},
		"a part of a secure value": {
			`"x":` + withDefault, nested(`"parameters":{"o":`+plain+`},`, "p", secure, "[concat(parameters('o'), '!')]", passesX),
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			def := parse(t, definition(`"parameters":{`+c.parameters+`}`, c.artifact))
			require.NotContains(t, string(rawjson.Encode([]any{def, def.Notes})), "hunter2")
			require.Equal(t, blueprint.CodeSecretDropped, def.Notes[0].Code)
			require.Empty(t, blueprint.Validate(def))
			for _, note := range parse(t, string(rawjson.Encode(def))).Notes {
				require.NotEqual(t, blueprint.CodeSecretDropped, note.Code, note.Detail)
			}
		})
	}

	harmless := definition(`"parameters":{"tagKey":`+withDefault+`,"sshPublicKey":`+withDefault+`,"secretName":`+withDefault+
		`,"usePassword":{"type":"string","defaultValue":"no","allowedValues":["yes","no"]}}`,
		nested(`"parameters":{"o":`+withDefault+`},`, "p", secure, "[concat(parameters('o'), listKeys('a', 'b').key)]", ""))
	require.Empty(t, parse(t, harmless).Notes)
}
