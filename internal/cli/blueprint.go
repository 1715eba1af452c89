//nolint:bodyclose // client.Decode closes every answer.
package cli

import (
	"bytes"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"

	"github.com/tenantry/tenantry/client"
	"github.com/tenantry/tenantry/internal/blueprint"
	"github.com/tenantry/tenantry/internal/params/rawjson"
	"github.com/tenantry/tenantry/internal/textfile"
)

type blueprintCommand struct {
	Import blueprintImport `cmd:"" help:"Save an exported blueprint folder as a draft, and publish it."`
	Export blueprintExport `cmd:"" help:"Write a draft or a version as a folder."`
	List   blueprintList   `cmd:"" help:"List the blueprints, or the versions of one."`
	Diff   blueprintDiff   `cmd:"" help:"Show what changed between two versions."`
}

func (blueprintCommand) Help() string {
	return `Examples:

  tenantry blueprint import ./baseline --name baseline --publish 1.0
  tenantry blueprint diff baseline 1.0 1.1
  tenantry blueprint export baseline ./copy --version 1.1`
}

type blueprintImport struct {
	Dir     string `arg:"" predictor:"file" help:"The folder with blueprint.json."`
	Name    string `required:"" help:"The blueprint's name in Tenantry."`
	Publish string `placeholder:"VERSION" help:"Publish it as this version."`
	Notes   string `help:"What is new in the version."`
}

func (c blueprintImport) Run(s *session) error {
	if info, err := os.Stat(c.Dir); err != nil || !info.IsDir() {
		return fmt.Errorf("%s is not a folder; name the folder that holds blueprint.json", c.Dir)
	}
	folder, err := blueprint.ReadDir(os.DirFS(c.Dir))
	if err == nil && c.Publish != "" {
		// What cannot be published must not replace the draft either.
		err = folder.Validate()
	}
	if err != nil {
		return c.inFolder(err)
	}
	for _, note := range folder.Definition.Notes {
		s.warn("note: %s", c.inFolder(folder.Locate(note)).Error())
	}
	for _, name := range folder.Others {
		s.warn("note: %s is not part of the definition; if it is an assignment, give it to tenantry convert", filepath.Join(c.Dir, name))
	}
	draft, err := client.Decode[client.Blueprint](s.api.PutBlueprintWithBody(s.ctx, c.Name, "application/json", bytes.NewReader(rawjson.Encode(folder.Definition))))
	if err != nil {
		return err
	}
	artifacts := count(len(folder.Definition.Artifacts), "artifact")
	if c.Publish == "" {
		return s.show(draft, func() { s.say("Saved the draft of %s, with %s.", draft.Name, artifacts) })
	}
	version, err := client.Decode[client.BlueprintVersion](s.api.PublishBlueprint(s.ctx, c.Name, nil,
		client.BlueprintVersionInput{Version: c.Publish, ChangeNotes: optional(c.Notes)}))
	if err != nil {
		return errors.Join(err, errors.New("the draft was saved, and is not published"))
	}
	return s.show(version, func() { s.say("Published %s %s, with %s.", version.Blueprint, version.Version, artifacts) })
}

// inFolder makes the file of each fault a path from the working directory.
func (c blueprintImport) inFolder(err error) error {
	for _, fault := range flatten(err) {
		if located, ok := errors.AsType[*textfile.Error](fault); ok {
			located.File = filepath.Join(c.Dir, located.File)
		}
	}
	return err
}

type blueprintExport struct {
	Name    string `arg:"" help:"The blueprint's name."`
	Dir     string `arg:"" predictor:"file" help:"A new or empty folder."`
	Version string `help:"A published version; by default the draft."`
}

func (c blueprintExport) Run(s *session) error {
	read := func() (*http.Response, error) {
		if c.Version == "" {
			return s.api.GetBlueprint(s.ctx, c.Name)
		}
		return s.api.GetBlueprintVersion(s.ctx, c.Name, c.Version)
	}
	definition, err := client.Decode[blueprint.Definition](read())
	if err != nil {
		return err
	}
	if err := definition.WriteDir(c.Dir); err != nil {
		return err
	}
	s.aside().say("Wrote blueprint.json and %s to %s.", count(len(definition.Artifacts), "artifact"), c.Dir)
	return nil
}

type blueprintList struct {
	Name string `arg:"" optional:"" help:"The blueprint whose versions to list."`
	listing
}

func (c blueprintList) Run(s *session) error {
	if c.Name == "" {
		return list(s, c.listing, func() (*http.Response, error) {
			return s.api.ListBlueprints(s.ctx, &client.ListBlueprintsParams{Limit: c.page()})
		}, "NAME\tLATEST\tUPDATED\tBY\tDISPLAY NAME", func(b client.Blueprint) []any {
			return []any{b.Name, b.LatestVersion, b.UpdatedAt, b.UpdatedBy, b.DisplayName}
		})
	}
	return list(s, c.listing, func() (*http.Response, error) {
		return s.api.ListBlueprintVersions(s.ctx, c.Name, &client.ListBlueprintVersionsParams{Limit: c.page()})
	}, "VERSION\tPUBLISHED\tBY\tNOTES", func(v client.BlueprintVersion) []any {
		return []any{v.Version, v.PublishedAt, v.PublishedBy, v.ChangeNotes}
	})
}

type blueprintDiff struct {
	Name string `arg:"" help:"The blueprint's name."`
	From string `arg:"" help:"The earlier version."`
	To   string `arg:"" help:"The later version."`
}

func (c blueprintDiff) Run(s *session) error {
	diff, err := client.Decode[client.BlueprintDiff](s.api.DiffBlueprintVersions(s.ctx, c.Name, c.To, &client.DiffBlueprintVersionsParams{From: c.From}))
	if err != nil {
		return err
	}
	return s.show(diff, func() {
		for _, change := range diff.Changes {
			s.printDifferences("", []client.Difference{{Field: change.Pointer, Actual: change.Before, Wanted: change.After}})
		}
		s.say("%s from %s to %s.", count(len(diff.Changes), "change"), diff.From, diff.To)
	})
}
