package robust

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tenantry/tenantry/internal/testing/rig"
)

func TestSlowClientsHoldNobodyUpAndAreCutOff(t *testing.T) {
	t.Parallel()
	u := rig.Start(t).Admin
	stall := func(sent string) net.Conn {
		conn, err := net.Dial("tcp", strings.TrimPrefix(u.URL, "http://"))
		require.NoError(t, err)
		t.Cleanup(func() { _ = conn.Close() })
		_, err = io.WriteString(conn, sent)
		require.NoError(t, err)
		return conn
	}
	const head = "POST /v1/requests HTTP/1.1\r\nHost: test\r\n"
	var inHeaders []net.Conn
	// More of each than the database has connections.
	for range 50 {
		inHeaders = append(inHeaders, stall(""), stall(head))
		stall(head + "Authorization: Bearer " + u.Token + "\r\nContent-Length: 1000\r\n\r\n{")
	}

	u.Apply(rig.Tailspin.Grant(rig.Tailspin.Subscription(1), rig.Tailspin.User(1), rig.Reader))
	for _, conn := range inHeaders {
		require.NoError(t, conn.SetReadDeadline(time.Now().Add(time.Minute)))
		_, err := io.ReadAll(conn)
		require.NoError(t, err, "the server closes the connection")
	}
}

func TestADraftMayBeLargerThanAFile(t *testing.T) {
	t.Parallel()
	template := fmt.Sprintf(`{"kind": "template", "properties": {"template": {"resources": [], "variables": {"text": %q}}}}`, strings.Repeat("x", 3<<20))
	draft := fmt.Sprintf(`{"properties": {}, "artifacts": {"a": %[1]s, "b": %[1]s, "c": %[1]s}}`, template)
	require.Equal(t, http.StatusCreated, rig.Start(t).Admin.Do(http.MethodPut, "/v1/blueprints/large", draft).Status)
}
