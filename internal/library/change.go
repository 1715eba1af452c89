package library

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/blueprint"
	"github.com/tenantry/tenantry/internal/governance"
	"github.com/tenantry/tenantry/internal/params"
	"github.com/tenantry/tenantry/internal/store"
)

// Save adds a blueprint or replaces its draft. What is stored is the definition
// as it was parsed, which is without its secrets.
func (lib *Library) Save(ctx context.Context, caller governance.Caller, name string, input *api.BlueprintInput) (view api.Blueprint, created bool, err error) {
	sent, err := json.Marshal(input)
	if err != nil {
		return view, false, err
	}
	definition, faults := blueprint.Parse(sent)
	if definition == nil {
		return view, false, faultsOf(faults).Err(classOf(faults[0]))
	}
	draft := &store.Draft{}
	if draft.Definition, err = json.Marshal(definition); err != nil {
		return view, false, err
	}
	err = lib.store.UpdateBlueprints(ctx, func(l store.BlueprintLedger) error {
		draft.ID, draft.Summary = governance.NewKey(), api.Blueprint{Name: name, CreatedAt: l.Now()}
		before := l.Draft(name)
		if created = before == nil; !created {
			draft.ID, draft.Summary = before.ID, before.Summary
		}
		summary := &draft.Summary
		summary.DisplayName, summary.Notes = definition.Properties.DisplayName, faultsOf(definition.Notes)
		summary.UpdatedAt, summary.UpdatedBy = l.Now(), caller.Actor()
		l.SaveDraft(draft)
		l.Record(event(BlueprintSaved, caller, summary.Name, "The draft"))
		return nil
	})
	if err != nil {
		return view, false, err
	}
	view, err = draftView(draft)
	return view, created, err
}

func classOf(fault blueprint.Fault) governance.Class {
	switch fault.Code {
	case blueprint.CodeTooLarge:
		return governance.TooLarge
	case blueprint.CodeMalformed:
		return governance.Malformed
	default:
		return governance.Invalid
	}
}

// Publish makes a version of the draft, unless that version is there with the same content.
func (lib *Library) Publish(ctx context.Context, caller governance.Caller, key store.Key, name string, input *api.BlueprintVersionInput) (api.BlueprintVersion, bool, error) {
	results, repeated, err := lib.store.Recall(ctx, key)
	if err != nil {
		return api.BlueprintVersion{}, false, err
	}
	created := repeated && results[0] == strconv.FormatBool(true)
	if !repeated {
		if created, err = lib.publish(ctx, caller, key, name, input); errors.Is(err, store.ErrKeyUsed) {
			return lib.Publish(ctx, caller, key, name, input)
		} else if err != nil {
			return api.BlueprintVersion{}, false, err
		}
	}
	view, err := lib.Version(ctx, name, input.Version)
	return view, created, err
}

func (lib *Library) publish(ctx context.Context, caller governance.Caller, key store.Key, name string, input *api.BlueprintVersionInput) (created bool, err error) {
	draft, err := lib.draft(ctx, name)
	if err != nil {
		return false, err
	}
	if _, err := compile(draft.Definition); err != nil {
		return false, err
	}
	withSecrets := holdsSecrets(draft.Definition)
	err = lib.store.UpdateBlueprints(ctx, func(l store.BlueprintLedger) error {
		if now := l.Draft(name); now == nil || now.ID != draft.ID {
			return errReplaced
		}
		before := l.Version(name, input.Version)
		if created = before == nil; !created && !params.Equal(before.Definition, draft.Definition) {
			return governance.Refuse(governance.Conflict, "/version", "VersionExists",
				"Version %s is published with other content, and a version never changes. Publish the draft as a new version.", before.Summary.Version)
		}
		if created && withSecrets {
			return governance.Refuse(governance.Invalid, "", blueprint.CodeSecretExposed,
				"The draft holds what looks like a secret, and a version never changes. Save the draft again, which takes that out, and then publish it.")
		}
		if created {
			l.AddVersion(draft.ID, &store.Version{ID: governance.NewKey(), Definition: draft.Definition, Summary: api.BlueprintVersion{
				Blueprint: draft.Summary.Name, Version: input.Version, ChangeNotes: input.ChangeNotes, PublishedAt: l.Now(), PublishedBy: caller.Actor(),
			}})
			l.Record(event(BlueprintPublished, caller, draft.Summary.Name, "Version "+input.Version))
		}
		l.Remember(key, strconv.FormatBool(created))
		return nil
	})
	return created, err
}

// holdsSecrets reports whether Save would take anything out of a draft. An earlier release took out less.
func holdsSecrets(draft json.RawMessage) bool {
	definition, _ := blueprint.Parse(draft)
	return definition == nil || slices.ContainsFunc(definition.Notes, func(note blueprint.Fault) bool { return note.Code == blueprint.CodeSecretDropped })
}

// Delete deletes a blueprint that is not assigned, with all its versions. A request
// that is accepted in the same instant still runs, since a plan is whole in itself.
func (lib *Library) Delete(ctx context.Context, caller governance.Caller, name string) error {
	if assigned, err := lib.assigned(ctx, name); err != nil {
		return err
	} else if assigned {
		// Where it is assigned may not be the caller's to see.
		return governance.Refuse(governance.Conflict, "", "BlueprintInUse",
			"The blueprint is assigned, or about to be. Remove its assignments first; GET /v1/assignments?kind=blueprintAssignment lists them.")
	}
	return lib.store.UpdateBlueprints(ctx, func(l store.BlueprintLedger) error {
		draft := l.Draft(name)
		if draft == nil {
			return errNoBlueprint
		}
		l.DeleteBlueprint(draft.ID)
		l.Record(event(BlueprintDeleted, caller, draft.Summary.Name, "The draft and every version"))
		return nil
	})
}

// assigned reports whether an assignment, or an unfinished request for one, names the blueprint.
func (lib *Library) assigned(ctx context.Context, name string) (bool, error) {
	for a, err := range store.Each(func(page store.Page) ([]*governance.Assignment, string, error) {
		return lib.store.Assignments(ctx, store.Everything, store.AssignmentFilter{Kind: api.KindBlueprintAssignment, Current: true}, page)
	}) {
		if err != nil {
			return false, err
		}
		input, err := a.Input()
		if err != nil || names(input.BlueprintAssignment, name) {
			return err == nil, err
		}
		if unfinished := slices.Concat(a.Line, a.Awaiting); len(unfinished) > 0 {
			requests, err := lib.store.RequestsByID(ctx, unfinished)
			if err != nil || slices.ContainsFunc(requests, func(r *governance.Request) bool { return names(r.Input.BlueprintAssignment, name) }) {
				return err == nil, err
			}
		}
	}
	return false, nil
}

func event(typ governance.EventType, caller governance.Caller, name, what string) governance.Event {
	return governance.Event{Type: typ, Subject: name, Data: api.EventData{Actor: caller.Actor(), Summary: fmt.Sprintf("%s of the blueprint %s", what, name)}}
}
