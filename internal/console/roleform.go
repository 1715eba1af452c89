package console

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strings"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/armid"
	"github.com/tenantry/tenantry/internal/governance"
)

var durations = []string{"PT1H", "PT4H", "PT8H", "P1D", "P7D", "P30D", "P90D"}

// fieldOf leads from a fault's pointer to the input that it is about.
var fieldOf = map[string]string{
	"/tenantId":                        "subscription",
	"/roleAssignment/scope":            "subscription",
	"/roleAssignment/roleName":         "role",
	"/roleAssignment/roleDefinitionId": "role",
	"/roleAssignment/principalId":      "principalId",
	"/roleAssignment/principalType":    "principalType",
	"/expiresIn":                       "expiresIn",
	"/reason":                          "reason",
	"/reference":                       "reference",
}

func (v *visit) roleForm() error { return v.render(roleFormPage(v)) }

func (v *visit) submitRole() (string, error) {
	tenant, subscription, _ := strings.Cut(v.typed("subscription"), "/")
	scope := "/subscriptions/" + subscription
	if group := v.typed("group"); group != "" {
		scope += "/resourceGroups/" + group
	}
	roleField := "roleName"
	if _, _, err := armid.ParseRole(v.typed("role")); err == nil {
		roleField = "roleDefinitionId"
	}
	principal, principalType := v.typed("principalId"), v.typed("principalType")
	if principal == "" {
		// One person has another object id in each tenant.
		if tenant != "" && tenant != v.caller.TenantID.String() {
			return "", governance.Refuse(governance.Invalid, "/roleAssignment/principalId", "MissingField",
				"You signed in to another tenant than this subscription's. Give the object id that you, or the grantee, have there.")
		}
		principal, principalType = v.caller.ObjectID.String(), string(api.PrincipalTypeUser)
	}
	// The duration is sent even if blank, so that it is refused and never means for ever.
	body, err := decode[api.RequestInput](v, "submitRequest", "RequestInput", fields{
		"expiresIn":      v.typed("expiresIn"),
		"roleAssignment": fields{roleField: v.typed("role")}.fill("scope", scope, "principalId", principal, "principalType", principalType),
	}.fill("tenantId", tenant, "reason", v.typed("reason"), "reference", v.typed("reference")))
	if err != nil {
		return "", err
	}
	made, err := as[api.SubmitRequest202JSONResponse](v.API.SubmitRequest(v.ctx, api.SubmitRequestRequestObject{
		Body: body, Params: api.SubmitRequestParams{IdempotencyKey: v.onceKey()},
	}))
	return link("requests", made.Body.ID), err
}

// onceKey is the same for a form that is sent twice, as by a double click. Each showing of a form has its own field "once".
func (v *visit) onceKey() string {
	if v.typed("once") == "" {
		return ""
	}
	sum := sha256.Sum256([]byte(v.r.URL.Path + "?" + v.r.PostForm.Encode()))
	return "console-" + hex.EncodeToString(sum[:])
}

// faultsAt returns what is wrong with one input of the form.
func (v *visit) faultsAt(name string) (details []string) {
	if v.problem == nil {
		return nil
	}
	for _, fault := range v.problem.Faults {
		field := fieldOf[fault.Pointer]
		if fault.Pointer == "/roleAssignment/scope" && v.typed("group") != "" {
			field = "group"
		}
		if field == name && !slices.Contains(details, fault.Detail) {
			details = append(details, fault.Detail)
		}
	}
	return details
}

// chosen reports whether an option was sent or, on a fresh form, is the usual one.
func (v *visit) chosen(name, option, usual string) bool {
	return cmp.Or(v.typed(name), usual) == option
}
