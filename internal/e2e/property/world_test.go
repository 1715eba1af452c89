package property

import (
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/tenantry/tenantry/internal/e2e/property/oracle"
	"github.com/tenantry/tenantry/internal/testing/rig"
)

// The world is small, so that callers keep asking for the same things.
const (
	admin    = "dddddddd-3333-4000-8000-000000000010"
	ann      = "dddddddd-3333-4000-8000-000000000011"
	bob      = "dddddddd-3333-4000-8000-000000000012"
	cy       = "dddddddd-3333-4000-8000-000000000013"
	approver = "dddddddd-3333-4000-8000-000000000014"

	// A delegation's principals are in the managing tenant.
	support = "aaaaaaaa-3333-4000-8000-000000000021"
	audit   = "aaaaaaaa-3333-4000-8000-000000000022"

	// anySubscription is what a rollout fills in. Every ask is made with it.
	anySubscription = "/subscriptions/{subscriptionId}"
	appGroup        = "/resourceGroups/rg-app"
	dataGroup       = "/resourceGroups/rg-data"

	// shortTerm runs out during a test, and longTerm never does.
	shortTerm = 2 * time.Second
	longTerm  = time.Hour
)

var (
	narrowCallers = []string{ann, bob, cy}
	callers       = []string{admin, ann, bob, cy}

	// The last is reached through Lighthouse, where a user gets no role and only the customer can make a delegation.
	subscriptions = []string{rig.Tailspin.Subscription(1), rig.Tailspin.Subscription(2), rig.Contoso.Subscription(1)}

	kinds = []string{
		oracle.RoleAssignment, oracle.Delegation, oracle.PolicyAssignment, oracle.PolicyDefinition, oracle.PolicySetDefinition,
		oracle.PolicyExemption, oracle.Remediation, oracle.BlueprintAssignment,
	}
)

var planThemes = [][]string{
	{oracle.RoleAssignment, oracle.BlueprintAssignment, oracle.BlueprintAssignment},
	{oracle.PolicyAssignment, oracle.PolicyAssignment, oracle.PolicyDefinition, oracle.PolicySetDefinition},
	{oracle.Delegation, oracle.Delegation, oracle.RoleAssignment},
	{oracle.PolicyAssignment, oracle.PolicyAssignment, oracle.PolicyExemption, oracle.Remediation},
	{oracle.BlueprintAssignment},
	kinds,
}

var endingThemes = [][]string{
	{oracle.RoleAssignment},
	{oracle.RoleAssignment, oracle.BlueprintAssignment, oracle.BlueprintAssignment},
	{oracle.Delegation, oracle.Delegation, oracle.RoleAssignment},
	{oracle.PolicyAssignment, oracle.PolicyAssignment, oracle.PolicyDefinition, oracle.PolicyExemption},
	{oracle.BlueprintAssignment},
	{oracle.RoleAssignment, oracle.Delegation, oracle.PolicyAssignment, oracle.PolicyDefinition, oracle.PolicySetDefinition, oracle.BlueprintAssignment},
}

func tenantOf(subscription string) string {
	if strings.HasPrefix(subscription, rig.Contoso.Subscription(1)) {
		return rig.Contoso.ID().String()
	}
	return rig.Tailspin.ID().String()
}

// inWords puts names in place of GUIDs, for someone who reads a failure.
var inWords = func() *strings.Replacer {
	pairs := []string{
		admin, "admin", ann, "ann", bob, "bob", cy, "cy", approver, "approver", support, "support", audit, "audit",
		rig.Owner, "Owner", rig.Contributor, "Contributor", rig.Reader, "Reader", rig.TagContributor, "TagContributor",
		rig.InheritTag, "InheritTag", rig.AllowedLocations, "AllowedLocations",
		rig.Tailspin.ID().String(), "tailspin", rig.Contoso.ID().String(), "contoso",
		"/providers/Microsoft.Authorization", "", "/providers/microsoft.authorization", "",
	}
	for i, name := range []string{"tailspin-1", "tailspin-2", "contoso-1"} {
		pairs = append(pairs, subscriptions[i], name, strings.TrimPrefix(subscriptions[i], "/subscriptions/"), name)
	}
	return strings.NewReplacer(pairs...)
}()

// object is a JSON object.
type object = map[string]any

type dice struct{ *rand.Rand }

func (d dice) chance(percent int) bool { return d.IntN(100) < percent }

func oneOf[T any](d dice, choices ...T) T { return choices[d.IntN(len(choices))] }

// someOf returns at least one.
func someOf[T any](d dice, choices ...T) []T {
	sure := d.IntN(len(choices))
	chosen := slices.Clone(choices[sure : sure+1])
	for i, choice := range choices {
		if i != sure && d.chance(50) {
			chosen = append(chosen, choice)
		}
	}
	return chosen
}
