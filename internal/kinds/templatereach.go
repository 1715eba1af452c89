package kinds

import (
	"context"
	"regexp"
	"strings"

	"github.com/google/uuid"

	"github.com/tenantry/tenantry/internal/armid"
	"github.com/tenantry/tenantry/internal/blueprint"
	"github.com/tenantry/tenantry/internal/governance"
	"github.com/tenantry/tenantry/internal/params"
	"github.com/tenantry/tenantry/internal/params/rawjson"
)

const itsTemplate = "Its template"

// givesOtherAccess finds a vault's access policies and delegations, which are access that is no role assignment.
var givesOtherAccess = regexp.MustCompile(`(?i)"accessPolicies"\s*:\s*(\[\s*\{|")|/registrationAssignments"`)

// surveyTemplate holds what can be seen of a template artifact to Tenantry's own rights, the tenant and the rules.
func (b *assigning) surveyTemplate(n *blueprint.Node, scope armid.Scope, step *governance.Step) {
	r := &reach{Survey: n.Survey(b.site), subject: itsTemplate, field: "/version", given: membersOf(n.WrappedParameters())}
	for _, action := range r.Actions {
		b.need("/scope", scope, action)
	}
	b.holdToTenant(r)
	if problem := refuseUnplaced(Site{b.Azure, b.Tenant}, r); problem != nil {
		b.fault(r.field, problem.Code(), "%s", problem.Error())
	}
	if b.plan.Term.Timed() && (len(r.Roles)+len(r.Hidden) > 0 || givesOtherAccess.Match(n.Template)) {
		b.fault(r.field, "CannotBeTimed", "The template %s may grant access, and what a template has made stays when its assignment ends. "+
			"Leave out the expiry, or grant roles with roleAssignment artifacts.", n.Name)
	}
	step.Scope = b.subscription // where its stack is, whichever group it deploys to
	b.holdToRules(r, step)
	b.showReaches(itsTemplate, step.Reaches)
	for _, written := range r.Roles {
		if !written.Conditional {
			b.needToGrant(scope, written)
		}
	}
}

func (b *assigning) needToGrant(scope armid.Scope, written blueprint.TemplateRole) {
	switch role, name := b.templateRole("/version", b.subscription, written); {
	case !b.Tenant.Lighthouse():
		b.need("/scope", scope, grantAction)
	case !written.CrossTenant:
		b.refuseOrdinaryGrant(name)
	case role != nil:
		b.roleDelegated("/version", scope, role)
	}
}

// refuseUnplaced is for a template that is deployed with the managing tenant's token, which reaches every customer.
func refuseUnplaced(site Site, r *reach) *governance.Problem {
	manager, _ := site.Azure.ManagingTenant(site.Tenant)
	if len(r.Unplaced) == 0 || !site.Tenant.Lighthouse() && manager != site.Tenant.ID {
		return nil
	}
	return governance.Refuse(governance.Invalid, "", "SubscriptionUnknown",
		"The subscription that its template reaches at %s cannot be worked out, and through Lighthouse it could be another customer's. "+
			"Build the id with resourceId or pass it whole as a parameter of the blueprint, and write linked templates inline.",
		strings.Join(r.Unplaced, ", "))
}

// surveyStack surveys a stack's step as it is sent, with its late values.
func surveyStack(tenant uuid.UUID, step *governance.Step) *reach {
	sent := open[stackProperties](step.Body).Properties
	// A group's lock only hands back the tags that the group has, whatever those say.
	if rawjson.Equal(sent.Template, []byte(groupTemplate)) {
		return &reach{}
	}
	n := blueprint.Node{Template: sent.Template, Parameters: params.Values{}, References: map[string]params.Reference{}}
	if group, err := armid.ParseScope(sent.DeploymentScope); err == nil {
		n.ResourceGroup = group.Name()
	}
	for name, wrapped := range membersOf(sent.Parameters) {
		if reference, err := params.ParseReference(wrapped); err == nil {
			n.References[name] = reference
		} else {
			n.Parameters[name] = params.Unwrap(wrapped)
		}
	}
	return &reach{Survey: n.Survey(blueprint.Target{SubscriptionID: step.Scope.Name(), TenantID: tenant.String()}), subject: itsTemplate}
}

// checkTemplate holds a stack to the tenant just before it is written, when all its values are known.
func checkTemplate(ctx context.Context, site Site, step *governance.Step) error {
	r := surveyStack(site.Tenant.ID, step)
	if problem := refuseAbove(site.Tenant, r).Join(refuseUnplaced(site, r)); problem != nil {
		return problem
	}
	for _, written := range r.Roles {
		if principal, notKnown := armid.ParseGUID(written.PrincipalID); notKnown == nil {
			if err := refuseOwnPrincipal(ctx, site, principal); err != nil {
				return err
			}
		}
	}
	return checkAtHome(ctx, site, step, r)
}
