package drift

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"sync"

	"github.com/google/uuid"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/governance"
	"github.com/tenantry/tenantry/internal/kinds"
)

// stock is the candidates of one subscription. It works out the request that
// adopts each, and plans that request to prove that it would write nothing.
type stock struct {
	planner    *kinds.Planner
	site       kinds.Site
	candidates []*candidate
	unread     []api.Unread

	// byID has each under the id that a step would give it.
	byID map[string]*candidate
	// grants and policies are by principal. A policy's is that of the identity that Azure made for it.
	grants   map[uuid.UUID][]*candidate
	policies map[uuid.UUID]*policyOffer
}

// offer is a request that adopts a candidate, or why there is none.
type offer struct {
	request  *api.RequestInput
	obstacle *api.NotAdoptable
	// covers are all the candidates that the request adopts.
	covers []*candidate
}

// policyOffer is worked out once, for a policy and for each grant to its identity.
type policyOffer struct {
	policy *candidate
	once   sync.Once
	offer
	err error
}

func newStock(planner *kinds.Planner, site kinds.Site, candidates []*candidate, unread []api.Unread) *stock {
	k := &stock{
		planner: planner, site: site, candidates: candidates, unread: unread,
		byID: map[string]*candidate{}, grants: map[uuid.UUID][]*candidate{}, policies: map[uuid.UUID]*policyOffer{},
	}
	for _, c := range candidates {
		switch principal := c.principal(); {
		case c.kind == api.KindRoleAssignment:
			k.grants[principal] = append(k.grants[principal], c)
		case principal != uuid.Nil:
			k.policies[principal] = &policyOffer{policy: c}
		}
		k.byID[planner.OwnID(c.id, c.object).Key()] = c
	}
	return k
}

// principal is a grant's, or that of a policy's own identity.
func (c *candidate) principal() uuid.UUID {
	var parts struct {
		Properties, Identity struct{ PrincipalID uuid.UUID }
	}
	_ = json.Unmarshal(c.object, &parts) // what does not fit has none
	if c.kind == api.KindRoleAssignment {
		return parts.Properties.PrincipalID
	}
	return parts.Identity.PrincipalID
}

func (k *stock) offer(ctx context.Context, c *candidate) (offer, error) {
	p := k.policies[c.principal()]
	if p == nil {
		return k.try(ctx, c, nil)
	}
	p.once.Do(func() { p.offer, p.err = k.offerWithGrants(ctx, p.policy) })
	switch {
	case p.err != nil || c == p.policy:
		return p.offer, p.err
	case slices.Contains(p.covers, c):
		return refusal("AdoptedWithPolicy", "The request for %s adopts this grant to its identity.", p.policy.azureID), nil
	default:
		return k.try(ctx, c, nil)
	}
}

// offerWithGrants adopts a policy with the roles that its identity has at its scope, so
// that they go when it goes. If that would take a write, each is adopted by itself.
func (k *stock) offerWithGrants(ctx context.Context, policy *candidate) (offer, error) {
	var roles []string
	for _, c := range k.grants[policy.principal()] {
		grant, err := k.input(c)
		if err == nil && c.id.Scope.Equal(policy.id.Scope) && grant.RoleAssignment.Description == "" && grant.RoleAssignment.Condition == "" {
			roles = append(roles, grant.RoleAssignment.RoleDefinitionID)
		}
	}
	whole, err := k.try(ctx, policy, roles)
	if err != nil || whole.request != nil || len(roles) == 0 {
		return whole, err
	}
	return k.try(ctx, policy, nil)
}

func refusal(code, format string, args ...any) offer {
	return offer{obstacle: &api.NotAdoptable{Code: code, Message: fmt.Sprintf(format, args...)}}
}

// input is the request for a candidate as it is.
func (k *stock) input(c *candidate) (api.RequestInput, error) {
	a := governance.Assignment{ID: governance.AssignmentID{Tenant: k.site.Tenant.ID}, Object: governance.Object{Kind: c.kind}}
	a.Spec = kinds.ResourceOf(c.id.Type).Spec(c.id.Scope, c.id.Name, c.object)
	return a.Input()
}

// try plans the request for a candidate. A policy's identity gets these roles and no others.
func (k *stock) try(ctx context.Context, c *candidate, identityRoles []string) (offer, error) {
	input, err := k.input(c)
	if err != nil {
		return refusal("NotUnderstood", "No request can say what Azure has: %v.", err), nil
	}
	input.Adopt = true
	if policy := input.PolicyAssignment; policy != nil && policy.Identity != nil {
		policy.IdentityRoles = append([]string{}, identityRoles...)
	}
	ownTenant := func(_ context.Context, first *governance.Tenant, _ uuid.UUID) (*governance.Tenant, error) {
		return first, nil
	}
	planned := k.planner.Plan(ctx, ownTenant, kinds.Order{Tenant: k.site.Tenant, Input: &input})[0]
	if problem := governance.AsProblem(planned.Err); problem != nil && !problem.Passing() {
		failure := problem.Failure()
		return refusal(failure.Code, "%s", failure.Message), nil
	} else if planned.Err != nil {
		return offer{}, planned.Err
	}
	return k.rehearse(ctx, &input, planned.Plan)
}

// rehearse goes through a plan as a worker would, to see whether any step would write.
func (k *stock) rehearse(ctx context.Context, input *api.RequestInput, plan governance.Plan) (offer, error) {
	r := &governance.Request{ID: governance.RequestID{Tenant: input.TenantID}, Content: governance.Content{Plan: plan}}
	r.Progress = make([]governance.Progress, len(plan.Steps))
	result := offer{request: input}
	for i := range plan.Steps {
		step, err := k.planner.Bind(r, i)
		if err != nil {
			return refusal("WouldWrite", "A request for it would have to make %s.", step.Summary), nil //nolint:nilerr // That is the answer.
		}
		resource := kinds.ResourceOf(step.Resource)
		if resource.Shared() || step.Goal != governance.Present {
			continue // a provider's registration, without which the candidate would not be there
		}
		var have json.RawMessage
		if c := k.byID[step.Object.ID().Key()]; c != nil {
			have, result.covers = c.object, append(result.covers, c)
		} else if have, err = resource.Find(ctx, &kinds.Attempt{Resource: resource, Planner: k.planner, Site: k.site, Step: step}); err != nil {
			return offer{}, err
		}
		if have == nil {
			return refusal("WouldWrite", "A request for it would have to make %s.", step.Summary), nil
		}
		if differences := resource.Diff(step.Body, have); len(differences) > 0 {
			return refusal("WouldWrite", "A request for it would change the %s of %s.", fieldNames(differences), step.Summary), nil
		}
		r.Progress[i].Outputs = resource.Learn(&step.Object, have)
	}
	return result, nil
}
