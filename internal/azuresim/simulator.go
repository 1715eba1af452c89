// Package azuresim simulates Microsoft Entra and a multi-tenant Azure Resource
// Manager (ARM) at one TLS address.
//
// It imports nothing from the service, so that a mistake there cannot agree
// with itself here. Its tests hold it to recorded traffic and to real clients.
package azuresim

import (
	"cmp"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"strings"
	"sync"
	"time"
)

// Simulator is a running Entra and ARM. Its methods are safe for concurrent use.
type Simulator struct {
	url     string
	certPEM []byte
	server  *http.Server
	client  *http.Client
	closed  chan struct{}
	stop    func() error

	world   *world
	entra   *entra
	buckets *buckets
	faults  *faults
	log     callLog
	tenants []Tenant
}

// Start seeds the sandbox and serves it until Close.
func Start(opts Options) (*Simulator, error) {
	if opts.now == nil {
		opts.now = time.Now
	}
	w, err := newWorld(opts)
	if err != nil {
		return nil, err
	}
	s := &Simulator{world: w, closed: make(chan struct{}), buckets: newBuckets(opts, w.timing), faults: newFaults(opts.Seed)}
	if s.tenants, err = w.seed(); err != nil {
		return nil, err
	}
	addr, err := net.ResolveTCPAddr("tcp", cmp.Or(opts.Listen, "127.0.0.1:0"))
	if err != nil {
		return nil, fmt.Errorf("the simulator's address: %w", err)
	}
	if !addr.IP.IsLoopback() {
		return nil, fmt.Errorf("the simulator hands tokens to anyone, so it listens on loopback only, not on %q", opts.Listen)
	}
	cert, err := selfSigned(addr.IP)
	if err != nil {
		return nil, fmt.Errorf("making the simulator's certificate: %w", err)
	}
	listener, err := net.ListenTCP("tcp", addr)
	if err != nil {
		return nil, fmt.Errorf("starting the simulator: %w", err)
	}
	s.url = "https://" + listener.Addr().String()
	w.url = s.url
	s.entra = newEntra(s.url, s.tenants, opts.now)
	s.serve(listener, cert)
	return s, nil
}

func (s *Simulator) serve(listener net.Listener, cert tls.Certificate) {
	s.certPEM = pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert.Certificate[0]})
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(s.certPEM)
	s.client = &http.Client{Transport: &http.Transport{
		TLSClientConfig:   &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12},
		ForceAttemptHTTP2: true,
	}}
	s.server = &http.Server{
		Handler:           s.handler(),
		TLSConfig:         &tls.Config{Certificates: []tls.Certificate{cert}, MinVersion: tls.VersionTLS12},
		HTTP2:             &http.HTTP2Config{MaxConcurrentStreams: 2000},
		ReadHeaderTimeout: time.Minute,
		ErrorLog:          log.New(quietHandshakes{log.Writer()}, "azuresim: ", 0),
	}
	s.stop = sync.OnceValue(func() error {
		close(s.closed)
		s.client.CloseIdleConnections()
		return s.server.Close()
	})
	go s.server.ServeTLS(listener, "", "") //nolint:errcheck // it ends at Close
}

// quietHandshakes drops the lines that browsers and killed clients cause.
type quietHandshakes struct{ io.Writer }

func (q quietHandshakes) Write(line []byte) (int, error) {
	if text := string(line); strings.Contains(text, "TLS handshake error") || strings.Contains(text, "reading preface") {
		return len(line), nil
	}
	return q.Writer.Write(line)
}

// handler tells the three services apart by path. ARM stays off ServeMux,
// which would redirect the doubled slashes that real clients send.
func (s *Simulator) handler() http.Handler {
	controls, entra := s.controls(), s.entra.handler()
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		r.URL.Path, r.URL.RawPath = "/"+strings.TrimLeft(r.URL.Path, "/"), ""
		first, _, _ := strings.Cut(strings.ToLower(r.URL.Path[1:]), "/")
		switch first {
		case "sim":
			controls.ServeHTTP(w, r)
		case "subscriptions", "providers", "tenants":
			s.serveARM(w, r)
		default:
			s.serveEntra(w, r, entra)
		}
	})
}

// URL is the base of ARM and the authority host of Entra, with no final slash.
func (s *Simulator) URL() string { return s.url }

// Close stops the simulator and cuts its connections.
func (s *Simulator) Close() error { return s.stop() }

// CertPEM is the certificate that clients must trust.
func (s *Simulator) CertPEM() []byte { return s.certPEM }

// Client returns an HTTP client that trusts the simulator's certificate.
func (s *Simulator) Client() *http.Client { return &http.Client{Transport: s.client.Transport} }

// Lag is how long reads and access trail writes.
func (s *Simulator) Lag() time.Duration { return s.world.timing.lag }

// sleep reports false if the simulator closed first.
func (s *Simulator) sleep(d time.Duration) bool {
	if d <= 0 {
		return true
	}
	select {
	case <-time.After(d):
		return true
	case <-s.closed:
		return false
	}
}

func selfSigned(ip net.IP) (tls.Certificate, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return tls.Certificate{}, err
	}
	template := &x509.Certificate{
		Subject:               pkix.Name{CommonName: "Tenantry's Azure simulator"},
		NotBefore:             time.Now().Add(-time.Hour),
		NotAfter:              time.Now().AddDate(1, 0, 0),
		KeyUsage:              x509.KeyUsageDigitalSignature | x509.KeyUsageCertSign,
		ExtKeyUsage:           []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
		IsCA:                  true,
		BasicConstraintsValid: true,
		DNSNames:              []string{"localhost"},
		IPAddresses:           []net.IP{net.IPv4(127, 0, 0, 1), net.IPv6loopback, ip},
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, &key.PublicKey, key)
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key}, err
}
