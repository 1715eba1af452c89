//nolint:bodyclose // client.Decode closes every answer.
package cli

import (
	"encoding/json"
	"errors"

	"github.com/google/uuid"

	"github.com/tenantry/tenantry/client"
	"github.com/tenantry/tenantry/internal/params/rawjson"
)

type tenantsVerify struct {
	tenantArgument
	Role         []string    `placeholder:"ID" help:"A role that Tenantry should be able to grant to managed identities."`
	Subscription []uuid.UUID `placeholder:"ID" help:"Only this subscription, which need not be delegated yet."`
	Fix          bool        `help:"Print the delegation requests that give what is missing."`
}

func (tenantsVerify) Help() string {
	return `Examples:

  tenantry tenants verify $TENANT
  tenantry tenants verify $TENANT --fix | tenantry plan -`
}

func (c tenantsVerify) Run(s *session) error {
	var input client.VerifyInput
	if c.Role != nil {
		input.Roles = &c.Role
	}
	if c.Subscription != nil {
		input.SubscriptionIds = &c.Subscription
	}
	found, err := client.Decode[client.Verification](s.api.VerifyTenant(s.ctx, c.ID, input))
	if err != nil {
		return err
	}
	fixes := requestFile{Requests: []json.RawMessage{}}
	for _, subscription := range found.Subscriptions {
		if subscription.Fix != nil {
			fixes.Requests = append(fixes.Requests, rawjson.Encode(subscription.Fix))
		}
	}
	if c.Fix && (found.Ok || len(fixes.Requests) > 0) {
		s.writingTo(s.Stderr).printVerification(found)
		return writeJSON(s.Stdout, fixes)
	}
	if c.Fix {
		s.writingTo(s.Stderr).printVerification(found)
		return exitWith(exitFailed, "there is no delegation to print; name a subscription that is not delegated yet with --subscription")
	}
	switch err := s.show(found, func() { s.printVerification(found) }); {
	case err != nil || found.Ok:
		return err
	case len(fixes.Requests) > 0:
		return exitWith(exitFailed, "Tenantry cannot do everything there; --fix prints the delegations that give what is missing")
	}
	return exitWith(exitFailed, "Tenantry cannot do everything there")
}

func (s *session) printVerification(found *client.Verification) {
	s.fields("Tenant", found.TenantID, "Acting as", found.PrincipalID)
	for _, problem := range found.Problems {
		s.fields("Problem", problem)
	}
	for _, sub := range found.Subscriptions {
		s.say("")
		s.fields("Subscription", cell(sub.SubscriptionID)+" "+cell(sub.DisplayName), "Can", sub.Can, "May grant", sub.GrantableRoles, "May not grant", sub.MissingRoles)
		for _, missing := range sub.Missing {
			s.fields("Cannot", cell(missing.Capability)+", which needs "+cell(missing.Actions))
		}
		s.fields("Error", sub.Error)
	}
}

type tenantsSweep struct{ tenantArgument }

func (c tenantsSweep) Run(s *session) error {
	report, err := client.Decode[client.SweepReport](s.api.SweepTenant(s.ctx, c.ID))
	if err != nil {
		return err
	}
	err = s.show(report, func() {
		s.fields("Active", report.Active, "Drifted", report.Drifted, "Unreachable", report.Unreachable, "Unchecked", report.Unchecked)
		for _, warning := range orZero(report.Warnings) {
			s.fields("Warning", warning)
		}
	})
	if bad := report.Drifted + report.Unreachable; bad > 0 {
		err = errors.Join(err, exitWith(exitFailed, "Azure does not show %s as wanted; see tenantry assignments list --status Drifted, or Unreachable", count(bad, "assignment")))
	}
	return errors.Join(err, incomplete(orZero(report.Unread)))
}
