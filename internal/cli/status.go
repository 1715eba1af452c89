package cli

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/tenantry/tenantry/client"
)

// statusLine gives only the code of a failure, since many requests may share its message.
// "Unchanged" is said of Azure, so it is also said of an adoption.
func statusLine(request client.Request) string {
	line := fmt.Sprintf("%-16s  %s  %s", request.Status, orZero(request.ID), summary(request))
	switch why := whyWaiting(request); {
	case why != "":
		return line + ": " + why
	case request.Error != nil && request.Status != client.RequestStatusSucceeded:
		return line + " [" + request.Error.Code + "]"
	case request.Status == client.RequestStatusSucceeded && !slices.ContainsFunc(stepsOf(request), step.writes):
		return line + " (unchanged)"
	}
	return line
}

func describeFailure(failure client.Failure) string {
	codes := failure.Code
	if failure.AzureCode != nil {
		codes += ", Azure's " + *failure.AzureCode
	}
	if failure.CorrelationID != nil {
		codes += ", correlation " + *failure.CorrelationID
	}
	return describeFault(client.Fault{Code: codes, Detail: failure.Message})
}

// whyWaiting is empty for a request that is moving or final.
func whyWaiting(request client.Request) string {
	switch {
	case request.Status == client.RequestStatusAwaitingApproval:
		approval := orZero(request.Approval)
		return "it needs " + count(max(1, approval.Required-approval.Given), "approval")
	case request.Status == client.RequestStatusAwaitingCustomer:
		return cmp.Or(orZero(orZero(request.Waiting).Detail), "the customer must deploy its template")
	case request.Waiting != nil && !request.Status.Final():
		return cmp.Or(orZero(request.Waiting.Detail), request.Waiting.Reason)
	}
	return ""
}

// summary says what a request is about.
func summary(request client.Request) string {
	steps := request.Plan.Steps
	if len(steps) == 0 {
		return string(request.Kind)
	}
	return steps[askedFor(request)].Summary
}

// approversOf says who may approve, while an approval is awaited.
func approversOf(approval *client.Approval) (names []string) {
	for _, approver := range orZero(orZero(approval).Approvers) {
		who := "anyone"
		switch {
		case approver.ObjectID != nil:
			who = cell(approver.ObjectID)
		case approver.GroupID != nil:
			who = "members of the group " + cell(approver.GroupID)
		case approver.AppRole != nil:
			who = "anyone with the app role " + *approver.AppRole
		}
		names = append(names, who+" in tenant "+cell(approver.TenantID))
	}
	return names
}
