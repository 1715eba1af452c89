package azuresim

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"net/http"
	"time"
)

// Latency says how long the simulator takes to answer.
type Latency string

// The latency modes. The zero value is LatencyNone.
const (
	// LatencyNone answers at once and ends a long operation by its first poll.
	LatencyNone Latency = "none"
	// LatencyFixed takes 100 ms to read, 400 ms to write and 1 s for a long operation.
	LatencyFixed Latency = "fixed"
	// LatencyAzure takes the recorded times, and reads lag behind writes.
	LatencyAzure Latency = "azure"
)

// Options configures a simulator. The zero value is the five sandbox tenants
// on a free loopback port.
type Options struct {
	// Listen is a loopback address; the default is 127.0.0.1:0.
	Listen string
	// CatalogDir holds Azure's built-ins as .jsonl.gz files, used in place of the few compiled in.
	CatalogDir string
	// Customers adds delegated tenants of one subscription each.
	Customers int
	// DirectTenants adds tenants of one subscription each, with credentials of their own.
	DirectTenants int
	// Subscriptions is how many tailspin has; the default is two.
	Subscriptions int
	Latency       Latency
	// Lag is how long reads and access trail writes. It overrides Latency.
	Lag time.Duration
	// OperationTime is how long a long operation runs. It overrides Latency.
	OperationTime time.Duration
	// PageSize caps every page of a list.
	PageSize int
	// RoleAssignmentLimit is the quota of a subscription; the default is 5,000.
	RoleAssignmentLimit int
	// BucketScale multiplies the size and refill of ARM's buckets; the default is 1.
	BucketScale float64
	// Seed drives faults that have a rate.
	Seed     uint64
	Readings Readings

	now func() time.Time
}

// Readings switches to the other reading where the evidence of Azure's
// behaviour is thin. A client that is right passes with any of them.
type Readings struct {
	// RepeatedGrantConflicts answers 409 to an identical role assignment PUT, not 201.
	RepeatedGrantConflicts bool
	// TenantIDOptional lets a managing tenant list and delete cross-tenant
	// grants without ?tenantId=, and shows it all grants in a list with it.
	TenantIDOptional bool
	// KnownPrincipalsOnly answers PrincipalNotFound for a GUID that is not a
	// user, application or managed identity of the tenant.
	KnownPrincipalsOnly bool
	// LocksSpareManagers lets a managing tenant pass management locks.
	LocksSpareManagers bool
	// SharedAccessSurvives keeps a principal's role when one of two delegations that both give it goes.
	SharedAccessSurvives bool
	// OwnRemovalPollable lets a managing tenant poll the removal of its last delegation.
	OwnRemovalPollable bool
	// IdentityWhateverTheEffect demands an identity of any policy that lists roles.
	IdentityWhateverTheEffect bool
	// OmittedIdentityStays keeps a policy assignment's identity through a PUT that has none.
	OmittedIdentityStays bool
	// DenyCoversAssignments makes a stack's deny settings bind role and policy assignments.
	DenyCoversAssignments bool
	// StrangersForbidden answers 403, not 401, to a tenant that does not manage the subscription, or no longer does.
	StrangersForbidden bool
	// DelegationListsInherit lists the delegations at and above a scope, not those at and below it.
	DelegationListsInherit bool
	// EmptyPages starts every paged list with a page that has only a nextLink.
	EmptyPages bool
	// LowerCaseIDs answers with every ARM id in lower case.
	LowerCaseIDs bool
	// NewerStackDefaultsShow adds to a stack the default of a field from a later API version.
	NewerStackDefaultsShow bool
	// AuthorizationCallsPerMinute limits each principal's calls to Microsoft.Authorization.
	AuthorizationCallsPerMinute int
	// AuthorizationCountsByTenant gives a principal that limit in each tenant whose resources it calls.
	AuthorizationCountsByTenant bool
	// AuthorizationCountsBySubscription gives a principal that limit in each subscription.
	AuthorizationCountsBySubscription bool
}

// span is a range of durations.
type span struct{ least, most time.Duration }

func (s span) pick() time.Duration { return s.least + rand.N(s.most-s.least+1) }

// timing is a latency mode in figures.
type timing struct {
	read, write, grant span
	operation, lag     time.Duration
	// pollAfter and throttleWait are Retry-After values.
	pollAfter, throttleWait int
}

func (o Options) timing() (timing, error) {
	const ms = time.Millisecond
	t := timing{pollAfter: 1, throttleWait: 1}
	switch o.Latency {
	case "", LatencyNone:
	case LatencyFixed:
		t.read, t.write, t.grant = span{100 * ms, 100 * ms}, span{400 * ms, 400 * ms}, span{400 * ms, 400 * ms}
		t.operation = time.Second
	case LatencyAzure:
		t.read, t.write, t.grant = span{100 * ms, 400 * ms}, span{500 * ms, 1500 * ms}, span{3000 * ms, 6000 * ms}
		t.operation, t.lag, t.pollAfter, t.throttleWait = 14*time.Second, 7*time.Second, 15, 5
	default:
		return t, fmt.Errorf("latency %q is not none, fixed or azure", o.Latency)
	}
	t.operation, t.lag = cmp.Or(o.OperationTime, t.operation), cmp.Or(o.Lag, t.lag)
	return t, nil
}

func (t timing) of(c *call) time.Duration {
	switch {
	case c.class() == reads:
		return t.read.pick()
	case c.method == http.MethodPut && c.is(typeRoleAssignment):
		return t.grant.pick()
	default:
		return t.write.pick()
	}
}
