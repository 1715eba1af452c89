package sandbox

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/tenantry/tenantry/client"
	"github.com/tenantry/tenantry/internal/azuresim"
)

const (
	demoTimeout = 2 * time.Minute

	fabrikamSubscription = "/subscriptions/cccccccc-1111-4000-8000-000000000001"
	tailspinVault        = "/subscriptions/dddddddd-1111-4000-8000-000000000001/resourceGroups/rg-app/providers/Microsoft.KeyVault/vaults/kv-app"
	inheritTag           = "/providers/Microsoft.Authorization/policyDefinitions/cd3aa116-8754-49c9-a813-ad46512ece54"

	reader              = "acdd72a7-3385-48ef-bd42-f606fba81ae7"
	contributor         = "b24988ac-6180-42a0-ab88-20f7382dd24c"
	policyContributor   = "36243c78-bf99-498c-9df9-86d9f8d28608"
	accessAdministrator = "18d7d88d-d35e-4fb5-a5c3-7773c20a72d9"
)

var (
	fabrikam          = uuid.MustParse("cccccccc-0000-4000-8000-000000000000")
	tailspin          = uuid.MustParse("dddddddd-0000-4000-8000-000000000000")
	tenantryPrincipal = uuid.MustParse("aaaaaaaa-2222-4000-8000-000000000000")
	requester         = uuid.MustParse("dddddddd-3333-4000-8000-000000000001")
)

// demo tells one story through the API, and believes only the simulator.
type demo struct {
	api *client.Client
	sim *azuresim.Simulator
	out io.Writer
	// made holds the requests so far, oldest first.
	made []*client.Request
	// before holds the ids of what was in Azure at the start.
	before []string
}

// Demo governs two tenants through the API, checks each step against the
// simulator, and removes it all. It returns nil only if every check held.
func (s *Sandbox) Demo(ctx context.Context, out io.Writer) error {
	ctx, cancel := context.WithTimeout(ctx, demoTimeout)
	defer cancel()
	api, err := client.New(s.Info.API, client.StaticToken(s.Info.Tokens["admin"]))
	if err != nil {
		return err
	}
	d, start := &demo{api: api, sim: s.Sim, out: out}, time.Now()
	if d.before, err = d.inventory(); err != nil {
		return err
	}
	fmt.Fprintln(out, "Tenantry is running on a real PostgreSQL and a simulated Azure.")
	for i, act := range []struct {
		title string
		run   func(context.Context) error
	}{
		{"Fabrikam delegates a subscription to us through Lighthouse", d.delegate},
		{"Through that delegation, assign \"Inherit a tag from the resource group\"", d.assignPolicy},
		{"Copy that assignment to a second resource group", d.copyPolicy},
		{"In Tailspin, grant Reader on a key vault for an hour", d.grantRole},
		{"Remove it all", d.removeAll},
	} {
		fmt.Fprintf(out, "\n%d. %s\n", i+1, act.title)
		if err := act.run(ctx); err != nil {
			return fmt.Errorf("step %d of the demo: %w", i+1, err)
		}
	}
	fmt.Fprintf(out, "\nIt all held: %d calls to Azure in %.1f s. To try it yourself, run `server dev`.\n",
		len(s.Sim.Calls()), time.Since(start).Seconds())
	return nil
}

func (d *demo) delegate(ctx context.Context) error {
	request, err := d.make(ctx, client.RequestInput{TenantID: fabrikam, Delegation: &client.Delegation{
		Scope: fabrikamSubscription, Name: "Managed services",
		Authorizations: []client.Authorization{
			{PrincipalID: tenantryPrincipal, RoleDefinitionID: contributor},
			{PrincipalID: tenantryPrincipal, RoleDefinitionID: policyContributor},
			{PrincipalID: tenantryPrincipal, RoleDefinitionID: accessAdministrator, DelegatedRoleDefinitionIds: &[]string{contributor}},
		},
	}})
	if err != nil {
		return err
	}
	offer, err := d.madeBy(request, registrationDefinitions)
	if err != nil {
		return err
	}
	assignment, err := d.madeBy(request, registrationAssignments)
	if err != nil {
		return err
	}
	return d.check(strings.EqualFold(assignment.Properties.RegistrationDefinitionID, offer.ID) && len(offer.Properties.Authorizations) == 3,
		"Azure shows the subscription delegated, with its three roles")
}

func (d *demo) assignPolicy(ctx context.Context) error {
	return d.tagPolicy(ctx, &client.PolicyAssignment{
		Scope: fabrikamSubscription + "/resourceGroups/rg-app", Name: new("inherit-project-tag"), PolicyDefinitionID: new(inheritTag),
		Parameters: &client.Parameters{"tagName": client.JSON(`"project"`)},
		Identity:   &client.Identity{Type: client.IdentityTypeSystemAssigned},
	})
}

