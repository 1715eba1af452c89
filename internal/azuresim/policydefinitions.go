package azuresim

import (
	"cmp"
	"encoding/json"
	"maps"
	"net/http"
	"slices"
	"strings"
)

const policyPage = 500

// definition is a policy definition or an initiative.
type definition struct {
	envelope
	Properties definitionProperties `json:"properties"`
	SystemData systemData           `json:"systemData,omitzero"`
}

type definitionProperties struct {
	DisplayName        string          `json:"displayName,omitempty"`
	PolicyType         string          `json:"policyType"`
	Mode               string          `json:"mode,omitempty"`
	Description        string          `json:"description,omitempty"`
	Metadata           metadata        `json:"metadata,omitzero"`
	Version            string          `json:"version,omitempty"`
	Parameters         declarations    `json:"parameters,omitzero"`
	Rule               json.RawMessage `json:"policyRule,omitempty"`
	Members            []member        `json:"policyDefinitions,omitzero"`
	Groups             json.RawMessage `json:"policyDefinitionGroups,omitempty"`
	ExternalEvaluation json.RawMessage `json:"externalEvaluationEnforcementSettings,omitempty"`
	Versions           []string        `json:"versions,omitzero"`
}

// member is a policy in an initiative.
type member struct {
	ReferenceID  string    `json:"policyDefinitionReferenceId"`
	DefinitionID string    `json:"policyDefinitionId"`
	Version      string    `json:"definitionVersion,omitempty"`
	Parameters   arguments `json:"parameters,omitzero"`
	GroupNames   []string  `json:"groupNames,omitzero"`
}

// outcome is the part of a rule that says what the policy does.
type outcome struct {
	Then struct {
		Effect  string
		Details struct{ RoleDefinitionIDs []string }
	}
}

type metadata map[string]value

// stampMetadata adds ARM's four keys to a caller's metadata.
func (c *call) stampMetadata(sent metadata, old *object) metadata {
	stamped := metadata{}
	maps.Copy(stamped, sent)
	maps.Copy(stamped, metadata{"createdBy": c.caller.principal, "createdOn": c.world.timestamp(), "updatedBy": nil, "updatedOn": nil})
	if old != nil {
		first := decodeLeniently[struct{ Properties struct{ Metadata metadata } }](old.raw).Properties.Metadata
		stamped["updatedBy"], stamped["updatedOn"] = stamped["createdBy"], stamped["createdOn"]
		stamped["createdBy"], stamped["createdOn"] = first["createdBy"], first["createdOn"]
	}
	return stamped
}

type systemData struct {
	CreatedBy          string `json:"createdBy"`
	CreatedByType      string `json:"createdByType"`
	CreatedAt          string `json:"createdAt"`
	LastModifiedBy     string `json:"lastModifiedBy"`
	LastModifiedByType string `json:"lastModifiedByType"`
	LastModifiedAt     string `json:"lastModifiedAt"`
}

func (c *call) stampSystemData(old *object) systemData {
	now := c.world.timestamp()
	stamped := systemData{c.caller.client, "Application", now, c.caller.client, "Application", now}
	if old != nil {
		first := decodeLeniently[struct{ SystemData systemData }](old.raw).SystemData
		stamped.CreatedBy, stamped.CreatedAt = cmp.Or(first.CreatedBy, stamped.CreatedBy), cmp.Or(first.CreatedAt, now)
	}
	return stamped
}

func (d *definition) version() string { return cmp.Or(d.Properties.Version, "1.0.0") }

// floatingVersion is what an assignment or a member follows unless it pins a version.
func (d *definition) floatingVersion() string {
	major, _, _ := strings.Cut(d.version(), ".")
	if strings.HasSuffix(strings.ToLower(d.version()), "-preview") {
		return major + ".*.*-preview"
	}
	return major + ".*.*"
}

