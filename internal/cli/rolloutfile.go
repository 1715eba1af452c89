package cli

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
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
	File string `arg:"" predictor:"file" help:"A rollout in JSON or YAML, a saved plan, or - for standard input."`
}

func (f rolloutFile) read(s *session) (*entry, error) {
	if isFolder(f.File) {
		return nil, fmt.Errorf("%s: this is a folder; name the rollout's file", f.File)
	}
	saved, documents, err := s.readPlanOrDocuments([]string{f.File})
	switch {
	case err != nil:
		return nil, err
	case saved != nil && saved.Rollout == nil:
		return nil, fmt.Errorf("%s: this is a plan of requests; give it to tenantry apply", displayName(f.File))
	case saved != nil:
		return saved.Rollout.entry(), nil
	case len(documents) > 1:
		return nil, documents[1].Errorf("", "a second document starts here, and a file holds one rollout")
	}
	if members, _ := rawjson.Members(documents[0].JSON); members[planMarker] != nil {
		return nil, misplacedPlan(documents[0])
	}
	return &entry{document: documents[0], json: documents[0].JSON}, nil
}

func (s *session) sendRollout(e *entry, dryRun bool) (*client.Rollout, error) {
	return send[client.Rollout](func() (*http.Response, error) {
		return s.api.SubmitRolloutWithBody(s.ctx, &client.SubmitRolloutParams{DryRun: optional(dryRun)}, "application/json", bytes.NewReader(e.body()))
	}, func(pointer string) (*entry, string) { return e, pointer })
}

// dryRunRollout plans again for as long as a target's failure settles the type of a scalar.
func (s *session) dryRunRollout(e *entry) (*client.Rollout, error) {
	for values := rolloutValuesOf(e); ; {
		rollout, err := s.sendRollout(e, true)
		if err != nil || !values.retype(e, orZero(rollout.Preview)) {
			return rollout, err
		}
	}
}

// planRollout plans a rollout, and holds it to that plan from then on.
func (s *session) planRollout(e *entry) (*planned, error) {
	r, err := s.dryRunRollout(e)
	if err != nil {
		return nil, err
	}
	p := planOfRollout(r, orZero(r.Plans))
	for i, target := range orZero(r.Preview) {
		who := subject{key: strconv.Itoa(i), noun: "target", count: 1, names: []string{cmp.Or(orZero(target.TenantName), cell(target.TenantID))}}
		for _, fault := range orZero(target.Errors) {
			found := e.locate(fault)
			found.who = who
			p.faults = append(p.faults, *found)
		}
	}
	if r.Status == client.RolloutStatusFailed {
		err = exitWith(exitRefused, "the rollout would be refused, since %d of its %s cannot take the change", r.Counts.Failed, count(r.Counts.Total, "target"))
	}
	e.planHash = r.Plan.Hash
	return &planned{p, r, &planFile{Rollout: new(e.saved())}}, err
}

func (s *session) submitRollout(e *entry) (*client.Rollout, error) {
	// A target that fails on an override need not refuse the rollout, so a dry run settles their types.
	if e.planHash == "" && rolloutValuesOf(e).doubtfulOverride {
		if _, err := s.dryRunRollout(e); err != nil {
			return nil, err
		}
	}
	return s.sendRollout(e, false)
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
