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
}

func (planCommand) Help() string {
	return `Checks the requests against Azure and the rules, and changes nothing.

  tenantry plan baseline.yaml
  tenantry plan requests/ --output json`
}

func (c planCommand) Run(s *session) error {
	entries, err := s.readRequests(c.Files)
	if err != nil {
		return err
	}
	planned, err := s.dryRun(entries)
	if err != nil {
		return err
	}
	var requests []client.Request
	var places []string
	for i, request := range planned {
		if request != nil {
			requests, places = append(requests, *request), append(places, entries[i].place())
		}
	}
	if err := s.show(listOf(requests), func() { s.printPlans(requests, places) }); err != nil || len(requests) == len(entries) {
		return err
	}
	return exitWith(exitUnfinished, "%s could not be planned", count(len(entries)-len(requests), "request"))
}

type applyCommand struct {
	requestFiles
	waiting
}

func (applyCommand) Help() string {
	return `Up to 1,000 requests are accepted together or not at all. More are all planned first, and then go in several batches.

  tenantry apply baseline.yaml
  tenantry convert policy/ --tenant $TENANT --scope $SCOPE | tenantry apply -`
}

func (c applyCommand) Run(s *session) error {
	entries, err := s.readRequests(c.Files)
	if err != nil {
		return err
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
		var requests []client.Request
		if requests, err = s.submit(entries, positions, false); err != nil {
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
