package main

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/google/uuid"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/app"
	"github.com/tenantry/tenantry/internal/auth"
	"github.com/tenantry/tenantry/internal/config"
	"github.com/tenantry/tenantry/internal/governance"
	"github.com/tenantry/tenantry/internal/handlers/edge"
	"github.com/tenantry/tenantry/internal/textfile"
)

type rulesCommands struct {
	Check   rulesCheckCommand   `cmd:"" help:"Check a rules file."`
	Schema  rulesSchemaCommand  `cmd:"" help:"Print the JSON Schema of the rules file, for editors."`
	Explain rulesExplainCommand `cmd:"" help:"Say why a caller is allowed or refused a request. Nothing is submitted."`
}

type rulesCheckCommand struct {
	File string `arg:"" help:"The rules file."`
}

func (c *rulesCheckCommand) Run(s *session) error {
	source, err := auth.OpenRules(c.File)
	if err != nil {
		return err
	}
	_, err = fmt.Fprintf(s.out, "%s is valid. Rules: %d. SHA-256: %s\n", c.File, source.Rules().Len(), source.Rules().Digest())
	return err
}

type rulesSchemaCommand struct{}

func (rulesSchemaCommand) Run(s *session) error {
	_, err := s.out.Write(auth.RulesSchema)
	return err
}

type rulesExplainCommand struct {
	configFlag
	Caller  principal   `required:"" placeholder:"TENANT/OBJECT" help:"The id of the tenant in which the caller signs in, and their object id."`
	Role    []string    `placeholder:"NAME" help:"An app role in the caller's token. Repeat it for more."`
	Group   []uuid.UUID `placeholder:"ID" help:"A group in the caller's token. Repeat it for more."`
	Request string      `arg:"" help:"A file with one request, in JSON or YAML."`
}

func (c *rulesExplainCommand) Run(s *session) error {
	cfg, err := config.Load(c.Config)
	if err != nil {
		return err
	}
	file, err := os.Open(c.Request)
	if err != nil {
		return err
	}
	defer file.Close()
	document, err := textfile.ReadOne(c.Request, file)
	if err != nil {
		return err
	}
	var input api.RequestInput
	if err := edge.DecodeBody("RequestInput", document.JSON, &input); err != nil {
		return located(err, document)
	}
	caller := config.Caller{TenantID: c.Caller.TenantID, ObjectID: c.Caller.ObjectID, Roles: c.Role, Groups: c.Group}
	explanation, err := app.Explain(s.ctx, cfg, caller.Caller(), input)
	if err != nil {
		return located(err, document)
	}
	_, err = fmt.Fprintln(s.out, strings.TrimSpace(explanation))
	return err
}

// located gives each fault of a refused request its place in the file.
func located(err error, request *textfile.Document) error {
	problem := governance.AsProblem(err)
	if problem == nil || problem.Class == governance.Unavailable {
		return err
	}
	var faults []error
	for _, fault := range problem.Faults {
		faults = append(faults, request.Errorf(fault.Pointer, "%s", fault.Detail))
	}
	return errors.Join(faults...)
}

// principal is written TENANT/OBJECT.
type principal governance.Principal

func (p *principal) UnmarshalText(text []byte) error {
	tenant, object, _ := strings.Cut(string(text), "/")
	if p.TenantID.UnmarshalText([]byte(tenant)) != nil || p.ObjectID.UnmarshalText([]byte(object)) != nil {
		return errors.New("give a tenant's id and an object id, with / between them")
	}
	return nil
}
