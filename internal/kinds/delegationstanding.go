package kinds

import (
	"cmp"
	"context"
	"encoding/json"
	"path"
	"slices"
	"strings"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/armid"
	"github.com/tenantry/tenantry/internal/azure"
	"github.com/tenantry/tenantry/internal/governance"
)

// standing is a delegation that ARM lists, in whatever state.
type standing struct {
	azure.Delegation
	object json.RawMessage
}

// definition is its registration definition, which a managing tenant may be unable to read by itself.
func (s *standing) definition() json.RawMessage {
	return encode(envelope[offer]{ID: s.DefinitionID, Name: path.Base(s.DefinitionID), Properties: offerOf(&s.Delegation)})
}

type standings []standing

// delegationsAround lists, afresh, the delegations of a scope and of its subscription.
func delegationsAround(ctx context.Context, arm *azure.Client, scope armid.Scope) (standings, error) {
	all, err := delegationsIn(ctx, arm, scope)
	if err != nil || scope.Level() == armid.Subscription {
		return all, err
	}
	wide, err := delegationsIn(ctx, arm, scope.Container())
	if ShutOut(err) { // as is whoever was given only the resource group
		return all, nil
	}
	return append(all, slices.DeleteFunc(wide, func(s standing) bool { return all.withID(s.ID) != nil })...), err
}

func delegationsIn(ctx context.Context, arm *azure.Client, scope armid.Scope) (all standings, _ error) {
	for object, err := range arm.List(ctx, azure.Query{Type: armid.RegistrationAssignment, Scope: scope}) {
		if refusal := azure.AsError(err); refusal != nil && refusal.Code == "ResourceGroupNotFound" {
			return nil, nil
		} else if err != nil {
			return nil, err
		}
		delegation, err := azure.ParseDelegation(object)
		if err != nil {
			return nil, err
		}
		all = append(all, standing{delegation, object})
	}
	return all, nil
}

func (all standings) where(match func(standing) bool) *standing {
	if i := slices.IndexFunc(all, match); i >= 0 {
		return &all[i]
	}
	return nil
}

func (all standings) withID(id string) *standing {
	return all.where(func(s standing) bool { return strings.EqualFold(s.ID, id) })
}

// find returns the delegation of an offer's name at id's scope or else, since a customer may rename an offer, the one at id.
func (all standings) find(id armid.ID, name string) *standing {
	return cmp.Or(all.named(id.Scope, name), all.withID(id.String()))
}

func (all standings) named(scope armid.Scope, name string) *standing {
	return all.where(func(s standing) bool {
		return s.Scope.Equal(scope) && strings.EqualFold(strings.TrimSpace(s.Name), name)
	})
}

// sharing returns an assignment of a definition, other than the one with this id.
func (all standings) sharing(definitionID, id string) *standing {
	return all.where(func(s standing) bool {
		return strings.EqualFold(s.DefinitionID, definitionID) && !strings.EqualFold(s.ID, id)
	})
}

// findDelegation finds the delegation that a registration assignment stands for, under whatever GUIDs.
func findDelegation(ctx context.Context, arm *azure.Client, wanted *governance.Object) (json.RawMessage, error) {
	all, err := delegationsIn(ctx, arm, wanted.Scope)
	if found := all.find(wanted.ID(), offerIn(wanted.Body).Name); found != nil {
		return found.object, nil
	}
	return nil, err
}

// findOffer finds a definition by way of its delegation, since its own name need not be unique.
func findOffer(ctx context.Context, arm *azure.Client, wanted *governance.Object) (json.RawMessage, error) {
	var delegation struct {
		Scope armid.Scope
		Name  string
	}
	if err := json.Unmarshal(wanted.Spec, &delegation); err != nil {
		return nil, err
	}
	all, err := delegationsIn(ctx, arm, delegation.Scope)
	if found := cmp.Or(all.named(delegation.Scope, delegation.Name), all.sharing(wanted.ID().String(), "")); found != nil {
		return found.definition(), nil
	}
	return nil, err
}

// Sighting is how a delegation request compares with what Azure shows.
type Sighting struct {
	// Standing is the delegation of the request's scope and name, if there is one.
	Standing    *azure.Delegation
	Differences []api.Difference
	// Others are the rest of the delegations to the same tenant, there and in the subscription.
	Others []azure.Delegation
}

// Sight looks for what a delegation request asks for. Where the client has no access it sees nothing.
func Sight(ctx context.Context, arm *azure.Client, r *governance.Request) (sighting Sighting, _ error) {
	target := r.Step(r.TargetPosition())
	if _, err := arm.Home(ctx, target.Scope); ShutOut(err) {
		return sighting, nil
	} else if err != nil {
		return sighting, err
	}
	all, err := delegationsAround(ctx, arm, target.Scope)
	if err != nil && !ShutOut(err) {
		return sighting, err
	}
	wanted := offerIn(target.Body)
	found := all.find(target.ID(), wanted.Name)
	for i := range all {
		if one := &all[i]; one == found {
			sighting.Standing, sighting.Differences = &one.Delegation, registrationDefinitions.Diff(wanted.body(), one.definition())
		} else if one.ManagedBy == wanted.ManagedBy {
			sighting.Others = append(sighting.Others, one.Delegation)
		}
	}
	return sighting, nil
}
