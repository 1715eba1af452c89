package embeddedpg

import (
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"
)

const stateDirMode = 0o700

func serviceAccount() (*account, error) { return nil, nil }

func (*account) processAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{CreationFlags: syscall.CREATE_NEW_PROCESS_GROUP}
}

func (*account) own(string) error { return nil }

func (*account) reach(dir string) (string, *os.File, error) { return dir, nil, nil }

// signal goes through pg_ctl, which knows how PostgreSQL imitates signals here.
// Only the server listens for them.
func (p *process) signal(mode shutdownMode) error {
	dir, program := filepath.Split(p.cmd.Path)
	if program != "postgres.exe" {
		return p.cmd.Process.Kill()
	}
	return exec.Command(filepath.Join(dir, "pg_ctl.exe"), "kill", string(mode), strconv.Itoa(p.cmd.Process.Pid)).Run()
}

// syncDir does nothing: Windows cannot flush a directory.
func syncDir(string) error { return nil }
