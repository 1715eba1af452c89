package azuresim

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
)

type stack struct {
	envelope
	Location   string            `json:"location,omitempty"`
	Tags       map[string]string `json:"tags,omitzero"`
	Properties stackProperties   `json:"properties"`
	SystemData systemData        `json:"systemData,omitzero"`
}

type stackProperties struct {
	Template     json.RawMessage `json:"template,omitempty"`
	Parameters   arguments       `json:"parameters,omitzero"`
	Description  string          `json:"description,omitempty"`
	Target       string          `json:"deploymentScope,omitempty"`
	OnUnmanage   unmanageActions `json:"actionOnUnmanage"`
	DenySettings denySettings    `json:"denySettings"`
	stackRun
}

// stackRun is what the last deployment left.
type stackRun struct {
	State         string            `json:"provisioningState,omitempty"`
	CorrelationID string            `json:"correlationId"`
	DeploymentID  string            `json:"deploymentId,omitempty"`
	Duration      string            `json:"duration,omitempty"`
	Outputs       map[string]output `json:"outputs,omitzero"`
	Error         *armError         `json:"error,omitempty"`
	Resources     []stackResource   `json:"resources,omitzero"`
	Detached      []stackResource   `json:"detachedResources,omitzero"`
	Deleted       []stackResource   `json:"deletedResources,omitzero"`
	Failed        []stackResource   `json:"failedResources,omitzero"`
	Validated     []stackResource   `json:"validatedResources,omitzero"`
}

type stackResource struct {
	ID         string `json:"id"`
	Status     string `json:"status,omitempty"`
	DenyStatus string `json:"denyStatus,omitempty"`
}

type unmanageActions struct {
	Resources        string `json:"resources"`
	ResourceGroups   string `json:"resourceGroups,omitempty"`
	ManagementGroups string `json:"managementGroups,omitempty"`
	Undeletable      string `json:"resourcesWithoutDeleteSupport,omitempty"`
}

func (a unmanageActions) deletes(p path) bool {
	if p.is(typeResourceGroup) {
		return strings.EqualFold(a.ResourceGroups, "delete")
	}
	return strings.EqualFold(a.Resources, "delete")
}

// stackJob is one request to validate or deploy a stack.
type stackJob struct {
	*call
	own      path
	sent     stack
	template json.RawMessage
	given    arguments
	location string
}

func (c *call) readStack(own path) (*stackJob, *reply) {
	job := &stackJob{call: c, own: own}
	if refusal := c.read(&job.sent); refusal != nil {
		return nil, refusal
	}
	p, scope := &job.sent.Properties, parsePath(own.scope)
	job.template, job.given, job.location = p.Template, p.Parameters, region(job.sent.Location)
	if scope.is(typeResourceGroup) {
		job.location = region(view[plainResource](c.at.shelf().get(scope)).Location)
	}
	const code = "InvalidDeploymentStack"
	switch target := job.target(); {
	case !scope.is(typeSubscription) && !scope.is(typeResourceGroup) && !scope.is(typeManagementGroup):
		return nil, invalid(code, "A stack lives at a management group, a subscription or a resource group.")
	case !isGroupOrStackName(own.name):
		return nil, invalid(code, "The name '%s' is invalid.", own.name)
	case job.location == "" && !scope.is(typeResourceGroup):
		return nil, invalid("LocationRequired", "A stack above a resource group needs a location.")
	case p.Template == nil:
		return nil, invalid(code, "A stack needs a template; the simulator follows no templateLink.")
	case !containsFold([]string{"delete", "detach"}, p.OnUnmanage.Resources):
		return nil, invalid(code, "actionOnUnmanage.resources is delete or detach.")
	case !c.world.contains(c.at.tenant, scope.key, target):
		return nil, invalid(code, "The deploymentScope '%s' is not under the stack's scope.", p.Target)
	case target.group != "" && c.world.find(c.at.tenant, target.id) == nil:
		return nil, missingGroup(target.group)
	}
	p.Template, p.Parameters, p.stackRun = nil, job.shownParameters(), stackRun{CorrelationID: c.correlation}
	if c.world.opts.Readings.NewerStackDefaultsShow {
		p.OnUnmanage.Undeletable = cmp.Or(p.OnUnmanage.Undeletable, "fail")
	}
	job.sent.envelope = envelopeOf(resourceID(own.scope, typeStack, own.name), typeStack)
	return job, p.DenySettings.complete()
}

