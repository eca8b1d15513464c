package ops

import (
	"cmp"
	"context"
	"fmt"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/config"
	"github.com/rollcall-registry/rollcall/internal/config/rollout"
	"github.com/rollcall-registry/rollcall/internal/fault"
	"github.com/rollcall-registry/rollcall/internal/timeline"
)

// ConfigRollout is a rollout and, while it is active, how its clients stand.
type ConfigRollout struct {
	config.Rollout
	Tally *rollout.Tally `json:"tally,omitempty"`
}

// Rollout returns the rollout that a config is in, or else its last one.
func (c *Configs) Rollout(ctx context.Context, caller auth.Caller, key config.Key) (ConfigRollout, error) {
	_, r, err := c.admitRollout(ctx, caller, auth.Read, key)
	if err != nil {
		return ConfigRollout{}, err
	}
	return c.describe(ctx, r)
}

// admitRollout finds a rollout, and checks the caller's right to all its configs.
func (c *Configs) admitRollout(ctx context.Context, caller auth.Caller, action auth.Action, key config.Key) (auth.Principal, config.Rollout, error) {
	who, err := c.admit(ctx, caller, auth.Principal.Operate, action, key)
	if err != nil {
		return nil, config.Rollout{}, err
	}
	c.store.Sync(ctx)
	r, err := c.store.Rollout(key)
	if err != nil {
		return nil, r, err
	}
	return who, r, checkConfigs(who, auth.Principal.Operate, action, r.Keys...)
}

func (c *Configs) describe(ctx context.Context, r config.Rollout) (ConfigRollout, error) {
	r.Plan = r.Plan.Redacted()
	if !r.Active() {
		return ConfigRollout{Rollout: r}, nil
	}
	statuses, err := c.hub.Statuses(ctx, r.Keys)
	return ConfigRollout{Rollout: r, Tally: new(rollout.Count(r, statuses))}, err
}

// MoveRollout takes the rollout that a config is in to a phase.
type MoveRollout struct {
	Key config.Key
	// To is config.Promoted, config.Aborted, config.Paused, or config.Running,
	// which resumes and counts the listeners anew.
	To config.Phase
	// Rule, in a move to config.Running, replaces that of a manual rollout.
	Rule   *config.Rule
	Reason string
}

// MoveRollout promotes, aborts, pauses, resumes or widens a rollout.
func (c *Configs) MoveRollout(ctx context.Context, caller auth.Caller, req MoveRollout) (ConfigRollout, error) {
	for {
		who, r, err := c.admitRollout(ctx, caller, auth.Write, req.Key)
		if err != nil {
			return ConfigRollout{}, err
		}
		move, err := c.plotMove(ctx, r, req)
		if err != nil {
			return ConfigRollout{}, err
		}
		result, err := c.store.Move(ctx, move)
		if err == nil {
			c.record(who.Name(), caller.IP, result)
			moved := result.Rollouts[0]
			moved.Plan = moved.Plan.Redacted()
			return ConfigRollout{Rollout: moved}, nil
		}
		// An automatic step that came between must not defeat the operator.
		if now, _ := c.store.Rollout(r.Subject); now.VersionID != r.VersionID || now.Revision == r.Revision {
			return ConfigRollout{}, err
		}
	}
}

func (c *Configs) plotMove(ctx context.Context, r config.Rollout, req MoveRollout) (config.Move, error) {
	move := config.Move{Subject: r.Subject, IfRevision: r.Revision, To: req.To, Reason: req.Reason}
	switch {
	case !r.Active():
		return move, config.ErrRolloutMoved.Withf("the rollout of %s was %s already", r.Subject, r.Phase)
	case req.Rule != nil && (r.Plan.Automatic() || req.To != config.Running):
		return move, fault.Errorf(fault.Invalid, "only a manual rollout that keeps running can be given another rule")
	case req.To == config.Promoted || req.To == config.Aborted || req.To == config.Paused && r.Plan.Automatic():
		return move, nil
	case req.To != config.Running:
		return move, fault.Errorf(fault.Invalid, "a rollout can be promoted, aborted or resumed, and an automatic one paused")
	}
	rule, percent := r.Plan.Rule, r.Plan.Rule.Percent
	if req.Rule != nil {
		if err := req.Rule.ValidateTarget(); err != nil {
			return move, err
		}
		rule.IPs, rule.Labels, percent = req.Rule.IPs, req.Rule.Labels, req.Rule.Percent
	}
	target := rollout.Aim(ctx, c.hub, r.Keys, rule, percent)
	move.Rule, move.Targets = target.Rule, len(target.Matching)
	return move, nil
}

func (c *Configs) recordRollout(actor, client string, r config.Rollout) {
	c.moves.WithLabelValues(string(r.Phase)).Inc()
	detail := fmt.Sprintf("version %d", r.Number)
	if r.Phase == config.Running {
		detail += fmt.Sprintf(" is served to %d listeners (%d%% of those selected)", r.Targets, cmp.Or(r.Plan.Rule.Percent, 100))
	}
	if r.Reason != "" {
		detail += ": " + r.Reason
	}
	c.timeline.Record(timeline.Event{
		Kind: timeline.Rollout, Cause: string(r.Phase), Detail: detail, Actor: actor, Client: client,
		Namespace: r.Subject.Namespace, Group: r.Subject.Group, DataID: r.Subject.DataID,
	})
}
