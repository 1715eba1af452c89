package drift

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/tenantry/tenantry/internal/armid"
	"github.com/tenantry/tenantry/internal/azure"
	"github.com/tenantry/tenantry/internal/governance"
	"github.com/tenantry/tenantry/internal/store"
)

const tenantsAtOnce = 16

// Audit is how the database differs from Azure in one tenant. Each entry is a line for an operator.
type Audit struct {
	Tenant *governance.Tenant
	// Missing and Different are held in the database. Unrecorded has our name or mark in Azure, and is not.
	Missing, Different, Unrecorded []string
	// Unread is what could not be compared.
	Unread []string
}

// AuditAll compares every tenant with Azure, and changes no assignment. What it finds unrecorded
// is noticed as a sweep would, so that it halts nothing once the operator has resumed.
func (s *Service) AuditAll(ctx context.Context) ([]Audit, error) {
	tenants, err := s.Store.AllTenants(ctx, store.Everything)
	if err != nil {
		return nil, err
	}
	audits := make([]Audit, len(tenants))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(tenantsAtOnce)
	for i, tenant := range tenants {
		audits[i].Tenant = tenant
		group.Go(func() error { return s.audit(azure.Patient(ctx, sweepTimeout), &audits[i]) })
	}
	return audits, group.Wait()
}

func (s *Service) audit(ctx context.Context, audit *Audit) error {
	containers, err := s.Store.Containers(ctx, audit.Tenant.ID)
	if err != nil {
		return err
	}
	// The backup may be older than a subscription.
	visible, err := s.subscriptions(ctx, audit.Tenant)
	if err != nil {
		audit.Unread = append(audit.Unread, fmt.Sprintf("the list of subscriptions: %v", err))
	}
	containers = append(containers, visible...)
	slices.SortFunc(containers, func(a, b armid.Scope) int { return strings.Compare(a.Key(), b.Key()) })

	ours := s.newUnheld()
	for _, container := range slices.CompactFunc(containers, armid.Scope.Equal) {
		held, err := s.Store.HeldIn(ctx, audit.Tenant.ID, container)
		if err != nil {
			return err
		}
		ours.except(held)
		r := s.readerOf(audit.Tenant, container, ours.add)
		findings := slices.DeleteFunc(s.findingsFor(held), func(f *finding) bool { return f.unseen(r.site) })
		listed, err := r.survey(ctx, findings, auditedIn(container)...)
		if err != nil {
			audit.Unread = append(audit.Unread, fmt.Sprintf("%s: %v", container, err))
		}
		for _, part := range unread(container, listed, findings) {
			audit.Unread = append(audit.Unread, fmt.Sprintf("%s in %s: %s", part.Resource, part.Scope, part.Message))
		}
		for _, f := range findings {
			audit.note(f)
		}
	}
	objects := ours.objects()
	for _, o := range objects {
		audit.Unrecorded = append(audit.Unrecorded, o.azureID)
	}
	return s.noticeUnrecorded(ctx, audit.Tenant.ID, objects)
}

// recognisable are the types that can be told to be ours.
var recognisable = append(
	typesOf(governance.KindsWhere(func(kind *governance.Kind) bool { return !kind.RunsOnce && kind.Resource.Type != "" })), armid.DeploymentStack)

// auditedIn returns those of them that exist in such a container.
func auditedIn(container armid.Scope) []armid.Type {
	switch container.Level() {
	case armid.Subscription:
		return recognisable
	case armid.ManagementGroup:
		return slices.DeleteFunc(slices.Clone(recognisable), func(typ armid.Type) bool {
			return typ == armid.RegistrationAssignment || typ == armid.DeploymentStack
		})
	default:
		return []armid.Type{armid.RoleAssignment}
	}
}

func (audit *Audit) note(f *finding) {
	if !f.read || !f.wrong() {
		return
	}
	line := fmt.Sprintf("%s (%s, %s)", f.AzureID, f.Summary, f.ID)
	if f.differences[0].Field == missing[0].Field {
		audit.Missing = append(audit.Missing, line)
	} else {
		audit.Different = append(audit.Different, line+": "+fieldNames(f.differences))
	}
}

// subscriptions returns the scopes of those that ARM shows at home in a tenant.
func (s *Service) subscriptions(ctx context.Context, tenant *governance.Tenant) (scopes []armid.Scope, err error) {
	arm, err := s.Planner.Azure.For(tenant)
	if err != nil {
		return nil, err
	}
	visible, err := arm.RecentSubscriptions(ctx)
	for _, subscription := range visible {
		scopes = append(scopes, armid.SubscriptionScope(subscription.ID))
	}
	return scopes, err
}
