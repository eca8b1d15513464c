package approval

import (
	"context"
	"errors"
	"slices"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/base/fault"
	"github.com/rollcall-registry/rollcall/internal/config"
	"github.com/rollcall-registry/rollcall/internal/config/rollout"
)

// Decide takes a request to config.ChangeApproved, ChangeForced or ChangeRejected. Rejecting one's own withdraws it.
func (m *Manager) Decide(ctx context.Context, who auth.Principal, id uint64, to config.ChangeState, reason string) (config.ChangeRequest, error) {
	if err := m.Store.RequireSync(ctx); err != nil {
		return config.ChangeRequest{}, err
	}
	r, err := m.find(who, id)
	if errors.Is(err, config.ErrNoChange) && !auth.RightsOf(who).Allow(auth.Resource{Area: auth.Config}, auth.Approve) {
		err = auth.ErrNoRight.With("approval.not-yours", id)
	}
	if err != nil {
		return config.ChangeRequest{}, err
	}
	if r.State != config.ChangePending {
		return config.ChangeRequest{}, r.NotPending()
	}
	if to == config.ChangeRejected {
		to = r.refusalBy(who)
	}
	if err := m.allow(who, r, to); err != nil {
		return config.ChangeRequest{}, err
	}
	d := config.Decision{ID: id, To: to, Reason: reason, Namespaces: r.guarded}
	if to.Applied() {
		if d.Fit, err = m.fit(ctx, r.body); err != nil {
			return config.ChangeRequest{}, err
		}
	}
	return m.Store.Decide(ctx, d, r.body.Command)
}

func (r request) refusalBy(who auth.Principal) config.ChangeState {
	if r.Of(who.Name()) {
		return config.ChangeWithdrawn
	}
	return config.ChangeRejected
}

// allow answers for the check and for the button. Applying a request takes a person who
// may approve its configs in the protected namespaces, and who can see all that it does to them.
func (m *Manager) allow(who auth.Principal, r request, to config.ChangeState) error {
	if to == config.ChangeWithdrawn {
		return nil
	}
	if to == config.ChangeApproved {
		if err := r.MayApprove(who.Name()); err != nil {
			return err
		}
	}
	if err := auth.RequirePerson(who); err != nil {
		return err
	}
	keys := slices.DeleteFunc(slices.Clone(r.body.Keys), func(key config.Key) bool { return !slices.Contains(r.guarded, key.Namespace) })
	for _, key := range keys {
		if !auth.RightsOf(who).Allow(key.Resource(), auth.Read, auth.Approve) {
			return auth.ErrNoRight.With("approval.no-right", who.Name(), key.Namespace)
		}
	}
	if to == config.ChangeRejected {
		return nil
	}
	unseen, err := m.planner().Unseen(who, r.body)
	if i := slices.IndexFunc(unseen, func(key config.Key) bool { return slices.Contains(r.guarded, key.Namespace) }); i >= 0 {
		return fault.New(fault.Forbidden, "approval.secret-unseen", unseen[i].Namespace)
	}
	return err
}

// fit counts the listeners of a rollout again: those of the request's time may be long gone.
func (m *Manager) fit(ctx context.Context, body config.ChangeBody) (*config.Fit, error) {
	var rule config.Rule
	switch {
	case body.Write != nil && body.Write.Stage != nil:
		rule = body.Write.Stage.Rule
		rule.Cut = 0
	case body.Move != nil && body.Move.To == config.Running:
		now, err := m.Store.Rollout(body.Move.Subject)
		if err != nil {
			return nil, err
		}
		rule = body.Move.Rule
		rule.Cut = 0
		if rule.Percent >= now.Plan.Rule.Percent { // Nobody who has it loses it.
			rule.Cut = now.Plan.Rule.Cut
		}
	default:
		return nil, nil
	}
	target := rollout.Select(ctx, m.Hub, body.Keys, rule, rule.Percent)
	return &config.Fit{Cut: target.Rule.Cut, Targets: len(target.Matching), Users: target.Users}, nil
}
