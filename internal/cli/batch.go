package cli

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/tenantry/tenantry/client"
	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/governance"
	"github.com/tenantry/tenantry/internal/params/rawjson"
)

// The service's limits for one batch, less room for the punctuation.
const (
	maxBatch      = 1000
	maxBatchBytes = 31 << 20
)

// batch is a set of positions in a list of entries.
type batch struct {
	members map[int]bool
	size    int
}

// add adds all the positions or, if they do not fit, none.
func (b *batch) add(entries []*entry, positions []int) bool {
	length, size := len(b.members), b.size
	for _, i := range positions {
		if !b.members[i] {
			length, size = length+1, size+len(entries[i].json)
		}
	}
	if length > maxBatch || size > maxBatchBytes {
		return false
	}
	for _, i := range positions {
		b.members[i] = true
	}
	b.size = size
	return true
}

// split returns batches of positions in which each entry comes with those that
// with names. An entry that fits no batch together with them is in none.
func split(entries []*entry, with func(i int) []int) (batches [][]int) {
	current := &batch{members: map[int]bool{}}
	flush := func() {
		if len(current.members) > 0 {
			batches = append(batches, slices.Sorted(maps.Keys(current.members)))
		}
	}
	for i := range entries {
		positions := append(slices.Clone(with(i)), i)
		if current.add(entries, positions) {
			continue
		}
		if next := (&batch{members: map[int]bool{}}); next.add(entries, positions) {
			flush()
			current = next
		}
	}
	flush()
	return batches
}

func alone(int) []int { return nil }

// prerequisites returns, for each entry, all the earlier ones that make what it refers to.
func prerequisites(entries []*entry) [][]int {
	normal := func(id string) string { return strings.ToLower(strings.Trim(id, "/ ")) }
	makers := map[string]int{}
	needs := make([][]int, len(entries))
	for i, e := range entries {
		var input api.RequestInput
		_ = json.Unmarshal(e.json, &input) // The service tells what is malformed.
		for _, kind := range governance.KindsIn(&input) {
			kind.EditIDs(&input, func(id string) string {
				if maker, ok := makers[normal(id)]; ok {
					needs[i] = append(append(needs[i], needs[maker]...), maker)
				}
				return id
			})
			scope, name := kind.Text(&input, "scope"), kind.Text(&input, "name")
			makers[normal(fmt.Sprintf("%s/providers/%s/%s", normal(scope), kind.Resource.Type, name))] = i
		}
		slices.Sort(needs[i])
		needs[i] = slices.Compact(needs[i])
	}
	return needs
}

// submit sends the entries at these positions as one batch, each held to its plan if it has one.
func (s *session) submit(entries []*entry, positions []int) ([]client.Request, error) {
	return s.sendBatch(entries, positions, false, (*entry).body)
}

func withoutHash(e *entry) json.RawMessage { return e.json }

func (s *session) sendBatch(entries []*entry, positions []int, dryRun bool, body func(*entry) json.RawMessage) ([]client.Request, error) {
	answer, err := send[client.RequestList](func() (*http.Response, error) {
		requests := make([]json.RawMessage, len(positions))
		for i, position := range positions {
			requests[i] = body(entries[position])
		}
		encoded := bytes.NewReader(rawjson.Encode(map[string]any{"requests": requests}))
		return s.api.SubmitBatchWithBody(s.ctx, &client.SubmitBatchParams{DryRun: optional(dryRun)}, "application/json", encoded)
	}, func(pointer string) (*entry, string) {
		rest, inBatch := strings.CutPrefix(pointer, "/requests/")
		index, _, _ := strings.Cut(rest, "/")
		if i, err := strconv.Atoi(index); inBatch && err == nil && i >= 0 && i < len(positions) {
			return entries[positions[i]], rest[len(index):]
		}
		return nil, ""
	})
	if err != nil {
		return nil, err
	}
	if len(answer.Value) != len(positions) {
		return nil, exitWith(exitUnavailable, "the service answered for %d of %d requests", len(answer.Value), len(positions))
	}
	return answer.Value, nil
}

// dryRun plans the entries, and returns nil in place of any that cannot be. A dry
// run stores nothing, so each batch repeats the earlier requests that its own need.
func (s *session) dryRun(entries []*entry) ([]*client.Request, error) {
	needs := prerequisites(entries)
	planned := make([]*client.Request, len(entries))
	var refusals []error
	sent := map[*entry]bool{}
	for _, positions := range split(entries, func(i int) []int { return needs[i] }) {
		requests, err := s.sendBatch(entries, positions, true, func(e *entry) json.RawMessage {
			// An entry's hash is that of the first batch that has it. In another, its plan may differ.
			if sent[e] {
				return withoutHash(e)
			}
			return e.body()
		})
		for _, position := range positions {
			sent[entries[position]] = true
		}
		if err != nil && exitCode(err) != exitRefused {
			return nil, err
		}
		refusals = append(refusals, err)
		for i := range requests {
			if planned[positions[i]] == nil {
				planned[positions[i]] = &requests[i]
			}
		}
	}
	if err := errors.Join(refusals...); err != nil {
		return nil, err
	}
	return planned, nil
}

// allowLess holds a request that earlier batches have left nothing to do to its new, empty plan.
// Every other keeps the hash that was reviewed, and is refused if its plan has changed.
func (s *session) allowLess(entries []*entry, positions []int) error {
	if entries[positions[0]].planHash == "" {
		return nil
	}
	requests, err := s.sendBatch(entries, positions, true, withoutHash)
	for i, request := range requests {
		// A removal that deletes nothing may still end holds that were not there at the review.
		if request.Removal == nil && !slices.ContainsFunc(stepsOf(request), step.changes) {
			entries[positions[i]].planHash = request.Plan.Hash
		}
	}
	return err
}
