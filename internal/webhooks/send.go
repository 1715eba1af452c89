package webhooks

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"strings"
	"time"

	"code.dny.dev/ssrf"
	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/store"
)

const (
	attemptTimeout = 10 * time.Second
	// maxAnswer is how much of an answer's headers, and of its body, is read.
	maxAnswer = 32 << 10
)

// endpoint is a webhook, unsealed.
type endpoint struct {
	url       string
	signers   []*standardwebhooks.Webhook
	guard     *guard
	transport http.RoundTripper
}

func (s *Service) endpoint(w *store.Webhook, now time.Time) (*endpoint, error) {
	url, err := s.sealer.open(w.ID, w.SealedURL)
	if err != nil {
		return nil, err
	}
	signers, err := s.sealer.signers(w, now)
	return &endpoint{string(url), signers, s.guard, s.transport}, err
}

// send makes one attempt, and reports it as if it were the only one.
func (e *endpoint) send(ctx context.Context, event api.Event) api.Delivery {
	started := time.Now()
	status, err := e.post(ctx, event, started)
	d := api.Delivery{
		EventID: event.ID, Type: event.Type, Subject: event.Subject, Status: api.DeliveryStatusFailed, Attempts: 1,
		AttemptedAt: started.UTC(), DurationMs: int(time.Since(started).Milliseconds()), ResponseStatus: status,
	}
	switch {
	case err != nil:
		d.Error = failureOf(err)
	case status/100 == 2:
		d.Status = api.DeliveryStatusSucceeded
	case status/100 == 3:
		d.Error = &api.Failure{Code: "Redirected", Message: "The endpoint answered with a redirect, which is never followed. Create a webhook for the final URL."}
	default:
		d.Error = &api.Failure{Code: "Refused", Message: fmt.Sprintf("The endpoint answered %d.", status)}
	}
	return d
}

var errTarget = errors.New("the configuration does not allow the target")

func (e *endpoint) post(ctx context.Context, event api.Event, now time.Time) (status int, err error) {
	// The configuration may be stricter than when the webhook was created.
	if _, err := e.guard.parse(e.url); err != nil {
		return 0, errTarget
	}
	body, err := json.Marshal(event)
	if err != nil {
		return 0, err
	}
	// A restored database gives sequences out again; with the time, a receiver does not take those for repeats.
	id := fmt.Sprintf("evt_%s_%d", event.ID, event.Time.UnixMicro())
	signatures := make([]string, len(e.signers))
	for i, signer := range e.signers {
		if signatures[i], err = signer.Sign(id, now, body); err != nil {
			return 0, err
		}
	}
	ctx, cancel := context.WithTimeout(ctx, attemptTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, e.url, bytes.NewReader(body))
	if err != nil {
		return 0, err
	}
	request.Header.Set("Content-Type", "application/cloudevents+json")
	request.Header.Set("User-Agent", "Tenantry")
	request.Header.Set(standardwebhooks.HeaderWebhookID, id)
	request.Header.Set(standardwebhooks.HeaderWebhookTimestamp, strconv.FormatInt(now.Unix(), 10))
	request.Header.Set(standardwebhooks.HeaderWebhookSignature, strings.Join(signatures, " "))
	// This is not sent. It lets the transport try again if the endpoint has just closed an idle connection.
	request.Header["Idempotency-Key"] = nil
	response, err := e.transport.RoundTrip(request)
	if err != nil {
		return 0, err
	}
	defer response.Body.Close()
	_, _ = io.CopyN(io.Discard, response.Body, maxAnswer) // only so that the connection can be used again
	return response.StatusCode, nil
}

// failureOf never quotes the error, which may hold the endpoint's words or a private address.
func failureOf(err error) *api.Failure {
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	_, unresolved := errors.AsType[*net.DNSError](err)
	switch {
	case errors.Is(err, errTarget) || errors.Is(err, ssrf.ErrProhibitedIP):
		return &api.Failure{Code: "TargetNotAllowed", Message: "The target is not HTTPS or not public. See webhooks.allowedRanges and webhooks.allowHttp in the configuration."}
	case errors.Is(err, context.Canceled):
		return &api.Failure{Code: "Interrupted", Message: "Tenantry stopped before the endpoint answered."}
	case errors.Is(err, context.DeadlineExceeded):
		return &api.Failure{Code: "TimedOut", Message: fmt.Sprintf("The endpoint did not answer within %v.", attemptTimeout)}
	case untrusted:
		return &api.Failure{Code: "UntrustedCertificate", Message: "The endpoint's certificate is expired, for another name, or from an unknown authority."}
	case unresolved:
		return &api.Failure{Code: "UnknownHost", Message: "The endpoint's name could not be resolved."}
	default:
		return &api.Failure{Code: "Unreachable", Message: "The connection failed, or the answer was not HTTP."}
	}
}
