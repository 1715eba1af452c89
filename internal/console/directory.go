package console

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/armid"
	"github.com/tenantry/tenantry/internal/handlers/edge"
)

const (
	maxTenants = 10_000
	maxPage    = 1000
	// A live page is asked for every second or two, and must not list every tenant each time.
	namesLife  = 15 * time.Second
	namedUsers = 16
)

// directory gives names to ids, from the tenants that the user may see.
type directory struct {
	// all is in order of name.
	all []api.Tenant
	// places names tenants and subscriptions. Visits share it, so it is never changed.
	places map[uuid.UUID]string
	people map[uuid.UUID]string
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
	{"adb29209-aa1d-457b-a786-c913953d2891", "Azure Deployment Stack Owner"},
	{"bf7f8882-3383-422a-806a-6526c631a88a", "Azure Deployment Stack Contributor"},
	{"5e467623-bb1f-42f4-a55d-6e525e11384b", "Backup Contributor"},
	{"00c29273-979b-4161-815c-10b084fb9324", "Backup Operator"},
	{"a795c7a0-d4a2-40c1-ae25-d81f01202912", "Backup Reader"},
	{"fa23ad8b-c56e-40d8-ac0c-ce449e1d2c64", "Billing Reader"},
	{"434105ed-43f6-45c7-a02f-909b2ba83430", "Cost Management Contributor"},
	{"72fafb9e-0641-4937-9268-a91bfd8191a3", "Cost Management Reader"},
	{"73c42c96-874c-492b-b04d-ab87d138a893", "Log Analytics Reader"},
	{"ab8e14d6-4a74-4a29-9ba8-549422addade", "Microsoft Sentinel Contributor"},
	{"8d289c81-5878-46d4-8554-54e1e3d8b5cb", "Microsoft Sentinel Reader"},
	{"3e150937-b8fe-4cfb-8069-0eaf05ecd056", "Microsoft Sentinel Responder"},
	{"749f88d5-cbae-40b8-bcfc-e573ddc772fa", "Monitoring Contributor"},
	{"43d0d8ad-25c7-4714-9337-8ba259a9fe05", "Monitoring Reader"},
	{"4d97b98b-1d4f-4787-a291-c67834d212e7", "Network Contributor"},
	{"fb1c8493-542b-48eb-b624-b4c8fea62acd", "Security Admin"},
	{"39bc4728-0917-49c7-9d2c-d95423bc2eb4", "Security Reader"},
	{"17d1049b-9a84-46fb-8f53-869881c3d3ab", "Storage Account Contributor"},
	{"cfd33db0-3dd1-45e3-aa9d-cdbdf3b6f24e", "Support Request Contributor"},
	{"9980e02c-c2be-4d73-94e8-173b1dc7cf3c", "Virtual Machine Contributor"},
}

// listing is for a page that offers or shows the tenants themselves.
func listing(show page) page {
	return func(v *visit) error {
		if err := v.loadDirectory(); err != nil {
			return err
		}
		return show(v)
	}
}

// naming is for a page that only puts names to the ids that the API has given it.
func naming(show page) page {
	return func(v *visit) error {
		if places, ok := v.recentNames.Get(v.caller.Principal); ok {
			v.places = places
			return show(v)
		}
		return listing(show)(v)
	}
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
	v.places = map[uuid.UUID]string{}
	for _, tenant := range v.all {
		v.places[tenant.TenantID] = tenant.DisplayName
		for _, subscription := range tenant.Subscriptions {
			v.places[subscription.SubscriptionID] = subscription.DisplayName
		}
	}
	v.recentNames.Set(v.caller.Principal, v.places)
	return nil
}

// learn notes the name that someone's token gave them.
func (d *directory) learn(actor api.Actor) {
	if d.people[actor.ObjectID] == "" {
		d.people[actor.ObjectID] = actor.Name
	}
}

func (d *directory) name(id uuid.UUID) string { return cmp.Or(d.places[id], d.people[id], id.String()) }

var guidPattern = regexp.MustCompile(`[[:xdigit:]]{8}(-[[:xdigit:]]{4}){3}-[[:xdigit:]]{12}`)

// words puts names in place of the ids in a text.
func (d *directory) words(text string) string {
	return guidPattern.ReplaceAllStringFunc(text, func(id string) string { return d.name(uuid.MustParse(id)) })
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
	names := make([]string, len(ids))
	for i, text := range ids {
		names[i] = "Role " + text
		id, _, _ := armid.ParseRole(text) // What is no role has no name.
		if at := slices.IndexFunc(commonRoles, func(r role) bool { return r.id == id.String() }); at >= 0 {
			names[i] = commonRoles[at].name
		}
	}
	return strings.Join(names, ", ")
}
