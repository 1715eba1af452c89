package convert

import (
	"regexp"
	"slices"
	"strings"

	"github.com/tenantry/tenantry/client"
	"github.com/tenantry/tenantry/internal/armid"
)

// resolvedVersions are what ARM adds wherever a definition is referred to.
var resolvedVersions = []string{"latestDefinitionVersion", "effectiveDefinitionVersion"}

// customDefinition matches the id of a definition that is not built in, whatever stands for its scope.
var customDefinition = regexp.MustCompile(`(?i)^/*[^/].*(/providers/Microsoft\.Authorization/policy(?:Set)?Definitions/.+)$`)

func (c *converter) moveReference(holder *node) {
	holder.drop(resolvedVersions...)
	id := holder.get("policyDefinitionId")
	if parts := customDefinition.FindStringSubmatch(id.text()); parts != nil {
		id.value = c.Scope.Container().String() + parts[1]
	}
}

func (c *converter) policyDefinition(n *node) { c.definition(client.KindPolicyDefinition, n) }

func (c *converter) policySetDefinition(n *node) {
	for _, member := range n.get("policyDefinitions").elements() {
		c.moveReference(member)
	}
	for _, group := range n.get("policyDefinitionGroups").elements() {
		group.dropNulls()
	}
	c.definition(client.KindPolicySetDefinition, n)
}

func (c *converter) definition(kind client.Kind, n *node) {
	if origin := n.take("policyType"); slices.Contains([]string{"builtin", "static"}, strings.ToLower(origin.text())) {
		c.note(origin, "%s is built in, so it is left out; delete policyType to make a custom copy", n.get("name").text())
		return
	}
	n.drop("versions")
	// The Azure CLI writes null for all that a declaration leaves out.
	for _, declaration := range n.get("parameters").members() {
		declaration.dropNulls()
		declaration.get("metadata").dropNulls()
	}
	c.add(kind, c.Scope.Container(), n)
}

func (c *converter) policyAssignment(n *node) {
	if was := n.take("scope"); strings.Contains(strings.ToLower(was.text()), "/resourcegroups/") {
		c.noteWider(was)
	}
	c.moveReference(n)
	n.drop("instanceId")
	if kind := strings.ToLower(n.get("assignmentType").text()); kind == "custom" || kind == "notspecified" {
		n.drop("assignmentType")
	}
	if sku := n.take("sku"); sku != nil {
		c.note(sku, "it is left out, since ARM no longer uses it")
	}
	identity := n.get("identity")
	identity.drop("principalId", "tenantId")
	for _, attached := range identity.get("userAssignedIdentities").members() {
		attached.value = object{}
	}
	if identity.dropNulls(); identity.empty() {
		n.drop("identity")
	}
	c.add(client.KindPolicyAssignment, c.Scope, n)
}

func (c *converter) noteWider(was *node) {
	if c.Scope.Level() < armid.ResourceGroup {
		c.note(was, "the file assigns it within a resource group, and the request to all of %s", c.Scope)
	}
}

// policyParameters reads the parameters of the Azure resource modules for policy assignments.
func (c *converter) policyParameters(n *node) {
	n.drop("managementGroupId", "subscriptionId", "enableDefaultTelemetry", "enableTelemetry")
	if group := n.take("resourceGroupName"); !group.empty() {
		c.noteWider(group)
	}
	n.rename("identityRoles", "roleDefinitionIds")
	if message := n.get("nonComplianceMessage"); !message.empty() && n.get("nonComplianceMessages") == nil {
		n.set("nonComplianceMessages", message.with([]*node{message.with(object{"message": n.take("nonComplianceMessage")})}))
	}
	if kind := n.get("identity"); kind.text() != "" {
		identity := kind.with(object{"type": kind})
		if id := n.take("userAssignedIdentityId"); !id.empty() {
			identity.set("userAssignedIdentities", id.with(object{id.text(): id.with(object{})}))
		}
		n.set("identity", identity)
	}
	c.policyAssignment(n)
}
