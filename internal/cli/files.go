package cli

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/tenantry/tenantry/internal/params/rawjson"
	"github.com/tenantry/tenantry/internal/textfile"
)

// readDocuments reads files, the JSON and YAML files under folders, and "-" for standard input.
func (s *session) readDocuments(paths []string) ([]*textfile.Document, error) {
	var documents []*textfile.Document
	var faults []error
	seen := map[string]bool{}
	for _, path := range paths {
		names, err := filesAt(path)
		faults = append(faults, err)
		for _, name := range names {
			if !seen[name] {
				seen[name] = true
				read, err := s.readFile(name)
				documents, faults = append(documents, read...), append(faults, err)
			}
		}
	}
	return documents, errors.Join(faults...)
}

func (s *session) readFile(name string) ([]*textfile.Document, error) {
	source, err := s.open(name)
	if err != nil {
		return nil, err
	}
	defer source.Close()
	return textfile.Read(displayName(name), source)
}

func (s *session) open(name string) (io.ReadCloser, error) {
	if name == "-" {
		return io.NopCloser(s.Stdin), nil
	}
	return os.Open(name)
}

func displayName(name string) string {
	if name == "-" {
		return "stdin"
	}
	return name
}

// readPlanOrDocuments reads a saved plan, if that is the one file named, or else as readDocuments does.
func (s *session) readPlanOrDocuments(paths []string) (*planFile, []*textfile.Document, error) {
	if len(paths) > 1 || isFolder(paths[0]) {
		documents, err := s.readDocuments(paths)
		return nil, documents, err
	}
	saved, data, err := s.readInput(paths[0])
	if saved != nil || err != nil {
		return saved, nil, err
	}
	documents, err := textfile.Read(displayName(paths[0]), bytes.NewReader(data))
	return nil, documents, err
}

func isFolder(path string) bool {
	info, err := os.Stat(path)
	return path != "-" && err == nil && info.IsDir()
}

func filesAt(path string) ([]string, error) {
	if !isFolder(path) {
		return []string{path}, nil
	}
	var names []string
	err := fs.WalkDir(os.DirFS(path), ".", func(name string, entry fs.DirEntry, err error) error {
		switch hidden := name != "." && strings.HasPrefix(filepath.Base(name), "."); {
		case err != nil:
			return fmt.Errorf("%s: %w", path, err)
		case hidden && entry.IsDir():
			return fs.SkipDir
		case !hidden && !entry.IsDir() && slices.Contains([]string{".json", ".jsonc", ".yaml", ".yml"}, strings.ToLower(filepath.Ext(name))):
			names = append(names, filepath.Join(path, name))
		}
		return nil
	})
	if err == nil && len(names) == 0 {
		err = fmt.Errorf("%s: the folder holds no JSON or YAML file", path)
	}
	return names, err
}

// readRequests reads a saved plan, or files that each hold a request, a list of them, or {"requests": [...]}.
func (s *session) readRequests(paths []string) ([]*entry, error) {
	saved, documents, err := s.readPlanOrDocuments(paths)
	var entries []*entry
	if saved != nil {
		if saved.Rollout != nil {
			return nil, fmt.Errorf("%s: this is a rollout's plan; give it to tenantry rollout apply", displayName(paths[0]))
		}
		for _, request := range saved.Requests {
			entries = append(entries, request.entry())
		}
	}
	faults := []error{err}
	for _, document := range documents {
		found, err := requestsIn(document)
		entries, faults = append(entries, found...), append(faults, err)
	}
	return entries, errors.Join(faults...)
}

func misplacedPlan(document *textfile.Document) error {
	return document.Errorf("", "this is a saved plan; name it alone, as it was saved, and keep it out of folders of requests")
}

func requestsIn(document *textfile.Document) ([]*entry, error) {
	list, pointer := document.JSON, ""
	if members, isObject := rawjson.Members(document.JSON); isObject {
		switch {
		case members[planMarker] != nil:
			return nil, misplacedPlan(document)
		case members["targets"] != nil:
			return nil, document.Errorf("/targets", "this is a rollout; give it to tenantry rollout plan or apply")
		case members["tenantId"] == nil && (members["properties"] != nil || members["$schema"] != nil):
			return nil, document.Errorf("", "this is one of Azure's files, not a request; give it to tenantry convert first")
		case members["requests"] == nil:
			return []*entry{{document: document, json: document.JSON}}, nil
		case len(members) > 1:
			return nil, document.Errorf("/requests", "nothing may stand beside requests; put tenantId and the like into each request")
		}
		list, pointer = members["requests"], "/requests"
	}
	var requests []json.RawMessage
	if json.Unmarshal(list, &requests) != nil || requests == nil {
		return nil, document.Errorf(pointer, `it must be a request, a list of requests, or {"requests": [...]}`)
	}
	entries := make([]*entry, len(requests))
	for i, request := range requests {
		entries[i] = &entry{document: document, pointer: pointer + "/" + strconv.Itoa(i), json: request}
	}
	return entries, nil
}
