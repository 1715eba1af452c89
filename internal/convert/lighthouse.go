package convert

import (
	"strings"

	"github.com/tenantry/tenantry/client"
	"github.com/tenantry/tenantry/internal/armid"
)

// lighthouseParameters reads the parameter files of Microsoft's samples and of those derived from them.
func (c *converter) lighthouseParameters(n *node) {
	n.rename("name", "mspOfferName", "mspName", "managedByName", "registrationDefinitionName")
	n.rename("description", "mspOfferDescription", "managedByDescription", "registrationDescription")
	n.rename("authorizations", "managedByAuthorizations")
	n.drop("enableDefaultTelemetry", "enableTelemetry")
	if offer := n.take("marketplaceOffer"); strings.EqualFold(offer.text(), "Yes") {
		c.fault(offer, "a Marketplace offer is bought in Azure, and cannot be asked for here; set it to No to delegate without the plan")
	} else if offer != nil {
		c.note(offer, "it is not Yes, so the Marketplace plan is left out")
	}
	n.drop("marketplacePublisherId", "marketplaceOfferId", "marketplacePlanId", "marketplacePlanVersion")

	scopes := c.delegatedScopes(n)
	for i, scope := range scopes {
		if i > 0 {
			n = n.clone()
		}
		c.add(client.KindDelegation, scope, n)
	}
}

// delegatedScopes keeps a delegation to the resource groups that its file
// names: the whole subscription would be more access than the file gives.
func (c *converter) delegatedScopes(n *node) []armid.Scope {
	var groups []*node
	if group := n.take("rgName", "resourceGroupName"); group != nil {
		groups = append(groups, group)
	}
	if list := n.take("resourceGroups"); list != nil {
		if len(list.elements()) == 0 {
			c.fault(list, `it must list at least one resource group, like [{"rgName": "rg-app"}]`)
		}
		for _, entry := range list.elements() {
			if name := entry.get("rgName"); name != nil {
				entry = name
			}
			groups = append(groups, entry)
		}
	}
	switch whole := c.Scope.Level() == armid.Subscription; {
	case !whole && len(groups) > 1:
		c.fault(groups[0], "the file names %d resource groups; give their subscription as --scope", len(groups))
		return nil
	case !whole && len(groups) == 1 && !strings.EqualFold(groups[0].text(), c.Scope.Name()):
		c.note(groups[0], "--scope takes the place of this resource group")
		fallthrough
	case !whole, len(groups) == 0:
		return []armid.Scope{c.Scope}
	}
	var scopes []armid.Scope
	for _, group := range groups {
		c.refuseIn(group, valuePlaceholders)
		scope, err := armid.ParseScope(c.Scope.String() + "/resourceGroups/" + group.text())
		if err != nil || scope.Level() != armid.ResourceGroup {
			c.fault(group, "it is not the name of a resource group")
			continue
		}
		scopes = append(scopes, scope)
	}
	return scopes
}

func (c *converter) registrationDefinition(n *node) {
	n.drop("name", "manageeTenantId", "manageeTenantName", "managedByTenantName")
	n.rename("name", "registrationDefinitionName")
	c.add(client.KindDelegation, c.Scope, n)
}
