package kinds

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/armid"
	"github.com/tenantry/tenantry/internal/azure"
	"github.com/tenantry/tenantry/internal/blueprint"
	"github.com/tenantry/tenantry/internal/governance"
)

// Blueprints is where published blueprints are kept, and what their assignments hold.
type Blueprints interface {
	// Compiled returns a published version, or nil if there is none that CallerIn the context may use.
	Compiled(ctx context.Context, name, version string) (*blueprint.Blueprint, api.BlueprintVersion, error)
	// Parts returns the assignments on which one has a hold.
	Parts(context.Context, governance.AssignmentID) ([]*governance.Assignment, error)
}

const (
	// blueprintAssignmentType is not ARM's, whose service for blueprints Tenantry never calls.
	blueprintAssignmentType armid.Type = "Tenantry/blueprintAssignments"
	// mostBlueprintSteps bounds a plan, whose progress is saved whole after each step.
	mostBlueprintSteps = 1000
	// readingToAccept is how old a reading of a subscription's groups, policies and permissions may be to accept a request.
	readingToAccept = 5 * time.Second
	// takesOver names what is adopted, which has a name that Azure's own service gave it.
	takesOver = "It takes over %s."
)

// blueprintAssignments holds the parts of a blueprint. It is the first step of its plan.
var blueprintAssignments = &Resource{
	Type:     blueprintAssignmentType,
	Strategy: virtual{},
	fields: []field{
		{name: "blueprint", normal: caseless},
		{name: "version", normal: caseless},
		{name: "parameters", normal: parameterValues},
		{name: "resourceGroups", normal: caseless},
		{name: "identity", normal: normalIdentity},
		{name: "location", normal: region},
		{name: "locks"},
	},
	weakens: func(changes []api.Difference) string {
		if slices.ContainsFunc(changes, func(d api.Difference) bool { return d.Field == "locks" && d.Actual != nil }) {
			return "it changes or lifts the locks of a blueprint"
		}
		return ""
	},
}

// assigning is a blueprint on its way to the steps of one assignment.
type assigning struct {
	*planning
	in           api.BlueprintAssignment
	subscription armid.Scope
	site         blueprint.Target
	deny         denySettings
	maxAge       time.Duration
	// parts are what the assignment holds from earlier requests.
	parts []*governance.Assignment

	// done holds, by node, the steps after which the node and all before it stand.
	done map[string][]int
	// sources says, by artifact, where its outputs come from, and reads which of them are used.
	sources map[string]source
	reads   map[string][]string
	// grants holds the position of each role assignment, so that none is planned twice.
	grants      map[governance.AssignmentID]int
	standing    map[string][]standingPolicy
	granted     map[string][]json.RawMessage
	permissions map[string]*azure.Role
	// told holds the faults that an artifact has had, which others need not repeat.
	told map[api.Fault]bool
}

// planBlueprintAssignment refuses and adopts only by fresh readings. The worker reads again before it writes.
func planBlueprintAssignment(p *planning) {
	if !p.plan.Adopt && p.ok() {
		blank := p.plan
		if planBlueprint(p, readingToAccept); p.err != nil || p.ok() {
			return
		}
		p.plan, p.faults = blank, nil
	}
	planBlueprint(p, 0)
}

