package cli

import (
	"errors"

	"github.com/tenantry/tenantry/client"
)

type requestFiles struct {
	Files []string `arg:"" name:"file" predictor:"file" help:"Request files in JSON or YAML, folders of them, or - for standard input."`
}

type planCommand struct {
	requestFiles
	planning
}

func (planCommand) Help() string {
	return `Compares the requests with Azure, checks them against the rules, and changes nothing.

  tenantry plan baseline.yaml
  tenantry plan requests/ --out plan.json --output markdown > comment.md
  tenantry plan requests/ --summary --detailed-exitcode`
}

func (c planCommand) Run(s *session) error {
	return c.run(s, c.Files, func() (*planned, error) {
		entries, err := s.readRequests(c.Files)
		if err != nil {
			return nil, err
		}
		return s.planRequests(entries)
	})
}

// planRequests plans the entries, and holds each to its plan from then on.
func (s *session) planRequests(entries []*entry) (*planned, error) {
	answers, err := s.dryRun(entries)
	if err != nil {
		return nil, err
	}
	p := &plan{}
	var requests []client.Request
	for i, request := range answers {
		if e := entries[i]; request == nil {
			p.faults.addTexts(requestSubject(i, e.place()), "not planned, since it needs more earlier requests than fit in one batch")
		} else {
			p.addRequest(*request, e.place())
			requests, e.planHash = append(requests, *request), request.Plan.Hash
		}
	}
	if missing := len(entries) - len(requests); missing > 0 {
		err = exitWith(exitUnfinished, "%s could not be planned", count(missing, "request"))
	}
	return &planned{p, listOf(requests), planFileOf(entries)}, err
}

type applyCommand struct {
	requestFiles
	asking
	waiting
}

func (applyCommand) Help() string {
	return `Takes request files, or one plan saved by tenantry plan --out. Up to 1,000 requests are accepted together or not at all. More are all planned first, and then go in several batches.

  tenantry apply baseline.yaml --ask
  tenantry apply plan.json
  tenantry convert policy/ --tenant $TENANT --scope $SCOPE | tenantry apply -`
}

func (c applyCommand) Run(s *session) error {
	entries, err := s.readRequests(c.Files)
	if err != nil {
		return err
	}
	if c.Ask {
		if err := s.review(s.planRequests(entries)); err != nil {
			return err
		}
	}
	batches := split(entries, alone)
	if len(batches) > 1 {
		s.aside().say("Planning %s before any is submitted.", count(len(entries), "request"))
		if _, err := s.dryRun(entries); err != nil {
			return err
		}
	}
	var all []client.Request
	for i, positions := range batches {
		if i > 0 {
			if err = s.allowLess(entries, positions); err != nil {
				break
			}
		}
		var requests []client.Request
		if requests, err = s.submit(entries, positions); err != nil {
			break
		}
		s.aside().say("Submitted %s.", count(len(requests), "request"))
		// A later batch may need what this one makes.
		err = s.follow(requests, waiting{NoWait: c.NoWait && i == len(batches)-1})
		if all = append(all, requests...); err != nil {
			break
		}
	}
	if err != nil && len(all) == 0 {
		return err
	}
	if err != nil && len(all) < len(entries) {
		s.warn("The requests from %s on were not submitted.", entries[len(all)].place())
	}
	return errors.Join(err, s.conclude(all, c.waiting))
}
