package kinds

import (
	"context"
	"encoding/json"
	"slices"
	"strings"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/armid"
	"github.com/tenantry/tenantry/internal/azure"
	"github.com/tenantry/tenantry/internal/governance"
)

// registered returns the steps that must come before a write of this type at a
// scope: none, or the one that registers its provider. The rules judge it as kind.
func (p *planning) registered(kind api.Kind, scope armid.Scope, typ armid.Type) (needs []int) {
	if _, inSubscription := scope.Subscription(); !inSubscription {
		return nil
	}
	namespace, _, _ := strings.Cut(string(typ), "/")
	step := governance.Step{Goal: governance.Ran, Object: governance.Object{
		Kind: kind, Resource: armid.ResourceProvider, Scope: scope.Container(), Name: namespace,
		Summary: "Registration of the resource provider " + namespace,
	}}
	if planned := slices.IndexFunc(p.plan.Steps, func(other governance.Step) bool { return other.ID().Key() == step.ID().Key() }); planned >= 0 {
		return []int{planned}
	}
	arm, err := resourceProviders.ClientFor(Site{p.Azure, p.Tenant}, &step)
	if !p.answered("", err) {
		return nil
	}
	object, err := arm.Get(p.ctx, azure.Ref{Type: step.Resource, ID: step.ID().String()})
	// Who cannot read a subscription's providers cannot register one either, so there ARM decides.
	if ShutOut(err) || !p.answered("/scope", err) || object == nil {
		return nil
	}
	var provider struct{ RegistrationState string }
	if json.Unmarshal(object, &provider) == nil && strings.EqualFold(provider.RegistrationState, "Registered") {
		return nil
	}
	if arm.Lighthouse() && !p.actionDelegated("/scope", step.Scope, namespace+"/register/action") {
		return nil
	}
	return []int{p.add(step)}
}

var resourceProviders = &Resource{Type: armid.ResourceProvider, Strategy: registering{}}

// registering is the strategy of a resource provider. Registering one again does no harm, so it is not read first.
type registering struct{ onARM }

func (registering) client(site Site, step *governance.Step) (*azure.Client, error) {
	if step.Kind == api.KindDelegation {
		return delegationClient(site)
	}
	return site.Azure.For(site.Tenant)
}

func (registering) Ensure(ctx context.Context, a *Attempt) Result {
	c, err := a.connectToWrite(ctx)
	if err != nil {
		return Result{Err: err}
	}
	return c.start(ctx, nil)
}
