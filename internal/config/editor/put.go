package editor

import (
	"cmp"
	"context"
	"strings"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/base/fault"
	"github.com/rollcall-registry/rollcall/internal/base/message"
	"github.com/rollcall-registry/rollcall/internal/config"
	"github.com/rollcall-registry/rollcall/internal/config/planner"
	"github.com/rollcall-registry/rollcall/internal/config/syntax"
)

// ErrSyntax means that content is not valid for its type.
var ErrSyntax = fault.Define(fault.Invalid, "config-syntax")

// Put writes a config. Empty attributes keep their values.
type Put struct {
	Content     string `json:"content" kong:"-"`
	Type        string `json:"type,omitempty" doc:"text, json, yaml, toml, xml, properties or html. As before unless given; for a new config, from the dataId's ending."`
	App         string `json:"app,omitempty" doc:"Application that owns the config."`
	Description string `json:"description,omitempty" doc:"What the config is for."`
	Secret      *bool  `json:"secret,omitempty" negatable:"" doc:"Whether reading it takes the permission secret. As before unless given."`
	NoCheck     bool   `json:"noCheck,omitempty" doc:"Do not check the syntax."`
	Options
	Tags []string `json:"-" kong:"-"`
	// Clear names the attributes that are emptied.
	Clear Clear `json:"-" kong:"-"`
}

// Clear selects fields of a config.Meta.
type Clear struct{ App, Description, Tags bool }

// Put checks the syntax of a config, and writes or stages it.
func (e *Editor) Put(ctx context.Context, who auth.Principal, key config.Key, req Put) (Outcome, error) {
	if err := e.Namespaces.Require(ctx, who, key.Namespace); err != nil {
		return Outcome{}, err
	}
	meta := config.Meta{Type: req.Type, App: req.App, Description: req.Description, Tags: req.Tags}
	change := config.Change{Key: key, Content: []byte(req.Content), Meta: meta, Keep: config.KeepAll, IfNumber: req.Base}
	warnings, err := e.check(change, req.NoCheck)
	if err == nil && req.Clear != (Clear{}) {
		change, err = e.clearing(change, req.Clear)
	}
	if err != nil {
		return Outcome{}, planner.Stale(req.Review, err)
	}
	change.Meta.Secret, change.Unmark = req.Secret != nil && *req.Secret, req.Secret != nil && !*req.Secret
	outcome, err := e.submit(ctx, who, config.Write{Changes: []config.Change{change}}, req.Options, warnings...)
	outcome.Warnings = warnings
	return outcome, err
}

// clearing spells out what a change would keep, but for some fields. That holds
// for one version only, so the change is made conditional on it.
func (e *Editor) clearing(change config.Change, fields Clear) (config.Change, error) {
	if change.IfNumber == nil {
		change.IfNumber = new(0)
		if current := config.Main(e.Store.Lookup(change.Key)); current != nil {
			*change.IfNumber = current.Number
		}
	}
	tried, _, err := e.Store.Try(config.Write{Changes: []config.Change{change}})
	if err != nil {
		return change, err
	}
	change.Meta, change.Keep = tried.Configs[0].After.Main.Meta, ""
	if tried.Configs[0].After.Main.MD5 != config.MD5(change.Content) { // The key is that of the trial's ciphertext.
		change.Meta.EncryptedDataKey = ""
	}
	if fields.App {
		change.Meta.App = ""
	}
	if fields.Description {
		change.Meta.Description = ""
	}
	if fields.Tags {
		change.Meta.Tags = nil
	}
	return change, nil
}

// check validates an operator's change: its size first, since parsing costs more.
func (e *Editor) check(change config.Change, noCheck bool) (warnings []message.Message, err error) {
	kind := change.Meta.Type
	if kind != "" && kind != config.KnownType(kind) {
		return nil, fault.New(fault.Invalid, "config.bad-type", strings.Join(config.Types(), ", "), kind)
	}
	if err := e.Store.Limits().Validate(change); err != nil || noCheck {
		return nil, err
	}
	kind = e.syntaxOf(change.Key, kind)
	switch problem := syntax.Check(kind, string(change.Content)); {
	case problem == nil:
		return nil, nil
	case problem.Warning:
		return []message.Message{message.New("config.warning", change.Key.DataID, problem)}, nil
	default:
		return nil, ErrSyntax.With("config.invalid", change.Key.DataID, kind, problem)
	}
}

// syntaxOf returns the type by which a config is judged, unless kind names one.
func (e *Editor) syntaxOf(key config.Key, kind string) string {
	// SDKs store most configs as "text", so that type says less than the name does.
	if current := config.Main(e.Store.Lookup(key)); kind == "" && current != nil && syntax.Knows(current.Type) {
		return current.Type
	}
	return cmp.Or(kind, config.TypeOf(key.DataID))
}

// Verdict is the type that content is checked as, and its problem, if any.
type Verdict struct {
	Type    string
	Problem *syntax.Problem
}

// CheckSyntax checks content as Put would, and writes nothing. The key may be incomplete.
func (e *Editor) CheckSyntax(who auth.Principal, key config.Key, kind, content string) (Verdict, error) {
	if limit := e.Store.Limits().ContentBytes; len(content) > limit {
		return Verdict{}, fault.New(fault.TooLarge, "config.text-too-large", len(content), limit)
	}
	if !e.Store.ReadableBy(who)(key) {
		key = config.Key{DataID: key.DataID} // The stored type would show that the config exists.
	}
	kind = e.syntaxOf(key, kind)
	return Verdict{Type: kind, Problem: syntax.Check(kind, content)}, nil
}
