package console

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/rollcall-registry/rollcall/internal/base/fault"
	"github.com/rollcall-registry/rollcall/internal/base/message"
	"github.com/rollcall-registry/rollcall/internal/config"
	"github.com/rollcall-registry/rollcall/internal/config/editor"
	"github.com/rollcall-registry/rollcall/internal/config/listen"
	"github.com/rollcall-registry/rollcall/internal/config/rollout"
	"github.com/rollcall-registry/rollcall/internal/config/syntax"
	"github.com/rollcall-registry/rollcall/internal/ops"
)

// A review is what a person sees before anything is published. The same form
// is posted twice: first for the review, and then with its digest to publish.
type review struct {
	Changes []reviewedChange
	// Unchanged counts the configs that are left as they are, and Unshown the changes past the limit.
	Unchanged, Unshown int
	Notes              []string
	// Stage offers a message and a rollout. Target is whom that would reach first.
	Stage  bool
	Target *rollout.Target
	// Blocked takes the button away. Stale says that the review has changed since it was seen.
	Blocked, Stale bool
	Conflict       *conflict
	Problem        *syntax.Problem
	Warnings       []message.Message
	// Overwritten are the configs whose change outside a release would be undone.
	Overwritten []string
	Form        url.Values

	rows   int
	digest hash.Hash
}

type reviewedChange struct {
	Name string
	Op   config.Op
	// Replaces has the Number 0 unless the review names the version that is in the way.
	Replaces config.Version
	Diff     diff
}

func newReview() *review { return &review{digest: sha256.New()} }

// add shows a change, given in the unified format.
func (r *review) add(change reviewedChange, unified string) {
	r.dependsOn(change.Name, change.Op, unified)
	if len(r.Changes) == 4*shownItems {
		r.Unshown++
		return
	}
	change.Diff = parseDiff(unified, maxDiffRows-r.rows)
	r.rows += len(change.Diff.Rows)
	r.Changes = append(r.Changes, change)
}

// dependsOn names facts that must not change between the review and the publishing.
func (r *review) dependsOn(facts ...any) {
	for _, fact := range facts {
		fmt.Fprint(r.digest, fact, "\x00")
	}
}

// Digest identifies what was shown.
func (r *review) Digest() string { return hex.EncodeToString(r.digest.Sum(nil)) }

// approved reports whether the user has seen this very review and said yes.
func (c *call) approved(r *review) bool {
	return c.param("step") == "publish" && c.param("reviewed") == r.Digest() && !r.Blocked
}

func (c *call) showReview(r *review) error {
	r.Form, r.Stale = c.r.PostForm, c.param("step") == "publish"
	return c.write(http.StatusOK, "review", r)
}

// A configChange carries out, stages or tries out an operator's change.
type configChange func(edit editor.Options, overwrite bool) (editor.Outcome, error)

// preview fills in the review of a change that starts from the version base of subject.
func (c *call) preview(r *review, subject config.Key, base int, change configChange) (edit editor.Options, err error) {
	edit = editor.Options{Message: c.param("message"), Base: &base}
	edit.DryRun = true
	if c.checked("step") { // Otherwise the plan's fields are out of sight, and could not be put right.
		if edit.Stage, err = c.plan(); err != nil {
			return edit, err
		}
	}
	var outcome editor.Outcome
	var status listen.Progress
	err = together(
		into(&outcome, func() (editor.Outcome, error) { return change(edit, true) }),
		fetch(c, &status, ops.ConfigStatus, ops.ConfigWait{ConfigName: ops.NameConfig(subject)}),
	)
	for _, changed := range outcome.Changes {
		if changed.Diff != "" || len(outcome.Changes) == 1 { // A release's manifest has no diff.
			r.add(reviewedChange{Name: changed.DataID, Op: changed.Op}, changed.Diff)
		}
	}
	r.dependsOn(subject, base, outcome.Overwritten)
	r.Warnings, r.Overwritten = outcome.Warnings, outcome.Overwritten
	r.Stage, r.Target, r.Blocked = true, outcome.Target, len(outcome.Changes) == 0
	r.Notes = append(r.Notes, c.t("review.listeners", len(status.Listeners), subject.DataID))
	if doubt := c.uncounted(status); doubt != "" {
		r.Notes = append(r.Notes, doubt)
	}
	edit.DryRun = false
	return edit, err
}

// publishReviewed shows the review of a change, or carries it out once that is approved.
func (c *call) publishReviewed(r *review, subject config.Key, base int, change configChange) error {
	edit, err := c.preview(r, subject, base, change)
	switch {
	case err != nil:
		return err
	case !c.approved(r):
		return c.showReview(r)
	case r.Conflict != nil && !c.checked("overwrite"):
		return c.errorf(fault.Conflict, "error.overwrite")
	case len(r.Overwritten) > 0 && !c.checked("overwrite"):
		return c.errorf(fault.Conflict, "release.overwrite-first")
	case r.Problem != nil && !r.Problem.Warning && !c.checked("unchecked"):
		return c.errorf(fault.Invalid, "error.unchecked")
	}
	_, err = change(edit, len(r.Overwritten) > 0)
	if edit.Stage != nil {
		return c.done(err, "done.staged", c.link("/config/rollout", subject))
	}
	return c.done(err, "done.published", c.link("/config", subject))
}

// plan reads who is to get a change first. It is nil for everyone at once.
func (c *call) plan() (*rollout.Stage, error) {
	mode := c.param("mode")
	if mode != "manual" && mode != "automatic" {
		return nil, nil
	}
	audience, err := c.audience()
	if mode == "manual" {
		return &rollout.Stage{Audience: audience}, err
	}
	audience.Percent = nil
	steps, badSteps := typed(c, "steps", "plan.steps", parseSteps)
	soak, badSoak := typed(c, "soak", "plan.soak", time.ParseDuration)
	if len(steps) == 0 {
		badSteps = c.errorf(fault.Invalid, "error.field", c.t("plan.steps"), c.param("steps"))
	}
	plan := rollout.Stage{Audience: audience, Steps: steps, Soak: ops.Duration{Duration: soak}, CheckURL: c.param("checkUrl"), SettleForFetched: !c.checked("applied")}
	return &plan, cmp.Or(err, badSteps, badSoak)
}

func (c *call) audience() (rollout.Audience, error) {
	share, badShare := typed(c, "percent", "plan.percent", parsePercent)
	labels, badLabels := typed(c, "labels", "plan.labels", parseLabels)
	return rollout.Audience{IPs: splitList(c.param("ips")), Labels: labels, Percent: &share}, cmp.Or(badShare, badLabels)
}

func parsePercent(text string) (int, error) { return strconv.Atoi(strings.TrimSuffix(text, "%")) }

func parseSteps(text string) (steps []int, err error) {
	for _, word := range splitList(text) {
		step, err := parsePercent(word)
		if err != nil {
			return nil, err
		}
		steps = append(steps, step)
	}
	return steps, nil
}

func parseLabels(text string) (map[string]string, error) {
	labels := map[string]string{}
	for _, word := range splitList(text) {
		name, value, ok := strings.Cut(word, "=")
		if !ok {
			return nil, errors.New("a label is written name=value")
		}
		labels[name] = value
	}
	return labels, nil
}
