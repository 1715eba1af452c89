package webhooks

import (
	"context"
	"encoding/base64"
	"errors"
	"log/slog"
	"math"
	"net/http"
	"net/netip"
	"net/url"
	"strconv"
	"sync"
	"time"

	"github.com/riverqueue/river"
	"go.opentelemetry.io/otel/metric"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/auth"
	"github.com/tenantry/tenantry/internal/governance"
	"github.com/tenantry/tenantry/internal/store"
)

// The most webhooks of one caller, and of all.
const (
	mostPerOwner = 100
	mostInAll    = 2000
)

// Options are what outbound webhooks work with.
type Options struct {
	Store *store.Store
	Rules *auth.Source
	// Key seals the secrets. Without one, nothing is created or sent.
	Key           []byte
	AllowedRanges []netip.Prefix
	AllowHTTP     bool
	// Stopping is closed when delivery should be left to other replicas.
	Stopping      <-chan struct{}
	Logger        *slog.Logger
	MeterProvider metric.MeterProvider
}

// Service keeps webhooks, and is the River worker that delivers to them.
type Service struct {
	river.WorkerDefaults[Follow]
	Options
	sealer    *sealer
	guard     *guard
	transport *http.Transport
	tail      *tail
	// creating keeps the limits from being overrun by more than one webhook for each replica.
	creating sync.Mutex

	delivered, failures metric.Int64Counter
}

// New returns a service.
func New(opts Options) (s *Service, err error) {
	s = &Service{Options: opts, guard: newGuard(opts.AllowedRanges, opts.AllowHTTP), tail: &tail{store: opts.Store, rules: opts.Rules}}
	s.transport = s.guard.transport()
	if opts.Key != nil {
		if s.sealer, err = newSealer(opts.Key); err != nil {
			return nil, err
		}
	}
	meter := opts.MeterProvider.Meter("tenantry")
	if s.delivered, err = meter.Int64Counter("tenantry.webhook.deliveries", metric.WithDescription("Events that an endpoint took.")); err != nil {
		return nil, err
	}
	if s.failures, err = meter.Int64Counter("tenantry.webhook.failures", metric.WithDescription("Attempts at delivery that failed.")); err != nil {
		return nil, err
	}
	s.failures.Add(context.Background(), 0)
	return s, nil
}

var (
	errOff = governance.Refuse(governance.Conflict, "", "WebhooksOff", "Webhooks are off. Set webhooks.encryptionKey in the configuration.")

	errNoWebhook = governance.NoSuch("webhook")
	errNoRead    = governance.Refuse(governance.Forbidden, "", "Forbidden", "Webhooks need the right to read in some tenant, and no rule gives you that.")
	errNotOwner  = governance.Refuse(governance.Forbidden, "", "Forbidden", "Only a webhook's creator can do this. You can delete it.")
)

// Create stores a webhook for the events from now on, and returns it with its secret.
func (s *Service) Create(ctx context.Context, caller governance.Caller, input api.WebhookInput, key store.Key) (api.Webhook, error) {
	readable := s.Rules.Rules().Tenants(caller, auth.Read)
	switch {
	case readable.IsEmpty():
		return api.Webhook{}, errNoRead
	case s.sealer == nil:
		return api.Webhook{}, errOff
	}
	s.creating.Lock()
	defer s.creating.Unlock()
	return s.once(ctx, caller, key, func() (outcome, error) {
		target, err := s.check(ctx, readable, input)
		if err != nil {
			return outcome{}, err
		}
		if err := s.makeSureOfRoom(ctx, caller); err != nil {
			return outcome{}, err
		}
		id := governance.WebhookID{Tenant: caller.TenantID, Key: governance.NewKey()}
		w := &store.Webhook{ID: id, Owner: caller, Secrets: [][]byte{s.sealer.newSecret(id)}, WebhookSettings: store.WebhookSettings{
			ShownURL: target.Scheme + "://" + target.Host, SealedURL: s.sealer.seal(id, []byte(target.String())),
			Types: input.Types, TenantIDs: input.TenantIds,
		}}
		if w.LastEvent, err = s.Store.LastEvent(ctx); err != nil {
			return outcome{}, err
		}
		return s.commit(ctx, caller, key, Created, outcome{w, w.Secrets[0]}, func(l store.WebhookLedger) {
			w.CreatedAt, w.OwnerAt, w.SecretsSince = l.Now(), l.Now(), []time.Time{l.Now()}
			l.AddWebhook(w)
			l.Schedule(Follow{id}, &river.InsertOpts{Queue: Queue, MaxAttempts: math.MaxInt16})
		})
	})
}

