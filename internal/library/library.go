// Package library keeps blueprints: their drafts and their immutable versions.
package library

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/google/uuid"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/auth"
	"github.com/tenantry/tenantry/internal/blueprint"
	"github.com/tenantry/tenantry/internal/cache"
	"github.com/tenantry/tenantry/internal/governance"
	"github.com/tenantry/tenantry/internal/kinds"
	"github.com/tenantry/tenantry/internal/store"
)

// The events of blueprints. Their subject is the blueprint's name.
const (
	BlueprintSaved     governance.EventType = "tenantry.blueprint.saved"
	BlueprintPublished governance.EventType = "tenantry.blueprint.published"
	BlueprintDeleted   governance.EventType = "tenantry.blueprint.deleted"
)

// cachedBytes bounds the cache by the size of the definitions that it was compiled from.
const cachedBytes = 128 << 20

var (
	errNoBlueprint = governance.NoSuch("blueprint")
	errNoVersion   = governance.NoSuch("version of a blueprint")
)

// Library reads and changes blueprints. Whether the caller may is for its user to check, except in Compiled.
type Library struct {
	store *store.Store
	rules *auth.Source
	// compiled is by the version's id, since a deleted blueprint's name can be used again.
	compiled cache.Cache[uuid.UUID, compiledVersion]
}

type compiledVersion struct {
	*blueprint.Blueprint
	size int
	// guids are all that its text has.
	guids []uuid.UUID
}

// New returns a library.
func New(db *store.Store, rules *auth.Source) *Library {
	return &Library{db, rules, cache.Weighed[uuid.UUID](cachedBytes, func(c compiledVersion) int { return c.size })}
}

// List returns a page of blueprints without their content, and the next page's cursor.
func (lib *Library) List(ctx context.Context, page store.Page) ([]api.Blueprint, string, error) {
	drafts, cursor, err := lib.store.Drafts(ctx, page)
	views := make([]api.Blueprint, len(drafts))
	for i, draft := range drafts {
		views[i] = draft.Summary
		views[i].Notes = nil
	}
	return views, cursor, err
}

// Get returns a blueprint with its draft.
func (lib *Library) Get(ctx context.Context, name string) (api.Blueprint, error) {
	draft, err := lib.draft(ctx, name)
	if err != nil {
		return api.Blueprint{}, err
	}
	return draftView(draft)
}

// Versions returns a page of a blueprint's versions without their content, and the next page's cursor.
func (lib *Library) Versions(ctx context.Context, name string, page store.Page) ([]api.BlueprintVersion, string, error) {
	draft, err := lib.draft(ctx, name)
	if err != nil {
		return nil, "", err
	}
	versions, cursor, err := lib.store.Versions(ctx, draft.ID, page)
	views := make([]api.BlueprintVersion, len(versions))
	for i, version := range versions {
		views[i] = version.Summary
	}
	return views, cursor, err
}

// Version returns a version with its content.
func (lib *Library) Version(ctx context.Context, name, version string) (api.BlueprintVersion, error) {
	stored, err := lib.version(ctx, name, version)
	if err != nil {
		return api.BlueprintVersion{}, err
	}
	return versionView(stored)
}

// Schema returns the JSON Schema of the parameters of a version that the caller may use.
func (lib *Library) Schema(ctx context.Context, caller governance.Caller, name, version string) (schema api.BlueprintSchema, err error) {
	compiled, _, err := lib.compiledFor(ctx, caller, name, version)
	if compiled, err = present(compiled, err, errNoVersion); err != nil {
		return nil, err
	}
	err = json.Unmarshal(compiled.JSONSchema(), &schema)
	return schema, err
}

// Diff returns what changed from one version to another.
func (lib *Library) Diff(ctx context.Context, name, from, to string) (api.BlueprintDiff, error) {
	var versions [2]string
	var definitions [2]blueprint.Definition
	for i, version := range []string{from, to} {
		stored, err := lib.version(ctx, name, version)
		if err != nil {
			return api.BlueprintDiff{}, err
		}
		if err := json.Unmarshal(stored.Definition, &definitions[i]); err != nil {
			return api.BlueprintDiff{}, err
		}
		versions[i] = stored.Summary.Version
	}
	changes, err := blueprint.Diff(&definitions[0], &definitions[1])
	diff := api.BlueprintDiff{From: versions[0], To: versions[1], Changes: make([]api.BlueprintChange, len(changes))}
	for i, change := range changes {
		diff.Changes[i] = api.BlueprintChange{Op: change.Op, Pointer: change.Pointer, Before: change.Before, After: change.After}
	}
	return diff, err
}

