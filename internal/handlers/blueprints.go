package handlers

import (
	"context"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/auth"
	"github.com/tenantry/tenantry/internal/governance"
	"github.com/tenantry/tenantry/internal/handlers/edge"
	"github.com/tenantry/tenantry/internal/library"
	"github.com/tenantry/tenantry/internal/store"
)

// Blueprints serves the drafts and versions of blueprints.
type Blueprints struct {
	core    *Core
	library *library.Library
}

// NewBlueprints returns the handlers of blueprints.
func NewBlueprints(core *Core, lib *library.Library) *Blueprints { return &Blueprints{core, lib} }

func (b *Blueprints) mayBrowse(ctx context.Context) error {
	if !b.library.MayBrowse(edge.Caller(ctx)) {
		return governance.Refuse(governance.Forbidden, "", "Forbidden",
			"A blueprint can be about any tenant, so this needs read or publishBlueprints over all tenants. To assign one, ask its publisher for the name and version.")
	}
	return nil
}

// mayWrite asks for the right over all tenants, since a blueprint can be assigned in any.
func (b *Blueprints) mayWrite(ctx context.Context) error {
	if !b.core.Rules.Rules().Tenants(edge.Caller(ctx), auth.PublishBlueprints).All {
		return governance.Refuse(governance.Forbidden, "", "Forbidden", "No rule gives you publishBlueprints over all tenants.")
	}
	return nil
}

// ListBlueprints implements api.StrictServerInterface.
func (b *Blueprints) ListBlueprints(ctx context.Context, in api.ListBlueprintsRequestObject) (api.ListBlueprintsResponseObject, error) {
	if err := b.mayBrowse(ctx); err != nil {
		return nil, err
	}
	views, cursor, err := b.library.List(ctx, store.Page{Limit: in.Params.Limit, Cursor: in.Params.Cursor})
	return api.ListBlueprints200JSONResponse{Value: views, NextLink: edge.NextLink(ctx, cursor)}, err
}

// GetBlueprint implements api.StrictServerInterface.
func (b *Blueprints) GetBlueprint(ctx context.Context, in api.GetBlueprintRequestObject) (api.GetBlueprintResponseObject, error) {
	if err := b.mayBrowse(ctx); err != nil {
		return nil, err
	}
	view, err := b.library.Get(ctx, in.Name)
	return api.GetBlueprint200JSONResponse(view), err
}

// PutBlueprint implements api.StrictServerInterface.
func (b *Blueprints) PutBlueprint(ctx context.Context, in api.PutBlueprintRequestObject) (api.PutBlueprintResponseObject, error) {
	if err := b.mayWrite(ctx); err != nil {
		return nil, err
	}
	view, created, err := b.library.Save(ctx, edge.Caller(ctx), in.Name, in.Body)
	if created {
		return api.PutBlueprint201JSONResponse(view), err
	}
	return api.PutBlueprint200JSONResponse(view), err
}

// DeleteBlueprint implements api.StrictServerInterface.
func (b *Blueprints) DeleteBlueprint(ctx context.Context, in api.DeleteBlueprintRequestObject) (api.DeleteBlueprintResponseObject, error) {
	if err := b.mayWrite(ctx); err != nil {
		return nil, err
	}
	return api.DeleteBlueprint204Response{}, b.library.Delete(ctx, edge.Caller(ctx), in.Name)
}

// PublishBlueprint implements api.StrictServerInterface.
func (b *Blueprints) PublishBlueprint(ctx context.Context, in api.PublishBlueprintRequestObject) (api.PublishBlueprintResponseObject, error) {
	if err := b.mayWrite(ctx); err != nil {
		return nil, err
	}
	view, created, err := b.library.Publish(ctx, edge.Caller(ctx), key(ctx, in.Params.IdempotencyKey), in.Name, in.Body)
	if created {
		return api.PublishBlueprint201JSONResponse(view), err
	}
	return api.PublishBlueprint200JSONResponse(view), err
}

// ListBlueprintVersions implements api.StrictServerInterface.
func (b *Blueprints) ListBlueprintVersions(ctx context.Context, in api.ListBlueprintVersionsRequestObject) (api.ListBlueprintVersionsResponseObject, error) {
	if err := b.mayBrowse(ctx); err != nil {
		return nil, err
	}
	views, cursor, err := b.library.Versions(ctx, in.Name, store.Page{Limit: in.Params.Limit, Cursor: in.Params.Cursor})
	return api.ListBlueprintVersions200JSONResponse{Value: views, NextLink: edge.NextLink(ctx, cursor)}, err
}

// GetBlueprintVersion implements api.StrictServerInterface.
func (b *Blueprints) GetBlueprintVersion(ctx context.Context, in api.GetBlueprintVersionRequestObject) (api.GetBlueprintVersionResponseObject, error) {
	if err := b.library.MayUse(ctx, edge.Caller(ctx), in.Name, in.Version); err != nil {
		return nil, err
	}
	view, err := b.library.Version(ctx, in.Name, in.Version)
	return api.GetBlueprintVersion200JSONResponse(view), err
}

// GetBlueprintSchema implements api.StrictServerInterface.
func (b *Blueprints) GetBlueprintSchema(ctx context.Context, in api.GetBlueprintSchemaRequestObject) (api.GetBlueprintSchemaResponseObject, error) {
	schema, err := b.library.Schema(ctx, edge.Caller(ctx), in.Name, in.Version)
	return api.GetBlueprintSchema200JSONResponse(schema), err
}

// DiffBlueprintVersions implements api.StrictServerInterface.
func (b *Blueprints) DiffBlueprintVersions(ctx context.Context, in api.DiffBlueprintVersionsRequestObject) (api.DiffBlueprintVersionsResponseObject, error) {
	if err := b.mayBrowse(ctx); err != nil {
		return nil, err
	}
	diff, err := b.library.Diff(ctx, in.Name, in.Params.From, in.Version)
	return api.DiffBlueprintVersions200JSONResponse(diff), err
}
