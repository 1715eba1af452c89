package kinds

import (
	"context"

	"github.com/tenantry/tenantry/internal/azure"
	"github.com/tenantry/tenantry/internal/governance"
)

type callerKey struct{}

// For returns a context in which work finds out no more about other tenants than the caller may know.
// Work in any other context finds out nothing about them, and finds no blueprint.
func (p *Planner) For(ctx context.Context, caller governance.Caller) context.Context {
	if p.Rules.Rules().ReadsAll(caller) {
		ctx = azure.RevealWrongTenant(ctx)
	}
	return context.WithValue(ctx, callerKey{}, caller)
}

// CallerIn returns the caller that For was given, or one whom no rule names.
func CallerIn(ctx context.Context) governance.Caller {
	caller, _ := ctx.Value(callerKey{}).(governance.Caller)
	return caller
}
