package cli

import (
	"net/http"
	"time"

	"github.com/google/uuid"

	"github.com/tenantry/tenantry/client"
	"github.com/tenantry/tenantry/internal/params/rawjson"
)

type eventsCommand struct {
	Tenant  uuid.UUID `placeholder:"ID" help:"Only this tenant."`
	Subject string    `placeholder:"ID" help:"Only about this request, assignment or rollout."`
	Follow  bool      `short:"f" help:"Print every event and wait for more; as JSON, one event a line."`
	listing
}

func (eventsCommand) Help() string {
	return `Examples:

  tenantry events --subject req_3xo53xia
  tenantry events --tenant $TENANT --follow --output json`
}

func eventRow(e client.Event) []any {
	return []any{e.Time, e.Type, e.Subject, e.Data.Actor, e.Data.Summary}
}

func (c eventsCommand) Run(s *session) error {
	if c.Follow {
		c.Limit = 0
	}
	first := func() (*http.Response, error) {
		return s.api.ListEvents(s.ctx, &client.ListEventsParams{TenantID: optional(c.Tenant), Subject: optional(c.Subject), Limit: c.page()})
	}
	if !c.Follow {
		return list(s, c.listing, first, "TIME\tTYPE\tSUBJECT\tBY\tSUMMARY", eventRow)
	}
	for page, err := range client.Pages[client.Event](s.ctx, s.api, first) {
		if err != nil {
			return err
		}
		for _, event := range page.Value {
			if s.Output == outputJSON {
				s.say("%s", rawjson.Encode(event))
			} else {
				s.say("%s  %-32s  %s  %s  %s", eventRow(event)...)
			}
		}
		if len(page.Value) == 0 {
			s.pause(time.Second)
		}
	}
	return nil
}

// pause ends early if the command is stopped, which the next call then reports.
func (s *session) pause(duration time.Duration) {
	select {
	case <-time.After(duration):
	case <-s.ctx.Done():
	}
}
