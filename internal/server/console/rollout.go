package console

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/rollcall-registry/rollcall/internal/config"
	"github.com/rollcall-registry/rollcall/internal/config/listen"
	"github.com/rollcall-registry/rollcall/internal/config/rollout"
	"github.com/rollcall-registry/rollcall/internal/ops"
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
		fetch(c, &status, ops.ConfigStatus, ops.ConfigWait{ConfigName: ops.NameConfig(key)}),
		func() (err error) {
			r, err = do(c, ops.GetRollout, ops.NameConfig(key))
			return unless(config.ErrNoRollout, err)
		},
	)
	var labels []string
	for _, name := range slices.Sorted(maps.Keys(r.Plan.Rule.Labels)) {
		labels = append(labels, name+"="+r.Plan.Rule.Labels[name])
	}
	return view{
		"Rollout": r, "Labels": strings.Join(labels, ", "), "Status": status,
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

func listenerItems(listeners []listen.Listener, affected func(listen.Listener) bool) (items []item) {
	for _, l := range listeners {
		if affected(l) {
			items = append(items, item{Name: l.Client, Note: l.Agent})
		}
	}
	return items
}

// uncounted says that a count of listeners may be too low, or returns "".
func (c *call) uncounted(status listen.Progress) string {
	switch {
	case len(status.Silent) > 0:
		return c.t("rollout.silent", strings.Join(status.Silent, ", "))
	case len(status.Restarted) > 0:
		return c.t("rollout.restarted", strings.Join(status.Restarted, ", "))
	}
	return ""
}

func askEnd(end config.Phase) func(*call) (confirmation, error) {
	return func(c *call) (confirmation, error) {
		r, err := c.seenRollout()
		if err != nil {
			return confirmation{}, err
		}
		status, err := c.status(c.configKey())
		q := confirmation{Back: c.link("/config/rollout", c.configKey()), Fields: []field{{Name: "reason", Label: c.t("rollout.reason")}}}
		if end == config.Promoted {
			q.Items = listenerItems(status.Listeners, func(l listen.Listener) bool { return l.Gray == "" })
			q.Title, q.Button, q.Harmless = c.t("rollout.promote-ask", r.Number, r.Subject.DataID), c.t("rollout.promote"), true
			q.Effects = []string{c.t("rollout.promote-effect", len(q.Items))}
		} else {
			q.Items = listenerItems(status.Listeners, func(l listen.Listener) bool { return l.Gray == config.Staged })
			q.Title, q.Button = c.t("rollout.abort-ask", r.Number, r.Subject.DataID), c.t("rollout.abort")
			q.Effects = []string{c.t("rollout.go-back", len(q.Items))}
		}
		if len(r.Keys) > 1 {
			q.Effects = append([]string{c.t("rollout.of-release", len(r.Keys)-1)}, q.Effects...)
		}
		q.Warning = c.uncounted(status)
		if rejection := cmp.Or(c.say(r.Tally.Rejection), c.say(r.Tally.Objection)); end == config.Promoted && rejection != "" {
			q.Warning = strings.TrimSpace(c.t("rollout.rejected", rejection) + " " + q.Warning)
		}
		return q, err
	}
}

func moveTo(phase config.Phase, message string) handler {
	return func(c *call) error {
		if _, err := c.seenRollout(); err != nil {
			return err
		}
		move := ops.ForConfig(c.configKey(), rollout.Move{To: phase, Reason: c.param("reason")})
		if c.checked("widen") {
			audience, err := c.audience()
			if err != nil {
				return err
			}
			move.Body.Audience = &audience
		}
		_, err := do(c, ops.MoveRollout, move)
		return c.done(err, message, c.link("/config/rollout", c.configKey()))
	}
}