// serves reports whether the one version held has the major version pinned.
// The parameters of any other are not known, so they go unchecked.
func (d *definition) serves(pinned string) bool {
	major, _, _ := strings.Cut(pinned, ".")
	return pinned == "" || strings.HasPrefix(d.version(), major+".")
}

// definition finds a built-in policy or initiative, or a custom one of the tenant.
func (w *world) definition(in *tenant, id string) *object {
	o := w.catalog.byKey[strings.ToLower(id)]
	if o == nil {
		o = w.find(in, id)
	}
	if o == nil || !o.is(typePolicyDefinition) && !o.is(typePolicySet) {
		return nil
	}
	return o
}

func missingDefinition(status int, p path) *reply {
	if p.is(typePolicySet) {
		return failure(status, "PolicySetDefinitionNotFound", "The policy set definition '%s' could not be found.", p.name)
	}
	return failure(status, "PolicyDefinitionNotFound", "The policy definition '%s' could not be found.", p.name)
}

func (c *call) seenDefinition(p path) *object {
	return cmp.Or(c.at.shelf().seen(p), c.world.catalog.byKey[p.key])
}

func getDefinition(c *call) *reply {
	if o := c.seenDefinition(c.path); o != nil {
		return o.reply(http.StatusOK)
	}
	return missingDefinition(http.StatusNotFound, c.path)
}

// getVersions serves the one version that is held of each definition.
func getVersions(c *call) *reply {
	o := c.seenDefinition(c.parent())
	if o == nil {
		return missingDefinition(http.StatusNotFound, c.parent())
	}
	held := *view[definition](o)
	held.envelope = envelopeOf(o.id+"/versions/"+held.version(), o.armType+"/versions")
	held.Properties.Versions = nil
	switch {
	case c.name == "":
		return listOf([]definition{held})
	case strings.EqualFold(c.name, held.version()):
		return answer(http.StatusOK, held)
	default:
		return notFound("PolicyDefinitionVersionNotFound", "The version '%s' of '%s' could not be found.", c.name, o.name)
	}
}

// listDefinitions lists the built-ins and the custom definitions at and above a scope.
func listDefinitions(c *call) *reply {
	f, refusal := c.filter("atExactScope", "policyType", "category")
	if refusal != nil {
		return refusal
	}
	found := c.atScope(c.armType)
	if !f.has("atExactScope") {
		found = slices.Concat(c.world.catalog.ofType(c.armType), c.at.above(selection{armType: c.armType}, c.scopeKey()))
	}
	if f.has("policyType") || f.has("category") {
		found = slices.DeleteFunc(found, func(o *object) bool {
			p := view[definition](o).Properties
			return !f.allows("policyType", p.PolicyType) || !f.allows("category", textOf(p.Metadata["category"]))
		})
	}
	return c.list(found, policyPage, asStored)
}

func deleteDefinition(c *call) *reply {
	if c.stored() != nil {
		if user := c.definitionUser(); user != nil {
			code := "InvalidDeletePolicyDefinitionRequest"
			if c.is(typePolicySet) {
				code = "InvalidDeletePolicySetDefinitionRequest"
			}
			return invalid(code, "'%s' cannot be deleted while '%s' uses it.", c.name, user.id)
		}
	}
	return deleteAndShow(c)
}

// definitionUser finds an assignment or an initiative that uses the call's definition.
func (c *call) definitionUser() *object {
	for _, s := range c.world.shelvesBelow(c.at, c.scopeKey()) {
		for _, o := range s.ofType(typePolicyAssignment) {
			if strings.EqualFold(view[policyAssignment](o).Properties.DefinitionID, c.id) {
				return o
			}
		}
		for _, o := range s.ofType(typePolicySet) {
			if slices.ContainsFunc(view[definition](o).Properties.Members, func(m member) bool { return strings.EqualFold(m.DefinitionID, c.id) }) {
				return o
			}
		}
	}
	return nil
}
