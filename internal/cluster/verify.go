package cluster

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/rollcall-registry/rollcall/internal/base/fault"
	"github.com/rollcall-registry/rollcall/internal/base/message"
	"github.com/rollcall-registry/rollcall/internal/cluster/peer"
	"github.com/rollcall-registry/rollcall/internal/cluster/raftstore"
)

// MaxVerifyWait bounds how long the nodes may take to read their files.
const MaxVerifyWait = 10 * time.Minute

// Damage says why this node's durable data cannot be used, until it is repaired.
func (c *Cluster) Damage() error { return c.store.Damage() }

// Failed returns a channel that closes when the node has stopped for damage that only a new start repairs.
func (c *Cluster) Failed() <-chan struct{} { return c.store.Failed() }

// Verify is Status once every node has read its files whole, or has had the time
// given for that. The digests that it compares are then those of what is on the disks.
func (c *Cluster) Verify(ctx context.Context, wait time.Duration) Status {
	patience, cancel := context.WithTimeout(ctx, min(wait, MaxVerifyWait))
	defer cancel()
	results := peer.AskEach(c.net.Members(), func(id peer.ID) (struct{}, error) { return struct{}{}, c.verify(patience, id) })
	status := c.Status(ctx)
	for _, r := range results {
		status.noteVerified(r.Member, r.Err)
	}
	return status
}

func (c *Cluster) serveVerify(ctx context.Context, _ peer.ID, _ struct{}) (struct{}, error) {
	return struct{}{}, c.store.Verify(ctx)
}

// verify gives up on a node as soon as its pings are missed.
func (c *Cluster) verify(ctx context.Context, id peer.ID) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	done := make(chan error, 1)
	go func() {
		_, err := c.verifications.Call(ctx, id, struct{}{})
		done <- err
	}()
	for c.links.failure(id) == nil {
		select {
		case err := <-done:
			return err
		case <-time.After(pingPeriod):
		}
	}
	return c.links.failure(id)
}

func (s *Status) noteVerified(member peer.Member, err error) {
	switch {
	case err == nil:
	case errors.Is(err, raftstore.ErrDamaged):
		s.Durable = Disagree
		s.Problems = slices.Insert(s.Problems, 0, message.New("cluster.on-node", member.Address, fault.From(err)))
		for i := range s.Nodes {
			if s.Nodes[i].ID == member.ID {
				s.Nodes[i].State = Damaged
			}
		}
	case s.answers(member.ID):
		if s.Durable == Agree {
			s.Durable = Unsettled
		}
		if fault.KindOf(err) != fault.Unsupported { // The first release cannot, which must not hold up its upgrade.
			s.problem("cluster.not-verified", member.Address, fault.From(err))
		}
	}
}
