package library

import (
	"context"
	"encoding/json"
	"regexp"
	"slices"

	"github.com/google/uuid"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/auth"
	"github.com/tenantry/tenantry/internal/governance"
)

var errMayNotAssign = governance.Refuse(governance.Forbidden, "", "Forbidden", "No rule lets you request a blueprintAssignment, so you cannot use a blueprint.")

// MayBrowse reports whether a caller may see all blueprints. Any name or text in one may be about any tenant.
func (lib *Library) MayBrowse(caller governance.Caller) bool {
	return lib.rules.Rules().Tenants(caller, auth.Read, auth.PublishBlueprints).All
}

// MayUse returns an error unless the caller may read and assign a version.
func (lib *Library) MayUse(ctx context.Context, caller governance.Caller, name, version string) error {
	if lib.MayBrowse(caller) {
		return nil
	}
	compiled, _, err := lib.compiledFor(ctx, caller, name, version)
	_, err = present(compiled, err, errNoVersion)
	return err
}

// mayAssign is asked before a version is looked up, so that a refusal does not say whether it exists.
func (lib *Library) mayAssign(caller governance.Caller) bool {
	return lib.MayBrowse(caller) || lib.rules.Rules().MayAskFor(caller, api.KindBlueprintAssignment)
}

// hiddenFrom reports whether a version names a tenant in which the caller has no right, or one of its subscriptions.
func (lib *Library) hiddenFrom(ctx context.Context, caller governance.Caller, version compiledVersion) (bool, error) {
	if len(version.guids) == 0 || lib.MayBrowse(caller) {
		return false, nil
	}
	own, err := lib.store.Select(ctx, lib.rules.Rules().Tenants(caller, auth.ToSubmit(true)...))
	if err != nil {
		return true, err
	}
	named, err := lib.store.TenantsNamed(ctx, version.guids)
	return slices.ContainsFunc(named, func(tenant uuid.UUID) bool { return !own.Has(tenant) }), err
}

var anyGUID = regexp.MustCompile(`(?i)[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}`)

func guidsIn(definition json.RawMessage, changeNotes string) (guids []uuid.UUID) {
	seen := map[uuid.UUID]bool{}
	for _, text := range anyGUID.FindAllString(string(definition)+" "+changeNotes, -1) {
		if guid := uuid.MustParse(text); !seen[guid] {
			seen[guid], guids = true, append(guids, guid)
		}
	}
	return guids
}
