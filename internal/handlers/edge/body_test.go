package edge

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/governance"
)

const (
	tenant = "bbbbbbbb-0000-4000-8000-000000000000"
	grant  = `{"tenantId":"` + tenant + `","reason":"Zoë","expiresAt":"2027-03-01T17:00:00Z","roleAssignment":{"scope":"/subscriptions/` + tenant +
		`","principalId":"` + tenant + `","principalType":"User","roleName":"Reader"}}`
)

// with returns a request with more members.
func with(members string) string { return `{"tenantId":"` + tenant + `",` + members + `}` }

// withRule returns a request with a free-form value at /policyAssignment/metadata/x.
func withRule(value string) string {
	return with(`"policyAssignment":{"scope":"/","metadata":{"x":` + value + `}}`)
}

func decode(t *testing.T, body string) (input api.RequestInput) {
	t.Helper()
	require.NoError(t, DecodeBody("RequestInput", []byte(body), &input))
	return input
}

func refusal(t *testing.T, schemaName, body string) *governance.Problem {
	t.Helper()
	problem := governance.AsProblem(DecodeBody(schemaName, []byte(body), new(any)))
	require.NotNil(t, problem)
	return problem
}

func utf16Grant(t *testing.T, order unicode.Endianness) string {
	t.Helper()
	encoded, err := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(grant)
	require.NoError(t, err)
	return encoded
}

func TestSpellingsGiveTheCleanResult(t *testing.T) {
	t.Parallel()
	swap := func(old, spelling string) string { return strings.Replace(grant, old, spelling, 1) }
	const at = "2027-03-01T17:00:00Z"
	for name, body := range map[string]string{
		"byte order mark":   "\ufeff" + grant,
		"UTF-16LE":          utf16Grant(t, unicode.LittleEndian),
		"UTF-16BE":          utf16Grant(t, unicode.BigEndian),
		"line ends":         strings.ReplaceAll(grant, ",", " ,\r\n\t") + "\r\n",
		"escaped name":      swap(`"reason"`, `"\u0072eason"`),
		"enum":              swap(`"User"`, `" uSER\t"`),
		"GUID":              swap(tenant, " "+strings.ToUpper(tenant)+"\u00a0"),
		"GUID in braces":    swap(tenant, "{"+tenant+"}"),
		"scope":             swap(`"/sub`, `" /sub`),
		"time with a space": swap(at, " 2027-03-01 17:00:00z "),
		"time in minutes":   swap(at, "2027-03-01t17:00Z"),
		"time in a zone":    swap(at, "2027-03-01 18:00:00.000 +0100"),
		"nulls first":       swap(`{`, `{ "adopt" : null , "removal":null , `),
		"null between":      swap(`"reason"`, `"adopt":null,"reason"`),
		"null last":         swap(`}}`, `,"condition":null},"adopt":null}`),
		"a key twice":       swap(`{`, `{"reason": "Zo\u00eb",`),
	} {
		require.Equal(t, decode(t, grant), decode(t, body), name)
	}
}

func TestFreeFormValuesAndTextAreUntouched(t *testing.T) {
	t.Parallel()
	const value = `{ "b": [9007199254740993, 1.10, 1E2, null], "a": " <User> \u00e9", "principalType": "user", "n": null }`
	input := decode(t, with(`"reason":" as typed ","onDrift":"REPAIR","policyAssignment":{"scope":"/","name":null,"metadata":`+value+
		`,"parameters":{"p":`+value+`,"none":null}}`))
	require.EqualValues(t, "repair", input.OnDrift)
	require.Equal(t, " as typed ", input.Reason)
	require.Equal(t, value, string(input.PolicyAssignment.Metadata))
	require.Equal(t, value, string(input.PolicyAssignment.Parameters["p"]))
	require.Equal(t, "null", string(input.PolicyAssignment.Parameters["none"]))
	require.Nil(t, decode(t, with(`"policyAssignment":{"metadata":null,"scope":"/"}`)).PolicyAssignment.Metadata)
}

