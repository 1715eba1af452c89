package tenants

import (
	"context"
	"encoding/json"
	"errors"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/armid"
	"github.com/tenantry/tenantry/internal/azure"
	"github.com/tenantry/tenantry/internal/cache"
	"github.com/tenantry/tenantry/internal/governance"
)

const (
	complianceTimeout = 2 * time.Second
	// complianceLifetime keeps polling from spending ARM's budget. Azure takes minutes to evaluate.
	complianceLifetime = 30 * time.Second
	mostSummaries      = 10_000
)

// complianceCache holds recent summaries, and recent reasons for having none. Its zero value is ready.
type complianceCache struct {
	once    sync.Once
	entries cache.Cache[governance.AssignmentID, *api.Compliance]
}

func (c *complianceCache) open() cache.Cache[governance.AssignmentID, *api.Compliance] {
	c.once.Do(func() {
		c.entries = cache.New[governance.AssignmentID, *api.Compliance](mostSummaries, complianceLifetime)
	})
	return c.entries
}

// Compliance returns Azure's summary for a policy assignment that stands, and nil
// for anything else. If Azure gives none, the summary says why. It is read-only.
func (s *Service) Compliance(ctx context.Context, tenant *governance.Tenant, a *governance.Assignment) *api.Compliance {
	if a.Resource != armid.PolicyAssignment || !a.Live() {
		return nil
	}
	load := func(ctx context.Context) (*api.Compliance, error) {
		// Others share this answer, so it does not end with its first caller.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), complianceTimeout)
		defer cancel()
		summary, err := s.summarize(ctx, tenant, a)
		if errors.Is(err, context.DeadlineExceeded) {
			return &api.Compliance{Unavailable: "Azure gave no summary within " + complianceTimeout.String() + "."}, nil
		} else if err != nil {
			return &api.Compliance{Unavailable: err.Error()}, nil
		}
		return summary, nil
	}
	summary, _ := s.summaries.open().Load(ctx, a.ID, load) // load never fails
	return summary
}

func (s *Service) summarize(ctx context.Context, tenant *governance.Tenant, a *governance.Assignment) (*api.Compliance, error) {
	arm, err := s.Azure.For(tenant)
	if err != nil {
		return nil, err
	}
	// The subscription may have moved to another customer, whom the same token reaches.
	if _, err := arm.Home(ctx, a.Scope); err != nil {
		return nil, err
	}
	target, query := a.AzureID, url.Values{}
	// Only an assignment at a subscription or resource group has a summary of its own.
	if level := a.Scope.Level(); level != armid.Subscription && level != armid.ResourceGroup {
		target = a.Scope.String()
		query.Set("$filter", "policyAssignmentId eq '"+strings.ReplaceAll(a.AzureID, "'", "''")+"'")
	}
	body, err := arm.Post(ctx, azure.PolicyStates, target+"/providers/"+string(azure.PolicyStates)+"/latest/summarize", query)
	if err != nil {
		return nil, err
	}
	var answer struct {
		Value []struct {
			Results struct {
				NonCompliantResources, NonCompliantPolicies *int
				ResourceDetails                             []struct {
					ComplianceState string
					Count           int
				}
			}
		}
	}
	if json.Unmarshal(body, &answer) != nil || len(answer.Value) == 0 || answer.Value[0].Results.NonCompliantResources == nil {
		return &api.Compliance{Unavailable: "Azure's answer holds no summary."}, nil //nolint:nilerr // The reason is the answer.
	}
	results := answer.Value[0].Results
	summary := &api.Compliance{NonCompliantResources: results.NonCompliantResources, NonCompliantPolicies: results.NonCompliantPolicies, Resources: map[string]int{}}
	for _, detail := range results.ResourceDetails {
		summary.Resources[detail.ComplianceState] += detail.Count
	}
	return summary, nil
}
