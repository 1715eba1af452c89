package cli

import (
	"io"

	"github.com/posener/complete"
)

var filePredictor = complete.PredictFiles("*")

type completionCommand struct {
	Shell string `arg:"" enum:"bash,zsh,fish" help:"One of bash, zsh and fish."`
}

func (completionCommand) offline() {}

func (completionCommand) Help() string {
	return `Add one of these to your shell's start-up file:

  source <(tenantry completion bash)
  source <(tenantry completion zsh)
  tenantry completion fish | source`
}

// Each script has the shell call the client itself, with the line in COMP_LINE.
var completionScripts = map[string]string{
	"bash": "complete -C tenantry tenantry\n",
	"zsh":  "autoload -U +X bashcompinit && bashcompinit\ncomplete -C tenantry tenantry\n",
	"fish": "complete -f -c tenantry -a '(COMP_LINE=(commandline -cp) tenantry)'\n",
}

func (c completionCommand) Run(s *session) error {
	_, err := io.WriteString(s.Stdout, completionScripts[c.Shell])
	return err
}
