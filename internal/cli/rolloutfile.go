package cli

import (
	"bytes"
	"encoding/json"
	"net/http"
	"regexp"
	"strconv"
	"strings"

	"github.com/tenantry/tenantry/client"
	"github.com/tenantry/tenantry/internal/governance"
	"github.com/tenantry/tenantry/internal/params"
	"github.com/tenantry/tenantry/internal/params/rawjson"
)

type rolloutFile struct {
	File string `arg:"" predictor:"file" help:"A rollout in JSON or YAML, or - for standard input."`
}

func (f rolloutFile) submit(s *session, dryRun bool) (*client.Rollout, error) {
	documents, err := s.readFile(f.File)
	if err != nil {
		return nil, err
	}
	if len(documents) > 1 {
		return nil, documents[1].Errorf("", "a second document starts here, and a file holds one rollout")
	}
	e := &entry{document: documents[0], json: documents[0].JSON}
	post := func(dryRun bool) (*client.Rollout, error) {
		return send[client.Rollout](func() (*http.Response, error) {
			return s.api.SubmitRolloutWithBody(s.ctx, &client.SubmitRolloutParams{DryRun: optional(dryRun)}, "application/json", bytes.NewReader(e.json))
		}, func(pointer string) (*entry, string) { return e, pointer })
	}
	// A refusal never points into overrides, so their types are settled by a dry run.
	for values := rolloutValuesOf(e); dryRun || values.doubtfulOverride; {
		planned, err := post(true)
		if err != nil {
			return nil, err
		}
		if values.retype(e, orZero(planned.Preview)) {
			continue
		}
		if dryRun {
			return planned, nil
		}
		break
	}
	return post(false)
}

// rolloutValues has the pointers of a rollout's parameter values, by tenant and
// name in lower case. The tenant is empty for the values in requests.
type rolloutValues struct {
	pointers         map[[2]string][]string
	doubtfulOverride bool
}

func rolloutValuesOf(e *entry) rolloutValues {
	var file struct {
		Requests  []map[string]json.RawMessage
		Overrides map[string]map[string]json.RawMessage
	}
	_ = json.Unmarshal(e.json, &file) // The service tells what is malformed.
	values := rolloutValues{pointers: map[[2]string][]string{}}
	add := func(tenant, name, pointer string) {
		key := [2]string{strings.ToLower(tenant), strings.ToLower(name)}
		values.pointers[key] = append(values.pointers[key], pointer)
	}
	for i, request := range file.Requests {
		for _, kind := range governance.KindNames(func(kind *governance.Kind) bool { return kind.Overridable }) {
			fields, _ := rawjson.Members(request[string(kind)])
			given, _ := rawjson.Members(fields["parameters"])
			for name := range given {
				add("", name, rawjson.Pointer("requests", strconv.Itoa(i), string(kind), "parameters", name))
			}
		}
	}
	for tenant, given := range file.Overrides {
		for name := range given {
			pointer := rawjson.Pointer("overrides", tenant, name)
			add(tenant, name, pointer)
			if _, other := e.otherReading(pointer); other != nil {
				values.doubtfulOverride = true
			}
		}
	}
	return values
}

var mistypedParameter = regexp.MustCompile(`parameter (\S+) is of type`)

// retype goes by the parameter's name, since a target's failure has no pointer.
func (v rolloutValues) retype(e *entry, targets []client.RolloutTarget) (changed bool) {
	for _, target := range targets {
		failure := orZero(target.Error)
		for _, named := range mistypedParameter.FindAllStringSubmatch(failure.Message, -1) {
			name := strings.ToLower(named[1])
			pointers, overridden := v.pointers[[2]string{target.TenantID.String(), name}]
			if !overridden {
				pointers = v.pointers[[2]string{"", name}]
			}
			for _, pointer := range pointers {
				changed = e.retype(client.Fault{Pointer: pointer, Code: params.CodeWrongType, Detail: failure.Message}) || changed
			}
		}
	}
	return changed
}
