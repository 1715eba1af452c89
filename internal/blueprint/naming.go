package blueprint

import (
	"errors"
	"path"
	"slices"
	"strings"

	"github.com/tenantry/tenantry/internal/params/expr"
	"github.com/tenantry/tenantry/internal/params/rawjson"
	"github.com/tenantry/tenantry/internal/textfile"
)

// artifactFile is an artifact before it has a name. Azure's tools named it in
// different ways, and a folder may refer to it by any of them.
type artifactFile struct {
	*textfile.Document
	content object
}

func (f *artifactFile) stem() string {
	return strings.TrimSuffix(path.Base(f.File), path.Ext(f.File))
}

// aliases lists the name inside the file, then those drawn from the file's own.
func (f *artifactFile) aliases() []string {
	beforeDot, _, _ := strings.Cut(f.stem(), ".")
	return []string{f.content.text("name"), f.stem(), strings.TrimPrefix(f.stem(), "artifact."), beforeDot}
}

// resolver maps each alias, in lower case, to the one file that has the best
// claim to it. Where two have an equal claim, a later kind of alias may decide.
func resolver(files []*artifactFile) map[string]*artifactFile {
	owners := map[string]*artifactFile{}
	for rank := range 4 {
		claims := map[string][]*artifactFile{}
		for _, f := range files {
			alias := strings.ToLower(f.aliases()[rank])
			claims[alias] = append(claims[alias], f)
		}
		for alias, claimants := range claims {
			if alias != "" && owners[alias] == nil && len(claimants) == 1 {
				owners[alias] = claimants[0]
			}
		}
	}
	return owners
}

// addArtifacts names the files, puts them into the definition and rewrites
// dependsOn to those names. Expressions are left as written, so the alias that
// one of them uses becomes the name.
func addArtifacts(whole object, files []*artifactFile) (map[string]*textfile.Document, error) {
	owners, inExpressions := resolver(files), namesInExpressions(files)
	names, documents := map[*artifactFile]string{}, map[string]*textfile.Document{}
	artifacts := whole.ensure("artifacts")
	var failures []error
	for _, f := range files {
		own := slices.DeleteFunc(f.aliases(), func(alias string) bool {
			return owners[strings.ToLower(alias)] != f || artifacts[alias] != nil
		})
		if len(own) == 0 {
			failures = append(failures, f.Errorf("", "another artifact has the same name; rename the file"))
			continue
		}
		name := own[max(0, slices.IndexFunc(own, func(alias string) bool { return inExpressions[strings.ToLower(alias)] }))]
		names[f], documents[name], artifacts[name] = name, f.Document, map[string]any(f.content)
		if f.content == nil {
			failures = append(failures, f.Errorf("", `an artifact must be an object with "kind" and "properties"`))
		}
	}
	groups := whole.object("properties").object("resourceGroups")
	rewrite := func(dependant object) {
		list, _ := dependant.get("dependsOn").([]any)
		for i, entry := range list {
			alias, _ := entry.(string)
			if owner := owners[strings.ToLower(alias)]; owner != nil && groups.get(alias) == nil {
				list[i] = names[owner]
			}
		}
	}
	for _, f := range files {
		rewrite(f.content.object("properties"))
	}
	for _, group := range groups {
		rewrite(asObject(group))
	}
	return documents, errors.Join(failures...)
}

func namesInExpressions(files []*artifactFile) map[string]bool {
	names := map[string]bool{}
	for _, f := range files {
		properties := f.content.object("properties")
		values := []any{properties.get("principalIds")}
		for _, value := range properties.object("parameters") {
			values = append(values, value)
		}
		for _, value := range values {
			template, err := expr.Compile(rawjson.Encode(value))
			if err != nil {
				continue // Validate reports it
			}
			for _, call := range template.Calls() {
				if call.Name == "artifacts" {
					names[strings.ToLower(call.Subject)] = true
				}
			}
		}
	}
	return names
}