func (s *Service) check(ctx context.Context, readable governance.TenantSelection, input api.WebhookInput) (*url.URL, error) {
	visible, err := s.Store.Select(ctx, readable)
	if err != nil {
		return nil, err
	}
	var forbidden, invalid governance.Faults
	for i, tenant := range input.TenantIds {
		if !visible.Has(tenant) {
			forbidden.Add(governance.Pointer("/tenantIds", i), "Forbidden", "No rule lets you read in the tenant %s. Leave it out.", tenant)
		}
	}
	target, err := s.guard.parse(input.URL)
	if err != nil {
		invalid.Add("/url", "InvalidUrl", "The URL %v.", err)
	}
	for i, pattern := range input.Types {
		if len(expand(pattern)) == 0 {
			invalid.Add(governance.Pointer("/types", i), "UnknownEventType",
				"No event has the type %q. Write one such as tenantry.request.succeeded, or a family such as tenantry.request.*.", pattern)
		}
	}
	if problem := governance.AsProblem(forbidden.Err(governance.Forbidden)).Join(governance.AsProblem(invalid.Err(governance.Invalid))); problem != nil {
		return nil, problem
	}
	return target, nil
}

func (s *Service) makeSureOfRoom(ctx context.Context, caller governance.Caller) error {
	own, all, err := s.Store.CountWebhooks(ctx, caller.Principal)
	if own >= mostPerOwner || all >= mostInAll {
		return governance.Refuse(governance.Conflict, "", "TooManyWebhooks",
			"A caller may have %d webhooks, and all together %d. Delete one first.", mostPerOwner, mostInAll)
	}
	return err
}

// Rotate gives a webhook a new secret, and returns it with that.
func (s *Service) Rotate(ctx context.Context, caller governance.Caller, id governance.WebhookID, key store.Key) (api.Webhook, error) {
	w, _, err := s.own(ctx, caller, id)
	if err != nil {
		return api.Webhook{}, err
	}
	return s.once(ctx, caller, key, func() (outcome, error) {
		secret := s.sealer.newSecret(id)
		return s.commit(ctx, caller, key, Rotated, outcome{w, secret}, func(l store.WebhookLedger) { l.RotateWebhook(id, secret, mostSecrets) })
	})
}

// Replay sends again what has not succeeded and, unless from is zero, every event from that sequence on.
func (s *Service) Replay(ctx context.Context, caller governance.Caller, id governance.WebhookID, from int64, key store.Key) (api.Webhook, error) {
	w, _, err := s.own(ctx, caller, id)
	if err != nil {
		return api.Webhook{}, err
	}
	return s.once(ctx, caller, key, func() (outcome, error) {
		if from > 0 {
			w.LastEvent = min(w.LastEvent, from-1)
		}
		return s.commit(ctx, caller, key, Replayed, outcome{webhook: w}, func(l store.WebhookLedger) { l.ReplayWebhook(id, from) })
	})
}

// Delete ends a webhook.
func (s *Service) Delete(ctx context.Context, caller governance.Caller, id governance.WebhookID) error {
	w, err := s.find(ctx, caller, id)
	if err != nil {
		return err
	}
	return s.delete(ctx, caller, w)
}

func (s *Service) delete(ctx context.Context, by governance.Caller, w *store.Webhook) error {
	_, err := s.commit(ctx, by, store.Key{}, Deleted, outcome{webhook: w}, func(l store.WebhookLedger) { l.DeleteWebhook(w.ID) })
	return err
}

// Ping sends an event that is not in the log, once.
func (s *Service) Ping(ctx context.Context, caller governance.Caller, id governance.WebhookID) (api.Delivery, error) {
	w, endpoint, err := s.own(ctx, caller, id)
	if err != nil {
		return api.Delivery{}, err
	}
	event := eventOf(w, Ping, caller).CloudEvent()
	event.ID, event.Time = governance.NewKey().String(), time.Now().UTC()
	return endpoint.send(ctx, event), nil
}

// Get returns a webhook.
func (s *Service) Get(ctx context.Context, caller governance.Caller, id governance.WebhookID) (api.Webhook, error) {
	w, err := s.find(ctx, caller, id)
	if err != nil {
		return api.Webhook{}, err
	}
	return s.view(w), nil
}

// List returns a page of the webhooks that the caller may see, and the next page's cursor.
func (s *Service) List(ctx context.Context, caller governance.Caller, page store.Page) ([]api.Webhook, string, error) {
	owner := &caller.Principal
	if s.oversees(caller) {
		owner = nil
	} else if s.Rules.Rules().Tenants(caller).IsEmpty() {
		return nil, "", errNoRead
	}
	webhooks, cursor, err := s.Store.Webhooks(ctx, owner, page)
	views := make([]api.Webhook, len(webhooks))
	for i, w := range webhooks {
		views[i] = s.view(w)
	}
	return views, cursor, err
}

