package params_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenantry/tenantry/internal/params"
	"github.com/tenantry/tenantry/internal/params/paramstest"
)

type parser func(json.RawMessage) (*params.Declarations, error)

var policy, blueprint parser = params.Parse, params.ParseBlueprint

func (parse parser) must(t *testing.T, text string) *params.Declarations {
	t.Helper()
	d, err := parse([]byte(text))
	require.NoError(t, err)
	return d
}

func object(t *testing.T, text string) map[string]json.RawMessage {
	t.Helper()
	var members map[string]json.RawMessage
	require.NoError(t, json.Unmarshal([]byte(text), &members))
	return members
}

func summary(faults []params.Fault) (lines []string) {
	for _, f := range faults {
		lines = append(lines, f.Name+f.Field+" "+f.Code)
	}
	return lines
}

func TestCheckOneValue(t *testing.T) {
	t.Parallel()
	const schema = `"type":"Object","schema":{"properties":{"n":{"$ref":"#/$defs/n"}},"$defs":{"n":{"type":"integer","minimum":1}}}`
	for _, c := range []struct {
		parse                            parser
		declaration, value, code, detail string
	}{
		{policy, `"type":"boolean"`, `true`, "", ""},
		{policy, `"type":"boolean"`, `"true"`, params.CodeWrongType, "of type Boolean, but the value is of type String"},
		{policy, `"type":"Array"`, `"a"`, params.CodeWrongType, `{"value": ["a", "b"]}`},
		{policy, `"type":"Array"`, `{"value":["a"],"type":"Array"}`, params.CodeWrongType, "of type Object"},
		{policy, `"type":"String"`, `{"value":null}`, params.CodeWrongType, "null"},
		{policy, `"type":"Integer"`, `1.5`, params.CodeWrongType, "fraction"},
		{policy, `"type":"Integer"`, `123456789012345678901234567890`, "", ""},
		{policy, `"type":"Float"`, `1`, "", ""},
		{policy, `"type":"DateTime"`, `"2027-01-31T10:00:00.0000000+01:00"`, "", ""},
		{policy, `"type":"DateTime"`, `"2027-01-31"`, "", ""},
		{policy, `"type":"DateTime"`, `"01/02/2027"`, params.CodeWrongType, "ISO 8601"},
		{policy, `"type":"String","allowedValues":[]`, `"x"`, "", ""},
		{policy, `"type":"String","allowedValues":["Deny"]`, `"\u0044eny"`, "", ""},
		{policy, `"type":"String","allowedValues":["Audit","Deny"]`, `"deny"`, params.CodeNotAllowed, `write "Deny"`},
		{policy, `"type":"Array","allowedValues":["a","b"]`, `[]`, "", ""},
		{policy, `"type":"Array","allowedValues":["a","b"]`, `["b","c"]`, params.CodeNotAllowed, `allow "c"; the allowed values are "a", "b"`},
		{policy, `"type":"Integer","allowedValues":[9007199254740993]`, `9007199254740992`, params.CodeNotAllowed, ""},
		{policy, `"type":"Integer","allowedValues":[1,2,3,4,5,6,7,8,9,10,11,12,13,14]`, `0`, params.CodeNotAllowed, "12 and 2 more"},
		{policy, schema, `{"n":2}`, "", ""},
		{policy, schema, `{"n":"2"}`, params.CodeSchemaMismatch, "at '/n'"},
		{policy, schema, `{"n":1e999999999}`, params.CodeSchemaMismatch, "digits"},
		{policy, schema, `{"n":0e999999999}`, params.CodeSchemaMismatch, "minimum"},
		{policy, `"type":"Object"`, paramstest.Reference, "", ""},
		{blueprint, `"type":"object"`, paramstest.Reference, params.CodeWrongType, "only a secure type"},
		{blueprint, `"type":"object"`, `{"value":{"reference":1}}`, "", ""},
		{blueprint, `"type":"bool"`, `"true"`, params.CodeWrongType, "of type bool, but the value is of type string"},
		{blueprint, `"type":"int","minValue":1,"maxValue":9`, `99999999999999999999`, params.CodeOutOfRange, "at most 9"},
		{blueprint, `"type":"string","maxLength":2`, `"éé"`, "", ""},
		{blueprint, `"type":"array","minLength":1`, `[]`, params.CodeOutOfRange, "at least 1"},
		{blueprint, `"type":"securestring"`, paramstest.Reference, "", ""},
		{blueprint, `"type":"secureString"`, `"hunter2"`, params.CodeReferenceRequired, "keyVault"},
		{blueprint, `"type":"secureObject"`, `{"reference":{"hunter2":1}}`, params.CodeReferenceRequired, "keyVault"},
		{blueprint, `"type":"secureString"`, strings.Replace(paramstest.Reference, "rg-app", "..", 1), params.CodeReferenceRequired, "keyVault.id"},
		{blueprint, `"type":"secureString"`, strings.Replace(paramstest.Reference, "sample", "hunter2!", 1), params.CodeReferenceRequired, "secretName"},
	} {
		t.Run(c.declaration+" "+c.value, func(t *testing.T) {
			t.Parallel()
			values, faults := c.parse.must(t, `{"p":{`+c.declaration+`}}`).Check(object(t, `{"P":`+c.value+`}`))
			if c.code == "" {
				require.Empty(t, faults)
				require.Equal(t, params.Values{"p": params.Unwrap([]byte(c.value))}, values)
				return
			}
			require.Empty(t, values)
			require.Equal(t, []string{"P " + c.code}, summary(faults))
			require.Contains(t, faults[0].Detail, c.detail)
			require.NotContains(t, faults[0].Detail, "hunter2")
		})
	}
}

