package console

import (
	"cmp"
	"errors"
	"maps"
	"net/http"
	"net/url"
	"slices"

	"github.com/rollcall-registry/rollcall/internal/base/fault"
	"github.com/rollcall-registry/rollcall/internal/config"
	"github.com/rollcall-registry/rollcall/internal/config/editor"
	"github.com/rollcall-registry/rollcall/internal/config/rollout"
	"github.com/rollcall-registry/rollcall/internal/config/syntax"
	"github.com/rollcall-registry/rollcall/internal/plan"
)

// A review shows the plan of a form before anything is published. The form is
// posted twice: first for the plan, and then with its ID to publish.
type review struct {
	Plan *shownPlan
	// Stage offers a message and a rollout. Target is whom that would reach first.
	Stage  bool
	Target *rollout.Target
	// Prune offers to delete what a release has gained since the version that is restored.
	Prune bool
	// Blocked takes the button away. Stale says that the plan has changed since it was seen,
	// and Outdated that it leaves out choices which the form holds.
	Blocked, Stale, Outdated bool
	Conflict                 *conflict
	Problem                  *syntax.Problem
	// Overwritten are the configs whose change outside a release would be undone.
	Overwritten []string
	Form        url.Values
	// Back is where a review that is a page of its own leads.
	Back string

	// page shows the review to a browser whose script has not taken over the form.
	page func(*review) error
}

// The fields that the review itself adds to a form: always, and where it offers a rollout.
var (
	reviewFields = []string{"plan", "step", "showSecrets", "overwrite", "unchecked", "prune", "message"}
	stageFields  = []string{"mode", "percent", "steps", "ips", "labels", "soak", "checkUrl", "applied"}
)

// reviewed shows the plan that run returns, or applies it once the user has approved that very plan.
func (c *call) reviewed(r *review, run func(plan.Review) (*plan.Plan, error), finish func(*plan.Plan) error) error {
	p, err := run(c.dryRun())
	if err != nil {
		return err
	}
	r.Stale = c.r.PostFormValue("step") == "publish"
	if r.Stale && p.ID == c.asPlanned().Plan && p.Appliable() {
		if err := c.unconfirmed(r); err != nil {
			return err
		}
		p, err = run(c.asPlanned())
		if err == nil {
			return finish(p)
		}
		if !errors.Is(err, plan.ErrStale) {
			return c.orRequested(err)
		}
		if p, err = run(c.dryRun()); err != nil { // Someone got in between.
			return err
		}
	}
	r.Plan, r.Blocked, r.Form = c.layOut(p), !p.Appliable(), c.r.PostForm
	switch {
	case c.byScript():
		return c.write(http.StatusOK, "review", r)
	case r.page != nil:
		return r.page(r)
	}
	carried := maps.Clone(c.r.PostForm)
	maps.DeleteFunc(carried, func(name string, _ []string) bool {
		return name == openerField || slices.Contains(reviewFields, name) || r.Stage && slices.Contains(stageFields, name)
	})
	return c.page(nil, "review-page", c.t("review.title"), view{"Review": r, "Carried": carried})
}

// unconfirmed refuses to go on unless each question of the review has been ticked.
func (c *call) unconfirmed(r *review) error {
	ticked := len(c.r.PostForm["overwrite"])
	if r.Conflict != nil {
		ticked--
	}
	switch {
	case ticked < 0:
		return c.errorf(fault.Conflict, "error.overwrite")
	case len(r.Overwritten) > 0 && ticked == 0:
		return c.errorf(fault.Conflict, "release.overwrite-first")
	case r.Problem != nil && !r.Problem.Warning && !c.checked("unchecked"):
		return c.errorf(fault.Invalid, "error.unchecked")
	}
	return nil
}

// publishReviewed is reviewed for a change that may be staged, and that starts from the version base of subject.
func (c *call) publishReviewed(r *review, subject config.Key, base int, change func(editor.Options) (editor.Outcome, error)) (err error) {
	edit := editor.Options{Message: c.param("message"), Base: &base}
	r.Stage, r.Back = true, cmp.Or(r.Back, c.link("/config", subject))
	if c.checked("step") || c.r.PostForm.Has("showSecrets") {
		if edit.Stage, err = c.stage(); err != nil {
			return err
		}
	} else { // The audience's fields are out of sight, and a mistake in them could not be put right.
		r.Outdated = c.stages()
	}
	return c.reviewed(r, func(review plan.Review) (*plan.Plan, error) {
		edit.Review = review
		outcome, err := change(edit)
		r.Target, r.Overwritten = outcome.Target, outcome.Overwritten
		return outcome.Plan, err
	}, func(*plan.Plan) error {
		if edit.Stage != nil {
			return c.done(nil, "done.staged", c.link("/config/rollout", subject))
		}
		return c.done(nil, "done.published", c.link("/config", subject))
	})
}

// A conflict is what someone else did after the form was opened. The user must confirm that it gives way.
type conflict struct {
	Text, Message, Confirm string
	// Link leads to a config whose name is taken.
	Link string
	Diff diff
	// Merged is the editor's text with their change in it, if the two do not overlap. It rests on the version Base.
	Merged string
	Base   int
}

// conflictWith returns nil if the form was opened with the version that is current.
func (c *call) conflictWith(current config.Version) *conflict {
	author, base := cmp.Or(current.User, current.IP), c.number("base")
	switch {
	case !c.checked("base") || base == current.Number:
		return nil
	case current.Number == 0:
		return &conflict{Text: c.t("conflict.deleted"), Confirm: c.t("conflict.recreate")}
	case base == 0:
		return &conflict{Text: c.t("conflict.taken", current.DataID, current.Number, author), Confirm: c.t("conflict.replace"), Link: c.link("/config", current.Key)}
	}
	return &conflict{Text: c.t("conflict.changed", author, current.Number), Message: c.say(current.Why()), Confirm: c.t("conflict.overwrite"), Base: current.Number}
}
