package auth

import (
	"cmp"
	"iter"
	"maps"
	"slices"

	"github.com/google/uuid"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/governance"
)

// Right is something that a rule lets a caller do.
type Right string

// The rights, spelled as in the rules file. A caller has Approve by being named
// as an approver; no right implies another.
const (
	Read              Right = "read"
	Plan              Right = "plan"
	Request           Right = "request"
	Approve           Right = "approve"
	Adopt             Right = "adopt"
	EndHolds          Right = "endHolds"
	PublishBlueprints Right = "publishBlueprints"
	ManageTenants     Right = "manageTenants"
)

// anyRight is what "any right" stands for. Plan allows dry runs and nothing else, so it is not among them.
var anyRight = []Right{Read, Request, Approve, Adopt, EndHolds, PublishBlueprints, ManageTenants}

var allRights = append([]Right{Plan}, anyRight...)

// ToSubmit returns the rights of which a caller needs one before anything is planned for them.
func ToSubmit(dryRun bool) []Right {
	if dryRun {
		return allRights
	}
	return anyRight
}

// Rules is one version of the rules file. It is safe for concurrent use.
type Rules struct {
	digest string
	rules  []*rule
	// index lists, in the file's order, the grants that name a subject.
	index map[Right]map[subject][]*grant
}

type rule struct {
	name     string
	position int
	tenants  tenantSet
	grants   []*grant
}

// grant is one right that a rule gives. Limits apply to Request, Adopt and EndHolds.
type grant struct {
	limits
	rule  *rule
	right Right
	to    callerSet
	// approval is nil where none is needed.
	approval *approval
}

// subject is one way to name callers of a tenant: by object id, by group, by
// app role or, with none of these, all of them.
type subject struct {
	tenant, object, group uuid.UUID
	appRole               string
}

// subjects counts the names under which a rule can know the caller, and
// subjectOf returns one. An iterator nested in grants would allocate.
func subjects(c *governance.Caller) int { return 1 + len(c.Roles) + len(c.Groups) + 1 }

func subjectOf(c *governance.Caller, n int) subject {
	name := subject{tenant: c.TenantID}
	switch role, group := n-1, n-1-len(c.Roles); {
	case n == 0:
		name.object = c.ObjectID
	case role < len(c.Roles):
		name.appRole = c.Roles[role]
	case group < len(c.Groups):
		name.group = c.Groups[group]
	}
	return name
}

type callerSet map[subject]bool

func (s callerSet) has(c *governance.Caller) bool {
	for n := range subjects(c) {
		if s[subjectOf(c, n)] {
			return true
		}
	}
	return false
}

// tenantSet has its labels in a slice, which is several times quicker to walk than a map.
type tenantSet struct {
	list[uuid.UUID]
	labels []label
}

type label struct{ key, value string }

func (s *tenantSet) selects(t *governance.Tenant) bool {
	for _, want := range s.labels {
		if value, ok := t.Labels[want.key]; !ok || value != want.value {
			return false
		}
	}
	return len(s.labels) > 0 || s.has(t.ID)
}

func (s *tenantSet) labelMap() api.Labels {
	if len(s.labels) == 0 {
		return nil
	}
	labels := api.Labels{}
	for _, l := range s.labels {
		labels[l.key] = l.value
	}
	return labels
}

func newRules(digest string, rules []*rule) *Rules {
	r := &Rules{digest: digest, rules: rules, index: map[Right]map[subject][]*grant{}}
	for _, right := range allRights {
		r.index[right] = map[subject][]*grant{}
	}
	for _, rule := range rules {
		for _, g := range rule.grants {
			for name := range g.to {
				r.index[g.right][name] = append(r.index[g.right][name], g)
			}
		}
	}
	return r
}

// Digest is the SHA-256 of the file, in hex.
func (r *Rules) Digest() string { return r.digest }

// Len is the number of rules.
func (r *Rules) Len() int { return len(r.rules) }

// CallerTenants returns the tenants whose callers some rule names. Those callers
// get in only if TokenConfig lists the tenant too.
func (r *Rules) CallerTenants() []uuid.UUID {
	tenants := map[uuid.UUID]bool{}
	for _, named := range r.index {
		for name := range named {
			tenants[name.tenant] = true
		}
	}
	return sortedIDs(tenants)
}

