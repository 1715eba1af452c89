package blueprint

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tenantry/tenantry/internal/params/rawjson"
	"github.com/tenantry/tenantry/internal/textfile"
)

// Folder is a definition read from files, which it remembers for its errors.
type Folder struct {
	Definition *Definition
	// Others are the JSON files that are neither the definition nor an
	// artifact, such as assignments.
	Others []string

	main      *textfile.Document
	artifacts map[string]*textfile.Document
}

// ReadDir reads a blueprint's folder: blueprint.json in any case and with any
// prefix, and the artifacts beside it or in artifacts/. Its error joins one
// *textfile.Error for each fault. Like Parse, it leaves judging to Validate.
func ReadDir(fsys fs.FS) (*Folder, error) {
	documents, err := readDocuments(fsys)
	if err != nil {
		return nil, err
	}
	folder := &Folder{}
	var files []*artifactFile
	for _, document := range documents {
		content := decodeObject(document.JSON)
		switch name := strings.ToLower(document.File); {
		case isArtifact(name, content):
			files = append(files, &artifactFile{Document: document, content: content})
		case !strings.HasSuffix(name, "blueprint.json") || content.object("properties").get("blueprintId") != nil:
			folder.Others = append(folder.Others, document.File)
		case folder.main != nil:
			return nil, document.Errorf("", "%s is a blueprint too; keep one in each folder", folder.main.File)
		default:
			folder.main = document
		}
	}
	if folder.main == nil {
		return nil, &textfile.Error{File: "blueprint.json", Reason: "the folder has no such file; name the folder that holds it"}
	}
	whole := decodeObject(folder.main.JSON)
	if whole == nil {
		return nil, folder.main.Errorf("", `it must be an object with "properties"`)
	}
	if folder.artifacts, err = addArtifacts(whole, files); err != nil {
		return nil, err
	}
	var faults []Fault
	if folder.Definition, faults = Parse(rawjson.Encode(whole)); len(faults) > 0 {
		return nil, folder.join(faults)
	}
	return folder, nil
}

// isArtifact errs towards yes, so that a damaged artifact is refused and not left out.
func isArtifact(name string, content object) bool {
	properties := content.object("properties")
	return strings.Contains(name, "/") || strings.HasPrefix(name, "artifact.") || content.get("kind") != nil ||
		properties.get("template") != nil || properties.get("roleDefinitionId") != nil || properties.get("policyDefinitionId") != nil
}

func readDocuments(fsys fs.FS) ([]*textfile.Document, error) {
	var documents []*textfile.Document
	var failures []error
	size := 0
	err := fs.WalkDir(fsys, ".", func(name string, entry fs.DirEntry, err error) error {
		top, _, _ := strings.Cut(name, "/")
		hidden := strings.HasPrefix(path.Base(name), ".")
		switch {
		case err != nil || name == ".":
			return err
		case entry.IsDir() && (hidden || !strings.EqualFold(top, "artifacts")):
			return fs.SkipDir
		case entry.Type()&fs.ModeSymlink != 0 && strings.EqualFold(name, "artifacts"):
			return &textfile.Error{File: name, Reason: "it is a link; put the folder itself here"}
		case entry.IsDir() || hidden || !slices.Contains([]string{".json", ".jsonc"}, strings.ToLower(path.Ext(name))):
			return nil
		}
		file, err := fsys.Open(name)
		if err != nil {
			return err
		}
		defer file.Close()
		document, err := textfile.ReadOne(name, file)
		if err != nil {
			failures = append(failures, err)
		} else {
			documents, size = append(documents, document), size+len(document.JSON)
		}
		if size > textfile.MaxSize {
			return &textfile.Error{File: name, Reason: fmt.Sprintf("the folder's files come to more than %d MiB", textfile.MaxSize>>20)}
		}
		return nil
	})
	return documents, errors.Join(append(failures, err)...)
}

// Validate is Validate with each fault as a *textfile.Error, all joined.
func (f *Folder) Validate() error { return f.join(Validate(f.Definition)) }

func (f *Folder) join(faults []Fault) error {
	var all []error
	for _, fault := range faults {
		all = append(all, f.Locate(fault))
	}
	return errors.Join(all...)
}

// Locate gives a fault or a note of the definition its file and line.
func (f *Folder) Locate(fault Fault) *textfile.Error {
	for name, document := range f.artifacts {
		if rest, ok := strings.CutPrefix(fault.Pointer, artifactPointer(name)); ok && (rest == "" || rest[0] == '/') {
			return document.Errorf(rest, "%s", fault.Detail)
		}
	}
	return f.main.Errorf(fault.Pointer, "%s", fault.Detail)
}

// Files returns the definition as the files of a folder, by slash-separated path.
func (def *Definition) Files() (map[string][]byte, error) {
	files := map[string][]byte{"blueprint.json": indented(map[string]any{"properties": def.Properties})}
	for name, artifact := range def.Artifacts {
		file := "artifacts/" + name + ".json"
		if _, _, taken := rawjson.Find(files, file); taken || !unitName.allows(name) {
			return nil, fmt.Errorf("artifact %q cannot be a file: names must differ in more than case, and %s", name, unitNameRule)
		}
		files[file] = indented(struct {
			Name string `json:"name"`
			Artifact
		}{name, artifact})
	}
	return files, nil
}

func indented(v any) []byte {
	var out bytes.Buffer
	_ = json.Indent(&out, rawjson.Encode(v), "", "  ") // the JSON is valid
	return append(out.Bytes(), '\n')
}

// WriteDir writes Files into a new or an empty folder. A file left from before
// would be read back as an artifact.
func (def *Definition) WriteDir(dir string) error {
	files, err := def.Files()
	if err != nil {
		return err
	}
	if entries, _ := os.ReadDir(dir); len(entries) > 0 {
		return fmt.Errorf("%s is not empty; export into a new folder", dir)
	}
	if err := os.MkdirAll(filepath.Join(dir, "artifacts"), 0o755); err != nil {
		return err
	}
	for name, content := range files {
		if err := os.WriteFile(filepath.Join(dir, filepath.FromSlash(name)), content, 0o644); err != nil {
			return err
		}
	}
	return nil
}
