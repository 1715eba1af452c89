package webhooks

import (
	"errors"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strconv"
	"strings"
	"time"

	"code.dny.dev/ssrf"
)

// azurePlatform looks public, but on an Azure machine it is the host's own agent.
var azurePlatform = netip.MustParsePrefix("168.63.129.16/32")

// guard keeps deliveries away from the network that Tenantry itself runs in.
type guard struct {
	addresses *ssrf.Guardian
	allowHTTP bool
}

func newGuard(allowed []netip.Prefix, allowHTTP bool) *guard {
	return &guard{ssrf.New(
		ssrf.WithAnyPort(), ssrf.WithDeniedV4Prefixes(azurePlatform), ssrf.WithAllowedV4Prefixes(allowed...), ssrf.WithAllowedV6Prefixes(allowed...),
	), allowHTTP}
}

// Each of these ends the sentence "The URL …".
var (
	errNotURL      = errors.New("must be absolute, such as https://portal.example/events")
	errNotHTTPS    = errors.New("must start with https://, unless the configuration sets webhooks.allowHttp")
	errCredentials = errors.New("cannot hold a user name or password. Check each delivery's signature, or put a token in the query")
	errFragment    = errors.New("cannot hold a fragment, which is never sent. Write # as %23")
	errNotPublic   = errors.New("must lead to a public address, or to one within the configuration's webhooks.allowedRanges")
)

// parse refuses a URL that could never be delivered to. It resolves no name:
// what a name leads to can change, and is judged at each connection.
func (g *guard) parse(text string) (*url.URL, error) {
	target, err := url.Parse(strings.TrimSpace(text))
	if err != nil || target.Hostname() == "" || strings.Contains(target.RawQuery, " ") {
		return nil, errNotURL
	}
	port, err := strconv.ParseUint(target.Port(), 10, 16)
	switch {
	case target.Port() != "" && (err != nil || port == 0):
		return nil, errNotURL
	case target.Scheme != "https" && (target.Scheme != "http" || !g.allowHTTP):
		return nil, errNotHTTPS
	case target.User != nil:
		return nil, errCredentials
	case target.Fragment != "":
		return nil, errFragment
	}
	host := strings.TrimSuffix(strings.ToLower(target.Hostname()), ".")
	last := host[strings.LastIndex(host, ".")+1:]
	if last == "localhost" {
		host = "127.0.0.1"
	}
	address, err := netip.ParseAddr(host)
	// No domain ends in a number, but some resolvers read such a name as an address.
	_, notNumber := strconv.ParseUint(last, 0, 64)
	if err == nil && g.addresses.SafeAddr(address.Unmap()) != nil || err != nil && notNumber == nil {
		return nil, errNotPublic
	}
	return target, nil
}

// transport judges the address of each connection that it opens. It uses no
// proxy, which would hide that address, and a bare transport follows no redirect.
func (g *guard) transport() *http.Transport {
	return &http.Transport{
		DialContext:       (&net.Dialer{Control: g.addresses.Safe, Timeout: attemptTimeout}).DialContext,
		ForceAttemptHTTP2: true, HTTP2: &http.HTTP2Config{SendPingTimeout: attemptTimeout}, DisableCompression: true,
		TLSHandshakeTimeout: attemptTimeout, MaxResponseHeaderBytes: maxAnswer,
		MaxIdleConns: 1024, MaxIdleConnsPerHost: 4 * atOnce, IdleConnTimeout: time.Minute,
	}
}
