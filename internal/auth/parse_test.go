package auth

import (
	"bytes"
	"encoding/json"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	contract "github.com/tenantry/tenantry/api"
	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/textfile"
)

func readFile(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(text)
}

func checkSchema(t *testing.T, text string) error {
	t.Helper()
	definition, err := jsonschema.UnmarshalJSON(bytes.NewReader(RulesSchema))
	require.NoError(t, err)
	compiler := jsonschema.NewCompiler()
	require.NoError(t, compiler.AddResource("rules.schema.json", definition))
	document, err := textfile.ReadOne("rules.yaml", strings.NewReader(names.Replace(text)))
	require.NoError(t, err)
	instance, err := jsonschema.UnmarshalJSON(bytes.NewReader(document.JSON))
	require.NoError(t, err)
	return compiler.MustCompile("rules.schema.json").Validate(instance)
}

func TestBadRules(t *testing.T) {
	t.Parallel()
	const callers, tenants, read = "callers: {tenant: $home, objectIds: $admin}", `tenants: "*"`, "read: true"
	lines := func(lines ...string) string { return file(strings.Join(lines, "\n    ")) }
	may := func(field, value string) string { return file(annMay(fields{field: value})) }
	for name, c := range map[string]struct {
		text, want   string
		beyondSchema bool
	}{
		"no rules":              {text: "rules:", want: "/rules: write a list"},
		"a bare list":           {text: "- name: a", want: "write a mapping"},
		"no name":               {text: "rules:\n  - {" + callers + ", " + tenants + ", " + read + "}", want: "/name: this field is required"},
		"one name twice":        {text: strings.Replace(file(annMay(nil), annMay(nil)), "r2", "r1", 1), want: "at line 2", beyondSchema: true},
		"no right":              {text: lines(callers, tenants), want: "gives no right"},
		"an unknown field":      {text: lines(callers, tenants, read, "approve: true"), want: "/approve: there is no such field"},
		"no callers":            {text: lines(tenants, read), want: "/callers: this field is required"},
		"empty callers":         {text: lines("callers: []", tenants, read), want: "/callers: write"},
		"any caller":            {text: lines(`callers: "*"`, tenants, read), want: "/callers: write"},
		"only a tenant":         {text: lines("callers: {tenant: $home}", tenants, read), want: "names nobody"},
		"a role of any tenant":  {text: lines(`callers: {tenant: "*", appRoles: Admin}`, tenants, read), want: "/callers/tenant"},
		"an email":              {text: lines("callers: {tenant: $home, objectIds: a@b.example}", tenants, read), want: "not a GUID"},
		"a GUID of zeros":       {text: lines("callers: {tenant: $home, objectIds: 00000000-0000-0000-0000-000000000000}", tenants, read), want: "names nothing", beyondSchema: true},
		"an empty app role":     {text: lines(`callers: {tenant: $home, appRoles: [""]}`, tenants, read), want: "/appRoles/0"},
		"any group":             {text: lines(`callers: {tenant: $home, groups: "*"}`, tenants, read), want: "/groups"},
		"no tenants":            {text: lines(callers, read), want: "/tenants: this field is required"},
		"null tenants":          {text: lines(callers, "tenants:", read), want: "/tenants: write"},
		"no labels":             {text: lines(callers, "tenants: {labels: {}}", read), want: "one or more labels"},
		"a null label":          {text: lines(callers, "tenants: {labels: {tier: null}}", read), want: "/labels/tier"},
		"yes":                   {text: lines(callers, tenants, "read: yes"), want: "true or false"},
		"a narrowed read":       {text: lines(callers, tenants, "read: {scopes: $rgApp}"), want: "cannot be narrowed"},
		"a limit on the rule":   {text: lines(callers, tenants, read, "scopes: $rgApp"), want: "whole tenants"},
		"managing by label":     {text: lines(callers, "tenants: {labels: {a: b}}", "manageTenants: true"), want: "labels cannot limit", beyondSchema: true},
		"adopt with no limits":  {text: lines(callers, tenants, "adopt: true"), want: "it has none", beyondSchema: true},
		"request: true":         {text: lines(callers, tenants, "request: true"), want: "/request: write a mapping"},
		"no kinds":              {text: may("kinds", ""), want: "/kinds: this field is required"},
		"no scopes":             {text: may("scopes", ""), want: "/scopes: this field is required"},
		"no roles":              {text: may("roles", ""), want: "/roles: this field is required"},
		"no principals":         {text: may("principals", ""), want: "/principals: this field is required"},
		"no policies":           {text: may("kinds", `"*"`), want: "/policies: this field is required"},
		"no maxDuration":        {text: may("maxDuration", ""), want: "/maxDuration: this field is required"},
		"no approval":           {text: may("approval", ""), want: "/approval: this field is required"},
		"an idle limit":         {text: may("policies", "$inheritTag"), want: "limits none", beyondSchema: true},
		"an unknown kind":       {text: may("kinds", "role"), want: "no such kind"},
		"a role's name":         {text: may("roles", "Reader"), want: "not a GUID"},
		"a wildcard among many": {text: may("roles", `[$reader, "*"]`), want: "/roles/1"},
		"a pattern":             {text: may("scopes", "$rgApp*"), want: "no pattern"},
		"a bad scope":           {text: may("scopes", "/subscriptions/prod"), want: "not a GUID", beyondSchema: true},
		"the root":              {text: may("scopes", "/"), want: "every scope"},
		"Go's duration":         {text: may("maxDuration", "8h"), want: "such as PT30M"},
		"a month":               {text: may("maxDuration", "P1M"), want: "without months"},
		"no time":               {text: may("maxDuration", "PT0S"), want: "/maxDuration", beyondSchema: true},
		"an overflow":           {text: may("maxDuration", "P999W99999DT99999H"), want: "/maxDuration", beyondSchema: true},
		"acting for a group":    {text: may("onBehalfOf", "{tenant: $home, groups: $team}"), want: "/onBehalfOf/groups"},
		"no approvers":          {text: may("approval", "{count: 1}"), want: "/by: this field is required"},
		"no count":              {text: may("approval", "{count: 0, by: {tenant: $home, objectIds: $admin}}"), want: "from 1 to 10"},
		"too few approvers":     {text: may("approval", "{count: 2, by: {tenant: $home, objectIds: $admin}}"), want: "more than the 1", beyondSchema: true},
		"approvers who cannot count": {
			text: strings.Replace(may("approval", bobApproves), tenants, "tenants: $contoso", 1), want: "otherTenants", beyondSchema: true,
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			rules, err := ParseRules("rules.yaml", []byte(names.Replace(c.text)))
			require.Nil(t, rules)
			require.ErrorContains(t, err, c.want)
			require.Equal(t, c.beyondSchema, checkSchema(t, c.text) == nil)
		})
	}
}