func planBlueprint(p *planning, maxAge time.Duration) {
	b := &assigning{
		planning: p, maxAge: maxAge, in: *p.Input.BlueprintAssignment, done: map[string][]int{}, sources: map[string]source{}, reads: map[string][]string{},
		grants: map[governance.AssignmentID]int{}, standing: map[string][]standingPolicy{}, permissions: map[string]*azure.Role{}, told: map[api.Fault]bool{},
		granted: map[string][]json.RawMessage{},
	}
	compiled := b.readRequest()
	if !p.ok() || !b.readSubscription() {
		return
	}
	nodes := b.bindNodes(compiled)
	if b.readLocks(); !p.ok() {
		return
	}
	p.target(p.add(governance.Step{Object: governance.Object{
		Kind: api.KindBlueprintAssignment, Resource: blueprintAssignmentType, Scope: b.subscription, Name: b.in.Name,
		Body: encode(envelope[api.BlueprintAssignment]{Properties: b.in}), Spec: encode(b.in),
		Summary: fmt.Sprintf("Blueprint %s %s, assigned as %s", b.in.Blueprint, b.in.Version, b.in.Name),
	}}))
	var err error
	if b.parts, err = p.Blueprints.Parts(p.ctx, p.plan.Target); err != nil {
		p.fail(err)
		return
	}
	b.noteReads(nodes)
	b.fetchPolicies(nodes)
	for i := 0; i < len(nodes) && p.err == nil; i++ {
		if b.expand(&nodes[i]); len(p.plan.Steps) > mostBlueprintSteps {
			p.fault("/version", "TooManySteps", "The assignment comes to more than %d steps. Split the blueprint, or grant roles to groups.", mostBlueprintSteps)
			return
		}
	}
}

// readRequest checks what needs no call to ARM, and returns the version asked for.
func (b *assigning) readRequest() *blueprint.Blueprint {
	in := &b.in
	if b.subscription = b.scope("/scope", in.Scope); !b.subscription.IsZero() && b.subscription.Level() != armid.Subscription {
		b.fault("/scope", "InvalidScope", "A blueprint is assigned to one subscription. Use a rollout to reach many.")
	}
	in.Scope, in.Name = b.subscription.String(), strings.TrimSpace(in.Name)
	if err := armid.CheckName(in.Name); err != nil {
		b.fault("/name", "InvalidName", "The name %v.", err)
	}
	if in.Locks != nil && in.Locks.Mode == api.BlueprintLocksModeNone {
		in.Locks = nil
	}
	compiled, published, err := b.Blueprints.Compiled(b.ctx, strings.TrimSpace(in.Blueprint), strings.TrimSpace(in.Version))
	if err != nil {
		b.fail(err)
	} else if compiled == nil {
		b.fault("/version", "BlueprintNotFound", "There is no published version %q of a blueprint named %q that you may use. Check both with its publisher, or in GET /v1/blueprints.", in.Version, in.Blueprint)
	}
	in.Blueprint, in.Version = published.Blueprint, published.Version
	return compiled
}

// readSubscription reads what a blueprint's expressions and resource groups depend on.
func (b *assigning) readSubscription() bool {
	home, err := b.arm.Home(b.ctx, b.subscription)
	if !b.answered("/scope", err) {
		return false
	}
	b.site = blueprint.Target{
		SubscriptionID: home.ID.String(), TenantID: b.Tenant.ID.String(), DisplayName: home.DisplayName,
		Location: shortRegion(cmp.Or(b.in.Location, b.Tenant.Location)), Groups: map[string]string{},
	}
	groups, err := b.arm.RecentList(b.ctx, azure.Query{Type: armid.ResourceGroupType, Scope: b.subscription}, b.maxAge)
	for _, object := range groups {
		group := open[struct{}](object)
		b.site.Groups[strings.ToLower(group.Name)] = shortRegion(group.Location)
	}
	return b.answered("/scope", err)
}

func shortRegion(location string) string { return string(region([]byte(location))) }

func (b *assigning) bindNodes(compiled *blueprint.Blueprint) []blueprint.Node {
	groups := map[string]blueprint.Placement{}
	for placeholder, group := range b.in.ResourceGroups {
		groups[placeholder] = blueprint.Placement{Name: group.Name, Location: group.Location}
	}
	nodes, faults := compiled.Bind(b.site, b.in.Parameters, groups)
	for _, fault := range faults {
		b.fault(fault.Pointer, fault.Code, "%s", fault.Sentence())
	}
	return nodes
}

