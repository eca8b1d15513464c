package ephemeral

import "github.com/rollcall-registry/rollcall/internal/cluster/peer"

// LiveNodes returns the nodes that are ready and not lost, in order.
func (r *Roll) LiveNodes() []peer.ID { return r.replica.Present() }
