package blueprint_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenantry/tenantry/internal/blueprint"
	"github.com/tenantry/tenantry/internal/params/paramstest"
	"github.com/tenantry/tenantry/internal/params/rawjson"
)

func TestParseFaults(t *testing.T) {
	t.Parallel()
	for text, want := range map[string][]string{
		`{`:  {" BlueprintMalformed"},
		`{}`: {"/properties BlueprintMalformed"},
		definition(`"parameters":[{"defaultValue":"x"}]`, ""): {"/properties/parameters BlueprintMalformed"},
		definition("", role("r", `[]`, `"condition":"x","dependsOn":"a",`)): {
			"/artifacts/r/properties/condition BlueprintMalformed", "/artifacts/r/properties/dependsOn BlueprintMalformed",
		},
		definition("", `"t":{"kind":"template","properties":{"template":"text"}}`):                     {"/artifacts/t/properties/template BlueprintMalformed"},
		definition("", template("t", `"x":"`+strings.Repeat("x", blueprint.MaxTemplateSize)+`",`, "")): {"/artifacts/t/properties/template BlueprintTooLarge"},
	} {
		def, faults := blueprint.Parse([]byte(text))
		require.Nil(t, def)
		require.Equal(t, want, summary(faults))
	}
}

func TestValidateExpressions(t *testing.T) {
	t.Parallel()
	for text, want := range map[string]string{
		`[parameters('nmae')]`:                        `did you mean "name"?`,
		`[parameters(parameters('name'))]`:            "written out in quotes",
		`[parameters('name']`:                         "a comma or )",
		`[toLower('A')]`:                              "no function tolower",
		`[if('a', 1, 2)]`:                             "no function if",
		`[concat('a', 1)]`:                            "not a string",
		`[concat('a', parameters('count'))]`:          "count is of type int",
		`[parameters('secret')]`:                      "only be passed whole",
		`[resourceGroup().name]`:                      "only in an artifact that has a resourceGroup",
		`[resourceGroups('G').tags]`:                  "location, name",
		`[resourceGroups('X').name]`:                  `no resource group "X"`,
		`[subscription().name]`:                       "displayName",
		`[artifacts('t').outputs.hots]`:               `did you mean "host"?`,
		`[artifacts('t').outputs.key]`:                "the output key is secure",
		`[artifacts('x').outputs.host]`:               `no artifact "x"`,
		`[artifacts('p').outputs.policyAssignmentId]`: "artifacts/p → artifacts/p",
	} {
		faults := blueprint.Validate(parse(t, definition(
			`"parameters":{"name":{"type":"string"},"count":{"type":"int"},"secret":{"type":"secureString"}},"resourceGroups":{"G":{}}`,
			template("t", `"outputs":{"host":{"type":"string"},"key":{"type":"securestring"}},`, "")+","+policy("p", `"parameters":{"x":{"value":"`+text+`"}},`))))
		require.Len(t, faults, 1, text)
		require.Contains(t, faults[0].Detail, want)
	}
}

func TestValidateReportsAllFaults(t *testing.T) {
	t.Parallel()
	require.Equal(t, []string{
		"/artifacts/..~1k BlueprintInvalid",
		"/artifacts/..~1k/kind BlueprintInvalid",
		"/artifacts/p/properties/dependsOn/0 BlueprintUnknownReference",
		"/artifacts/p/properties/parameters/x BlueprintSecretExposed",
		"/artifacts/p/properties/principalIds BlueprintInvalid",
		"/artifacts/r/properties/principalIds BlueprintInvalidPrincipal",
		"/artifacts/t/properties/parameters/extra ParameterUnknown",
		"/artifacts/t/properties/parameters/fixed ParameterNotAllowed",
		"/artifacts/t/properties/parameters/typed ParameterWrongType",
		"/artifacts/t/properties/parameters/unset ParameterMissing",
		"/properties/parameters/a/defaultValue BlueprintCycle",
		"/properties/parameters/b/type ParameterInvalidDeclaration",
		"/properties/parameters/c/defaultValue ParameterWrongType",
		"/properties/parameters/d/defaultValue BlueprintInvalidExpression",
		"/properties/resourceGroups/G/dependsOn BlueprintCycle",
		"/properties/resourceGroups/H/name BlueprintInvalidResourceGroup",
		"/properties/resourceGroups/H/tags BlueprintInvalidResourceGroup",
	}, summary(blueprint.Validate(parse(t, definition(`
		"parameters":{"a":{"type":"string","defaultValue":"[resourceGroups('G').name]"},"b":{"type":"Integer"},
			"c":{"type":"int","defaultValue":"[concat('1')]"},"d":{"type":"string","defaultValue":"[artifacts('t').outputs]"}},
		"resourceGroups":{"G":{"name":"[parameters('a')]","dependsOn":["t"]},"H":{"name":"a/b","tags":{"n":1}}}`,
		strings.Join([]string{
			`"../k":{"kind":"script"}`,
			role("r", `["<group id>"]`, ""),
			policy("p", `"dependsOn":["nothing"],"principalIds":[],"parameters":{"x":`+paramstest.Reference+`},`),
			template("t", `"parameters":{"unset":{"type":"int"},"typed":{"type":"int"},"fixed":{"type":"int","allowedValues":[1]}},`,
				`"resourceGroup":"G","parameters":{"extra":1,"fixed":2,"typed":"[parameters('a')]"},`),
		}, ","))))))
}

