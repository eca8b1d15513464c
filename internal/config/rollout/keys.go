package rollout

import (
	"errors"

	"github.com/rollcall-registry/rollcall/internal/base/message"
	"github.com/rollcall-registry/rollcall/internal/config"
	"github.com/rollcall-registry/rollcall/internal/config/planner"
	"github.com/rollcall-registry/rollcall/internal/config/syntax"
)

// brokenKeys names the keys that a rollout takes away or gives another type, if it settles for
// fetched: an application that fails on one has fetched it all the same. That stops the
// rollout before its first move, so whoever resumes it has accepted them.
func (m *Manager) brokenKeys(r config.Rollout) (message.Message, error) {
	if !r.Plan.SettleForFetched || !r.Changed.Equal(r.Started) {
		return message.Message{}, nil
	}
	var broken []message.Message
	for _, key := range r.Keys {
		main, err := m.Store.Read(key, config.Main)
		if errors.Is(err, config.ErrNotFound) {
			continue
		}
		staged, unread := m.Store.Read(key, func(c *config.Config) *config.Version { return c.Current(config.Staged) })
		if err := errors.Join(err, unread); err != nil {
			return message.Message{}, err
		}
		if _, manifest := config.ParseManifest(staged.Content); manifest {
			continue
		}
		changed := syntax.ChangedKeys(planner.KindOf(&main.Version, &staged.Version), main.Content, staged.Content)
		if staged.Secret && len(changed) > 0 { // The reason goes to the timeline and the webhook.
			broken = append(broken, message.New("rollout.secret-keys-broken", key.DataID))
			continue
		}
		for _, c := range changed {
			if c.To != "" {
				broken = append(broken, message.New("rollout.key-retyped", c.Name, key.DataID, message.New("keytype."+c.From), message.New("keytype."+c.To)))
			} else if c.From != "" {
				broken = append(broken, message.New("rollout.key-vanishes", c.Name, key.DataID))
			}
		}
	}
	if len(broken) == 0 {
		return message.Message{}, nil
	}
	return message.New("rollout.keys-broken", config.NameSome(broken)), nil
}
