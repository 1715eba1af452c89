package azuresim

import (
	"cmp"
	"net/http"
	"slices"
	"strings"
)

const groupPrefix = "/providers/microsoft.management/managementgroups/"

type groupReference struct {
	ID          string `json:"id,omitempty"`
	Name        string `json:"name"`
	DisplayName string `json:"displayName"`
	Type        string `json:"type,omitempty"`
}

type managementGroup struct {
	envelope
	Properties struct {
		TenantID    string `json:"tenantId"`
		DisplayName string `json:"displayName"`
		Details     struct {
			Parent    groupReference   `json:"parent,omitzero"`
			Path      []groupReference `json:"path,omitempty"`
			Ancestors []string         `json:"managementGroupAncestors,omitempty"`
			Chain     []groupReference `json:"managementGroupAncestorsChain,omitempty"`
		} `json:"details"`
		Children []groupReference `json:"children,omitempty"`
	} `json:"properties"`
}

func newManagementGroup(t *tenant, name, displayName, parent string) *object {
	group := managementGroup{envelope: envelopeOf(resourceID("", typeManagementGroup, name), typeManagementGroup)}
	group.Properties.TenantID, group.Properties.DisplayName = t.id, displayName
	if parent != "" {
		group.Properties.Details.Parent = t.groupReference(groupPrefix + parent)
	}
	return newObject(group.ID, group)
}

func (t *tenant) rootGroup() string { return groupPrefix + t.id }

func (t *tenant) group(key string) *object { return t.shelf.ofType(typeManagementGroup)[key] }

func (t *tenant) groupReference(key string) groupReference {
	o := t.group(key)
	return groupReference{ID: o.id, Name: o.name, DisplayName: view[managementGroup](o).Properties.DisplayName}
}

// managementGroupOf returns the key of the group that a key starts with, or "".
func managementGroupOf(key string) string {
	rest, ok := strings.CutPrefix(key, groupPrefix)
	if !ok {
		return ""
	}
	name, _, _ := strings.Cut(rest, "/")
	return groupPrefix + name
}

func (w *world) tenantOfGroup(key string) string {
	for _, t := range w.tenants {
		if t.group(managementGroupOf(key)) != nil {
			return t.id
		}
	}
	return ""
}

// ancestry lists the keys of a group and of those above it. One planted with no parent hangs from the root.
func (t *tenant) ancestry(key string) []string {
	var keys []string
	for o := t.group(key); o != nil && !slices.Contains(keys, o.key); {
		keys = append(keys, o.key)
		o = t.group(cmp.Or(strings.ToLower(view[managementGroup](o).Properties.Details.Parent.ID), t.rootGroup()))
	}
	return keys
}

func getManagementGroup(c *call) *reply {
	o, t := c.stored(), c.at.tenant
	if o == nil {
		return c.forbidden(c.action(), c.id)
	}
	group := *view[managementGroup](o)
	details := &group.Properties.Details
	var chain []groupReference
	for _, key := range c.at.groups {
		chain = append(chain, t.groupReference(key))
	}
	switch strings.ToLower(c.query.Get("$expand")) {
	case "path":
		slices.Reverse(chain)
		details.Path = chain
	case "ancestors":
		details.Chain, details.Ancestors = chain[1:], nil
		for _, ancestor := range details.Chain {
			details.Ancestors = append(details.Ancestors, ancestor.Name)
		}
	case "children":
		group.Properties.Children = t.children(o.key)
	}
	return answer(http.StatusOK, group)
}

func (t *tenant) children(key string) []groupReference {
	var children []groupReference
	for other := range t.shelf.ofType(typeManagementGroup) {
		if above := t.ancestry(other); len(above) > 1 && above[1] == key {
			child := t.groupReference(other)
			child.Type = typeManagementGroup
			children = append(children, child)
		}
	}
	for _, sub := range t.reach {
		if sub.tenant == t && sub.managementGroup == key {
			children = append(children, groupReference{"/subscriptions/" + sub.id, sub.id, sub.name, "/subscriptions"})
		}
	}
	slices.SortFunc(children, func(a, b groupReference) int { return cmp.Compare(a.ID, b.ID) })
	return children
}
