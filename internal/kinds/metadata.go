package kinds

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/tenantry/tenantry/internal/armid"
	"github.com/tenantry/tenantry/internal/governance"
	"github.com/tenantry/tenantry/internal/params/rawjson"
)

// markKey is the metadata in which a policy object says which installation made it.
const markKey = "tenantryInstallationId"

// longestMetadata is Azure's limit on each property.
const longestMetadata = 1024

// callersMetadata leaves out what ARM and Tenantry add.
func callersMetadata(metadata json.RawMessage) json.RawMessage {
	kept := membersOf(metadata)
	for _, key := range []string{"createdBy", "createdOn", "updatedBy", "updatedOn", markKey} {
		delete(kept, key)
	}
	return encode(kept)
}

// policyMetadata checks the caller's metadata, and returns it with this installation's mark.
func (p *planning) policyMetadata(metadata json.RawMessage) json.RawMessage {
	all := membersOf(callersMetadata(metadata))
	for _, key := range slices.Sorted(maps.Keys(all)) {
		text, isText := rawjson.Text(all[key])
		if !isText {
			text = string(all[key])
		}
		if length := utf8.RuneCountInString(text); length > longestMetadata {
			p.fault(governance.Pointer("/metadata", key), "MetadataTooLong", "This has %d characters, and Azure allows %d in each property. Shorten it.", length, longestMetadata)
		}
	}
	all[markKey] = encode(p.Installation)
	return encode(all)
}

func metadataMark(object json.RawMessage) string {
	var mark string
	_ = json.Unmarshal(open[struct{ Metadata members }](object).Properties.Metadata[markKey], &mark) // no mark is ""
	return mark
}

// namedSpec is toSpec for a policy object: its scope, its name and its fields, as far as a T has them.
func namedSpec[T any](typ armid.Type) func(armid.Scope, string, json.RawMessage) json.RawMessage {
	return func(scope armid.Scope, name string, object json.RawMessage) json.RawMessage {
		return as[T](ResourceOf(typ).spec(object, members{
			"scope": encode(scope), "name": encode(name), "metadata": callersMetadata(flatten(object).properties["metadata"]),
		}))
	}
}

// policyName checks the name of a policy object, and returns it without outer spaces.
func (p *planning) policyName(name string, longest int) string {
	name = strings.TrimSpace(name)
	if err := armid.CheckName(name); err != nil {
		p.fault("/name", "InvalidName", "The name %v.", err)
	} else if at := strings.IndexAny(name, "*&:+"); at >= 0 || strings.HasSuffix(name, ".") {
		p.fault("/name", "InvalidName", "The name %q cannot contain any of * & : + or end with a dot.", name)
	} else if length := utf8.RuneCountInString(name); length > longest {
		p.fault("/name", "InvalidName", "The name has %d characters, and Azure allows %d at this scope. Shorten it.", length, longest)
	}
	return name
}
