package kinds

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/armid"
	"github.com/tenantry/tenantry/internal/governance"
)

const (
	// mostRemediated is Azure's limit. Its default of 500 would leave the rest unrepaired without a word.
	mostRemediated = 50_000
	// tasksAtOnce is one request's share of the 100 tasks that Azure runs in a tenant.
	tasksAtOnce = 50

	reEvaluate = api.RemediationResourceDiscoveryModeReEvaluateCompliance
)

func planRemediation(p *planning) {
	in := *p.Input.Remediation
	scope := p.policyScope(in.Scope)
	assignmentID, _ := p.id(assignmentField, in.PolicyAssignmentID, armid.PolicyAssignment)
	p.underAssignment(scope, assignmentID)
	p.checkDiscovery(scope, &in)
	if !p.ok() || !p.atHome("/scope", scope) {
		return
	}
	assigned, ok := p.linkedAssignment(assignmentID)
	if !ok {
		return
	}
	policy := p.assignedDefinition(assignmentField, assignmentID.Scope, &assigned)
	if policy == nil {
		return
	}
	// ARM has accepted the assignment's values, and they are not this caller's to mend.
	use, _ := p.applyPolicy(assignmentField, policy, &assigned)
	field, references := assignmentField, use.remediating(assigned.Overrides)
	if named := in.PolicyDefinitionReferenceID; named != "" {
		field = "/policyDefinitionReferenceId"
		if p.memberNamed(field, policy, named) {
			references = slices.DeleteFunc(references, func(reference string) bool { return !strings.EqualFold(reference, named) })
		}
	}
	if p.ok() && len(references) > 0 && assigned.Identity == nil {
		p.fault(assignmentField, "IdentityRequired", "%s has no identity to change resources with. Give the assignment one first.", assignmentID.Name)
	}
	if p.ok() {
		in.PolicyAssignmentID = assignmentID.String()
		step := governance.Step{
			Object: governance.Object{Scope: scope, Policy: assigned.PolicyDefinitionID}, Uses: []governance.AssignmentID{p.assignmentID(assignmentID)},
		}
		// Only the members that get a task are run.
		use.members = slices.DeleteFunc(use.members, func(member memberUse) bool { return !slices.Contains(references, member.referenceID) })
		r := p.surveyPolicy(assignmentField, scope, use, nil)
		p.holdToTenant(r)
		p.holdToRules(r, &step)
		p.showReaches(thePolicy, step.Reaches)
		p.addRemediations(field, in, references, step)
	}
}

// checkDiscovery checks how a task finds its resources, and fills in the default.
func (p *planning) checkDiscovery(scope armid.Scope, in *api.Remediation) {
	const field = "/resourceDiscoveryMode"
	if in.Filters != nil && len(in.Filters.ResourceIds) > 0 {
		in.Filters = new(*in.Filters)
		in.Filters.ResourceIds = slices.Clone(in.Filters.ResourceIds)
		for i, text := range in.Filters.ResourceIds {
			at := governance.Pointer("/filters/resourceIds", i)
			in.Filters.ResourceIds[i] = p.scopeUnder(at, text, scope).String()
		}
		if in.ResourceDiscoveryMode == reEvaluate {
			p.fault(field, "InvalidDiscoveryMode", "Azure cannot evaluate again for named resources. Leave out this field or filters.resourceIds.")
			return
		}
		in.ResourceDiscoveryMode = api.RemediationResourceDiscoveryModeExistingNonCompliant
	}
	if in.ResourceDiscoveryMode = cmp.Or(in.ResourceDiscoveryMode, reEvaluate); in.ResourceDiscoveryMode == reEvaluate {
		p.evaluable(field, scope)
	}
}

func (p *planning) evaluable(field string, scope armid.Scope) bool {
	if scope.Level() == armid.ManagementGroup {
		p.fault(field, "InvalidDiscoveryMode",
			"Azure cannot evaluate a management group on demand. Ask for a remediation in each subscription, or for one here with the resourceDiscoveryMode ExistingNonCompliant.")
	}
	return scope.Level() != armid.ManagementGroup
}

// remediateAssigned adds the tasks for the policy assignment at a position, after its grants.
func (p *planning) remediateAssigned(position int, grants []int, references []string) {
	if assigned := p.plan.Steps[position]; p.evaluable("/remediate", assigned.Scope) {
		p.addRemediations("/remediate", api.Remediation{PolicyAssignmentID: assigned.ID().String(), ResourceDiscoveryMode: reEvaluate}, references, governance.Step{
			Object: governance.Object{Scope: assigned.Scope, Policy: assigned.Policy}, Needs: append([]int{position}, grants...),
		})
	}
}

