package console

import (
	"errors"
	"time"

	"github.com/rollcall-registry/rollcall/internal/naming/drain"
	"github.com/rollcall-registry/rollcall/internal/ops"
)

// drainView is a drain's progress, with only the first of those who are behind.
type drainView struct {
	drain.Progress
	Bar      []segment
	Laggards []drain.Laggard
	// Left is the time to wait, or 0 if that is unknown.
	Left time.Duration
}

// drainProgress returns nil if the instance is not drained.
func (c *call) drainProgress() (*drainView, error) {
	p, err := do(c, ops.DrainProgress, c.instanceTarget())
	if errors.Is(err, drain.ErrNotDrained) {
		return nil, nil
	}
	p.Caveats = head(p.Caveats, shownProblems)
	v := &drainView{Progress: p, Laggards: head(p.Behind, shownItems), Bar: bar(
		segment{Label: c.t("drain.acknowledged"), Tone: "good", Count: p.Acknowledged},
		segment{Label: c.t("drain.expired"), Tone: "info", Count: p.Polling},
		segment{Label: c.t("drain.behind"), Tone: "warn", Count: len(p.Behind)},
	)}
	if !p.ExpectedAt.IsZero() {
		v.Left = max(time.Second, time.Until(p.ExpectedAt))
	}
	return v, err
}

func (c *call) askDrain() (confirmation, error) {
	q, err := askWithdrawal("drain.ask", "drain.effect", "instance.drain")(c)
	lasting := append(c.durations(15*time.Minute, time.Hour, 8*time.Hour), option{Value: "0s", Label: c.t("drain.until-back")})
	q.Fields = []field{{Name: "lasts", Label: c.t("drain.lasts"), Options: lasting}}
	if q.Warning != "" {
		q.Fields = append(q.Fields, field{Name: "force", Label: c.t("drain.force"), Checkbox: true})
	}
	return q, err
}

// drain does not wait for the proof: the instance's page shows it arrive.
func (c *call) drain() error {
	lasts, err := typed(c, "lasts", "drain.lasts", time.ParseDuration)
	if err == nil {
		_, err = do(c, ops.BeginDrain, drain.Request{Target: c.instanceTarget(), Lasts: lasts, Force: c.checked("force")})
	}
	return c.backToInstance(err, "")
}
