// Package robust sends the service calls that are generated from its OpenAPI
// document. For a longer run, give the test -seed and -rounds.
package robust

import (
	"cmp"
	"encoding/json"
	"flag"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"testing"
	"unicode"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	openapi "github.com/tenantry/tenantry/api"
	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/testing/pgtest"
	"github.com/tenantry/tenantry/internal/testing/rig"
)

var (
	seed   = flag.Uint64("seed", 1, "the seed of the generated calls")
	rounds = flag.Int("rounds", 8, "how often each operation is called")
)

func TestMain(m *testing.M) { pgtest.Main(m) }

// extraCalls are those of a round for the operations with most to get wrong.
var extraCalls = map[string]int{"submitRequest": 40, "submitBatch": 10, "submitRollout": 6, "putBlueprint": 12, "publishBlueprint": 3}

type run struct {
	generator
	t     *testing.T
	admin *rig.User
	// bodies are good ones, by operation.
	bodies   map[string][]any
	receiver string
	hashes   map[string]string // of plans, by the id of their request or rollout
	answers  map[int]int
}

func TestNoGeneratedCallBreaksTheService(t *testing.T) {
	t.Parallel()
	doc, err := openapi3.NewLoader().LoadFromData(openapi.Document)
	require.NoError(t, err)
	receiver := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	t.Cleanup(receiver.Close)
	box := rig.Start(t, rig.Impatient)
	r := &run{
		generator: generator{rand.New(rand.NewPCG(*seed, 0)), sandboxValues()},
		t:         t, admin: box.Admin, receiver: receiver.URL, bodies: goodBodies(t, doc), hashes: map[string]string{}, answers: map[int]int{},
	}
	tenants := rig.List[api.Tenant](r.admin, "/v1/tenants")

	for range *rounds {
		r.prepare(box)
		for _, path := range sorted(doc.Paths.Map()) {
			item := doc.Paths.Value(path)
			for _, method := range sorted(item.Operations()) {
				op := item.GetOperation(method)
				for range 1 + extraCalls[op.OperationID] {
					r.call(method, path, op, slices.Concat(item.Parameters, op.Parameters))
				}
			}
		}
		r.restore(tenants)
	}

	t.Logf("answers by status: %v", r.answers)
	require.Greater(t, r.answers[http.StatusAccepted], *rounds, "calls get past the checks")
	require.Greater(t, r.answers[http.StatusUnprocessableEntity], *rounds, "calls get past the schemas")
	r.settle()
	for line := range strings.Lines(box.Log()) {
		assert.NotContains(t, line, `"level":"ERROR"`)
	}
}

func (r *run) call(method, path string, op *openapi3.Operation, parameters openapi3.Parameters) {
	query, headers, id := url.Values{}, []string{}, ""
	for _, ref := range parameters {
		p := ref.Value
		if !p.Required && !r.oneIn(3) {
			continue
		}
		value := r.parameter(path, p, op.RequestBody != nil)
		switch {
		case p.In == openapi3.ParameterInPath:
			// A path with an empty segment is no operation of the document.
			path, id = strings.Replace(path, "{"+p.Name+"}", url.PathEscape(cmp.Or(value, " ")), 1), value
		case p.In == openapi3.ParameterInQuery:
			query.Set(p.Name, value)
		case !strings.ContainsFunc(value, unicode.IsControl): // Go sends no others.
			headers = append(headers, p.Name, value)
		}
	}
	if len(query) > 0 {
		path += "?" + query.Encode()
	}
	body := r.body(op, id)
	answer := r.admin.Do(method, path, body, headers...)
	r.answers[answer.Status]++
	if answer.Status >= http.StatusInternalServerError {
		r.t.Errorf("%s %.300s %.300q %.3000s\ngave %d: %.500s", method, path, headers, body, answer.Status, answer.Body)
	}
	r.learn(answer)
}

