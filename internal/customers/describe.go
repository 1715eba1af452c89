package customers

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/governance"
	"github.com/tenantry/tenantry/internal/kinds"
)

// mostNamed keeps a message readable when hundreds of entries differ.
const mostNamed = 5

// describe says what a request is still waiting for.
func describe(r *governance.Request, sighting kinds.Sighting) string {
	ask := fmt.Sprintf("The customer must deploy the template from GET /v1/requests/%s/template.", r.ID)
	var parts []string
	switch standing := sighting.Standing; {
	case standing == nil && len(sighting.Others) == 0:
		return ask
	case standing == nil:
		for _, other := range sighting.Others {
			parts = append(parts, fmt.Sprintf("%q at %s", other.Name, other.Scope))
		}
		return fmt.Sprintf("%s Azure shows no delegation of that name and scope, only %s.", ask, some(parts))
	case len(sighting.Differences) == 0:
		return fmt.Sprintf("The customer has deployed the delegation, and Azure shows it as %s.", standing.State)
	}
	for _, difference := range sighting.Differences {
		parts = append(parts, describeDifference(difference)...)
	}
	return fmt.Sprintf("%s The delegation in Azure differs: %s.", ask, strings.Join(parts, "; "))
}

func describeDifference(d api.Difference) (parts []string) {
	wanted, actual := entries(d.Wanted), entries(d.Actual)
	if wanted == nil && actual == nil {
		return []string{fmt.Sprintf("%s is %s, not %s", d.Field, shown(d.Actual), shown(d.Wanted))}
	}
	if lacking := except(wanted, actual); len(lacking) > 0 {
		parts = append(parts, fmt.Sprintf("%s lacks %s", d.Field, some(lacking)))
	}
	if extra := except(actual, wanted); len(extra) > 0 {
		parts = append(parts, fmt.Sprintf("%s also has %s", d.Field, some(extra)))
	}
	return parts
}

func shown(value json.RawMessage) string {
	if value == nil {
		return "empty"
	}
	return string(value)
}

// entries returns a list's entries, and none for any other value.
func entries(value json.RawMessage) (texts []string) {
	var list []json.RawMessage
	_ = json.Unmarshal(value, &list) // anything else has no entries
	for _, entry := range list {
		texts = append(texts, string(entry))
	}
	return texts
}

func except(all, these []string) []string {
	return slices.DeleteFunc(slices.Clone(all), func(entry string) bool { return slices.Contains(these, entry) })
}

func some(texts []string) string {
	if more := len(texts) - mostNamed; more > 0 {
		return fmt.Sprintf("%s and %d more", strings.Join(texts[:mostNamed], ", "), more)
	}
	return strings.Join(texts, ", ")
}
