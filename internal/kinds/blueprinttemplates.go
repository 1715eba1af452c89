package kinds

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/armid"
	"github.com/tenantry/tenantry/internal/blueprint"
	"github.com/tenantry/tenantry/internal/governance"
)

const (
	mostExcludedPrincipals, mostExcludedActions = 5, 200
	// subnetJoin is spared by a blueprint's locks, and not by a stack's unless it is listed.
	subnetJoin = "Microsoft.Network/virtualNetworks/subnets/join/action"
)

// readLocks turns the assignment's locks into the deny settings of its stacks.
func (b *assigning) readLocks() {
	locks := b.in.Locks
	if b.deny.Mode = denyNothing; locks == nil {
		return
	}
	if b.deny.Mode = "denyDelete"; locks.Mode == api.BlueprintLocksModeAllResourcesReadOnly {
		b.deny.Mode = "denyWriteAndDelete"
	}
	// As Azure's service spared the assignment's identity, or an upgrade would be denied.
	own, err := b.arm.Principal(b.ctx)
	b.answered("/locks", err)
	principals := []string{own.String()}
	for _, principal := range locks.ExcludedPrincipals {
		principals = append(principals, principal.String())
	}
	b.deny.ExcludedPrincipals, b.deny.ExcludedActions = sortedSet(principals), sortedSet(append([]string{subnetJoin}, locks.ExcludedActions...))
	if len(b.deny.ExcludedPrincipals) > mostExcludedPrincipals {
		b.fault("/locks/excludedPrincipals", "TooManyExclusions",
			"Azure allows %d principals, and Tenantry must be one of them to upgrade what it has locked. Name at most %d, or a group.", mostExcludedPrincipals, mostExcludedPrincipals-1)
	}
	if most := mostExcludedActions - len(armExclusions); len(b.deny.ExcludedActions) > most {
		b.fault("/locks/excludedActions", "TooManyExclusions", "Azure allows %d actions, of which it and Tenantry add three. Name at most %d, or use wildcards.", mostExcludedActions, most-1)
	}
}

// addTemplate adds the stack that deploys a template artifact.
func (b *assigning) addTemplate(n *blueprint.Node, scope armid.Scope, part governance.Step) {
	for _, name := range slices.Sorted(maps.Keys(n.References)) {
		field := governance.Pointer("/parameters", name)
		if vault := b.scope(field, n.References[name].KeyVault.ID); !vault.IsZero() && b.atHome(field, vault) {
			b.need(field, vault, "Microsoft.KeyVault/vaults/deploy/action")
		}
	}
	wanted := stackProperties{
		Description: fmt.Sprintf("Template %s of the blueprint assignment %s", n.Name, b.in.Name), Template: n.Template, Parameters: n.WrappedParameters(), DenySettings: b.deny,
	}
	if n.ResourceGroup != "" {
		// A lock reaches a resource's children, and never a group's, which only a subscription's template can declare.
		wanted.DeploymentScope, wanted.DenySettings.ApplyToChildScopes = scope.String(), b.in.Locks != nil
	}
	for _, name := range slices.Sorted(maps.Keys(n.Deferred)) {
		wanted.Parameters = setMember(wanted.Parameters, strings.Split(governance.Pointer("", name), "/")[1:], encode(members{"value": encode(placeholderFor(n.Deferred[name]))}))
		part.Late = append(part.Late, b.lateValue(parameterPointer(name), lateInput{Node: n.Only(name)}))
	}
	part.Privilege = "it deploys a template, which can do anything"
	b.surveyTemplate(n, scope, &part)
	b.sources[n.Name] = source{Stack: b.addStack(n, scope, part, wanted)}
}

// groupTemplate declares a resource group. Deploying it replaces the group's tags, so it is given those that are there.
const groupTemplate = `{"$schema":"https://schema.management.azure.com/schemas/2018-05-01/subscriptionDeploymentTemplate.json#","contentVersion":"1.0.0.0",` +
	`"parameters":{"name":{"type":"string"},"location":{"type":"string"},"tags":{"type":"object"}},` +
	`"resources":[{"type":"Microsoft.Resources/resourceGroups","apiVersion":"2024-07-01",` +
	`"name":"[parameters('name')]","location":"[parameters('location')]","tags":"[parameters('tags')]"}]}`

// lockGroup adds a stack that manages the resource group itself. Deleting a group
// would otherwise delete what is in it, whatever the deny settings on that.
func (b *assigning) lockGroup(n *blueprint.Node, part governance.Step, group int) {
	type given struct {
		Value string `json:"value"`
	}
	part.Needs, part.Privilege = []int{group}, "it locks a resource group, even against its owners"
	part.Late = []governance.LateValue{{Pointer: parameterPointer(tagsOutput) + "/value", Step: group, Output: tagsOutput}}
	b.addStack(n, b.subscription, part, stackProperties{
		Description: fmt.Sprintf("Lock on the resource group %s, for the blueprint assignment %s", n.ResourceGroup, b.in.Name),
		Template:    json.RawMessage(groupTemplate), DenySettings: b.deny,
		Parameters: encode(map[string]given{"name": {n.ResourceGroup}, "location": {n.Location}, tagsOutput: {"(those that the group has)"}}),
	})
}

var notInStackName = regexp.MustCompile(`[^a-z0-9]+`)

// addStack adds a node's stack. Every stack lives at the subscription, out of reach of those who own only a resource group.
func (b *assigning) addStack(n *blueprint.Node, deployedTo armid.Scope, step governance.Step, wanted stackProperties) int {
	const longestLabel = 50 // with a GUID, within ARM's 90
	label := clip(notInStackName.ReplaceAllString(strings.ToLower(b.in.Name+" "+n.Name), "-"), longestLabel)
	name := strings.TrimLeft(label+"-"+b.partName(n.ID, n.ResourceGroup), "-")

	b.need("/scope", b.subscription, string(armid.DeploymentStack)+"/write")
	b.need("/scope", deployedTo, "Microsoft.Resources/deployments/write")
	location, locked := b.site.Location, b.in.Locks != nil
	for _, held := range b.parts {
		if held.Resource == armid.DeploymentStack && held.Name == name {
			before := open[struct{ DenySettings denySettings }](held.Body)
			location, locked = before.Location, locked || before.Properties.DenySettings.Mode != denyNothing
		}
	}
	if locked {
		b.need("/locks", b.subscription, string(armid.DeploymentStack)+"/manageDenySetting/action")
	}
	if location == "" {
		b.fault("/location", "LocationRequired", "A deployment stack needs a location, and the tenant has none. Give one here, or set the tenant's.")
	}

	wanted.ActionOnUnmanage = detachAll
	digest := fmt.Sprintf("%x", sha256.Sum256(slices.Concat(wanted.Template, wanted.Parameters)))
	spec := stackSpec{BlueprintAssignment: api.BlueprintAssignment{Scope: b.in.Scope, Name: b.in.Name, Blueprint: b.in.Blueprint, Version: b.in.Version}}
	if n.Kind == blueprint.KindTemplate {
		spec.Keep = sortedSet(b.reads[n.Name])
	}
	step.Kind, step.Resource, step.Scope, step.Name, step.Auxiliary = api.KindBlueprintAssignment, armid.DeploymentStack, b.subscription, name, true
	step.Summary, step.Spec = wanted.Description, encode(spec)
	step.Body = encode(stack{envelope[stackProperties]{Location: location, Properties: wanted}, map[string]string{markKey: b.Installation.String(), digestTag: digest}})
	return b.add(step)
}
