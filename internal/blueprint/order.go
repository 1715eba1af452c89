package blueprint

import (
	"cmp"
	"maps"
	"math/big"
	"slices"
	"strings"
)

// id names a unit uniquely, as artifacts and placeholders may share names.
func (u *unit) id() string {
	if u.kind == KindResourceGroup {
		return "resourceGroups/" + u.name
	}
	return ArtifactID(u.name)
}

// ArtifactID returns the id of an artifact's node.
func ArtifactID(name string) string { return "artifacts/" + name }

// phase is a unit's place within its subscription or resource group.
func (u *unit) phase() int { return slices.Index(artifactKinds, u.kind) }

func (u *unit) groupName() string {
	if u.group == nil {
		return ""
	}
	return strings.ToLower(u.group.name)
}

// precedes reports whether Azure's default order has other wait for u: the
// subscription before the resource groups, and in each place roles, then
// policies, then templates.
func (u *unit) precedes(other *unit) bool {
	if u.group == other.group {
		return u.phase() < other.phase()
	}
	return u.group == nil
}

// sort puts the units in Azure's order, holding each back until what it depends
// on is done, and then gives each the units that it must wait for.
func (c *compiler) sort() {
	waiting := slices.AppendSeq(slices.Collect(maps.Values(c.groups)), maps.Values(c.artifacts))
	slices.SortFunc(waiting, func(a, b *unit) int {
		return cmp.Or(cmp.Compare(a.groupName(), b.groupName()), cmp.Compare(a.phase(), b.phase()),
			cmp.Compare(strings.ToLower(a.name), strings.ToLower(b.name)), cmp.Compare(a.name, b.name))
	})
	found := cycles(waiting, func(u *unit) []*unit { return u.after })
	for _, cycle := range found {
		var ids []string
		for _, u := range cycle {
			ids = append(ids, u.id())
		}
		c.add(cycle[0].pointer+"/dependsOn", CodeCycle, "these wait for each other: %s", strings.Join(ids, " → "))
	}
	if len(found) > 0 {
		c.order = waiting
		return
	}
	placed := map[*unit]bool{}
	for len(waiting) > 0 {
		next := slices.IndexFunc(waiting, func(u *unit) bool {
			return !slices.ContainsFunc(u.after, func(needed *unit) bool { return !placed[needed] })
		})
		placed[waiting[next]] = true
		c.order = append(c.order, waiting[next])
		waiting = slices.Delete(waiting, next, next+1)
	}
	link(c.order)
}

// link adds the default order's edges wherever dependsOn left it standing,
// leaving out those that other edges imply.
func link(order []*unit) {
	behind := make([]big.Int, len(order)) // the set of all that each unit waits for
	for i, u := range order {
		stated := map[*unit]bool{}
		for _, needed := range u.after {
			stated[needed] = true
		}
		u.after = nil
		for j, earlier := range slices.Backward(order[:i]) {
			if stated[earlier] || earlier.precedes(u) && behind[i].Bit(j) == 0 {
				u.after = append(u.after, earlier)
				behind[i].Or(&behind[i], &behind[j]).SetBit(&behind[i], j, 1)
			}
		}
		slices.Reverse(u.after)
	}
}

// cycles returns cycles of a graph that share no vertex, each ending where it starts.
func cycles[T comparable](vertices []T, edges func(T) []T) (found [][]T) {
	const open, done = 1, 2
	state := map[T]int{}
	var path []T
	var visit func(v T)
	visit = func(v T) {
		switch state[v] {
		case open:
			cycle := append(slices.Clone(path[slices.Index(path, v):]), v)
			if !slices.ContainsFunc(cycle, func(member T) bool { return state[member] == done }) {
				found = append(found, cycle)
			}
			for _, member := range cycle {
				state[member] = done
			}
		case done:
		default:
			state[v], path = open, append(path, v)
			for _, next := range edges(v) {
				visit(next)
			}
			state[v], path = done, path[:len(path)-1]
		}
	}
	for _, v := range vertices {
		visit(v)
	}
	return found
}
