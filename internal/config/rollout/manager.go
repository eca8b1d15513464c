// Package rollout moves rollouts on and back, for operators and by itself. All that
// it needs is in the replicated log, so whichever node leads carries on.
package rollout

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"slices"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/base/fault"
	"github.com/rollcall-registry/rollcall/internal/config"
	"github.com/rollcall-registry/rollcall/internal/config/listen"
)

// Manager shows and moves rollouts. Its Run method must be running.
type Manager struct {
	Store  *config.Store
	Hub    *listen.Hub
	Logger *slog.Logger
}

// Status is a rollout and, while it is active, how its clients stand.
type Status struct {
	config.Rollout
	Tally *Tally `json:"tally,omitempty"`
	// OutOfTouch means that the node cannot tell whether this is still so.
	OutOfTouch bool `json:"outOfTouch,omitempty"`
}

// find returns the rollout that a config is in, or else its last one, and checks the right to all its configs.
func (m *Manager) find(ctx context.Context, who auth.Principal, action auth.Action, key config.Key) (Status, error) {
	inTouch := m.Store.Sync(ctx)
	r, err := m.Store.Rollout(key)
	if err := cmp.Or(err, config.Authorise(who, action, r.Keys...)); err != nil {
		return Status{}, err
	}
	r.Plan = r.Plan.Redacted()
	return Status{Rollout: r, OutOfTouch: !inTouch}, nil
}

// Show returns the rollout that a config is in, or else its last one.
func (m *Manager) Show(ctx context.Context, who auth.Principal, key config.Key) (Status, error) {
	r, err := m.find(ctx, who, auth.Read, key)
	if err != nil || !r.Active() {
		return r, err
	}
	statuses, err := m.Hub.Statuses(ctx, r.Keys)
	r.Tally = new(count(r.Rollout, statuses))
	return r, err
}

// Active lists the active rollouts whose configs are all visible.
func (m *Manager) Active(visible func(config.Key) bool) (active []config.Rollout, err error) {
	for _, key := range m.Store.Staging() {
		r, err := m.Store.Rollout(key)
		if err != nil && !errors.Is(err, config.ErrNoRollout) {
			return nil, err
		}
		if r.Active() && !slices.ContainsFunc(r.Keys, func(k config.Key) bool { return !visible(k) }) {
			r.Plan = r.Plan.Redacted()
			active = append(active, r)
		}
	}
	return active, nil
}

// Move is an operator's move of a rollout. To running it resumes, and counts the listeners anew.
type Move struct {
	To       config.Phase `json:"to" enum:"promoted,aborted,paused,running"`
	Audience *Audience    `json:"audience,omitempty" doc:"With running: whom a manual rollout serves from now on."`
	Reason   string       `json:"reason,omitempty"`
}

// Move promotes, aborts, pauses, resumes or widens the rollout that a config is in.
func (m *Manager) Move(ctx context.Context, who auth.Principal, key config.Key, req Move) (Status, error) {
	for {
		r, err := m.find(ctx, who, auth.Write, key)
		if err != nil {
			return Status{}, err
		}
		move, err := m.planMove(ctx, r.Rollout, req)
		if err != nil {
			return Status{}, err
		}
		result, err := m.Store.Move(ctx, move)
		if err == nil {
			moved := result.Rollouts[0]
			moved.Plan = moved.Plan.Redacted()
			return Status{Rollout: moved}, nil
		}
		// An automatic step that came between must not defeat the operator.
		if now, _ := m.Store.Rollout(r.Subject); now.VersionID != r.VersionID || now.Revision == r.Revision {
			return Status{}, err
		}
	}
}

func (m *Manager) planMove(ctx context.Context, r config.Rollout, req Move) (config.Move, error) {
	move := config.Move{Subject: r.Subject, IfRevision: r.Revision, To: req.To, Reason: req.Reason}
	switch {
	case !r.Active():
		return move, config.ErrRolloutMoved.With("rollout.ended", r.Subject, r.Phase)
	case req.Audience != nil && (r.Plan.Automatic() || req.To != config.Running):
		return move, fault.New(fault.Invalid, "rollout.not-manual")
	case req.To == config.Promoted || req.To == config.Aborted || req.To == config.Paused && r.Plan.Automatic():
		return move, nil
	case req.To != config.Running:
		return move, fault.New(fault.Invalid, "rollout.bad-move")
	}
	rule, percent := r.Plan.Rule, r.Plan.Rule.Percent
	if req.Audience != nil {
		asked := req.Audience.rule()
		if err := asked.ValidateTarget(); err != nil {
			return move, err
		}
		rule.IPs, rule.Labels, percent = asked.IPs, asked.Labels, asked.Percent
	}
	target := Select(ctx, m.Hub, r.Keys, rule, percent)
	move.Rule, move.Targets = target.Rule, len(target.Matching)
	return move, nil
}
