//nolint:bodyclose // client.Decode closes every answer.
package cli

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"

	"github.com/google/uuid"
	"golang.org/x/sync/errgroup"

	"github.com/tenantry/tenantry/client"
)

type tenantsCommand struct {
	List     tenantsList     `cmd:"" help:"List the registered tenants."`
	Show     tenantsShow     `cmd:"" help:"Show a tenant and its subscriptions."`
	Discover tenantsDiscover `cmd:"" help:"List, or register, the tenants that Tenantry can see and does not have yet."`
	Set      tenantsSet      `cmd:"" help:"Register a tenant, or change some of its settings."`
	Verify   tenantsVerify   `cmd:"" help:"Ask Azure what Tenantry can do in a tenant, and what is missing."`
	Sweep    tenantsSweep    `cmd:"" help:"Compare what Tenantry looks after in a tenant with Azure."`
	Pause    tenantsPause    `cmd:"" help:"Stop grants in a tenant. Removals and expiry go on."`
	Resume   tenantsResume   `cmd:"" help:"Let a paused or halted tenant's grants run."`
	Offboard tenantsOffboard `cmd:"" help:"Remove or release all that Tenantry looks after in a tenant."`
	Remove   tenantsRemove   `cmd:"" help:"Unregister a tenant in which nothing is held."`
}

func (tenantsCommand) Help() string {
	return `Examples:

  tenantry tenants discover --register --location westeurope --label tier=standard
  tenantry tenants set $TENANT --name Contoso --label tier=gold
  tenantry tenants offboard $TENANT --mode release`
}

type tenantArgument struct {
	ID uuid.UUID `arg:"" help:"The tenant's id."`
}

const tenantHeader = "ID\tNAME\tACCESS\tSUBSCRIPTIONS\tPAUSED\tHALTED\tBACKLOG\tLABELS"

func tenantRow(t client.Tenant) []any {
	return []any{t.TenantID, t.DisplayName, t.Access, len(t.Subscriptions), t.Paused, orZero(t.Halted), t.Backlog, t.Labels}
}

type tenantsList struct{ listing }

func (c tenantsList) Run(s *session) error {
	return list(s, c.listing, func() (*http.Response, error) {
		return s.api.ListTenants(s.ctx, &client.ListTenantsParams{Limit: c.page()})
	}, tenantHeader, tenantRow)
}

func (s *session) showTenant(response *http.Response, err error) error {
	t, err := client.Decode[client.Tenant](response, err)
	if err != nil {
		return err
	}
	return s.show(t, func() {
		s.fields("Tenant", t.TenantID, "Name", t.DisplayName, "Access", t.Access, "Credential", t.Credential, "Customer's", t.CustomerCredential,
			"Location", t.Location, "Labels", t.Labels, "Paused", t.Paused, "Halted", orZero(t.Halted), "Backlog", t.Backlog)
		s.say("")
		table(s, t.Subscriptions, "SUBSCRIPTION\tNAME\tSTATE\tWARNINGS", func(sub client.Subscription) []any {
			if orZero(sub.Unreachable) {
				sub.State = new("Unreachable")
			}
			return []any{sub.SubscriptionID, sub.DisplayName, sub.State, sub.Warnings}
		})
	})
}

type tenantsShow struct{ tenantArgument }

func (c tenantsShow) Run(s *session) error { return s.showTenant(s.api.GetTenant(s.ctx, c.ID)) }

type tenantsPause struct{ tenantArgument }

func (c tenantsPause) Run(s *session) error { return s.showTenant(s.api.PauseTenant(s.ctx, c.ID)) }

type tenantsResume struct{ tenantArgument }

func (c tenantsResume) Run(s *session) error { return s.showTenant(s.api.ResumeTenant(s.ctx, c.ID)) }

type tenantSettings struct {
	Location string            `help:"The default location of identities."`
	Label    map[string]string `mapsep:"none" placeholder:"KEY=VALUE" help:"A label, by which rules and rollouts select tenants."`
}

type tenantsDiscover struct {
	Register bool `help:"Register them all, each named by its id."`
	tenantSettings
}

func (c tenantsDiscover) Run(s *session) error {
	found, err := client.Decode[client.Discovery](s.api.GetDiscovery(s.ctx))
	if err != nil {
		return err
	}
	var blind []error
	for _, credential := range found.Credentials {
		if credential.Error != nil {
			blind = append(blind, exitWith(exitFailed, "the credential %s could not look: %s", credential.Name, *credential.Error))
		}
	}
	if c.Register {
		return errors.Join(c.register(s, found.Tenants), errors.Join(blind...))
	}
	return errors.Join(errors.Join(blind...), s.show(found, func() {
		table(s, found.Credentials, "CREDENTIAL\tTENANT\tPRINCIPAL", func(c client.DiscoveredCredential) []any {
			return []any{c.Name, c.TenantID, c.PrincipalID}
		})
		s.say("")
		table(s, found.Tenants, "NOT REGISTERED\tACCESS\tCREDENTIAL\tSUBSCRIPTIONS", func(t client.DiscoveredTenant) []any {
			return []any{t.TenantID, t.Access, t.Credential, len(t.Subscriptions)}
		})
	}))
}