func TestFaultsNameThePlaceAndTheWayOut(t *testing.T) {
	t.Parallel()
	const x = "/policyAssignment/metadata/x"
	long := strings.Repeat("é", 5000)
	for name, c := range map[string]struct{ body, pointer, code, says string }{
		"empty":            {" \n", "", "MissingBody", "empty"},
		"not an object":    {`[]`, "", "InvalidType", "must be an object, not a list"},
		"null":             {`null`, "", "InvalidType", "not null"},
		"cut short":        {`{"reason":"a`, "", "InvalidJson", "ends at line 1"},
		"trailing comma":   {"{\n\"reason\":\"a\",}", "", "InvalidJson", "line 2"},
		"trailing data":    {grant + "\n{}", "", "InvalidJson", "line 2, column 1"},
		"Latin-1":          {with("\"reason\":\"Zo\xeb\""), "/reason", "InvalidEncoding", "UTF-8"},
		"bare UTF-16":      {utf16Grant(t, unicode.LittleEndian)[2:], "", "InvalidEncoding", "byte order mark"},
		"broken UTF-16":    {strings.Replace(utf16Grant(t, unicode.LittleEndian), "\xeb\x00", "\x00\xd8", 1), "", "InvalidEncoding", "UTF-8"},
		"lone surrogate":   {withRule(`"\ud800 and more"`), x, "InvalidJson", "surrogate"},
		"NUL":              {withRule(`["a\u0000"]`), x + "/0", "InvalidCharacter", `\u0000`},
		"NUL in a key":     {withRule(`{"a\u0000":1}`), x + "/a", "InvalidCharacter", `\u0000`},
		"two values":       {with(`"adopt":true,"adopt":null`), "/adopt", "DuplicateKey", "Keep one"},
		"two free values":  {withRule(`[0,{"a/b":1,"c":2,"a/b":3}]`), x + "/1/a~1b", "DuplicateKey", "Keep one"},
		"exponent":         {withRule(`1e999999999999999999999`), x, "InvalidNumber", "exponent"},
		"digits":           {withRule(strings.Repeat("9", 401)), x, "InvalidNumber", "400"},
		"letter case":      {with(`"TenantId":"x"`), "/TenantId", "UnknownField", `nearest name is "tenantId"`},
		"typo":             {with(`"roleAsignment":null`), "/roleAsignment", "UnknownField", `nearest name is "roleAssignment"`},
		"nothing near":     {with(`"zzz":1`), "/zzz", "UnknownField", "adopt, "},
		"ARM's shape":      {with(`"removal":{"properties":{}}`), "/removal/properties", "UnknownField", "flattened"},
		"long name":        {with(`"` + long + `":1`), "/" + long[:maxEcho] + "…", "UnknownField", "no field"},
		"long key":         {with(`"policyAssignment":{"scope":"/","parameters":{"` + long + `":1}}`), "/policyAssignment/parameters/" + long[:maxEcho] + "…", "TooLong", "4096"},
		"required as null": {`{"tenantId":null}`, "/tenantId", "MissingField", `"tenantId" is required`},
		"enum":             {with(`"onDrift":"` + long + `"`), "/onDrift", "InvalidValue", "report, repair"},
		"GUID":             {`{"tenantId":"contoso"}`, "/tenantId", "InvalidFormat", "must be a GUID"},
		"zero GUID":        {with(`"onBehalfOf":{"objectId":"` + tenant + `","tenantId":"` + zeroGUID + `"}`), "/onBehalfOf/tenantId", "InvalidFormat", "all-zero"},
		"no offset":        {with(`"expiresAt":"2027-03-01T17:00:00"`), "/expiresAt", "InvalidFormat", "ambiguous"},
		"only a date":      {with(`"expiresAt":"2027-03-01"`), "/expiresAt", "InvalidFormat", "ambiguous"},
		"no such day":      {with(`"expiresAt":"2027-02-30T17:00:00Z"`), "/expiresAt", "InvalidFormat", "RFC 3339"},
		"zero time":        {with(`"expiresAt":"0001-01-01T00:00:00Z"`), "/expiresAt", "InvalidFormat", "1970"},
		"blank duration":   {with(`"expiresIn":" "`), "/expiresIn", "TooShort", "must not be empty"},
		"too long":         {with(`"reason":"` + long + `"`), "/reason", "TooLong", "at most 2048"},
		"free-form type":   {with(`"policyAssignment":{"scope":"/","metadata":"{}"}`), "/policyAssignment/metadata", "InvalidType", "must be an object"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			problem := refusal(t, "RequestInput", c.body)
			fault := problem.Faults[0]
			require.Equal(t, governance.Malformed, problem.Class)
			require.Equal(t, c.code, fault.Code, fault.Detail)
			require.Equal(t, c.pointer, fault.Pointer)
			require.Contains(t, fault.Detail, c.says)
			require.Less(t, len(fault.Detail), 500)
		})
	}
}

