package client

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"net/http"
	"net/url"
)

// Page is one page of any list.
type Page[T any] struct {
	Value    []T    `json:"value"`
	NextLink string `json:"nextLink,omitempty"`
	// Unread, in a list that is read from Azure, is what it may be missing.
	Unread []Unread `json:"unread,omitempty"`
}

// Pages yields the page that first returns and those after it, or an error and
// then nothing. The event log has no last page: pause after an empty one.
//
// Only the query of a nextLink is used, so paging stays at the address that the
// first call used, whatever the service takes its own address to be.
func Pages[T any](ctx context.Context, c *Client, first func() (*http.Response, error)) iter.Seq2[*Page[T], error] {
	return func(yield func(*Page[T], error) bool) {
		response, err := first() //nolint:bodyclose // Decode closes it.
		for {
			page, failure := Decode[Page[T]](response, err)
			if !yield(page, failure) || failure != nil || page.NextLink == "" {
				return
			}
			response, err = c.following(ctx, response.Request, page.NextLink) //nolint:bodyclose // Decode closes it.
		}
	}
}

func (c *Client) following(ctx context.Context, previous *http.Request, nextLink string) (*http.Response, error) {
	link, err := url.Parse(nextLink)
	if err != nil {
		return nil, fmt.Errorf("reading nextLink: %w", err)
	}
	call := previous.Clone(ctx)
	call.URL.RawQuery = link.RawQuery
	return c.Client.Do(call)
}

// All yields every entry of the list whose first page first returns, or an error
// and then nothing. It reads the event log up to the present.
func All[T any](ctx context.Context, c *Client, first func() (*http.Response, error)) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		var none T
		_, endless := any(none).(Event)
		previous := ""
		for page, err := range Pages[T](ctx, c, first) {
			switch {
			case err != nil:
				yield(none, err)
				return
			case endless && len(page.Value) == 0:
				return
			case page.NextLink != "" && page.NextLink == previous:
				yield(none, errors.New("the list does not advance: two pages have the same nextLink"))
				return
			}
			previous = page.NextLink
			for _, entry := range page.Value {
				if !yield(entry, nil) {
					return
				}
			}
		}
	}
}
