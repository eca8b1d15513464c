package rollout

import (
	"slices"
	"strings"

	"github.com/rollcall-registry/rollcall/internal/base/message"
	"github.com/rollcall-registry/rollcall/internal/config"
	"github.com/rollcall-registry/rollcall/internal/config/listen"
)

// namedInReason is how many clients the reason for a pause names.
const namedInReason = 5

// Tally is how the clients that are served a rollout's versions stand.
type Tally struct {
	// Confirmed have said that they applied it. Fetched have only been sent it,
	// under a plan that settles for that.
	Confirmed int `json:"confirmed"`
	Fetched   int `json:"fetched"`
	// Waiting are the rest.
	Waiting []string `json:"waiting"`
	// Doubt says why there may be further listeners.
	Doubt message.Message `json:"doubt,omitzero"`
	// Rejection says who rejected what, if anyone did, and Error why.
	Rejection message.Message `json:"rejection,omitzero"`
	Error     string          `json:"error,omitempty"`
	// Objection is a rejection by a user whom the rollout does not trust. It is
	// for an operator to judge, and Overruled counts those that one has resumed past.
	Objection message.Message `json:"objection,omitzero"`
	Overruled int             `json:"overruled,omitempty"`

	owed bool // One of Waiting has fetched it, but is known to give a verdict.
}

// Listeners is how many take part in the step.
func (t Tally) Listeners() int { return t.Confirmed + t.Fetched + len(t.Waiting) }

// count sums up the statuses of a rollout's keys.
func count(r config.Rollout, statuses []listen.Status) Tally {
	type member struct{ client, user string }
	t, need := Tally{Waiting: []string{}}, needOf(r)
	worst, appliedAll := map[member]listen.State{}, map[member]bool{}
	// The subject comes last. Whoever applied a manifest applied its configs.
	for _, s := range slices.Backward(statuses) {
		t.Doubt = s.Doubt() // It is the same for all.
		for _, l := range s.Listeners {
			if l.Gray != config.Staged {
				continue
			}
			excluded := t.noteRejection(r, s.Key, l)
			if excluded {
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
			if state >= need && state < l.Needs(need) {
				state, t.owed = listen.Notified, true
			}
			if before, seen := worst[m]; !seen || state < before {
				worst[m] = state
			}
		}
	}
	for m, state := range worst {
		t.add(m.client, state, need)
	}
	slices.Sort(t.Waiting)
	return t
}

func (t *Tally) add(client string, state, need listen.State) {
	switch {
	case state == listen.Applied:
		t.Confirmed++
	case state >= need:
		t.Fetched++
	default:
		t.Waiting = append(t.Waiting, client)
	}
}

// noteRejection notes a listener's rejection of the staged version, if it has
// one, and reports whether the listener has no further say in the step.
func (t *Tally) noteRejection(r config.Rollout, key config.Key, l listen.Listener) (excluded bool) {
	// An older rejection is about an earlier try with the same text.
	if l.State != listen.Rejected || l.Report.ID < r.VersionID {
		return false
	}
	switch {
	case r.Trusts(l.Report.User):
		t.Rejection, t.Error = message.New("rollout.rejection", l.Client, key.DataID), l.Error
		if l.Report.User != "" {
			t.Rejection = message.New("rollout.rejection-by", l.Client, key.DataID, l.Report.User)
		}
		return false
	case l.Connections == 0: // Nothing shows that it ever listened.
	case l.Report.Index > r.Revision || r.Phase == config.Paused:
		t.Objection = message.New("rollout.objection", l.Client, key.DataID, l.Report.User)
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

// lacking says what keeps the step from passing, if anything does.
func (t Tally) lacking(r config.Rollout) message.Message {
	some := strings.Join(t.Waiting[:min(len(t.Waiting), namedInReason)], "; ")
	switch {
	case !t.Doubt.IsZero():
		return t.Doubt
	case len(t.Waiting) > 0 && r.Plan.SettleForFetched && !t.owed:
		return message.New("rollout.not-fetched", len(t.Waiting), t.Listeners(), some)
	case len(t.Waiting) > 0:
		return message.New("rollout.not-applied", len(t.Waiting), t.Listeners(), some)
	case t.Listeners() == 0:
		return message.New("rollout.no-listener")
	case t.Listeners() < r.Targets:
		return message.New("rollout.listeners-gone", t.Listeners(), r.Targets)
	}
	return message.Message{}
}

// grounds says what a promotion after the last step rests on.
func (t Tally) grounds(r config.Rollout) message.Message {
	switch {
	case r.Plan.SettleForFetched:
		return message.New("rollout.all-fetched")
	case t.Overruled > 0:
		return message.New("rollout.all-but-overruled")
	}
	return message.New("rollout.all-confirmed")
}
