package ops

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/aymanbagabas/go-udiff"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/base/fault"
	"github.com/rollcall-registry/rollcall/internal/config"
	"github.com/rollcall-registry/rollcall/internal/config/rollout"
	"github.com/rollcall-registry/rollcall/internal/config/syntax"
)

// ErrSyntax means that content is not valid for its type.
var ErrSyntax = fault.Sentinel(fault.Invalid, "config-syntax", "the content has a syntax error")

// ConfigEdit is what an operator may say about any change.
type ConfigEdit struct {
	Message string
	// Base is the version that the change started from, 0 for none. If the
	// config has another by now, the error is config.ErrChanged.
	Base *int
	// Stage starts a rollout in place of changing the config for everyone.
	Stage *config.Plan
	// DryRun writes nothing, and fills in the differences.
	DryRun bool
	// Overwrite lets a release replace configs that were changed outside it.
	// Otherwise the error is ErrDrifted.
	Overwrite bool
}

// ConfigOutcome is what an operator's change did, or would do.
type ConfigOutcome struct {
	Changes []ConfigChange `json:"changes"`
	DryRun  bool           `json:"dryRun,omitempty"`
	// Target is whom a staged change reaches first.
	Target      *rollout.Target `json:"target,omitempty"`
	Warnings    []string        `json:"warnings,omitempty" doc:"Content that passed the syntax check, and that some readers refuse."`
	Overwritten []string        `json:"overwritten,omitempty" doc:"The configs whose change outside the release gave way to it."`
}

// ConfigChange is one new version.
type ConfigChange struct {
	DataID  string    `json:"dataId"`
	Op      config.Op `json:"op"`
	Version int       `json:"version"`
	MD5     string    `json:"md5,omitempty"`
	// Diff is in the unified format.
	Diff string `json:"diff,omitempty"`
}

// PutConfig writes a config as an operator does.
type PutConfig struct {
	ConfigEdit
	Key     config.Key
	Content string
	// Meta's empty fields keep their values. A new config's type comes from its dataId.
	Meta config.Meta
	// Clear names the fields that are emptied instead.
	Clear   ClearMeta
	NoCheck bool
}

// ClearMeta selects fields of a config.Meta.
type ClearMeta struct{ App, Description, Tags bool }

// Put checks the syntax of a config, and writes or stages it.
func (c *Configs) Put(ctx context.Context, caller auth.Caller, req PutConfig) (ConfigOutcome, error) {
	who, err := c.admit(ctx, caller, auth.Principal.Operate, auth.Write, req.Key)
	if err != nil {
		return ConfigOutcome{}, err
	}
	if err := c.requireNamespace(ctx, who, req.Key.Namespace); err != nil {
		return ConfigOutcome{}, err
	}
	change := config.Change{Key: req.Key, Content: []byte(req.Content), Meta: req.Meta, Keep: config.KeepAll, IfNumber: req.Base}
	warnings, err := c.vet(change, req.NoCheck)
	if err != nil {
		return ConfigOutcome{}, err
	}
	if req.Clear != (ClearMeta{}) {
		if change, err = c.clearing(change, req.Clear); err != nil {
			return ConfigOutcome{}, err
		}
	}
	outcome, err := c.edit(ctx, who, caller, config.Write{Changes: []config.Change{change}}, req.ConfigEdit)
	outcome.Warnings = warnings
	return outcome, err
}

