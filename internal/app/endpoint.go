package app

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"time"

	"github.com/tenantry/tenantry/internal/config"
	"github.com/tenantry/tenantry/internal/handlers/edge"
	"github.com/tenantry/tenantry/internal/telemetry"
)

const (
	metricsPath = "/metrics"
	// callGrace is how long open calls have to end before they are cut off.
	callGrace = 15 * time.Second
)

// endpoint is a port and, once it serves, its HTTP server.
type endpoint struct {
	url      string
	listener net.Listener
	tls      *tls.Config
	server   *http.Server
}

func listen(address string, files config.TLS) (e *endpoint, err error) {
	e = &endpoint{url: "http://"}
	if files.Enabled() {
		e.url = "https://"
		if e.tls, err = loadTLS(files); err != nil {
			return nil, err
		}
	}
	if e.listener, err = net.Listen("tcp", address); err != nil {
		return nil, err
	}
	e.url += e.listener.Addr().String()
	return e, nil
}

func loadTLS(files config.TLS) (*tls.Config, error) {
	certificate, err := tls.LoadX509KeyPair(files.CertFile, files.KeyFile)
	if err != nil {
		return nil, fmt.Errorf("tls.certFile and tls.keyFile: %w", err)
	}
	return &tls.Config{Certificates: []tls.Certificate{certificate}, MinVersion: tls.VersionTLS12}, nil
}

func (e *endpoint) serve(handler http.Handler, maxConnections int, logger *slog.Logger, fail func(error)) {
	e.server = edge.NewServer(handler, maxConnections, logger)
	e.server.TLSConfig = e.tls
	go func() {
		var err error
		if e.tls != nil {
			err = e.server.ServeTLS(e.listener, "", "")
		} else {
			err = e.server.Serve(e.listener)
		}
		if !errors.Is(err, http.ErrServerClosed) {
			fail(fmt.Errorf("serving %s: %w", e.url, err))
		}
	}()
}

// shutdown may be called again, and whether or not the endpoint serves.
func (e *endpoint) shutdown() error {
	defer e.listener.Close()
	if e.server == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), callGrace)
	defer cancel()
	if e.server.Shutdown(ctx) != nil {
		return e.server.Close()
	}
	return nil
}

func metricsRoutes(tel *telemetry.Telemetry) http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET "+metricsPath, tel.MetricsHandler)
	return mux
}
