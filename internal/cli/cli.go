// Package cli is the command-line client. Its commands are the fields of grammar.
package cli

import (
	"context"
	"io"
	"runtime/debug"
	"time"

	"github.com/alecthomas/kong"
	"github.com/willabides/kongplete"

	"github.com/tenantry/tenantry/client"
)

// Process is what the client has of the process that runs it.
type Process struct {
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	Getenv         func(string) string
}

type outputFormat string

const (
	outputJSON     outputFormat = "json"
	outputMarkdown outputFormat = "markdown"
)

type settings struct {
	URL     string        `help:"The service's address; by default TENANTRY_URL." placeholder:"URL"`
	Output  outputFormat  `short:"o" enum:"table,json,markdown" default:"table" help:"Print a table or json; for a plan, also markdown."`
	Verbose bool          `short:"v" help:"Show every value of a plan, and every error and name."`
	Timeout time.Duration `help:"Give up after this long, such as 10m. What was accepted goes on." placeholder:"TIME"`
}

type grammar struct {
	Settings settings `embed:""`

	Plan    planCommand    `cmd:"" help:"Show what request files would change."`
	Apply   applyCommand   `cmd:"" help:"Submit request files or a saved plan, and follow them."`
	Convert convertCommand `cmd:"" help:"Turn Azure's own files into requests."`

	Requests    requestsCommand    `cmd:"" aliases:"request" help:"List, show and decide on requests."`
	Assignments assignmentsCommand `cmd:"" aliases:"assignment" help:"List, show and remove what Tenantry looks after."`
	Tenants     tenantsCommand     `cmd:"" aliases:"tenant" help:"Register and look after tenants."`
	Blueprint   blueprintCommand   `cmd:"" aliases:"blueprints" help:"Import, export and compare blueprints."`
	Rollout     rolloutCommand     `cmd:"" aliases:"rollouts" help:"Run requests over many subscriptions, in waves."`
	Export      exportCommand      `cmd:"" help:"Write requests that adopt what a tenant has and Tenantry does not look after."`
	Events      eventsCommand      `cmd:"" help:"Print the event log, oldest first."`

	Whoami     whoamiCommand     `cmd:"" help:"Show who you are signed in as, and your rights."`
	Completion completionCommand `cmd:"" help:"Print the script that completes commands in a shell."`
	Version    versionCommand    `cmd:"" help:"Print the client's version."`
}

const description = `Govern Azure across many tenants.

  export TENANTRY_URL=https://tenantry.example
  export TENANTRY_TOKEN=...    # or TENANTRY_SCOPE, to use the Azure CLI's login
  tenantry plan baseline.yaml
  tenantry apply baseline.yaml

Exit codes:

  0    everything succeeded
  1    a request or rollout failed or was canceled, or a check found a fault
  2    the command line or a file is wrong
  3    the service refused
  4    not finished: it waits for a person, or --timeout passed
  5    the service could not be reached, or signing in failed
  6    with --detailed-exitcode, the plan would change something
  130  interrupted`

// session is one run of a command.
type session struct {
	Process
	settings
	ctx context.Context
	api *client.Client
}

// offline marks the commands that need no service.
type offline interface{ offline() }

// printsMarkdown marks the commands that take --output markdown.
type printsMarkdown interface{ printsMarkdown() }

// Run runs one command and returns its exit code.
func Run(ctx context.Context, args []string, process Process) int {
	var commands grammar
	answered := false // by help or completion
	parser := kong.Must(&commands, kong.Name("tenantry"), kong.Description(description),
		kong.Writers(process.Stdout, process.Stderr), kong.Exit(func(int) { answered = true }),
		kong.ConfigureHelp(kong.HelpOptions{Compact: true, NoExpandSubcommands: true}))
	if kongplete.Complete(parser, kongplete.WithPredictor("file", filePredictor)); answered {
		return exitOK
	}
	if len(args) == 0 {
		args = []string{"--help"}
	}
	parsed, err := parser.Parse(args)
	if answered {
		return exitOK
	}
	s := &session{Process: process, settings: commands.Settings, ctx: ctx}
	if err != nil {
		return s.report(exitWith(exitInput, "%v; see tenantry --help", err))
	}
	if s.Timeout > 0 {
		var cancel context.CancelFunc
		s.ctx, cancel = context.WithTimeout(ctx, s.Timeout)
		defer cancel()
	}
	command := parsed.Selected().Target.Addr().Interface()
	if _, ok := command.(printsMarkdown); !ok && s.Output == outputMarkdown {
		return s.report(exitWith(exitInput, "--output markdown goes with plan and rollout plan"))
	}
	if _, ok := command.(offline); !ok {
		if err := s.connect(); err != nil {
			return s.report(err)
		}
	}
	return s.report(parsed.Run(s))
}

type versionCommand struct{}

func (versionCommand) offline() {}

func (versionCommand) Run(s *session) error {
	version := "(unknown)"
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		version = info.Main.Version
	}
	return s.show(map[string]string{"version": version}, func() { s.say("tenantry %s", version) })
}
