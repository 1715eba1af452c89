package azure

import (
	"cmp"
	"errors"
	"maps"
	"net/url"
	"strings"

	"github.com/tenantry/tenantry/internal/armid"
	"github.com/tenantry/tenantry/internal/governance"
)

// PolicyStates is the type to give Post for a summary of compliance.
const PolicyStates armid.Type = "Microsoft.PolicyInsights/policyStates"

const subscriptionType armid.Type = "Microsoft.Resources/subscriptions"

// otherVersions are the API versions of the types that no kind asks for.
var otherVersions = map[armid.Type]string{
	armid.RoleDefinition:         "2022-04-01",
	PolicyStates:                 "2024-10-01",
	armid.RegistrationDefinition: "2022-10-01",
	armid.UserAssignedIdentity:   "2023-01-31",
	armid.DeploymentStack:        "2024-03-01",
	armid.ResourceGroupType:      "2024-07-01",
	armid.ResourceProvider:       "2024-07-01",
	subscriptionType:             "2022-12-01",
}

// apiVersion is "" for a type that Tenantry does not call.
func apiVersion(typ armid.Type) string {
	return cmp.Or(governance.KindAbout(typ).Resource.APIVersion, otherVersions[typ])
}

// address returns the URL of a path that has passed armid's grammar.
func (c *Client) address(typ armid.Type, path string, query url.Values) string {
	all := url.Values{}
	maps.Copy(all, query)
	all.Set("api-version", apiVersion(typ))
	return c.connector.sdk.arm + escapePath(path) + "?" + strings.ReplaceAll(all.Encode(), "+", "%20")
}

func escapePath(path string) string { return (&url.URL{Path: path}).EscapedPath() }

// collection returns the path at which the resources of a type are listed.
func collection(scope armid.Scope, typ armid.Type) string {
	return strings.TrimSuffix(armid.ID{Scope: scope, Type: typ}.String(), "/")
}

// resolve parses a reference, and refuses one that this client cannot call.
func (c *Client) resolve(ref Ref) (armid.ID, error) {
	id, err := parseRef(ref)
	if err != nil {
		return id, invalidCall("%q is not the id of one of %s: %v.", ref.ID, ref.Type, err)
	}
	return id, c.admit(id.Type, id.Scope)
}

func parseRef(ref Ref) (armid.ID, error) {
	if ref.Type != armid.ResourceProvider {
		return armid.ParseID(ref.ID, ref.Type)
	}
	// A provider in a subscription is no scope, so it is read in two parts.
	parent, namespace, _ := strings.Cut(ref.ID, "/providers/")
	scope, err := armid.ParseScope(parent)
	if err != nil || scope.Level() != armid.Subscription || armid.CheckName(namespace) != nil {
		return armid.ID{}, errors.New("it must be /subscriptions/{id}/providers/{namespace}")
	}
	return armid.ID{Scope: scope, Type: ref.Type, Name: namespace}, nil
}

// admit refuses a call that cannot be made, or that would land in the managing tenant.
func (c *Client) admit(typ armid.Type, scope armid.Scope) error {
	switch {
	case apiVersion(typ) == "":
		return invalidCall("Tenantry does not call the resource type %q.", typ)
	case isPolicyDefinition(typ) && scope.Level() == armid.Root:
		return nil // Built-ins are everybody's.
	}
	return c.reaches(scope)
}

func (c *Client) reaches(scope armid.Scope) error {
	if scope.IsZero() {
		return invalidCall("The call has no scope.")
	}
	if _, inSubscription := scope.Subscription(); !inSubscription && c.Lighthouse() {
		return &Error{Code: CodeWrongTenant, Message: nothingAbove}
	}
	return nil
}

func isPolicyDefinition(typ armid.Type) bool {
	return typ == armid.PolicyDefinition || typ == armid.PolicySetDefinition
}
