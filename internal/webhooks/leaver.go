package webhooks

import (
	"context"
	"fmt"

	"github.com/tenantry/tenantry/internal/intake"
	"github.com/tenantry/tenantry/internal/store"
)

// EndForLeaver is the intake.EndForLeaver that deletes a leaver's webhooks. A webhook belongs to the tenant to which its owner signs in.
func (s *Service) EndForLeaver(ctx context.Context, leaver intake.Leaver) (warnings []string, _ error) {
	all, err := store.All(func(page store.Page) ([]*store.Webhook, string, error) { return s.Store.Webhooks(ctx, nil, page) })
	if err != nil {
		return nil, err
	}
	for _, w := range all {
		switch covered := leaver.Covered.Has(w.Owner.TenantID); {
		case w.Owner.ObjectID != leaver.Principal:
		case covered && !leaver.DryRun:
			if err := s.delete(ctx, leaver.By, w); err != nil {
				return nil, err
			}
		case !covered && s.sees(leaver.By, w):
			warnings = append(warnings, fmt.Sprintf(
				"The webhook %s to %s stays, since you may not end all of this principal's access in the tenant to which it signs in. Delete the webhook.", w.ID, w.ShownURL))
		}
	}
	return warnings, nil
}
