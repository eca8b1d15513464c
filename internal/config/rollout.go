package config

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/rollcall-registry/rollcall/internal/base/clip"
	"github.com/rollcall-registry/rollcall/internal/base/fault"
	"github.com/rollcall-registry/rollcall/internal/base/message"
	"github.com/rollcall-registry/rollcall/internal/cluster/durable"
)

// The errors about rollouts.
var (
	ErrNoRollout     = fault.Define(fault.NotFound, "rollout-not-found")
	ErrRolloutActive = fault.Define(fault.Conflict, "rollout-active")
	ErrRolloutMoved  = fault.Define(fault.Conflict, "rollout-moved")
)

// rollouts holds the last rollout of each subject.
const rollouts durable.Bucket[Rollout] = "config.rollout"

// Phase is where a rollout stands.
type Phase string

// The phases.
const (
	Running  Phase = "running"
	Paused   Phase = "paused" // It takes no further step, but can still roll back.
	Promoted Phase = "promoted"
	Aborted  Phase = "aborted"
)

// Worded implements message.Source.
func (p Phase) Worded() message.Message {
	return message.New("rolloutphase." + cmp.Or(string(p), "none"))
}

// Rollout is a change that is served to some clients before it is to all.
type Rollout struct {
	// Subject is the config that changes, or the manifest of a release.
	Subject Key `json:"subject"`
	// Keys have a Staged version each while the rollout is active.
	Keys []Key `json:"keys"`
	// Number and VersionID are those of the subject's staged version.
	Number    int    `json:"number"`
	VersionID uint64 `json:"versionId"`
	Plan      Plan   `json:"plan"`
	// Targets is how many clients the rule selected when it was set. A step is
	// not confirmed by fewer, since a bad change may have killed the rest.
	Targets int `json:"targets"`
	// Users are those whose clients listened when it began.
	Users []string `json:"users,omitempty"`
	Phase Phase    `json:"phase"`
	// Reason is an operator's words, or the English of ReasonMessage. See Why.
	Reason        string        `json:"reason,omitempty"`
	ReasonMessage message.Coded `json:"reasonMessage,omitzero"`
	// Error is the application's own text after a rejection. It may quote the
	// config, so it stays out of logs and the timeline.
	Error   string    `json:"error,omitempty"`
	By      Author    `json:"by"`
	Started time.Time `json:"started"`
	// Changed and Revision are the time and log index of the last move.
	Changed  time.Time `json:"changed"`
	Revision uint64    `json:"revision"`
}

// Active reports whether staged versions are being served.
func (r Rollout) Active() bool { return r.Phase == Running || r.Phase == Paused }

// Why is the reason for the last move.
func (r Rollout) Why() message.Message {
	if r.ReasonMessage.Code != "" {
		return r.ReasonMessage.Worded()
	}
	for _, key := range r.Keys {
		if r.Reason == superseded(key) {
			return message.New("rollout.superseded", key.DataID)
		}
	}
	return message.Verbatim(r.Reason)
}

// superseded is the Reason of a rollout that a write aborted. Nodes of every version
// store it as they apply that write, so its words never change and it has no code.
func superseded(key Key) string { return key.DataID + " was changed by someone else" }

// Trusts reports whether a rejection with that Report.User aborts the rollout.
// Any reader can begin to listen, so that alone earns no say.
func (r Rollout) Trusts(user string) bool {
	return user == "" || slices.Contains(r.Users, user)
}

// Move takes a rollout to a phase.
type Move struct {
	Subject Key `json:"subject"`
	// IfRevision must be the rollout's, so that a move never acts on a state
	// that its author has not seen.
	IfRevision uint64 `json:"ifRevision"`
	To         Phase  `json:"to"`
	// Rule and Targets replace the rollout's in a move to Running.
	Rule    Rule   `json:"rule,omitzero"`
	Targets int    `json:"targets,omitempty"`
	Reason  string `json:"reason,omitempty"`
	// ReasonMessage is set in place of Reason by a rollout that moves by itself.
	ReasonMessage message.Coded `json:"reasonMessage,omitzero"`
	Error         string        `json:"error,omitempty"`
	// If is filled in by TryMove.
	If Premise `json:"if,omitzero"`
}

type moveCommand struct {
	Move
	Retention retention `json:"retention"`
	APIKey    string    `json:"apiKey,omitempty"`
}

// firstForm leaves out what the kind config.move lacks.
func (c moveCommand) firstForm() (_ moveCommand, differs bool) {
	differs, c.ReasonMessage, c.If = c.ReasonMessage.Code != "" || c.If.Digest != "" || c.Retention.Age != 0, message.Coded{}, Premise{}
	c.Retention.Age = 0
	return c, differs
}

