package config

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/caarlos0/env/v11"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/tenantry/tenantry/internal/azure"
	"github.com/tenantry/tenantry/internal/governance"
	"github.com/tenantry/tenantry/internal/textfile"
)

// EnvPrefix starts the name of each variable that overrides a setting.
const EnvPrefix = "TENANTRY_"

// Load reads a file, then the environment, then the overrides, and checks the
// result. Its error has a line for each fault, with the file, line and field.
func Load(path string, overrides ...func(*Config)) (*Config, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	document, err := textfile.ReadOne(path, file)
	if err != nil {
		return nil, err
	}
	dir, err := filepath.Abs(filepath.Dir(path))
	if err != nil {
		return nil, err
	}
	c, d := Default(), decoder{document: document, dir: dir}
	if d.decode("", document.JSON, reflect.ValueOf(c).Elem()); d.faults != nil {
		return nil, d.faults.in(document)
	}
	if err := c.readEnvironment(); err != nil {
		return nil, err
	}
	c.respell()
	for _, override := range overrides {
		override(c)
	}
	if found := c.readSecrets(); found != nil {
		return nil, found.in(document)
	}
	if c.Console.ClientID != "" && len(c.Console.TenantIDs) == 0 {
		c.Console.TenantIDs = c.Auth.Tenants
	}
	if found := c.check(); found != nil {
		return nil, found.in(document)
	}
	return c, nil
}

// respell gives each choice from a fixed set its usual spelling.
func (c *Config) respell() {
	c.Azure.Cloud.Name = spelled(c.Azure.Cloud.Name, azure.CloudPublic, azure.CloudUSGovernment, azure.CloudChina, azure.CloudCustom)
	for name, credential := range c.Azure.Credentials {
		credential.Type = spelled(credential.Type, azure.WorkloadIdentity, azure.ManagedIdentity, azure.Certificate, azure.Secret, azure.AzureCLI)
		c.Azure.Credentials[name] = credential
	}
	for name, hook := range c.Hooks {
		hook.Type = spelled(hook.Type, StandardWebhooks, EventGrid)
		c.Hooks[name] = hook
	}
}

// spelled returns the choice that differs from typed only in case and spaces around it, or else typed.
func spelled[T ~string](typed T, choices ...T) T {
	for _, choice := range choices {
		if strings.EqualFold(strings.TrimSpace(string(typed)), string(choice)) {
			return choice
		}
	}
	return typed
}

func (c *Config) readEnvironment() error {
	before := *c
	parse := func(into any, prefix string) error {
		return env.ParseWithOptions(into, env.Options{Prefix: EnvPrefix + prefix, UseFieldNameByDefault: true})
	}
	if err := errors.Join(parse(c, ""), parse(&c.Azure.Cloud, "AZURE_CLOUD_")); err != nil {
		return fmt.Errorf("a %s variable: %w", EnvPrefix, err)
	}
	// A secret from the environment replaces the file's, whichever form each has.
	was := before.secrets()
	for i, now := range c.secrets() {
		switch newValue, newFile := *now.value != *was[i].value, *now.file != *was[i].file; {
		case newValue && !newFile:
			*now.file = ""
		case newFile && !newValue:
			*now.value = ""
		}
	}
	return nil
}

// secret is a setting that may also be given as a file, under its name plus "File".
type secret struct {
	pointer     string
	value, file *string
}

func (c *Config) secrets() []secret {
	return []secret{
		{"/database/url", &c.Database.URL, &c.Database.URLFile},
		{"/database/migrationUrl", &c.Database.MigrationURL, &c.Database.MigrationURLFile},
		{"/webhooks/encryptionKey", (*string)(&c.Webhooks.EncryptionKey), &c.Webhooks.EncryptionKeyFile},
		{"/console/clientSecret", &c.Console.ClientSecret, &c.Console.ClientSecretFile},
		{"/console/sessionKey", (*string)(&c.Console.SessionKey), &c.Console.SessionKeyFile},
	}
}

func (c *Config) readSecrets() (found faults) {
	for _, s := range c.secrets() {
		s.read(&found)
	}
	for _, name := range slices.Sorted(maps.Keys(c.Hooks)) {
		hook := c.Hooks[name]
		secret{governance.Pointer("/hooks", name) + "/secret", &hook.Secret, &hook.SecretFile}.read(&found)
		c.Hooks[name] = hook
	}
	return found
}

func (s secret) read(found *faults) {
	if *s.file == "" {
		return
	}
	if *s.value != "" {
		found.add(s.pointer+"File", "give the secret or its file, not both")
		return
	}
	text, err := readSecret(*s.file)
	if err != nil {
		found.add(s.pointer+"File", "%v", err)
	}
	*s.value, *s.file = text, ""
}

// readSecret drops what editors and shells put around a secret: a byte order mark and a line end.
func readSecret(path string) (string, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return "", err
	}
	data, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return "", fmt.Errorf("%s: %w", path, err)
	}
	text := strings.TrimSpace(string(data))
	if text == "" {
		return "", fmt.Errorf("%s is empty", path)
	}
	return text, nil
}

// fault is a wrong setting. Its reason never quotes a value that may be secret.
type fault struct{ pointer, reason string }

type faults []fault

func (f *faults) add(pointer, format string, args ...any) {
	*f = append(*f, fault{pointer, fmt.Sprintf(format, args...)})
}

func (f faults) in(document *textfile.Document) error {
	errs := make([]error, len(f))
	for i, one := range f {
		errs[i] = document.Errorf(one.pointer, "%s", one.reason)
	}
	return errors.Join(errs...)
}
