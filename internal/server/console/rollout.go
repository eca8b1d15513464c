package console

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/rollcall-registry/rollcall/internal/config"
	"github.com/rollcall-registry/rollcall/internal/config/listen"
	"github.com/rollcall-registry/rollcall/internal/config/rollout"
	"github.com/rollcall-registry/rollcall/internal/ops"
	"github.com/rollcall-registry/rollcall/internal/plan"
)

// A rolloutRow is an active rollout in a list.
type rolloutRow struct {
	config.Rollout
	// Stalled means that it was paused or rejected, or looks forgotten.
	Stalled bool
}

// activeRollouts has the stalled ones first. Only the first few are searched
// for rejections, which takes a question to every node.
func (c *call) activeRollouts() ([]rolloutRow, error) {
	active, err := do(c, ops.ListRollouts, ops.None{})
	rows := make([]rolloutRow, len(active))
	var looks []func() error
	for i, r := range active {
		rows[i] = rolloutRow{Rollout: r, Stalled: r.Phase == config.Paused || time.Since(r.Changed) > stalledAfter}
		looks = append(looks, func() error {
			now, err := do(c, ops.GetRollout, ops.NameConfig(r.Subject))
			rows[i].Stalled = rows[i].Stalled || now.Tally != nil && !now.Tally.Rejection.IsZero()
			return err
		})
	}
	err = cmp.Or(err, together(head(looks, shownItems)...))
	stalled := slices.DeleteFunc(slices.Clone(rows), func(r rolloutRow) bool { return !r.Stalled })
	return append(stalled, slices.DeleteFunc(rows, func(r rolloutRow) bool { return r.Stalled })...), err
}

// versionBar shows who has which version.
func (c *call) versionBar(listeners []listen.Listener) []segment {
	have := map[int]segment{}
	behind, refusing := segment{Label: c.t("bar.behind"), Tone: "warn"}, segment{Label: c.t("bar.refusing"), Tone: "bad"}
	for _, l := range listeners {
		switch {
		case l.State < listen.Pending:
			refusing.Count++
		case l.State < listen.Fetched:
			behind.Count++
		case l.Version == 0:
			have[0] = segment{Label: c.t("bar.none"), Tone: "plain", Count: have[0].Count + 1}
		case l.Gray == "":
			have[l.Version] = segment{Label: c.t("config.version", l.Version), Tone: "good", Count: have[l.Version].Count + 1}
		default:
			label := c.t("bar.gray", l.Version, c.texts[c.lang].word("gray", l.Gray))
			have[l.Version] = segment{Label: label, Tone: "info", Count: have[l.Version].Count + 1}
		}
	}
	var parts []segment
	for _, version := range slices.Backward(slices.Sorted(maps.Keys(have))) {
		parts = append(parts, have[version])
	}
	return bar(append(parts, behind, refusing)...)
}

func (c *call) rollout(config.Entry) (view, error) {
	key := c.configKey()
	var status listen.Progress
	var r rollout.Status
	err := together(
		into(&status, c.status),
		func() (err error) {
			r, err = do(c, ops.GetRollout, ops.NameConfig(key))
			return unless(config.ErrNoRollout, err)
		},
	)
	return view{
		"Rollout": r, "Labels": strings.Join(r.Plan.Rule.LabelWords(), ", "), "Status": status,
		"Bar": c.versionBar(status.Listeners), "Listeners": pageOf(c, "page", status.Listeners),
	}, err
}

// seenRollout returns the rollout that the page showed, and never a later one.
func (c *call) seenRollout() (rollout.Status, error) {
	key := c.configKey()
	r, err := do(c, ops.GetRollout, ops.NameConfig(key))
	if err == nil && (!r.Active() || r.Number != c.number("version")) {
		err = config.ErrRolloutMoved
	}
	return r, cmp.Or(c.needChange(key.Resource()), err)
}

func (c *call) move(move rollout.Move, review plan.Review) (*plan.Plan, error) {
	move.Review, move.Reason = review, cmp.Or(move.Reason, c.param("message"))
	moved, err := do(c, ops.MoveRollout, ops.ForConfig(c.configKey(), move))
	return moved.MovePlan, err
}

func askMove(to config.Phase, title, button string) func(*call) (confirmation, error) {
	return func(c *call) (confirmation, error) {
		r, err := c.seenRollout()
		if err != nil {
			return confirmation{}, err
		}
		q := confirmation{
			Title: c.t(title, r.Number, r.Subject.DataID), Button: c.t(button), Harmless: to != config.Aborted,
			Back: c.link("/config/rollout", c.configKey()), Fields: []field{{Name: "reason", Label: c.t("rollout.reason")}},
		}
		if rejection := cmp.Or(c.say(r.Tally.Rejection), c.say(r.Tally.Objection)); to != config.Aborted && rejection != "" {
			q.Warning = c.t("rollout.rejected", rejection)
		}
		q.Plan, err = c.move(rollout.Move{To: to}, c.dryRun())
		if err == nil && len(q.Plan.Protected) > 0 { // The request's message is the reason.
			q.Fields = nil
		}
		return q, err
	}
}

func moveTo(phase config.Phase, message string) handler {
	return func(c *call) error {
		_, err := c.seenRollout()
		if err == nil {
			_, err = c.move(rollout.Move{To: phase, Reason: c.param("reason")}, c.asPlanned())
		}
		return c.done(err, message, c.link("/config/rollout", c.configKey()))
	}
}

// widen gives a manual rollout another audience.
func (c *call) widen() error {
	now, err := c.seenRollout()
	audience, mistyped := c.audience()
	if err := cmp.Or(err, mistyped); err != nil {
		return err
	}
	r := &review{Back: c.link("/config/rollout", c.configKey())}
	if c.param("revision") != strconv.FormatUint(now.Revision, 10) {
		r.Conflict = &conflict{Text: c.t("conflict.audience"), Confirm: c.t("conflict.overwrite-audience")}
	}
	return c.reviewed(r, func(review plan.Review) (*plan.Plan, error) {
		return c.move(rollout.Move{To: config.Running, Audience: &audience, Revision: now.Revision}, review)
	}, func(*plan.Plan) error { return c.done(nil, "done.saved", r.Back) })
}
