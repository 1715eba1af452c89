package azure

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/runtime"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/streaming"
	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/authorization/armauthorization/v2"
	"github.com/google/uuid"

	"github.com/tenantry/tenantry/internal/armid"
)

// Client calls ARM for one tenant by one route. It is safe for concurrent use.
//
// Each of its errors is an *Error, except that of a context which ended before
// a write was sent. ARM cannot tell one Lighthouse customer from another, so
// ask Home before trusting a scope. What it returns from a cache is read-only.
type Client struct {
	route
	connector *Connector
	changes   *changes
}

// Ref names a resource.
type Ref struct {
	Type armid.Type
	// ID is the whole ARM id.
	ID string
	// CrossTenant marks a role assignment made through Lighthouse, which is read and deleted with ?tenantId=.
	CrossTenant bool
}

// Result is how far a write has come.
type Result struct {
	// Object is what ARM showed of the resource. It may be nil.
	Object json.RawMessage
	// Resume is for Poll, while a long operation runs.
	Resume string
	// RetryAfter is when ARM wants to be polled. It is 0 if ARM did not say.
	RetryAfter time.Duration
}

// Tenant is the tenant that the client works in.
func (c *Client) Tenant() uuid.UUID { return c.tenant }

// Lighthouse reports whether the client's token is of a managing tenant.
func (c *Client) Lighthouse() bool { return c.session.tenant != c.tenant }

// Principal returns the object id under which the client acts. Only the first time takes a call.
func (c *Client) Principal(ctx context.Context) (uuid.UUID, error) {
	known := c.session.token.Load()
	if known == nil {
		var err error
		if known, err = c.session.bearer(ctx); err != nil {
			return uuid.Nil, err
		}
	}
	return known.principal, nil
}

// Get reads a resource. It returns nil for any 404. A registration assignment comes with its definition.
func (c *Client) Get(ctx context.Context, ref Ref) (json.RawMessage, error) {
	id, err := c.resolve(ref)
	if err != nil {
		return nil, err
	}
	if id.Type != armid.RoleAssignment {
		return c.read(ctx, id.Type, id.String(), expansion(id.Type))
	}
	if err := c.recheckHome(ctx, id.String()); err != nil {
		return nil, err
	}
	call := c.newCall(id.Type, anyCall)
	_, err = c.connector.sdk.grants.GetByID(call.in(ctx), grantPath(id),
		&armauthorization.RoleAssignmentsClientGetByIDOptions{TenantID: c.tenantParameter(ref.CrossTenant)})
	return call.found(call.verdict(err))
}

// Put writes a resource, or registers a resource provider. It never waits for an operation.
func (c *Client) Put(ctx context.Context, ref Ref, body json.RawMessage) (Result, error) {
	id, err := c.resolve(ref)
	if err != nil {
		return Result{}, err
	}
	defer c.changed(id.Type)
	call := c.newCall(id.Type, anyWrite)
	if id.Scope.Level() == armid.ManagementGroup || bytes.Contains(bytes.ToLower(body), []byte("/managementgroups/")) {
		call.reach = hierarchyWrite
	}
	switch id.Type {
	case armid.RoleAssignment:
		var grant armauthorization.RoleAssignmentCreateParameters
		if err := json.Unmarshal(body, &grant); err != nil {
			return Result{}, invalidCall("The body is no role assignment: %v.", err)
		}
		_, err = c.connector.sdk.grants.CreateByID(call.in(ctx), grantPath(id), grant, nil)
		err = call.verdict(err)
	case armid.ResourceProvider:
		err = c.send(ctx, call, http.MethodPost, c.address(id.Type, id.String()+"/register", nil), nil)
	default:
		err = c.send(ctx, call, http.MethodPut, c.address(id.Type, id.String(), nil), body)
	}
	if err != nil {
		return Result{}, err
	}
	return c.started(call)
}

