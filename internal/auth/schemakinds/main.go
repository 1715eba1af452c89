// Command schemakinds writes the lists of kinds into the JSON Schema of the rules.
package main

import (
	"encoding/json"
	"log"
	"os"
	"regexp"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/governance"
)

func main() {
	schema, err := os.ReadFile(os.Args[1])
	if err != nil {
		log.Fatal(err)
	}
	// These two cover steps of any kind, so they need every limit.
	general := []api.Kind{api.KindRemoval, "*"}
	for name, kinds := range map[string][]api.Kind{
		"kind":             governance.KindNames(func(*governance.Kind) bool { return true }),
		"kindWithRoles":    append(governance.KindNames((*governance.Kind).GivesAccess), general...),
		"kindWithPolicies": append(governance.KindNames(func(kind *governance.Kind) bool { return kind.AboutPolicy }), general...),
	} {
		list, err := json.Marshal(kinds)
		if err != nil {
			log.Fatal(err)
		}
		schema = regexp.MustCompile(`("`+name+`": \{"enum": )\[.*\]`).ReplaceAll(schema, append([]byte("${1}"), list...))
	}
	if err := os.WriteFile(os.Args[1], schema, 0o644); err != nil {
		log.Fatal(err)
	}
}
