package embeddedpg

import (
	"os"
	"syscall"
)

const stateDirMode = 0o700

func stopWithParent(attributes *syscall.SysProcAttr) { attributes.Pdeathsig = syscall.SIGINT }

// reach returns a path by which the account gets to dir, and the file that the
// child must inherit as descriptor 3 for that path to work.
//
// The folders above dir may be root's alone. PostgreSQL makes a relative path
// absolute, so a working directory would not get past them, and a capability
// would open every file on the machine to it. A descriptor opens only dir.
func (a *account) reach(dir string) (string, *os.File, error) {
	if a == nil {
		return dir, nil, nil
	}
	file, err := os.Open(dir)
	return "/proc/self/fd/3", file, err
}
