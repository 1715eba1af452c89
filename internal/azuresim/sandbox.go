package azuresim

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/google/uuid"
)

// Tenant is one of the sandbox's Entra tenants, as it was seeded.
type Tenant struct {
	Name string
	ID   string
	// Access is "direct" or "lighthouse".
	Access string
	// Delegated says that its subscriptions are delegated to home.
	Delegated bool
	// Subscriptions are bare GUIDs.
	Subscriptions []string
	Labels        map[string]string
	// Credential is nil where Tenantry has none.
	Credential *Credential
}

// Credential is an application that owns its tenant's subscriptions.
type Credential struct {
	TenantID     string
	ClientID     string
	ClientSecret string
	PrincipalID  string
}

// User is someone who can sign in to Tenantry.
type User struct {
	Name     string
	TenantID string
	ObjectID string
}

const (
	homeTenant      = "aaaaaaaa-0000-4000-8000-000000000000"
	homePrincipal   = "aaaaaaaa-2222-4000-8000-000000000000"
	tailspinTenant  = "dddddddd-0000-4000-8000-000000000000"
	defaultLocation = "westeurope"
	direct          = "direct"
	lighthouse      = "lighthouse"
	mostSeeded      = 1_000_000
)

var users = []User{
	{"admin", homeTenant, "aaaaaaaa-3333-4000-8000-000000000001"},
	{"auditor", homeTenant, "aaaaaaaa-3333-4000-8000-000000000002"},
	{"outsider", homeTenant, "aaaaaaaa-3333-4000-8000-000000000003"},
	{"requester", tailspinTenant, "dddddddd-3333-4000-8000-000000000001"},
	{"approver", tailspinTenant, "dddddddd-3333-4000-8000-000000000002"},
}

// Tenants returns home, contoso, fabrikam, tailspin and woodgrove, then the added customers and direct tenants.
func (s *Simulator) Tenants() []Tenant { return slices.Clone(s.tenants) }

// Users returns admin, auditor, outsider, requester and approver.
func (s *Simulator) Users() []User { return slices.Clone(users) }

// tenantSeed describes a tenant whose ids all start with prefix.
type tenantSeed struct {
	name, prefix, access  string
	subscriptions         int
	credential, delegated bool
	labels                map[string]string
}

func (w *world) seed() ([]Tenant, error) {
	if min(w.opts.Customers, w.opts.Subscriptions) < 0 || max(w.opts.Customers, w.opts.Subscriptions) > mostSeeded {
		return nil, errors.New("the numbers of customers and subscriptions must be from 0 to 1,000,000")
	}
	seeds := []tenantSeed{
		{name: "home", prefix: "aaaaaaaa", access: direct, subscriptions: 2, credential: true},
		{name: "contoso", prefix: "bbbbbbbb", access: lighthouse, subscriptions: 2, delegated: true},
		{name: "fabrikam", prefix: "cccccccc", access: lighthouse, subscriptions: 2, credential: true},
		{name: "tailspin", prefix: "dddddddd", access: direct, subscriptions: cmp.Or(w.opts.Subscriptions, 2), credential: true},
		{name: "woodgrove", prefix: "eeeeeeee", access: lighthouse, subscriptions: 2},
	}
	for n := 1; n <= w.opts.Customers; n++ {
		seeds = append(seeds, tenantSeed{
			name: fmt.Sprintf("customer-%d", n), prefix: fmt.Sprintf("f%07d", n), access: lighthouse,
			subscriptions: 1, delegated: true, labels: map[string]string{"fleet": "true"},
		})
	}
	for n := 1; n <= w.opts.DirectTenants; n++ {
		seeds = append(seeds, tenantSeed{name: fmt.Sprintf("direct-%d", n), prefix: fmt.Sprintf("9%07d", n), access: direct, subscriptions: 1, credential: true})
	}
	tenants := make([]Tenant, len(seeds))
	for i, seed := range seeds {
		tenants[i] = w.seedTenant(seed)
	}
	for _, user := range users {
		w.principals[user.ObjectID] = principal{tenant: user.TenantID, kind: "User"}
	}
	return tenants, nil
}

