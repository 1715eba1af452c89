package embeddedpg

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

const (
	loopback     = "127.0.0.1"
	portAttempts = 5
)

var errPortTaken = errors.New("the port is in use")

func address(port int) string { return net.JoinHostPort(loopback, strconv.Itoa(port)) }

// probePort returns port if it is free. Given 0, it returns any free port.
func probePort(port int) (int, error) {
	listener, err := net.ListenTCP("tcp4", &net.TCPAddr{IP: net.ParseIP(loopback), Port: port})
	if err != nil {
		return 0, err
	}
	return listener.Addr().(*net.TCPAddr).Port, listener.Close()
}

// launchOnFreePort prefers the last start's port, so that saved URLs stay good.
// Another process can take a port between our choice and PostgreSQL's bind.
func (c *cluster) launchOnFreePort(ctx context.Context) (*process, int, error) {
	portPath := filepath.Join(c.dir, "port")
	saved, _ := os.ReadFile(portPath) // without it, any port will do
	port, _ := strconv.Atoi(string(bytes.TrimSpace(saved)))
	for attempt := 1; ; attempt++ {
		var err error
		if port == 0 {
			if port, err = probePort(0); err != nil {
				return nil, 0, err
			}
		}
		if err := os.WriteFile(portPath, fmt.Appendln(nil, port), 0o600); err != nil {
			return nil, 0, err
		}
		p, err := c.launch(ctx, port)
		if !errors.Is(err, errPortTaken) || attempt == portAttempts {
			return p, port, err
		}
		port = 0
	}
}

// launch starts the server and waits until it is ready. Recovery has no time
// limit but that of ctx.
func (c *cluster) launch(ctx context.Context, port int) (*process, error) {
	if err := os.Rename(c.logPath(), c.logPath()+".previous"); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	log, err := os.OpenFile(c.logPath(), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	defer func() { _ = log.Close() }()

	cmd := c.account.command(c.binaries.program("postgres"),
		"-c", "listen_addresses="+loopback,
		"-c", "port="+strconv.Itoa(port),
		"-c", "unix_socket_directories=",
		"-c", "max_connections=300",
		"-c", "log_checkpoints=off",
		"-c", c.fsyncSetting())
	cmd.Stdout, cmd.Stderr = log, log
	p, err := c.spawn(cmd, c.dataDir())
	if err != nil {
		return nil, err
	}
	for tick := time.Tick(5 * time.Millisecond); ; {
		select {
		case <-ctx.Done():
			p.stop(immediate)
			return nil, ctx.Err()
		case <-p.done:
			output, _ := os.ReadFile(c.logPath())
			if bytes.Contains(output, []byte("could not bind")) {
				return nil, fmt.Errorf("%s: %w", address(port), errPortTaken)
			}
			return nil, fmt.Errorf("postgres ended (%s): %s", cmd.ProcessState, bytes.TrimSpace(output))
		case <-tick:
			if file, ok := c.readPIDFile(); ok && file.pid == cmd.Process.Pid && file.ready {
				return p, nil
			}
		}
	}
}

// stopOrphan ends a server that outlived the process that started it. We hold
// the lock, so no server on this data has a living owner.
func (c *cluster) stopOrphan(ctx context.Context) error {
	file, ok := c.readPIDFile()
	if !ok {
		return nil
	}
	running := func() bool { return c.run(ctx, c.dataDir(), "", "pg_ctl", "status") == nil }
	if _, err := probePort(file.port); err == nil || !running() {
		if err := ctx.Err(); err != nil {
			return err
		}
		// The file is left from a crash, and after a reboot its process id may be a
		// stranger's: pg_ctl would signal it, and postgres would refuse to start.
		// Shared memory still guards against backends that survived.
		return os.RemoveAll(c.pidPath())
	}
	// pg_ctl also fails if the orphan ends by itself in the meantime.
	if err := c.run(ctx, c.dataDir(), "", "pg_ctl", "stop", "--mode=fast"); err != nil && running() {
		return fmt.Errorf("stop the server left from an earlier run (process %d): %w", file.pid, err)
	}
	return nil
}

// pidFile is what we use of postmaster.pid, whose lines PostgreSQL defines in
// src/include/utils/pidfile.h.
type pidFile struct {
	pid, port int
	ready     bool
}

func (c *cluster) pidPath() string { return filepath.Join(c.dataDir(), "postmaster.pid") }

func (c *cluster) readPIDFile() (pidFile, bool) {
	const pidLine, portLine, statusLine = 0, 3, 7
	text, err := os.ReadFile(c.pidPath())
	lines := strings.Split(string(text), "\n")
	if err != nil || len(lines) <= statusLine {
		return pidFile{}, false
	}
	pid, pidErr := strconv.Atoi(strings.TrimSpace(lines[pidLine]))
	port, portErr := strconv.Atoi(strings.TrimSpace(lines[portLine]))
	ready := strings.TrimSpace(lines[statusLine]) == "ready"
	return pidFile{pid: pid, port: port, ready: ready}, pidErr == nil && portErr == nil
}
