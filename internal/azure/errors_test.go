package azure

import (
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/stretchr/testify/require"

	"github.com/tenantry/tenantry/internal/armid"
	"github.com/tenantry/tenantry/internal/azuresim"
	"github.com/tenantry/tenantry/internal/governance"
)

func TestTheTableOfErrors(t *testing.T) {
	t.Parallel()
	w := sandbox(t)
	client, tested := w.client("home"), map[string]bool{}
	const forGood Cause = ""
	for _, row := range []struct {
		status int
		code   string
		// The causes for a read, a write in a subscription and a write at a management group.
		read, write, above Cause
	}{
		{429, "SubscriptionRequestsThrottled", Throttled, Throttled, Throttled},
		{429, "", Throttled, Throttled, Throttled},
		{408, "", Unavailable, Unavailable, Unavailable},
		{500, "InternalServerError", Unavailable, Unavailable, Unavailable},
		{504, "PrincipalNotFound", Unavailable, Unavailable, Unavailable},
		{401, "ExpiredAuthenticationToken", Credential, Credential, Credential},
		{401, "InvalidAuthenticationTokenTenant", AuthorizationLag, AuthorizationLag, AuthorizationLag},
		{403, "AuthorizationFailed", AuthorizationLag, AuthorizationLag, AuthorizationLag},
		{403, "LinkedAuthorizationFailed", AuthorizationLag, AuthorizationLag, AuthorizationLag},
		{400, "PrincipalNotFound", PrincipalNotFound, PrincipalNotFound, PrincipalNotFound},
		{400, "RoleDefinitionDoesNotExist", forGood, DefinitionLag, DefinitionLag},
		{400, "PolicyDefinitionNotFound", forGood, DefinitionLag, DefinitionLag},
		{400, "PolicySetDefinitionNotFound", forGood, DefinitionLag, DefinitionLag},
		{400, "InvalidCreatePolicyAssignmentRequest", forGood, forGood, DefinitionLag},
		{400, "InvalidCreatePolicySetDefinitionRequest", forGood, forGood, DefinitionLag},
		{400, "PolicyAssignmentNotFound", forGood, Replication, Replication},
		{409, "InvalidRegistrationDefinitionDeleteRequest", forGood, Replication, Replication},
		{409, "DeploymentStackInNonTerminalState", Busy, Busy, Busy},
		{409, "DeploymentActive", Busy, Busy, Busy},
		{409, "AnotherOperationInProgress", Busy, Busy, Busy},
		{409, "RetryableError", Busy, Busy, Busy},
		{409, "RoleAssignmentExists", forGood, forGood, forGood},
		{409, "ScopeLocked", forGood, forGood, forGood},
		{409, "MissingSubscriptionRegistration", forGood, forGood, forGood},
		{403, "RequestDisallowedByPolicy", forGood, forGood, forGood},
	} {
		tested[strings.ToLower(row.code)] = true
		w.ClearCalls()
		for i, want := range []Cause{row.read, row.write, row.above} {
			w.answer(row.status, row.code, nil)
			var err error
			if i == 0 {
				_, err = client.Get(t.Context(), newGrant(homeSub))
			} else {
				_, err = client.Put(t.Context(), newGrant([]string{homeSub, platform}[i-1]), grantBody(homePrincipal))
			}
			got := failed(t, err)
			require.Equal(t, []any{want, row.status, row.code, true, i > 0 && want == Unavailable},
				[]any{got.Cause, got.Status, got.Code, got.Sent, got.Unknown}, "%+v, call %d", row, i)
			require.Equal(t, want != forGood, got.Cause.Patience() > 0)
		}
		require.Len(t, w.Calls(), 3, "the SDK must neither retry nor register a provider: %+v", row)
	}
	require.Subset(t, slices.Collect(maps.Keys(tested)), slices.Collect(maps.Keys(causeByCode)))

	w.answer(http.StatusBadRequest, "InvalidCreatePolicyAssignmentRequest", nil)
	_, err := client.Put(t.Context(), refOf(homeSub, armid.PolicyAssignment, "a"),
		jsonf(`{"properties":{"policyDefinitionId":%q}}`, idOf(platform, armid.PolicyDefinition, "d")))
	require.Equal(t, DefinitionLag, failed(t, err).Cause, "the definition is at a management group")

	w.answer(http.StatusConflict, "Unheard", map[string]string{"Retry-After": "7"})
	_, err = client.Delete(t.Context(), newGrant(homeSub))
	require.Equal(t, Busy, failed(t, err).Cause)
	require.Equal(t, 7*time.Second, failed(t, err).RetryAfter)
}

