package webhooks

import (
	"errors"
	"reflect"
	"time"

	"github.com/tenantry/tenantry/internal/auth"
	"github.com/tenantry/tenantry/internal/governance"
	"github.com/tenantry/tenantry/internal/store"
)

// claimsLast is how long the groups and app roles of a token count. Nothing tells Tenantry that someone has lost them.
const claimsLast = 30 * 24 * time.Hour

var errLapsed = errors.New("its creator reads through a group or an app role, and must renew it with a ping")

// renewBy is when a webhook's events start to wait, or zero if the rules name its creator for all that they may read.
func (s *Service) renewBy(w *store.Webhook) time.Time {
	rules := s.Rules.Rules()
	byName := rules.Tenants(governance.Caller{Principal: w.Owner.Principal}, auth.Read)
	if reflect.DeepEqual(byName, rules.Tenants(w.Owner, auth.Read)) {
		return time.Time{}
	}
	return w.OwnerAt.Add(claimsLast).UTC()
}

func (s *Service) lapsed(w *store.Webhook, now time.Time) bool {
	return now.Sub(w.OwnerAt) >= claimsLast && !s.renewBy(w).IsZero()
}
