package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/tenantry/tenantry/internal/azuresim"
	"github.com/tenantry/tenantry/internal/testing/rig"
)

// terraform is an installation of Terraform and azurerm.
type terraform struct{ prefix string }

// installTerraform installs both from conda-forge into the user's cache, unless they are there.
func installTerraform(ctx context.Context) (*terraform, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return nil, err
	}
	t := &terraform{filepath.Join(cache, "tenantry-bench", "terraform-1.15.5-azurerm-4.74.0")}
	if _, err := os.Stat(filepath.Join(t.prefix, "bin", "terraform")); err == nil {
		return t, nil
	}
	install := exec.CommandContext(ctx, "micromamba", "create", "-y", "-q", "-p", t.prefix, "-c", "conda-forge", "terraform=1.15.5", "terraform-provider-azurerm=4.74.0")
	if output, err := install.CombinedOutput(); err != nil {
		return nil, fmt.Errorf("installing Terraform with micromamba (-quick needs neither): %w\n%s", err, output)
	}
	return t, nil
}

// workspace is a Terraform configuration aimed at a new simulator, of the same settings as Tenantry's.
type workspace struct {
	*bench
	sim *azuresim.Simulator
	dir string
}

// provider signs in to one tenant and works in one subscription, and keeps azurerm on loopback.
func (w *workspace) provider(alias string, tenant int, subscription string) string {
	credential := w.sim.Tenants()[tenant].Credential
	return fmt.Sprintf(`provider "azurerm" {
  alias           = %q
  tenant_id       = %q
  client_id       = %q
  client_secret   = %q
  subscription_id = %q
  metadata_host   = %q
  use_cli         = false
  use_msi         = false
  use_oidc        = false
  resource_provider_registrations = "none"
  features {}
}
`, alias, credential.TenantID, credential.ClientID, credential.ClientSecret, filepath.Base(subscription), w.host())
}

// The tenants that have a credential, by their place in Simulator.Tenants.
const (
	asHome     = 0
	asFabrikam = 2
	asTailspin = 3
)

func (w *workspace) host() string { return strings.TrimPrefix(w.sim.URL(), "https://") }

// workspace stops whatever else is running, so that Terraform too has the machine to itself.
func (b *bench) workspace(subscriptions int, configuration func(*workspace) string) *workspace {
	b.cleanUp()
	var err error
	w := &workspace{bench: b}
	w.sim, err = azuresim.Start(azuresim.Options{Latency: azuresim.LatencyFixed, Subscriptions: subscriptions})
	b.must(err)
	b.Cleanup(func() { _ = w.sim.Close() }) // its state is thrown away
	w.dir, err = os.MkdirTemp(b.dir, "terraform-")
	b.must(err)
	for name, text := range map[string]string{
		"ca.pem":  string(w.sim.CertPEM()),
		"cli.rc":  fmt.Sprintf("provider_installation {\n  filesystem_mirror {\n    path = %q\n  }\n}\n", filepath.Join(b.terraform.prefix, "plugins")),
		"main.tf": configuration(w),
	} {
		b.must(os.WriteFile(filepath.Join(w.dir, name), []byte(text), 0o600))
	}
	w.run("init")
	return w
}

// run returns how long a command took that must succeed. With -detailed-exitcode, that means a plan with no change.
func (w *workspace) run(args ...string) time.Duration {
	command := exec.CommandContext(w.ctx, filepath.Join(w.terraform.prefix, "bin", "terraform"), append(args, "-no-color")...)
	command.Dir, command.Env = w.dir, []string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + w.dir, "CHECKPOINT_DISABLE=1", "ARM_PROVIDER_ENHANCED_VALIDATION=false", "ARM_METADATA_HOSTNAME=" + w.host(),
		"TF_CLI_CONFIG_FILE=" + filepath.Join(w.dir, "cli.rc"), "SSL_CERT_FILE=" + filepath.Join(w.dir, "ca.pem"),
	}
	start := time.Now()
	if output, err := command.CombinedOutput(); err != nil {
		w.Fatalf("terraform %s: %v\n%s", args[0], err, output[max(0, len(output)-2000):])
	}
	return time.Since(start)
}

