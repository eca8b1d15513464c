package config

import (
	"cmp"
	"net/netip"
	"net/url"
	"slices"
	"time"

	"github.com/rollcall-registry/rollcall/internal/base/fault"
)

const (
	defaultWindow = 2 * time.Minute
	defaultSoak   = 30 * time.Second
	maxSteps      = 20
	maxURL        = 8 << 10
)

// Plan says how a change is staged.
type Plan struct {
	// Rule selects who gets the change now.
	Rule Rule `json:"rule"`
	// Steps are the rising percentages, of the clients that the rest of the rule
	// selects, through which an automatic rollout goes. The last is 100.
	Steps []int `json:"steps,omitempty"`
	// SettleForFetched lets a step pass without reports from the applications.
	SettleForFetched bool `json:"settleForFetched,omitempty"`
	// Window is how long a step's listeners have to confirm it.
	Window time.Duration `json:"window,omitempty"`
	// Soak is how long a confirmed step is watched before the next.
	Soak     time.Duration `json:"soak,omitempty"`
	CheckURL string        `json:"checkUrl,omitempty"`
}

// Automatic reports whether the rollout moves on, and back, by itself.
func (p Plan) Automatic() bool { return len(p.Steps) > 0 }

// Complete validates a plan as an operator gave it, and fills in its defaults.
func (p Plan) Complete() (Plan, error) {
	if !p.Automatic() {
		if p.CheckURL != "" || p.SettleForFetched || p.Window != 0 || p.Soak != 0 {
			return p, fault.New(fault.Invalid, "rollout.needs-steps")
		}
		return p, p.Rule.ValidateTarget()
	}
	if p.Rule.Percent != 0 {
		return p, fault.New(fault.Invalid, "rollout.percent-or-steps")
	}
	if p.Steps[len(p.Steps)-1] < 100 {
		p.Steps = append(slices.Clone(p.Steps), 100)
	}
	previous := 0
	for _, step := range p.Steps {
		if step <= previous || step > 100 || len(p.Steps) > maxSteps {
			return p, fault.New(fault.Invalid, "rollout.bad-steps", maxSteps)
		}
		previous = step
	}
	if p.Window < 0 || p.Soak < 0 {
		return p, fault.New(fault.Invalid, "rollout.negative-time")
	}
	p.Rule.Percent, p.Window, p.Soak = p.Steps[0], cmp.Or(p.Window, defaultWindow), cmp.Or(p.Soak, defaultSoak)
	if p.CheckURL != "" {
		u, err := url.Parse(p.CheckURL)
		if err != nil || len(p.CheckURL) > maxURL || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
			return p, fault.New(fault.Invalid, "rollout.bad-url", maxURL)
		}
	}
	return p, p.Rule.ValidateTarget()
}

// ValidateTarget is Validate for the rule of a rollout, in which a mistake
// would otherwise select everyone or no one.
func (rule Rule) ValidateTarget() error {
	if len(rule.IPs) == 0 && len(rule.Labels) == 0 && rule.Percent == 0 {
		return fault.New(fault.Invalid, "rollout.no-audience")
	}
	for _, ip := range rule.IPs {
		_, notAddress := netip.ParseAddr(ip)
		if _, notRange := netip.ParsePrefix(ip); notAddress != nil && notRange != nil {
			return fault.New(fault.Invalid, "rollout.bad-address", ip)
		}
	}
	return rule.Validate()
}

// Redacted leaves out the parts of the check URL that may hold credentials.
func (p Plan) Redacted() Plan {
	if u, err := url.Parse(p.CheckURL); err == nil && p.CheckURL != "" {
		p.CheckURL = u.Scheme + "://" + u.Host
	}
	return p
}
