package roll

import "github.com/rollcall-registry/rollcall/internal/peer"

// LiveNodes returns the nodes that are ready and not lost, in order.
func (r *Roll) LiveNodes() []peer.ID { return r.replica.Present() }
