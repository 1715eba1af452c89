package azure

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/governance"
)

// Cause is why a call is worth repeating later. It is empty for a failure that is for good.
type Cause string

// The causes of waiting.
const (
	// Throttled is a 429 of any shape, or our own budget.
	Throttled Cause = "Throttled"
	// Unavailable is the network, a 408, a 5xx or an answer that cannot be read.
	Unavailable Cause = "Unavailable"
	// Credential is a token that cannot be had, or that ARM rejected.
	Credential Cause = "Credential"
	// PrincipalNotFound is a principal that is new, or mistyped: the two look the same.
	PrincipalNotFound Cause = "PrincipalNotFound"
	// AuthorizationLag is a right that is missing, perhaps only so far.
	AuthorizationLag Cause = "AuthorizationLag"
	// DefinitionLag is a role or policy definition that cannot be used yet.
	DefinitionLag Cause = "DefinitionLag"
	// Busy is another operation in progress on the same resource.
	Busy Cause = "Busy"
	// Replication is a change that ARM does not show everywhere yet.
	Replication Cause = "Replication"
)

// Forever is the patience for a cause that never fails a request.
const Forever = 100 * 365 * 24 * time.Hour

var patienceFor = map[Cause]time.Duration{
	Throttled:         Forever,
	Unavailable:       6 * time.Hour,
	Credential:        time.Hour,
	PrincipalNotFound: 5 * time.Minute,
	AuthorizationLag:  15 * time.Minute, // A grant takes up to 10 minutes, and a delegation 15.
	DefinitionLag:     35 * time.Minute, // The hierarchy of management groups takes up to 30.
	Busy:              2 * time.Hour,
	Replication:       15 * time.Minute,
}

// Patience is how long the cause is worth waiting for.
func (c Cause) Patience() time.Duration { return patienceFor[c] }

// The codes of errors that arise here and not in ARM.
const (
	CodeWrongTenant            = "WrongTenant"
	CodeSubscriptionNotVisible = "SubscriptionNotVisible"
	CodeCredentialFailed       = "CredentialFailed"
	CodeInvalidCall            = "InvalidAzureCall"
)

// Error is a call that did not succeed. Callers may share one, so treat it as read-only.
type Error struct {
	// Status is 0 if ARM did not answer.
	Status int
	// Code is ARM's, one of the constants above, or empty.
	Code, Message, CorrelationID string
	Cause                        Cause
	RetryAfter                   time.Duration
	// Sent says that the call left this process.
	Sent bool
	// Unknown says that a write may have been applied, or may yet be.
	Unknown bool
	// Ended says that a long operation ran and failed.
	Ended bool
}

// AsError returns the Error in err, or nil.
func AsError(err error) *Error {
	found, _ := errors.AsType[*Error](err)
	return found
}

func (e *Error) Error() string {
	if e.Code == "" {
		return e.Message
	}
	return e.Code + ": " + e.Message
}

// Failure is the error as the end of a step, or as what it waits for.
func (e *Error) Failure() *api.Failure {
	failure := &api.Failure{Code: "AzureRefused", AzureCode: e.Code, CorrelationID: e.CorrelationID, Message: e.Message}
	switch {
	case e.Code == CodeWrongTenant, e.Code == CodeSubscriptionNotVisible, e.Code == CodeCredentialFailed, e.Code == CodeInvalidCall:
		failure.Code, failure.AzureCode = e.Code, ""
	case e.Cause == Throttled:
		failure.Code = "AzureThrottled"
	case e.Cause == Unavailable:
		failure.Code = "AzureUnavailable"
	case e.Cause == Credential:
		failure.Code = CodeCredentialFailed
	}
	return failure
}

// Problem is the error as the answer to a caller for whom ARM was read. A
// missing right counts as lasting, since the caller has to act on it.
func (e *Error) Problem() *governance.Problem {
	failure, class := e.Failure(), governance.Invalid
	switch e.Cause {
	case Throttled:
		class = governance.TooMany
	case Unavailable, Credential, Busy, Replication:
		class = governance.Unavailable
	}
	detail := e.Message
	if failure.AzureCode != "" {
		detail = fmt.Sprintf("Azure answered %s: %s", e.Code, e.Message)
	}
	problem := governance.Refuse(class, "", failure.Code, "%s", detail)
	if class != governance.Invalid {
		problem.RetryAfter = max(e.RetryAfter, time.Second)
	}
	return problem
}

// reach says which calls a row of the table is about.
type reach int

const (
	anyCall reach = iota
	anyWrite
	// hierarchyWrite is a write at a management group, or one that refers to something there.
	hierarchyWrite
)

// causeByCode is the one table of ARM's errors. Its keys are in lower case.
// What it lacks is judged by status, in causeOf. Messages are never read, since
// Azure rewords them within an API version.
var causeByCode = map[string]struct {
	cause Cause
	reach reach
}{
	"principalnotfound": {PrincipalNotFound, anyCall},

	"authorizationfailed":       {AuthorizationLag, anyCall},
	"linkedauthorizationfailed": {AuthorizationLag, anyCall},
	wrongIssuer:                 {AuthorizationLag, anyCall},

	"roledefinitiondoesnotexist":              {DefinitionLag, anyWrite},
	"policydefinitionnotfound":                {DefinitionLag, anyWrite},
	"policysetdefinitionnotfound":             {DefinitionLag, anyWrite},
	"invalidcreatepolicyassignmentrequest":    {DefinitionLag, hierarchyWrite},
	"invalidcreatepolicysetdefinitionrequest": {DefinitionLag, hierarchyWrite},

	"policyassignmentnotfound":                   {Replication, anyWrite},
	"invalidregistrationdefinitiondeleterequest": {Replication, anyWrite},

	"deploymentstackinnonterminalstate": {Busy, anyCall},
	"deploymentactive":                  {Busy, anyCall},
	"anotheroperationinprogress":        {Busy, anyCall},
	"retryableerror":                    {Busy, anyCall},
}

