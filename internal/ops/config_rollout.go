package ops

import (
	"github.com/rollcall-registry/rollcall/internal/config"
	"github.com/rollcall-registry/rollcall/internal/config/rollout"
)

// GetRollout returns the rollout that a config is in, or else its last one.
var GetRollout = onConfig(Spec{
	Access: Read, Route: "GET /config/rollout", ID: "get-rollout", Summary: "Show the rollout that a config is in, or its last one",
}, func(c call, in ConfigName) (rollout.Status, error) {
	return c.Rollouts.Show(c, c.who, in.ConfigKey())
})

// ListRollouts lists the active rollouts whose configs the caller may read.
var ListRollouts = declare(Spec{Access: Filtered}, func(c call, _ None) ([]config.Rollout, error) {
	return c.Rollouts.Active(config.ReadableBy(c.who))
})

// MoveRollout takes the rollout that a config is in to a phase.
var MoveRollout = onConfig(Spec{
	Access: Operate, Route: "POST /config/rollout", ID: "move-rollout", Summary: "Promote, abort, pause, resume or widen a rollout",
}, func(c call, in ConfigRequest[rollout.Move]) (rollout.Status, error) {
	return c.Rollouts.Move(c, c.who, in.ConfigKey(), in.Body)
})
