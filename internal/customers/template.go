package customers

import (
	"context"
	"encoding/json"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/armid"
	"github.com/tenantry/tenantry/internal/azure"
	"github.com/tenantry/tenantry/internal/governance"
	"github.com/tenantry/tenantry/internal/kinds"
)

const (
	subscriptionSchema = "https://schema.management.azure.com/schemas/2018-05-01/subscriptionDeploymentTemplate.json#"
	groupSchema        = "https://schema.management.azure.com/schemas/2019-04-01/deploymentTemplate.json#"
	contentVersion     = "1.0.0.0"
	lighthouseVersion  = "2022-10-01"
	deploymentsVersion = "2022-09-01"
)

type template struct {
	Schema         string            `json:"$schema"`
	ContentVersion string            `json:"contentVersion"`
	Metadata       map[string]string `json:"metadata,omitempty"`
	Resources      []resource        `json:"resources"`
}

type resource struct {
	Type          armid.Type `json:"type"`
	APIVersion    string     `json:"apiVersion"`
	Name          string     `json:"name"`
	ResourceGroup string     `json:"resourceGroup,omitzero"`
	DependsOn     []string   `json:"dependsOn,omitempty"`
	Properties    any        `json:"properties"`
}

type deployment struct {
	Mode     string   `json:"mode"`
	Template template `json:"template"`
}

// Template returns the ARM template that brings about a request which awaits its customer.
func (s *Service) Template(ctx context.Context, r *governance.Request) (json.RawMessage, error) {
	if r.Status != api.RequestStatusAwaitingCustomer {
		return nil, governance.Refuse(governance.Conflict, "", "NotAwaitingCustomer",
			"The request is %s. Only a delegation that is AwaitingCustomer has a template.", r.Status)
	}
	tenant, err := s.Store.Tenant(ctx, r.ID.Tenant)
	if err != nil {
		return nil, err
	}
	arm, err := s.Planner.Azure.For(tenant)
	if err != nil {
		return nil, err
	}
	sighting, err := kinds.Sight(azure.Patient(ctx, readPatience), arm, r)
	if err != nil {
		return nil, asProblem(err)
	}

	definition := &r.Plan.Steps[slices.IndexFunc(r.Plan.Steps, func(step governance.Step) bool { return step.Resource == armid.RegistrationDefinition })]
	definitionID, assignmentID := definition.ID(), r.Step(r.TargetPosition()).ID()
	// Azure allows an offer's name once at a scope, so what stands under other GUIDs is changed where it is.
	if standing := sighting.Standing; standing != nil {
		definitionID.Name, assignmentID.Name = path.Base(standing.DefinitionID), path.Base(standing.ID)
	}
	var body struct{ Properties any }
	if err := json.Unmarshal(definition.Body, &body); err != nil {
		return nil, err
	}
	return json.MarshalIndent(onboarding(definitionID, assignmentID, literal(body.Properties)), "", "  ")
}

func onboarding(definition, assignment armid.ID, offer any) template {
	// The definition's whole id makes a deployment to any other subscription fail before it gives access.
	assigned := resource{
		Type: assignment.Type, APIVersion: lighthouseVersion, Name: assignment.Name,
		Properties: map[string]string{"registrationDefinitionId": definition.String()},
	}
	if assignment.Scope.Level() == armid.ResourceGroup {
		assigned = resource{
			Type: "Microsoft.Resources/deployments", APIVersion: deploymentsVersion, Name: "delegation-" + assignment.Name, ResourceGroup: escaped(assignment.Scope.Name()),
			Properties: deployment{"Incremental", template{Schema: groupSchema, ContentVersion: contentVersion, Resources: []resource{assigned}}},
		}
	}
	assigned.DependsOn = []string{definition.Name}
	return template{
		Schema: subscriptionSchema, ContentVersion: contentVersion,
		Metadata: map[string]string{"description": fmt.Sprintf(
			"Delegates %s through Azure Lighthouse. Deploy it to the subscription %s as one of its owners.", assignment.Scope, definition.Scope.Name())},
		Resources: []resource{{Type: definition.Type, APIVersion: lighthouseVersion, Name: definition.Name, Properties: offer}, assigned},
	}
}

// literal escapes, in place, every text in a JSON value.
func literal(value any) any {
	switch typed := value.(type) {
	case string:
		return escaped(typed)
	case []any:
		for i := range typed {
			typed[i] = literal(typed[i])
		}
	case map[string]any:
		for key := range typed {
			typed[key] = literal(typed[key])
		}
	}
	return value
}

// escaped keeps ARM from running text as an expression, which is what it takes anything within brackets for.
func escaped(text string) string {
	if strings.HasPrefix(text, "[") && strings.HasSuffix(text, "]") {
		return "[" + text
	}
	return text
}
