// Package armid is the one grammar of ARM scopes and ids.
//
// The Azure SDK puts a scope into a URL unescaped, so a stray '#', '?' or ".."
// would aim a call at another resource. Nothing reaches ARM except through the
// types here.
package armid

import (
	"errors"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/google/uuid"
)

// Level says what a scope names.
type Level int

// The levels of a scope. The zero Scope has none.
const (
	Root Level = iota + 1
	// TenantResource is a provider, or one of its resources, outside any subscription.
	TenantResource
	ManagementGroup
	Subscription
	ResourceGroup
	Resource
)

const (
	maxScopeLength         = 2048
	maxResourceGroupLength = 90
	managementGroups       = "/providers/Microsoft.Management/managementGroups/"
)

// Scope is a place in ARM's hierarchy. Its keywords are in ARM's usual case and
// its names as they were written; compare scopes with Equal or by Key.
type Scope struct {
	text         string
	level        Level
	subscription uuid.UUID
}

// SubscriptionScope returns the scope of a whole subscription.
func SubscriptionScope(id uuid.UUID) Scope {
	return Scope{"/subscriptions/" + id.String(), Subscription, id}
}

// ParseScope reads a scope. Outer spaces and slashes are ignored; anything else
// that is odd is an error, never a wider scope.
func ParseScope(text string) (Scope, error) {
	text = strings.TrimSpace(text)
	switch {
	case text == "":
		return Scope{}, errors.New("it is empty; write a scope such as /subscriptions/{id}")
	case text == "/":
		return Scope{text: "/", level: Root}, nil
	case len(text) > maxScopeLength:
		return Scope{}, fmt.Errorf("it is longer than %d bytes", maxScopeLength)
	}
	segments := strings.Split(strings.Trim(text, "/"), "/")
	for i, segment := range segments {
		if err := CheckName(segment); err != nil {
			return Scope{}, fmt.Errorf("segment %d %w", i+1, err)
		}
	}

	var scope Scope
	next := 0
	if strings.EqualFold(segments[0], "subscriptions") {
		if len(segments) < 2 {
			return Scope{}, errors.New(`"subscriptions" must be followed by a subscription's id`)
		}
		id, err := ParseGUID(segments[1])
		if err != nil {
			return Scope{}, fmt.Errorf("the subscription %w", err)
		}
		segments[0], segments[1] = "subscriptions", id.String()
		scope.level, scope.subscription, next = Subscription, id, 2
	}
	if scope.level == Subscription && next < len(segments) && strings.EqualFold(segments[next], "resourceGroups") {
		if len(segments) < 4 {
			return Scope{}, errors.New(`"resourceGroups" must be followed by a resource group's name`)
		}
		if name := segments[3]; utf8.RuneCountInString(name) > maxResourceGroupLength || strings.HasSuffix(name, ".") {
			return Scope{}, fmt.Errorf("the resource group %q must have at most %d characters and not end with a dot", name, maxResourceGroupLength)
		}
		segments[2], scope.level, next = "resourceGroups", ResourceGroup, 4
	}
	if next < len(segments) {
		if err := checkResourcePath(segments, next); err != nil {
			return Scope{}, err
		}
		scope.level = Resource
	}
	scope.text = "/" + strings.Join(segments, "/")
	if next == 0 {
		scope.level = TenantResource
		if len(segments) == 4 && strings.EqualFold(segments[1]+"/"+segments[2], "Microsoft.Management/managementGroups") {
			scope.text, scope.level = managementGroups+segments[3], ManagementGroup
		}
	}
	return scope, nil
}

// checkResourcePath checks segments[from:] against
// providers/{namespace}(/{type}/{name})+, repeated for extension resources.
func checkResourcePath(segments []string, from int) error {
	if !strings.EqualFold(segments[from], "providers") {
		expected := map[int]string{0: `"subscriptions" or `, 2: `"resourceGroups" or `}[from]
		return fmt.Errorf(`segment %d is %q, where %s"providers" was expected`, from+1, segments[from], expected)
	}
	for i := from; i < len(segments); i += 2 {
		if i+1 == len(segments) {
			return fmt.Errorf("segment %d, %q, must be followed by a name", i+1, segments[i])
		}
		if !strings.EqualFold(segments[i], "providers") {
			continue
		}
		segments[i] = "providers"
		if !strings.Contains(segments[i+1], ".") {
			return fmt.Errorf("segment %d is %q, where a provider such as Microsoft.Storage was expected", i+2, segments[i+1])
		}
		// Only a provider at the top, such as /providers/Microsoft.Capacity, is a scope by itself.
		if i > 0 && (i+2 == len(segments) || strings.EqualFold(segments[i+2], "providers")) {
			return fmt.Errorf("the provider %q must be followed by a resource's type and name", segments[i+1])
		}
	}
	return nil
}

// CheckName reports why name cannot be one segment of an ARM path. Its error
// reads on from the name of the thing checked.
func CheckName(name string) error {
	switch {
	case name == "":
		return errors.New("is empty")
	case name == "." || name == "..":
		return fmt.Errorf("is %q, which would lead to another resource", name)
	case name != strings.TrimSpace(name):
		return fmt.Errorf("(%q) starts or ends with a space", name)
	}
	for _, r := range name {
		if strings.ContainsRune(`#?%\/|<>{}`, r) || r == utf8.RuneError || !unicode.IsPrint(r) {
			return fmt.Errorf("(%q) contains %q, which ARM ids cannot", name, r)
		}
	}
	return nil
}

func (s Scope) String() string { return s.text }

// Key is the same for all spellings of one scope.
func (s Scope) Key() string { return strings.ToLower(s.text) }

// Level says what the scope names.
func (s Scope) Level() Level { return s.level }

// IsZero reports whether s is no scope at all.
func (s Scope) IsZero() bool { return s.level == 0 }

// Subscription returns the subscription that the scope is in, if any.
func (s Scope) Subscription() (uuid.UUID, bool) { return s.subscription, s.level >= Subscription }

// Container returns the scope's subscription or, above subscriptions, the scope
// itself: the widest place that one list call covers.
func (s Scope) Container() Scope {
	if id, ok := s.Subscription(); ok {
		return SubscriptionScope(id)
	}
	return s
}

// ResourceGroup returns the resource group that the scope is or lies in, or zero.
func (s Scope) ResourceGroup() Scope {
	segments := strings.SplitN(s.text, "/", 6)
	if s.level < ResourceGroup || !strings.EqualFold(segments[3], "resourceGroups") {
		return Scope{}
	}
	group, _ := ParseScope(strings.Join(segments[:5], "/")) // it is the start of a scope
	return group
}

// Name returns the last segment.
func (s Scope) Name() string { return s.text[strings.LastIndexByte(s.text, '/')+1:] }

// Equal reports whether both name the same place.
func (s Scope) Equal(other Scope) bool { return strings.EqualFold(s.text, other.text) }

// Contains reports whether other is s or lies under it by its path. Which
// subscriptions a management group holds is not written in a path.
func (s Scope) Contains(other Scope) bool {
	if s.IsZero() || other.IsZero() {
		return false
	}
	return s.level == Root || s.Equal(other) || strings.HasPrefix(other.Key(), s.Key()+"/")
}

// MarshalText implements encoding.TextMarshaler.
func (s Scope) MarshalText() ([]byte, error) { return []byte(s.text), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (s *Scope) UnmarshalText(text []byte) (err error) {
	*s, err = ParseScope(string(text))
	return err
}