func TestCheckNames(t *testing.T) {
	t.Parallel()
	d := policy.must(t, `{"tagName":{"type":"String"},"n":{"type":"Integer","defaultValue":3},"o":{"type":"Object","defaultValue":[]}}`)

	_, faults := d.Check(object(t, `{"tagNmae":"x","N":1,"n":2}`))
	require.Equal(t, []string{"n ParameterDuplicate", "tagName ParameterMissing", "tagNmae ParameterUnknown"}, summary(faults))
	require.Contains(t, faults[2].Detail, `did you mean "tagName"?`)

	values, faults := d.Check(object(t, `{"TAGNAME":{"value":"<a>"},"o":{"value":{"value":9007199254740993}}}`))
	require.Empty(t, faults)
	require.Equal(t, `{"o":{"value":{"value":9007199254740993}},"tagName":{"value":"<a>"}}`, string(values.Wrapped()))
	again, _ := d.Check(object(t, string(values.Wrapped())))
	require.Equal(t, values, again)
	n, ok := d.Effective(values, "N")
	require.True(t, ok)
	require.Equal(t, "3", string(n))
}

func TestParse(t *testing.T) {
	t.Parallel()
	for _, empty := range []string{"", "null", "{}"} {
		require.Empty(t, policy.must(t, empty).All())
	}
	for text, want := range map[string]string{
		`[]`:                          "must be an object",
		`{"a":"String"}`:              `"a": it must be an object`,
		`{"a":{"allowedValues":"x"}}`: "allowedValues cannot be a JSON string",
		`{"a":{},"A":{}}`:             "differ only in case",
	} {
		_, err := params.Parse([]byte(text))
		require.ErrorContains(t, err, want)
	}
}

func TestEqual(t *testing.T) {
	t.Parallel()
	for pair, want := range map[[2]string]bool{
		{`{"a":1.0,"b":[1e2]}`, ` {"b":[100], "a":1}`}: true,
		{`-0.0`, `0`}:                            true,
		{`0.010`, `1E-2`}:                        true,
		{`"é<"`, `"\u00e9\u003c"`}:               true,
		{`"<"`, `"\u003c"`}:                      true,
		{`1e999999999`, `10e999999998`}:          true,
		{`9007199254740993`, `9007199254740992`}: false,
		{`-1`, `1`}:                              false,
		{`[1,2]`, `[2,1]`}:                       false,
		{`["1e0"]`, `[1]`}:                       false,
		{`{"a":null}`, `{}`}:                     false,
		{``, `null`}:                             false,
	} {
		require.Equal(t, want, params.Equal([]byte(pair[0]), []byte(pair[1])), pair)
	}
}

func TestValidate(t *testing.T) {
	t.Parallel()
	require.Equal(t, []string{
		"a/type ParameterInvalidDeclaration", "b/allowedValues/1 ParameterWrongType", "b/defaultValue ParameterNotAllowed",
		"c/schema ParameterInvalidDeclaration", "d/schema ParameterInvalidDeclaration",
	}, summary(policy.must(t, `{"a":{"type":"int"},"b":{"type":"String","allowedValues":["x",1],"defaultValue":"y"},
		"c":{"type":"String","schema":{}},"d":{"type":"Object","schema":{"type":"thing"}},
		"e":{"type":"Object","schema":{"pattern":"(?!x)"}},"f":{"type":"String","defaultValue":"[text]"}}`).Validate()))

	require.Equal(t, []string{
		"a/defaultValue ParameterInvalidExpression", "c/defaultValue ParameterReferenceRequired", "d/minValue ParameterInvalidDeclaration",
	}, summary(blueprint.must(t, `{"a":{"type":"string","defaultValue":"[text]"},"b":{"type":"int","defaultValue":"[parameters('d')]"},
		"c":{"type":"secureString","defaultValue":"x"},"d":{"type":"int","minValue":2,"maxValue":1},
		"e":{"type":"string","allowedValues":["[x]"],"defaultValue":"[[x]"}}`).Validate()))
}