func (w *world) seedTenant(seed tenantSeed) Tenant {
	t := &tenant{
		id: seed.prefix + "-0000-4000-8000-000000000000", name: seed.name,
		grantNames: map[string]*object{}, customRoles: map[string]*object{},
	}
	w.tenants[t.id] = t
	seeded := Tenant{Name: t.name, ID: t.id, Access: seed.access, Delegated: seed.delegated, Labels: seed.labels}
	top := site{tenant: t}
	group := t.rootGroup()
	w.put(top, newManagementGroup(t, t.id, "Tenant Root Group", ""))
	if t.id == homeTenant {
		platform := newManagementGroup(t, "platform", "Platform", t.id)
		w.put(top, platform)
		group = platform.key
	}
	if seed.credential {
		seeded.Credential = &Credential{
			TenantID: t.id, ClientSecret: rand.Text(),
			ClientID:    seed.prefix + "-4444-4000-8000-000000000000",
			PrincipalID: seed.prefix + "-2222-4000-8000-000000000000",
		}
		w.principals[seeded.Credential.PrincipalID] = principal{tenant: t.id, kind: servicePrincipal}
		if seed.access == direct {
			w.seedOwner(top, "", seeded.Credential.PrincipalID)
		}
	}
	for n := 1; n <= seed.subscriptions; n++ {
		sub := w.addSubscription(t, fmt.Sprintf("%s-1111-4000-8000-%012d", seed.prefix, n))
		sub.name, sub.managementGroup = fmt.Sprintf("%s-%d", t.name, n), group
		seeded.Subscriptions = append(seeded.Subscriptions, sub.id)
		at, scope := w.siteOf(sub), "/subscriptions/"+sub.id
		w.seedResources(at, scope)
		if seed.credential {
			w.seedOwner(at, scope, seeded.Credential.PrincipalID)
		}
		if seed.delegated {
			w.seedDelegation(at, scope)
		}
	}
	return seeded
}

func (w *world) addSubscription(t *tenant, id string) *subscription {
	sub := &subscription{id: id, name: id, state: "Enabled", tenant: t, managementGroup: t.rootGroup()}
	w.subscriptions[id] = sub
	t.extendReach(sub)
	return sub
}

func (w *world) seedResources(at site, scope string) {
	app := scope + "/resourceGroups/rg-app"
	network := resourceID(app, "Microsoft.Network/virtualNetworks", "vnet-app")
	for _, id := range []string{
		app, scope + "/resourceGroups/rg-data",
		resourceID(app, "Microsoft.KeyVault/vaults", "kv-app"), network, network + "/subnets/default",
	} {
		p := parsePath(id)
		w.put(at, &object{path: p, raw: encode(plainResource{
			envelope: envelopeOf(id, p.armType), Location: defaultLocation, Properties: provisioning{succeeded},
		})})
	}
}

// seededName keeps the names of seeded objects the same from run to run.
func seededName(parts ...string) string {
	return uuid.NewSHA1(uuid.NameSpaceURL, []byte(strings.Join(parts, " "))).String()
}

func (w *world) seedOwner(at site, scope, principalID string) {
	p := parsePath(resourceID(scope, typeRoleAssignment, seededName("owner", at.tenant.id, scope)))
	w.put(at, newObject(p.id, roleAssignment{envelopeOf(p.id, typeRoleAssignment), roleAssignmentProperties{
		RoleDefinitionID: resourceID(p.subscriptionID(), typeRoleDefinition, roleOwner),
		PrincipalID:      principalID, PrincipalType: servicePrincipal, Scope: p.shownScope(),
		CreatedOn: w.timestamp(), UpdatedOn: w.timestamp(),
	}}))
}

func (w *world) seedDelegation(at site, scope string) {
	var authorizations []authorization
	for _, role := range []string{roleContributor, rolePolicyContributor, roleStackOwner, roleRegistrationDelete, roleAccessAdministrator} {
		authorizations = append(authorizations, authorization{PrincipalID: homePrincipal, DisplayName: "Tenantry", RoleDefinitionID: role})
	}
	authorizations[len(authorizations)-1].DelegatedRoles = []string{roleContributor, roleReader, roleTagContributor}
	definition := resourceID(scope, typeRegistrationDefinition, seededName("definition", scope))
	w.put(at, newObject(definition, registrationDefinition{
		envelope: envelopeOf(definition, typeRegistrationDefinition),
		Properties: w.completeOffer(at.tenant, offer{
			Name: "Managed services", ManagedByTenantID: homeTenant, Authorizations: authorizations,
		}),
	}))
	w.put(at, newRegistrationAssignment(resourceID(scope, typeRegistrationAssignment, seededName("assignment", scope)), definition, succeeded))
}
