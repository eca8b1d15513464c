package rollout

import (
	"context"
	"fmt"
	"maps"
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
}

// Aim fits a rule to a percentage of those who listen to the configs now.
func Aim(ctx context.Context, hub *listen.Hub, keys []config.Key, rule config.Rule, percent int) Target {
	readers, silent := hub.Audience(ctx, keys)
	t := Target{Rule: rule.WithPercent(percent, readers), Matching: []string{}, Listeners: len(readers), Silent: silent}
	for _, r := range readers {
		if t.Rule.Matches(r) {
			t.Matching = append(t.Matching, r.String())
		}
	}
	return t
}

// Tally is how the clients that are served a rollout's versions stand.
type Tally struct {
	Confirmed int `json:"confirmed"`
	// Waiting are those that have not confirmed.
	Waiting []string `json:"waiting"`
	// Rejection says who rejected what, if anyone did, and Error why.
	Rejection string `json:"rejection,omitempty"`
	Error     string `json:"error,omitempty"`
}

// Count sums up the statuses of a rollout's keys.
func Count(r config.Rollout, statuses []listen.Status) Tally {
	t := Tally{Waiting: []string{}}
	confirmed := map[string]bool{}
	// The subject comes last. Whoever applied a manifest applied its configs.
	appliedAll := map[string]bool{}
	for _, s := range slices.Backward(statuses) {
		for _, l := range s.Listeners {
			if l.Gray != config.Staged || l.Connections == 0 && l.State != listen.Rejected {
				continue
			}
			// An older rejection is about an earlier try with the same text.
			if l.State == listen.Rejected && l.ReportID > r.VersionID {
				t.Rejection, t.Error = l.Client+" rejected "+s.DataID, l.Error
			}
			if l.Connections == 0 {
				continue
			}
			if s.Key == r.Subject && l.State == listen.Applied {
				appliedAll[l.Client] = true
			}
			soFar, seen := confirmed[l.Client]
			enough := l.State == listen.Applied || l.State >= listen.Fetched && (r.Plan.SettleForFetched || appliedAll[l.Client])
			confirmed[l.Client] = enough && (soFar || !seen)
		}
	}
	for _, client := range slices.Sorted(maps.Keys(confirmed)) {
		if confirmed[client] {
			t.Confirmed++
		} else {
			t.Waiting = append(t.Waiting, client)
		}
	}
	return t
}

// lacking says what keeps the step from being confirmed, or returns "". A node
// that is down does not: its clients move, and are missed until they have.
func (t Tally) lacking(r config.Rollout) string {
	need := listen.Applied
	if r.Plan.SettleForFetched {
		need = listen.Fetched
	}
	switch {
	case len(t.Waiting) > 0:
		return fmt.Sprintf("%d of %d listeners have not %s it, such as %s", len(t.Waiting), len(t.Waiting)+t.Confirmed, need,
			strings.Join(t.Waiting[:min(len(t.Waiting), namedInReason)], "; "))
	case t.Confirmed == 0:
		return "the step selects no listener"
	case t.Confirmed < r.Targets:
		return fmt.Sprintf("only %d of the step's %d listeners are still there", t.Confirmed, r.Targets)
	}
	return ""
}
