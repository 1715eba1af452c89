package embeddedpg

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"time"
)

// shutdownMode is one of PostgreSQL's ways to stop, named after its signal.
type shutdownMode string

const (
	fast      shutdownMode = "INT"  // roll back, checkpoint and exit
	immediate shutdownMode = "QUIT" // exit at once, and recover at the next start
)

// stopPatience is how long a process has before it is told more firmly.
const stopPatience = 30 * time.Second

// account is the operating-system user that runs PostgreSQL, which refuses to
// run as root. A nil account is the current user.
type account struct{ uid, gid uint32 }

// command leaves out most of our environment, which may hold credentials, and
// PG* variables that would redirect the program.
func (a *account) command(path string, args ...string) *exec.Cmd {
	cmd := exec.Command(path, args...)
	cmd.Dir = filepath.Dir(path) // our own working directory may be closed to the account
	cmd.SysProcAttr = a.processAttributes()
	cmd.Env = []string{"LC_ALL=C", "TZ=UTC"}
	for _, name := range []string{"PATH", "LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH", "COMSPEC", "TEMP"} {
		if value, ok := os.LookupEnv(name); ok {
			cmd.Env = append(cmd.Env, name+"="+value)
		}
	}
	return cmd
}

// process is a child that has been started.
type process struct {
	cmd  *exec.Cmd
	done chan struct{}
	err  error // how it ended, once done is closed
}

// spawn starts cmd with PGDATA leading to dataDir.
func (c *cluster) spawn(cmd *exec.Cmd, dataDir string) (*process, error) {
	path, inherited, err := c.account.reach(dataDir)
	if err != nil {
		return nil, err
	}
	if inherited != nil {
		defer func() { _ = inherited.Close() }()
		cmd.ExtraFiles = []*os.File{inherited}
	}
	cmd.Env = append(cmd.Env, "PGDATA="+path)

	p := &process{cmd: cmd, done: make(chan struct{})}
	started := make(chan error)
	go func() {
		// Linux sends the parent-death signal when the starting thread ends, so that
		// thread must last as long as the child.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		err := cmd.Start()
		started <- err
		if err == nil {
			p.err = cmd.Wait()
			close(p.done)
		}
	}()
	if err := <-started; err != nil {
		return nil, fmt.Errorf("run %s: %w", filepath.Base(cmd.Path), err)
	}
	return p, nil
}

// stop returns once the process has ended. A signal that cannot be sent is like
// one that is ignored: the next step follows.
func (p *process) stop(mode shutdownMode) {
	for _, mode := range []shutdownMode{mode, immediate} {
		_ = p.signal(mode)
		select {
		case <-p.done:
			return
		case <-time.After(stopPatience):
		}
	}
	_ = p.cmd.Process.Kill()
	<-p.done
}
