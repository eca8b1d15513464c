// Package editor carries out what operators do to configs: put, restore, delete, release,
// import and clone. Each works out one config.Write, which Commit plans and carries out.
package editor

import (
	"cmp"
	"context"
	"slices"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/base/message"
	"github.com/rollcall-registry/rollcall/internal/config"
	"github.com/rollcall-registry/rollcall/internal/config/listen"
	"github.com/rollcall-registry/rollcall/internal/config/planner"
	"github.com/rollcall-registry/rollcall/internal/config/rollout"
	"github.com/rollcall-registry/rollcall/internal/plan"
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
	Stage   *rollout.Stage `json:"stage,omitempty" kong:"-" doc:"Start a rollout in place of changing the config for everyone."`
	plan.Review
}

// Outcome is what an operator's change did, or would do.
type Outcome struct {
	Plan    *plan.Plan `json:"plan"`
	Changes []Change   `json:"changes"`
	DryRun  bool       `json:"dryRun,omitempty"`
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
	// Diff is that of the plan's item, in a dry run.
	Diff string `json:"diff,omitempty"`
}

// Commit plans any write, and carries it out as the review allows. A dry run takes only the right to read.
// A config that the write would not alter gets no new version, and under config.Abort a conflict keeps all from being written.
func (e *Editor) Commit(ctx context.Context, who auth.Principal, w config.Write, review plan.Review, warnings ...message.Message) (config.Result, *plan.Plan, error) {
	return e.commit(ctx, who, w, review, planner.Proposal{Warnings: warnings})
}

// commit is Commit for a plan that starts with the warnings and items of about.
func (e *Editor) commit(ctx context.Context, who auth.Principal, w config.Write, review plan.Review, about planner.Proposal) (config.Result, *plan.Plan, error) {
	about.Keys, about.Withheld = w.Keys(), plan.Skip
	if w.Policy == config.Abort {
		about.Withheld = plan.Conflict
	}
	if err := cmp.Or(planner.Authorise(who, review, about.Keys), config.AuthoriseMarks(who, w)); err != nil {
		return config.Result{}, nil, err
	}
	if review.DryRun || review.Plan != "" || w.Stage != nil {
		if err := e.Store.RequireSecret(who, about.Keys...); err != nil {
			return config.Result{}, nil, err
		}
	}
	w.Readable = config.ReadableBy(who)
	return planner.Planner{Store: e.Store, Hub: e.Hub}.Carry(ctx, who, review, func() (planner.Proposal, error) {
		trial, exact, err := e.Store.Try(w)
		if err != nil {
			return about, err
		}
		p, parts := about, trial.Parts(exact)
		p.Trial, p.Commit = trial, func() (config.Result, error) { return e.Store.WriteParts(ctx, parts) }
		if len(parts) > 1 {
			p.Warnings = append(slices.Clip(p.Warnings), message.New("archive.in-parts", len(parts)))
		} else {
			p.Command.Write = &parts[0]
		}
		return p, nil
	})
}

// submit is Commit for a write to one group, which may be staged.
func (e *Editor) submit(ctx context.Context, who auth.Principal, w config.Write, o Options, warnings ...message.Message) (outcome Outcome, err error) {
	outcome, w.By.Message = Outcome{Changes: []Change{}, DryRun: o.DryRun}, o.Message
	err = config.Authorise(who, auth.Write, w.Keys()...)
	if err == nil && o.Stage != nil {
		outcome.Target, err = e.stage(ctx, who, &w, *o.Stage)
	}
	if err != nil {
		return outcome, planner.Stale(o.Review, err)
	}
	result, p, err := e.Commit(ctx, who, w, o.Review, warnings...)
	if err != nil {
		return outcome, err
	}
	if len(result.Rollouts) > 0 {
		p.Warnings = append(p.Warnings, outcome.Target.Warnings()...)
	}
	outcome.Plan = p
	diffs := map[string]string{}
	for _, item := range p.Items {
		if o.DryRun && item.Diff != "" {
			diffs[item.Name] = item.Diff
		}
	}
	for _, v := range result.Written {
		if !config.Reveals(who, &v) { // What is restored is not the caller's own text.
			v.MD5 = ""
		}
		outcome.Changes = append(outcome.Changes, Change{DataID: v.DataID, Op: v.Op, Version: v.Number, MD5: v.MD5, Diff: diffs[v.DataID]})
	}
	return outcome, nil
}

// stage makes a write begin a rollout, fitted to the listeners of the configs that will change.
func (e *Editor) stage(ctx context.Context, who auth.Principal, w *config.Write, stage rollout.Stage) (*rollout.Target, error) {
	steps, err := stage.Plan()
	if err := cmp.Or(config.Authorise(who, auth.Read, w.Keys()...), e.Store.RequireSecret(who, w.Keys()...), err); err != nil { // The answer shows listeners.
		return nil, err
	}
	w.Stage = &steps
	e.Store.Sync(ctx)
	tried, _, err := e.Store.Try(*w)
	if err != nil {
		return nil, err
	}
	keys := w.Keys()
	if len(tried.Rollouts) > 0 {
		keys = tried.Rollouts[0].Keys
	}
	target := rollout.Select(ctx, e.Hub, keys, steps.Rule, steps.Rule.Percent)
	steps.Rule, w.Targets, w.Users = target.Rule, len(target.Matching), target.Users
	return &target, nil
}