func TestSchemaLoadsNothing(t *testing.T) {
	t.Parallel()
	file := filepath.Join(t.TempDir(), "schema.json")
	require.NoError(t, os.WriteFile(file, []byte(`{"$schema":"https://json-schema.org/draft/2019-09/schema","required":["x"]}`), 0o600))
	for _, keyword := range []string{"$ref", "$schema"} {
		d := policy.must(t, fmt.Sprintf(`{"p":{"type":"Object","schema":{%q:%q}}}`, keyword, "file://"+filepath.ToSlash(file)))
		require.Equal(t, []string{"p/schema ParameterInvalidDeclaration"}, summary(d.Validate()))
		_, faults := d.Check(object(t, `{"p":{}}`))
		require.Empty(t, faults)
	}
}

func TestExponentialSchemaIsLeftToAzure(t *testing.T) {
	t.Parallel()
	defs := `"d60":{"required":["x"]}`
	for i := range 60 {
		defs += fmt.Sprintf(`,"d%d":{"allOf":[{"$ref":"#/$defs/d%d"},{"$ref":"#/$defs/d%[2]d"}]}`, i, i+1)
	}
	_, faults := policy.must(t, `{"p":{"type":"Object","schema":{"$ref":"#/$defs/d0","$defs":{`+defs+`}}}}`).Check(object(t, `{"p":{}}`))
	require.Empty(t, faults)
}

func TestMember(t *testing.T) {
	t.Parallel()
	initiative := policy.must(t, `{"mode":{"type":"String","defaultValue":"Bad"},"on":{"type":"Array","defaultValue":["x"]}}`)
	member := policy.must(t, `{"effect":{"type":"String","allowedValues":["Audit"]},"other":{"type":"String","defaultValue":"d"}}`)
	passed := object(t, `{"Effect":{"value":"[if(contains(parameters('on'),'x'),parameters('MODE'),'Off')]"},
		"other":{"value":"[toLower('A')]"},"gone":{"value":1}}`)
	for given, want := range map[string]struct {
		effect string
		faults []string
	}{
		`{}`:                      {`"Bad"`, nil},
		`{"mode":"Audit"}`:        {`"Audit"`, nil},
		`{"mode":"Deny"}`:         {`"Deny"`, []string{"mode ParameterNotAllowed"}},
		`{"mode":"Deny","on":[]}`: {`"Off"`, nil},
	} {
		resolved, faults := params.CheckMember(initiative, object(t, given), passed, member)
		require.Equal(t, want.faults, summary(faults), given)
		require.Equal(t, params.Values{"effect": []byte(want.effect), "other": nil}, resolved)
		_, known := member.Effective(resolved, "other")
		require.False(t, known, "an unknown value is not the default")
	}

	require.Equal(t, []string{"Effect ParameterNotAllowed", "gone ParameterUnknown"},
		summary(params.CompileMember(passed, member).Validate(initiative)))
	require.Equal(t, []string{"other ParameterUnknown", "effect ParameterMissing"},
		summary(params.CompileMember(object(t, `{"other":{"value":"[parameters('nope')]"}}`), member).Validate(initiative)))
}

func TestJSONSchema(t *testing.T) {
	t.Parallel()
	d := blueprint.must(t, `{"n":{"type":"int","minValue":1,"defaultValue":2,"metadata":{"displayName":"Count"}},
		"a":{"type":"array","allowedValues":["x"],"defaultValue":"[parameters('b')]"},
		"s":{"type":"secureString","defaultValue":"hunter2"},"r":{"type":"string"}}`)
	require.NotContains(t, string(d.JSONSchema()), "hunter2")
	require.Contains(t, string(d.JSONSchema()), `"n":{"default":2,"minimum":1,"title":"Count","type":"integer"}`)
	form := compileForm(t, d)
	for _, values := range []string{
		`{"r":""}`, `{}`, `{"r":"","n":0}`, `{"r":"","a":["x"]}`, `{"r":"","a":["y"]}`, `{"r":"","z":1}`,
		`{"r":"","s":"x"}`, `{"r":"","s":` + paramstest.Reference + `}`,
	} {
		_, faults := d.Check(object(t, values))
		require.Equal(t, len(faults) == 0, form.Validate(decode(t, []byte(values))) == nil, values)
	}
}