// Delete removes a resource, and succeeds if it or its scope is gone already.
// What a deployment stack manages is left in place.
func (c *Client) Delete(ctx context.Context, ref Ref) (Result, error) {
	id, err := c.resolve(ref)
	if err != nil {
		return Result{}, err
	}
	defer c.changed(id.Type)
	call := c.newCall(id.Type, anyWrite)
	var query url.Values
	if id.Type == armid.DeploymentStack {
		detach := []string{"detach"}
		query = url.Values{"unmanageAction.Resources": detach, "unmanageAction.ResourceGroups": detach, "unmanageAction.ManagementGroups": detach}
	}
	if id.Type == armid.RoleAssignment {
		_, err = c.connector.sdk.grants.DeleteByID(call.in(ctx), grantPath(id),
			&armauthorization.RoleAssignmentsClientDeleteByIDOptions{TenantID: c.tenantParameter(ref.CrossTenant)})
		err = call.verdict(err)
	} else {
		err = c.send(ctx, call, http.MethodDelete, c.address(id.Type, id.String(), query), nil)
	}
	switch {
	case isMissing(err):
		return Result{}, nil
	case err != nil:
		return Result{}, err
	}
	return c.started(call)
}

// Post calls the action that is the last segment of path, at the API version of typ.
func (c *Client) Post(ctx context.Context, typ armid.Type, path string, query url.Values) (json.RawMessage, error) {
	cut := strings.LastIndexByte(path, '/')
	target, err := armid.ParseScope(path[:max(cut, 0)])
	action := path[cut+1:]
	if err := errors.Join(err, armid.CheckName(action)); err != nil {
		return nil, invalidCall("%q is not the path of an action: %v.", path, err)
	}
	if err := c.admit(typ, target); err != nil {
		return nil, err
	}
	call := c.newCall(typ, anyWrite)
	if action == "summarize" {
		call.reach = anyCall
	}
	err = c.send(ctx, call, http.MethodPost, c.address(typ, target.String()+"/"+action, query), nil)
	return call.body, err
}

func (c *Client) newCall(typ armid.Type, of reach) *call {
	return &call{route: c.route, typ: typ, reach: of}
}

func (c *Client) send(ctx context.Context, call *call, method, address string, body json.RawMessage) error {
	if err := c.recheckHome(ctx, strings.TrimPrefix(address, c.connector.sdk.arm)); err != nil {
		return err
	}
	request, err := runtime.NewRequest(call.in(ctx), method, address)
	if err == nil && body != nil {
		err = request.SetBody(streaming.NopCloser(bytes.NewReader(body)), "application/json")
	}
	if err == nil {
		request.Raw().Header.Set("Accept", "application/json")
		_, err = c.connector.sdk.pipeline.Do(request) //nolint:bodyclose // The wire has read and closed it.
	}
	return call.verdict(err)
}

// read returns the object at a path, or nil if there is none.
func (c *Client) read(ctx context.Context, typ armid.Type, path string, query url.Values) (json.RawMessage, error) {
	call := c.newCall(typ, anyCall)
	return call.found(c.send(ctx, call, http.MethodGet, c.address(typ, path, query), nil))
}

// found is the outcome of a read. Only a 404 may pass for "there is none".
func (c *call) found(err error) (json.RawMessage, error) {
	switch {
	case isMissing(err):
		return nil, nil
	case err != nil:
		return nil, err
	case !bytes.HasPrefix(bytes.TrimSpace(c.body), []byte("{")):
		return nil, c.unreadable(errors.New("it holds no object"))
	}
	return c.body, nil
}

// changed drops what is cached of the tenant's resources of a type.
func (c *Client) changed(typ armid.Type) {
	switch typ {
	case armid.RoleDefinition, armid.PolicyDefinition, armid.PolicySetDefinition:
		c.changes.definitions.Add(1)
	case armid.RegistrationDefinition, armid.RegistrationAssignment:
		c.changes.delegations.Add(1)
	case armid.ResourceGroupType, armid.PolicyAssignment, armid.DeploymentStack:
		c.changes.listed.Add(1)
	}
}

// grantPath is a role assignment's id for the SDK, which escapes nothing.
func grantPath(id armid.ID) string { return strings.TrimPrefix(escapePath(id.String()), "/") }

func (c *Client) tenantParameter(crossTenant bool) *string {
	if !crossTenant {
		return nil
	}
	return new(c.tenant.String())
}

func expansion(typ armid.Type) url.Values {
	if typ != armid.RegistrationAssignment {
		return url.Values{}
	}
	return url.Values{"$expandRegistrationDefinition": {"true"}}
}