// target is the scope that the template is deployed to.
func (j *stackJob) target() path { return parsePath(cmp.Or(j.sent.Properties.Target, j.own.scope)) }

// shownParameters adds each parameter's type and leaves secure values out.
func (j *stackJob) shownParameters() arguments {
	declared, shown := decodeLeniently[armTemplate](j.template).Parameters, arguments{}
	for name, arg := range j.given {
		parameter, _ := lookupFold(declared, name)
		if arg.Type = strings.ToLower(parameter.Type); parameter.secure() {
			arg.Value = nil
		}
		shown[name] = arg
	}
	return shown
}

func (c *call) stackOperations(location, kind string) string {
	return c.subscriptionID() + "/providers/Microsoft.Resources/locations/" + cmp.Or(location, defaultLocation) + "/" + kind
}

// startStackOperation runs finish later. Unlike other providers', its statuses are in lower camel case.
func (c *call) startStackOperation(location, meanwhile string, finish func() *armError) *operation {
	status := func(op *operation, state string, fault *armError) *reply {
		return answer(http.StatusOK, operationStatus{ID: op.id, Name: op.name, Status: state, Error: fault})
	}
	op := c.start(c.stackOperations(location, "deploymentStackOperationStatus"), func(op *operation) *reply {
		if fault := finish(); fault != nil {
			return status(op, "failed", fault)
		}
		return status(op, "succeeded", nil)
	})
	op.current = status(op, meanwhile, nil)
	return op
}

// preflight reads the template and makes the resource groups that it declares, storing nothing.
func (j *stackJob) preflight() (all declared, outputs map[string]output, groups []*object, fault *armError) {
	target := j.target()
	if outputs, fault = j.newDeployment(target, j.location, j.template, j.given, &all).run(); fault != nil {
		return all, nil, nil, fault
	}
	inside := *j.call
	inside.path = target
	inside.at, _ = j.world.locate(j.at.tenant, target)
	for _, group := range all.groups {
		o, refusal := inside.newResourceGroup(group.Name, group)
		if refusal == nil {
			refusal = j.require("Microsoft.Resources/subscriptions/resourceGroups/write", o.path)
		}
		if refusal != nil {
			return all, nil, nil, &decodeLeniently[struct{ Error armError }](refusal.body).Error
		}
		groups = append(groups, o)
	}
	for _, group := range all.targets {
		if !containsFold(all.ids, group.id) && j.world.find(j.at.tenant, group.id) == nil {
			return all, nil, nil, &armError{Code: "ResourceGroupNotFound", Message: fmt.Sprintf("Resource group '%s' could not be found.", group.name)}
		}
	}
	return all, outputs, groups, nil
}

func validateStack(c *call) *reply {
	job, refusal := c.readStack(c.parent())
	if refusal != nil {
		return refusal
	}
	return c.accepted(c.stackOperations(job.location, "deploymentStackOperationResults"), func() *reply {
		all, _, _, fault := job.preflight()
		if fault != nil {
			return answer(http.StatusBadRequest, map[string]value{"error": fault, "properties": struct{}{}})
		}
		valid := stack{envelope: job.sent.envelope, Properties: job.sent.Properties}
		valid.Properties.Validated = []stackResource{}
		d := job.newDeployment(job.target(), job.location, job.template, job.given, &all)
		for name, parameter := range d.template.Parameters {
			if _, given := lookupFold(job.given, name); !given && known(d.named("parameters", name)) {
				valid.Properties.Parameters[name] = argument{Type: parameter.Type, Value: d.named("parameters", name)}
			}
		}
		for _, id := range all.ids {
			valid.Properties.Validated = append(valid.Properties.Validated, stackResource{ID: id})
		}
		return answer(http.StatusOK, valid)
	})
}

// checkStackChange guards a stack that is busy, and deny settings old or new.
func (c *call) checkStackChange(old *object, denies bool) *reply {
	if old != nil {
		p := view[stack](old).Properties
		if p.State == "initializing" || p.State == "deleting" {
			return failure(http.StatusConflict, "DeploymentStackInNonTerminalState", "The stack '%s' is still %s.", c.name, p.State)
		}
		denies = denies || p.DenySettings.denies()
	}
	if denies {
		return c.require(typeStack+"/manageDenySetting/action", c.path)
	}
	return nil
}

