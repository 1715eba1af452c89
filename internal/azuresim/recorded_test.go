package azuresim

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tenantry/tenantry/internal/testing/shared"
)

// notReplayed lists the recordings, or single exchanges, that the replay leaves out.
var notReplayed = map[string]string{
	"roles/platform-429-resource-type":    "another provider's own limit; TestBuckets covers the codes",
	"roles/platform-429-subscription":     "another provider's storage limit; TestBuckets covers the codes",
	"stacks/deployment-subscription":      "plain deployments are not simulated",
	"stacks/deployment-resource-group":    "plain deployments are not simulated",
	"stacks/deployment-validate-errors":   "plain deployments are not simulated",
	"policy/assignment-user-identity#0":   "identities are planted, so this answer is planted",
	"roles/list-mixed-casing#8":           "the recorder replaced the principal in bodies but not in this filter",
	"stacks/subscription-stack-delete#40": "ARM gave the resource group's code here once, and ResourceNotFound at every other read",
}

// notCompared lists the values left out, by a pattern over "recording#exchange .field".
// Rate headers and Retry-After are left out too, since the recorders strip them.
var notCompared = map[*regexp.Regexp]string{
	rx(`\.error\.(.*\.)?message$`):                             "reworded within an api-version",
	rx(`\.error\.additionalInfo$`):                             "positions in a template",
	rx(`\.(sku|canDelegate)$`):                                 "only in old api-versions; the simulator has one shape for each type",
	rx(`^roles/subscription-role-id-rewritten#3 .*createdBy$`): "null in this one DELETE, and set in all the others",
	rx(`^roles/(built-in|role-definition-by).*\.((created|updated)(On|By)|description|permissions.*)$`):                                                                   "the catalogue is a later snapshot, without dates",
	rx(`^lighthouse/.*\.managedByTenantName$`):                                                                                                                            "the recorded manager is not a sandbox tenant",
	rx(`^lighthouse/subscriptions.* \.(displayName|subscriptionId|subscriptionPolicies\..*)$`):                                                                            "the sandbox has its own name, id and offer",
	rx(`^policy/(definition-lookup-scopes#2|custom-definition-parameters-notscopes#9|assignment-non-compliance-messages#0|remediation-scan-run-cancel#0) \.properties\.`): "the catalogue holds later versions of these built-ins",
	rx(`^policy/states-summarize.*\.(@odata\.(context|id)|queryResultsUri)$`):                                                                                             "queryResults is not simulated",
	rx(`^policy/states-summarize#[^2] \.value\[0]\.(results\..*|policyAssignments)$`):                                                                                     "the states of a real estate; TestSummaries covers the counting",
	rx(`^stacks/resource-group-stack-deploying#4 \.properties\.resources$`):                                                                                               "its name comes from uniqueString()",
	rx(`^stacks/resource-group-deleting#1 \.tags$`):                                                                                                                       "set before the recording starts",
}

// madeUp lists the fields that differ from run to run or name the recording's
// caller. Only whether they are set, null or absent is compared.
var madeUp = rx(`\.((created|updated|lastUpdated)(On|By)|systemData\.\w+|correlationId|deploymentId|duration)$|` +
	`^policy/custom-set.*\.policyDefinitionReferenceId$| poll\.(id|name)$`)

var rx = regexp.MustCompile

// addedLater lists the fields that the simulator may send although a recording
// of an older api-version lacks them.
var addedLater = regexp.MustCompile(`\.(systemData|definitionVersion|versions?|manageeTenant(Id|Name)|condition|conditionVersion|` +
	`description|delegatedManagedIdentityResourceId)$`)

type exchange struct {
	Method, URL  string
	Status       int
	RequestBody  value             `json:"request_body"`
	ResponseBody value             `json:"response_body"`
	Headers      map[string]string `json:"response_headers"`
}

func (e exchange) path() path {
	before, _, _ := strings.Cut(e.URL, "?")
	return parsePath(before)
}

func (e exchange) answered(names ...string) string { return textOf(field(e.ResponseBody, names...)) }

// replay plays one recording against a simulator, as tailspin's application.
type replay struct {
	client
	name      string
	exchanges []exchange
	// renamed maps the principals that ARM made up to the simulator's.
	renamed map[string]string
	link    string
}

const (
	replayTime = time.Hour
	absent     = "(absent)"
)

func TestAgreesWithRecordings(t *testing.T) {
	t.Parallel()
	for _, folder := range []string{"roles", "lighthouse", "policy", "stacks"} {
		files, err := filepath.Glob(shared.Path(t, "azure", "recorded", folder, "*.json"))
		require.NoError(t, err)
		require.NotEmpty(t, files)
		for _, file := range files {
			name := folder + "/" + strings.TrimSuffix(filepath.Base(file), ".json")
			if notReplayed[name] != "" {
				continue
			}
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				s := start(t, Options{CatalogDir: shared.Path(t, "corpus", "builtin"), OperationTime: replayTime, Subscriptions: 1})
				r := &replay{client: client{sandbox: s}, name: name, exchanges: readRecording(t, file), renamed: map[string]string{}}
				r.setScene()
				for i := range r.exchanges {
					r.play(i)
				}
			})
		}
	}
}

