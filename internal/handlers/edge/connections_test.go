package edge

import (
	"io"
	"net"
	"os"
	"testing"

	"github.com/stretchr/testify/require"
)

func requireClosed(t *testing.T, conn net.Conn) {
	t.Helper()
	_, err := io.ReadAll(conn)
	require.NotErrorIs(t, err, os.ErrDeadlineExceeded)
}

// All come from one address, as they do behind a proxy.
func TestAtTheCapConnectionsThatWaitForTheirClientsMakeWay(t *testing.T) {
	t.Parallel()
	h := start(t, Options{})
	working, release := h.hold(1000)
	idle := h.dial("GET /healthz HTTP/1.1\r\nHost: test\r\n\r\n")
	h.statusOn(idle)
	stalled := h.upload(cancelCall, "outsider", 1000, "{")
	for range 2 * maxConnections {
		h.upload(cancelCall, "outsider", 1000, "{")
	}
	requireClosed(t, idle)
	requireClosed(t, stalled)

	h.pass(cancelCall, "{}")
	close(release)
	require.Equal(t, Status(errReached.Class), h.statusOn(working))
}

func TestTheCapHoldsWhenEveryConnectionIsAtWork(t *testing.T) {
	t.Parallel()
	h := start(t, Options{})
	for range maxConnections {
		h.hold(1000)
	}
	conn := h.dial("")
	_, _ = io.WriteString(conn, "GET /healthz HTTP/1.1\r\nHost: test\r\n\r\n") // it may be closed already
	answer, err := io.ReadAll(conn)
	require.NotErrorIs(t, err, os.ErrDeadlineExceeded)
	require.Empty(t, answer)
}
