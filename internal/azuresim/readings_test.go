package azuresim

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestStrangersMayBeForbidden(t *testing.T) {
	t.Parallel()
	start(t, Options{}).as("home").get(fabrikamSub).fails(401, "InvalidAuthenticationTokenTenant")
	start(t, Options{Readings: Readings{StrangersForbidden: true}}).as("home").get(fabrikamSub).fails(403, "AuthorizationFailed")
}

func TestAListOfDelegationsMayInherit(t *testing.T) {
	t.Parallel()
	for inherit, count := range map[bool]int{false: 0, true: 1} {
		home := start(t, Options{Readings: Readings{DelegationListsInherit: inherit}}).as("home")
		require.Len(t, home.get(contosoSub+rgApp+"/providers/"+typeRegistrationAssignment).each("id"), count)
	}
}

func TestAnEmptyPageLeadsToTheRest(t *testing.T) {
	t.Parallel()
	home := start(t, Options{Readings: Readings{EmptyPages: true}}).as("home")
	first := home.get(homeSub + "/resourceGroups")
	require.Empty(t, first.each("name"))
	require.Equal(t, []string{"rg-app", "rg-data"}, home.get(first.text("nextLink")).each("name"))
}

func TestIDsMayComeBackInLowerCase(t *testing.T) {
	t.Parallel()
	home := start(t, Options{Readings: Readings{LowerCaseIDs: true}}).as("home")
	require.Equal(t, strings.ToLower(homeSub+vault), home.get(homeSub+vault).text("id"))
}
