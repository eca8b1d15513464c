// Package editor carries out what operators do to configs: put, restore, delete, release,
// import and clone. Each works out one config.Write, which Store.DryRun shows and Store.Write commits.
package editor

import (
	"context"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/base/message"
	"github.com/rollcall-registry/rollcall/internal/cluster/durable"
	"github.com/rollcall-registry/rollcall/internal/config"
	"github.com/rollcall-registry/rollcall/internal/config/listen"
	"github.com/rollcall-registry/rollcall/internal/config/rollout"
)

// Editor changes the configs of one node. Its caller has checked the right to the config
// that a request names, and it checks the right to every further one.
type Editor struct {
	Store      *config.Store
	Hub        *listen.Hub
	Namespaces *config.Namespaces
}

// Options is what an operator may say about any put, restore or release.
type Options struct {
	Message string         `json:"message,omitempty" short:"m" doc:"Why, for the history."`
	Base    *int           `json:"base,omitempty" minimum:"0" placeholder:"VERSION" doc:"Refuse unless this is still the current version; 0 if there must be none."`
	DryRun  bool           `json:"dryRun,omitempty" doc:"Write nothing: show the differences, and whom a rollout would reach."`
	Stage   *rollout.Stage `json:"stage,omitempty" kong:"-" doc:"Start a rollout in place of changing the config for everyone."`
}

// ChangesNothing reports whether the request is a dry run.
func (o Options) ChangesNothing() bool { return o.DryRun }

// Outcome is what an operator's change did, or would do.
type Outcome struct {
	Changes []Change `json:"changes"`
	DryRun  bool     `json:"dryRun,omitempty"`
	// Target is whom a staged change reaches first.
	Target      *rollout.Target   `json:"target,omitempty"`
	Warnings    []message.Message `json:"warnings,omitempty" doc:"Content that passed the syntax check, and that some readers refuse."`
	Overwritten []string          `json:"overwritten,omitempty" doc:"The configs whose change outside the release gave way to it."`
}

// Change is one new version.
type Change struct {
	DataID  string    `json:"dataId"`
	Op      config.Op `json:"op"`
	Version int       `json:"version"`
	MD5     string    `json:"md5,omitempty"`
	// Diff is in the unified format.
	Diff string `json:"diff,omitempty"`
}

// submit authorises a planned write, and commits it, stages it or shows what it would do.
func (e *Editor) submit(ctx context.Context, who auth.Principal, w config.Write, o Options) (outcome Outcome, err error) {
	outcome, w.By.Message = Outcome{Changes: []Change{}, DryRun: o.DryRun}, o.Message
	err = config.Authorise(who, auth.Write, w.Keys()...)
	if err == nil && (o.DryRun || o.Stage != nil) { // The answer shows content or listeners.
		err = config.Authorise(who, auth.Read, w.Keys()...)
	}
	if err == nil && o.Stage != nil {
		outcome.Target, err = e.stage(ctx, &w, *o.Stage)
	}
	if err != nil {
		return outcome, err
	}
	var result config.Result
	if o.DryRun {
		result, err = e.Store.DryRun(w)
	} else {
		result, err = e.Store.Write(ctx, w)
	}
	for _, v := range result.Written {
		outcome.Changes = append(outcome.Changes, Change{DataID: v.DataID, Op: v.Op, Version: v.Number, MD5: v.MD5})
	}
	if err == nil && o.DryRun {
		err = e.fillDiffs(outcome.Changes, w)
	}
	return outcome, err
}

// stage makes a write begin a rollout, fitted to the listeners of the configs that will change.
func (e *Editor) stage(ctx context.Context, w *config.Write, stage rollout.Stage) (*rollout.Target, error) {
	plan, err := stage.Plan()
	if err != nil {
		return nil, err
	}
	w.Stage = &plan
	tried, err := e.Store.DryRun(*w)
	if err != nil {
		return nil, err
	}
	keys := w.Keys()
	if len(tried.Rollouts) > 0 {
		keys = tried.Rollouts[0].Keys
	}
	target := rollout.Select(ctx, e.Hub, keys, plan.Rule, plan.Rule.Percent)
	plan.Rule, w.Targets, w.Users = target.Rule, len(target.Matching), target.Users
	return &target, nil
}

// DeleteByID deletes the configs with those IDs, all or none, and counts them.
func (e *Editor) DeleteByID(ctx context.Context, who auth.Principal, ids []uint64) (int, error) {
	if len(ids) == 0 {
		return 0, config.ErrNothingSelected
	}
	if !e.Store.Sync(ctx) {
		return 0, durable.ErrNoQuorum
	}
	found := e.Store.Search(config.Filter{IDs: ids}, func(key config.Key) bool {
		return who.Can(auth.Read, key.Resource()) || who.Can(auth.Write, key.Resource())
	})
	if len(found) == 0 {
		return 0, nil
	}
	w := config.Write{Supersede: true}
	for _, cfg := range found {
		if err := who.Operate(auth.Write, cfg.Resource()); err != nil {
			return 0, err
		}
		w.Changes = append(w.Changes, config.Change{Key: cfg.Key, Delete: true})
	}
	result, err := e.Store.Write(ctx, w)
	return len(result.Written), err
}
