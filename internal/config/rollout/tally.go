package rollout

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/rollcall-registry/rollcall/internal/config"
	"github.com/rollcall-registry/rollcall/internal/config/listen"
)

// namedInReason is how many clients the reason for a pause names.
const namedInReason = 5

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

// Aim fits a rule to a percentage of those who listen to the configs now.
func Aim(ctx context.Context, hub *listen.Hub, keys []config.Key, rule config.Rule, percent int) Target {
	a := hub.Audience(ctx, keys)
	t := Target{Rule: rule.WithPercent(percent, a.Readers), Matching: []string{}, Listeners: len(a.Readers), Silent: a.Silent, Users: a.Users}
	for _, r := range a.Readers {
		if t.Rule.Matches(r) {
			t.Matching = append(t.Matching, r.String())
		}
	}
	return t
}

// Tally is how the clients that are served a rollout's versions stand.
type Tally struct {
	// Confirmed have said that they applied it. Fetched have only been sent it,
	// under a plan that settles for that.
	Confirmed int `json:"confirmed"`
	Fetched   int `json:"fetched"`
	// Waiting are the rest.
	Waiting []string `json:"waiting"`
	// Doubt says why there may be further listeners.
	Doubt string `json:"doubt,omitempty"`
	// Rejection says who rejected what, if anyone did, and Error why.
	Rejection string `json:"rejection,omitempty"`
	Error     string `json:"error,omitempty"`
	// Objection is a rejection by a user whom the rollout does not trust. It is
	// for an operator to judge, and Overruled counts those that one has resumed past.
	Objection string `json:"objection,omitempty"`
	Overruled int    `json:"overruled,omitempty"`
}

// Listeners is how many take part in the step.
func (t Tally) Listeners() int { return t.Confirmed + t.Fetched + len(t.Waiting) }

// Count sums up the statuses of a rollout's keys.
func Count(r config.Rollout, statuses []listen.Status) Tally {
	type member struct{ client, user string }
	t, need := Tally{Waiting: []string{}}, needOf(r)
	worst, appliedAll := map[member]listen.State{}, map[member]bool{}
	// The subject comes last. Whoever applied a manifest applied its configs.
	for _, s := range slices.Backward(statuses) {
		t.Doubt = cmp.Or(t.Doubt, s.Doubt())
		for _, l := range s.Listeners {
			if l.Gray != config.Staged || t.noteRejection(r, s.Key, l) {
				continue
			}
			m, state := member{l.Client, l.User}, l.State
			if s.Key == r.Subject && state == listen.Applied {
				appliedAll[m] = true
			} else if appliedAll[m] && state >= listen.Fetched {
				state = listen.Applied
			}
			// One that has gone vouches for nothing, but is waited for while it may return.
			if l.Connections == 0 && (state < listen.Pending || state >= need) {
				continue
			}
			if before, seen := worst[m]; !seen || state < before {
				worst[m] = state
			}
		}
	}
	for m, state := range worst {
		switch {
		case state == listen.Applied:
			t.Confirmed++
		case state >= need:
			t.Fetched++
		default:
			t.Waiting = append(t.Waiting, m.client)
		}
	}
	slices.Sort(t.Waiting)
	return t
}

// noteRejection notes a listener's rejection of the staged version, if it has
// one, and reports whether the listener has no further say in the step.
func (t *Tally) noteRejection(r config.Rollout, key config.Key, l listen.Listener) (excluded bool) {
	// An older rejection is about an earlier try with the same text.
	if l.State != listen.Rejected || l.Report.ID < r.VersionID {
		return false
	}
	what := l.Client + " rejected " + key.DataID
	switch {
	case r.Trusts(l.Report.User):
		t.Rejection, t.Error = what, l.Error
		if l.Report.User != "" {
			t.Rejection += " as the user " + l.Report.User
		}
		return false
	case l.Connections == 0: // Nothing shows that it ever listened.
	case l.Report.Index > r.Revision || r.Phase == config.Paused:
		t.Objection = fmt.Sprintf("%s as the user %s, who had no listener when the rollout began", what, l.Report.User)
	default:
		t.Overruled++
	}
	return true
}

func needOf(r config.Rollout) listen.State {
	if r.Plan.SettleForFetched {
		return listen.Fetched
	}
	return listen.Applied
}

// lacking says what keeps the step from passing, or returns "".
func (t Tally) lacking(r config.Rollout) string {
	switch {
	case t.Doubt != "":
		return t.Doubt
	case len(t.Waiting) > 0:
		return fmt.Sprintf("%d of %d listeners have not %s it, such as %s", len(t.Waiting), t.Listeners(), needOf(r),
			strings.Join(t.Waiting[:min(len(t.Waiting), namedInReason)], "; "))
	case t.Listeners() == 0:
		return "the step selects no listener"
	case t.Listeners() < r.Targets:
		return fmt.Sprintf("only %d of the step's %d listeners are still there", t.Listeners(), r.Targets)
	}
	return ""
}

// grounds says what a promotion after the last step rests on.
func (t Tally) grounds(r config.Rollout) string {
	switch {
	case r.Plan.SettleForFetched:
		return "every step was fetched, and no application had to say that it applied it"
	case t.Overruled > 0:
		return "every step was applied, except by listeners whose rejection an operator resumed past"
	}
	return "every step was confirmed"
}
