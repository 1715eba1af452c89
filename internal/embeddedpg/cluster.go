package embeddedpg

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

// cluster is the files of one server, and the programs that can open them.
type cluster struct {
	dir      string // ours; only the data folder in it belongs to the account
	account  *account
	binaries binaries
	exists   bool
	noSync   bool
}

func (c *cluster) dataDir() string      { return filepath.Join(c.dir, "data") }
func (c *cluster) passwordPath() string { return filepath.Join(c.dir, "password") }
func (c *cluster) logPath() string      { return filepath.Join(c.dir, "postgres.log") }

func openCluster(ctx context.Context, dir string, opts Options) (*cluster, error) {
	c := &cluster{dir: dir, noSync: opts.NoSync}
	major, err := dataVersion(c.dataDir())
	if err != nil {
		return nil, err
	}
	c.exists = major != anyVersion
	if c.account, err = serviceAccount(); err != nil {
		return nil, err
	}
	if c.binaries, err = findBinaries(ctx, c.account, major, opts.Offline); err != nil {
		return nil, err
	}
	return c, nil
}

// dataVersion returns the major version that wrote the data, or anyVersion if
// there is no data yet.
func dataVersion(dataDir string) (int, error) {
	if _, err := os.Lstat(dataDir); errors.Is(err, fs.ErrNotExist) {
		return anyVersion, nil
	}
	path := filepath.Join(dataDir, "PG_VERSION")
	text, err := os.ReadFile(path)
	if err != nil {
		return 0, fmt.Errorf("the data cannot be read (start as the user who made it, restore it, or move it away): %w", err)
	}
	major, err := strconv.Atoi(string(bytes.TrimSpace(text)))
	if err != nil || major <= 0 {
		return 0, fmt.Errorf("%s holds no major version: restore the data, or move it away", path)
	}
	return major, nil
}

// prepare leaves data that the account owns and no server has open.
func (c *cluster) prepare(ctx context.Context) error {
	if !c.exists {
		return c.create(ctx)
	}
	if err := c.account.own(c.dataDir()); err != nil {
		return err
	}
	return c.stopOrphan(ctx)
}

// create builds the data aside and renames it, so that a first start that is
// interrupted leaves nothing that looks like data.
func (c *cluster) create(ctx context.Context) error {
	const stagePrefix = "initdb-"
	entries, err := os.ReadDir(c.dir)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), stagePrefix) {
			// Its initdb may still be ending, and what stays behind does no harm.
			_ = os.RemoveAll(filepath.Join(c.dir, entry.Name()))
		}
	}
	if err := os.RemoveAll(c.passwordPath()); err != nil {
		return err
	}
	stage, err := os.MkdirTemp(c.dir, stagePrefix)
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(stage) }()
	if err := c.account.own(stage); err != nil {
		return err
	}
	args := []string{"--username", superuser, "--auth-host=scram-sha-256", "--auth-local=reject", "--locale=C", "--encoding=UTF8"}
	if c.noSync {
		args = append(args, "--no-sync")
	}
	if err := c.run(ctx, stage, "", "initdb", args...); err != nil {
		return err
	}
	if err := c.execute(ctx, stage, "CREATE DATABASE "+database); err != nil {
		return err
	}
	if err := os.Rename(stage, c.dataDir()); err != nil {
		return err
	}
	if c.noSync {
		return nil
	}
	// Were the rename lost in a power cut, the next start would discard the data.
	return syncDir(c.dir)
}

// password returns the saved password, and sets a new one if none is saved.
func (c *cluster) password(ctx context.Context) (string, error) {
	saved, err := os.ReadFile(c.passwordPath())
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", err
	}
	if saved = bytes.TrimSpace(saved); len(saved) > 0 {
		return string(saved), nil
	}
	password := rand.Text()
	if err := c.execute(ctx, c.dataDir(), fmt.Sprintf("ALTER ROLE %s PASSWORD '%s'", superuser, password)); err != nil {
		return "", err
	}
	return password, os.WriteFile(c.passwordPath(), []byte(password+"\n"), 0o600)
}

// execute runs one statement in single-user mode, which needs no password.
func (c *cluster) execute(ctx context.Context, dataDir, statement string) error {
	return c.run(ctx, dataDir, statement+"\n", "postgres", "--single",
		"-c", "exit_on_error=on",
		"-c", "log_min_error_statement=panic", // the statement may hold the password
		"-c", c.fsyncSetting(),
		"postgres")
}

func (c *cluster) fsyncSetting() string {
	return "fsync=" + strconv.FormatBool(!c.noSync)
}

// run runs one of PostgreSQL's programs on dataDir to its end.
func (c *cluster) run(ctx context.Context, dataDir, input, program string, args ...string) error {
	var output bytes.Buffer
	cmd := c.account.command(c.binaries.program(program), args...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(input), &output, &output
	p, err := c.spawn(cmd, dataDir)
	if err != nil {
		return err
	}
	select {
	case <-ctx.Done():
		p.stop(fast)
		return ctx.Err()
	case <-p.done:
	}
	if p.err != nil {
		return fmt.Errorf("%s: %w: %s", program, p.err, bytes.TrimSpace(output.Bytes()))
	}
	return nil
}