// parameter is seldom odd beside a body, which would then not be reached.
func (r *run) parameter(path string, p *openapi3.Parameter, hasBody bool) string {
	name, s := p.Name, p.Schema.Value
	switch name {
	case "Prefer":
		return pick(&r.generator, oddPreferences)
	case "id":
		name = strings.Split(path, "/")[2]
	}
	value := r.valid(s, name)
	if name == "Idempotency-Key" {
		value = fmt.Sprint(r.IntN(1000))
	}
	switch {
	case hasBody && !r.oneIn(4), r.oneIn(2):
	case r.oneIn(4):
		value = pick(&r.generator, oddParameters)
	default:
		value = r.odd(s, name, value)
	}
	return fmt.Sprintf("%.5000s", fmt.Sprint(value))
}

func (r *run) body(op *openapi3.Operation, id string) string {
	if op.RequestBody == nil {
		return ""
	}
	content := op.RequestBody.Value.Content
	s := content[sorted(content)[0]].Schema.Value
	body := r.valid(s, "")
	if good := r.bodies[op.OperationID]; len(good) > 0 {
		body = clone(pick(&r.generator, good))
	}
	if object, ok := body.(map[string]any); ok && object["planHash"] != nil {
		object["planHash"] = r.hashes[id]
	}
	for range pick(&r.generator, []int{0, 1, 1, 1, 1, 2, 2, 3}) {
		body = r.mutate(s, body)
	}
	// A webhook never points at anything but the test's own receiver.
	if object, ok := body.(map[string]any); ok && op.OperationID == "createWebhook" {
		object["url"] = r.receiver + "/" + pick(&r.generator, oddTexts)
	}
	text, err := json.Marshal(body)
	require.NoError(r.t, err)
	return string(text)
}

// learn keeps the ids and cursors in an answer for later calls.
func (r *run) learn(answer rig.Answer) {
	var found struct {
		ID, AssignmentID, NextLink string
		Plan                       struct{ Hash string }
	}
	if json.Unmarshal(answer.Body, &found) != nil {
		return
	}
	keep := func(value string, names ...string) {
		for _, name := range names {
			if known := r.known[name]; value != "" && !slices.Contains(known, value) {
				r.known[name] = append(known[max(0, len(known)-8):], value)
			}
		}
	}
	prefix, _, _ := strings.Cut(found.ID, "_")
	keep(found.ID, map[string][]string{
		"req": {"requests", "holdId", "subject"}, "rol": {"rollouts", "rolloutId"}, "whk": {"webhooks"},
	}[prefix]...)
	keep(found.AssignmentID, "assignments", "assignmentId")
	if link, err := url.Parse(found.NextLink); err == nil {
		keep(link.Query().Get("cursor"), "cursor")
	}
	if found.Plan.Hash != "" {
		r.hashes[found.ID] = found.Plan.Hash
	}
}

// restore undoes what would leave later calls with nothing to work on.
func (r *run) restore(tenants []api.Tenant) {
	for _, tenant := range tenants {
		path, input := "/v1/tenants/"+tenant.TenantID.String(), api.TenantInput{}
		text, err := json.Marshal(tenant)
		require.NoError(r.t, err)
		require.NoError(r.t, json.Unmarshal(text, &input))
		assert.Less(r.t, r.admin.Do(http.MethodPut, path, input).Status, http.StatusInternalServerError)
		assert.Equal(r.t, http.StatusOK, r.admin.Do(http.MethodPost, path+"/resume", nil).Status)
	}
	assert.Equal(r.t, http.StatusOK, r.admin.Do(http.MethodPost, "/v1/installation/resume", nil).Status)
}

// settle waits until every request is final or awaits a person.
func (r *run) settle() {
	var left []json.RawMessage
	defer func() {
		for _, request := range left[:min(len(left), 5)] {
			r.t.Logf("unfinished: %.3000s", request)
		}
	}()
	rig.Eventually(r.t, "all that was accepted has ended", func() bool {
		left = nil
		for _, list := range []string{"rollouts?status=Queued", "requests?status=Queued", "requests?status=Running"} {
			left = append(left, rig.List[json.RawMessage](r.admin, "/v1/"+list)...)
		}
		return len(left) == 0
	})
}