func TestAllFaultsAtOnceInOrder(t *testing.T) {
	t.Parallel()
	body := `{"requests":[` + grant + `,` + grant + `,{"adopt":1},` + strings.Repeat(grant+",", 7) + with(`"reasn":"","onDrift":"x"`) + `]}`
	var pointers []string
	for _, fault := range refusal(t, "Batch", body).Faults {
		pointers = append(pointers, fault.Pointer)
	}
	require.Equal(t, []string{"/requests/10/reasn", "/requests/2/adopt", "/requests/2/tenantId", "/requests/10/onDrift"}, pointers)
	require.Equal(t, governance.Faults{{Pointer: "/", Code: "TooShort", Detail: `The key "" must not be empty.`}}, refusal(t, "Labels", `{"":"a"}`).Faults)
}

func TestAnOpenObjectStillRefusesAnotherLetterCase(t *testing.T) {
	t.Parallel()
	require.NoError(t, DecodeBody("Actor", []byte(`{"other":1}`), new(api.Actor)))
	require.Equal(t, "UnknownField", refusal(t, "Actor", `{"Name":1}`).Code())
}

func TestIntegers(t *testing.T) {
	t.Parallel()
	const problem = `{"type":"","title":"","code":"","detail":"","errors":[],"status":%s}`
	var got api.Problem
	require.NoError(t, DecodeBody("Problem", fmt.Appendf(nil, problem, "4.0e2"), &got))
	require.Equal(t, 400, got.Status)
	for _, number := range []string{"1.5", "1e30"} {
		require.NotNil(t, governance.AsProblem(DecodeBody("Problem", fmt.Appendf(nil, problem, number), &got)), number)
	}
}

func TestLimits(t *testing.T) {
	t.Parallel()
	decode(t, withRule(strings.Repeat(`{"allOf":[`, 512)+`{"field":"type","in":["a"]}`+strings.Repeat(`]}`, 512)))
	deep := refusal(t, "RequestInput", withRule(strings.Repeat("[", 1_000_000)))
	require.Equal(t, "TooDeep", deep.Code())
	require.Less(t, len(deep.Faults[0].Pointer), 200)
	for schemaName, body := range map[string]string{
		"Batch":        `{"requests":[` + strings.Repeat("0,", maxCheckedValues) + `0]}`,
		"RequestInput": withRule("[" + strings.Repeat(`"",`, maxValues) + "0]"),
	} {
		problem := refusal(t, schemaName, body)
		require.Equal(t, governance.TooLarge, problem.Class)
		require.Equal(t, "TooManyValues", problem.Code())
	}
}

// Whatever is accepted is JSON that the generated type takes, and is already
// normal. Whatever is refused is refused in text that Postgres can store.
func FuzzRead(f *testing.F) {
	for _, seed := range []string{grant, withRule(`{"a":[1e3,"\u00e9"],"a":[1e3,"é"]}`), `{"adopt":null,"onDrift":" Repair","tenantId":"{` + tenant + `}"}`} {
		f.Add([]byte(seed))
	}
	doc, err := loadDocument()
	require.NoError(f, err)
	s := doc.schemas["RequestInput"]
	f.Fuzz(func(t *testing.T, body []byte) {
		normal, problem := s.read(body)
		if problem != nil {
			for _, fault := range problem.Faults {
				require.True(t, utf8.ValidString(fault.Pointer+fault.Detail))
				require.NotContains(t, fault.Pointer+fault.Detail, "\x00")
			}
			return
		}
		require.NoError(t, json.Unmarshal(normal, new(api.RequestInput)))
		again, problem := s.read(normal)
		require.Nil(t, problem)
		require.Equal(t, string(normal), string(again))
	})
}

func BenchmarkRead(b *testing.B) {
	doc, err := loadDocument()
	require.NoError(b, err)
	for name, body := range map[string]string{"RequestInput": grant, "Batch": `{"requests":[` + strings.Repeat(grant+",", 999) + grant + `]}`} {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for text := []byte(body); b.Loop(); {
				if _, problem := doc.schemas[name].read(text); problem != nil {
					b.Fatal(problem)
				}
			}
		})
	}
}
