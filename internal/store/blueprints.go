package store

import (
	"context"
	"encoding/json"
	"strings"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/governance"
)

// Draft is a blueprint with its draft.
type Draft struct {
	ID uuid.UUID
	// Summary is all but the properties and the artifacts, which are in Definition.
	Summary    api.Blueprint
	Definition json.RawMessage
}

// Version is a published version of a blueprint. Its ID stands for its content for good.
type Version struct {
	ID         uuid.UUID
	Summary    api.BlueprintVersion
	Definition json.RawMessage
}

const (
	draftColumns = `SELECT id, summary, coalesce((SELECT version FROM blueprint_versions v WHERE v.blueprint = b.id ORDER BY v.id DESC LIMIT 1), '')`
	draftNamed   = " FROM blueprints b WHERE name_key = $1"
	versionNamed = " FROM blueprint_versions WHERE blueprint = (SELECT id FROM blueprints WHERE name_key = $1) AND version_key = $2"
)

func scanDraft(row pgx.CollectableRow) (*Draft, error) {
	d := &Draft{}
	var latest string
	err := row.Scan(raw(&d.ID), &d.Summary, &latest, (*[]byte)(&d.Definition))
	d.Summary.LatestVersion = latest
	return d, err
}

func scanVersion(row pgx.CollectableRow) (*Version, error) {
	v := &Version{}
	return v, row.Scan(raw(&v.ID), &v.Summary, (*[]byte)(&v.Definition))
}

// Draft returns a blueprint, or nil.
func (s *Store) Draft(ctx context.Context, name string) (*Draft, error) {
	return one(ctx, s, Visible{}, scanDraft, draftColumns+", definition"+draftNamed, strings.ToLower(name))
}

// Drafts returns a page of blueprints without their definitions, newest first, and the next page's cursor.
func (s *Store) Drafts(ctx context.Context, page Page) ([]*Draft, string, error) {
	return newestFirst(ctx, s, searchIn(Everything), page, scanDraft, draftColumns+", NULL::json FROM blueprints b", "id",
		func(d *Draft) uuid.UUID { return d.ID })
}

// Version returns a version, or nil.
func (s *Store) Version(ctx context.Context, name, version string) (*Version, error) {
	return one(ctx, s, Visible{}, scanVersion, "SELECT id, summary, definition"+versionNamed, strings.ToLower(name), strings.ToLower(version))
}

// VersionSummary is Version without the definition.
func (s *Store) VersionSummary(ctx context.Context, name, version string) (*Version, error) {
	return one(ctx, s, Visible{}, scanVersion, "SELECT id, summary, NULL::json"+versionNamed, strings.ToLower(name), strings.ToLower(version))
}

// Versions returns a page of a blueprint's versions without their definitions, newest first, and the next page's cursor.
func (s *Store) Versions(ctx context.Context, blueprint uuid.UUID, page Page) ([]*Version, string, error) {
	q := searchIn(Everything)
	q.where(true, "blueprint = $%d", blueprint)
	return newestFirst(ctx, s, q, page, scanVersion, "SELECT id, summary, NULL::json FROM blueprint_versions", "id",
		func(v *Version) uuid.UUID { return v.ID })
}

// Parts returns the assignments on which one has a hold. There are none if it does not exist.
func (s *Store) Parts(ctx context.Context, id governance.AssignmentID) ([]*governance.Assignment, error) {
	holder, err := s.Assignment(ctx, id)
	if holder == nil || len(holder.Parts) == 0 {
		return nil, err
	}
	_, keys := split(holder.Parts)
	return collect(ctx, s, Only(id.Tenant), scanAssignment, selectAssignments+" WHERE tenant_id = $1 AND id = ANY($2)", id.Tenant, keys)
}

// Draft keeps every other change to blueprints out until this one ends, and
// returns a blueprint without its definition, or nil.
func (l BlueprintLedger) Draft(name string) *Draft {
	return lockBlueprints(l, scanDraft, draftColumns+", NULL::json"+draftNamed, strings.ToLower(name))
}

// Version returns a version, or nil, under the same lock as Draft.
func (l BlueprintLedger) Version(name, version string) *Version {
	return lockBlueprints(l, scanVersion, "SELECT id, summary, definition"+versionNamed, strings.ToLower(name), strings.ToLower(version))
}

// lockBlueprints takes a lock of its own, since blueprints have no tenant whose row could be locked.
func lockBlueprints[T any](l BlueprintLedger, scan pgx.RowToFunc[*T], sql string, args ...any) (found *T) {
	l.all.query(func(batch *pgx.Batch) {
		batch.Queue("SELECT pg_advisory_xact_lock('blueprints'::regclass::oid::bigint)")
		batch.Queue(sql, args...).Query(func(rows pgx.Rows) error {
			all, err := pgx.CollectRows(rows, scan)
			if len(all) > 0 {
				found = all[0]
			}
			return err
		})
	})
	return found
}

// SaveDraft adds a blueprint, or replaces the draft of the one with its id.
func (l BlueprintLedger) SaveDraft(d *Draft) {
	l.all.exec(`
		INSERT INTO blueprints (id, name_key, summary, definition) VALUES ($1, $2, $3, $4)
		ON CONFLICT (id) DO UPDATE SET summary = excluded.summary, definition = excluded.definition`,
		d.ID, strings.ToLower(d.Summary.Name), mustEncode(&d.Summary), []byte(d.Definition))
}

// AddVersion publishes a version of a blueprint.
func (l BlueprintLedger) AddVersion(blueprint uuid.UUID, v *Version) {
	l.all.exec("INSERT INTO blueprint_versions (id, blueprint, version_key, version, summary, definition) VALUES ($1, $2, $3, $4, $5, $6)",
		v.ID, blueprint, strings.ToLower(v.Summary.Version), v.Summary.Version, mustEncode(&v.Summary), []byte(v.Definition))
}

// DeleteBlueprint deletes a draft with all its versions.
func (l BlueprintLedger) DeleteBlueprint(id uuid.UUID) {
	l.all.exec("DELETE FROM blueprints WHERE id = $1", id)
}
