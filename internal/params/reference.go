package params

import (
	"bytes"
	"encoding/json"
	"errors"
	"regexp"
)

const referenceShape = `{"reference": {"keyVault": {"id": "/subscriptions/…/vaults/NAME"}, "secretName": "NAME"}}`

const (
	vaultIDPattern       = `^/subscriptions/[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}/resourceGroups/[\pL\pN_().-]*[\pL\pN_()-]/providers/Microsoft\.KeyVault/vaults/[0-9a-z-]{3,24}$`
	secretNamePattern    = `^[0-9A-Za-z-]{1,127}$`
	secretVersionPattern = `^[0-9A-Za-z]{0,64}$`
)

var (
	vaultID       = regexp.MustCompile("(?i)" + vaultIDPattern)
	secretName    = regexp.MustCompile(secretNamePattern)
	secretVersion = regexp.MustCompile(secretVersionPattern)
)

// Reference names a secret in a key vault, in ARM's shape. Whether the vault is
// in the right tenant is for the caller to check.
type Reference struct {
	KeyVault struct {
		ID string `json:"id"`
	} `json:"keyVault"`
	SecretName    string `json:"secretName"`
	SecretVersion string `json:"secretVersion,omitempty"`
}

// IsReference reports whether v is an object whose single key is "reference".
func IsReference(v json.RawMessage) bool {
	_, ok := wrapped(v, "reference")
	return ok
}

// ParseReference reads {"reference": {...}}. Its errors never quote the value.
func ParseReference(v json.RawMessage) (Reference, error) {
	content, ok := wrapped(v, "reference")
	decoder := json.NewDecoder(bytes.NewReader(content))
	decoder.DisallowUnknownFields()
	var ref Reference
	switch {
	case !ok || decoder.Decode(&ref) != nil:
		return Reference{}, errors.New("a secret is given only as a Key Vault reference: " + referenceShape)
	case !vaultID.MatchString(ref.KeyVault.ID):
		return Reference{}, errors.New("keyVault.id must be /subscriptions/ID/resourceGroups/NAME/providers/Microsoft.KeyVault/vaults/NAME")
	case !secretName.MatchString(ref.SecretName):
		return Reference{}, errors.New("secretName must be 1 to 127 letters, digits and hyphens")
	case !secretVersion.MatchString(ref.SecretVersion):
		return Reference{}, errors.New("secretVersion must be at most 64 letters and digits")
	}
	return ref, nil
}