func putStack(c *call) *reply {
	job, refusal := c.readStack(c.path)
	if refusal != nil {
		return refusal
	}
	p, old := &job.sent.Properties, c.stored()
	if refusal := cmp.Or(c.checkStackChange(old, p.DenySettings.denies()), c.checkQuota("DeploymentStack", 800)); refusal != nil {
		return refusal
	}
	none := []stackResource{}
	job.sent.SystemData = c.stampSystemData(old)
	p.State, p.Resources, p.Detached, p.Deleted, p.Failed = "initializing", none, none, none, none
	// The answer lists no resources even on an update, though the stack still holds them.
	answered := answer(createdOrOK(old), job.sent)
	if old != nil {
		p.Resources = view[stack](old).Properties.Resources
	}
	begun := job.save()
	return c.announce(answered, c.startStackOperation(job.location, p.State, func() *armError {
		if c.stored() != begun {
			return &armError{Code: "DeploymentStackResourceNotFound", Message: "The stack went while it was being deployed."}
		}
		job.deploy()
		job.save()
		return p.Error
	}))
}

func (j *stackJob) save() *object {
	o := newObject(j.sent.ID, j.sent)
	o.attachment = j.template
	j.world.put(j.at, o)
	return o
}

func (j *stackJob) deploy() {
	p := &j.sent.Properties
	p.DeploymentID = resourceID(j.target().id, typeDeployment, j.name)
	p.Duration = fmt.Sprintf("PT%gS", j.world.timing.operation.Seconds())
	all, outputs, groups, fault := j.preflight()
	if fault != nil {
		p.State, p.Error = "failed", &armError{Code: "DeploymentStackDeploymentFailed", Message: fault.Message, Details: []armError{*fault}}
		return
	}
	for _, group := range groups {
		at, _ := j.world.locate(j.at.tenant, group.path)
		j.world.put(at, group)
	}
	dropped := slices.DeleteFunc(slices.Clone(p.Resources), func(r stackResource) bool { return containsFold(all.ids, r.ID) })
	p.Detached, p.Deleted = j.unmanage(dropped, p.OnUnmanage)
	p.State, p.Outputs, p.Resources = "succeeded", outputs, []stackResource{}
	for _, id := range all.ids {
		p.Resources = append(p.Resources, stackResource{id, "managed", p.DenySettings.Mode})
	}
}

// unmanage lets resources go. Deleting a resource group deletes all that is in it.
func (c *call) unmanage(resources []stackResource, actions unmanageActions) (detached, deleted []stackResource) {
	detached, deleted = []stackResource{}, []stackResource{}
	for _, resource := range resources {
		p := parsePath(resource.ID)
		if at, ok := c.world.locate(c.at.tenant, p); ok && actions.deletes(p) {
			c.world.removeTree(at, p.key)
			deleted = append(deleted, stackResource{ID: resource.ID})
		} else {
			detached = append(detached, stackResource{ID: resource.ID})
		}
	}
	return detached, deleted
}

func deleteStack(c *call) *reply {
	o := c.stored()
	if o == nil {
		return &reply{status: http.StatusNoContent}
	}
	if refusal := c.checkStackChange(o, false); refusal != nil {
		return refusal
	}
	going := *view[stack](o)
	actions := unmanageActions{Resources: c.query.Get("unmanageAction.Resources"), ResourceGroups: c.query.Get("unmanageAction.ResourceGroups")}
	if !containsFold([]string{actions.Resources, actions.ResourceGroups}, "delete") {
		c.world.remove(c.at, o)
		return &reply{status: http.StatusOK}
	}
	going.Properties.State = "deleting"
	c.world.put(c.at, newObject(o.id, going))
	return c.announce(&reply{status: http.StatusAccepted}, c.startStackOperation(region(going.Location), "deleting", func() *armError {
		c.unmanage(going.Properties.Resources, actions)
		c.world.removeTree(c.at, o.key)
		return nil
	}))
}

func missingStack(p path) *reply {
	if p.group != "" {
		return notFound("DeploymentStackResourceNotFound", "The deployment stack '%s' could not be found.", p.id)
	}
	return missingResource(p)
}

func getStack(c *call) *reply {
	if o := c.stored(); o != nil {
		return o.reply(http.StatusOK)
	}
	return missingStack(c.path)
}

func listStacks(c *call) *reply { return c.list(c.atScope(typeStack), largestPage, asStored) }

func exportTemplate(c *call) *reply {
	if o := c.at.shelf().get(c.parent()); o != nil {
		return answer(http.StatusOK, map[string]json.RawMessage{"template": o.attachment})
	}
	return missingStack(c.parent())
}
