package webhooks

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"

	"github.com/google/uuid"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/armid"
	"github.com/tenantry/tenantry/internal/auth"
	"github.com/tenantry/tenantry/internal/governance"
	"github.com/tenantry/tenantry/internal/store"
)

const (
	// mostGridEvents is the largest batch that Event Grid can be set to deliver.
	mostGridEvents     = 5000
	subscriptionHeader = "Aeg-Subscription-Name"
)

// gridEvent is an event in either schema: Event Grid's own has Topic and EventType, and CloudEvents Source and Type.
type gridEvent struct {
	ID        string          `json:"id"`
	Topic     string          `json:"topic"`
	Source    string          `json:"source"`
	EventType string          `json:"eventType"`
	Type      string          `json:"type"`
	Subject   string          `json:"subject"`
	Data      json.RawMessage `json:"data"`
}

func (e *gridEvent) is(prefix string) bool {
	return strings.HasPrefix(cmp.Or(e.EventType, e.Type), prefix)
}

var errOtherSubscription = governance.Refuse(governance.Forbidden, "", "UnknownSubscription",
	"aeg-subscription-name is not the subscriptionName in this hook's configuration.")

// Consent answers the CloudEvents handshake, which need not name a subscription.
func (h Hook) Consent(header http.Header) error {
	if !h.FromEventGrid() {
		return governance.NoSuch("Event Grid hook")
	}
	if name := header.Get(subscriptionHeader); name != "" && !strings.EqualFold(name, h.Subscription) {
		return errOtherSubscription
	}
	return nil
}

// EventGrid takes one delivery, or the handshake of Event Grid's own schema.
//
// Event Grid retries a whole delivery, unless the answer is 400, 401, 403 or 413.
// So a passing fault is answered as it is, even if other events were refused, and
// what would be refused again is one of those four.
func (in *Inbound) EventGrid(ctx context.Context, hook Hook, header http.Header, body []byte) (receipt api.HookReceipt, err error) {
	// Event Grid is one principal for all of a tenant's subscriptions, so its token alone does not say which this is.
	if !strings.EqualFold(header.Get(subscriptionHeader), hook.Subscription) {
		return receipt, errOtherSubscription
	}
	// A handshake changes nothing, and may come without a token.
	if strings.EqualFold(header.Get("Aeg-Event-Type"), "SubscriptionValidation") {
		return handshake(body)
	}
	if err := in.authenticate(ctx, hook, header); err != nil {
		return receipt, err
	}
	events, batched, err := readEvents(body)
	if err != nil {
		return receipt, err
	}
	var refusals *governance.Problem
	for i := range events {
		err := in.take(ctx, hook, &events[i], &receipt)
		if err == nil {
			continue
		}
		problem := governance.AsProblem(err)
		if problem == nil || problem.Class == governance.Unavailable || problem.Class == governance.TooMany {
			return receipt, err
		}
		if problem = problem.Under("/data"); batched {
			problem = problem.Under(governance.Pointer("", i))
		}
		if problem.Class != governance.Forbidden {
			problem.Class = governance.Malformed
		}
		refusals = refusals.Join(problem)
	}
	if refusals != nil {
		return receipt, refusals
	}
	return receipt, nil
}

func (in *Inbound) authenticate(ctx context.Context, hook Hook, header http.Header) error {
	scheme, token, _ := strings.Cut(header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return governance.Refuse(governance.Unauthenticated, "", "MissingToken", "Set the Event Grid subscription to send an Entra token for Tenantry's app registration.")
	}
	sender, err := in.Verifier.Verify(ctx, strings.TrimSpace(token))
	if err == nil && sender.Principal != hook.Sender {
		return governance.Refuse(governance.Forbidden, "", "UnknownSender", "The token is not that of the sender in this hook's configuration.")
	}
	return err
}

func notEvents(format string, args ...any) error {
	return governance.Refuse(governance.Malformed, "", "InvalidEvent", format, args...)
}

