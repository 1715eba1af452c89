package azuresim

import (
	"encoding/json"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestEveryRouteAnswersBadInput(t *testing.T) {
	t.Parallel()
	s := start(t, Options{BucketScale: 100})
	home := s.as("home")
	for pattern := range routes {
		method, armType, _ := strings.Cut(pattern, " ")
		segments := strings.Split(strings.TrimSuffix(armType, "/{}"), "/")
		tail := "/providers/" + segments[0] + "/" + strings.Join(segments[1:], "/"+someone+"/")
		if strings.HasSuffix(pattern, "/{}") {
			tail += "/" + someone
		}
		for _, scope := range []string{"", platform, "/providers/Microsoft.Capacity", homeSub, homeSub + rgApp, contosoSub + vault, "/tenants/x" + rgApp} {
			for _, body := range []string{`null`, `[]`, `{"properties": null}`, `{"location": 1, "properties": {"parameters": {"a": null}}}`} {
				got := home.do(strings.ToUpper(method), scope+tail, json.RawMessage(body))
				require.Less(t, got.status, 500, "%s %s", method, scope+tail)
				if method == "put" {
					require.NotEmpty(t, got.text("error", "code"), "%s %s", scope+tail, body)
				}
			}
		}
	}
}

func TestGatewayRefusals(t *testing.T) {
	t.Parallel()
	s := start(t, Options{})
	home, group := s.as("home"), obj{"location": "westeurope"}
	home.get(homeSub+"?api-version=").fails(400, "MissingApiVersionParameter")
	home.get(homeSub+"?api-version=latest").fails(400, "InvalidApiVersionParameter")
	home.get("/subscriptions/mine").fails(400, "InvalidSubscriptionId")
	home.put(homeSub+rgApp+rgApp, group).fails(404, "InvalidResourceType")
	home.put(homeSub+rgApp, obj{"location": "eastus"}).fails(409, "InvalidResourceGroupLocation")
	home.do(http.MethodPatch, homeSub+rgApp, group).fails(405, "NotSimulated")
	home.put(homeSub+rgApp, strings.Repeat("x", largestRequest)).fails(413, "RequestContentTooLarge")
	s.plant(obj{"id": homeSub, "state": "Disabled"})
	home.put(homeSub+rgApp, group).fails(409, "ReadOnlyDisabledSubscription")
}

func TestPermissionsShowTheCallersRoles(t *testing.T) {
	t.Parallel()
	got := start(t, Options{}).as("home").get(contosoSub + rgApp + "/providers/Microsoft.Authorization/permissions").is(200)
	blocks := decodeLeniently[valueList[permission]]([]byte(got.raw)).Value
	for action, allowed := range map[string]bool{
		typePolicyAssignment + "/write": true, typeRoleAssignment + "/write": true, typeStack + "/manageDenySetting/action": true,
		typeLock + "/write": false, typeRoleDefinition + "/write": false,
	} {
		require.Equal(t, allowed, right{permissions: blocks}.allows(action), action)
	}
}
