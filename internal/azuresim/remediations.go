package azuresim

import (
	"cmp"
	"net/http"
	"slices"
	"strings"
)

const (
	invalidRemediation = "InvalidCreateRemediationRequest"
	reEvaluate         = "ReEvaluateCompliance"
	running            = "Running"
	cancelling         = "Cancelling"
	failed             = "Failed"
)

type remediation struct {
	envelope
	Properties remediationProperties `json:"properties"`
	SystemData systemData            `json:"systemData,omitzero"`
}

type remediationProperties struct {
	AssignmentID  string `json:"policyAssignmentId"`
	ReferenceID   string `json:"policyDefinitionReferenceId,omitempty"`
	DiscoveryMode string `json:"resourceDiscoveryMode"`
	Filters       struct {
		Locations   []string `json:"locations,omitzero"`
		ResourceIDs []string `json:"resourceIds,omitzero"`
	} `json:"filters,omitzero"`
	Threshold *struct {
		Percentage float64 `json:"percentage"`
	} `json:"failureThreshold,omitempty"`
	ResourceCount int `json:"resourceCount,omitempty"`
	Parallel      int `json:"parallelDeployments,omitempty"`

	State         string           `json:"provisioningState"`
	CreatedOn     string           `json:"createdOn"`
	LastUpdatedOn string           `json:"lastUpdatedOn"`
	Status        deploymentCounts `json:"deploymentStatus"`
	CorrelationID string           `json:"correlationId"`
}

type deploymentCounts struct {
	Total      int `json:"totalDeployments"`
	Successful int `json:"successfulDeployments"`
	Failed     int `json:"failedDeployments"`
}

type remediationDeployment struct {
	ResourceID    string    `json:"remediatedResourceId"`
	Status        string    `json:"status"`
	Location      string    `json:"resourceLocation"`
	CreatedOn     string    `json:"createdOn"`
	LastUpdatedOn string    `json:"lastUpdatedOn"`
	Error         *armError `json:"error,omitempty"`
}

func remediationRuns(o *object) bool {
	return o != nil && slices.Contains([]string{accepted, running, cancelling}, view[remediation](o).Properties.State)
}

// remediationRun carries a task from Accepted through Running to its end.
type remediationRun struct {
	*call
	task        remediation
	targets     []*object
	deployments []remediationDeployment
	saved       *object
}

func putRemediation(c *call) *reply {
	run := &remediationRun{call: c}
	if refusal := c.read(&run.task); refusal != nil {
		return refusal
	}
	p, old := &run.task.Properties, c.stored()
	p.AssignmentID, p.DiscoveryMode = keyOf(p.AssignmentID), cmp.Or(p.DiscoveryMode, "ExistingNonCompliant")
	if refusal := c.checkRemediation(p); refusal != nil {
		return refusal
	}
	run.task.envelope = envelope{ID: strings.TrimSuffix(c.key, strings.ToLower(c.name)) + c.name, Name: c.name, Type: typeRemediation}
	run.task.SystemData = c.stampSystemData(old)
	p.CreatedOn, p.CorrelationID, p.Status = c.world.timestamp(), c.correlation, deploymentCounts{}
	if !strings.EqualFold(p.DiscoveryMode, reEvaluate) && len(run.discover()) == 0 {
		return run.save(succeeded).reply(createdOrOK(old))
	}
	for i, step := range []func(){run.begin, run.finish} {
		c.world.after(c.world.timing.operation/2<<i, func() {
			if c.stored() == run.saved {
				step()
			}
		})
	}
	return run.save(accepted).reply(createdOrOK(old))
}

func (c *call) checkRemediation(p *remediationProperties) *reply {
	assignment, assigned, refusal := c.linkedAssignment(p.AssignmentID)
	again := strings.EqualFold(p.DiscoveryMode, reEvaluate)
	switch {
	case refusal != nil:
		return refusal
	case longerThan(c.name, 260) || strings.ContainsAny(c.name, `%^#\&?`):
		return invalid(invalidRemediation, "The name '%s' is too long or has a barred character.", c.name)
	case !c.at.covers(assignment.scopeKey(), c.key):
		return invalid(invalidRemediation, "A remediation lies at or under its assignment's scope.")
	case len(assigned.Properties.Members) > 0 && p.ReferenceID == "":
		return invalid(invalidRemediation, "Remediating an initiative needs a policyDefinitionReferenceId.")
	case !again && !strings.EqualFold(p.DiscoveryMode, "ExistingNonCompliant"):
		return invalid(invalidRemediation, "The resourceDiscoveryMode '%s' is unknown.", p.DiscoveryMode)
	case len(p.Filters.ResourceIDs) > 100 || again && p.Filters.ResourceIDs != nil:
		return invalid(invalidRemediation, "filters.resourceIds holds at most 100 ids, and excludes re-evaluation.")
	case p.ResourceCount < 0 || p.ResourceCount > 50_000 || p.Parallel < 0 || p.Parallel > 30,
		p.Threshold != nil && (p.Threshold.Percentage < 0 || p.Threshold.Percentage > 1):
		return invalid(invalidRemediation, "resourceCount, parallelDeployments or failureThreshold is out of range.")
	case remediationRuns(c.stored()):
		return failure(http.StatusConflict, "InvalidUpdateRemediationRequest", "The remediation '%s' is still running.", c.name)
	}
	return nil
}