// register goes on past a refusal, so that one tenant does not hold up the rest.
func (c tenantsDiscover) register(s *session, found []client.DiscoveredTenant) error {
	results, failures := make([]*client.Tenant, len(found)), make([]error, len(found))
	seen := map[uuid.UUID]bool{}
	var group errgroup.Group
	group.SetLimit(parallelCalls)
	for i, t := range found {
		if seen[t.TenantID] {
			continue
		}
		seen[t.TenantID] = true
		group.Go(func() (err error) {
			results[i], err = client.Decode[client.Tenant](s.api.PutTenant(s.ctx, t.TenantID, client.TenantInput{
				DisplayName: t.TenantID.String(), Access: t.Access, Credential: t.Credential,
				Location: optional(c.Location), Labels: new(withLabels(nil, c.Label)),
			}))
			if err != nil {
				failures[i] = fmt.Errorf("tenant %s: %w", t.TenantID, err)
			}
			return nil
		})
	}
	_ = group.Wait() // The errors are in failures.
	var registered []client.Tenant
	for _, t := range results {
		if t != nil {
			registered = append(registered, *t)
		}
	}
	return errors.Join(append(failures, s.show(listOf(registered), func() {
		table(s, registered, tenantHeader, tenantRow)
		s.say("Registered %s.", count(len(registered), "tenant"))
	}))...)
}

func withLabels(labels client.Labels, added map[string]string) client.Labels {
	all := client.Labels{}
	maps.Copy(all, labels)
	maps.Copy(all, added)
	return all
}

type tenantsSet struct {
	tenantArgument
	Name               string        `help:"A name to show."`
	Access             client.Access `help:"Either direct or lighthouse."`
	Credential         string        `placeholder:"NAME" help:"The configured credential that serves it."`
	CustomerCredential string        `placeholder:"NAME" help:"The configured credential that writes its delegations."`
	tenantSettings
	RemoveLabel []string `sep:"none" placeholder:"KEY" help:"A label to take away."`
}

func (c tenantsSet) Run(s *session) error {
	old, err := client.Decode[client.Tenant](s.api.GetTenant(s.ctx, c.ID))
	if problem, ok := errors.AsType[*client.Problem](err); ok && problem.Status == http.StatusNotFound {
		if old = new(client.Tenant); c.Name == "" || c.Access == "" || c.Credential == "" {
			return errors.New("the tenant is not registered; give --name, --access and --credential")
		}
	} else if err != nil {
		return err
	}
	labels := withLabels(old.Labels, c.Label)
	maps.DeleteFunc(labels, func(key, _ string) bool { return slices.Contains(c.RemoveLabel, key) })
	return s.showTenant(s.api.PutTenant(s.ctx, c.ID, client.TenantInput{
		DisplayName: cmp.Or(c.Name, old.DisplayName), Access: cmp.Or(c.Access, old.Access), Credential: cmp.Or(c.Credential, old.Credential),
		CustomerCredential: cmp.Or(optional(c.CustomerCredential), old.CustomerCredential),
		Location:           cmp.Or(optional(c.Location), old.Location), Labels: &labels,
	}))
}

type tenantsOffboard struct {
	tenantArgument
	Mode client.OffboardInputMode `required:"" enum:"remove,release" placeholder:"MODE" help:"remove deletes it all from Azure; release leaves it there."`
	undoing
}

func (c tenantsOffboard) Run(s *session) error {
	return s.undo(c.undoing, fmt.Sprintf("Offboard tenant %s?", c.ID), checkedFirst(func(dryRun *bool) (*http.Response, error) {
		return s.api.OffboardTenant(s.ctx, c.ID, &client.OffboardTenantParams{DryRun: dryRun}, client.OffboardInput{Mode: c.Mode, Reason: optional(c.Reason)})
	}))
}

type tenantsRemove struct {
	tenantArgument
	consent
}

func (c tenantsRemove) Run(s *session) error {
	if err := s.confirm(c.consent, fmt.Sprintf("Unregister tenant %s?", c.ID)); err != nil {
		return err
	}
	if _, err := client.Decode[struct{}](s.api.DeleteTenant(s.ctx, c.ID)); err != nil {
		return err
	}
	s.aside().say("Tenant %s is no longer registered.", c.ID)
	return nil
}
