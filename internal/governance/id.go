// Package governance holds Tenantry's concepts, their states and the rules by
// which those change. It does no I/O: state comes and goes through a Ledger.
package governance

import (
	"bytes"
	"encoding/base32"
	"strings"

	"github.com/google/uuid"
)

// ID names something of a tenant's. Its text carries the tenant, so it resolves
// without a search.
type ID[P prefix] struct {
	Tenant uuid.UUID
	Key    uuid.UUID
}

// The types of id.
type (
	RequestID    = ID[requestPrefix]
	AssignmentID = ID[assignmentPrefix]
	HoldID       = ID[holdPrefix]
	// RolloutID and WebhookID span tenants, and carry their creator's.
	RolloutID = ID[rolloutPrefix]
	WebhookID = ID[webhookPrefix]
)

type (
	prefix           interface{ prefix() string }
	requestPrefix    struct{}
	assignmentPrefix struct{}
	holdPrefix       struct{}
	rolloutPrefix    struct{}
	webhookPrefix    struct{}
)

func (requestPrefix) prefix() string    { return "req_" }
func (assignmentPrefix) prefix() string { return "asg_" }
func (holdPrefix) prefix() string       { return "hld_" }
func (rolloutPrefix) prefix() string    { return "rol_" }
func (webhookPrefix) prefix() string    { return "whk_" }

var idEncoding = base32.NewEncoding("abcdefghijklmnopqrstuvwxyz234567").WithPadding(base32.NoPadding)

// NewKey returns a key that sorts after those made before it.
func NewKey() uuid.UUID { return uuid.Must(uuid.NewV7()) }

// AssignmentIDFor returns the one id of the thing with this canonical identity.
func AssignmentIDFor(tenant uuid.UUID, identity string) AssignmentID {
	return AssignmentID{Tenant: tenant, Key: uuid.NewSHA1(tenant, []byte(identity))}
}

// IsZero reports whether id names nothing.
func (id ID[P]) IsZero() bool { return id.Key == uuid.Nil }

// Before reports whether id was made before other. It says nothing of assignments, whose keys are derived.
func (id ID[P]) Before(other ID[P]) bool { return KeyBefore(id.Key, other.Key) }

// KeyBefore reports whether one key from NewKey was made before another.
func KeyBefore(a, b uuid.UUID) bool { return bytes.Compare(a[:], b[:]) < 0 }

// String returns the public id, or "" for the zero ID.
func (id ID[P]) String() string {
	if id.IsZero() {
		return ""
	}
	var p P
	return p.prefix() + idEncoding.EncodeToString(append(id.Tenant[:], id.Key[:]...))
}

// Parse sets id from its public form, and reports whether that was one.
func (id *ID[P]) Parse(text string) bool {
	var p P
	encoded, prefixed := strings.CutPrefix(strings.TrimSpace(text), p.prefix())
	raw, err := idEncoding.DecodeString(encoded)
	if !prefixed || err != nil || len(raw) != 32 {
		return false
	}
	id.Tenant, id.Key = uuid.UUID(raw[:16]), uuid.UUID(raw[16:])
	return true
}

// MarshalText implements encoding.TextMarshaler.
func (id ID[P]) MarshalText() ([]byte, error) { return []byte(id.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (id *ID[P]) UnmarshalText(text []byte) error {
	if len(text) > 0 && !id.Parse(string(text)) {
		return Refuse(Malformed, "", "InvalidId", "%q is not an id of this type.", text)
	}
	return nil
}
