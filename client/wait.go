package client

import (
	"context"
	"fmt"
	"iter"
	"time"

	"golang.org/x/time/rate"
)

// Final reports whether a request in this status will never change again.
func (e RequestStatus) Final() bool {
	return e == RequestStatusSucceeded || e == RequestStatusFailed || e == RequestStatusCanceled
}

// NeedsPerson reports whether a request in this status waits for an approver or a customer.
func (e RequestStatus) NeedsPerson() bool {
	return e == RequestStatusAwaitingApproval || e == RequestStatusAwaitingCustomer
}

// Wait returns the request once it is final or needs a person. A request that
// failed is no error: look at its Status.
func (c *Client) Wait(ctx context.Context, id ID) (request *Request, err error) {
	for request, err = range c.Watch(ctx, id, 30*time.Second) {
		if err != nil {
			break
		}
	}
	return request, err
}

// Watch is [Client.Wait] that also yields the request about once an interval on the way.
func (c *Client) Watch(ctx context.Context, id ID, interval time.Duration) iter.Seq2[*Request, error] {
	params := &GetRequestParams{Prefer: new(fmt.Sprintf("wait=%d", max(1, interval/time.Second)))}
	return func(yield func(*Request, error) bool) {
		// A proxy that drops Prefer must not turn this into a busy loop.
		pace := rate.NewLimiter(rate.Every(time.Second), 1)
		for {
			select {
			case <-time.After(pace.Reserve().Delay()):
			case <-ctx.Done():
			}
			request, err := Decode[Request](c.GetRequest(ctx, id, params)) //nolint:bodyclose // Decode closes it.
			if !yield(request, err) || err != nil || request.Status.Final() || request.Status.NeedsPerson() {
				return
			}
		}
	}
}
