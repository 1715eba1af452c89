package intake

import (
	"context"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/auth"
	"github.com/tenantry/tenantry/internal/governance"
	"github.com/tenantry/tenantry/internal/store"
)

// Explain says why the rules allow or refuse a caller a request. It is for an
// operator, so it plans even for a caller who has no right in the tenant.
func (in *Intake) Explain(ctx context.Context, caller governance.Caller, input api.RequestInput) (explanation auth.Explanation, err error) {
	s := Submission{Caller: governance.Caller{System: "explain"}, Inputs: []api.RequestInput{input}}
	drafts, err := in.Draft(ctx, s)
	if err != nil {
		return explanation, err
	}
	s.Caller = caller
	err = in.Store.Preview(ctx, ChangeFor(drafts), func(l store.IntakeLedger) error {
		rules := in.Rules.Rules()
		r := s.request(l, 0, &drafts[0])
		if problem := in.weigh(l, rules, s, r, &drafts[0]); r.Plan.Hash == "" {
			return problem
		}
		explanation = rules.Explain(r, l.Tenant(input.TenantID), l.Now())
		return nil
	})
	return explanation, err
}
