package azure

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/runtime"

	"github.com/tenantry/tenantry/internal/armid"
)

// FollowResource is the resume token of an operation that shows only in the
// resource's own state. The SDK's poller for those knows neither a remediation's
// "Complete" nor a provider's registration, and takes any 201 for unfinished.
const FollowResource = "resource"

// polled is the result of an operation. Resume tokens hold this type's name, so it must not change.
type polled struct{}

// started reads the answer to a write that ARM accepted.
func (c *Client) started(call *call) (Result, error) {
	header := call.response.Header
	if header.Get("Azure-AsyncOperation") != "" || header.Get("Location") != "" && call.response.StatusCode == http.StatusAccepted {
		poller, err := runtime.NewPoller[polled](call.response, c.connector.sdk.pipeline, nil)
		if err != nil {
			return Result{}, call.unreadable(err)
		}
		if !poller.Done() {
			return call.running(poller, call.body)
		}
	}
	if call.response.Request.Method == http.MethodDelete {
		return Result{Object: call.body}, nil
	}
	return call.progress()
}

// Poll asks once how an operation stands. When that of a Put is done, the result holds the resource.
func (c *Client) Poll(ctx context.Context, ref Ref, resume string) (Result, error) {
	id, err := c.resolve(ref)
	if err != nil {
		return Result{}, err
	}
	defer c.changed(id.Type)
	call := c.newCall(id.Type, anyCall)
	if resume == FollowResource {
		if _, err := call.found(c.send(ctx, call, http.MethodGet, c.address(id.Type, id.String(), nil), nil)); err != nil || call.err != nil {
			return Result{}, pollFailure(cmp.Or(err, call.err))
		}
		return call.progress()
	}

	poller, err := runtime.NewPollerFromResumeToken[polled](resume, c.connector.sdk.pipeline, nil)
	if err != nil {
		return Result{}, invalidCall("The operation cannot be resumed, since its token is damaged.")
	}
	_, err = poller.Poll(call.in(ctx)) //nolint:bodyclose // The wire has read and closed it.
	if err := call.verdict(err); err != nil {
		// A Location link answers as the operation itself would have, so its refusal can be the operation's.
		if refusal := AsError(err); refusal != nil && poller.Done() && refusal.Status >= http.StatusBadRequest &&
			refusal.Cause != Unavailable && refusal.Cause != Credential && !isHidden(err) {
			refusal.Cause, refusal.Ended = "", true
		}
		return Result{}, pollFailure(err)
	}
	if !poller.Done() {
		return call.running(poller, nil)
	}

	status := call.response
	_, err = poller.Result(call.in(ctx))
	switch {
	case call.response == status && err != nil:
		return Result{}, call.ended("failed")
	case call.response == status:
		return Result{Object: resourceIn(call.body, id)}, nil
	}
	// The operation succeeded, and the poller went on to read the resource.
	if err := call.verdict(err); err != nil {
		return Result{}, pollFailure(err)
	}
	return Result{Object: call.body}, nil
}

// pollFailure takes a 404 for lag, since ARM has acknowledged the thing polled.
func pollFailure(err error) error {
	if isMissing(err) {
		AsError(err).Cause = Replication
	}
	return err
}

// resourceIn returns body if it is the resource itself, and not the status of an operation.
func resourceIn(body json.RawMessage, id armid.ID) json.RawMessage {
	var object struct{ ID string }
	if json.Unmarshal(body, &object) != nil || !strings.EqualFold(object.ID, id.String()) {
		return nil
	}
	return body
}

func (c *call) running(poller *runtime.Poller[polled], object json.RawMessage) (Result, error) {
	resume, err := poller.ResumeToken()
	if err != nil {
		return Result{}, c.unreadable(err)
	}
	return Result{Object: object, Resume: resume, RetryAfter: retryAfter(c.response.Header)}, nil
}

// progress judges a resource by its own state. One that failed comes with the error.
func (c *call) progress() (Result, error) {
	var object struct {
		RegistrationState string
		Properties        struct{ ProvisioningState string }
	}
	if c.body != nil {
		if err := json.Unmarshal(c.body, &object); err != nil {
			return Result{}, c.unreadable(err)
		}
	}
	result := Result{Object: c.body}
	switch state := strings.ToLower(cmp.Or(object.RegistrationState, object.Properties.ProvisioningState)); state {
	case "failed", "canceled", "cancelled":
		return result, c.ended(state)
	case "", "succeeded", "complete", "registered":
		if c.response.StatusCode != http.StatusAccepted {
			return result, nil
		}
	}
	result.Resume, result.RetryAfter = FollowResource, retryAfter(c.response.Header)
	return result, nil
}

// ended is the error of an operation whose last status says that it did not succeed.
func (c *call) ended(state string) *Error {
	e := explain(c.body)
	e.Status, e.Sent, e.Ended, e.CorrelationID = c.response.StatusCode, true, true, correlationOf(c.response.Header)
	e.Message = cmp.Or(e.Message, "Azure ended the operation as "+state+", and gave no reason.")
	return e
}
