package ephemeral

import (
	"cmp"
	"encoding/json"

	"github.com/rollcall-registry/rollcall/internal/base/clock"
	"github.com/rollcall-registry/rollcall/internal/cluster/peer"
	"github.com/rollcall-registry/rollcall/internal/naming/catalog"
)

// Deferred is an operator's change that a node took without a quorum. It travels
// in News until the log has it. This package does not read it: package naming does.
type Deferred struct {
	Node  peer.ID     `json:"node"`
	Stamp clock.Stamp `json:"stamp"`
	// Change is empty once a later decision in the log has overruled it.
	Change json.RawMessage `json:"change,omitempty"`
}

// Compare orders changes as they were made.
func (d Deferred) Compare(o Deferred) int {
	return cmp.Or(cmp.Compare(d.Stamp, o.Stamp), cmp.Compare(d.Node, o.Node))
}

// Size estimates the bytes that it takes in a message.
func (d Deferred) Size() int { return 64 + len(d.Change) }

// A Decision says when the log last changed each field of the edits of a place, which
// overrules what was deferred before. With no cluster, Enabled is for the address's drain.
type Decision struct {
	Service                   catalog.ServiceKey
	Place                     catalog.Place
	Enabled, Weight, Metadata clock.Stamp
}
