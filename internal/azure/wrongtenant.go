package azure

import (
	"context"
	"fmt"
	"net/http"
	"regexp"
	"strings"

	"github.com/google/uuid"

	"github.com/tenantry/tenantry/internal/api"
)

// One Lighthouse token sees every customer. So to say that a subscription is another
// tenant's, and not merely unknown, tells one customer who else the provider manages.

type revealKey struct{}

// RevealWrongTenant lets Home tell another tenant's subscription from an unknown one.
// It is for work on behalf of a caller who may read every tenant.
func RevealWrongTenant(ctx context.Context) context.Context {
	return context.WithValue(ctx, revealKey{}, true)
}

// RevealsWrongTenant reports whether the context comes from RevealWrongTenant.
func RevealsWrongTenant(ctx context.Context) bool { return ctx.Value(revealKey{}) != nil }

const nothingAbove = "This tenant is reached through Lighthouse, which delegates nothing above a subscription."

func wrongTenant(subscription uuid.UUID) *Error {
	return &Error{Code: CodeWrongTenant, Sent: true, Message: fmt.Sprintf("The subscription %s does not belong to this tenant.", subscription)}
}

// notVisible keeps nothing of ARM's answer, which differs between an unknown subscription and another tenant's.
func notVisible(subscription uuid.UUID) *Error {
	return &Error{
		Status: http.StatusForbidden, Code: CodeSubscriptionNotVisible, Cause: AuthorizationLag, Sent: true,
		Message: fmt.Sprintf("The subscription %s cannot be seen with this tenant's credential. Check its id, and that the credential has a role or a delegation there.", subscription),
	}
}

var namedSubscription = regexp.MustCompile(`The subscription ([0-9a-f-]{36})`)

// ConcealWrongTenant returns a stored failure, which may be nil, as it is shown to one who may not read every tenant.
func ConcealWrongTenant(failure *api.Failure) *api.Failure {
	if failure == nil || failure.Code != CodeWrongTenant || strings.Contains(failure.Message, nothingAbove) {
		return failure
	}
	if named := namedSubscription.FindStringSubmatch(failure.Message); named != nil {
		subscription, _ := uuid.Parse(named[1]) // it was written from one
		return notVisible(subscription).Failure()
	}
	return &api.Failure{Code: CodeSubscriptionNotVisible, Message: strings.ReplaceAll(failure.Message, CodeWrongTenant, CodeSubscriptionNotVisible)}
}