// addRemediations adds one task for each member. Each step starts as base.
func (p *planning) addRemediations(field string, task api.Remediation, references []string, base governance.Step) {
	if len(references) == 0 {
		p.fault(field, "NothingToRemediate", "Only the effects deployIfNotExists and modify repair resources, and this comes to neither with the assignment's values and overrides.")
		return
	}
	p.actionDelegated("/scope", base.Scope, string(armid.Remediation)+"/write")
	base.Needs = append(base.Needs, p.registered(api.KindRemediation, base.Scope, armid.Remediation)...)
	task.ResourceCount = cmp.Or(task.ResourceCount, mostRemediated)
	assignment := task.PolicyAssignmentID[strings.LastIndexByte(task.PolicyAssignmentID, '/')+1:]
	for i, reference := range references {
		task.PolicyDefinitionReferenceID = reference
		properties := membersOf(encode(task))
		delete(properties, "scope")

		step := base
		step.Goal, step.Kind, step.Resource, step.Body = governance.Ran, api.KindRemediation, armid.Remediation, encode(envelope[members]{Properties: properties})
		step.Summary, step.Privilege = "Remediation of "+assignment, "it changes resources with a policy's identity"
		if reference != "" {
			step.Summary += fmt.Sprintf(", member %q", reference)
		}
		if i >= tasksAtOnce {
			step.Needs = append(slices.Clone(base.Needs), len(p.plan.Steps)-tasksAtOnce)
		}
		p.add(step)
	}
}

// remediationTask is the properties of a task as ARM shows it.
type remediationTask struct {
	api.Remediation
	ProvisioningState string
	DeploymentStatus  struct{ TotalDeployments, SuccessfulDeployments, FailedDeployments int }
}

// What a task has come to.
const (
	taskRunning      = "Running"
	taskRepaired     = "Repaired"
	taskNothingWrong = "NothingToRepair"
	taskNothingKnown = "NothingEvaluated"
	taskLimitReached = "LimitReached"
	taskFailed       = "Failed"
)

// outcome goes by the counts, since ARM also calls a task that looked at nothing Succeeded, and one that partly failed Complete.
func (t *remediationTask) outcome() string {
	counts := t.DeploymentStatus
	switch {
	case hasCaseless([]string{"Failed", "Canceled", "Cancelled"}, t.ProvisioningState):
		return taskFailed
	case !hasCaseless([]string{"Succeeded", "Complete"}, t.ProvisioningState):
		return taskRunning
	case counts.FailedDeployments > 0 || counts.SuccessfulDeployments < counts.TotalDeployments:
		return taskFailed
	case counts.TotalDeployments == 0 && strings.EqualFold(string(t.ResourceDiscoveryMode), string(reEvaluate)):
		return taskNothingWrong
	case counts.TotalDeployments == 0:
		return taskNothingKnown
	case counts.TotalDeployments == t.ResourceCount:
		return taskLimitReached
	default:
		return taskRepaired
	}
}

var remediations = &Resource{
	Type:     armid.Remediation,
	Strategy: task{outcome: remediationOutcome, patience: 24 * time.Hour},
	learn: func(_ *governance.Object, object json.RawMessage) api.Outputs {
		task := open[remediationTask](object).Properties
		counts := task.DeploymentStatus
		return api.Outputs{
			"outcome": encode(task.outcome()), "totalDeployments": encode(counts.TotalDeployments),
			"successfulDeployments": encode(counts.SuccessfulDeployments), "failedDeployments": encode(counts.FailedDeployments),
		}
	},
	// Each request has its own tasks, and a second try at a step finds the first one's.
	identify: func(p *Planner, request governance.RequestID, step *governance.Step) error {
		task := open[api.Remediation](step.Body).Properties
		step.Name = p.derivedName(request.String(), step.Scope.Key(), task.PolicyAssignmentID, task.PolicyDefinitionReferenceID)
		return nil
	},
}

func remediationOutcome(object json.RawMessage) *governance.Problem {
	shown := open[remediationTask](object)
	switch task, counts := &shown.Properties, shown.Properties.DeploymentStatus; task.outcome() {
	case taskFailed:
		return governance.Refuse(governance.Conflict, "", "RemediationFailed",
			"The task ended as %s: %d of %d deployments succeeded and %d failed. Azure lists the reasons under %s. Check the identity's roles, then retry.",
			task.ProvisioningState, counts.SuccessfulDeployments, counts.TotalDeployments, counts.FailedDeployments, shown.ID)
	case taskNothingKnown:
		return governance.Refuse(governance.Conflict, "", "NothingEvaluated",
			"The task repaired nothing: Azure knew of no resource that is not compliant, and did not look. Ask again with the resourceDiscoveryMode ReEvaluateCompliance.")
	default:
		return nil
	}
}