func (r *remediationRun) save(state string) *object {
	r.task.Properties.State, r.task.Properties.LastUpdatedOn = state, r.world.timestamp()
	r.saved = newObject(r.task.ID, r.task)
	r.saved.attachment = listOf(r.deployments).body
	r.world.put(r.at, r.saved)
	return r.saved
}

func (r *remediationRun) locationOf(state *object) string {
	if resource := r.world.find(r.at.tenant, state.scope); resource != nil {
		return cmp.Or(region(decodeLeniently[plainResource](resource.raw).Location), defaultLocation)
	}
	return defaultLocation
}

// discover lists the states that are known to need this task.
func (r *remediationRun) discover() []*object {
	p := r.task.Properties
	passes := func(allowed []string, text string) bool { return len(allowed) == 0 || containsFold(allowed, text) }
	var targets []*object
	for _, f := range r.world.findings(r.at, r.scopeKey()) {
		if f.compliance == nonCompliant && f.assignment == p.AssignmentID && strings.EqualFold(f.reference, p.ReferenceID) &&
			passes(p.Filters.ResourceIDs, f.state.scope) && passes(p.Filters.Locations, r.locationOf(f.state)) {
			targets = append(targets, f.state)
		}
	}
	return targets[:min(len(targets), cmp.Or(p.ResourceCount, 500))]
}

func (r *remediationRun) begin() {
	if strings.EqualFold(r.task.Properties.DiscoveryMode, reEvaluate) {
		r.scan()
	}
	r.targets = r.discover()
	for _, state := range r.targets {
		r.deployments = append(r.deployments, remediationDeployment{
			ResourceID: state.scopeKey(), Status: "Evaluating", Location: r.locationOf(state),
			CreatedOn: r.world.timestamp(), LastUpdatedOn: r.world.timestamp(),
		})
	}
	r.task.Properties.Status.Total = len(r.targets)
	r.save(running)
}

func (r *remediationRun) finish() {
	p := &r.task.Properties
	for i, state := range r.targets {
		d := &r.deployments[i]
		if d.LastUpdatedOn = r.world.timestamp(); r.identityMayRepair(state) {
			d.Status = succeeded
			p.Status.Successful++
			r.world.evaluateState(r.at.tenant, state, "Compliant")
		} else {
			d.Status, d.Error = failed, &armError{Code: "PolicyAuthorizationFailed", Message: "The assignment's identity lacks the policy's roles here."}
			p.Status.Failed++
		}
	}
	switch {
	case p.Status.Failed == 0:
		r.save(succeeded)
	case p.Status.Successful == 0, p.Threshold != nil && float64(p.Status.Failed) > p.Threshold.Percentage*float64(p.Status.Total):
		r.save(failed)
	default:
		r.save("Complete")
	}
}

// identityMayRepair reports whether the assignment's identity holds, over a
// resource, the policy's roles or others with all their actions.
func (r *remediationRun) identityMayRepair(state *object) bool {
	o := r.world.find(r.at.tenant, r.task.Properties.AssignmentID)
	at, ok := r.world.locate(r.at.tenant, state.path)
	if o == nil || !ok {
		return false
	}
	assignment := view[policyAssignment](o)
	held := r.world.rightsOver(caller{tenant: at.tenant.id, principal: assignment.Identity.principal()}, at, state.key)
	lacks := func(roleID string) bool {
		needed := r.world.role(at, lastSegment(roleID))
		return needed == nil || !slices.ContainsFunc(held, func(h right) bool { return h.includes(needed) })
	}
	return slices.ContainsFunc(r.world.appliedPolicies(at.tenant, assignment), func(policy appliedPolicy) bool {
		return strings.EqualFold(policy.ReferenceID, r.task.Properties.ReferenceID) && policy.remediates() && !slices.ContainsFunc(policy.roles, lacks)
	})
}

func (r right) includes(role *object) bool {
	return r.role == strings.ToLower(role.name) || !slices.ContainsFunc(view[roleDefinition](role).Properties.Permissions, func(p permission) bool {
		return slices.ContainsFunc(p.Actions, func(action string) bool { return !r.allows(action) })
	})
}

// onRemediation runs an action on the task that the call's path leads through.
func onRemediation(act func(*call, *object) *reply) func(*call) *reply {
	return func(c *call) *reply {
		if o := c.at.shelf().get(c.parent()); o != nil {
			return act(c, o)
		}
		return notFound("RemediationNotFound", "The remediation '%s' is not found.", c.parent().name)
	}
}

func listDeployments(_ *call, o *object) *reply {
	if o.attachment == nil {
		return listOf[remediationDeployment](nil)
	}
	return &reply{status: http.StatusOK, body: o.attachment}
}

func cancelRemediation(c *call, o *object) *reply {
	if !remediationRuns(o) {
		return invalid("InvalidCancelRemediationRequest", "The remediation '%s' has already ended.", o.name)
	}
	run := &remediationRun{call: c, task: *view[remediation](o)}
	c.world.after(c.world.timing.operation/2, func() {
		if c.at.shelf().get(o.path) == run.saved {
			run.save("Canceled")
		}
	})
	return run.save(cancelling).reply(http.StatusOK)
}

func listRemediations(c *call) *reply {
	f, refusal := c.filter("policyAssignmentId")
	if refusal != nil {
		return refusal
	}
	found := append(c.atScope(typeRemediation), c.world.below(c.at, selection{armType: typeRemediation}, c.scopeKey())...)
	return c.list(slices.DeleteFunc(found, func(o *object) bool {
		return !f.allows("policyAssignmentId", view[remediation](o).Properties.AssignmentID)
	}), policyPage, asStored)
}
