//nolint:bodyclose // client.Decode closes every answer.
package cli

import (
	"errors"
	"maps"
	"net/http"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/tenantry/tenantry/client"
)

type assignmentsCommand struct {
	List   assignmentsList   `cmd:"" help:"List assignments, newest first."`
	Show   assignmentsShow   `cmd:"" help:"Show an assignment and what holds it."`
	Remove assignmentsRemove `cmd:"" help:"Show what removing assignments takes away, and remove them."`
}

func (assignmentsCommand) Help() string {
	return `Examples:

  tenantry assignments list --status Drifted
  tenantry assignments remove asg_3xo53xia --reason "Left the team"`
}

type assignmentsList struct {
	Tenant        uuid.UUID               `placeholder:"ID" help:"Only this tenant."`
	Kind          client.Kind             `help:"Only this kind, such as roleAssignment."`
	Status        client.AssignmentStatus `help:"Only this status, such as Active or Drifted."`
	Principal     uuid.UUID               `placeholder:"ID" help:"Only the roles of this principal."`
	Scope         string                  `help:"Only at exactly this scope."`
	AzureID       string                  `placeholder:"ID" help:"Only the one with this ARM id."`
	ExpiresBefore time.Time               `placeholder:"TIME" help:"Only those that end before a time such as 2027-03-01T17:00:00Z."`
	listing
}

func (c assignmentsList) Run(s *session) error {
	filter := &client.ListAssignmentsParams{
		TenantID: optional(c.Tenant), Kind: optional(c.Kind), Status: optional(c.Status), PrincipalID: optional(c.Principal),
		Scope: optional(c.Scope), AzureID: optional(c.AzureID), ExpiresBefore: optional(c.ExpiresBefore), Limit: c.page(),
	}
	return list(s, c.listing, func() (*http.Response, error) { return s.api.ListAssignments(s.ctx, filter) },
		"ID\tSTATUS\tEXPIRES\tSUMMARY\tSCOPE", func(a client.Assignment) []any {
			return []any{a.ID, a.Status, a.ExpiresAt, a.Summary, a.Scope}
		})
}

type assignmentsShow struct {
	ID string `arg:"" help:"The assignment's id."`
}

func (c assignmentsShow) Run(s *session) error {
	a, err := client.Decode[client.Assignment](s.api.GetAssignment(s.ctx, c.ID))
	if err != nil {
		return err
	}
	return s.show(a, func() {
		compliance := orZero(a.Compliance)
		s.fields("Assignment", a.ID, "Kind", a.Kind, "Summary", a.Summary, "Status", a.Status, "Origin", a.Origin, "Tenant", a.TenantID,
			"Scope", a.Scope, "Azure id", a.QualifiedID, "Confirmed", a.ConfirmedAt, "Expires", a.ExpiresAt, "Overdue", a.Overdue,
			"On drift", a.OnDrift, "Noncompliant", compliance.NonCompliantResources, "Compliance", compliance.Unavailable)
		outputs := orZero(a.Outputs)
		for _, name := range slices.Sorted(maps.Keys(outputs)) {
			s.fields("Output", name+" = "+string(outputs[name]))
		}
		if len(orZero(a.Drift)) > 0 {
			s.say("Drift, from what Azure has to what is wanted:")
			s.printDifferences("  ", *a.Drift)
		}
		s.say("")
		table(s, a.Holds, "HOLD\tSINCE\tEXPIRES\tBY\tREQUEST\tHELD BY", func(h client.Hold) []any {
			return []any{h.ID, h.Since, h.ExpiresAt, h.RequestedBy, h.RequestID, h.HeldBy}
		})
	})
}

type assignmentsRemove struct {
	IDs     []string `arg:"" name:"id" help:"The assignments' ids."`
	Hold    string   `placeholder:"ID" help:"End only this hold."`
	Release bool     `help:"Stop looking after it, and leave it in Azure."`
	undoing
}

func (c assignmentsRemove) Run(s *session) error {
	if c.Hold != "" && len(c.IDs) > 1 {
		return errors.New("--hold goes with one assignment")
	}
	var removals client.Batch
	for _, id := range c.IDs {
		assignment, err := client.Decode[client.Assignment](s.api.GetAssignment(s.ctx, id))
		if err != nil {
			return err
		}
		removals.Requests = append(removals.Requests, client.RequestInput{
			TenantID: assignment.TenantID, Reason: optional(c.Reason),
			Removal: &client.Removal{AssignmentID: id, HoldID: optional(c.Hold), Release: optional(c.Release)},
		})
	}
	return s.undo(c.undoing, "Go ahead?", func(dryRun *bool, shown []client.Request) (*http.Response, error) {
		for i := range min(len(shown), len(removals.Requests)) {
			removals.Requests[i].PlanHash = &shown[i].Plan.Hash
		}
		return s.api.SubmitBatch(s.ctx, &client.SubmitBatchParams{DryRun: dryRun}, removals)
	})
}
