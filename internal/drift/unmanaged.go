package drift

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/armid"
	"github.com/tenantry/tenantry/internal/azure"
	"github.com/tenantry/tenantry/internal/governance"
	"github.com/tenantry/tenantry/internal/store"
)

// adoptableTypes are in an order in which each builds only on those before it.
var adoptableTypes = typesOf(slices.SortedFunc(
	slices.Values(governance.KindsWhere(func(kind *governance.Kind) bool { return kind.Adoptable })), governance.BuildOrder))

// candidate is something in Azure that Tenantry does not look after.
type candidate struct {
	id      armid.ID
	azureID string
	kind    api.Kind
	object  json.RawMessage
	// position orders the list, and is its cursor. It does not depend on what else is listed.
	position string
}

var cursorForm = regexp.MustCompile(`^[0-9a-f-]{36}\.\d\.[0-9a-f]{32}$`)

// Unmanaged returns a page of what exists in a tenant's subscriptions and is not
// looked after, and the next page's cursor. The kind may be empty.
func (s *Service) Unmanaged(ctx context.Context, tenant *governance.Tenant, kind api.Kind, page store.Page) (list api.UnmanagedList, cursor string, err error) {
	if page.Cursor != "" && !cursorForm.MatchString(page.Cursor) {
		return list, "", store.ErrBadCursor
	}
	ctx = azure.Patient(ctx, readPatience)
	subscriptions, err := s.subscriptions(ctx, tenant)
	if err != nil {
		return list, "", asProblem(err)
	}
	slices.SortFunc(subscriptions, func(a, b armid.Scope) int { return strings.Compare(a.Key(), b.Key()) })
	list.Value = []api.Unmanaged{}
	from, _, _ := strings.Cut(page.Cursor, ".")
	for _, subscription := range subscriptions {
		if subscription.Name() < from {
			continue
		}
		stock, err := s.takeStock(ctx, tenant, subscription)
		if err != nil {
			return list, "", asProblem(err)
		}
		left := slices.DeleteFunc(slices.Clone(stock.candidates), func(c *candidate) bool {
			return c.position <= page.Cursor || (kind != "" && c.kind != kind)
		})
		taken := left[:min(len(left), page.Size()-len(list.Value))]
		entries, err := stock.entries(ctx, taken)
		if err != nil {
			return list, "", asProblem(err)
		}
		if list.Value = append(list.Value, entries...); len(taken) > 0 {
			cursor = taken[len(taken)-1].position
		}
		if list.Unread = append(list.Unread, stock.unread...); len(taken) < len(left) {
			return list, cursor, nil
		}
	}
	return list, "", nil
}

func asProblem(err error) error {
	if refusal := azure.AsError(err); refusal != nil {
		return refusal.Problem()
	}
	return err
}

func (s *Service) takeStock(ctx context.Context, tenant *governance.Tenant, subscription armid.Scope) (*stock, error) {
	var found []*candidate
	r := s.readerOf(tenant, subscription, func(id armid.ID, azureID string, object json.RawMessage) {
		if subscription.Contains(id.Scope) {
			rank := slices.Index(adoptableTypes, id.Type)
			digest := sha256.Sum256([]byte(id.Key()))
			found = append(found, &candidate{id, azureID, governance.KindAbout(id.Type).Name, object, fmt.Sprintf("%s.%d.%x", subscription.Name(), rank, digest[:16])})
		}
	})
	listed, err := r.survey(ctx, nil, adoptableTypes...)
	if err != nil {
		return nil, err
	}
	// A missing right lasts, and is reported. Anything else would leave a hole that the next call may not have.
	for _, failed := range failures(listed, nil) {
		if !hasStatus(failed.err, http.StatusForbidden) {
			return nil, failed.err
		}
	}
	held, err := s.Store.HeldIn(ctx, tenant.ID, subscription)
	if err != nil {
		return nil, err
	}
	managed := map[string]bool{}
	for _, a := range held {
		managed[strings.ToLower(a.AzureID)] = true
	}
	found = slices.DeleteFunc(found, func(c *candidate) bool { return managed[strings.ToLower(c.azureID)] })
	slices.SortFunc(found, func(a, b *candidate) int { return strings.Compare(a.position, b.position) })
	return newStock(s.Planner, r.site, found, unread(subscription, listed, nil)), nil
}

func (k *stock) entries(ctx context.Context, candidates []*candidate) ([]api.Unmanaged, error) {
	entries := make([]api.Unmanaged, len(candidates))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(readsAtOnce)
	for i, c := range candidates {
		group.Go(func() error {
			offer, err := k.offer(ctx, c)
			entries[i] = api.Unmanaged{AzureID: c.azureID, Kind: c.kind, Scope: c.id.Scope.String(), Request: offer.request, NotAdoptable: offer.obstacle}
			return err
		})
	}
	return entries, group.Wait()
}
