package console

import (
	"cmp"
	"errors"
	"strconv"
	"strings"

	"github.com/rollcall-registry/rollcall/internal/base/clock"
	"github.com/rollcall-registry/rollcall/internal/base/fault"
	"github.com/rollcall-registry/rollcall/internal/config/rollout"
	"github.com/rollcall-registry/rollcall/internal/ops"
)

// stages reports whether the form asks for a rollout.
func (c *call) stages() bool { return c.param("mode") == "manual" || c.param("mode") == "automatic" }

// stage reads who is to get a change first. It is nil for everyone at once.
func (c *call) stage() (*rollout.Stage, error) {
	if !c.stages() {
		return nil, nil
	}
	audience, err := c.audience()
	if c.param("mode") == "manual" {
		return &rollout.Stage{Audience: audience}, err
	}
	audience.Percent = nil
	steps, badSteps := typed(c, "steps", "plan.steps", parseSteps)
	soak, badSoak := typed(c, "soak", "plan.soak", clock.ParseDuration)
	if len(steps) == 0 {
		badSteps = c.errorf(fault.Invalid, "error.field", c.t("plan.steps"), c.param("steps"))
	}
	stage := rollout.Stage{Audience: audience, Steps: steps, Soak: ops.Duration{Duration: soak}, CheckURL: c.param("checkUrl"), SettleForFetched: !c.checked("applied")}
	return &stage, cmp.Or(err, badSteps, badSoak)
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
