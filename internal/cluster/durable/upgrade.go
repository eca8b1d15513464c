package durable

import "github.com/rollcall-registry/rollcall/internal/base/fault"

// ErrNotUpgraded means that a command was kept out of the log, since a member
// could not have applied it.
var ErrNotUpgraded = fault.Sentinel(fault.Unavailable, "not-upgraded", "a node of the cluster must be upgraded first")