func readRecording(t *testing.T, file string) []exchange {
	raw, err := os.ReadFile(file)
	require.NoError(t, err)
	text := strings.NewReplacer(
		"https://management.azure.com", "",
		"/subscriptions/00000000-0000-0000-0000-000000000000", tailspinSub,
		"72f988bf-86f1-41af-91ab-2d7cd011db47", tailspinTenant,
		"54826b22-38d6-4fb2-bad9-b7b93a3e9c5a", tailspinTenant,
	).Replace(string(raw))
	var recording struct{ Exchanges []exchange }
	require.NoError(t, decode([]byte(text), &recording))
	return recording.Exchanges
}

func (r *replay) play(i int) {
	e, label := r.exchanges[i], fmt.Sprintf("%s#%d", r.name, i)
	r.prepare(i)
	if notReplayed[label] != "" {
		return
	}
	target, root := e.URL, ""
	if e.path().is(typeStackStatus) {
		root = "poll"
	}
	if isPoll(e) {
		target = r.link
	}
	for recorded, ours := range r.renamed {
		e = *decodeLeniently[exchange]([]byte(strings.ReplaceAll(string(encode(e)), recorded, ours)))
	}
	r.client = r.as("tailspin")
	got := r.do(e.Method, target, e.RequestBody)
	require.Equal(r.t, e.Status, got.status, "%s %s", label, got.raw)

	for _, name := range []string{"azure-asyncoperation", "location", "x-ms-failure-cause"} {
		if recorded := e.Headers[name]; recorded != "" {
			require.NotEmpty(r.t, got.header.Get(name), "%s lacks the header %s", label, name)
			if name != "x-ms-failure-cause" {
				r.link = got.header.Get(name)
				theirs, ours := exchange{URL: recorded}.path(), exchange{URL: strings.TrimPrefix(r.link, r.URL())}.path()
				require.Equal(r.t, theirs.scope+" "+theirs.armType, ours.scope+" "+ours.armType, label)
			}
		}
	}
	if recorded := e.answered("identity", "principalId"); recorded != "" && r.principalIsNew(recorded, got.text("identity", "principalId")) {
		field(e.ResponseBody, "identity").(obj)["principalId"] = got.text("identity", "principalId")
	}
	c := comparison{label: label, anyCase: strings.Contains(r.exchanges[max(i-1, 0)].URL+e.URL, "OperationResults")}
	if e.Method == http.MethodGet && e.path().name == "" && e.Status == http.StatusOK {
		c.compareLists(e.ResponseBody, r.allPages(got))
	} else {
		c.compare(root, e.ResponseBody, got.body)
	}
	require.Empty(r.t, c.differences)
}

func (c client) allPages(page response) []value {
	entries := field(page.is(200).body, "value").([]value)
	if next := page.text("nextLink"); next != "" {
		return append(entries, c.allPages(c.get(next))...)
	}
	return entries
}

// principalIsNew pairs a principal that ARM made up with one that the simulator did, if both are new.
func (r *replay) principalIsNew(recorded, ours string) bool {
	for _, paired := range r.renamed {
		if paired == recorded || paired == ours {
			return false
		}
	}
	r.renamed[recorded] = ours
	return true
}

func isPoll(e exchange) bool {
	return containsFold([]string{typeRegistrationOperation, typeGroupOperation, typeScanOperation, typeStackStatus, typeStackResult}, e.path().armType)
}

type comparison struct {
	label string
	// anyCase is for a stack's validation, which alone capitalizes its enumerations.
	anyCase     bool
	differences []string
}

// compareLists finds each recorded entry by its id. The recordings are trimmed,
// so further entries are wrong only in an empty list.
func (c *comparison) compareLists(recorded value, entries []value) {
	wanted := field(recorded, "value").([]value)
	if len(wanted) == 0 {
		c.compare("", wanted, entries)
	}
	for _, entry := range wanted {
		i := slices.IndexFunc(entries, func(other value) bool { return field(other, "id") == field(entry, "id") })
		if i < 0 {
			c.differences = append(c.differences, fmt.Sprintf("%s lacks %s", c.label, field(entry, "id")))
		} else {
			c.compare("", entry, entries[i])
		}
	}
}

func (c *comparison) compare(at string, recorded, got value) {
	for pattern := range notCompared {
		if pattern.MatchString(c.label + " " + at) {
			return
		}
	}
	if set := func(v value) bool { return v != nil && v != absent }; madeUp.MatchString(c.label+" "+at) && set(recorded) && set(got) {
		return
	}
	recordedFields, isObject := recorded.(obj)
	recordedItems, isArray := recorded.([]value)
	gotFields, _ := got.(obj)
	gotItems, _ := got.([]value)
	switch {
	case isObject && gotFields != nil:
		for name, v := range recordedFields {
			other, ok := gotFields[name]
			if !ok {
				other = absent
			}
			c.compare(at+"."+name, v, other)
		}
		for name, v := range gotFields {
			if _, ok := recordedFields[name]; !ok && !addedLater.MatchString(at+"."+name) {
				c.compare(at+"."+name, absent, v)
			}
		}
	case isArray && gotItems != nil && len(recordedItems) == len(gotItems):
		for i, item := range recordedItems {
			c.compare(fmt.Sprintf("%s[%d]", at, i), item, gotItems[i])
		}
	default:
		if a, b := string(encode(recorded)), string(encode(got)); a != b && (!c.anyCase || !strings.EqualFold(a, b)) {
			c.differences = append(c.differences, fmt.Sprintf("%s %s: recorded %.200s, simulated %.200s", c.label, at, a, b))
		}
	}
}
