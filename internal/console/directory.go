package console

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/google/uuid"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/armid"
	"github.com/tenantry/tenantry/internal/handlers/edge"
)

const (
	maxTenants = 10_000
	maxPage    = 1000
)

// directory gives names to ids, from the tenants that the user may see.
type directory struct {
	// all is in order of name.
	all   []api.Tenant
	names map[uuid.UUID]string
}

type role struct{ id, name string }

// commonRoles are suggested in the form, and named in delegations, whose plans carry only ids.
var commonRoles = []role{
	{"acdd72a7-3385-48ef-bd42-f606fba81ae7", "Reader"},
	{"b24988ac-6180-42a0-ab88-20f7382dd24c", "Contributor"},
	{"8e3af657-a8ff-443c-a75c-2fe8c4bcb635", "Owner"},
	{"4a9ae827-6dc8-4573-8ac7-8239d42aa03f", "Tag Contributor"},
	{"18d7d88d-d35e-4fb5-a5c3-7773c20a72d9", "User Access Administrator"},
	{"36243c78-bf99-498c-9df9-86d9f8d28608", "Resource Policy Contributor"},
	{"92aaf0da-9dab-42b6-94a3-d43ce8d16293", "Log Analytics Contributor"},
	{"91c1777a-f3dc-4fae-b103-61d183457e46", "Managed Services Registration assignment Delete Role"},
}

func (v *visit) loadDirectory() error {
	for params := (api.ListTenantsParams{Limit: maxPage}); len(v.all) < maxTenants; {
		list, err := as[api.ListTenants200JSONResponse](v.API.ListTenants(v.ctx, api.ListTenantsRequestObject{Params: params}))
		if err != nil {
			return err
		}
		v.all = append(v.all, list.Value...)
		if params.Cursor = edge.Cursor(list.NextLink); params.Cursor == "" {
			break
		}
	}
	slices.SortStableFunc(v.all, func(a, b api.Tenant) int {
		return cmp.Compare(strings.ToLower(a.DisplayName), strings.ToLower(b.DisplayName))
	})
	v.names = map[uuid.UUID]string{v.caller.ObjectID: v.caller.Name}
	for _, tenant := range v.all {
		v.names[tenant.TenantID] = tenant.DisplayName
		for _, subscription := range tenant.Subscriptions {
			v.names[subscription.SubscriptionID] = subscription.DisplayName
		}
	}
	return nil
}

// learn notes the name that someone's token gave them.
func (d *directory) learn(actor api.Actor) {
	if d.names[actor.ObjectID] == "" {
		d.names[actor.ObjectID] = actor.Name
	}
}

func (d *directory) name(id uuid.UUID) string { return cmp.Or(d.names[id], id.String()) }

var guidPattern = regexp.MustCompile(`[[:xdigit:]]{8}(-[[:xdigit:]]{4}){3}-[[:xdigit:]]{12}`)

// words puts names in place of the ids in a text.
func (d *directory) words(text string) string {
	return guidPattern.ReplaceAllStringFunc(text, func(id string) string { return cmp.Or(d.names[uuid.MustParse(id)], id) })
}

// place shortens a scope to its subscription, group and resource.
func (d *directory) place(text string) string {
	scope, err := armid.ParseScope(text)
	if err != nil {
		return text
	}
	subscription, ok := scope.Subscription()
	switch {
	case scope.Level() == armid.Root:
		return "The whole tenant"
	case !ok:
		return "Management group " + d.words(scope.Name())
	}
	// After /subscriptions/ID come pairs of a keyword or type, and a name.
	parts := []string{d.name(subscription)}
	for pair := range slices.Chunk(strings.Split(scope.String(), "/")[3:], 2) {
		if pair[0] != "providers" {
			parts = append(parts, pair[len(pair)-1])
		}
	}
	return strings.Join(parts, " / ")
}

func roleNames(ids ...string) string {
	names := slices.Clone(ids)
	for i, text := range ids {
		id, _, _ := armid.ParseRole(text) // What is no role has no name.
		if at := slices.IndexFunc(commonRoles, func(r role) bool { return r.id == id.String() }); at >= 0 {
			names[i] = commonRoles[at].name
		}
	}
	return strings.Join(names, ", ")
}
