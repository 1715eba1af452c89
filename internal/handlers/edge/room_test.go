package edge

import (
	"bufio"
	"fmt"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

const cancelCall = "POST /v1/requests/req_1/cancel"

var large = strings.Repeat(" ", smallBody) + "{}"

// dial opens a connection, and sends some text on it.
func (h *harness) dial(text string) net.Conn {
	conn, err := net.Dial("tcp", h.server.Listener.Addr().String())
	require.NoError(h.t, err)
	h.t.Cleanup(func() { _ = conn.Close() })
	require.NoError(h.t, conn.SetDeadline(time.Now().Add(time.Minute)))
	_, err = conn.Write([]byte(text))
	require.NoError(h.t, err)
	return conn
}

// upload sends the start of a body, once the server has begun to read it.
func (h *harness) upload(call, user string, length int, start string) net.Conn {
	conn := h.dial(fmt.Sprintf("%s HTTP/1.1\r\nHost: test\r\nAuthorization: Bearer secret-%s\r\nExpect: 100-continue\r\nContent-Length: %d\r\n\r\n", call, user, length))
	require.Equal(h.t, http.StatusContinue, h.statusOn(conn))
	_, err := conn.Write([]byte(start))
	require.NoError(h.t, err)
	return conn
}

// hold has a call with a body of this length worked on until release is closed.
func (h *harness) hold(length int) (conn net.Conn, release chan struct{}) {
	body := fmt.Sprintf(`{"planHash": %q}`, strings.Repeat("a", 64))
	conn = h.upload("POST /v1/requests/req_1/approve", "alice", length, body+strings.Repeat(" ", length-len(body)))
	return conn, <-h.held
}

func (h *harness) statusOn(conn net.Conn) int {
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	require.NoError(h.t, err)
	require.NoError(h.t, response.Body.Close())
	return response.StatusCode
}

func TestLargeBodiesTakeTurnsAndSmallOnesPass(t *testing.T) {
	t.Parallel()
	h := start(t, Options{roomWait: 50 * time.Millisecond})
	_, release := h.hold(maxBody)
	h.hold(maxBody)
	h.hold(maxBody)
	require.Equal(t, "TooManyLargeBodies", h.send(cancelCall, large).Code)
	h.pass(cancelCall, "{}")

	close(release)
	require.Eventually(t, func() bool { return h.send(cancelCall, large).Code == "Reached" }, time.Minute, 10*time.Millisecond)
}

func TestStalledUploadsKeepNobodyWaiting(t *testing.T) {
	t.Parallel()
	h := start(t, Options{})
	for range 6 {
		h.upload(cancelCall, "outsider", maxBody, " ")
	}
	h.pass(cancelCall, large)
}

func TestUploadsThatFillTheirMemoryCostOnlyTheirSender(t *testing.T) {
	t.Parallel()
	h := start(t, Options{uploadBytes: 4 * len(large)})
	slow := h.upload(cancelCall, "alice", len(large), large[:100])
	oldest := h.upload(cancelCall, "outsider", maxBody, large+large+large)
	h.upload(cancelCall, "outsider", maxBody, large)
	require.Equal(t, http.StatusTooManyRequests, h.statusOn(oldest))

	_, err := slow.Write([]byte(large[100:]))
	require.NoError(t, err)
	require.Equal(t, Status(errReached.Class), h.statusOn(slow))
}
