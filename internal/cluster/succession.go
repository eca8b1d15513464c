package cluster

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rollcall-registry/rollcall/internal/base/clock"
	"github.com/rollcall-registry/rollcall/internal/base/fault"
	"github.com/rollcall-registry/rollcall/internal/base/message"
	"github.com/rollcall-registry/rollcall/internal/cluster/durable"
	"github.com/rollcall-registry/rollcall/internal/cluster/raftstore"
)

// ErrSuperseded means that a recovery or a restore has made another cluster of this one's data.
var ErrSuperseded = fault.Define(fault.Unavailable, "superseded")

const (
	// longestElection is how long a cluster may be without a leader and still count as in service.
	longestElection = 10 * time.Second
	maxDismissed    = 32
)

// succession sees to it that of the clusters which stem from one, only one takes writes.
// Nodes tell their lineage in every greeting. One that meets its successor stores that,
// and from then on neither serves nor takes part in its own cluster. But a cluster that
// was in service all along dismisses a trial or a mistake, which then steps down instead.
type succession struct {
	*Cluster
	superseded chan struct{}

	mu      sync.Mutex // Orders changes of the lineage.
	lineage atomic.Pointer[raftstore.Lineage]
	// The node has had a leader from ledSince to ledUntil, but for elections.
	ledSince, ledUntil time.Time
}

func newSuccession(c *Cluster) (*succession, error) {
	lineage, err := c.store.Lineage()
	if err != nil {
		return nil, fmt.Errorf("read the node's lineage: %w", err)
	}
	s := &succession{Cluster: c, superseded: make(chan struct{})}
	s.lineage.Store(&lineage)
	c.net.refusal = s.refusal
	if lineage.Successor != nil {
		s.stepDown()
	}
	return s, nil
}

// Superseded returns a channel that closes when the node is known to have a successor.
func (c *Cluster) Superseded() <-chan struct{} { return c.succession.superseded }

func (s *succession) own() raftstore.Lineage { return *s.lineage.Load() }

// refusal is ErrSuperseded or nil.
func (s *succession) refusal() error {
	successor := s.own().Successor
	if successor == nil {
		return nil
	}
	if successor.Original {
		return ErrSuperseded.With("cluster.original-in-service", successor.Cluster)
	}
	return ErrSuperseded.With("cluster.superseded", successor.Cluster)
}

func (s *succession) stepDown() {
	close(s.superseded)
	s.logger.Error("this node serves nothing and keeps its data", "reason", s.refusal(), "successor", s.own().Successor.Address)
}

// meet draws the conclusions from another node's greeting.
func (s *succession) meet(other hello) {
	s.mu.Lock()
	defer s.mu.Unlock()
	own, cluster := s.own(), s.store.ClusterID()
	switch {
	case own.Successor != nil || s.store.Empty() || other.Empty:
	case other.Cluster == cluster && other.Lineage.Successor != nil:
		s.weigh(*other.Lineage.Successor)
	case other.Cluster == cluster:
		s.inherit(other.Lineage)
	case other.Lineage.Successor == nil && slices.Contains(other.Lineage.Dismissed, cluster):
		s.yield(raftstore.Successor{Cluster: other.Cluster, Address: other.Address, Original: true})
	case other.supersedes(cluster, own):
		successor := raftstore.Successor{Cluster: other.Cluster, Address: other.Address}
		if other.Lineage.Restored || other.Lineage.Pending { // A recovery that has served holds, as one made during a partition must.
			successor.Doubtful = other.Lineage.Since
		}
		s.weigh(successor)
	}
}

// weigh dismisses a successor, or yields to it.
func (s *succession) weigh(successor raftstore.Successor) {
	switch {
	case slices.Contains(s.own().Dismissed, successor.Cluster):
	case s.isLed(time.Now()) && s.ledSince.Before(successor.Doubtful):
		s.dismiss(successor.Cluster)
		s.record("dismissed", "", message.New("cluster.dismissed", successor.Cluster, successor.Address))
	default:
		s.yield(successor)
	}
}

func (s *succession) dismiss(cluster string) {
	lineage := s.own()
	lineage.Dismissed = slices.Concat(lineage.Dismissed[max(0, len(lineage.Dismissed)+1-maxDismissed):], []string{cluster})
	s.lineage.Store(&lineage) // It holds for this run even if the disk fails.
	if err := s.store.SetLineage(lineage); err != nil {
		s.logger.Warn("cannot note a dismissed cluster on disk", "cluster", cluster, "error", err)
	}
}

// watchLeader keeps ledSince and ledUntil, by the wall clock so that a suspended machine sees its gap.
func (s *succession) watchLeader() {
	clock.Every(s.ctx, eagerHello, func() {
		if s.store.Leader() == "" {
			return
		}
		now := time.Now().Round(0)
		s.mu.Lock()
		defer s.mu.Unlock()
		if !s.isLed(now) {
			s.ledSince = now
		}
		s.ledUntil = now
	})
}