func TestAnAnswerThatCannotBeReadIsNeitherSuccessNorAbsence(t *testing.T) {
	t.Parallel()
	w := sandbox(t)
	client, definition := w.client("home"), refOf(homeSub, armid.PolicyDefinition, "d")
	for _, body := range []string{"<html>", "", "null", "[]"} {
		w.AddFault(azuresim.Fault{Status: http.StatusOK, Body: body, Times: 3})
		for _, ref := range []Ref{definition, newGrant(homeSub)} {
			_, err := client.Get(t.Context(), ref)
			require.Equal(t, Unavailable, failed(t, err).Cause, body)
		}
		_, err := client.Subscriptions(t.Context())
		require.Equal(t, Unavailable, failed(t, err).Cause, body)
	}
	w.AddFault(azuresim.Fault{Status: http.StatusCreated, Body: `{"id":`})
	_, err := client.Put(t.Context(), definition, definitionBody("d"))
	require.True(t, failed(t, err).Unknown)
}

func TestTextFromARMIsSafeToKeep(t *testing.T) {
	t.Parallel()
	w := sandbox(t)
	client := w.client("home")
	bearer, err := client.session.bearer(t.Context())
	require.NoError(t, err)
	w.AddFault(azuresim.Fault{Status: http.StatusBadRequest, Body: `{"error":{"code":"A\u0000B","message":"Failed\u0000 ` + bearer.value +
		`","details":[{"code":"Inner","message":"` + strings.Repeat("€", 9000) + `"}]}}`})
	_, err = client.Get(t.Context(), newGrant(homeSub))
	require.Regexp(t, `^A B: Failed \[redacted\] Inner: €+…$`, err.Error())
	require.True(t, len(err.Error()) < 2100 && utf8.ValidString(err.Error()))

	_, err = w.client("tailspin").Get(t.Context(), newGrant(contosoSub))
	require.Equal(t, "InvalidAuthenticationTokenTenant", failed(t, err).Code)
	require.NotContains(t, err.Error(), w.tenants["contoso"].ID.String())
}

func TestErrorsAsCallersSeeThem(t *testing.T) {
	t.Parallel()
	for _, row := range []struct {
		err             Error
		code, azureCode string
		class           governance.Class
	}{
		{Error{Code: "ScopeLocked"}, "AzureRefused", "ScopeLocked", governance.Invalid},
		{Error{Code: "AuthorizationFailed", Cause: AuthorizationLag}, "AzureRefused", "AuthorizationFailed", governance.Invalid},
		{Error{Cause: Throttled}, "AzureThrottled", "", governance.TooMany},
		{Error{Cause: Unavailable}, "AzureUnavailable", "", governance.Unavailable},
		{Error{Code: "ExpiredAuthenticationToken", Cause: Credential}, "CredentialFailed", "ExpiredAuthenticationToken", governance.Unavailable},
		{Error{Code: CodeWrongTenant}, "WrongTenant", "", governance.Invalid},
		{Error{Code: CodeSubscriptionNotVisible, Cause: AuthorizationLag}, "SubscriptionNotVisible", "", governance.Invalid},
	} {
		failure, problem := row.err.Failure(), row.err.Problem()
		require.Equal(t, []any{row.code, row.azureCode, row.code, row.class, row.class != governance.Invalid},
			[]any{failure.Code, failure.AzureCode, problem.Code(), problem.Class, problem.RetryAfter > 0})
	}
}