// readEvents reads a list of events, or one CloudEvent by itself.
func readEvents(body []byte) (events []gridEvent, batched bool, err error) {
	var list []json.RawMessage
	if batched = bytes.HasPrefix(bytes.TrimSpace(body), []byte("[")); !batched {
		list = append(list, body)
	} else if json.Unmarshal(body, &list) != nil {
		return nil, false, notEvents("The body is not JSON.")
	}
	if len(list) > mostGridEvents {
		return nil, false, governance.Refuse(governance.TooLarge, "", "TooManyEvents", "A delivery may have %d events.", mostGridEvents)
	}
	events = make([]gridEvent, len(list))
	for i, text := range list {
		if event := &events[i]; json.Unmarshal(text, event) != nil || event.ID == "" || event.EventType+event.Type == "" {
			return nil, false, notEvents("Event %d is in neither Event Grid's schema nor CloudEvents 1.0: it needs an id and a type.", i+1)
		}
	}
	return events, batched, nil
}

func handshake(body []byte) (api.HookReceipt, error) {
	events, _, err := readEvents(body)
	if err != nil {
		return api.HookReceipt{}, err
	}
	// The event's validationUrl is never called.
	var data struct {
		Code string `json:"validationCode"`
	}
	if len(events) != 1 || !events[0].is("Microsoft.EventGrid.SubscriptionValidationEvent") || json.Unmarshal(events[0].Data, &data) != nil || data.Code == "" {
		return api.HookReceipt{}, notEvents("A handshake is one SubscriptionValidationEvent with a validationCode.")
	}
	return api.HookReceipt{ValidationResponse: data.Code}, nil
}

func (in *Inbound) take(ctx context.Context, hook Hook, event *gridEvent, receipt *api.HookReceipt) error {
	switch {
	case event.is("Microsoft.Resources.ResourceWrite") || event.is("Microsoft.Resources.ResourceDelete"):
		return in.promptCheck(ctx, hook, event, receipt)
	case event.is("Microsoft."):
		// Azure's other events say nothing about what Tenantry looks after.
		return nil
	}
	// An id is unique only within its source.
	r, err := in.submit(ctx, hook, fmt.Sprintf("%q %q", cmp.Or(event.Topic, event.Source), event.ID), event.Data)
	if err == nil {
		receipt.RequestIds = append(receipt.RequestIds, r.ID.String())
	}
	return err
}

// promptCheck has what an ARM event is about read back, in the tenants that the
// hook's caller may read. The event is only a hint: nothing in it is believed.
func (in *Inbound) promptCheck(ctx context.Context, hook Hook, event *gridEvent, receipt *api.HookReceipt) error {
	var data struct {
		Resource string `json:"resourceUri"`
	}
	if json.Unmarshal(event.Data, &data) != nil || cmp.Or(data.Resource, event.Subject) == "" {
		return notEvents("An ARM event needs a resourceUri.")
	}
	db, resource := in.Intake.Store, cmp.Or(data.Resource, event.Subject)
	visible, err := db.Select(ctx, in.Intake.Rules.Rules().Tenants(hook.Caller, auth.Read))
	if err != nil {
		return err
	}
	filters := []store.AssignmentFilter{{AzureID: resource}}
	// What is assigned at a scope goes with it, and has no event of its own.
	if scope, err := armid.ParseScope(resource); err == nil && event.is("Microsoft.Resources.ResourceDelete") {
		filters = append(filters, store.AssignmentFilter{Scope: scope})
	}
	var ids []governance.AssignmentID
	for _, filter := range filters {
		filter.Current, filter.Auxiliary = true, true
		found, err := store.All(func(page store.Page) ([]*governance.Assignment, string, error) {
			return db.Assignments(ctx, visible, filter, page)
		})
		if err != nil {
			return err
		}
		for _, a := range found {
			ids, receipt.AssignmentIds = append(ids, a.ID), append(receipt.AssignmentIds, a.ID.String())
		}
	}
	return store.EachTenant(ids, func(tenant uuid.UUID, ids []governance.AssignmentID) error {
		return db.Update(ctx, store.Change{Tenants: []uuid.UUID{tenant}, Assignments: ids}, func(l governance.Ledger) error {
			for _, id := range ids {
				if a := l.Assignment(id); a.Live() {
					a.CheckAt = l.Now()
				}
			}
			return nil
		})
	})
}
