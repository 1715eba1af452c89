package auth

import (
	"encoding/json"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/armid"
	"github.com/tenantry/tenantry/internal/governance"
)

const forever time.Duration = math.MaxInt64

// list is what a rule names, or its wildcard. The zero value has nothing.
type list[T comparable] struct {
	all   bool
	items []T
}

func (l *list[T]) has(item T) bool { return l.all || slices.Contains(l.items, item) }

// limits are the steps over which a right holds.
type limits struct {
	kinds list[api.Kind]
	roles list[uuid.UUID]
	// scopes are made by scopePrefix, and policies are in lower case.
	scopes, policies  list[string]
	principals        list[uuid.UUID]
	self, newIdentity bool
	privileged        bool

	// The rest applies to Request alone.
	maxDuration           time.Duration
	forAnyone             bool
	forUsers              callerSet
	repair, requireReason bool
}

// scopePrefix begins the prefix of the scope itself and of everything under it.
// Comparing these spares the allocations of Scope.Contains in every rule.
func scopePrefix(scope armid.Scope) string { return scope.Key() + "/" }

func (l *limits) actsFor(user governance.Principal) bool {
	return l.forAnyone || l.forUsers.has(&governance.Caller{Principal: user})
}

// question is one step, with all that a grant is compared against.
type question struct {
	step      *governance.Step
	tenant    *governance.Tenant
	requester governance.Principal
	onBehalf  bool
	// removes is set if the step takes something away, so that nothing lasts.
	removes bool
	lasts   time.Duration
	// repairs and unexplained are set for a step that is to be repaired, and for one that has no reason.
	repairs, unexplained bool
	// scope and policy are worked out when the first grant needs them.
	scope, policy string
}

// condition is one of the things that a grant must meet to cover a step.
type condition int

// The conditions, cheapest first.
const (
	byPrivilege condition = iota
	byDuration
	byRepair
	byReason
	byRole
	byTenant
	byKind
	byScope
	byPolicy
	byPrincipal
	byUser
	conditions
)

func (g *grant) covers(q *question) bool {
	for c := range conditions {
		if !g.meets(q, c) {
			return false
		}
	}
	return true
}

func (g *grant) meets(q *question, c condition) bool {
	switch c {
	case byPrivilege:
		return g.privileged || q.step.Privilege == ""
	case byDuration:
		return g.right != Request || q.lasts <= g.maxDuration
	case byRepair:
		return g.right != Request || g.repair || !q.repairs
	case byReason:
		return g.right != Request || !g.requireReason || !q.unexplained
	case byRole:
		return g.roles.all || g.coversRoles(q.step)
	case byTenant:
		return g.rule.tenants.selects(q.tenant)
	case byKind:
		return g.kinds.has(q.step.Kind) || (q.removes && g.kinds.has(api.KindRemoval))
	case byScope:
		return g.scopes.all || g.coversScope(q)
	case byPolicy:
		return g.policies.all || g.coversPolicy(q)
	case byPrincipal:
		return g.principals.all || g.coversPrincipals(q)
	default:
		return g.right != Request || !q.onBehalf || g.actsFor(q.requester)
	}
}

// coversRoles, like the checks below it, never covers a value that is not known yet.
func (l *limits) coversRoles(step *governance.Step) bool {
	for _, role := range step.Roles {
		if !l.roles.has(role) {
			return false
		}
	}
	return len(step.Roles) > 0 || governance.KindOf(step.Kind).Access != governance.AccessForOne
}

func (l *limits) coversScope(q *question) bool {
	if q.scope == "" {
		q.scope = scopePrefix(q.step.Scope)
	}
	return l.hasScope(q.scope) && l.beyondScopes(q.step).IsZero()
}

// beyondScopes returns a scope that the step reaches and the limits do not, if any.
func (l *limits) beyondScopes(step *governance.Step) armid.Scope {
	for _, reached := range step.Reaches {
		if !l.hasScope(scopePrefix(reached)) {
			return reached
		}
	}
	return armid.Scope{}
}

func (l *limits) hasScope(scope string) bool {
	for _, prefix := range l.scopes.items {
		if strings.HasPrefix(scope, prefix) {
			return true
		}
	}
	return false
}

func (l *limits) coversPolicy(q *question) bool {
	if q.step.Policy == "" {
		return !governance.KindOf(q.step.Kind).AboutPolicy || q.step.Resource == armid.ResourceProvider
	}
	if q.policy == "" {
		q.policy = strings.ToLower(q.step.Policy)
	}
	return l.policies.has(q.policy)
}

func (l *limits) coversPrincipals(q *question) bool {
	if q.step.NewIdentity {
		return l.newIdentity
	}
	for _, principal := range q.step.Principals {
		if !l.principals.has(principal) && (!l.self || !q.isRequester(principal)) {
			return false
		}
	}
	return len(q.step.Principals) > 0 || governance.KindOf(q.step.Kind).Access != governance.AccessForOne
}

// isRequester reports whether one of the step's principals is known to be the
// requester. A delegation's principals live in the managing tenant.
func (q *question) isRequester(principal uuid.UUID) bool {
	if principal != q.requester.ObjectID {
		return false
	}
	if governance.KindOf(q.step.Kind).Access != governance.AccessForManager {
		return q.requester.TenantID == q.tenant.ID
	}
	var spec api.Delegation
	return json.Unmarshal(q.step.Spec, &spec) == nil && spec.ManagedByTenantID == q.requester.TenantID
}

// The kinds whose steps have roles and principals, and those whose steps have a policy.
var (
	roleKinds   = governance.KindNames((*governance.Kind).GivesAccess)
	policyKinds = governance.KindNames(func(kind *governance.Kind) bool { return kind.AboutPolicy })
	allKinds    = governance.KindNames(func(*governance.Kind) bool { return true })
)
