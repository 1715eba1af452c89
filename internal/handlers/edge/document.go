package edge

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/santhosh-tekuri/jsonschema/v6"

	openapi "github.com/tenantry/tenantry/api"
	"github.com/tenantry/tenantry/internal/governance"
	"github.com/tenantry/tenantry/internal/textfile"
)

const (
	maxBody     = 4 << 20
	maxBulkBody = 32 << 20
	documentURL = "urn:tenantry:openapi"
)

var (
	methods = []string{http.MethodGet, http.MethodHead, http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete, http.MethodOptions}
	// bulkPaths start the paths whose bodies hold many requests or artifacts.
	bulkPaths = []string{"/v1/requests/batch", "/v1/blueprints", "/v1/rollouts"}
)

// document is the OpenAPI document, compiled.
type document struct {
	operations map[string]*operation // by "METHOD path"
	schemas    map[string]*schema    // by name
}

type operation struct {
	id, path     string
	open         bool // it takes no token
	parameters   []parameter
	body         *schema
	bodyRequired bool
	maxBody      int64
}

var loadDocument = sync.OnceValues(func() (*document, error) { return compileDocument(openapi.Document) })

func compileDocument(yaml []byte) (*document, error) {
	c, err := newCompiler(yaml)
	if err != nil {
		return nil, fmt.Errorf("reading the OpenAPI document: %w", err)
	}
	doc := &document{operations: map[string]*operation{}, schemas: map[string]*schema{}}
	for name := range c.object("/components/schemas") {
		doc.schemas[name] = c.schema(governance.Pointer("/components/schemas", name))
	}
	for path := range c.object("/paths") {
		for _, method := range methods {
			if op := c.operation(path, method); op != nil {
				doc.operations[method+" "+path] = op
			}
		}
	}
	return doc, c.err
}

// compiler reads the parts of a document by their JSON pointers, and keeps the first error.
type compiler struct {
	root    any
	library *jsonschema.Compiler
	shapes  map[*jsonschema.Schema]*shape
	err     error
}

func newCompiler(yaml []byte) (*compiler, error) {
	file, err := textfile.ReadOne("openapi.yaml", bytes.NewReader(yaml))
	if err != nil {
		return nil, err
	}
	c := &compiler{library: jsonschema.NewCompiler(), shapes: map[*jsonschema.Schema]*shape{}}
	if err := json.Unmarshal(file.JSON, &c.root); err != nil {
		return nil, err
	}
	c.library.AssertFormat()
	c.library.RegisterFormat(textFormat(guidFormat, checkGUID))
	c.library.RegisterFormat(textFormat(timeFormat, checkTime))
	return c, c.library.AddResource(documentURL, c.root)
}

func (c *compiler) at(pointer string) any {
	value := c.root
	for token := range jsontext.Pointer(pointer).Tokens() {
		switch parent := value.(type) {
		case map[string]any:
			value = parent[token]
		case []any:
			i, err := strconv.Atoi(token)
			if err != nil || i >= len(parent) {
				return nil
			}
			value = parent[i]
		default:
			return nil
		}
	}
	return value
}

func (c *compiler) object(pointer string) map[string]any {
	object, _ := c.at(pointer).(map[string]any)
	return object
}

func (c *compiler) text(pointer string) string {
	text, _ := c.at(pointer).(string)
	return text
}

// follow returns where the object at pointer refers to, or else pointer.
func (c *compiler) follow(pointer string) string {
	if ref := c.text(pointer + "/$ref"); ref != "" {
		return strings.TrimPrefix(ref, "#")
	}
	return pointer
}

func (c *compiler) schema(pointer string) *schema {
	rules, err := c.library.Compile(documentURL + "#" + (&url.URL{Fragment: pointer}).EscapedFragment())
	if err != nil {
		if c.err == nil {
			c.err = fmt.Errorf("compiling the OpenAPI document at %s: %w", pointer, err)
		}
		return &schema{shape: verbatim}
	}
	return &schema{rules: rules, shape: c.shape(rules)}
}

func (c *compiler) operation(path, method string) *operation {
	item := governance.Pointer("/paths", path)
	at := item + "/" + strings.ToLower(method)
	if c.at(at) == nil {
		return nil
	}
	security, stated := c.at(at + "/security").([]any)
	op := &operation{id: c.text(at + "/operationId"), path: path, open: stated && len(security) == 0, maxBody: maxBody}
	if slices.ContainsFunc(bulkPaths, func(bulk string) bool { return strings.HasPrefix(path, bulk) }) {
		op.maxBody = maxBulkBody
	}
	for _, list := range []string{item + "/parameters", at + "/parameters"} {
		for i := 0; c.at(governance.Pointer(list, i)) != nil; i++ {
			p := c.follow(governance.Pointer(list, i))
			op.parameters = append(op.parameters, parameter{
				name: c.text(p + "/name"), in: c.text(p + "/in"), required: c.at(p+"/required") == true, schema: c.schema(p + "/schema"),
			})
		}
	}
	if body := c.follow(at + "/requestBody"); c.at(body) != nil && !op.open {
		op.body = c.schema(body + "/content/application~1json/schema")
		op.bodyRequired = c.at(body+"/required") == true
	}
	return op
}
