package sandbox_test

import (
	"context"
	"io"
	"net/http"
	"os"
	"regexp"
	"testing"

	"github.com/goccy/go-yaml"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel/metric"

	"github.com/tenantry/tenantry/client"
	"github.com/tenantry/tenantry/internal/app"
	"github.com/tenantry/tenantry/internal/azuresim"
	"github.com/tenantry/tenantry/internal/config"
	"github.com/tenantry/tenantry/internal/sandbox"
	"github.com/tenantry/tenantry/internal/telemetry"
)

// eagerMeters starts each counter at zero, so that those of rare events are scraped too.
type eagerMeters struct{ metric.MeterProvider }

func (p eagerMeters) Meter(name string, opts ...metric.MeterOption) metric.Meter {
	return eagerMeter{p.MeterProvider.Meter(name, opts...)}
}

type eagerMeter struct{ metric.Meter }

func (m eagerMeter) Int64Counter(name string, opts ...metric.Int64CounterOption) (metric.Int64Counter, error) {
	counter, err := m.Meter.Int64Counter(name, opts...)
	counter.Add(context.Background(), 0)
	return counter, err
}

// scrapeAfterWork returns the metrics of a sandbox in which a grant was throttled and then refused.
func scrapeAfterWork(t *testing.T) string {
	t.Helper()
	tel, err := telemetry.Setup(t.Context(), telemetry.Options{LogWriter: io.Discard})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, tel.Shutdown(context.Background())) })
	tel.MeterProvider = eagerMeters{tel.MeterProvider}
	box := start(t, sandbox.Options{
		Options: app.Options{Telemetry: tel}, Configure: func(c *config.Config) { c.MetricsListen = "127.0.0.1:0" },
	})
	box.Sim.AddFault(azuresim.Fault{Method: "PUT", Status: http.StatusTooManyRequests, Headers: map[string]string{"Retry-After": "1"}})
	box.Sim.AddFault(azuresim.Fault{Method: "PUT", Status: http.StatusBadRequest, Body: `{"error": {"code": "BadRequest"}}`})
	require.Equal(t, client.RequestStatusFailed, call[client.Request](t, box, "POST", "/v1/requests", grant, true).Status)
	require.Equal(t, client.RequestStatusSucceeded, call[client.Request](t, box, "POST", "/v1/requests", grant, true).Status)

	response, err := http.Get(box.App.MetricsURL())
	require.NoError(t, err)
	defer response.Body.Close()
	scraped, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	return string(scraped)
}

func TestAlertsAndDocsNameRealMetrics(t *testing.T) {
	t.Parallel()
	scraped := scrapeAfterWork(t)
	page, err := os.ReadFile("../../docs/operations.md")
	require.NoError(t, err)
	text, err := os.ReadFile("../../deploy/prometheus/alerts.yaml")
	require.NoError(t, err)
	var file struct {
		Groups []struct {
			Rules []struct{ Alert, Expr string }
		}
	}
	require.NoError(t, yaml.Unmarshal(text, &file))
	require.NotEmpty(t, file.Groups[0].Rules)

	emitted := func(pattern string) bool { return regexp.MustCompile("(?m)^" + pattern).MatchString(scraped) }
	selector, matcher := regexp.MustCompile(`(\w+_\w+)(?:\{(.*?)\})?`), regexp.MustCompile(`(\w+)=(~?)("[^"]*")`)
	for _, rule := range file.Groups[0].Rules {
		require.Contains(t, string(page), "\n### "+rule.Alert+"\n", "each alert has a runbook entry")
		selectors := selector.FindAllStringSubmatch(rule.Expr, -1)
		require.NotEmpty(t, selectors, rule.Alert)
		for _, found := range selectors {
			require.True(t, emitted(found[1]+"[{ ]"), "%s needs %s", rule.Alert, found[1])
			for _, label := range matcher.FindAllStringSubmatch(found[2], -1) {
				want := label[1] + "="
				if label[2] == "" {
					want += label[3]
				}
				require.True(t, emitted(found[1]+`\{(.*,)?`+want), "%s needs %s with %s", rule.Alert, found[1], want)
			}
		}
	}
	for _, found := range regexp.MustCompile("`((?:tenantry|http_server)_\\w+)`").FindAllStringSubmatch(string(page), -1) {
		require.True(t, emitted("# TYPE "+found[1]+" "), "the docs name %s", found[1])
	}
}
