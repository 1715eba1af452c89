// Package process runs the real server program, for tests and benchmarks that
// kill it or measure it from outside.
package process

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"time"

	"github.com/tenantry/tenantry/internal/testing/shared"
)

// Build compiles one of the programs under cmd/ into dir, and returns its path.
func Build(ctx context.Context, dir, program string) (string, error) {
	path := filepath.Join(dir, program)
	build := exec.CommandContext(ctx, "go", "build", fmt.Sprintf("-race=%t", underRaceDetector()), "-o", path, "./cmd/"+program)
	build.Dir = shared.Root()
	if output, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("building %s: %w\n%s", program, err, output)
	}
	return path, nil
}

func underRaceDetector() bool {
	info, ok := debug.ReadBuildInfo()
	return ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}

// Replica is one `server serve`.
type Replica struct {
	URL     string
	Process *os.Process
	exited  chan struct{}
	err     error
}

// Serve starts a replica on a free loopback port, and returns once it is ready.
func Serve(ctx context.Context, server, configFile string, log io.Writer, flags ...string) (replica *Replica, err error) {
	// Another program may take the port between its being found and being used.
	for range 3 {
		if replica, err = serve(ctx, server, configFile, log, flags); err == nil {
			break
		}
	}
	return replica, err
}

func serve(ctx context.Context, server, configFile string, log io.Writer, flags []string) (*Replica, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	address := listener.Addr().String()
	if err := listener.Close(); err != nil {
		return nil, err
	}
	command := exec.CommandContext(ctx, server, append([]string{"serve", "--config", configFile, "--listen", address}, flags...)...)
	command.Stdout, command.Stderr = log, log
	if err := command.Start(); err != nil {
		return nil, err
	}
	r := &Replica{URL: "http://" + address, Process: command.Process, exited: make(chan struct{})}
	go func() {
		r.err = command.Wait()
		close(r.exited)
	}()
	for !r.ready() {
		select {
		case <-r.exited:
			return nil, errors.Join(errors.New("the replica exited before it was ready"), r.err)
		case <-time.After(20 * time.Millisecond):
		}
	}
	return r, nil
}

func (r *Replica) ready() bool {
	response, err := (&http.Client{Timeout: 5 * time.Second}).Get(r.URL + "/readyz")
	if err != nil {
		return false
	}
	defer response.Body.Close()
	return response.StatusCode == http.StatusOK
}

// End sends the replica a signal, and returns how it exited.
func (r *Replica) End(signal os.Signal) error {
	_ = r.Process.Signal(signal) // it may have exited already
	<-r.exited
	return r.err
}
