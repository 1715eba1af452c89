package app

import (
	"context"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/config"
	"github.com/tenantry/tenantry/internal/drift"
	"github.com/tenantry/tenantry/internal/governance"
	"github.com/tenantry/tenantry/internal/handlers"
	"github.com/tenantry/tenantry/internal/store"
)

func (s *service) wireDrift() error {
	d := s.driftService()
	s.Drift = handlers.NewDrift(s.Core, d)
	s.presence = d.Presence()
	d.Register(s.pool.Workers, s.pool.Queues)
	s.every(drift.CheckEvery, "checks", d.Checks())
	s.every(d.ScheduleEvery(), "sweeps", d.Schedule)
	s.every(drift.RecountEvery, "counts", d.Recount)
	s.every(2*time.Second, "exemptions", d.AnnounceLapses)
	return nil
}

func (s *service) driftService() *drift.Service {
	return &drift.Service{
		Store: s.Store, Planner: s.planner, Intake: s.Intake, Budget: s.Store.Budget(), Logger: s.log,
		Doubt: s.cfg.Timing.Doubt, SweepEvery: s.cfg.Timing.SweepEvery, PatienceScale: s.cfg.Timing.PatienceScale,
		RoleAssignmentLimit: s.cfg.Limits.RoleAssignmentsPerSubscription,
	}
}

// Restored stops all writes to Azure, as is needed after a restore from backup, and prints how the database differs from it.
func Restored(ctx context.Context, cfg *config.Config, out io.Writer) error {
	return withService(ctx, cfg, func(s *service) error {
		defer s.planner.Azure.Close()
		err := s.Store.UpdateTenant(ctx, uuid.Nil, func(l store.TenantLedger) error {
			l.Halt()
			l.Record(governance.Event{Type: governance.InstallationHalted, Data: api.EventData{
				Actor: governance.Recovery.Actor(), Summary: "The database was restored from a backup.",
			}})
			return nil
		})
		if err != nil {
			return err
		}
		if _, err := fmt.Fprintln(out, "All writes to Azure are halted. Comparing the database with Azure."); err != nil {
			return err
		}
		audits, err := s.driftService().AuditAll(ctx)
		if err != nil {
			return err
		}
		_, err = io.WriteString(out, describeAudits(audits))
		return err
	})
}

func describeAudits(audits []drift.Audit) string {
	var text strings.Builder
	var differences, unread int
	for _, audit := range audits {
		found := len(audit.Missing) + len(audit.Different) + len(audit.Unrecorded)
		if found+len(audit.Unread) > 0 {
			fmt.Fprintf(&text, "\nTenant %s %q\n", audit.Tenant.ID, audit.Tenant.DisplayName)
		}
		section := func(heading string, lines []string) {
			if len(lines) > 0 {
				fmt.Fprintf(&text, "  %s:\n    %s\n", heading, strings.Join(lines, "\n    "))
			}
		}
		section("In the database, and missing in Azure", audit.Missing)
		section("Different in Azure", audit.Different)
		section("Made by this installation, and not held in the database", audit.Unrecorded)
		section("Could not be read", audit.Unread)
		differences, unread = differences+found, unread+min(len(audit.Unread), 1)
	}
	fmt.Fprintf(&text, `
Tenants: %d. Not read in full: %d. Differences: %d.

Cancel the queued requests that must not run again, and submit removals for what was removed since the backup.
GET /v1/tenants/{tenantId}/unmanaged has the requests that adopt what the database lacks.
Then resume with POST /v1/installation/resume.
`, len(audits), unread, differences)
	return text.String()
}
