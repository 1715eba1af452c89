//go:build unix && !linux

package embeddedpg

import (
	"fmt"
	"os"
	"syscall"
)

// stateDirMode lets the account pass through to its data.
const stateDirMode = 0o711

// stopWithParent has nothing to set here: the next start stops the orphan.
func stopWithParent(*syscall.SysProcAttr) {}

// reach returns dir, provided that the account can get to it.
func (a *account) reach(dir string) (string, *os.File, error) {
	if a != nil && a.command("/bin/test", "-x", dir).Run() != nil {
		return "", nil, fmt.Errorf("PostgreSQL does not run as root, and its user (id %d) cannot reach %s: "+
			"choose a directory under /var/lib, or run as another user", a.uid, dir)
	}
	return dir, nil, nil
}
