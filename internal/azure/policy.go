package azure

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/google/uuid"

	"github.com/tenantry/tenantry/internal/armid"
	"github.com/tenantry/tenantry/internal/params"
	"github.com/tenantry/tenantry/internal/params/rawjson"
)

// Policy is the digest of a policy definition or an initiative.
type Policy struct {
	ID                         armid.ID
	DisplayName, Version, Mode string
	Parameters                 *params.Declarations
	// Roles are those that a definition's identity needs. An initiative's are its members'.
	Roles []uuid.UUID
	// Effect is as written, so it may be an expression.
	Effect string
	// Details is the then.details of a custom definition.
	Details json.RawMessage
	Members []Member
	// Digest stands for all that a custom one does. It is the same for the body sent and the object that ARM shows.
	Digest string

	// versions are all that ARM holds. It is nil if ARM did not say.
	versions []string
}

// Member is a policy in an initiative.
type Member struct {
	Definition           armid.ID
	ReferenceID, Version string
	// Parameters are wrapped, as ARM holds them.
	Parameters map[string]json.RawMessage

	compiled *atomic.Pointer[compiledMember]
}

type compiledMember struct {
	against *params.Declarations
	member  *params.Member
}

// Compiled returns what the initiative passes to the member's definition, parsed
// once for as long as both are cached. The member must come from ParsePolicy.
func (m Member) Compiled(definition *Policy) *params.Member {
	known := m.compiled.Load()
	if known == nil || known.against != definition.Parameters {
		known = &compiledMember{definition.Parameters, params.CompileMember(m.Parameters, definition.Parameters)}
		m.compiled.Store(known)
	}
	return known.member
}

type roleList struct{ RoleDefinitionIDs []string }

// ParsePolicy digests a definition or an initiative in ARM's shape, {"properties": …}.
func ParsePolicy(id armid.ID, object json.RawMessage) (*Policy, error) {
	var definition struct {
		Properties struct {
			DisplayName, Version, Mode string
			Versions                   []string
			Parameters                 json.RawMessage
			PolicyRule                 struct {
				Then struct {
					Effect  string
					Details json.RawMessage
				}
			}
			ExternalEvaluationEnforcementSettings roleList
			PolicyDefinitions                     []struct {
				PolicyDefinitionID, PolicyDefinitionReferenceID, DefinitionVersion string
				Parameters                                                         map[string]json.RawMessage
			}
		}
	}
	if err := json.Unmarshal(object, &definition); err != nil {
		return nil, fmt.Errorf("the definition is malformed: %w", err)
	}
	p := &definition.Properties
	declarations, err := params.Parse(p.Parameters)
	if err != nil {
		return nil, fmt.Errorf("the definition's parameters are malformed: %w", err)
	}
	policy := &Policy{
		ID: id, DisplayName: clean(p.DisplayName), Version: cmp.Or(p.Version, "1.0.0"), Mode: p.Mode,
		Parameters: declarations, Effect: p.PolicyRule.Then.Effect, versions: p.Versions,
	}

	var details roleList
	// The details of an append are an array, and name no role.
	if raw := p.PolicyRule.Then.Details; len(raw) > 0 && raw[0] == '{' {
		if err := json.Unmarshal(raw, &details); err != nil {
			return nil, fmt.Errorf("roleDefinitionIds must be a list of role ids: %w", err)
		}
	}
	for _, text := range slices.Concat(details.RoleDefinitionIDs, p.ExternalEvaluationEnforcementSettings.RoleDefinitionIDs) {
		// Only the GUID counts, and what comes before it is spelled in many ways.
		role, err := armid.ParseGUID(text[strings.LastIndexByte(text, '/')+1:])
		if err != nil {
			return nil, fmt.Errorf("roleDefinitionIds holds %q, which is no role's id", text)
		}
		if !slices.Contains(policy.Roles, role) {
			policy.Roles = append(policy.Roles, role)
		}
	}

	for i, member := range p.PolicyDefinitions {
		id, err := armid.ParseID(member.PolicyDefinitionID, armid.PolicyDefinition)
		if err != nil {
			return nil, fmt.Errorf("member %d has a wrong policyDefinitionId: %w", i+1, err)
		}
		policy.Members = append(policy.Members, Member{
			id, member.PolicyDefinitionReferenceID, member.DefinitionVersion, member.Parameters, new(atomic.Pointer[compiledMember]),
		})
	}
	if !isBuiltIn(id) {
		policy.Digest, policy.Details = policy.digest(object), p.PolicyRule.Then.Details
	}
	return policy, nil
}

func (p *Policy) digest(object json.RawMessage) string {
	var definition struct {
		Properties struct{ PolicyRule json.RawMessage }
	}
	_ = json.Unmarshal(object, &definition) // it has been read once
	var parts []string
	for _, declared := range p.Parameters.All() {
		parts = append(parts, strings.ToLower(declared.Name)+"="+rawjson.Key(declared.Default))
	}
	for _, member := range p.Members {
		reference := strings.ToLower(member.ReferenceID)
		parts = append(parts, reference+" "+member.Definition.Key())
		for name, value := range member.Parameters {
			parts = append(parts, reference+" "+strings.ToLower(name)+"="+rawjson.Key(params.Unwrap(value)))
		}
	}
	slices.Sort(parts)
	if len(p.Members) == 0 {
		parts = append(parts, strings.ToLower(cmp.Or(p.Mode, "indexed")), rawjson.Key(definition.Properties.PolicyRule))
	}
	sum := sha256.Sum256([]byte(strings.Join(parts, "\n")))
	return hex.EncodeToString(sum[:12])
}

// Matches reports whether the policy's version fits a pin such as "1.*.*". An empty pin fits all.
func (p *Policy) Matches(pin string) bool { return versionFits(p.Version, pin) }

// versionFits compares the numbers. A suffix such as "-preview" is a version's
// state, which changes while the version stays the same.
func versionFits(version, pin string) bool {
	version, _, _ = strings.Cut(version, "-")
	pin, _, _ = strings.Cut(pin, "-")
	for pin != "" {
		var have, want string
		have, version, _ = strings.Cut(version, ".")
		want, pin, _ = strings.Cut(pin, ".")
		if want != "*" && want != have {
			return false
		}
	}
	return true
}

func versionNumbers(version string) []int {
	version, _, _ = strings.Cut(version, "-")
	var numbers []int
	for part := range strings.SplitSeq(version, ".") {
		number, _ := strconv.Atoi(part) // What is no number comes first.
		numbers = append(numbers, number)
	}
	return numbers
}
