package edge

import (
	"fmt"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestLargeBodiesTakeTurnsAndSmallOnesPass(t *testing.T) {
	t.Parallel()
	h := start(t, Options{roomWait: time.Millisecond})
	large := strings.Repeat(" ", smallBody) + "{}"
	var stalled []net.Conn
	require.Eventually(t, func() bool {
		conn, err := net.Dial("tcp", h.server.Listener.Addr().String())
		require.NoError(t, err)
		stalled = append(stalled, conn)
		_, err = fmt.Fprintf(conn, "POST /v1/requests HTTP/1.1\r\nHost: test\r\nAuthorization: Bearer %s\r\nContent-Length: %d\r\n\r\n%s", token, maxBody, large)
		require.NoError(t, err)
		return h.send("POST /v1/requests/req_1/cancel", large).Code == "TooManyLargeBodies"
	}, time.Minute, 10*time.Millisecond)
	h.pass("POST /v1/requests/req_1/cancel", "{}")

	for _, conn := range stalled {
		require.NoError(t, conn.Close())
	}
	require.Eventually(t, func() bool {
		return h.send("POST /v1/requests/req_1/cancel", large).status != http.StatusTooManyRequests
	}, time.Minute, 10*time.Millisecond)
}