func sortedIDs(ids map[uuid.UUID]bool) []uuid.UUID {
	return slices.SortedFunc(maps.Keys(ids), func(a, b uuid.UUID) int { return slices.Compare(a[:], b[:]) })
}

// grants yields the caller's grants of one right, once for each name under which it has them.
func (r *Rules) grants(c *governance.Caller, right Right) iter.Seq[*grant] {
	return func(yield func(*grant) bool) {
		named := r.index[right]
		for n := range subjects(c) {
			for _, g := range named[subjectOf(c, n)] {
				if !yield(g) {
					return
				}
			}
		}
	}
}

// held returns the caller's grants of these rights once each, in the file's order.
func (r *Rules) held(c *governance.Caller, rights ...Right) (held []*grant) {
	for _, right := range orAll(rights) {
		held = slices.AppendSeq(held, r.grants(c, right))
	}
	slices.SortStableFunc(held, func(a, b *grant) int { return cmp.Compare(a.rule.position, b.rule.position) })
	return slices.Compact(held)
}

func orAll(rights []Right) []Right {
	if len(rights) == 0 {
		return anyRight
	}
	return rights
}

// Entitlements has one entry for each rule that names the caller. It is never nil.
func (r *Rules) Entitlements(c governance.Caller) []api.Entitlement {
	entitlements := []api.Entitlement{}
	var last *rule
	for _, g := range r.held(&c, allRights...) {
		if g.rule != last {
			last = g.rule
			entitlements = append(entitlements, api.Entitlement{
				Rule: last.name, AllTenants: last.tenants.all, TenantIds: slices.Clone(last.tenants.items), Labels: last.tenants.labelMap(),
			})
		}
		entry := &entitlements[len(entitlements)-1]
		entry.Rights = append(entry.Rights, string(g.right))
	}
	return entitlements
}

// Tenants returns where the caller has any of these rights or, given none, any right at all.
func (r *Rules) Tenants(c governance.Caller, rights ...Right) governance.TenantSelection {
	if c.System != "" {
		return governance.TenantSelection{All: true}
	}
	return tenantsOf(r.held(&c, rights...))
}

// OffboardsIn returns where the caller may end every role of a principal, whoever asked for it.
func (r *Rules) OffboardsIn(c governance.Caller, principal uuid.UUID) governance.TenantSelection {
	return tenantsOf(slices.DeleteFunc(r.held(&c, EndHolds), func(g *grant) bool {
		endsRoles := g.kinds.has(api.KindRoleAssignment) || g.kinds.has(api.KindRemoval)
		return !endsRoles || !g.scopes.all || !g.roles.all || !g.principals.has(principal)
	}))
}

func tenantsOf(grants []*grant) governance.TenantSelection {
	var selection governance.TenantSelection
	ids := map[uuid.UUID]bool{}
	var last *rule
	for _, g := range grants {
		switch tenants := &g.rule.tenants; {
		case tenants.all:
			return governance.TenantSelection{All: true}
		case g.rule == last:
		case len(tenants.labels) > 0:
			selection.Labels = append(selection.Labels, tenants.labelMap())
		default:
			for _, id := range tenants.items {
				ids[id] = true
			}
		}
		last = g.rule
	}
	selection.IDs = sortedIDs(ids)
	return selection
}

// Has reports whether Tenants would select t.
func (r *Rules) Has(c governance.Caller, t *governance.Tenant, rights ...Right) bool {
	if c.System != "" {
		return true
	}
	for _, right := range orAll(rights) {
		for g := range r.grants(&c, right) {
			if g.rule.tenants.selects(t) {
				return true
			}
		}
	}
	return false
}

// ReadsAll reports whether the caller may read every tenant, and so may learn which tenants there are.
func (r *Rules) ReadsAll(c governance.Caller) bool { return r.Tenants(c, Read).All }

// MayAskFor reports whether some rule lets the caller request or plan a kind, in whichever tenant.
func (r *Rules) MayAskFor(c governance.Caller, kind api.Kind) bool {
	return slices.ContainsFunc(r.held(&c, Request, Plan), func(g *grant) bool { return g.right == Plan || g.kinds.has(kind) })
}
