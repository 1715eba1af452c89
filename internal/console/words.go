package console

import (
	"bytes"
	"cmp"
	"encoding/json"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/google/uuid"
	"github.com/sosodev/duration"

	"github.com/tenantry/tenantry/internal/api"
)

var wordStart = regexp.MustCompile(`([a-z])([A-Z])`)

// spaced turns one of the API's names, such as AwaitingApproval, into words.
func spaced[S ~string](name S) string {
	if name == "" {
		return ""
	}
	text := strings.ToLower(wordStart.ReplaceAllString(string(name), "$1 $2"))
	return strings.ToUpper(text[:1]) + text[1:]
}

// tone is the class that colours a status, or the last word of an event's type.
func tone[S ~string](status S) string {
	switch strings.ToLower(string(status)) {
	case "succeeded", "approved", "healthy", "enabled":
		return "good"
	case "failed", "refused", "unreachable", "halted":
		return "bad"
	case "awaitingapproval", "awaitingcustomer", "paused", "drifted", "warnings":
		return "warn"
	case "queued", "running":
		return "busy"
	default:
		return "idle"
	}
}

func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return strconv.Itoa(n) + " " + noun
}

// span puts an ISO 8601 duration in words.
func span(iso string) string {
	d, err := duration.Parse(iso)
	if err != nil {
		return iso
	}
	var parts []string
	left := int(d.ToTimeDuration().Seconds())
	for _, unit := range []struct {
		name    string
		seconds int
	}{{"day", 86400}, {"hour", 3600}, {"minute", 60}, {"second", 1}} {
		if left >= unit.seconds {
			parts, left = append(parts, count(left/unit.seconds, unit.name)), left%unit.seconds
		}
	}
	return cmp.Or(strings.Join(parts, " "), iso)
}

func who(actor api.Actor) string {
	if actor.System != "" {
		return "Tenantry (" + actor.System + ")"
	}
	return cmp.Or(actor.Name, actor.ObjectID.String())
}

func (v *visit) approvers(all []api.Approver) string {
	names := make([]string, len(all))
	for i, a := range all {
		switch {
		case a.ObjectID != uuid.Nil:
			names[i] = v.name(a.ObjectID)
		case a.GroupID != uuid.Nil:
			names[i] = "Members of the group " + a.GroupID.String()
		case a.AppRole != "":
			names[i] = "Anyone with the app role " + a.AppRole
		default:
			names[i] = "Anyone in " + v.name(a.TenantID)
		}
	}
	return strings.Join(names, ", ")
}

// headline says what a request asks for, by the step for that very thing.
func (v *visit) headline(r *api.Request) string {
	v.learn(r.RequestedBy)
	at := slices.IndexFunc(r.Plan.Steps, func(s api.Step) bool { return s.AssignmentID != "" && s.AssignmentID == r.AssignmentID })
	switch {
	case r.BlueprintAssignment != nil:
		return "Blueprint " + r.BlueprintAssignment.Blueprint + " " + r.BlueprintAssignment.Version
	case len(r.Plan.Steps) == 0:
		return spaced(r.Kind)
	case r.Removal != nil:
		return "Remove " + v.words(r.Plan.Steps[max(at, 0)].Summary)
	default:
		return v.words(r.Plan.Steps[max(at, 0)].Summary)
	}
}

func rolloutTitle(r *api.Rollout) string {
	if r.RollbackOf != "" {
		return "Rollback of " + count(r.Counts.Total, "subscription")
	}
	return cmp.Or(r.Reason, "Rollout to "+count(r.Counts.Total, "subscription"))
}

// happening is the last word of an event's type.
func happening(e api.Event) string { return e.Type[strings.LastIndex(e.Type, ".")+1:] }

func eventTitle(e api.Event) string {
	switch word := happening(e); word {
	case "accepted":
		return "Requested by " + who(e.Data.Actor)
	case "written":
		return "Written to Azure"
	case "refused":
		return "An action by " + who(e.Data.Actor) + " was refused"
	case "approved":
		return "Approved by " + who(e.Data.Actor)
	default:
		return spaced(word)
	}
}

// pretty shows a value of the API's as JSON.
func pretty[T any](value T) string {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false) // The template escapes it.
	encoder.SetIndent("", "  ")
	_ = encoder.Encode(value) // The API encodes the same values.
	return strings.TrimSpace(text.String())
}
