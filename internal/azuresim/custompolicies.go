package azuresim

import (
	"cmp"
	"hash/fnv"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

const largestPolicyRequest = 1 << 20

// checkPolicyTexts checks the name and the texts that all policy resources have.
func (c *call) checkPolicyTexts(noun string, longestName int, displayName, description string) *reply {
	barred := func(r rune) bool { return unicode.IsControl(r) || strings.ContainsRune(`<>%&:\?`, r) }
	switch {
	case len(c.body) > largestPolicyRequest:
		return failure(http.StatusRequestEntityTooLarge, "RequestContentTooLarge", "A policy request has at most 1048576 bytes.")
	case longerThan(c.name, longestName) || strings.ContainsFunc(c.name, barred) || strings.HasSuffix(c.name, " "):
		return invalid("Invalid"+noun+"Name", "The name '%s' has a barred character, or more than %d.", c.name, longestName)
	case longerThan(displayName, 128):
		return invalid("Invalid"+noun+"DisplayName", "A display name has at most 128 characters.")
	case longerThan(description, 512):
		return invalid("Invalid"+noun+"Description", "A description has at most 512 characters.")
	}
	return nil
}

// checkQuota refuses a new object once its scope holds the most of its type.
func (c *call) checkQuota(noun string, most int) *reply {
	if c.stored() == nil && c.at.shelf().countAt(c.armType, c.scopeKey()) >= most {
		return invalid(noun+"QuotaExceeded", "The scope '%s' already has the most allowed, %d.", c.scope, most)
	}
	return nil
}

func putDefinition(c *call) *reply {
	var sent definition
	if refusal := c.read(&sent); refusal != nil {
		return refusal
	}
	p, old := &sent.Properties, c.stored()
	armType, noun, most, status, complete := typePolicyDefinition, "PolicyDefinition", 500, http.StatusCreated, completeRule
	if c.is(typePolicySet) {
		armType, noun, most, status, complete = typePolicySet, "PolicySetDefinition", 200, createdOrOK(old), c.completeMembers
	}
	if scope := parsePath(c.scope); !scope.is(typeSubscription) && !scope.is(typeManagementGroup) {
		return invalid("Invalid"+noun+"Scope", "A definition lives at a subscription or a management group.")
	}
	if refusal := cmp.Or(
		c.checkPolicyTexts(noun, 64, p.DisplayName, p.Description), c.checkQuota(noun, most),
		completeDeclarations(p.Parameters), complete(p), c.checkParameterChange(p.Parameters),
	); refusal != nil {
		return refusal
	}
	sent.envelope, sent.SystemData = envelopeOf(c.ownID(armType), armType), c.stampSystemData(old)
	p.PolicyType, p.Metadata, p.Version = "Custom", c.stampMetadata(p.Metadata, old), sent.version()
	p.Versions = []string{p.Version}
	o := newObject(sent.ID, sent)
	c.world.write(c.at, o)
	return o.reply(status)
}

// completeDeclarations checks each parameter's type and gives it ARM's spelling.
func completeDeclarations(ds declarations) *reply {
	for _, name := range sortedNames(ds) {
		d := ds[name]
		i := slices.IndexFunc(policyParameterTypes, func(t string) bool { return strings.EqualFold(t, d.Type) })
		if i < 0 {
			return invalid("InvalidPolicyParameterType", "The parameter '%s' has the unknown type '%s'.", name, d.Type)
		}
		d.Type = policyParameterTypes[i]
		ds[name] = d
	}
	return nil
}

func (c *call) checkParameterChange(sent declarations) *reply {
	old := c.stored()
	if old == nil {
		return nil
	}
	before := view[definition](old).Properties.Parameters
	for _, name := range sortedNames(before) {
		if _, kept := lookupFold(sent, name); !kept {
			return invalid("InvalidPolicyParameterUpdate", "The parameter '%s' cannot be removed.", name)
		}
	}
	for _, name := range sortedNames(sent) {
		if _, was := lookupFold(before, name); !was && sent[name].DefaultValue == nil && c.definitionUser() != nil {
			return invalid("InvalidPolicyParameterUpdate", "The parameter '%s' needs a default, since the definition is in use.", name)
		}
	}
	return nil
}

func completeRule(p *definitionProperties) *reply {
	rule := *decodeLeniently[value](p.Rule)
	if !known(field(rule, "if")) || textOf(field(rule, "then", "effect")) == "" {
		return invalid("InvalidPolicyRule", "A policy rule needs 'if' and 'then.effect'.")
	}
	p.Mode = cmp.Or(p.Mode, "Indexed")
	// A deployed template has parameters of its own.
	if deployment, ok := field(rule, "then", "details", "deployment", "properties").(map[string]value); ok {
		delete(deployment, "template")
	}
	return checkParameterUse(p.Parameters, []value{rule, *decodeLeniently[value](p.ExternalEvaluation)})
}

var parameterUse = regexp.MustCompile(`(?i)parameters\(\s*'([^']*)'\s*\)`)

// checkParameterUse wants each parameter used, and each one used declared.
func checkParameterUse(declared declarations, user value) *reply {
	used := map[string]bool{}
	walk(user, func(scalar value) {
		if text := textOf(scalar); isExpression(text) {
			for _, match := range parameterUse.FindAllStringSubmatch(text, -1) {
				used[match[1]] = true
			}
		}
	})
	for _, name := range sortedNames(used) {
		if _, ok := lookupFold(declared, name); !ok {
			return invalid("InvalidPolicyParameters", "The parameter '%s' is used but not declared.", name)
		}
	}
	for _, name := range sortedNames(declared) {
		if _, ok := lookupFold(used, name); !ok {
			return invalid("UnusedPolicyParameters", "The parameter '%s' is declared but not used.", name)
		}
	}
	return nil
}

func (c *call) completeMembers(p *definitionProperties) *reply {
	const code = "InvalidCreatePolicySetDefinitionRequest"
	if len(p.Members) == 0 || len(p.Members) > 1000 || len(p.Parameters) > 400 {
		return invalid(code, "An initiative has 1 to 1000 members and at most 400 parameters.")
	}
	var passed []value
	references := map[string]bool{}
	for i := range p.Members {
		m := &p.Members[i]
		o := c.world.definition(c.at.tenant, m.DefinitionID)
		if o == nil || !o.is(typePolicyDefinition) {
			return missingDefinition(http.StatusBadRequest, parsePath(m.DefinitionID))
		}
		if !c.at.covers(o.scopeKey(), c.key) {
			return invalid(code, "The policy definition '%s' is out of the initiative's scope.", o.id)
		}
		policy, given := view[definition](o), arguments{}
		for name, arg := range m.Parameters {
			given[name] = argument{Value: evaluate(arg.Value, func(string, []value) value { return unknown{} })}
			passed = append(passed, arg.Value)
		}
		if policy.serves(m.Version) {
			if refusal := policy.Properties.Parameters.checkPolicyArguments(given, o.name); refusal != nil {
				return refusal
			}
		}
		m.ReferenceID, m.Version = cmp.Or(m.ReferenceID, inventedReference(*m)), cmp.Or(m.Version, policy.floatingVersion())
		if references[strings.ToLower(m.ReferenceID)] {
			return invalid(code, "The reference id '%s' is used twice.", m.ReferenceID)
		}
		references[strings.ToLower(m.ReferenceID)] = true
	}
	return checkParameterUse(p.Parameters, passed)
}

// inventedReference is a number that, like ARM's, follows from the member's content.
func inventedReference(m member) string {
	hash := fnv.New64a()
	hash.Write(encode(m))
	return strconv.FormatUint(hash.Sum64(), 10)
}
