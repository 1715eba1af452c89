package generator

import (
	"encoding/json"
	"net/url"

	"github.com/stretchr/testify/require"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/testing/rig"
)

// answer is what the administrator got from a path. A list has one for each entry, in order.
type answer struct {
	Path  string          `json:"path"`
	Body  json.RawMessage `json:"body,omitempty"`
	Entry json.RawMessage `json:"entry,omitempty"`
}

func (w *world) answers() (all []any) {
	one := func(path string) {
		all = append(all, answer{Path: path, Body: rig.Get[json.RawMessage](w.Admin, path)})
	}
	list := func(path string) {
		entries := rig.List[json.RawMessage](w.Admin, path)
		require.NotEmpty(w.t, entries, path)
		for _, entry := range entries {
			all = append(all, answer{Path: path, Entry: entry})
		}
	}

	one("/v1/installation")
	one("/v1/blueprints/zone")
	one("/v1/blueprints/zone/versions/1.0")
	for _, name := range []string{"tenants", "requests", "assignments", "access/history", "events", "blueprints", "blueprints/zone/versions", "rollouts", "webhooks"} {
		list("/v1/" + name)
	}
	for _, webhook := range rig.List[api.Webhook](w.Admin, "/v1/webhooks") {
		list("/v1/webhooks/" + webhook.ID + "/deliveries")
	}
	for _, rollout := range rig.List[api.Rollout](w.Admin, "/v1/rollouts") {
		path := "/v1/rollouts/" + rollout.ID
		one(path)
		list(path + "/targets")
		for _, target := range rig.List[api.RolloutTarget](w.Admin, path+"/targets") {
			one(path + "/targets/" + target.SubscriptionID.String())
		}
	}

	// These filters go by digests, which a later release must go on working out in the same way.
	exemption := rig.List[api.Assignment](w.Admin, "/v1/assignments?kind=policyExemption")[0]
	list("/v1/assignments?scope=" + url.QueryEscape(exemption.Scope))
	list("/v1/assignments?azureId=" + url.QueryEscape(exemption.AzureID))
	list("/v1/requests?requestedBy=me&reference=idempotent")
	return all
}
