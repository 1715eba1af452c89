package kinds

import (
	"context"
	"fmt"
	"path"
	"slices"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/armid"
	"github.com/tenantry/tenantry/internal/azure"
	"github.com/tenantry/tenantry/internal/governance"
)

// delegationRemoval foretells what deleting a delegation will take, if that is what the removal does.
func (p *planning) delegationRemoval() {
	if !p.ok() || p.plan.Removal.Release {
		return
	}
	target, err := p.Held(p.ctx, p.plan.Target)
	if !p.answered("", err) || !target.Live() || !target.Ours() || target.Resource != armid.RegistrationAssignment {
		return
	}
	p.warnOfStranding(target)
	site := Site{p.Azure, p.Tenant}
	planned, err := delegationDeletion(p.ctx, p.Planner, site, target)
	if problem := governance.AsProblem(err); problem != nil {
		// It is no refusal, for that would keep a whole offboarding from starting.
		p.warn("As things are, this removal will fail. %s", problem.Error())
		return
	}
	if !p.answered("/assignmentId", err) {
		return
	}
	if !noCustomerCredential(site) {
		p.plan.Removal.Mends = planned.onboardAgain
		return
	}
	p.warn("Only the customer can delete the offer's registration definition, so it is released and stays in Azure. It gives no access by itself.")
	for _, name := range planned.harms {
		p.warn("The delegation %q gives a principal the same role, and Azure may take that away too. Have the customer deploy it again afterwards; POST /v1/tenants/%s/verify shows whether Tenantry's own access works.", name, p.Tenant.ID)
	}
}

// forecastDelegationRemoval completes a removal's endings with what its planning found.
func forecastDelegationRemoval(l governance.Ledger, r *governance.Request) {
	tenant := l.Tenant(r.ID.Tenant)
	for position, step := range r.Steps() {
		if step.Resource == armid.RegistrationDefinition && tenant.Lighthouse() && tenant.CustomerCredential == "" {
			r.Progress[position].Action = api.ActionNone
		}
	}
	// A delegation that stays for its other holds harms no other.
	if r.Progress[r.TargetPosition()].Action != api.ActionDelete {
		return
	}
	for _, step := range r.Plan.Removal.Mends {
		step.Assignment = governance.AssignmentID{} // its lock is taken only for the moment of the write
		r.Mend(r.TargetPosition(), step)
	}
}

// delegationDeletion checks that a delegation can be deleted, and finds those that may lose access with it.
func delegationDeletion(ctx context.Context, p *Planner, site Site, a *governance.Assignment) (planned deletion, _ error) {
	arm, err := delegationClient(site)
	if err != nil {
		return planned, err
	}
	witness := noCustomerCredential(site)
	all, err := delegationsAround(ctx, arm, a.Scope)
	switch {
	case witness && ShutOut(err) && a.InDoubt(): // a delete that got no answer has ended our access
		return deletion{gone: true}, nil
	case witness && ShutOut(err):
		return planned, customerMustRemove(a, "can no longer read it")
	case err != nil:
		return planned, err
	}
	going := offerIn(a.Body)
	if own := all.withID(a.AzureID); own != nil {
		going = offerOf(&own.Delegation)
	} else if witness {
		return deletion{gone: true}, nil
	}
	if witness {
		if err := mayEndDelegation(ctx, arm, site, all, a); err != nil {
			return planned, err
		}
	}

	for i := range all {
		other := &all[i]
		if other == all.withID(a.AzureID) || !other.InForce() || !going.shares(offerOf(&other.Delegation)) ||
			(!other.Scope.Contains(a.Scope) && !a.Scope.Contains(other.Scope)) {
			continue
		}
		if witness {
			planned.harms = append(planned.harms, other.Name)
			continue
		}
		id := armid.ID{Scope: other.Scope, Type: armid.RegistrationAssignment, Name: path.Base(other.ID)}
		step := governance.Step{
			Object:     offerOf(&other.Delegation).assignedAs(id, other.DefinitionID),
			Assignment: governance.AssignmentIDFor(site.Tenant.ID, p.delegationID(other.Scope, other.Name).Key()),
		}
		step.Summary = fmt.Sprintf("Onboarding %q again, since it shares a principal and role with %q", other.Name, going.Name)
		planned.onboardAgain = append(planned.onboardAgain, step)
	}
	return planned, nil
}

// mayEndDelegation refuses at once a delete for which the managing tenant has no right.
func mayEndDelegation(ctx context.Context, arm *azure.Client, site Site, all standings, a *governance.Assignment) error {
	manager, _ := site.Azure.ManagingTenant(site.Tenant)
	if offerIn(a.Body).ManagedBy != manager {
		return customerMustRemove(a, "is not its manager")
	}
	permissions, err := arm.Permissions(ctx, a.Scope)
	if err != nil {
		return err
	}
	// Contributor has the action too, but Azure asks for the role.
	delegated := all.where(func(s standing) bool {
		return s.ManagedBy == manager && s.Scope.Contains(a.Scope) && slices.ContainsFunc(s.Authorizations, EndsDelegations)
	})
	if delegated == nil || !permissions.Allows(string(armid.RegistrationAssignment)+"/delete") {
		return customerMustRemove(a, "lacks the role "+governance.RegistrationDeleteRole.String())
	}
	return nil
}

func customerMustRemove(a *governance.Assignment, because string) error {
	return governance.Refuse(governance.Conflict, "", "CustomerMustRemove",
		"Tenantry has no customerCredential here and %s, so only the customer can delete %s, under Service providers in the Azure portal. Once they have, remove it here with release.", because, a.AzureID)
}

// offerDeletion leaves a definition that only the customer can delete, or that someone else has also assigned.
func offerDeletion(ctx context.Context, _ *Planner, site Site, a *governance.Assignment) (deletion, error) {
	customer, ok := site.Azure.AsCustomer(site.Tenant)
	if !ok || a.Origin != api.OriginAdopted {
		return deletion{stays: !ok}, nil
	}
	all, err := delegationsIn(ctx, customer, a.Scope)
	return deletion{stays: all.sharing(a.AzureID, "") != nil}, err
}
