package webhooks

import (
	"slices"
	"strings"

	"github.com/tenantry/tenantry/internal/governance"
)

// The events about webhooks. Ping alone is never in the log.
const (
	Created  governance.EventType = "tenantry.webhook.created"
	Rotated  governance.EventType = "tenantry.webhook.rotated"
	Replayed governance.EventType = "tenantry.webhook.replayed"
	Deleted  governance.EventType = "tenantry.webhook.deleted"
	Ping     governance.EventType = "tenantry.webhook.ping"
)

// families is every type of event. Some are declared in packages that this one
// may not import, so a test holds it to the constants.
var families = map[string][]string{
	"request":      {"accepted", "refused", "approved", "stopping", "succeeded", "failed", "canceled"},
	"azure":        {"written", "unrecorded"},
	"assignment":   {"activated", "updated", "removed", "released", "drifted", "recovered", "expiring", "unverified"},
	"subscription": {"unreachable", "recovered"},
	"quota":        {"near"},
	"rollout":      {"accepted", "planned", "approved", "paused", "resumed", "retried", "stopping", "succeeded", "failed", "canceled", "targetFailed"},
	"blueprint":    {"saved", "published", "deleted"},
	"tenant":       {"saved", "deleted", "paused", "resumed", "halted", "offboarded"},
	"principal":    {"offboarded"},
	"offboarding":  {"lifted"},
	"installation": {"paused", "halted", "resumed"},
	"rules":        {"reloaded", "refused"},
	"webhook":      {"created", "rotated", "replayed", "deleted", "ping"},
}

// matches reports whether a type is among patterns, each of which is a type, or the start of some and then a star.
func matches(patterns []string, typ string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		start, starred := strings.CutSuffix(pattern, "*")
		return typ == pattern || starred && strings.HasPrefix(typ, start)
	})
}

// expand returns the types that patterns stand for.
func expand(patterns ...string) (types []string) {
	for family, names := range families {
		for _, name := range names {
			if typ := "tenantry." + family + "." + name; matches(patterns, typ) {
				types = append(types, typ)
			}
		}
	}
	return types
}
