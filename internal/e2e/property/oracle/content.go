package oracle

import (
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
)

// compared are the fields that the test's requests and its changes in Azure can set.
var compared = map[string][]string{
	RoleType:        {"principalId", "roleDefinitionId", "description", "condition"},
	PolicyType:      {"policyDefinitionId", "displayName", "description", "parameters", "enforcementMode", "notScopes", "identity"},
	DefinitionType:  {"displayName", "description", "policyRule"},
	InitiativeType:  {"displayName", "description", "policyDefinitions"},
	ExemptionType:   {"policyAssignmentId", "exemptionCategory", "description"},
	RemediationType: {"policyAssignmentId"},
	OfferType:       {"registrationDefinitionName", "description", "authorizations"},
	StackType:       {"parameters", "tags"},
	GroupType:       {"tags"},
}

// addedByAzure are members that Azure fills in, at any depth.
var addedByAzure = map[string][]string{
	"identity":          {"principalId", "tenantId"},
	"parameters":        {"type"},
	"policyDefinitions": {"definitionVersion", "effectiveDefinitionVersion", "latestDefinitionVersion"},
}

// value is one value of an object, in lower case. An authorization is one value, whose text has two words.
type value struct{ field, path, text string }

// content is the set of an object's values. Every list is taken as a set.
type content map[value]bool

func contentOf(armType string, body json.RawMessage) content {
	var top map[string]any
	_ = json.Unmarshal(body, &top) // what is no object has no content
	properties, _ := top["properties"].(map[string]any)
	c := content{}
	for _, field := range compared[armType] {
		if field == "identity" || field == "tags" {
			c.add(field, "", top[field])
		} else {
			c.add(field, "", properties[field])
		}
	}
	// Azure's defaults.
	delete(c, value{"identity", ".type", "none"})
	if armType == PolicyType && properties["enforcementMode"] == nil {
		c.add("enforcementMode", "", "Default")
	}
	return c
}

func (c content) add(field, at string, node any) {
	switch node := node.(type) {
	case nil:
	case []any:
		for _, entry := range node {
			c.add(field, at, entry)
		}
	case map[string]any:
		if field == "authorizations" {
			c.add(field, at, fmt.Sprint(node["principalId"], " ", node["roleDefinitionId"]))
			return
		}
		for name, member := range node {
			if !slices.Contains(addedByAzure[field], name) {
				c.add(field, at+"."+name, member)
			}
		}
	default:
		text := strings.ToLower(fmt.Sprint(node))
		if field == "roleDefinitionId" {
			text = path.Base(text)
		}
		if text != "" {
			c[value{field, strings.ToLower(at), text}] = true
		}
	}
}

func (c content) equal(other content) bool { return maps.Equal(c, other) }

func (c content) where(keep func(value) bool) content {
	kept := maps.Clone(c)
	maps.DeleteFunc(kept, func(v value, _ bool) bool { return !keep(v) })
	return kept
}

func (c content) without(other content) content {
	return c.where(func(v value) bool { return !other[v] })
}

func (c content) only(field string) content {
	return c.where(func(v value) bool { return v.field == field })
}

func (c content) except(field string) content { return c.without(c.only(field)) }

func (c content) String() string {
	var values []string
	for v := range c {
		values = append(values, v.field+v.path+"="+v.text)
	}
	slices.Sort(values)
	return "[" + strings.Join(values, ", ") + "]"
}
