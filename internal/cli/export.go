package cli

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/google/uuid"

	"github.com/tenantry/tenantry/client"
	"github.com/tenantry/tenantry/internal/params/rawjson"
)

type exportCommand struct {
	Tenant uuid.UUID   `required:"" placeholder:"ID" help:"The tenant to read."`
	Kind   client.Kind `help:"Only this kind, such as policyAssignment."`
	Dir    string      `predictor:"file" placeholder:"DIR" help:"Write one file for each request into this new or empty folder."`
}

func (exportCommand) Help() string {
	return `Applying the requests adopts what they describe, with no write to Azure.

  tenantry export --tenant $TENANT | tenantry plan -
  tenantry export --tenant $TENANT --dir adopted/`
}

func (c exportCommand) Run(s *session) error {
	if entries, _ := os.ReadDir(c.Dir); len(entries) > 0 {
		return fmt.Errorf("%s is not empty; export into a new folder", c.Dir)
	}
	var found []client.Unmanaged
	var unread []client.Unread
	for page, err := range client.Pages[client.Unmanaged](s.ctx, s.api, func() (*http.Response, error) {
		return s.api.ListUnmanaged(s.ctx, c.Tenant, &client.ListUnmanagedParams{Kind: optional(c.Kind), Limit: new(maxPage)})
	}) {
		if err != nil {
			return err
		}
		for _, object := range page.Value {
			if object.Request != nil {
				found = append(found, object)
			} else {
				s.warn("note: %s is left out: %s", object.AzureID, orZero(object.NotAdoptable).Message)
			}
		}
		unread = append(unread, page.Unread...)
	}
	if c.Dir != "" {
		return errors.Join(c.writeFiles(s, found), incomplete(unread))
	}
	file := requestFile{Requests: []json.RawMessage{}}
	for _, object := range found {
		file.Requests = append(file.Requests, rawjson.Encode(object.Request))
	}
	return errors.Join(writeJSON(s.Stdout, file), incomplete(unread))
}

var unfitForFileName = regexp.MustCompile(`[^\w-]+`)

// writeFiles numbers the files, since apply reads a folder in order of name.
func (c exportCommand) writeFiles(s *session, found []client.Unmanaged) error {
	if err := os.MkdirAll(c.Dir, 0o755); err != nil {
		return err
	}
	for i, object := range found {
		name := unfitForFileName.ReplaceAllString(fmt.Sprintf("%06d-%s-%.64s", i+1, object.Kind, path.Base(object.AzureID)), "_")
		file, err := os.Create(filepath.Join(c.Dir, name+".json"))
		if err != nil {
			return err
		}
		if err := errors.Join(writeJSON(file, object.Request), file.Close()); err != nil {
			return err
		}
	}
	s.aside().say("Wrote %s to %s.", count(len(found), "request"), c.Dir)
	return nil
}

// incomplete is the error for the parts of a tenant that could not be read, if any.
func incomplete(unread []client.Unread) error {
	var lines []string
	for _, part := range unread {
		lines = append(lines, fmt.Sprintf("could not read %s at %s: %s", orZero(cmp.Or(part.Resource, new("anything"))), part.Scope, part.Message))
	}
	slices.Sort(lines)
	var faults []error
	for _, line := range slices.Compact(lines) {
		faults = append(faults, exitWith(exitFailed, "%s", line))
	}
	return errors.Join(faults...)
}
