package cli

import (
	"encoding/json"
	"errors"
	"fmt"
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
	if name == "-" {
		return textfile.Read("stdin", s.Stdin)
	}
	file, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return textfile.Read(name, file)
}

func filesAt(path string) ([]string, error) {
	if info, err := os.Stat(path); path == "-" || err != nil || !info.IsDir() {
		return []string{path}, nil //nolint:nilerr // Opening it gives the error.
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

// readRequests reads files that each hold a request, a list of them, or {"requests": [...]}.
func (s *session) readRequests(paths []string) ([]*entry, error) {
	documents, err := s.readDocuments(paths)
	faults := []error{err}
	var entries []*entry
	for _, document := range documents {
		found, err := requestsIn(document)
		entries, faults = append(entries, found...), append(faults, err)
	}
	return entries, errors.Join(faults...)
}

func requestsIn(document *textfile.Document) ([]*entry, error) {
	list, pointer := document.JSON, ""
	if members, isObject := rawjson.Members(document.JSON); isObject {
		switch {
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
