package cli

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/google/uuid"

	"github.com/tenantry/tenantry/internal/armid"
	"github.com/tenantry/tenantry/internal/convert"
)

type convertCommand struct {
	Files            []string    `arg:"" name:"file" predictor:"file" help:"Azure's files, folders of them, or - for standard input."`
	Tenant           uuid.UUID   `required:"" placeholder:"ID" help:"The tenant that the requests are for."`
	Scope            armid.Scope `required:"" placeholder:"SCOPE" help:"Where assignments go. Definitions go to its subscription or management group."`
	Set              []string    `sep:"none" placeholder:"TEXT=VALUE" help:"Replace this text wherever it stands in a value."`
	Name             string      `help:"The name for a file that has none."`
	Blueprint        string      `placeholder:"NAME" help:"For a blueprint assignment, the blueprint's name in Tenantry."`
	BlueprintVersion string      `placeholder:"VERSION" help:"For a blueprint assignment, the published version."`
}

func (convertCommand) offline() {}

func (convertCommand) Help() string {
	return `Reads policy definitions, initiatives and assignments, Lighthouse delegations and blueprint assignments: in ARM's form, as the Azure CLI prints them, as deployment parameter files or in templates. It calls nothing.

  az policy assignment list | tenantry convert - --tenant $TENANT --scope $SCOPE
  tenantry convert definitions/ assignments/ --tenant $TENANT --scope $SCOPE \
    --set '${default_location}=westeurope' > baseline.json`
}

// requestFile is the form in which the client writes requests.
type requestFile struct {
	Requests []json.RawMessage `json:"requests"`
}

func (c convertCommand) Run(s *session) error {
	options := convert.Options{
		Tenant: c.Tenant, Scope: c.Scope, Set: map[string]string{}, Name: c.Name, Blueprint: c.Blueprint, BlueprintVersion: c.BlueprintVersion,
	}
	for _, pair := range c.Set {
		text, value, ok := strings.Cut(pair, "=")
		if !ok || text == "" {
			return fmt.Errorf("--set %s: write TEXT=VALUE, in single quotes if the text has a $", pair)
		}
		if earlier, twice := options.Set[text]; twice && earlier != value {
			return fmt.Errorf("--set gives %s two values; keep one", text)
		}
		options.Set[text] = value
	}
	documents, err := s.readDocuments(c.Files)
	if err != nil {
		return err
	}
	result, err := convert.Convert(documents, options)
	if err != nil {
		return err
	}
	for _, note := range result.Notes {
		s.warn("note: %s", note)
	}
	return writeJSON(s.Stdout, requestFile{result.Requests})
}
