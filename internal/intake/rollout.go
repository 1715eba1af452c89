package intake

import (
	"context"

	"github.com/tenantry/tenantry/internal/governance"
)

// DraftIn is Draft for a tenant that has just been read, as each of a rollout's has.
func (in *Intake) DraftIn(ctx context.Context, tenant *governance.Tenant, s Submission) ([]Draft, error) {
	in.tenants.Set(tenant.ID, tenant)
	return in.Draft(ctx, s)
}

// InTrace returns the draft of a request that continues this trace.
func (d Draft) InTrace(traceParent string) Draft {
	d.traceParent = traceParent
	return d
}

// Admitted counts requests that Admit took in, once their change has been committed.
func (in *Intake) Admitted(ctx context.Context, requests int) { in.accepted.Add(ctx, int64(requests)) }
