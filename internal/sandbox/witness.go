package sandbox

import (
	"encoding/json"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/tenantry/tenantry/client"
)

// The ARM types that the demo writes.
const (
	registrationDefinitions = "Microsoft.ManagedServices/registrationDefinitions"
	registrationAssignments = "Microsoft.ManagedServices/registrationAssignments"
	policyAssignments       = "Microsoft.Authorization/policyAssignments"
	roleAssignments         = "Microsoft.Authorization/roleAssignments"
)

// armObject has the fields that the demo checks, of all those types.
type armObject struct {
	ID         string
	Identity   struct{ PrincipalID string }
	Properties struct {
		Scope, PrincipalID, RoleDefinitionID, DelegatedManagedIdentityResourceID string
		PolicyDefinitionID, RegistrationDefinitionID                             string
		Parameters                                                               map[string]struct{ Value json.RawMessage }
		Authorizations                                                           []json.RawMessage
	}
}

func (o armObject) grants(role, principal, scope string) bool {
	p := o.Properties
	return path.Base(p.RoleDefinitionID) == role && p.PrincipalID == principal && strings.EqualFold(p.Scope, scope)
}

// stored asks the simulator itself, past the service.
func (d *demo) stored(armType string) ([]armObject, error) {
	resources := d.sim.Resources(armType)
	objects := make([]armObject, len(resources))
	for i, raw := range resources {
		if err := json.Unmarshal(raw, &objects[i]); err != nil {
			return nil, err
		}
	}
	return objects, nil
}

// madeBy returns the object of a type that a step of the request says it wrote.
func (d *demo) madeBy(request *client.Request, armType string) (armObject, error) {
	objects, err := d.stored(armType)
	if err != nil {
		return armObject{}, err
	}
	for _, object := range objects {
		wrote := func(step client.Step) bool { return step.AzureID != nil && strings.EqualFold(*step.AzureID, object.ID) }
		if slices.ContainsFunc(request.Plan.Steps, wrote) {
			return object, nil
		}
	}
	return armObject{}, fmt.Errorf("the simulator has no %s from this request", armType)
}

// inventory lists the ids of everything in Azure that is of a type the demo writes.
func (d *demo) inventory() (ids []string, _ error) {
	for _, armType := range []string{registrationDefinitions, registrationAssignments, policyAssignments, roleAssignments} {
		objects, err := d.stored(armType)
		if err != nil {
			return nil, err
		}
		for _, object := range objects {
			ids = append(ids, object.ID)
		}
	}
	slices.Sort(ids)
	return ids, nil
}
