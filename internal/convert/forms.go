package convert

import (
	"path/filepath"
	"strings"

	"github.com/tenantry/tenantry/internal/armid"
	"github.com/tenantry/tenantry/internal/params/rawjson"
)

const knownForms = "convert reads policy definitions, initiatives and assignments, Lighthouse delegations and blueprint assignments"

// anything converts a resource or a list of them, in ARM's form or flattened.
func (c *converter) anything(n *node) {
	list := n
	if n.get("value").elements() != nil {
		if list = n.get("value"); !n.get("nextLink").empty() {
			c.fault(n.get("nextLink"), "this is one page of a longer list; save every page, and delete nextLink from each")
		}
	}
	if list.elements() == nil {
		c.resource(n)
	}
	for _, element := range list.elements() {
		c.resource(element)
	}
}

func (c *converter) resource(n *node) {
	has := func(key string) bool { return n.get(key) != nil || n.get("properties").get(key) != nil }
	armType := n.get("type").text()
	is := func(t armid.Type, key string) bool {
		return strings.EqualFold(armType, string(t)) || armType == "" && has(key)
	}
	switch {
	case has("blueprintId"), c.Blueprint != "" && isValueMap(n):
		c.blueprintAssignment(n)
	case is(armid.PolicyDefinition, "policyRule"):
		c.policyDefinition(c.flatten(n))
	case is(armid.PolicySetDefinition, "policyDefinitions"):
		c.policySetDefinition(c.flatten(n))
	case is(armid.PolicyAssignment, "policyDefinitionId"):
		c.policyAssignment(c.flatten(n))
	case is(armid.RegistrationDefinition, "authorizations"):
		c.registrationDefinition(c.flatten(n))
	case armType != "":
		c.fault(n.get("type"), "%s, not %s", knownForms, rawjson.Brief(armType))
	case n.get("requests") != nil || n.get("tenantId") != nil:
		c.fault(n, "this is a request file already; give it to plan or apply")
	case isValueMap(n) && n.get("authorizations") == nil:
		c.fault(n, "these are bare parameter values; if they are a blueprint's, name it with --blueprint and --blueprint-version")
	default:
		c.fault(n, "this is in no known form; %s", knownForms)
	}
}

// flatten merges properties into the resource, as requests and the Azure CLI
// have them, and drops the fields that only say where and what it is.
func (c *converter) flatten(n *node) *node {
	if properties := n.get("properties"); properties.members() != nil {
		n.drop("properties")
		for _, key := range properties.keys() {
			inner := properties.members()[key]
			if outer := n.get(key); outer != nil && inner.value != nil && !rawjson.Equal(outer.json(), inner.json()) {
				c.fault(inner, "%s has another value outside properties; keep one", key)
			} else if outer == nil {
				n.set(key, inner)
			}
		}
	}
	if id := n.take("id").text(); n.get("name") == nil && id != "" {
		n.set("name", n.with(id[strings.LastIndex(id, "/")+1:]))
	}
	n.drop("$schema", "type", "apiVersion", "dependsOn", "etag", "systemData", "provisioningState", "resourceGroup")
	n.get("metadata").drop("createdBy", "createdOn", "updatedBy", "updatedOn")
	return n
}

// isValueMap reports whether n is like {"name": {"value": ...}}.
func isValueMap(n *node) bool {
	for _, member := range n.members() {
		if _, _, wrapped := rawjson.Find(member.members(), "value"); !wrapped && member.get("reference") == nil {
			return false
		}
	}
	return len(n.members()) > 0
}

func isTemplate(n *node) bool {
	return n.get("resources") != nil && (n.get("contentVersion") != nil || n.get("$schema") != nil)
}

func isParameterFile(n *node) bool {
	return !isTemplate(n) && n.get("parameters") != nil &&
		(n.get("contentVersion") != nil || len(n.members()) == 1 || strings.Contains(strings.ToLower(n.get("$schema").text()), "deploymentparameters"))
}

// pairTemplates gives each parameter file its template, if that is among the
// files: the only one in its folder, or the one whose name it starts with.
func pairTemplates(roots []*node) (templates map[*node]*node, used map[*node]bool) {
	byFolder := map[string][]*node{}
	for _, root := range roots {
		if isTemplate(root) {
			folder := filepath.Dir(root.document.File)
			byFolder[folder] = append(byFolder[folder], root)
		}
	}
	templates, used = map[*node]*node{}, map[*node]bool{}
	for _, root := range roots {
		if !isParameterFile(root) {
			continue
		}
		candidates, longest := byFolder[filepath.Dir(root.document.File)], 0
		for _, template := range candidates {
			stem := strings.TrimSuffix(template.document.File, filepath.Ext(template.document.File))
			if len(candidates) == 1 || strings.HasPrefix(root.document.File, stem+".") && len(stem) > longest {
				templates[root], longest = template, len(stem)
			}
		}
		used[templates[root]] = true
	}
	return templates, used
}

// parameterFile converts a deployment parameter file. The names of Microsoft's
// samples and modules are known; any others mean what their template makes of them.
func (c *converter) parameterFile(root, template *node) {
	parameters := root.get("parameters")
	values := parameters.with(object{})
	for _, key := range parameters.keys() {
		wrapper := parameters.members()[key]
		if _, value, ok := rawjson.Find(wrapper.members(), "value"); ok {
			values.members()[key] = value
		} else {
			c.fault(wrapper, `a parameter must be written {"value": ...}; a Key Vault reference cannot be read here`)
		}
	}
	switch {
	case values.get("policyDefinitionId") != nil:
		c.policyParameters(values)
	case values.get("authorizations") != nil || values.get("managedByAuthorizations") != nil:
		c.lighthouseParameters(values)
	case template != nil:
		c.template(template, values)
		return
	case values.get("permanent") != nil:
		c.fault(values.get("permanent"), "these authorizations have role names in place of ids, and only their template knows the ids; name that file too")
	default:
		c.fault(parameters, "these are not the parameters of a policy assignment or a Lighthouse delegation; if their template makes one, name that file too")
	}
	if template != nil {
		c.note(root, "it is read by the names of its parameters, so %s is not used", template.document.File)
	}
}
