package webhooks

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/auth"
	"github.com/tenantry/tenantry/internal/governance"
	"github.com/tenantry/tenantry/internal/handlers/edge"
	"github.com/tenantry/tenantry/internal/intake"
	"github.com/tenantry/tenantry/internal/store"
)

// Hook is one source of inbound messages.
type Hook struct {
	Name string
	// Caller is who it acts as.
	Caller governance.Caller
	// Secret is set for Standard Webhooks.
	Secret string
	// Sender and Subscription are set for Event Grid.
	Sender       governance.Principal
	Subscription string
}

// FromEventGrid reports whether Event Grid is the hook's sender.
func (h Hook) FromEventGrid() bool { return h.Subscription != "" }

// Inbound takes the messages of the configured hooks.
type Inbound struct {
	Hooks    map[string]Hook
	Intake   *intake.Intake
	Verifier *auth.Verifier
}

// Hook returns the hook with this name.
func (in *Inbound) Hook(name string) (Hook, error) {
	hook, known := in.Hooks[name]
	if !known {
		return hook, governance.NoSuch("hook")
	}
	return hook, nil
}

// Signed submits a request body that is signed as Standard Webhooks. Such senders
// retry whatever is not a success, so a refusal keeps its usual status.
func (in *Inbound) Signed(ctx context.Context, hook Hook, header http.Header, body []byte) (*governance.Request, error) {
	verifier, err := standardwebhooks.NewWebhook(hook.Secret)
	if err != nil {
		return nil, err
	}
	switch err := verifier.Verify(body, header); {
	case errors.Is(err, standardwebhooks.ErrMessageTooOld) || errors.Is(err, standardwebhooks.ErrMessageTooNew):
		return nil, governance.Refuse(governance.Unauthenticated, "", "StaleTimestamp",
			"webhook-timestamp is more than five minutes from now. Sign each attempt anew, with the time in Unix seconds.")
	case err != nil:
		return nil, governance.Refuse(governance.Unauthenticated, "", "InvalidSignature",
			"Sign the body, exactly as sent, with the hook's secret, in the headers webhook-id, webhook-timestamp and webhook-signature.")
	}
	return in.submit(ctx, hook, header.Get(standardwebhooks.HeaderWebhookID), body)
}

// submit makes one request of a message, however often that comes.
func (in *Inbound) submit(ctx context.Context, hook Hook, messageID string, body []byte) (*governance.Request, error) {
	var input api.RequestInput
	if err := edge.DecodeBody("RequestInput", body, &input); err != nil {
		if problem := governance.AsProblem(err); problem != nil {
			in.Intake.Refused(ctx, api.EventData{Actor: hook.Caller.Actor(), Summary: "hook " + hook.Name}, "", problem)
		}
		return nil, err
	}
	// No header can hold a line break, so no Idempotency-Key of the same caller can be this one.
	key := store.Key{Caller: hook.Caller, Name: fmt.Sprintf("%s\n%x", hook.Name, sha256.Sum256([]byte(messageID))), Fingerprint: sha256.Sum256(body)}
	requests, err := in.Intake.Submit(ctx, intake.Submission{Caller: hook.Caller, Inputs: []api.RequestInput{input}, Key: key})
	if problem := governance.AsProblem(err); problem != nil && problem.Code() == "IdempotencyKeyReused" {
		return nil, governance.Refuse(problem.Class, "", problem.Code(), "A message with this id came with another body before. Give a new message a new id.")
	} else if err != nil {
		return nil, err
	}
	return requests[0], nil
}
