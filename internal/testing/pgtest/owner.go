package pgtest

import (
	"crypto/rand"
	"fmt"
	"net/url"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
)

var owners atomic.Int64

// OwnedDatabase is Database for an ordinary role that owns it, as on a managed
// PostgreSQL. Row-level security binds that role, even in a migration.
func OwnedDatabase(t testing.TB) string {
	t.Helper()
	u, err := url.Parse(Database(t))
	require.NoError(t, err)
	database := u.Path[1:]

	// The role is left to go with the server, since it cannot be dropped before its database.
	role := fmt.Sprintf("owner_%d", owners.Add(1))
	password := rand.Text()
	execute(t, fmt.Sprintf("CREATE ROLE %s LOGIN NOSUPERUSER NOBYPASSRLS PASSWORD '%s'", role, password))
	execute(t, fmt.Sprintf("ALTER DATABASE %s OWNER TO %s", database, role))

	u.User = url.UserPassword(role, password)
	return u.String()
}
