package robust

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/tenantry/tenantry/internal/testing/rig"
)

// raw is JSON that is sent as it is spelled.
type raw string

func (r raw) MarshalJSON() ([]byte, error) { return []byte(r), nil }

func nested(open, inner, closing string, depth int) raw {
	return raw(strings.Repeat(open, depth) + inner + strings.Repeat(closing, depth))
}

// None of these is an address, so nothing can be made to call one.
var (
	oddTexts = []string{
		"", " ", "\t\r\n", ".", "..", "/", "//", "%", "%00", "%2F", "a/b", `a\b`, "a?b#c", "*", "_", "'", `"`, "a,b", "<b>", "=1+1", "$1", "%s%n",
		"\x00", "a\x00b", "\x01", "\x7f", "\u0085", "\u2028", "\u202e", "\ufeff", "\ufffd", "\uffff", "\U0010ffff", "İ", "ſ", "K", "ẞ", "e\u0301", "😀", "名前",
		"null", "true", "0", "-1", "1.5", "0%", "101%", "99999999999999999999", "9223372036854775807", "-9223372036854775808", "2147483648",
		"{subscriptionId}", "{tenantId}", "{", "latest", "1.*.*", "00000000-0000-0000-0000-000000000000", "ffffffff-ffff-ffff-ffff-ffffffffffff",
		"[", "[]", "[[", "[parameters('missing')]", "[parameters()]", "[concat()]", "[concat(1, 'a', null())]", "[artifacts('network')]", "[artifacts('x').outputs.y]",
		"[resourceGroups('network').name]", "[subscription().id]", "[resourceGroup()]", "[parameters('locations')[9]]", "[parameters('locations')[-1]]",
		"[div(1, 0)]", "[substring('abc', 2, 9)]", "[padLeft('a', 2147483647)]", `[json('"\u0000"')]`, "[base64ToString('AP8=')]", "[range(0, 2147483647)]",
		"[" + strings.Repeat("concat(", 70) + "'a'" + strings.Repeat(")", 70) + "]",
	}
	oddTimes = []string{
		"0000-01-01T00:00:00Z", "0001-01-01T00:00:00Z", "1970-01-01T00:00:00Z", "1970-01-01T00:00:00+14:00", "2262-04-12T00:00:00Z", "2400-01-01T00:00:00.999999999Z",
		"9999-12-31T23:59:59Z", "9999-12-31T23:59:59.999999999Z", "9999-12-31T23:59:59-14:00", "2030-02-30T00:00:00Z", "2030-06-30T23:59:60Z", "2030-01-01", "2030-01-01 10:00:00+24:00",
	}
	oddDurations = []string{"PT0S", "PT0.000000001S", "PT1S", "-PT1H", "P", "PT", "P1Y", "P292Y", "P106751D", "P106752D", "P9999999999W", "PT1e9H", "PT9223372036S", "pt1h"}
	oddNumbers   = []any{0, -1, 1, 1 << 31, 1<<63 - 1, -1 << 63, raw("18446744073709551616"), raw("-0"), 0.5, raw("1.0"), raw("1e2"), raw("1e308"), raw("1e400"), raw("1e-400"), raw("1e999999")}
	oddValues    = []any{
		nil, true, false, raw(`[]`), raw(`{}`), raw(`[null]`), raw(`[[]]`), raw(`[{}]`), raw(`{"":null}`), raw(`"\ud800"`), raw(`"\udc00\ud800"`), raw(`{"\u0000":1}`), raw(`{"a":1,"a":2}`), raw(`{"a":1,"A":2}`),
		raw(`{"value":null}`), raw(`{"value":{"value":1}}`), raw(`{"reference":null}`), raw(`{"reference":{"keyVault":{"id":7},"secretName":[]}}`), raw(`{"type":7}`),
		raw(`{"type":"int","defaultValue":1e400,"allowedValues":[null,{},1e-400]}`), raw(`{"type":"object","schema":{"$ref":"#"},"defaultValue":{}}`), raw(`{"type":"secureString","defaultValue":"x"}`),
		raw(`{"if":null,"then":{"effect":{},"details":{"roleDefinitionIds":[null,7]}}}`), raw(`{"tenantry":{"installation":7}}`), raw(`{"kind":"template","properties":{"template":null}}`),
		nested("[", "", "]", 1000), nested(`{"not":`, "{}", "}", 1000), nested("[", "", "]", 1200),
	}
	// oddParameters are what only a URL or a header can hold.
	oddParameters = []string{"\xff", "a\xc3", "\xed\xa0\x80", "AAAA", "_-_-", "e30", strings.Repeat("9", 200), strings.Repeat("A", 256)}
	// oddPreferences hold no call up.
	oddPreferences = []string{"wait=0", "wait=-1", "wait=", "wait=1e9", `respond-async; wait="`, ",,;;==", "\xff"}
)

// sandboxValues are real things, by the name of the field or parameter that takes them.
func sandboxValues() map[string][]string {
	known := map[string][]string{
		"roleDefinitionId":   {rig.Reader, rig.Contributor, rig.Owner, rig.UserAccessAdministrator},
		"policyDefinitionId": {rig.InheritTag, rig.AllowedLocations},
		"name":               {blueprintName, "baseline", "tickets"},
		"version":            {"1.0", "2.0"},
		"principalId":        {rig.Tenantry.String()},
		"scope":              {"/", "/providers/Microsoft.Management/managementGroups/" + rig.Tailspin.ID().String()},
		"Accept":             {"text/csv", "application/json", "*/*;q=x"},
	}
	for _, tenant := range []rig.Tenant{rig.Home, rig.Contoso, rig.Fabrikam, rig.Tailspin, rig.Woodgrove} {
		known["tenantId"] = append(known["tenantId"], tenant.ID().String())
		known["principalId"] = append(known["principalId"], tenant.User(1).String(), tenant.User(2).String())
		known["scope"] = append(known["scope"], tenant.Subscription(1), tenant.Group("rg-app"), tenant.Vault())
		known["subscriptionId"] = append(known["subscriptionId"], strings.TrimPrefix(tenant.Subscription(1), "/subscriptions/"))
	}
	for alias, name := range map[string]string{
		"tenantIds": "tenantId", "managedByTenantId": "tenantId", "subscriptionIds": "subscriptionId", "notScopes": "scope", "from": "version",
		"roles": "roleDefinitionId", "delegatedRoleDefinitionIds": "roleDefinitionId", "objectId": "principalId", "requestedBy": "principalId",
	} {
		known[alias] = known[name]
	}
	return known
}

// clone returns a value as fresh maps and lists.
func clone(value any) (fresh any) {
	text, err := json.Marshal(value)
	if err == nil {
		err = json.Unmarshal(text, &fresh)
	}
	if err != nil {
		panic(fmt.Sprintf("%v is not JSON: %v", value, err))
	}
	return fresh
}
