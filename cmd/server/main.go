// Command server runs Tenantry, or a sandbox to try it in.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"

	"github.com/alecthomas/kong"

	"github.com/tenantry/tenantry/internal/app"
)

// The exit codes other than 0.
const (
	exitFailure = 1
	exitUsage   = 2
)

type commands struct {
	Demo     demoCommand     `cmd:"" help:"Govern two simulated tenants, show each step and check it."`
	Dev      devCommand      `cmd:"" help:"Run the sandbox: the service, PostgreSQL and a simulated Azure, on loopback."`
	Serve    serveCommand    `cmd:"" help:"Run the service."`
	Check    checkCommand    `cmd:"" help:"Check a configuration, and try its database, issuer and credentials."`
	Rules    rulesCommands   `cmd:"" help:"Check and explain rules."`
	Restored restoredCommand `cmd:"" help:"After a restore from backup: halt all writes, and list how the database differs from Azure."`
	Version  versionCommand  `cmd:"" help:"Print the version."`
}

// session is what each command is given.
type session struct {
	// ctx ends when the program is told to stop.
	ctx context.Context
	out io.Writer
	app app.Options
}

func main() {
	os.Exit(run(newSession(app.Options{Version: programVersion()}), os.Args[1:], os.Stderr))
}

func newSession(options app.Options) *session {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// The first signal drains. A second one ends the program at once.
	context.AfterFunc(ctx, stop)
	return &session{ctx, os.Stdout, options}
}

func run(s *session, args []string, stderr io.Writer) int {
	parser := kong.Must(&commands{}, kong.Name("server"), kong.Writers(s.out, stderr),
		kong.Description("Tenantry changes Azure governance in many tenants. Start with `server demo`."),
		kong.ConfigureHelp(kong.HelpOptions{Compact: true}))
	command, err := parser.Parse(args)
	if err != nil {
		fmt.Fprintf(stderr, "server: %v\nRun `server --help` for the commands and their flags.\n", err)
		return exitUsage
	}
	if err := command.Run(s); err != nil {
		if s.ctx.Err() != nil && errors.Is(err, context.Canceled) {
			err = errors.New("interrupted")
		}
		fmt.Fprintln(stderr, "server:", err)
		return exitFailure
	}
	return 0
}
