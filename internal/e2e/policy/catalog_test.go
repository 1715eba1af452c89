package policy

import (
	"compress/gzip"
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"os"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/armid"
	"github.com/tenantry/tenantry/internal/azuresim"
	"github.com/tenantry/tenantry/internal/params"
	"github.com/tenantry/tenantry/internal/params/paramstest"
	"github.com/tenantry/tenantry/internal/testing/rig"
	"github.com/tenantry/tenantry/internal/testing/shared"
)

const (
	withMissingRole   = "c5632066-946d-4766-9544-cd79bcc1286e"
	largestInitiative = "175daf90-21e1-4fec-b745-7b4c909aa94c"
)

// builtIn is one of Azure's policies or initiatives, with valid values and the roles that its files list.
type builtIn struct {
	*paramstest.Builtin
	values params.Values
	roles  []string
}

// published is a line of the catalogue, read without the service's code.
type published struct {
	Name       string
	Properties struct {
		Mode                   string
		Parameters, PolicyRule json.RawMessage
	}
}

func readPublished(t *testing.T) (all []published) {
	file, err := os.Open(shared.Path(t, "corpus", "builtin", "policy-definitions.jsonl.gz"))
	require.NoError(t, err)
	defer file.Close()
	lines, err := gzip.NewReader(file)
	require.NoError(t, err)
	for decoder := json.NewDecoder(lines); decoder.More(); {
		all = append(all, published{})
		require.NoError(t, decoder.Decode(&all[len(all)-1]))
	}
	return all
}

func readBuiltIns(t *testing.T, definitions []published) (all []builtIn) {
	roles := map[string][]string{}
	for _, definition := range definitions {
		var rule struct {
			Then struct {
				Details struct{ RoleDefinitionIDs []string }
			}
		}
		_ = json.Unmarshal(definition.Properties.PolicyRule, &rule) // details that are a list name no role
		for _, id := range rule.Then.Details.RoleDefinitionIDs {
			roles[definition.Name] = append(roles[definition.Name], strings.ToLower(path.Base(id)))
		}
	}
	policies := paramstest.ReadBuiltins(t, shared.Path(t, "corpus", "builtin", "policy-definitions.jsonl.gz"))
	for _, policy := range policies {
		all = append(all, builtIn{policy, paramstest.Required(policy.Declared, "$SCOPE"), roles[policy.Name]})
	}
	for _, initiative := range paramstest.ReadBuiltins(t, shared.Path(t, "corpus", "builtin", "policy-set-definitions.jsonl.gz")) {
		one := builtIn{Builtin: initiative}
		var declared []*params.Declarations
		for _, member := range initiative.Properties.PolicyDefinitions {
			policy := policies[strings.ToLower(path.Base(member.PolicyDefinitionID))]
			declared, one.roles = append(declared, policy.Declared), append(one.roles, roles[policy.Name]...)
		}
		one.values = paramstest.ForInitiative(initiative.Declared, "$SCOPE", declared, func(values params.Values) (all []params.Fault) {
			for i, member := range initiative.Properties.PolicyDefinitions {
				_, faults := params.CheckMember(initiative.Declared, values, member.Parameters, declared[i])
				all = append(all, faults...)
			}
			return all
		})
		all = append(all, one)
	}
	for i := range all {
		all[i].roles = slices.Compact(slices.Sorted(slices.Values(all[i].roles)))
	}
	slices.SortFunc(all, func(a, b builtIn) int { return strings.Compare(a.ID, b.ID) })
	return all
}

func (b builtIn) at(tenant rig.Tenant, scope string) api.RequestInput {
	in := &api.PolicyAssignment{Scope: scope, Name: b.Name, PolicyDefinitionID: b.ID, Parameters: api.Parameters{}}
	for name, value := range b.values {
		in.Parameters[name] = json.RawMessage(`{"value":` + strings.ReplaceAll(string(value), "$SCOPE", scope) + `}`)
	}
	if len(b.roles) > 0 {
		in.Identity = &api.Identity{Type: api.IdentityTypeSystemAssigned}
	}
	return api.RequestInput{TenantID: tenant.ID(), PolicyAssignment: in}
}

