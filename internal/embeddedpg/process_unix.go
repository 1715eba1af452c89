//go:build unix

package embeddedpg

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/user"
	"slices"
	"strconv"
	"syscall"
)

func serviceAccount() (*account, error) {
	if os.Geteuid() != 0 {
		return nil, nil
	}
	u, err := user.Lookup("postgres")
	if err != nil {
		if u, err = user.Lookup("nobody"); err != nil {
			return nil, fmt.Errorf("PostgreSQL does not run as root: add a user named postgres, or run as another user: %w", err)
		}
	}
	// Signed, because nobody is -2 on macOS.
	uid, uidErr := strconv.ParseInt(u.Uid, 10, 64)
	gid, gidErr := strconv.ParseInt(u.Gid, 10, 64)
	return &account{uid: uint32(uid), gid: uint32(gid)}, errors.Join(uidErr, gidErr)
}

func (a *account) processAttributes() *syscall.SysProcAttr {
	// In a group of its own, the server is spared a terminal's Ctrl-C, and is still
	// there while the service finishes its work.
	attributes := &syscall.SysProcAttr{Setpgid: true}
	if a != nil {
		attributes.Credential = &syscall.Credential{Uid: a.uid, Gid: a.gid}
	}
	stopWithParent(attributes)
	return attributes
}

// own gives the account dir and all in it, unless dir is already its own.
func (a *account) own(dir string) error {
	if a == nil {
		return nil
	}
	info, err := os.Stat(dir)
	if err != nil || info.Sys().(*syscall.Stat_t).Uid == a.uid {
		return err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer func() { _ = root.Close() }()
	var paths []string
	err = fs.WalkDir(root.FS(), ".", func(path string, _ fs.DirEntry, err error) error {
		paths = append(paths, path)
		return err
	})
	if err != nil {
		return err
	}
	// dir comes last, so that its owner shows whether the work was finished.
	for _, path := range slices.Backward(paths) {
		if err := root.Lchown(path, int(a.uid), int(a.gid)); err != nil {
			return err
		}
	}
	return nil
}

func (p *process) signal(mode shutdownMode) error {
	if mode == immediate {
		return p.cmd.Process.Signal(syscall.SIGQUIT)
	}
	return p.cmd.Process.Signal(syscall.SIGINT)
}

func syncDir(path string) error {
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}
