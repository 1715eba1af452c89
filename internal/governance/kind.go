package governance

import (
	"cmp"
	"slices"

	"github.com/google/uuid"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/armid"
)

// Kind declares what every feature must know of one kind of request.
// A field that is left out has its most cautious meaning.
type Kind struct {
	Name api.Kind
	// Resource is the ARM type of the thing asked for. It is zero if ARM has none.
	Resource ARMResource
	// Rank puts a kind after those that it can be built on.
	Rank int
	// RunsOnce says that it leaves nothing to look after, so it takes no expiry and is in no rollout.
	RunsOnce bool

	// MarksPrivilege says that its planning marks the steps that are privileged. Otherwise all are.
	MarksPrivilege bool
	Removal        RemovalPrivilege
	Access         Access
	// AboutPolicy says that its steps name a definition or an initiative, which a rule's policies limit.
	AboutPolicy bool

	// IDs are the paths of the fields, besides scope, that hold ids. A rollout fills
	// {subscriptionId} in there, and the client finds what a request is built on.
	IDs []string
	// Overridable says that a rollout's overrides replace its parameters.
	Overridable bool
	// Adoptable says that what others made is listed as unmanaged, with the request that adopts it.
	Adoptable bool
	// Needs are what a tenant's verification checks.
	Needs []Need
}

// ARMResource is an ARM type, and how it is called and counted.
type ARMResource struct {
	Type       armid.Type
	APIVersion string
	// ListsBelow says that a subscription's list also has those of its resource groups and resources.
	ListsBelow bool
	// Limit is how many Azure allows at one scope, and Plural names them in a warning. Zero is no limit.
	Limit  int
	Plural string
}

// RemovalPrivilege says when removing an assignment is privileged.
type RemovalPrivilege int

// The privileges of removal.
const (
	RemovalPrivileged RemovalPrivilege = iota
	// RemovalAsGranted is privileged if granting it was.
	RemovalAsGranted
	// RemovalOfPolicy is privileged, except where the policy stays for as long as it would have.
	RemovalOfPolicy
	// RemovalOfLocks is privileged for a deployment stack, which may hold locks.
	RemovalOfLocks
	RemovalOrdinary
)

// Access says whom a kind gives access. A rule's roles and principals limit those that give any.
type Access int

// The forms of access.
const (
	NoAccess Access = iota
	// AccessForOne is for one principal of the tenant, who may give it up and whose offboarding ends it.
	AccessForOne
	// AccessForManager is for principals of a managing tenant. It may be Tenantry's own way in.
	AccessForManager
)

// Need is some actions that a capability takes, and a built-in role that has them.
type Need struct {
	Capability api.Capability
	Role       uuid.UUID
	Actions    []string
	// Only, if set, limits it to the tenants that are reached that way.
	Only api.Access
}

// KindOf returns a kind's declaration. For an unknown name that is an empty one, whose every step is privileged.
func KindOf(name api.Kind) *Kind {
	for _, kind := range Kinds {
		if kind.Name == name {
			return kind
		}
	}
	return &Kind{Name: name}
}

// KindAbout returns the kind that asks for an ARM type, or an empty declaration.
func KindAbout(typ armid.Type) *Kind {
	for _, kind := range Kinds {
		if kind.Resource.Type == typ && typ != "" {
			return kind
		}
	}
	return &Kind{}
}

// KindsWhere returns the kinds that match, in the API's order.
func KindsWhere(match func(*Kind) bool) []*Kind {
	return slices.DeleteFunc(slices.Clone(Kinds), func(kind *Kind) bool { return !match(kind) })
}

// KindNames returns the names of the kinds that match.
func KindNames(match func(*Kind) bool) (names []api.Kind) {
	for _, kind := range KindsWhere(match) {
		names = append(names, kind.Name)
	}
	return names
}

// BuildOrder sorts kinds so that each comes after those that it can be built on.
func BuildOrder(a, b *Kind) int { return cmp.Compare(a.Rank, b.Rank) }

// RemovalOrder is the reverse, but access goes last, since other things may act through it.
func RemovalOrder(a, b *Kind) int { return cmp.Or(cmp.Compare(a.Access, b.Access), BuildOrder(b, a)) }

// GivesAccess reports whether its steps have roles and principals.
func (k *Kind) GivesAccess() bool { return k.Access != NoAccess }

// PrivilegeOfStep says why a step of this kind is privileged, given what its planning marked, or returns "".
func (k *Kind) PrivilegeOfStep(marked string) string {
	if marked == "" && !k.MarksPrivilege {
		return "every " + string(k.Name) + " is"
	}
	return marked
}

// PrivilegeOfRemoval says why ending these holds is privileged, or returns "".
func (a *Assignment) PrivilegeOfRemoval(ends []HoldID) string {
	staysAsLong := a.Outlives(ends) && a.expiresWithout(ends).Equal(a.ExpiresAt())
	switch removal := KindOf(a.Kind).Removal; {
	case removal == RemovalPrivileged:
		return "it removes a " + string(a.Kind)
	case removal == RemovalAsGranted:
		return a.Privilege
	case removal == RemovalOfPolicy && !staysAsLong:
		return "it removes a policy"
	case removal == RemovalOfLocks && a.Resource == armid.DeploymentStack:
		return "it lifts whatever locks a template has"
	default:
		return ""
	}
}