func TestAllFaultsComeAtOnceWithTheirLines(t *testing.T) {
	t.Parallel()
	_, err := ParseRules("rules.yaml", []byte(names.Replace(`rules:
  - name: a
    callers:
      - tenant: $home
        objectIds:
          - $admin
          - ann
    tenants: []
    read: 1
`)))
	require.EqualError(t, err, `rules.yaml:7: /rules/0/callers/0/objectIds/1: "ann" is not a GUID; write a list of object ids, or "*" alone for all
rules.yaml:8: /rules/0/tenants: write a list of tenant ids, or a mapping with labels, or "*" alone for all
rules.yaml:9: /rules/0/read: write true or false`)

	_, err = ParseRules("rules.yaml", []byte("rules:\n"+strings.Repeat("  - 1\n", 150)))
	require.ErrorContains(t, err, "and 50 more faults")
	_, err = ParseRules("rules.yaml", []byte("rules:\n  - tenants: *\n    read: true\n"))
	require.ErrorContains(t, err, "rules.yaml:2")
}

func TestRulesAsPeopleSaveThem(t *testing.T) {
	t.Parallel()
	clean := readFile(t, sandboxRules)
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	require.NoError(t, err)
	want := parse(t, clean).rules
	for _, text := range []string{
		wide, "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n"), strings.ReplaceAll(clean, "dddddddd", "DDDDDDDD"), strings.ReplaceAll(clean, `"*"`, `['*']`),
		strings.NewReplacer("unlimited", "Unlimited", "none", "' NONE'", "PT8H", "pt8h", "roleAssignment", "RoleAssignment", "count: 1", `count: "1"`).Replace(clean),
	} {
		require.Equal(t, want, parse(t, text).rules)
	}
}

func TestTheExampleInTheDocs(t *testing.T) {
	t.Parallel()
	_, example, _ := strings.Cut(readFile(t, "../../docs/rules.md"), "```yaml\n")
	example, _, _ = strings.Cut(example, "```")
	require.NoError(t, checkSchema(t, example))
	rules := parse(t, example)
	require.Equal(t, 3, rules.Len())

	engineer := inGroups(outsider, uuid.MustParse("aaaaaaaa-6666-4000-8000-000000000001"))
	verdict := rules.Judge(by(engineer, policy(inheritTag), role(contributor, cy, newIdentity)).Request, contoso, now)
	leads := api.Approver{TenantID: outsider.TenantID, GroupID: uuid.MustParse("aaaaaaaa-6666-4000-8000-000000000002")}
	require.Equal(t, Verdict{Required: 2, Missing: 2, Lapse: 72 * time.Hour, Approvers: []api.Approver{leads}}, verdict)
}

func TestTheSchemaFollowsTheParser(t *testing.T) {
	t.Parallel()
	require.Equal(t, readFile(t, "../../api/rules.schema.json"), string(RulesSchema), "run go generate")
	require.NoError(t, checkSchema(t, readFile(t, sandboxRules)))

	type definition struct {
		Properties map[string]json.RawMessage
		Enum       json.RawMessage
		Pattern    string
		Defs       map[string]definition `json:"$defs"`
	}
	var schema definition
	require.NoError(t, json.Unmarshal(RulesSchema, &schema))
	schema.Defs["file"] = schema
	for name, known := range map[string][]string{
		"file": fileFields, "rule": ruleFields, "user": userFields, "caller": callerFields,
		"limits": limitFields, "request": requestFields, "approval": approvalFields,
	} {
		require.ElementsMatch(t, known, slices.Collect(maps.Keys(schema.Defs[name].Properties)), name)
	}
	require.Equal(t, durationForm.String(), schema.Defs["duration"].Pattern)

	var inSchema []api.Kind
	require.NoError(t, json.Unmarshal(schema.Defs["kind"].Enum, &inSchema))
	require.ElementsMatch(t, allKinds, inSchema)
	document, err := textfile.ReadOne("openapi.yaml", bytes.NewReader(contract.Document))
	require.NoError(t, err)
	var openapi struct {
		Components struct {
			Schemas struct{ Kind struct{ Enum []api.Kind } }
		}
	}
	require.NoError(t, json.Unmarshal(document.JSON, &openapi))
	require.ElementsMatch(t, allKinds, openapi.Components.Schemas.Kind.Enum)
}
