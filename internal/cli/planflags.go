package cli

import "errors"

// planning is the flags of a command that shows a plan.
type planning struct {
	Out              string `predictor:"file" placeholder:"FILE" help:"Save the plan. Applying that file does no more than the plan showed."`
	Summary          bool   `help:"Show the counts and the most important changes, without values."`
	DetailedExitcode bool   `help:"Exit with 6 if anything would change."`
}

func (planning) printsMarkdown() {}

// planned is a plan in its three forms.
type planned struct {
	plan *plan
	json any
	file *planFile
}

// run shows the plan of some files, and saves it. With an error, makePlan may still give a plan, which is only shown.
func (f planning) run(s *session, inputs []string, makePlan func() (*planned, error)) error {
	if f.Summary && s.Output == outputJSON {
		return errors.New("--summary goes with --output table or markdown")
	}
	if f.Out != "" {
		if err := clearPlanFile(f.Out, inputs); err != nil {
			return err
		}
	}
	p, err := makePlan()
	if p == nil {
		// A pull request should say why it has no plan.
		if s.Output == outputMarkdown {
			return errors.Join(err, s.printMarkdown(&plan{faults: findingsOf(err)}, f.Summary))
		}
		return err
	}
	if err := errors.Join(err, f.show(s, p)); err != nil {
		return err
	}
	if f.Out != "" {
		if err := p.file.write(f.Out); err != nil {
			return err
		}
		s.warn("Saved the plan to %s.", f.Out)
	}
	if f.DetailedExitcode && p.plan.tally().changesAnything() {
		return errChanges
	}
	return nil
}

func (f planning) show(s *session, p *planned) error {
	switch {
	case s.Output == outputMarkdown:
		return s.printMarkdown(p.plan, f.Summary)
	case f.Summary:
		s.printSummary(p.plan)
		return nil
	default:
		return s.show(p.json, func() { s.printPlan(p.plan) })
	}
}

// asking is the flag of a command that applies.
type asking struct {
	Ask bool `help:"Show the plan, ask, and then do no more than it showed."`
}

// review shows a plan, and returns nil if it has no error and the person at the terminal agrees.
func (s *session) review(p *planned, err error) error {
	if p != nil {
		s.aside().printPlan(p.plan)
	}
	if err != nil {
		return err
	}
	if !isTerminal(s.Stdin) {
		return errors.New("nothing was done, since --ask needs a terminal; in a script, apply a plan saved with --out")
	}
	return s.confirm(consent{}, "Apply this plan?")
}
