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
	"github.com/rollcall-registry/rollcall/internal/config/planner"
	"github.com/rollcall-registry/rollcall/internal/plan"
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
	// MovePlan is set by a move. Plan, the rollout's own, is its audience and its steps.
	MovePlan *plan.Plan `json:"movePlan,omitempty" doc:"What the move did, or in a dry run would do."`
}

// find returns the rollout that a config is in, or else its last one, and checks the right to all its configs.
func (m *Manager) find(ctx context.Context, who auth.Principal, action auth.Action, key config.Key) (Status, error) {
	inTouch := m.Store.Sync(ctx)
	r, err := m.Store.Rollout(key)
	if err := cmp.Or(err, config.Authorise(who, action, r.Keys...), m.Store.RequireSecret(who, r.Keys...)); err != nil {
		return Status{}, err
	}
	if r.Error != "" && slices.ContainsFunc(r.Keys, func(key config.Key) bool { return m.Store.HidesPast(who, key) }) {
		r.Error = ""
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
	Revision uint64       `json:"revision,omitempty" doc:"Refuse unless the rollout is still at this revision."`
	plan.Review
}

// Move promotes, aborts, pauses, resumes or widens the rollout that a config is in. A dry run returns it as it stands.
func (m *Manager) Move(ctx context.Context, who auth.Principal, key config.Key, req Move) (Status, error) {
	status, err := m.find(ctx, who, auth.Write, key)
	if err := cmp.Or(err, planner.Authorise(who, req.Review, status.Keys)); err != nil {
		return Status{}, err
	}
	result, p, err := planner.Planner{Store: m.Store, Hub: m.Hub}.Carry(ctx, who, req.Review, func() (planner.Proposal, error) {
		// An automatic step that came between must not defeat the operator, but a later rollout is not the one that was meant.
		r, err := m.Store.Rollout(status.Subject)
		if err != nil {
			return planner.Proposal{}, err
		}
		if r.VersionID != status.VersionID || req.Revision != 0 && req.Revision != r.Revision {
			return planner.Proposal{}, config.ErrRolloutMoved.With("rollout.moved", r.Subject, r.Phase)
		}
		return m.propose(ctx, r, req)
	})
	if err != nil {
		return Status{}, err
	}
	if !req.DryRun {
		status = Status{Rollout: result.Rollouts[0]}
	}
	status.Plan, status.MovePlan = status.Plan.Redacted(), p
	return status, nil
}

func (m *Manager) propose(ctx context.Context, r config.Rollout, req Move) (planner.Proposal, error) {
	move, target, err := m.fit(ctx, r, req)
	if err != nil {
		return planner.Proposal{}, err
	}
	trial, exact, err := m.Store.TryMove(move)
	if errors.Is(err, config.ErrRolloutMoved) { // It took a step while the listeners were counted.
		if now, _ := m.Store.Rollout(r.Subject); req.Revision == 0 && now.VersionID == r.VersionID && now.Revision != r.Revision {
			return m.propose(ctx, now, req)
		}
	}
	commit := func() (config.Result, error) { return m.Store.Move(ctx, exact) }
	return planner.Proposal{Trial: trial, Keys: r.Keys, Warnings: target.Warnings(), Commit: commit, Command: config.Command{Move: &exact}}, err
}

// fit returns the move that a request asks for, and whom the rollout serves if it runs on.
func (m *Manager) fit(ctx context.Context, r config.Rollout, req Move) (config.Move, *Target, error) {
	move := config.Move{Subject: r.Subject, IfRevision: r.Revision, To: req.To, Reason: req.Reason}
	switch {
	case !r.Active():
		return move, nil, config.ErrRolloutMoved.With("rollout.ended", r.Subject, r.Phase)
	case req.Audience != nil && (r.Plan.Automatic() || req.To != config.Running):
		return move, nil, fault.New(fault.Invalid, "rollout.not-manual")
	case req.To == config.Promoted || req.To == config.Aborted || req.To == config.Paused && r.Plan.Automatic():
		return move, nil, nil
	case req.To != config.Running:
		return move, nil, fault.New(fault.Invalid, "rollout.bad-move")
	}
	rule, percent := r.Plan.Rule, r.Plan.Rule.Percent
	if req.Audience != nil {
		asked := req.Audience.rule()
		if err := asked.ValidateTarget(); err != nil {
			return move, nil, err
		}
		rule.IPs, rule.Labels, percent = asked.IPs, asked.Labels, asked.Percent
	}
	target := Select(ctx, m.Hub, r.Keys, rule, percent)
	move.Rule, move.Targets = target.Rule, len(target.Matching)
	return move, &target, nil
}