func (s *succession) isLed(now time.Time) bool { return now.Sub(s.ledUntil).Abs() < longestElection }

// supersedes reports whether the sender's cluster takes the place of the given one. Of two
// that stem from the same, the later does, once it has found no other at its first start.
func (h hello) supersedes(cluster string, lineage raftstore.Lineage) bool {
	switch theirs := h.Lineage; {
	case !h.Complete || theirs.Successor != nil:
		return false // A restore replaces nothing until it serves, for it may be a mistake or a drill.
	case slices.Contains(theirs.Ancestors, cluster):
		return true
	default:
		return !theirs.Pending && !lineage.Pending && h.rivals(cluster, lineage) && theirs.Since.After(lineage.Since)
	}
}

// rivals reports whether the sender's cluster and the given one stem from the same, and neither from the other.
func (h hello) rivals(cluster string, lineage raftstore.Lineage) bool {
	return h.Cluster != cluster && !slices.Contains(lineage.Ancestors, h.Cluster) && !slices.Contains(h.Lineage.Ancestors, cluster) &&
		slices.ContainsFunc(h.Lineage.Ancestors, func(id string) bool { return slices.Contains(lineage.Ancestors, id) })
}

func (s *succession) yield(successor raftstore.Successor) {
	lineage := s.own()
	lineage.Successor = &successor
	s.lineage.Store(&lineage) // It holds for this run even if the disk fails.
	s.record("superseded", "", message.New("cluster.stepped-down", successor.Cluster, successor.Address))
	s.stepDown()
	if err := s.store.SetLineage(lineage); err != nil {
		s.logger.Error("cannot note the successor on disk: do not restart this node on its data", "error", err)
	}
}

// inherit gives a node that has joined the ancestors of its cluster. The caller holds mu.
func (s *succession) inherit(other raftstore.Lineage) {
	if len(s.own().Ancestors) > 0 || len(other.Ancestors) == 0 {
		return
	}
	lineage := s.own()
	lineage.Ancestors, lineage.Since, lineage.Restored = other.Ancestors, other.Since, other.Restored
	if err := s.save(lineage); err != nil {
		s.logger.Warn("cannot note the cluster's ancestors", "error", err) // The next greeting brings them again.
	}
}

func (s *succession) save(lineage raftstore.Lineage) error {
	if err := s.store.SetLineage(lineage); err != nil {
		return err
	}
	s.lineage.Store(&lineage)
	return nil
}

// takeOver ends the first start after a recovery or a restore, or says what stands in its way.
func (s *succession) takeOver(began time.Time) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	lineage, nodes := s.own(), s.store.Nodes()
	restored := !s.store.Complete() && len(nodes) == 1 && nodes[s.net.id]
	if !restored && !lineage.Pending {
		return nil
	}
	if err := s.refusal(); err != nil {
		return err
	}
	for _, seed := range s.seeds.snapshot() {
		switch a := seed.answer; {
		case errors.Is(seed.err, errCopy):
			return fmt.Errorf("%s has %w", seed.Address, seed.err)
		case seed.err != nil:
			if time.Since(began) < peerWait {
				return errors.New("asking the nodes in --peers")
			}
		case a.Empty || a.Cluster == s.store.ClusterID() || a.Lineage.Successor != nil:
		case restored || a.rivals(s.store.ClusterID(), lineage):
			return fmt.Errorf("another cluster's data is on %s: restore or recover one node only, and start the others with empty directories", seed.Address)
		}
	}
	lineage.Pending = false
	return s.save(lineage)
}

// mayWrite refuses a write on a node that has a successor. It waits until the node has greeted
// its peers, since it may be about to learn of one.
func (s *succession) mayWrite(ctx context.Context) error {
	for s.seeds.unasked() {
		if !clock.Sleep(ctx, pollPeriod) {
			return durable.ErrNoQuorum
		}
	}
	if err := s.refusal(); err != nil {
		return err
	}
	if s.own().Pending {
		return fault.New(fault.Unavailable, "cluster.recovery-pending")
	}
	return nil
}

// searchLost greets whoever is at the addresses of lost members, which --peers may not list.
func (s *succession) searchLost() {
	clock.Every(s.ctx, routineHello, func() {
		var greetings sync.WaitGroup
		for _, member := range s.net.Members() {
			addresses := s.net.peerAddresses(member.ID)
			if len(addresses) > 0 && s.links.failure(member.ID) != nil && s.refusal() == nil {
				greetings.Go(func() { _, _ = s.seeds.greetAt(s.ctx, addresses[0]) }) // It passes any answer to meet.
			}
		}
		greetings.Wait()
	})
}