// expand adds a node's steps, after those of the nodes that it depends on.
func (b *assigning) expand(n *blueprint.Node) {
	part := governance.Step{Holder: b.plan.Target, Needs: []int{0}}
	for _, id := range n.DependsOn {
		part.Needs = append(part.Needs, b.done[id]...)
	}
	slices.Sort(part.Needs)
	part.Needs = slices.Clip(slices.Compact(part.Needs))

	scope := b.subscription
	if n.ResourceGroup != "" {
		if scope = b.scope("/resourceGroups", scope.String()+"/resourceGroups/"+n.ResourceGroup); scope.IsZero() {
			return
		}
	}
	steps, faults, warnings := len(b.plan.Steps), len(b.faults), len(b.plan.Warnings)
	switch n.Kind {
	case blueprint.KindResourceGroup:
		b.addGroup(n, scope, part)
	case blueprint.KindRoleAssignment:
		b.addRoles(n, scope, part)
	case blueprint.KindPolicyAssignment:
		b.addPolicy(n, scope, part)
	case blueprint.KindTemplate:
		b.addTemplate(n, scope, part)
	}
	b.attribute(n, faults, warnings)

	for position := steps; position < len(b.plan.Steps); position++ {
		b.done[n.ID] = append(b.done[n.ID], position)
	}
	if steps == len(b.plan.Steps) {
		b.done[n.ID] = append(b.done[n.ID], part.Needs...)
	}
}

// attribute names the node in the faults and warnings that it has caused. They were
// written for a request of the node's own kind, so it also points them at this one's fields.
func (b *assigning) attribute(n *blueprint.Node, faults, warnings int) {
	subject := fmt.Sprintf("Artifact %q: ", n.Name)
	if n.Kind == blueprint.KindResourceGroup {
		subject = fmt.Sprintf("Resource group %q: ", n.Name)
	}
	for i := warnings; i < len(b.plan.Warnings); i++ {
		b.plan.Warnings[i] = subject + b.plan.Warnings[i]
	}
	kept := b.faults[:faults]
	for _, fault := range b.faults[faults:] {
		if fault.Pointer = b.root + ownField(n, strings.TrimPrefix(fault.Pointer, b.root)); b.told[fault] {
			continue
		}
		b.told[fault] = true
		if fault.Detail = subject + fault.Detail; strings.Contains(fault.Detail, "identityRoles") {
			fault.Detail += " A blueprint has no identityRoles, so take the artifact out and assign its policy by a request of its own."
		}
		kept = append(kept, fault)
	}
	b.faults = kept
}

func ownField(n *blueprint.Node, field string) string {
	first, _, _ := strings.Cut(strings.TrimPrefix(field, "/"), "/")
	if slices.Contains([]string{"scope", "identity", "location", "resourceGroups", "locks"}, first) {
		return field
	}
	for name, origin := range n.Origins {
		if strings.EqualFold(field, governance.Pointer("/parameters", name)) {
			return governance.Pointer("/parameters", origin)
		}
	}
	return "/version"
}

// partName is a GUID that stays the same for one part of this assignment.
func (b *assigning) partName(parts ...string) string {
	return b.derivedName(b.subscription.Key(), strings.ToLower(b.in.Name), strings.ToLower(strings.Join(parts, "|")))
}

// need refuses the request unless Tenantry may take an action at a scope. It never grants itself the right.
func (b *assigning) need(field string, scope armid.Scope, action string) {
	if b.Tenant.Lighthouse() {
		b.actionDelegated(field, scope, action)
		return
	}
	for _, at := range []armid.Scope{scope.Container(), scope} {
		if b.permissions[at.Key()] == nil {
			permitted, err := b.arm.RecentPermissions(b.ctx, at, b.maxAge)
			if !b.answered(field, err) {
				return
			}
			b.permissions[at.Key()] = permitted
		}
		if b.permissions[at.Key()].Allows(action) {
			return
		}
	}
	b.fault(field, "ActionNotPermitted", "Tenantry has no role at %s that allows %s. Give its principal one; it grants itself nothing.", scope, action)
}
