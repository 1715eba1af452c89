// Package intake is the one way in: it plans, authorizes and records requests,
// whoever sends them, and takes approvals and cancellations.
package intake

import (
	"context"
	"log/slog"
	"time"

	"github.com/google/uuid"
	"go.opentelemetry.io/otel/metric"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/auth"
	"github.com/tenantry/tenantry/internal/cache"
	"github.com/tenantry/tenantry/internal/governance"
	"github.com/tenantry/tenantry/internal/kinds"
	"github.com/tenantry/tenantry/internal/store"
)

// Options are what intake works with.
type Options struct {
	Store   *store.Store
	Planner *kinds.Planner
	Rules   *auth.Source
	// MaxBacklog is how many unfinished requests a tenant may have. Removals are always taken.
	MaxBacklog    int
	Logger        *slog.Logger
	MeterProvider metric.MeterProvider
}

// Intake takes requests in.
type Intake struct {
	Options
	// ForLeavers are set before it is used.
	ForLeavers []EndForLeaver
	// tenants saves a read for each submission. Nothing is decided on it: a refusal
	// is checked against the database, and an acceptance under the tenant's lock.
	tenants  cache.Cache[uuid.UUID, *governance.Tenant]
	accepted metric.Int64Counter
}

// New returns an intake.
func New(opts Options) (*Intake, error) {
	accepted, err := opts.MeterProvider.Meter("tenantry").Int64Counter("tenantry.requests.accepted", metric.WithDescription("Requests accepted."))
	return &Intake{Options: opts, accepted: accepted, tenants: cache.New[uuid.UUID, *governance.Tenant](20_000, 5*time.Second)}, err
}

// Request returns a request that the caller may see: one in a tenant that they
// read, one of their own, or one that they are asked to approve or have.
func (in *Intake) Request(ctx context.Context, caller governance.Caller, id governance.RequestID) (*governance.Request, error) {
	r, err := in.Store.Request(ctx, id)
	if err != nil {
		return nil, err
	}
	if r == nil {
		return nil, errNoRequest
	}
	tenant, err := in.TenantAsJudged(ctx, id.Tenant)
	if err != nil {
		return nil, err
	}
	if !in.maySee(caller, r, tenant) {
		return nil, errNoRequest
	}
	return r, nil
}

var errNoRequest = governance.NoSuch("request")

func (in *Intake) maySee(caller governance.Caller, r *governance.Request, tenant *governance.Tenant) bool {
	rules := in.Rules.Rules()
	switch {
	case rules.Has(caller, tenant, auth.Read):
		return true
	case !rules.Has(caller, tenant):
		return false
	case caller.Principal == r.Caller.Principal || caller.Principal == r.Requester():
		return true
	}
	// An approver goes on seeing what they could have approved, to learn what became of it.
	unapproved := *r
	unapproved.Status, unapproved.Approvers = api.RequestStatusAwaitingApproval, nil
	return r.ApprovalsRequired > 0 && rules.MayApprove(caller, &unapproved, tenant, r.CreatedAt) == nil
}

// TenantAsJudged returns a tenant for the rules to look at. One that is not
// registered has no labels, so only rules for its id or for all tenants reach it.
func (in *Intake) TenantAsJudged(ctx context.Context, id uuid.UUID) (*governance.Tenant, error) {
	tenant, err := in.Store.Tenant(ctx, id)
	if tenant == nil {
		tenant = &governance.Tenant{ID: id}
	}
	return tenant, err
}

// Refused records that a caller was refused. The subject may be empty.
func (in *Intake) Refused(ctx context.Context, data api.EventData, subject string, problem *governance.Problem) {
	data.Error = problem.Failure()
	event := governance.Event{Type: governance.RequestRefused, Subject: subject, Data: data}
	if err := in.Store.Record(context.WithoutCancel(ctx), event); err != nil {
		in.Logger.ErrorContext(ctx, "could not record a refusal", "error", err, "code", problem.Code())
	}
}

// audited reports whether a problem is a decision, and not the service being busy or away.
func audited(problem *governance.Problem) bool {
	return problem != nil && !problem.Passing()
}
