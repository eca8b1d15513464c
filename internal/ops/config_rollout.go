package ops

import (
	"context"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/base/fault"
	"github.com/rollcall-registry/rollcall/internal/cluster/durable"
	"github.com/rollcall-registry/rollcall/internal/config"
	"github.com/rollcall-registry/rollcall/internal/config/rollout"
)

// ConfigRollout is a rollout and, while it is active, how its clients stand.
type ConfigRollout struct {
	config.Rollout
	Tally *rollout.Tally `json:"tally,omitempty"`
	// OutOfTouch means that the node cannot tell whether this is still so.
	OutOfTouch bool `json:"outOfTouch,omitempty"`
}

// Rollout returns the rollout that a config is in, or else its last one.
func (c *Configs) Rollout(ctx context.Context, caller auth.Caller, key config.Key) (ConfigRollout, error) {
	_, r, err := c.admitRollout(ctx, caller, auth.Read, key)
	if err != nil {
		return ConfigRollout{}, err
	}
	r.Plan = r.Plan.Redacted()
	if !r.Active() {
		return r, nil
	}
	statuses, err := c.hub.Statuses(ctx, r.Keys)
	r.Tally = new(rollout.Count(r.Rollout, statuses))
	return r, err
}

// admitRollout finds a rollout, and checks the caller's right to all its configs.
func (c *Configs) admitRollout(ctx context.Context, caller auth.Caller, action auth.Action, key config.Key) (who auth.Principal, r ConfigRollout, err error) {
	who, err = c.admit(ctx, caller, auth.Principal.Operate, action, key)
	if err != nil {
		return nil, r, err
	}
	r.OutOfTouch = !c.store.Sync(ctx)
	if r.Rollout, err = c.store.Rollout(key); err != nil {
		return nil, r, err
	}
	return who, r, checkConfigs(who, auth.Principal.Operate, action, r.Keys...)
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
		move, err := c.plotMove(ctx, r.Rollout, req)
		if err != nil {
			return ConfigRollout{}, err
		}
		result, err := c.store.Move(durable.By(ctx, who.Name(), caller.IP), move)
		if err == nil {
			c.count(result)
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