func (b builtIn) grantsAt(scope string) (grants []string) {
	for _, role := range b.roles {
		grants = append(grants, grant(role, scope))
	}
	return grants
}

// faultsOf dry-runs requests in batches, and returns the faults of each.
func faultsOf(t *testing.T, r *rig.Rig, inputs []api.RequestInput) (all [][]api.Fault) {
	// A problem lists at most 100 faults.
	for batch := range slices.Chunk(inputs, 64) {
		faults := make([][]api.Fault, len(batch))
		if answer := dryRunAll(r.Admin.In(t), batch...); answer.Status != http.StatusOK {
			for _, fault := range rig.As[api.Problem](answer, http.StatusUnprocessableEntity).Errors {
				var position int
				_, err := fmt.Sscanf(fault.Pointer, "/requests/%d/", &position)
				require.NoError(t, err, "%+v", fault)
				faults[position] = append(faults[position], fault)
			}
		}
		all = append(all, faults...)
	}
	return all
}

func TestAzuresCatalogue(t *testing.T) {
	shared.SkipIfShort(t)
	t.Parallel()
	r := rig.Start(t, rig.Catalog(t), rig.Simulator(func(o *azuresim.Options) { o.BucketScale = 100 }))
	// Checking thousands of answers against the API's document would take most of the time.
	r.Admin.HTTP = http.DefaultClient
	definitions := readPublished(t)
	all := readBuiltIns(t, definitions)
	require.Len(t, all, 3594+181)
	named := func(name string) builtIn {
		return all[slices.IndexFunc(all, func(b builtIn) bool { return b.Name == name })]
	}
	sound := slices.DeleteFunc(slices.Clone(all), func(b builtIn) bool { return b.Name == withMissingRole })
	scope := tailspin.Subscription(1)

	t.Run("the largest initiative takes at most 12 calls cold and none warm", func(t *testing.T) {
		largest := named(largestInitiative)
		require.Len(t, largest.Properties.PolicyDefinitions, 823)
		r.Sim.ClearCalls()
		r.Admin.In(t).DryRun(largest.at(tailspin, scope))
		calls := slices.DeleteFunc(r.Sim.Calls(), func(call azuresim.Call) bool { return call.TenantID != tailspin.ID().String() })
		require.NotEmpty(t, calls)
		require.LessOrEqual(t, len(calls), 12+1, "and one for what is in its place")
		r.Sim.ClearCalls()
		r.Admin.In(t).DryRun(largest.at(tailspin, scope))
		require.Zero(t, callsTo(r, http.MethodGet, "Definitions"))
	})

	t.Run("each passes a dry run with exactly its roles", func(t *testing.T) {
		// A batch is refused if it would put more than 200 assignments on one scope.
		for some := range slices.Chunk(sound, 200) {
			var inputs []api.RequestInput
			for _, b := range some {
				inputs = append(inputs, b.at(tailspin, scope))
			}
			for i, planned := range rig.As[api.RequestList](dryRunAll(r.Admin.In(t), inputs...), http.StatusOK).Value {
				var grants []string
				for _, step := range stepsOf(planned, armid.RoleAssignment) {
					grants = append(grants, grant(path.Base(rig.Field[string](t, step.Body, "properties", "roleDefinitionId")), step.Scope))
				}
				require.ElementsMatch(t, some[i].grantsAt(scope), grants, some[i].ID)
			}
		}
	})

	t.Run("the one whose role does not exist is refused", func(t *testing.T) {
		broken := named(withMissingRole)
		problem := r.Admin.In(t).Post(broken.at(tailspin, scope)).Problem(http.StatusUnprocessableEntity, "RoleNotFound")
		require.Regexp(t, "("+strings.Join(broken.roles, "|")+"), which does not exist", problem.Detail)
	})

	t.Run("a wrong type or a value that is not allowed is refused", func(t *testing.T) {
		var inputs []api.RequestInput
		var want []string
		spoil := func(b builtIn, name, value, code string) {
			input := b.at(tailspin, scope)
			input.PolicyAssignment.Parameters[name] = json.RawMessage(value)
			inputs, want = append(inputs, input), append(want, code)
		}
		for i, b := range sound {
			if declared := b.Declared.All(); len(declared) > 0 {
				switch p := declared[i%len(declared)]; {
				case p.Type != params.String:
					spoil(b, p.Name, `"text"`, "ParameterWrongType")
				case len(p.AllowedValues) > 0 && i%2 == 0:
					spoil(b, p.Name, `"?"`, "ParameterNotAllowed")
				default:
					spoil(b, p.Name, `true`, "ParameterWrongType")
				}
			}
		}
		require.Greater(t, len(inputs), 2500)
		for i, faults := range faultsOf(t, r, inputs) {
			require.Len(t, faults, 1, inputs[i].PolicyAssignment.Name)
			require.Equal(t, want[i], faults[0].Code, inputs[i].PolicyAssignment.Name)
		}
	})

	t.Run("through Lighthouse each is accepted or refused for a named role", func(t *testing.T) {
		var inputs []api.RequestInput
		for _, b := range sound {
			inputs = append(inputs, b.at(contoso, contoso.Subscription(1)))
		}
		undelegable := 0
		for i, faults := range faultsOf(t, r, inputs) {
			beyond := slices.DeleteFunc(slices.Clone(sound[i].roles), func(role string) bool {
				return slices.Contains([]string{rig.Contributor, rig.Reader, rig.TagContributor}, role)
			})
			require.Len(t, faults, len(beyond), "%s: %+v", sound[i].ID, faults)
			for _, fault := range faults {
				require.Contains(t, []string{"RoleNotDelegated", "RoleNotDelegable"}, fault.Code)
			}
			for _, role := range beyond {
				require.Contains(t, fmt.Sprint(faults), role)
			}
			if len(sound[i].Properties.PolicyDefinitions) == 0 && strings.Contains(fmt.Sprint(faults), "RoleNotDelegable") {
				undelegable++
			}
		}
		require.Equal(t, 527, undelegable)
	})

	t.Run("a seeded 200 are applied", func(t *testing.T) {
		chosen := map[int]builtIn{}
		for _, i := range rand.New(rand.NewPCG(1, 2)).Perm(len(sound))[:200] {
			chosen[i] = sound[i]
		}
		var inputs []api.RequestInput
		order := slices.Sorted(maps.Keys(chosen))
		for _, i := range order {
			inputs = append(inputs, chosen[i].at(tailspin, scope))
		}
		for i, made := range r.Admin.In(t).ApplyAll(inputs...) {
			if b := chosen[order[i]]; len(b.roles) > 0 {
				require.ElementsMatch(t, b.grantsAt(scope), held(t, r, principalOf(t, made)), b.ID)
			}
		}
		require.Len(t, r.Sim.Resources(string(armid.PolicyAssignment)), 200)
	})

	t.Run("the checks of a custom rule pass Azure's own", func(t *testing.T) {
		var inputs []api.RequestInput
		for _, d := range definitions {
			// A name that is refused keeps each from reading ARM, and the other faults are still reported.
			inputs = append(inputs, api.RequestInput{TenantID: tailspin.ID(), PolicyDefinition: &api.PolicyDefinition{
				Scope: scope, Name: "*", Mode: d.Properties.Mode, Parameters: d.Properties.Parameters, PolicyRule: d.Properties.PolicyRule,
			}})
		}
		refused := map[string]int{}
		for _, faults := range faultsOf(t, r, inputs) {
			require.Equal(t, "InvalidName", faults[0].Code)
			if len(faults) > 1 {
				refused[faults[1].Code]++
			}
		}
		// Microsoft is not held to these two rules.
		require.Equal(t, map[string]int{"TooManyParameters": 3, "ParameterUnused": 13}, refused)
	})
}
