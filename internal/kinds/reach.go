package kinds

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/google/uuid"

	"github.com/tenantry/tenantry/internal/armid"
	"github.com/tenantry/tenantry/internal/azure"
	"github.com/tenantry/tenantry/internal/blueprint"
	"github.com/tenantry/tenantry/internal/governance"
)

// reach is a survey of a blueprint's template or of a policy, with what it takes to report on it.
type reach struct {
	blueprint.Survey
	// subject is what the messages call it, such as "Its template".
	subject string
	// field is to blame for what none of the given parameters has.
	field string
	given map[string]json.RawMessage
}

// fieldFor returns the parameter that has a scope's subscription, if one does.
func (r *reach) fieldFor(scope armid.Scope) string {
	for _, name := range slices.Sorted(maps.Keys(r.given)) {
		if strings.Contains(strings.ToLower(string(r.given[name])), scope.Container().Name()) {
			return governance.Pointer("/parameters", name)
		}
	}
	return r.field
}

// subscriptionsOf returns each subscription once, and leaves out what is above subscriptions.
func subscriptionsOf(scopes ...[]armid.Scope) (subscriptions []armid.Scope) {
	for _, scope := range slices.Concat(scopes...) {
		if _, inSubscription := scope.Subscription(); inSubscription {
			subscriptions = append(subscriptions, scope.Container())
		}
	}
	return blueprint.SortedScopes(subscriptions)
}

// outside returns the scopes that a step's own does not cover, sorted.
func outside(own armid.Scope, scopes ...[]armid.Scope) []armid.Scope {
	return blueprint.SortedScopes(slices.DeleteFunc(slices.Concat(scopes...), own.Contains))
}

// foreign returns the first subscription that is not the tenant's, with the reason. Each costs a read, so it looks no further.
//
// One that the token cannot see, and that is only named, is returned as unseen, since the token can do nothing there.
// That is only for a caller who reads every tenant: any other would learn from it which ones the token sees.
func (r *reach) foreign(ctx context.Context, home func(armid.Scope) error) (refused armid.Scope, unseen []armid.Scope, err error) {
	for _, subscription := range subscriptionsOf(r.Reaches, r.Mentions) {
		err := home(subscription)
		refusal, onlyNamed := azure.AsError(err), !slices.ContainsFunc(r.ActsIn, subscription.Equal)
		if refusal != nil && refusal.Code == azure.CodeSubscriptionNotVisible && onlyNamed && azure.RevealsWrongTenant(ctx) {
			unseen = append(unseen, subscription)
		} else if err != nil {
			return subscription, nil, err
		}
	}
	return armid.Scope{}, unseen, nil
}

// holdToTenant refuses what is not the tenant's.
func (p *planning) holdToTenant(r *reach) {
	refused, unseen, err := r.foreign(p.ctx, p.home)
	if err != nil {
		p.answered(r.fieldFor(refused), err)
		return
	}
	for _, subscription := range unseen {
		p.warnOnce("%s names %s, which this tenant's credential cannot see. Azure may refuse it.", r.subject, subscription)
	}
	if problem := refuseAbove(p.Tenant, r); problem != nil {
		p.fault(r.field, problem.Code(), "%s", problem.Error())
	}
}

func refuseAbove(tenant *governance.Tenant, r *reach) *governance.Problem {
	if len(r.Above) == 0 || !tenant.Lighthouse() {
		return nil
	}
	return governance.Refuse(governance.Invalid, "", "AboveSubscription",
		"%s reaches above the subscriptions at %s, and Lighthouse delegates nothing there. Take that out, or reach the tenant directly.", r.subject, strings.Join(r.Above, ", "))
}

// holdToRules puts what is reached and granted on the step, for the rules to judge, and shows it in the plan.
func (p *planning) holdToRules(r *reach, step *governance.Step) {
	step.Reaches = outside(step.Scope, step.Reaches, r.Reaches)
	for _, written := range r.Roles {
		// What is not known is the zero GUID, which only a rule for all roles or principals covers.
		principal, _ := armid.ParseGUID(written.PrincipalID)
		step.Roles, step.Principals, step.MaybeGroup = append(step.Roles, roleOf(written)), append(step.Principals, principal), true
		if principal != uuid.Nil {
			p.notOurselves(r.field, principal)
		}
		verb := "grants"
		if written.Conditional {
			verb = "may grant"
		}
		_, name := p.templateRole(r.field, step.Scope, written)
		p.warnOnce("%s %s %s to %s, at %s (%s).", r.subject, verb, name, written.PrincipalID, grantedAt(written), written.Pointer)
	}
	if unseen := sortedSet(slices.Concat(r.Hidden, r.Unplaced)); len(unseen) > 0 {
		p.warnOnce("The plan cannot see all that %s does at %s.", strings.ToLower(r.subject), strings.Join(unseen, ", "))
	}
}

func (p *planning) showReaches(subject string, scopes []armid.Scope) {
	texts := make([]string, len(scopes))
	for i, scope := range scopes {
		texts[i] = scope.String()
	}
	if len(texts) > 0 {
		p.warn("%s also reaches %s.", subject, strings.Join(texts, ", "))
	}
}

func roleOf(written blueprint.TemplateRole) uuid.UUID {
	id, _ := armid.ParseGUID(path.Base(written.RoleDefinitionID))
	return id
}

// templateRole returns the role that a template grants, and its name in words.
// A template may define the role itself, so one that is not found is nil and no fault.
func (p *planning) templateRole(field string, seenFrom armid.Scope, written blueprint.TemplateRole) (*azure.Role, string) {
	if id := roleOf(written); id != uuid.Nil {
		if role, err := p.arm.Role(p.ctx, seenFrom, id); p.answered(field, err) && role != nil {
			return role, fmt.Sprintf("the role %s (%s)", strings.TrimSpace(role.Name), id)
		}
	}
	return nil, "the role " + written.RoleDefinitionID
}

func grantedAt(written blueprint.TemplateRole) string {
	deployedTo := "the scope that it deploys to"
	if written.DeployedTo.Level() >= armid.Subscription {
		deployedTo = written.DeployedTo.String()
	}
	if _, err := armid.ParseScope(written.Scope); err == nil || written.Scope == "" {
		return cmp.Or(written.Scope, deployedTo)
	}
	return written.Scope + " in " + deployedTo
}

// checkAtHome is asked just before a write, since an id can be a late value, and a subscription can move while a request waits.
func checkAtHome(ctx context.Context, site Site, step *governance.Step, r *reach) error {
	arm, err := site.Azure.For(site.Tenant)
	if err == nil {
		_, _, err = r.foreign(ctx, func(subscription armid.Scope) error {
			_, err := arm.Home(ctx, subscription)
			return err
		})
	}
	// What planning has seen may show again. Nobody has ever seen a late value's subscription.
	if ShutOut(err) && hasLateParameters(step) {
		return azure.AsError(err).Problem()
	}
	return err
}

func hasLateParameters(step *governance.Step) bool {
	return slices.ContainsFunc(step.Late, func(late governance.LateValue) bool { return late.Expression != nil })
}
