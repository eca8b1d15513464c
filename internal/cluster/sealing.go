package cluster

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/rollcall-registry/rollcall/internal/base/message"
	"github.com/rollcall-registry/rollcall/internal/base/seal"
	"github.com/rollcall-registry/rollcall/internal/cluster/durable"
	"github.com/rollcall-registry/rollcall/internal/cluster/peer"
)

// WipeWait is how long AwaitWipe gives the nodes.
const WipeWait = 10 * time.Second

// AwaitWipe waits until the members have carried out the last durable.Wipe that this node has
// applied. It returns the addresses of those that have not said so. They do it when they can.
func (c *Cluster) AwaitWipe(ctx context.Context) (unconfirmed []string) {
	ctx, cancel := context.WithTimeout(ctx, WipeWait)
	defer cancel()
	index, unknown := durable.LastWipe(c.store)
	for _, r := range peer.AskEach(c.net.Members(), func(id peer.ID) (bool, error) {
		if err := c.links.failure(id); err != nil {
			return false, err
		}
		return c.wipes.Call(ctx, id, index)
	}) {
		if unknown != nil || r.Err != nil || !r.Answer {
			unconfirmed = append(unconfirmed, r.Member.Address)
		}
	}
	slices.Sort(unconfirmed)
	return unconfirmed
}

func (c *Cluster) serveWipe(ctx context.Context, _ peer.ID, index uint64) (bool, error) {
	return c.store.AwaitWiped(ctx, index, WipeWait), nil
}

// checkKeys keeps an empty node from taking data that another seals, unless it has that key.
// A node that has stepped down gives no data, and its key may be the one that a restore has replaced.
func checkKeys(own seal.Keys, all []seed) error {
	for _, seed := range all {
		if seed.err != nil || seed.answer.Empty || seed.answer.Lineage.Successor != nil {
			continue
		}
		if err := own.Check(seed.answer.DataKey); err != nil {
			return fmt.Errorf("this node cannot take the data of %s: %w", seed.Address, err)
		}
	}
	return nil
}

// judgeSealing warns of nodes that answer and keep their data in clear, or under another key than the rest.
// Neither is a problem, for both are steps of giving a key to one node at a time.
func (s *Status) judgeSealing() {
	var keys, unsealed []string
	exposed := false
	for _, node := range s.Nodes {
		switch {
		case node.State == Down:
		case node.DataKey == "":
			unsealed, exposed = append(unsealed, node.Address), exposed || node.exposed
		case !slices.Contains(keys, node.DataKey):
			keys = append(keys, node.DataKey)
		}
	}
	if len(unsealed) > 0 && (exposed || len(keys) > 0) {
		s.Warnings = append(s.Warnings, message.New("seal.no-key", strings.Join(unsealed, ", ")))
	}
	if len(keys) > 1 {
		s.Warnings = append(s.Warnings, message.New("seal.keys-differ", strings.Join(keys, ", ")))
	}
	switch {
	case len(s.Warnings) > 0 && len(unsealed) > 0:
		s.Sealing = Unsealed
	case len(unsealed) > 0:
		s.Sealing = Local
	case len(keys) > 1:
		s.Sealing = KeysDiffer
	default:
		s.Sealing = Sealed
	}
}

// Sealing says how the nodes that answer keep their data.
type Sealing string

// The states of sealing.
const (
	Sealed     Sealing = "sealed"
	KeysDiffer Sealing = "keys-differ"
	// Unsealed means that a node lacks a data key, though other machines reach it or other nodes have one.
	Unsealed Sealing = "unsealed"
	// Local means that no node has a data key, and none listens beyond loopback.
	Local Sealing = "local"
)
