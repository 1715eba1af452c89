package cli_test

import (
	"bytes"
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/require"

	"github.com/tenantry/tenantry/internal/cli"
	"github.com/tenantry/tenantry/internal/testing/rig"
)

// terminal returns the two ends of a new pseudo-terminal.
func terminal(t *testing.T) (keyboard, input *os.File) {
	keyboard, err := os.OpenFile("/dev/ptmx", os.O_RDWR|syscall.O_NOCTTY, 0)
	require.NoError(t, err)
	t.Cleanup(func() { keyboard.Close() })
	var locked, number uint32
	for call, argument := range map[uintptr]*uint32{syscall.TIOCSPTLCK: &locked, syscall.TIOCGPTN: &number} {
		_, _, errno := syscall.Syscall(syscall.SYS_IOCTL, keyboard.Fd(), call, uintptr(unsafe.Pointer(argument)))
		require.Zero(t, errno)
	}
	input, err = os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|syscall.O_NOCTTY, 0)
	require.NoError(t, err)
	t.Cleanup(func() { input.Close() })
	return keyboard, input
}

// prompted is standard error, and calls answer when it gets a question.
type prompted struct {
	text   strings.Builder
	answer func()
}

func (p *prompted) Write(text []byte) (int, error) {
	if bytes.HasSuffix(text, []byte("[y/N] ")) {
		p.answer()
	}
	return p.text.Write(text)
}

// answers runs a command at a terminal. At its question, meanwhile runs before the word is typed.
func (s shell) answers(word string, meanwhile func(), code int, args ...string) outcome {
	s.t.Helper()
	keyboard, input := terminal(s.t)
	var stdout bytes.Buffer
	stderr := &prompted{answer: func() {
		meanwhile()
		fmt.Fprintln(keyboard, word)
	}}
	got := cli.Run(s.t.Context(), args, cli.Process{Stdin: input, Stdout: &stdout, Stderr: stderr, Getenv: func(name string) string { return s.env[name] }})
	require.Equal(s.t, code, got, "%v\n%s\n%s", args, &stdout, &stderr.text)
	return outcome{got, stdout.String(), stderr.text.String()}
}

func nothing() {}

func TestWhatAsksIsHeldToWhatItShowed(t *testing.T) {
	t.Parallel()
	r := rig.Start(t, threeCustomers)
	admin := signIn(t, r, "admin")
	file, rollout := write(t, "tag.yaml", tagPolicy("1.10")), write(t, "rollout.yaml", baseline)
	require.Contains(t, admin.exits(2, "apply", file, "--ask").stderr, "needs a terminal")
	require.Contains(t, admin.answers("n", nothing, 1, "apply", file, "--ask").stdout, "+ create")
	require.Empty(t, r.Writes())
	admin.answers("y", nothing, 0, "apply", file, "--ask")
	admin.answers("y", nothing, 0, "rollout", "apply", rollout, "--ask")
	id := admin.requests(0, "plan", file)[0].AssignmentID
	r.Sim.ClearCalls()

	edit := func(inID, old, edited string) func() { return func() { editInAzure(t, r, inID, old, edited) } }
	require.Contains(t, admin.answers("y", edit("f0000002", `"1.10"`, `"a"`), 3, "rollout", "apply", rollout, "--ask").stderr, "[PlanStale]")
	require.Contains(t, admin.answers("y", edit("rg-app", `"1.10"`, `"a"`), 3, "apply", file, "--ask").stderr, "[PlanStale]")
	require.Contains(t, admin.answers("y", edit("rg-app", `"a"`, `"b"`), 3, "assignments", "remove", *id).stderr, "[PlanStale]")
	offboard := []string{"tenants", "offboard", rig.Tailspin.ID().String(), "--mode", "remove"}
	require.Contains(t, admin.answers("y", edit("rg-app", `"b"`, `"c"`), 3, offboard...).stderr, "no longer the one shown")
	require.Empty(t, r.Writes())

	admin.answers("y", nothing, 0, "assignments", "remove", *id)
	require.Len(t, r.Writes(), 2)
	admin.answers("y", nothing, 0, "tenants", "offboard", customer(1), "--mode", "remove")
	require.Len(t, r.Writes(), 4)
}
