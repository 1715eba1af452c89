package edge

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/tenantry/tenantry/internal/governance"
)

// MaxWait is the longest that Prefer: wait holds an answer.
const MaxWait = 60 * time.Second

// call is what the edge knows about one HTTP request.
type call struct {
	request   *http.Request
	response  response
	logger    *slog.Logger
	publicURL string

	// The rest is set only on the API's routes. Path, query and body are in normal form.
	operation *operation
	caller    governance.Caller
	path      string
	query     url.Values
	body      []byte
}

type callKey struct{}

// callOf returns an empty call for a context that did not pass through the edge.
func callOf(ctx context.Context) *call {
	if c, ok := ctx.Value(callKey{}).(*call); ok {
		return c
	}
	return &call{request: &http.Request{}, logger: slog.Default()}
}

// Caller returns who signed in. On a route that takes no token it is the zero Caller.
func Caller(ctx context.Context) governance.Caller { return callOf(ctx).caller }

// Header returns the call's headers.
func Header(ctx context.Context) http.Header { return callOf(ctx).request.Header }

// Body returns the call's body. On a route that takes no token, these are
// exactly the bytes that were sent, which a signature covers.
func Body(ctx context.Context) []byte { return callOf(ctx).body }

// URL returns the absolute URL of an escaped path that starts with a slash.
func URL(ctx context.Context, path string) string {
	switch c := callOf(ctx); {
	case c.publicURL != "":
		return c.publicURL + path
	case c.request.TLS != nil:
		return "https://" + c.request.Host + path
	default:
		return "http://" + c.request.Host + path
	}
}

// NextLink returns this call's absolute URL with another cursor, or "" for no cursor.
func NextLink(ctx context.Context, cursor string) string {
	if cursor == "" {
		return ""
	}
	c, query := callOf(ctx), url.Values{}
	maps.Copy(query, c.query)
	query.Set("cursor", cursor)
	return URL(ctx, c.path+"?"+query.Encode())
}

// Fingerprint identifies a call by its method, path, query and body, however
// they were ordered, spaced or spelled.
func Fingerprint(ctx context.Context) [32]byte {
	c := callOf(ctx)
	body := c.body
	if c.operation != nil && !c.operation.open {
		body = canonical(body)
	}
	hash := sha256.New()
	fmt.Fprintf(hash, "%s %s?%s\n", c.request.Method, c.path, c.query.Encode())
	hash.Write(body)
	return [32]byte(hash.Sum(nil))
}

// Wait returns the wait that a Prefer header asks for, up to MaxWait. As RFC 7240
// has it, only the first counts, and one that makes no sense is ignored.
func Wait(prefer string) time.Duration {
	for preference := range strings.SplitSeq(prefer, ",") {
		preference, _, _ = strings.Cut(preference, ";")
		name, value, _ := strings.Cut(preference, "=")
		if !strings.EqualFold(strings.TrimSpace(name), "wait") {
			continue
		}
		seconds, err := strconv.ParseUint(strings.Trim(value, " \t\""), 10, 16)
		if err != nil && !errors.Is(err, strconv.ErrRange) {
			return 0
		}
		return min(time.Duration(seconds)*time.Second, MaxWait)
	}
	return 0
}
