package rollout

import (
	"cmp"
	"context"

	"github.com/rollcall-registry/rollcall/internal/base/clock"
	"github.com/rollcall-registry/rollcall/internal/base/message"
	"github.com/rollcall-registry/rollcall/internal/config"
	"github.com/rollcall-registry/rollcall/internal/config/listen"
)

// Audience selects the listeners that meet all conditions given.
type Audience struct {
	IPs     []string          `json:"ips,omitempty" name:"to-ip" group:"Staging" placeholder:"IP" doc:"Only listeners on these addresses or CIDR ranges."`
	Labels  map[string]string `json:"labels,omitempty" name:"to-label" group:"Staging" placeholder:"NAME=VALUE" doc:"Only listeners with this label."`
	Percent *int              `json:"percent,omitempty" minimum:"0" maximum:"100" group:"Staging" placeholder:"N" doc:"Only this percentage of the listeners, always the same ones."`
}

func (a Audience) rule() config.Rule {
	return config.Rule{IPs: a.IPs, Labels: a.Labels, Percent: *cmp.Or(a.Percent, new(0))}
}

// Stage asks for a rollout.
type Stage struct {
	Audience
	Steps            []int          `json:"steps,omitempty" group:"Staging" placeholder:"5,25,100" doc:"Roll out by itself through these percentages, and back on a rejection."`
	SettleForFetched bool           `json:"settleForFetched,omitempty" group:"Staging" doc:"Pass a step without a verdict from applications that give none."`
	Window           clock.Duration `json:"window,omitzero" group:"Staging" placeholder:"2m" doc:"Pause if a step is not confirmed in this time (default: 2m)."`
	Soak             clock.Duration `json:"soak,omitzero" group:"Staging" placeholder:"30s" doc:"Watch a confirmed step for this long (default: 30s)."`
	CheckURL         string         `json:"checkUrl,omitempty" name:"check-url" group:"Staging" placeholder:"URL" doc:"Roll back unless this answers 2xx, or if it is a Prometheus query with samples."`
}

// Plan validates the request, and fills in its defaults.
func (s Stage) Plan() (config.Plan, error) {
	return config.Plan{
		Rule: s.rule(), Steps: s.Steps, SettleForFetched: s.SettleForFetched, Window: s.Window.Duration, Soak: s.Soak.Duration, CheckURL: s.CheckURL,
	}.Complete()
}

// Target is a rule, and whom it selects now.
type Target struct {
	Rule config.Rule `json:"rule"`
	// Matching are the selected clients, out of Listeners.
	Matching  []string `json:"matching"`
	Listeners int      `json:"listeners"`
	// Silent are the nodes whose listeners could not be counted.
	Silent []string `json:"silent,omitempty"`
	// Users are those as whom clients listen, selected or not.
	Users []string `json:"-"`
}

// Warnings says that the rule selects nobody, if so. t may be nil.
func (t *Target) Warnings() []message.Message {
	switch {
	case t == nil || len(t.Matching) > 0:
		return nil
	case t.Listeners == 0:
		return []message.Message{message.New("plan.no-listener")}
	}
	return []message.Message{message.New("plan.matches-nobody", t.Listeners)}
}

// Select fits a rule to a percentage of those who listen to the configs now.
func Select(ctx context.Context, hub *listen.Hub, keys []config.Key, rule config.Rule, percent int) Target {
	readers, users, silent := hub.Audience(ctx, keys)
	t := Target{Rule: rule.WithPercent(percent, readers), Matching: []string{}, Listeners: len(readers), Silent: silent, Users: users}
	for _, r := range readers {
		if t.Rule.Matches(r) {
			t.Matching = append(t.Matching, r.String())
		}
	}
	return t
}