func (d *demo) copyPolicy(ctx context.Context) error {
	original, err := d.madeBy(d.made[len(d.made)-1], policyAssignments)
	if err != nil {
		return err
	}
	return d.tagPolicy(ctx, &client.PolicyAssignment{
		Scope: fabrikamSubscription + "/resourceGroups/rg-data", CopyFrom: &original.ID,
		Identity: &client.Identity{Type: client.IdentityTypeSystemAssigned},
	})
}

// tagPolicy asks for an assignment that must come out as "inherit the tag project", with its identity's role.
func (d *demo) tagPolicy(ctx context.Context, wanted *client.PolicyAssignment) error {
	request, err := d.make(ctx, client.RequestInput{TenantID: fabrikam, PolicyAssignment: wanted})
	if err != nil {
		return err
	}
	policy, err := d.madeBy(request, policyAssignments)
	if err != nil {
		return err
	}
	grant, err := d.madeBy(request, roleAssignments)
	if err != nil {
		return err
	}
	return errors.Join(
		d.check(strings.EqualFold(policy.Properties.PolicyDefinitionID, inheritTag) && strings.EqualFold(policy.Properties.Scope, wanted.Scope) &&
			string(policy.Properties.Parameters["tagName"].Value) == `"project"`,
			`Azure has the policy there, with tagName "project"`),
		d.check(grant.grants(contributor, policy.Identity.PrincipalID, wanted.Scope) &&
			strings.EqualFold(grant.Properties.DelegatedManagedIdentityResourceID, policy.ID),
			"its new identity holds Contributor, granted across tenants"))
}

func (d *demo) grantRole(ctx context.Context) error {
	request, err := d.make(ctx, client.RequestInput{TenantID: tailspin, ExpiresIn: new("PT1H"), RoleAssignment: &client.RoleAssignment{
		Scope: tailspinVault, PrincipalID: requester, PrincipalType: client.PrincipalTypeUser, RoleName: new("Reader"),
	}})
	if err != nil {
		return err
	}
	grant, err := d.madeBy(request, roleAssignments)
	if err != nil {
		return err
	}
	return d.check(grant.grants(reader, requester.String(), tailspinVault), "Azure shows the user as Reader of kv-app")
}

// removeAll goes newest first, since the policies can be removed only while the delegation stands.
func (d *demo) removeAll(ctx context.Context) error {
	for _, made := range slices.Backward(d.made) {
		removal := client.RequestInput{TenantID: made.TenantID, Removal: &client.Removal{AssignmentID: *made.AssignmentID}}
		if _, err := d.submit(ctx, removal); err != nil {
			return err
		}
	}
	count := 0
	for _, made := range d.made {
		read, err := d.readBack(ctx, made, client.AssignmentStatusRemoved)
		if err != nil {
			return err
		}
		count += read
	}
	d.held(fmt.Sprintf("the API reads all %d assignments back as Removed", count))
	after, err := d.inventory()
	if err != nil {
		return err
	}
	return d.check(slices.Equal(d.before, after), "Azure is as it was before the demo")
}

// make sees a request through, and reads back all that it made.
func (d *demo) make(ctx context.Context, input client.RequestInput) (*client.Request, error) {
	request, err := d.submit(ctx, input)
	if err != nil {
		return nil, err
	}
	if _, err := d.readBack(ctx, request, client.AssignmentStatusActive); err != nil {
		return nil, err
	}
	d.held("the API reads it back as Active")
	d.made = append(d.made, request)
	return request, nil
}

func (d *demo) submit(ctx context.Context, input client.RequestInput) (*client.Request, error) {
	request, err := client.Decode[client.Request](d.api.SubmitRequest(ctx, &client.SubmitRequestParams{Prefer: new("wait=60")}, input))
	if err != nil {
		return nil, err
	}
	if failure := request.Error; failure != nil {
		return nil, fmt.Errorf("the request failed as %s: %s", failure.Code, failure.Message)
	}
	if request.Status != client.RequestStatusSucceeded {
		return nil, fmt.Errorf("the request is still %s", request.Status)
	}
	for _, step := range request.Plan.Steps {
		fmt.Fprintf(d.out, "   %-7s %s\n", step.Action, step.Summary)
	}
	return request, nil
}

// readBack requires a status of each assignment in a request's plan, and counts them.
func (d *demo) readBack(ctx context.Context, request *client.Request, want client.AssignmentStatus) (int, error) {
	for _, step := range request.Plan.Steps {
		if step.AssignmentID == nil {
			return 0, fmt.Errorf("the step %q names no assignment", step.Summary)
		}
		assignment, err := client.Decode[client.Assignment](d.api.GetAssignment(ctx, *step.AssignmentID))
		if err != nil {
			return 0, err
		}
		if assignment.Status != want {
			return 0, fmt.Errorf("%q reads back as %s, not %s", step.Summary, assignment.Status, want)
		}
	}
	return len(request.Plan.Steps), nil
}

func (d *demo) check(holds bool, claim string) error {
	if !holds {
		return fmt.Errorf("this did not hold: %s", claim)
	}
	d.held(claim)
	return nil
}

func (d *demo) held(claim string) { fmt.Fprintf(d.out, "   %-7s %s\n", "ok", claim) }
