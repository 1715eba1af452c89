package azuresim

import (
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/google/uuid"
)

// The types under which providers show their long operations.
const (
	typeRegistrationOperation = "Microsoft.ManagedServices/operationStatuses"
	typeGroupOperation        = "Microsoft.Resources/operationresults"
	typeScanOperation         = "Microsoft.PolicyInsights/asyncOperationResults"
	typeStackStatus           = "Microsoft.Resources/locations/deploymentStackOperationStatus"
	typeStackResult           = "Microsoft.Resources/locations/deploymentStackOperationResults"
	typeSummarize             = typePolicyState + "/summarize"
)

// operation is a long-running operation.
type operation struct {
	path
	link    string
	starter caller
	// current is what a poll gets.
	current *reply
	done    bool
}

type operationStatus struct {
	ID     string    `json:"id,omitempty"`
	Name   string    `json:"name,omitempty"`
	Status string    `json:"status"`
	Error  *armError `json:"error,omitempty"`
}

// start begins an operation under a collection's path. The caller sets what polls get meanwhile.
func (c *call) start(collection string, finish func(*operation) *reply) *operation {
	op := &operation{path: parsePath(collection + "/" + uuid.NewString()), starter: c.caller}
	query := url.Values{"api-version": {c.query.Get("api-version")}}
	if signature := op.signature(); signature != "" {
		query.Set("c", signature)
	}
	op.link = c.world.link(op.id, query)
	c.world.operations[op.key] = op
	c.world.after(c.world.timing.operation, func() { op.current, op.done = finish(op), true })
	return op
}

// signature makes a polling link as long as ARM's signed ones, about 3,100
// characters, which a client must keep whole. Lighthouse's are not signed.
func (op *operation) signature() string {
	if op.is(typeRegistrationOperation) {
		return ""
	}
	return strings.Repeat(op.name, 80)
}

// accepted starts an operation that is polled by its Location, and answers 202.
func (c *call) accepted(collection string, finish func() *reply) *reply {
	op := c.start(collection, func(*operation) *reply { return finish() })
	op.current = (&reply{status: http.StatusAccepted}).with("Location", op.link)
	return getOperationAt(c, op)
}

// announce points an answer at the operation that it started.
func (c *call) announce(r *reply, op *operation) *reply {
	return c.pollLater(r.with("Azure-AsyncOperation", op.link))
}

func (c *call) pollLater(r *reply) *reply {
	return r.with("Retry-After", strconv.Itoa(c.world.timing.pollAfter))
}

func getOperation(c *call) *reply {
	op := c.world.operations[c.key]
	if op == nil || c.query.Get("c") != op.signature() {
		return notFound("OperationNotFound", "The operation '%s' is not found.", c.name)
	}
	return getOperationAt(c, op)
}

func getOperationAt(c *call, op *operation) *reply {
	polled := &reply{status: op.current.status, header: op.current.header.Clone(), body: op.current.body}
	if op.done {
		return polled
	}
	return c.pollLater(polled)
}

func (c *call) pollsOwnRemoval() bool {
	op := c.world.operations[c.key]
	return c.world.opts.Readings.OwnRemovalPollable && op != nil && c.is(typeRegistrationOperation) && op.starter.principal == c.caller.principal
}
