package azuresim

import (
	"bufio"
	"bytes"
	"cmp"
	"compress/gzip"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/goccy/go-yaml"
)

// The built-in roles that the simulator's own rules and seeds name.
const (
	roleOwner               = "8e3af657-a8ff-443c-a75c-2fe8c4bcb635"
	roleContributor         = "b24988ac-6180-42a0-ab88-20f7382dd24c"
	roleReader              = "acdd72a7-3385-48ef-bd42-f606fba81ae7"
	roleAccessAdministrator = "18d7d88d-d35e-4fb5-a5c3-7773c20a72d9"
	rolePolicyContributor   = "36243c78-bf99-498c-9df9-86d9f8d28608"
	roleRegistrationDelete  = "91c1777a-f3dc-4fae-b103-61d183457e46"
	roleTagContributor      = "4a9ae827-6dc8-4573-8ac7-8239d42aa03f"
	roleStackOwner          = "adb29209-aa1d-457b-a786-c913953d2891"
)

// catalog is Azure's built-in roles, policies and initiatives, which every tenant sees.
type catalog struct {
	byKey map[string]*object
	// sorted lists each type by key.
	sorted map[string][]*object
}

//go:embed catalog.yaml
var compiledCatalog []byte

// catalogs holds a loader for each folder. A catalogue never changes, so all
// the simulators of a process share it.
var catalogs sync.Map

func openCatalog(dir string) (*catalog, error) {
	load, _ := catalogs.LoadOrStore(dir, sync.OnceValues(func() (*catalog, error) {
		c := &catalog{byKey: map[string]*object{}, sorted: map[string][]*object{}}
		var err error
		if dir == "" {
			err = c.loadCompiled()
		} else {
			err = c.loadDir(dir)
		}
		for _, objects := range c.sorted {
			sortByKey(objects)
		}
		return c, err
	}))
	return load.(func() (*catalog, error))()
}

func sortByKey(objects []*object) {
	slices.SortFunc(objects, func(a, b *object) int { return cmp.Compare(a.key, b.key) })
}

func (c *catalog) add(o *object) {
	kind := strings.ToLower(o.armType)
	c.byKey[o.key], c.sorted[kind] = o, append(c.sorted[kind], o)
}

func (c *catalog) ofType(armType string) []*object { return c.sorted[strings.ToLower(armType)] }

func (c *catalog) role(guid string) *object {
	return c.byKey[strings.ToLower(resourceID("", typeRoleDefinition, guid))]
}

func (c *catalog) loadCompiled() error {
	raw, err := yaml.YAMLToJSON(compiledCatalog)
	if err != nil {
		return err
	}
	var compiled struct {
		Roles map[string]struct {
			permission
			Name, Description string
		}
		Policies map[string]definitionProperties
	}
	if err := decode(raw, &compiled); err != nil {
		return err
	}
	for guid, role := range compiled.Roles {
		id := resourceID("", typeRoleDefinition, guid)
		c.add(newObject(id, roleDefinition{envelopeOf(id, typeRoleDefinition), roleDefinitionProperties{
			RoleName: role.Name, Description: &role.Description, Type: "BuiltInRole",
			AssignableScopes: []string{"/"}, Permissions: []permission{role.complete()},
		}}))
	}
	for guid, policy := range compiled.Policies {
		id := resourceID("", typePolicyDefinition, guid)
		policy.PolicyType, policy.Versions = "BuiltIn", []string{policy.Version}
		c.add(newObject(id, definition{envelope: envelopeOf(id, typePolicyDefinition), Properties: policy}))
	}
	return nil
}

func (c *catalog) loadDir(dir string) error {
	for _, name := range []string{"role-definitions", "policy-definitions", "policy-set-definitions"} {
		file := filepath.Join(dir, name+".jsonl.gz")
		if err := c.loadFile(file); err != nil {
			return fmt.Errorf("loading the catalogue from %s: %w", file, err)
		}
	}
	return nil
}

func (c *catalog) loadFile(name string) error {
	file, err := os.Open(name)
	if err != nil {
		return err
	}
	defer file.Close()
	unzipped, err := gzip.NewReader(file)
	if err != nil {
		return err
	}
	lines := bufio.NewScanner(unzipped)
	lines.Buffer(nil, 8<<20)
	for n := 1; lines.Scan(); n++ {
		if len(bytes.TrimSpace(lines.Bytes())) == 0 {
			continue
		}
		id, err := leadingID(lines.Bytes())
		if err != nil {
			return fmt.Errorf("line %d: %w", n, err)
		}
		c.add(&object{path: parsePath(id), raw: bytes.Clone(lines.Bytes())})
	}
	return lines.Err()
}

// leadingID reads no further than an object's id, which spares parsing 20 MB at start.
func leadingID(line []byte) (string, error) {
	decoder := json.NewDecoder(bytes.NewReader(line))
	if _, err := decoder.Token(); err != nil {
		return "", err
	}
	for decoder.More() {
		key, err := decoder.Token()
		if err != nil {
			return "", err
		}
		var value any
		if err := decoder.Decode(&value); err != nil {
			return "", err
		}
		if id, ok := value.(string); ok && key == "id" {
			return id, nil
		}
	}
	return "", errors.New(`expected an object with an "id"`)
}
