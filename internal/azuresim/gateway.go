package azuresim

import (
	"bytes"
	"cmp"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"strings"

	"github.com/google/uuid"
)

const largestRequest = 4 << 20

var apiVersion = regexp.MustCompile(`^\d{4}-\d\d-\d\d(-\w+)?$`)

// call is one request to ARM.
type call struct {
	path
	method      string
	query       url.Values // with the names of OData's options in lower case
	body        []byte
	caller      caller
	correlation string

	world *world
	at    site
}

// serveARM logs a call, lets faults at it and answers.
func (s *Simulator) serveARM(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, largestRequest))
	if err != nil {
		failure(http.StatusRequestEntityTooLarge, "RequestContentTooLarge", "The request could not be read within its limit of 4 MB.").send(w)
		return
	}
	c := &call{
		path: parsePath(r.URL.Path), method: r.Method, query: url.Values{}, body: body, world: s.world,
		correlation: cmp.Or(r.Header.Get("x-ms-correlation-request-id"), uuid.NewString()),
	}
	for name, values := range r.URL.Query() {
		if strings.HasPrefix(name, "$") {
			name = strings.ToLower(name)
		}
		c.query[name] = values
	}
	var refusal *reply
	c.caller, refusal = s.entra.authenticate(r.Header.Get("Authorization"))
	logged := s.log.begin(r, c)

	result := s.suffer(s.faults.match(r, false), func() *reply {
		if refusal != nil {
			return refusal
		}
		return s.process(c)
	})
	if result == nil {
		panic(http.ErrAbortHandler)
	}
	s.log.end(logged, result.status)
	requestID := uuid.NewString()
	w.Header().Set("x-ms-request-id", requestID)
	w.Header().Set("x-ms-routing-request-id", "WESTEUROPE:"+requestID)
	w.Header().Set("x-ms-correlation-request-id", c.correlation)
	if strings.EqualFold(r.Header.Get("x-ms-return-client-request-id"), "true") {
		w.Header().Set("x-ms-client-request-id", r.Header.Get("x-ms-client-request-id"))
	}
	result.send(w)
}

// process charges the buckets on arrival and takes effect halfway through the latency.
func (s *Simulator) process(c *call) *reply {
	remaining, throttled := s.buckets.charge(c)
	result := throttled
	if throttled == nil {
		latency := s.world.timing.of(c)
		s.sleep(latency / 2)
		result = s.world.dispatch(c)
		s.sleep(latency / 2)
	}
	for name, value := range remaining {
		result.with(name, value)
	}
	return result
}

// dispatch makes the checks that ARM makes for every provider, in ARM's order,
// then runs the route.
func (w *world) dispatch(c *call) *reply {
	defer w.enter()()
	route := routeOf(c)
	for _, check := range []func() *reply{
		c.checkVersion,
		c.arrive,
		func() *reply { return c.authorizeRoute(route) },
		c.checkDeny,
		c.checkScope,
		c.checkRegistered,
		c.checkLocks,
	} {
		if refusal := check(); refusal != nil {
			return refusal.fromGateway()
		}
	}
	result := route.handle(c)
	if w.opts.Readings.LowerCaseIDs {
		result.body = quotedID.ReplaceAllFunc(result.body, bytes.ToLower)
	}
	return result
}

// quotedID matches a JSON string that is an ARM id.
var quotedID = regexp.MustCompile(`(?i)"/(subscriptions|providers)/[^"\\]*"`)

func (c *call) checkVersion() *reply {
	switch version := c.query.Get("api-version"); {
	case version == "":
		return invalid("MissingApiVersionParameter", "Every request needs the query parameter api-version.")
	case !apiVersion.MatchString(version):
		return invalid("InvalidApiVersionParameter", "The api-version '%s' is invalid.", version)
	}
	return nil
}

// arrive finds the call's site, which the token's tenant must own or manage.
func (c *call) arrive() *reply {
	if c.subscription != "" && !isGUID(c.subscription) {
		return invalid("InvalidSubscriptionId", "The subscription id '%s' is not a GUID.", c.subscription)
	}
	if c.is(typeSubscription) && c.scope != "" || c.is(typeResourceGroup) && (c.subscription == "" || c.scopeKey() != c.subscriptionID()) {
		return notFound("InvalidResourceType", "The path '%s' names no resource type.", c.id)
	}
	var found bool
	if c.at, found = c.world.locate(c.world.tenants[c.caller.tenant], c.path); !found {
		return notFound("SubscriptionNotFound", "The subscription '%s' could not be found.", c.subscription)
	}
	if c.delegated() && !containsFold(c.world.managers(c.at.sub), c.caller.tenant) && !c.pollsOwnRemoval() {
		if c.world.opts.Readings.StrangersForbidden {
			return c.forbidden(c.action(), c.id)
		}
		return failure(http.StatusUnauthorized, "InvalidAuthenticationTokenTenant",
			"The access token is from the issuer 'https://sts.windows.net/%s/', but this subscription expects 'https://sts.windows.net/%s/'.",
			c.caller.tenant, c.at.tenant.id)
	}
	if c.at.sub != nil && c.at.sub.state == "Disabled" && c.class() == writes {
		return failure(http.StatusConflict, "ReadOnlyDisabledSubscription", "The subscription '%s' is disabled, and so read-only.", c.subscription)
	}
	return nil
}

// delegated reports whether the caller comes through Lighthouse.
func (c *call) delegated() bool { return c.at.tenant.id != c.caller.tenant }

// tenantProviders have scopes of their own above subscriptions, which need no planting.
var tenantProviders = []string{"Microsoft.Capacity", "Microsoft.BillingBenefits", "Microsoft.Subscription", "Microsoft.Billing"}

// checkScope refuses a call on something whose scope does not exist.
func (c *call) checkScope() *reply {
	scope := parsePath(c.scope)
	switch {
	case scope.id == "" || scope.is(typeSubscription):
		return nil
	case scope.group != "" && c.at.shelf().get(scope.groupPath()) == nil:
		return missingGroup(scope.group)
	case c.at.shelf().get(scope) != nil || c.is(typeSummarize):
		return nil
	case scope.subscription != "":
		return missingResource(scope)
	case containsFold(tenantProviders, scope.namespace()) || scope.is(typeProvider) && containsFold(tenantProviders, scope.name):
		return nil
	case scope.is(typeManagementGroup):
		return c.forbidden(c.action(), c.id)
	default:
		return invalid("MissingSubscription", "The scope '%s' has neither a subscription nor a tenant-level provider.", scope.id)
	}
}

func missingGroup(name string) *reply {
	return notFound("ResourceGroupNotFound", "Resource group '%s' could not be found.", name).fromGateway()
}

func missingResource(p path) *reply {
	return notFound("ResourceNotFound", "The resource '%s/%s' was not found.", p.armType, p.name).fromGateway()
}

// read decodes the request's body.
func (c *call) read(into any) *reply {
	if err := decode(c.body, into); err != nil {
		return invalid("InvalidRequestContent", "The request content could not be deserialized: %v.", err)
	}
	return nil
}

// stored is the object that the call names, as writes see it.
func (c *call) stored() *object { return c.at.shelf().get(c.path) }

// ownID is the call's id with ARM's spelling of the type.
func (c *call) ownID(armType string) string { return resourceID(c.scope, armType, c.name) }

func (w *world) link(id string, query url.Values) string {
	return w.url + (&url.URL{Path: id, RawQuery: query.Encode()}).RequestURI()
}
