package rollout

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/google/uuid"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/blueprint"
	"github.com/tenantry/tenantry/internal/governance"
	"github.com/tenantry/tenantry/internal/params"
	"github.com/tenantry/tenantry/internal/params/rawjson"
)

// anySite stands in for a target.
var anySite = blueprint.Target{SubscriptionID: uuid.Max.String(), TenantID: uuid.Max.String(), DisplayName: "target", Location: "westeurope"}

// checkBlueprints checks every value given to a blueprint before anything is
// stored. A secret in clear must be refused even if its target is never planned.
func (s *Service) checkBlueprints(ctx context.Context, b *baseline) error {
	var faults governance.Faults
	f := filling{subscription: uuid.Max}
	for i := range b.Requests {
		in := b.Requests[i].BlueprintAssignment
		if in == nil {
			continue
		}
		pointer := governance.Pointer("/requests", i) + "/blueprintAssignment"
		compiled, _, err := s.Planner.Blueprints.Compiled(ctx, strings.TrimSpace(in.Blueprint), strings.TrimSpace(in.Version))
		if err != nil {
			return err
		}
		if compiled == nil {
			faults.Add(pointer+"/version", "BlueprintNotFound", "The blueprint %q has no published version %q. GET /v1/blueprints lists them.", in.Blueprint, in.Version)
			continue
		}
		given := f.parameters(in.Parameters)
		checkValues(compiled, given, given, pointer+"/parameters", &faults)
		for _, tenant := range slices.SortedFunc(maps.Keys(b.overrides), compareIDs) {
			o := b.overrides[tenant]
			checkValues(compiled, b.overridden(given, f.parameters(o.values)), o.values, o.pointer, &faults)
		}
	}
	return faults.Err(governance.Invalid)
}

// mayBeSecret are the faults of a value that may be a secret in clear. Others may depend on the target, and are left to planning.
var mayBeSecret = []string{params.CodeReferenceRequired, params.CodeUnknown, params.CodeDuplicate}

// checkValues notes such faults in the values that were written at a pointer.
func checkValues(compiled *blueprint.Blueprint, values, written api.Parameters, pointer string, faults *governance.Faults) {
	_, found := compiled.Bind(anySite, values, nil)
	found = slices.DeleteFunc(found, func(f blueprint.Fault) bool { return !slices.Contains(mayBeSecret, f.Code) })
	for _, name := range slices.Sorted(maps.Keys(written)) {
		_, _, given := rawjson.Find(values, name)
		at := slices.IndexFunc(found, func(f blueprint.Fault) bool {
			return strings.EqualFold(f.Pointer, governance.Pointer("/parameters", name))
		})
		if given && at >= 0 {
			faults.Add(governance.Pointer(pointer, name), found[at].Code, "%s", found[at].Sentence())
		}
	}
}