// Compiled implements kinds.Blueprints.
func (lib *Library) Compiled(ctx context.Context, name, version string) (*blueprint.Blueprint, api.BlueprintVersion, error) {
	return lib.compiledFor(ctx, kinds.CallerIn(ctx), name, version)
}

// compiledFor returns nil both for a version that is not there and for one that is hidden from the caller.
func (lib *Library) compiledFor(ctx context.Context, caller governance.Caller, name, version string) (*blueprint.Blueprint, api.BlueprintVersion, error) {
	if !lib.mayAssign(caller) {
		return nil, api.BlueprintVersion{}, errMayNotAssign
	}
	stored, err := lib.store.VersionSummary(ctx, name, version)
	if stored == nil {
		return nil, api.BlueprintVersion{}, err
	}
	// A rollout asks for one version hundreds of times at once, and all share one load.
	compiled, err := lib.compiled.Load(ctx, stored.ID, func(ctx context.Context) (compiledVersion, error) {
		whole, err := lib.version(context.WithoutCancel(ctx), name, version)
		if err != nil {
			return compiledVersion{}, err
		}
		if whole.ID != stored.ID {
			return compiledVersion{}, errReplaced
		}
		compiled, err := compile(whole.Definition)
		if err != nil {
			// The pointers are not the caller's, and it passed these checks when it was published.
			return compiledVersion{}, fmt.Errorf("version %s of the blueprint %s no longer compiles: %s", version, name, err.Error())
		}
		return compiledVersion{compiled, len(whole.Definition), guidsIn(whole.Definition, whole.Summary.ChangeNotes)}, nil
	})
	if err != nil {
		return nil, api.BlueprintVersion{}, err
	}
	if hidden, err := lib.hiddenFrom(ctx, caller, compiled); hidden || err != nil {
		return nil, api.BlueprintVersion{}, err
	}
	return compiled.Blueprint, stored.Summary, nil
}

var errReplaced = governance.Refuse(governance.Conflict, "", "BlueprintChanged", "The blueprint was deleted just now. Try again.")

// Parts implements kinds.Blueprints.
func (lib *Library) Parts(ctx context.Context, id governance.AssignmentID) ([]*governance.Assignment, error) {
	return lib.store.Parts(ctx, id)
}

func (lib *Library) draft(ctx context.Context, name string) (*store.Draft, error) {
	draft, err := lib.store.Draft(ctx, name)
	return present(draft, err, errNoBlueprint)
}

func (lib *Library) version(ctx context.Context, name, version string) (*store.Version, error) {
	stored, err := lib.store.Version(ctx, name, version)
	return present(stored, err, errNoVersion)
}

// present turns finding nothing into an error.
func present[T any](found *T, err, absent error) (*T, error) {
	if found == nil && err == nil {
		return nil, absent
	}
	return found, err
}

func compile(stored json.RawMessage) (*blueprint.Blueprint, error) {
	var definition blueprint.Definition
	if err := json.Unmarshal(stored, &definition); err != nil {
		return nil, err
	}
	compiled, faults := blueprint.Compile(&definition)
	return compiled, faultsOf(faults).Err(governance.Invalid)
}

func faultsOf(found []blueprint.Fault) (faults governance.Faults) {
	for _, fault := range found {
		faults.Add(fault.Pointer, fault.Code, "%s", fault.Sentence())
	}
	return faults
}

// A stored definition has the same two members as a view, and so fills them in.

func draftView(draft *store.Draft) (api.Blueprint, error) {
	view := draft.Summary
	err := json.Unmarshal(draft.Definition, &view)
	return view, err
}

func versionView(version *store.Version) (api.BlueprintVersion, error) {
	view := version.Summary
	err := json.Unmarshal(version.Definition, &view)
	return view, err
}

func names(assignment *api.BlueprintAssignment, name string) bool {
	return assignment != nil && strings.EqualFold(strings.TrimSpace(assignment.Blueprint), name)
}