// clearing spells out what a change would keep, but for some fields. That holds
// for one version only, so the change is made conditional on it.
func (c *Configs) clearing(change config.Change, fields ClearMeta) (config.Change, error) {
	if change.IfNumber == nil {
		change.IfNumber = new(0)
		if current := config.Main(c.store.Lookup(change.Key)); current != nil {
			*change.IfNumber = current.Number
		}
	}
	rehearsed, err := c.store.Rehearse(config.Write{Changes: []config.Change{change}})
	if err != nil {
		return change, err
	}
	change.Meta, change.Keep = rehearsed.Written[0].Meta, ""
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

// vet checks an operator's change: its size first, since parsing costs more.
func (c *Configs) vet(change config.Change, noCheck bool) (warnings []string, err error) {
	kind := change.Meta.Type
	if kind != "" && kind != config.KnownType(kind) {
		return nil, fault.Errorf(fault.Invalid, "the type is one of %v, not %.64q", config.Types(), kind)
	}
	if err := c.Limits().Validate(change); err != nil || noCheck {
		return nil, err
	}
	kind = c.syntaxOf(change.Key, kind)
	switch problem := syntax.Check(kind, string(change.Content)); {
	case problem == nil:
		return nil, nil
	case problem.Warning:
		return []string{fmt.Sprintf("%s, %v", change.Key.DataID, problem)}, nil
	default:
		return nil, ErrSyntax.Withf("%s is not valid %s: %v", change.Key.DataID, kind, problem)
	}
}

// syntaxOf returns the type by which a config is judged, unless kind names one.
func (c *Configs) syntaxOf(key config.Key, kind string) string {
	// SDKs store most configs as "text", so that type says less than the name does.
	if current := config.Main(c.store.Lookup(key)); kind == "" && current != nil && syntax.Knows(current.Type) {
		return current.Type
	}
	return cmp.Or(kind, config.TypeOf(key.DataID))
}

// edit authorises an operator's write, and commits, stages or rehearses it.
func (c *Configs) edit(ctx context.Context, who auth.Principal, caller auth.Caller, w config.Write, e ConfigEdit) (ConfigOutcome, error) {
	outcome := ConfigOutcome{Changes: []ConfigChange{}, DryRun: e.DryRun}
	w.By.Message, w.Stage = e.Message, e.Stage
	if err := checkConfigs(who, auth.Principal.Operate, auth.Write, w.Keys()...); err != nil {
		return outcome, err
	}
	if e.DryRun || e.Stage != nil { // The answer shows content or listeners.
		if err := checkConfigs(who, auth.Principal.Operate, auth.Read, w.Keys()...); err != nil {
			return outcome, err
		}
	}
	var err error
	if e.Stage != nil {
		if outcome.Target, err = c.aim(ctx, &w); err != nil {
			return outcome, err
		}
	}
	var result config.Result
	if e.DryRun {
		result, err = c.store.Rehearse(w)
	} else {
		result, err = c.write(ctx, who, caller, w)
	}
	for _, v := range result.Written {
		change := ConfigChange{DataID: v.DataID, Op: v.Op, Version: v.Number, MD5: v.MD5}
		outcome.Changes = append(outcome.Changes, change)
	}
	if err == nil && e.DryRun {
		err = c.fillDiffs(outcome.Changes, w)
	}
	return outcome, err
}

// aim completes a write's plan, and fits it to the listeners of the configs
// that will change.
func (c *Configs) aim(ctx context.Context, w *config.Write) (*rollout.Target, error) {
	plan, err := w.Stage.Complete()
	if err != nil {
		return nil, err
	}
	w.Stage = &plan
	rehearsed, err := c.store.Rehearse(*w)
	if err != nil {
		return nil, err
	}
	keys := w.Keys()
	if len(rehearsed.Rollouts) > 0 {
		keys = rehearsed.Rollouts[0].Keys
	}
	target := rollout.Aim(ctx, c.hub, keys, plan.Rule, plan.Rule.Percent)
	plan.Rule, w.Targets, w.Users = target.Rule, len(target.Matching), target.Users
	return &target, nil
}

// fillDiffs compares a write with the main versions. A manifest gets no diff,
// which would only repeat the others.
func (c *Configs) fillDiffs(changes []ConfigChange, w config.Write) error {
	written := map[string]config.Change{}
	for _, change := range w.Changes {
		written[change.Key.DataID] = change
	}
	for i := range changes {
		change, ok := written[changes[i].DataID]
		if !ok {
			continue
		}
		current, err := c.store.Read(change.Key, config.Main)
		if err != nil && !errors.Is(err, config.ErrNotFound) {
			return err
		}
		changes[i].Diff = udiff.Unified(versionLabel(change.Key, current.Number), change.Key.DataID+" (new)", current.Content, string(change.Content))
	}
	return nil
}

func versionLabel(key config.Key, number int) string {
	if number == 0 {
		return key.DataID + " (none)"
	}
	return fmt.Sprintf("%s (version %d)", key.DataID, number)
}

// DiffConfig names two versions by number. To is the staged version, or else
// the main one, unless set; From is the version that To replaces.
type DiffConfig struct {
	Key      config.Key
	From, To int
}

// ConfigDiff is the difference between two versions, in the unified format.
type ConfigDiff struct {
	From int    `json:"from"`
	To   int    `json:"to"`
	Diff string `json:"diff"`
}

// Diff compares two versions from a config's history.
func (c *Configs) Diff(ctx context.Context, caller auth.Caller, req DiffConfig) (ConfigDiff, error) {
	if _, err := c.admit(ctx, caller, auth.Principal.Operate, auth.Read, req.Key); err != nil {
		return ConfigDiff{}, err
	}
	c.store.Sync(ctx)
	to, err := c.store.Find(req.Key, func(v config.Version) bool {
		return v.Number == req.To || req.To == 0 && (v.Gray == "" || v.Gray == config.Staged)
	})
	if err != nil {
		return ConfigDiff{}, err
	}
	from, err := c.store.Find(req.Key, func(v config.Version) bool {
		return v.Number == req.From || req.From == 0 && v.Number < to.Number && v.Gray == ""
	})
	if first := req.From == 0 && to.Op == config.Created && errors.Is(err, config.ErrNoVersion); err != nil && !first {
		return ConfigDiff{}, err
	}
	text := udiff.Unified(versionLabel(req.Key, from.Number), versionLabel(req.Key, to.Number), from.Content, to.Content)
	return ConfigDiff{From: from.Number, To: to.Number, Diff: text}, nil
}

// RestoreConfig asks for an earlier version to be written again as a new one.
type RestoreConfig struct {
	ConfigEdit
	Key config.Key
	// Number is that of the version. For a deleted config, 0 means the last.
	Number int
}

// Restore brings back a version's content and metadata. Restoring a manifest
// restores its whole release. It never deletes.
func (c *Configs) Restore(ctx context.Context, caller auth.Caller, req RestoreConfig) (ConfigOutcome, error) {
	who, err := c.admit(ctx, caller, auth.Principal.Operate, auth.Write, req.Key)
	if err != nil {
		return ConfigOutcome{}, err
	}
	c.store.Sync(ctx)
	if req.Number == 0 && config.Main(c.store.Lookup(req.Key)) != nil {
		return ConfigOutcome{}, fault.Errorf(fault.Invalid, "%s is not deleted, so name the version to restore", req.Key)
	}
	old, err := c.store.Find(req.Key, func(v config.Version) bool {
		return v.Number == req.Number || req.Number == 0 && v.Gray == "" && v.Op != config.Deleted
	})
	if err != nil {
		return ConfigOutcome{}, err
	}
	if old.Op == config.Deleted {
		return ConfigOutcome{}, fault.Errorf(fault.Invalid, "version %d of %s is its deletion, and has no content", old.Number, req.Key)
	}
	req.Message = cmp.Or(req.Message, fmt.Sprintf("restore version %d", old.Number))
	if manifest, ok := config.ParseManifest(old.Content); ok {
		return c.restoreRelease(ctx, who, caller, req, manifest)
	}
	w := config.Write{Changes: []config.Change{{Key: req.Key, Content: []byte(old.Content), Meta: old.Meta, IfNumber: req.Base}}}
	return c.edit(ctx, who, caller, w, req.ConfigEdit)
}