func TestSecretsAreNeverKept(t *testing.T) {
	t.Parallel()
	const secure = `"parameters":{"pw":{"type":"SecureString"}},`
	nested := func(outer, declaration, passed string) string {
		return `"t":{"kind":"template","properties":{"template":{` + outer + `"resources":[{"type":"Microsoft.Resources/deployments","properties":{
			"parameters":{` + passed + `},"template":{"parameters":{"pw":{"type":"securestring"` + declaration + `}},"resources":[]}}}]}}}`
	}
	for name, c := range map[string]struct{ parameters, artifact, required string }{
		"a default": {
			`"s":{"Type":"securestring","DefaultValue":"hunter2","allowedValues":["hunter2"]}`,
			template("t", secure, `"parameters":{"pw":"[parameters('s')]"},`), "s",
		},
		"a default that another holds": {
			`"s":{"type":"secureString","defaultValue":"[parameters('u')]"},"u":{"type":"string","defaultValue":"hunter2"}`,
			template("t", secure, `"parameters":{"pw":"[parameters('s')]"},`), "s u",
		},
		"a plain parameter that feeds a secure one": {
			`"s":{"type":"string","defaultValue":"hunter2"}`, template("t", secure, `"parameters":{"PW":{"value":"[parameters('S')]"}},`), "s",
		},
		"a literal":            {``, template("t", secure, `"parameters":{"pw":{"value":"hunter2"}},`), "t_pw"},
		"a literal in a call":  {``, template("t", secure, `"parameters":{"pw":"[concat('hunter2', '!')]"},`), "t_pw"},
		"a bracketed literal":  {``, template("t", secure, `"parameters":{"pw":"[hunter2]"},`), "t_pw"},
		"a false reference":    {``, template("t", secure, `"parameters":{"pw":{"reference":"hunter2"}},`), "t_pw"},
		"a template's default": {``, template("t", `"parameters":{"pw":{"type":"secureObject","defaultValue":{"k":"hunter2"}}},`, ""), "t_pw"},
		"a nested default":     {``, nested("", `,"defaultValue":"hunter2"`, ""), "t_nested_pw"},
		"a nested literal":     {``, nested("", "", `"pw":{"value":"hunter2"}`), "t_nested_pw"},
		"a variable":           {``, nested(`"variables":{"v":"[variables('w')]","w":"hunter2"},`, "", `"pw":{"value":"[variables('v')]"}`), "t_w"},
		"an outer default": {
			``, nested(`"parameters":{"o":{"type":"string","defaultValue":"hunter2"}},`, "", `"pw":{"value":"[parameters('o')]"}`), "t_o",
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			def := parse(t, definition(`"parameters":{`+c.parameters+`}`, c.artifact))
			require.NotEmpty(t, def.Notes)
			require.NotContains(t, string(rawjson.Encode([]any{def, def.Notes})), "hunter2")
			requireRoundTrip(t, def)

			_, faults := bind(t, def, `{}`, `{}`)
			var missing []string
			for _, fault := range faults {
				missing = append(missing, strings.TrimPrefix(fault.Pointer, "/parameters/"))
			}
			require.Equal(t, strings.Fields(c.required), missing)

			given := func(value string) string {
				return `{"` + missing[0] + `":` + value + strings.Repeat(`,"u":""`, len(missing)-1) + `}`
			}
			_, faults = bind(t, def, given(`"hunter2"`), `{}`)
			require.Equal(t, []string{"/parameters/" + missing[0] + " ParameterReferenceRequired"}, summary(faults))
			nodes, faults := bind(t, def, given(paramstest.Reference), `{}`)
			require.Empty(t, faults)
			require.Len(t, nodes[0].References, 1)
			require.Contains(t, string(nodes[0].WrappedParameters()), `":`+paramstest.Reference)
		})
	}
}

func TestWhatIsNoSecretStays(t *testing.T) {
	t.Parallel()
	text := definition("", template("t", `"parameters":{"a":{"type":"securestring","defaultValue":""},
		"b":{"type":"securestring","defaultValue":"[newGuid()]"},"c":{"type":"securestring"},"d":{"type":"securestring"}},`,
		`"parameters":{"c":{"value":""},"d":`+paramstest.Reference+`},`))
	def := parse(t, text)
	require.Empty(t, def.Notes)
	require.JSONEq(t, text, string(rawjson.Encode(def)))
	nodes, faults := bind(t, def, `{}`, `{}`)
	require.Empty(t, faults)
	require.Equal(t, `{"c":{"value":""},"d":`+paramstest.Reference+`}`, string(nodes[0].WrappedParameters()))
}

func TestDiff(t *testing.T) {
	t.Parallel()
	from := parse(t, definition(`"parameters":{"n":{"type":"int","defaultValue":9007199254740992}}`, policy("old", "")))
	to := parse(t, definition(`"parameters":{"n":{"defaultValue":9007199254740993,"type":"int"}},"resourceGroups":{"G":{}}`, ""))
	changes, err := blueprint.Diff(from, to)
	require.NoError(t, err)
	require.Equal(t, []blueprint.Change{
		{Op: "remove", Pointer: "/artifacts/old", Before: rawjson.Encode(from.Artifacts["old"])},
		{Op: "replace", Pointer: "/properties/parameters/n/defaultValue", Before: []byte("9007199254740992"), After: []byte("9007199254740993")},
		{Op: "add", Pointer: "/properties/resourceGroups/G", After: []byte("{}")},
	}, changes)
	changes, err = blueprint.Diff(to, to)
	require.NoError(t, err)
	require.Empty(t, changes)
}
