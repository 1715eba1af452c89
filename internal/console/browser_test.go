package console_test

import (
	"context"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"net/http"
	"os"
	"os/exec"
	"path"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/require"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/armid"
	"github.com/tenantry/tenantry/internal/sandbox"
	"github.com/tenantry/tenantry/internal/testing/rig"
)

// chromium starts a browser that reaches only loopback, and trusts the simulator's key.
func chromium(t *testing.T, r *rig.Rig) context.Context {
	program, err := exec.LookPath("chromium")
	if err != nil {
		require.Empty(t, os.Getenv("CI"), "CI needs chromium on PATH")
		t.Skip("there is no chromium on PATH")
	}
	block, _ := pem.Decode(r.Sim.CertPEM())
	certificate, err := x509.ParseCertificate(block.Bytes)
	require.NoError(t, err)
	key := sha256.Sum256(certificate.RawSubjectPublicKeyInfo)

	options := []chromedp.ExecAllocatorOption{
		chromedp.ExecPath(program), chromedp.Flag("no-sandbox", os.Geteuid() == 0),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"),
		chromedp.Flag("ignore-certificate-errors-spki-list", base64.StdEncoding.EncodeToString(key[:])),
	}
	for _, flag := range []string{
		"headless", "disable-gpu", "disable-quic", "no-first-run", "disable-background-networking", "disable-component-update", "disable-sync",
		"no-proxy-server", "disable-dev-shm-usage", "hide-scrollbars",
	} {
		options = append(options, chromedp.Flag(flag, true))
	}
	ctx, stop := context.WithTimeout(t.Context(), 3*time.Minute)
	t.Cleanup(stop)
	ctx, stop = chromedp.NewExecAllocator(ctx, options...)
	t.Cleanup(stop)
	ctx, stop = chromedp.NewContext(ctx)
	t.Cleanup(stop)
	return ctx
}

// follow clicks something, and waits for the page that it leads to.
func follow(ctx context.Context, t *testing.T, selector string) {
	t.Helper()
	response, err := chromedp.RunResponse(ctx, chromedp.Click(chromedp.CSS(selector)))
	require.NoError(t, err, selector)
	require.EqualValues(t, 200, response.Status, selector)
}

func evaluate[T any](ctx context.Context, t *testing.T, expression string) T {
	t.Helper()
	value, err := chromedp.Run(ctx, chromedp.Evaluate[T](expression))
	require.NoError(t, err)
	return value
}

func TestRequestApproveAndSeeItGrantedInChromium(t *testing.T) {
	t.Parallel()
	r := rig.Start(t, rig.NoWorkers)
	ctx := chromium(t, r)

	require.NoError(t, chromedp.Do(ctx, chromedp.EmulateViewport(360, 740), chromedp.Navigate(r.Info.API+"/console/requests/new")))
	follow(ctx, t, "#user-requester")
	require.NoError(t, chromedp.Do(ctx,
		chromedp.SetValue(chromedp.CSS("#subscription"), roleForm("", "").Get("subscription")),
		chromedp.SendKeys(chromedp.CSS("#role"), "Contributor"),
		chromedp.SendKeys(chromedp.CSS("#reason"), "Incident 7"),
	))
	follow(ctx, t, "#submit")
	require.Equal(t, "Awaiting approval", evaluate[string](ctx, t, `document.querySelector("#status").innerText`))
	require.Equal(t, 360, evaluate[int](ctx, t, `document.documentElement.scrollWidth`), "it fits a phone")
	id := path.Base(evaluate[string](ctx, t, `location.pathname`))

	follow(ctx, t, "#sign-out")
	follow(ctx, t, "#sign-in")
	follow(ctx, t, "#user-approver")
	require.Contains(t, evaluate[string](ctx, t, `document.querySelector("article").innerText`), "Incident 7")
	follow(ctx, t, ".decision .primary")
	require.Equal(t, "Queued", evaluate[string](ctx, t, `document.querySelector("#status").innerText`))

	// Only now is there a worker, so only the page's own script can bring the news.
	r.Replica()
	rig.Eventually(t, "the page shows the grant", func() bool {
		return evaluate[string](ctx, t, `document.querySelector("#status").innerText`) == "Succeeded"
	})
	require.NotNil(t, r.Object(armid.RoleAssignment, r.Admin.Request(id).Plan.Steps[0].AzureID))
}

func TestReviewARolloutOnAPhoneInChromium(t *testing.T) {
	t.Parallel()
	r := rig.Start(t, rig.NoWorkers, rig.Rules(adminNeedsApproval), func(o *sandbox.Options) { o.Customers = 15 })
	ctx, input := chromium(t, r), tagEverywhere()
	input.Overrides = api.RolloutOverrides{customer(3): {"tagName": []byte(`"other"`)}}
	at := r.Info.API + "/console/rollouts/" + rig.As[api.Rollout](r.Admin.Do(http.MethodPost, "/v1/rollouts", input), http.StatusAccepted).ID

	require.NoError(t, chromedp.Do(ctx, chromedp.EmulateViewport(360, 740), chromedp.Navigate(at)))
	follow(ctx, t, "#user-auditor")
	inView := evaluate[[]string](ctx, t, `[...document.querySelectorAll(".plan")].map((plan) => plan.innerText)`)
	require.Len(t, inView, 2)
	require.Regexp(t, `(?s)for 14 targets.*customer-1, .*And 2 more`, inView[0])
	require.Regexp(t, `(?s)customer-3.*An override sets tagName to "other"`, inView[1])
	require.Equal(t, 360, evaluate[int](ctx, t, `document.documentElement.scrollWidth`), "it fits a phone")
	follow(ctx, t, ".decision .primary")
	require.Contains(t, evaluate[string](ctx, t, `document.querySelector(".facts").innerText`), "Waves may start until")
}