// Deliveries returns a page of a webhook's log, and the next page's cursor. The status may be empty.
func (s *Service) Deliveries(ctx context.Context, caller governance.Caller, id governance.WebhookID, status api.DeliveryStatus, page store.Page) ([]api.Delivery, string, error) {
	if _, err := s.find(ctx, caller, id); err != nil {
		return nil, "", err
	}
	visible, err := s.Store.Select(ctx, s.Rules.Rules().Tenants(caller, auth.Read))
	if err != nil {
		return nil, "", err
	}
	deliveries, cursor, err := s.Store.Deliveries(ctx, id, visible, status, page)
	views := make([]api.Delivery, len(deliveries))
	for i := range deliveries {
		views[i] = deliveries[i].Delivery
	}
	return views, cursor, err
}

// oversees reports whether the caller may see and delete everybody's webhooks, such as those of someone who has left.
func (s *Service) oversees(caller governance.Caller) bool {
	return s.Rules.Rules().Tenants(caller, auth.ManageTenants).All
}

func (s *Service) sees(caller governance.Caller, w *store.Webhook) bool {
	return !s.Rules.Rules().Tenants(caller).IsEmpty() && (w.Owner.Principal == caller.Principal || s.oversees(caller))
}

// find returns a webhook that the caller may see.
func (s *Service) find(ctx context.Context, caller governance.Caller, id governance.WebhookID) (*store.Webhook, error) {
	w, err := s.Store.Webhook(ctx, id)
	if err != nil {
		return nil, err
	}
	if w == nil || !s.sees(caller, w) {
		return nil, errNoWebhook
	}
	return w, nil
}

// own renews a webhook of the caller's own, and returns it and its endpoint.
func (s *Service) own(ctx context.Context, caller governance.Caller, id governance.WebhookID) (*store.Webhook, *endpoint, error) {
	w, err := s.find(ctx, caller, id)
	switch {
	case err != nil:
		return nil, nil, err
	case w.Owner.Principal != caller.Principal:
		return nil, nil, errNotOwner
	}
	switch err := s.Store.RenewWebhook(ctx, w, caller); {
	case err != nil:
		return nil, nil, err
	case s.Rules.Rules().Tenants(caller, auth.Read).IsEmpty():
		return nil, nil, errNoRead
	case s.sealer == nil:
		return nil, nil, errOff
	}
	endpoint, err := s.endpoint(w, time.Now())
	return w, endpoint, err
}

// outcome is what a change answers with. Its secret, if it made one, is sealed.
type outcome struct {
	webhook *store.Webhook
	secret  []byte
}

// commit makes a change, with its event, and remembers its outcome under the key.
func (s *Service) commit(ctx context.Context, caller governance.Caller, key store.Key, typ governance.EventType, made outcome, change func(store.WebhookLedger)) (outcome, error) {
	return made, s.Store.UpdateWebhook(ctx, made.webhook.ID, func(l store.WebhookLedger) error {
		change(l)
		l.Record(eventOf(made.webhook, typ, caller))
		l.Remember(key, made.webhook.ID.String(), base64.StdEncoding.EncodeToString(made.secret))
		return nil
	})
}

// once makes a change unless its key has been used, in which case it gives that change's answer again.
func (s *Service) once(ctx context.Context, caller governance.Caller, key store.Key, change func() (outcome, error)) (api.Webhook, error) {
	made, err := s.recall(ctx, caller, key)
	if made.webhook == nil && err == nil {
		if made, err = change(); errors.Is(err, store.ErrKeyUsed) {
			made, err = s.recall(ctx, caller, key)
		}
	}
	if err != nil {
		return api.Webhook{}, err
	}
	answer := s.view(made.webhook)
	if len(made.secret) == 0 {
		return answer, nil
	}
	secret, err := s.sealer.open(made.webhook.ID, made.secret)
	answer.Secret = string(secret)
	return answer, err
}

func (s *Service) recall(ctx context.Context, caller governance.Caller, key store.Key) (made outcome, err error) {
	results, found, err := s.Store.Recall(ctx, key)
	if !found {
		return made, err
	}
	var id governance.WebhookID
	id.Parse(results[0])
	if made.webhook, err = s.find(ctx, caller, id); err == nil {
		made.secret, err = base64.StdEncoding.DecodeString(results[1])
	}
	return made, err
}

func eventOf(w *store.Webhook, typ governance.EventType, actor governance.Caller) governance.Event {
	target, _ := url.Parse(w.ShownURL) // the guard has parsed it
	return governance.Event{Type: typ, Subject: w.ID.String(), Data: api.EventData{Actor: actor.Actor(), Summary: "Webhook to " + target.Host}}
}

func (s *Service) view(w *store.Webhook) api.Webhook {
	return api.Webhook{
		ID: w.ID.String(), URL: w.ShownURL, Types: w.Types, TenantIds: w.TenantIDs, CreatedBy: w.Owner.Actor(), CreatedAt: w.CreatedAt,
		Failing: w.Failures >= downAfter || s.lapsed(w, time.Now()), RenewBy: s.renewBy(w), LastEventID: strconv.FormatInt(w.LastEvent, 10),
	}
}
