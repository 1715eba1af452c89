package azure

import (
	"context"
	"encoding/json"
	"errors"
	"iter"
	"net/http"
	"net/url"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/runtime"
	"github.com/google/uuid"

	"github.com/tenantry/tenantry/internal/armid"
	"github.com/tenantry/tenantry/internal/governance"
)

// maxPages ends a listing whose links go round in circles.
const maxPages = 2000

// Query says what to list. Built-in roles and policies are left out, except at the root scope.
type Query struct {
	Type  armid.Type
	Scope armid.Scope
	// Principal narrows role assignments to one principal's.
	Principal uuid.UUID
	// AtScope keeps role assignments at and above the scope, and policy's types at exactly the scope.
	AtScope bool
	// CrossTenant lists the role assignments made through Lighthouse.
	CrossTenant bool
}

// List yields the resources that match. An error, a 404 included, is the last
// thing yielded, so a part of a listing is never taken for the whole.
func (c *Client) List(ctx context.Context, q Query) iter.Seq2[json.RawMessage, error] {
	return func(yield func(json.RawMessage, error) bool) {
		if err := c.admit(q.Type, q.Scope); err != nil {
			yield(nil, err)
			return
		}
		query := expansion(q.Type)
		if filter := q.filter(); filter != "" {
			query.Set("$filter", filter)
		}
		if q.CrossTenant && q.Type == armid.RoleAssignment {
			query.Set("tenantId", c.tenant.String())
		}
		// ARM documents no filter that joins a principal's id with atScope().
		dropBelow := q.Type == armid.RoleAssignment && q.AtScope && q.Principal != uuid.Nil
		for object, err := range c.pages(ctx, q.Type, collection(q.Scope, q.Type), query) {
			if err == nil && dropBelow && grantedBelow(object, q.Scope) {
				continue
			}
			if !yield(object, err) {
				return
			}
		}
	}
}

func (q Query) filter() string {
	switch q.Type {
	case armid.RoleAssignment:
		if q.Principal != uuid.Nil {
			return "principalId eq '" + q.Principal.String() + "'"
		}
		if q.AtScope {
			return "atScope()"
		}
	case armid.RoleDefinition:
		if q.Scope.Level() != armid.Root {
			return "type eq 'CustomRole'"
		}
	case armid.PolicyDefinition, armid.PolicySetDefinition:
		switch {
		case q.Scope.Level() == armid.Root:
		case q.AtScope:
			return "atExactScope()"
		default:
			return "policyType eq 'Custom'"
		}
	case armid.PolicyAssignment, armid.PolicyExemption:
		if q.AtScope {
			return "atExactScope()"
		}
		if q.Scope.Level() == armid.ManagementGroup {
			return "atScope()" // ARM demands a filter there.
		}
	}
	return ""
}

func grantedBelow(grant json.RawMessage, scope armid.Scope) bool {
	var object struct{ Properties struct{ Scope armid.Scope } }
	if json.Unmarshal(grant, &object) != nil {
		return false
	}
	at := object.Properties.Scope
	_, inSubscription := at.Subscription()
	return !at.Equal(scope) && (scope.Contains(at) || inSubscription && scope.Level() == armid.ManagementGroup)
}

type page struct {
	Value    []json.RawMessage
	NextLink string
}

func (c *Client) pages(ctx context.Context, typ armid.Type, path string, query url.Values) iter.Seq2[json.RawMessage, error] {
	return func(yield func(json.RawMessage, error) bool) {
		pager := runtime.NewPager(runtime.PagingHandler[page]{
			More: func(last page) bool { return last.NextLink != "" },
			Fetcher: func(ctx context.Context, last *page) (page, error) {
				if last == nil {
					return c.page(ctx, typ, c.address(typ, path, query))
				}
				// A link may repeat the filter with its spaces unescaped.
				return c.page(ctx, typ, strings.ReplaceAll(last.NextLink, " ", "%20"))
			},
		})
		for count := 0; pager.More(); count++ {
			if count == maxPages {
				yield(nil, unreadable(errors.New("the list has no end")))
				return
			}
			next, err := pager.NextPage(ctx)
			if err != nil {
				yield(nil, err)
				return
			}
			for _, object := range next.Value {
				if !yield(object, nil) {
					return
				}
			}
		}
	}
}

func (c *Client) page(ctx context.Context, typ armid.Type, address string) (next page, err error) {
	call := c.newCall(typ, anyCall)
	if err := c.send(ctx, call, http.MethodGet, address, nil); err != nil {
		return next, err
	}
	if json.Unmarshal(call.body, &next) != nil || next.Value == nil && next.NextLink == "" {
		return next, call.unreadable(errors.New("it is no list"))
	}
	return next, nil
}

// gather parses a whole listing.
func gather[T any](listing iter.Seq2[json.RawMessage, error], parse func(json.RawMessage) (T, error)) ([]T, error) {
	var all []T
	for object, err := range listing {
		if err != nil {
			return nil, err
		}
		item, err := parse(object)
		if err != nil {
			return nil, unreadable(err)
		}
		all = append(all, item)
	}
	return all, nil
}

// ListingOf returns the query whose list has the objects of a type at a scope. It has those of as many other scopes as one list can.
func ListingOf(typ armid.Type, scope armid.Scope, crossTenant bool) Query {
	if governance.KindAbout(typ).Resource.ListsBelow {
		scope = scope.Container()
	}
	return ListingAt(typ, scope, crossTenant)
}

// ListingAt lists a type at a scope: with all below it in a subscription, and without above subscriptions.
func ListingAt(typ armid.Type, scope armid.Scope, crossTenant bool) Query {
	_, inSubscription := scope.Subscription()
	return Query{Type: typ, Scope: scope, AtScope: !inSubscription, CrossTenant: crossTenant}
}

// Ways are the values of CrossTenant that between them list all of a type.
func (c *Client) Ways(typ armid.Type) []bool {
	if typ == armid.RoleAssignment && c.Lighthouse() {
		return []bool{false, true}
	}
	return []bool{false}
}