// Move commits a move, or fails with ErrRolloutMoved.
func (s *Store) Move(ctx context.Context, m Move) (Result, error) {
	if err := cmp.Or(m.Subject.Validate(), m.Rule.Validate()); err != nil {
		return Result{}, err
	}
	m.Reason = clip.Start(cmp.Or(m.Reason, m.ReasonMessage.Text), maxText)
	return s.counted(s.move(ctx, moveCommand{Move: m, Retention: s.limits.retention(), APIKey: apiKeyOf(ctx).name}))
}

func (s *Store) applyMove(tx durable.Tx, c moveCommand) (Result, error) {
	e := s.edit(tx, Author{}, c.Retention)
	e.pass.apiKey = c.APIKey
	e.moveIfCurrent(c.Move)
	return e.commit()
}

func (e *edit) moveIfCurrent(m Move) {
	r, _ := rollouts.Load(&e.Steps, m.Subject.path())
	if !r.Active() || r.Revision != m.IfRevision {
		e.Fail(ErrRolloutMoved.With("rollout.moved", m.Subject, r.Phase))
		return
	}
	e.require(m.If)
	e.by, e.pass.needless = r.By, r.covers(m)
	e.move(r, m)
}

func (e *edit) move(r Rollout, m Move) {
	r.Phase, r.Reason, r.ReasonMessage, r.Error = m.To, m.Reason, m.ReasonMessage, m.Error
	if m.To == Running {
		r.Plan.Rule, r.Targets = m.Rule, m.Targets
	}
	for _, key := range r.Keys {
		h := e.head(key)
		e.dirty[key] = true
		switch staged := h.Gray(Staged); {
		case staged == nil:
			e.Fail(fmt.Errorf("%s lacks the staged version of its rollout", key))
		case r.Active():
			staged.Rule = r.Plan.Rule
		default:
			e.unstage(h, staged.Version, m.To == Promoted)
		}
	}
	e.saveRollout(r)
}

// unstage ends a staged version. A promoted one keeps its number, which a
// manifest has in its text.
func (e *edit) unstage(h *head, v Version, promote bool) {
	h.dropGray(Staged)
	if promote {
		v.Gray = ""
		v.follow(h.Main)
		e.serve(h, v, Rule{})
	} else {
		v.Gray = Withdrawn
		versions.Store(&e.Steps, v.path(), v)
	}
}

func (e *edit) saveRollout(r Rollout) {
	r.Changed, r.Revision = e.now, e.Index()
	e.result.Rollouts = append(e.result.Rollouts, r)
	rollouts.Store(&e.Steps, r.Subject.path(), r)
}

// clearWay deals with a rollout that a change of the main version would cut
// across: promoting it later would undo the change unseen.
func (e *edit) clearWay(c Change, supersede bool) {
	switch staged := e.head(c.Key).Gray(Staged); {
	case staged == nil || c.Gray != "":
	case supersede:
		r, _ := rollouts.Load(&e.Steps, staged.Rollout.path())
		e.move(r, Move{To: Aborted, Reason: superseded(c.Key)})
	default:
		e.Fail(ErrRolloutActive.With("rollout.in-the-way", c.Key, staged.Rollout.DataID))
	}
}

// stage writes changes as the staged versions of a new rollout, whose subject is the last.
func (e *edit) stage(changes []Change, w Write) {
	r := Rollout{Subject: changes[len(changes)-1].Key, Plan: *w.Stage, Targets: w.Targets, Users: w.Users, Phase: Running, By: e.by, Started: e.now}
	for _, c := range changes {
		c.Gray, c.Rule = Staged, r.Plan.Rule
		e.apply(c)
		if e.Err != nil {
			return
		}
		staged := e.head(c.Key).Gray(Staged)
		staged.Rollout = r.Subject
		r.Keys, r.Number, r.VersionID = append(r.Keys, c.Key), staged.Version.Number, staged.Version.ID
	}
	e.saveRollout(r)
}

// Rollout returns the rollout that a config is in, or else the last one whose
// subject it was, or ErrNoRollout.
func (s *Store) Rollout(key Key) (Rollout, error) {
	if staged := s.Lookup(key).Gray(Staged); staged != nil {
		key = staged.Rollout
	}
	return view(s, func(reader durable.Reader) (Rollout, error) {
		r, found, err := rollouts.Get(reader, key.path())
		if err == nil && !found {
			err = ErrNoRollout.With("rollout.absent", key)
		}
		return r, err
	})
}

// Staging returns the subjects of the active rollouts.
func (s *Store) Staging() []Key {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return slices.SortedFunc(maps.Keys(s.staging), Key.Compare)
}
