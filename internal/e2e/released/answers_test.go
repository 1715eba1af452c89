package released_test

import (
	"encoding/json"
	"regexp"
	"testing"

	"github.com/tenantry/tenantry/internal/testing/rig"
)

// answer is what the release gave the administrator: a whole body, or the next entry of a list.
type answer struct {
	Path        string
	Body, Entry json.RawMessage
}

func TestEveryAnswerOfTheReleaseIsStillGiven(t *testing.T) {
	t.Parallel()
	released := stoppedAgo(t, 0)
	admin := released.upgrade(released.load()).Admin

	lost := losses{}
	lists := map[string][]any{}
	for _, a := range lines[answer](released, "answers.jsonl") {
		if a.Body != nil {
			lost.compare(route(a.Path), decode(t, a.Body), decode(t, rig.Get[json.RawMessage](admin, a.Path)))
			continue
		}
		lists[a.Path] = append(lists[a.Path], decode(t, a.Entry))
		if a.Path == "/v1/requests" || a.Path == "/v1/assignments" {
			alone := rig.Get[json.RawMessage](admin, a.Path+"/"+rig.Field[string](t, a.Entry, "id"))
			lost.compare(route(a.Path)+"/*", decode(t, a.Entry), decode(t, alone))
		}
	}
	for path, entries := range lists {
		var today []any
		for _, entry := range rig.List[json.RawMessage](admin, path) {
			today = append(today, decode(t, entry))
		}
		lost.compare(route(path), entries, today)
	}
	lost.excuseMigrated()
	lost.report(t)
}

var (
	idInPath = regexp.MustCompile(`[a-z]{3}_[a-z2-7]{52}|[0-9a-f-]{36}`)
	filter   = regexp.MustCompile(`\?.*`)
)

// route gives one name to all paths that differ only in their ids and filters.
func route(path string) string {
	return "GET " + idInPath.ReplaceAllString(filter.ReplaceAllString(path, ""), "*")
}