func (w *workspace) apply(parallelism int) time.Duration {
	return w.run("apply", "-auto-approve", fmt.Sprint("-parallelism=", parallelism))
}

// grantsFor is 1,000 role assignments over tailspin's first subscriptions.
func grantsFor(subscriptions int) func(*workspace) string {
	return func(w *workspace) string {
		return w.provider("tailspin", asTailspin, rig.Tailspin.Subscription(1)) + fmt.Sprintf(`
resource "azurerm_role_assignment" "reader" {
  provider           = azurerm.tailspin
  count              = 1000
  scope              = format("/subscriptions/dddddddd-1111-4000-8000-%%012d", 1 + count.index %% %[1]d)
  role_definition_id = format("/subscriptions/dddddddd-1111-4000-8000-%%012d/providers/Microsoft.Authorization/roleDefinitions/%[2]s", 1 + count.index %% %[1]d)
  principal_id       = format("99999999-0000-4000-8000-%%012d", count.index)
  principal_type     = "User"
  timeouts {
    create = "120m"
    read   = "120m"
  }
}
`, subscriptions, rig.Reader)
	}
}

// policyFor is a policy with an identity, and that identity's grant, through Lighthouse.
func policyFor(w *workspace, customer rig.Tenant, dependsOn string) string {
	return w.provider("home", asHome, customer.Subscription(1)) + fmt.Sprintf(`
resource "azurerm_resource_group_policy_assignment" "tags" {
  provider             = azurerm.home
  name                 = "tags"
  resource_group_id    = %[1]q
  policy_definition_id = %[2]q
  parameters           = jsonencode({ tagName = { value = "project" } })
  location             = "westeurope"
  identity { type = "SystemAssigned" }
  depends_on = [%[5]s]
}
resource "azurerm_role_assignment" "identity" {
  provider                               = azurerm.home
  scope                                  = %[1]q
  role_definition_id                     = "%[3]s/providers/Microsoft.Authorization/roleDefinitions/%[4]s"
  principal_id                           = azurerm_resource_group_policy_assignment.tags.identity[0].principal_id
  principal_type                         = "ServicePrincipal"
  delegated_managed_identity_resource_id = azurerm_resource_group_policy_assignment.tags.id
}
`, customer.Group("rg-app"), rig.InheritTag, customer.Subscription(1), rig.Contributor, dependsOn)
}

// crossTenantJobFor is the same as the requests of crossTenantJob.
func crossTenantJobFor(w *workspace) string {
	var authorizations string
	for _, granted := range rig.Fabrikam.Delegate("", "").Delegation.Authorizations {
		authorizations += fmt.Sprintf("  authorization {\n    principal_id = %q\n    role_definition_id = %q\n", granted.PrincipalID, granted.RoleDefinitionID)
		if roles := granted.DelegatedRoleDefinitionIds; roles != nil {
			authorizations += fmt.Sprintf("    delegated_role_definition_ids = %q\n", roles)
		}
		authorizations += "  }\n"
	}
	subscription := rig.Fabrikam.Subscription(1)
	return w.provider("fabrikam", asFabrikam, subscription) + fmt.Sprintf(`
resource "azurerm_lighthouse_definition" "offer" {
  provider           = azurerm.fabrikam
  name               = "Managed services"
  scope              = %[1]q
  managing_tenant_id = %[2]q
%[3]s}
resource "azurerm_lighthouse_assignment" "delegation" {
  provider                 = azurerm.fabrikam
  scope                    = %[1]q
  lighthouse_definition_id = azurerm_lighthouse_definition.offer.id
}
`, subscription, rig.Home.ID(), authorizations) + policyFor(w, rig.Fabrikam, "azurerm_lighthouse_assignment.delegation")
}

// beside prints how many times faster Tenantry was.
func (b *bench) beside(work string, ours, theirs time.Duration, goal float64) {
	ratio := theirs.Seconds() / ours.Seconds()
	b.goal("· "+work, fmt.Sprintf("%g times", goal), ratio >= goal, "%s, so Tenantry is %.1f times as fast", s(theirs), ratio)
}