const wrongIssuer = "invalidauthenticationtokentenant"

func causeOf(e *Error, of reach) Cause {
	row, listed := causeByCode[strings.ToLower(e.Code)]
	switch {
	case e.Status == http.StatusTooManyRequests:
		return Throttled
	case e.Status == http.StatusRequestTimeout, e.Status >= http.StatusInternalServerError:
		return Unavailable
	case listed && row.reach <= of:
		return row.cause
	case e.Status == http.StatusUnauthorized:
		return Credential
	case e.RetryAfter > 0:
		return Busy
	}
	return ""
}

const (
	defaultThrottleWait = 5 * time.Second
	longestWait         = time.Hour
)

// refusal classifies an answer that is no success.
func refusal(response *http.Response, body []byte, of reach) *Error {
	e := explain(body)
	e.Status, e.Sent, e.RetryAfter = response.StatusCode, true, retryAfter(response.Header)
	e.Code = cmp.Or(e.Code, truncate(clean(response.Header.Get("x-ms-error-code")), maxCode))
	e.Message = cmp.Or(e.Message, fmt.Sprintf("Azure answered with status %d.", e.Status))
	e.Cause = causeOf(e, of)
	e.Unknown = of != anyCall && e.Cause == Unavailable
	if e.Cause == Throttled {
		e.RetryAfter = cmp.Or(e.RetryAfter, defaultThrottleWait)
	}
	if strings.EqualFold(e.Code, wrongIssuer) {
		// ARM's own message names the tenants that the subscription belongs to.
		e.Message = "The subscription does not accept this credential's tenant. Its delegation may be missing, or not in force yet."
	}
	return e
}

func retryAfter(header http.Header) time.Duration {
	text := header.Get("Retry-After")
	var wait time.Duration
	if seconds, err := strconv.ParseInt(text, 10, 32); err == nil {
		wait = time.Duration(seconds) * time.Second
	} else if at, err := http.ParseTime(text); err == nil {
		wait = time.Until(at)
	}
	return min(max(wait, 0), longestWait)
}

// armError is ARM's description of an error.
type armError struct {
	Code, Message string
	Details       []armError
}

// explain reads the error in an answer, in an operation's status or in a failed resource.
func explain(body []byte) *Error {
	var answer struct {
		armError
		Error      *armError
		Properties struct {
			Error         *armError
			StatusMessage string
		}
	}
	// What cannot be read stays empty: some refusals are HTML, or have no envelope.
	_ = json.Unmarshal(body, &answer)
	found := cmp.Or(answer.Error, answer.Properties.Error, &answer.armError)
	var text strings.Builder
	text.WriteString(cmp.Or(found.Message, answer.Properties.StatusMessage))
	found.writeDetails(&text)
	return &Error{Code: truncate(clean(found.Code), maxCode), Message: clean(text.String())}
}

// writeDetails adds the inner errors, since a deployment's own is only a wrapper.
func (a *armError) writeDetails(text *strings.Builder) {
	for _, detail := range a.Details {
		if text.Len() > maxMessage {
			return
		}
		if detail.Message != a.Message {
			fmt.Fprintf(text, " %s: %s", detail.Code, detail.Message)
		}
		detail.writeDetails(text)
	}
}

const maxCode, maxMessage = 128, 2000

// clean makes text from outside fit to be stored and shown.
func clean(text string) string {
	words := strings.FieldsFunc(text, func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) })
	return truncate(strings.Join(words, " "), maxMessage)
}

func truncate(text string, limit int) string {
	if len(text) > limit {
		text = text[:limit] + "…"
	}
	return strings.ToValidUTF8(text, "")
}

func redact(text, secret string) string {
	if secret == "" {
		return text
	}
	return strings.ReplaceAll(text, secret, "[redacted]")
}

func invalidCall(format string, args ...any) *Error {
	return &Error{Code: CodeInvalidCall, Message: clean(fmt.Sprintf(format, args...))}
}

// unreadable is the error for a success whose answer makes no sense.
func unreadable(why error) *Error {
	return &Error{Cause: Unavailable, Sent: true, Message: clean(fmt.Sprintf("Azure's answer cannot be read: %v.", why))}
}

func hasStatus(err error, status int) bool {
	e := AsError(err)
	return e != nil && e.Status == status
}

func isMissing(err error) bool { return hasStatus(err, http.StatusNotFound) }

// isHidden reports whether ARM denies that something exists, or that we may see it.
func isHidden(err error) bool {
	return isMissing(err) || hasStatus(err, http.StatusForbidden) ||
		hasStatus(err, http.StatusUnauthorized) && AsError(err).Cause != Credential
}
