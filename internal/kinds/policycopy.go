package kinds

import (
	"cmp"
	"encoding/json"
	"maps"
	"strings"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/armid"
)

// copyFrom fills the fields that the caller left out from an assignment in Azure.
func (p *planning) copyFrom(in *api.PolicyAssignment) {
	source, ok := p.sourceAssignment("/copyFrom", in.CopyFrom)
	if !ok {
		return
	}
	in.Name = cmp.Or(in.Name, source.Name)
	in.PolicyDefinitionID = cmp.Or(in.PolicyDefinitionID, source.PolicyDefinitionID)
	if strings.EqualFold(in.PolicyDefinitionID, source.PolicyDefinitionID) {
		in.DefinitionVersion = cmp.Or(in.DefinitionVersion, source.DefinitionVersion)
	}
	in.DisplayName, in.Description = cmp.Or(in.DisplayName, source.DisplayName), cmp.Or(in.Description, source.Description)
	in.EnforcementMode = cmp.Or(in.EnforcementMode, source.EnforcementMode)
	if in.Identity != nil {
		in.Location = cmp.Or(in.Location, source.Location)
	}
	metadata := membersOf(source.Metadata)
	delete(metadata, partKey) // a copy is no part of its source's blueprint
	inherit(&in.Metadata, encode(metadata))
	inherit(&in.NonComplianceMessages, source.NonComplianceMessages)
	inherit(&in.Overrides, source.Overrides)
	inherit(&in.ResourceSelectors, source.ResourceSelectors)

	merged := api.Parameters{}
	maps.Copy(merged, source.Parameters)
	for given := range in.Parameters {
		maps.DeleteFunc(merged, func(name string, _ json.RawMessage) bool { return strings.EqualFold(name, given) })
	}
	maps.Copy(merged, in.Parameters)
	in.Parameters = merged
}

// inherit fills a list that was left out. An empty one was given, and stays.
func inherit[S ~[]E, E any](list *S, source S) {
	if *list == nil {
		*list = source
	}
}

// sourceAssignment reads a policy assignment in any tenant that the caller may read.
func (p *planning) sourceAssignment(field, text string) (source api.PolicyAssignment, ok bool) {
	id, ok := p.id(field, text, armid.PolicyAssignment)
	if !ok {
		return source, false
	}
	subscription, _ := id.Scope.Subscription()
	tenant, err := p.readable(p.ctx, p.Tenant, subscription)
	var spec json.RawMessage
	if err == nil && tenant != nil {
		spec, err = p.assignmentSpec(tenant, id)
	}
	if !p.answered(field, err) {
		return source, false
	}
	if spec == nil {
		p.fault(field, "SourceNotFound", "There is no such policy assignment in a tenant that you may read.")
		return source, false
	}
	return p.decodeAssignment(field, spec)
}
