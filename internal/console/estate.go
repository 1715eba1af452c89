package console

import (
	"slices"
	"strconv"
	"strings"

	"github.com/google/uuid"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/armid"
	"github.com/tenantry/tenantry/internal/governance"
)

const (
	accessAtOnce = 200
	maxDrifted   = 500
)

func (v *visit) accessParams() (params api.ListAccessParams, err error) {
	if params.TenantID, err = v.guid("tenant"); err == nil {
		params.PrincipalID, err = v.guid("principal")
	}
	return params, err
}

func (v *visit) access() error {
	var list api.ListAccess200JSONResponse
	params, err := v.accessParams()
	if err == nil && params.TenantID != uuid.Nil {
		params.Limit, params.Cursor = accessAtOnce, v.query("cursor")
		list, err = as[api.ListAccess200JSONResponse](v.API.ListAccess(v.ctx, api.ListAccessRequestObject{Params: params}))
	}
	if v.problem = governance.AsProblem(err); err != nil && v.problem == nil {
		return err
	}
	return v.render(accessPage(v, api.AccessList(list)))
}

func (v *visit) accessCSV() error {
	params, err := v.accessParams()
	if err != nil {
		return err
	}
	params.Format = api.ExportFormatCsv
	export, err := v.API.ListAccess(v.ctx, api.ListAccessRequestObject{Params: params})
	if err != nil {
		return err
	}
	v.w.Header().Set("Content-Disposition", `attachment; filename="access-`+params.TenantID.String()+`.csv"`)
	return export.VisitListAccessResponse(v.w)
}

func (v *visit) assignments(params api.ListAssignmentsParams) (api.AssignmentList, error) {
	list, err := as[api.ListAssignments200JSONResponse](v.API.ListAssignments(v.ctx, api.ListAssignmentsRequestObject{Params: params}))
	return api.AssignmentList(list), err
}

// fleet is one page of the tenants.
type fleet struct {
	tenants []api.Tenant
	// next is where the next page starts, or 0.
	next         int
	installation api.Installation
	drifted      map[uuid.UUID]int
	// moreDrift says that the counts are of the newest maxDrifted only.
	moreDrift bool
}

func (v *visit) tenants() error {
	state, err := as[api.GetInstallation200JSONResponse](v.API.GetInstallation(v.ctx, api.GetInstallationRequestObject{}))
	if err != nil {
		return err
	}
	drifted, err := v.assignments(api.ListAssignmentsParams{Status: api.AssignmentStatusDrifted, Limit: maxDrifted})
	if err != nil {
		return err
	}
	f := fleet{installation: api.Installation(state.InstallationStateJSONResponse), drifted: map[uuid.UUID]int{}, moreDrift: drifted.NextLink != ""}
	for _, a := range drifted.Value {
		f.drifted[a.TenantID]++
	}
	sought := strings.ToLower(v.query("name"))
	f.tenants = slices.DeleteFunc(slices.Clone(v.all), func(t api.Tenant) bool { return !strings.Contains(strings.ToLower(t.DisplayName), sought) })
	// Those that need a look come first.
	fine := func(t api.Tenant) int {
		if health(t) == healthy && f.drifted[t.TenantID] == 0 {
			return 1
		}
		return 0
	}
	slices.SortStableFunc(f.tenants, func(a, b api.Tenant) int { return fine(a) - fine(b) })
	from, _ := strconv.ParseUint(v.query("cursor"), 10, 16) // Anything else is the start.
	if f.tenants = f.tenants[min(int(from), len(f.tenants)):]; len(f.tenants) > pageSize {
		f.tenants, f.next = f.tenants[:pageSize], int(from)+pageSize
	}
	return v.render(tenantsPage(v, f))
}

const healthy = "Healthy"

// health sums up what Azure last showed of a tenant.
func health(t api.Tenant) string {
	switch {
	case t.Halted:
		return "Halted"
	case slices.ContainsFunc(t.Subscriptions, func(s api.Subscription) bool { return s.Unreachable }):
		return "Unreachable"
	case t.Paused:
		return "Paused"
	case len(t.Subscriptions) == 0:
		return "NoSubscriptions"
	case slices.ContainsFunc(t.Subscriptions, func(s api.Subscription) bool { return len(s.Warnings) > 0 }):
		return "Warnings"
	default:
		return healthy
	}
}

func (v *visit) tenant() error {
	id, _ := armid.ParseGUID(v.id()) // No tenant has the zero id.
	at := slices.IndexFunc(v.all, func(t api.Tenant) bool { return t.TenantID == id })
	if at < 0 {
		return governance.NoSuch("tenant")
	}
	drifted, err := v.assignments(api.ListAssignmentsParams{TenantID: id, Status: api.AssignmentStatusDrifted, Limit: pageSize, Cursor: v.query("cursor")})
	if err != nil {
		return err
	}
	return v.render(tenantPage(v, v.all[at], drifted))
}

func (v *visit) blueprints() error {
	list, err := as[api.ListBlueprints200JSONResponse](v.API.ListBlueprints(v.ctx, api.ListBlueprintsRequestObject{
		Params: api.ListBlueprintsParams{Limit: pageSize, Cursor: v.query("cursor")},
	}))
	if err != nil {
		return err
	}
	return v.render(blueprintsPage(v, api.BlueprintList(list)))
}

func (v *visit) blueprint() error {
	draft, err := as[api.GetBlueprint200JSONResponse](v.API.GetBlueprint(v.ctx, api.GetBlueprintRequestObject{Name: v.id()}))
	if err != nil {
		return err
	}
	versions, err := as[api.ListBlueprintVersions200JSONResponse](v.API.ListBlueprintVersions(v.ctx, api.ListBlueprintVersionsRequestObject{
		Name: draft.Name, Params: api.ListBlueprintVersionsParams{Limit: pageSize, Cursor: v.query("cursor")},
	}))
	if err != nil {
		return err
	}
	shown := api.GetBlueprintVersion200JSONResponse{Properties: draft.Properties, Artifacts: draft.Artifacts}
	if version := v.query("version"); version != "" {
		shown, err = as[api.GetBlueprintVersion200JSONResponse](v.API.GetBlueprintVersion(v.ctx, api.GetBlueprintVersionRequestObject{Name: draft.Name, Version: version}))
		if err != nil {
			return err
		}
	}
	return v.render(blueprintPage(v, api.Blueprint(draft), api.BlueprintVersionList(versions), api.BlueprintVersion(shown)))
}
