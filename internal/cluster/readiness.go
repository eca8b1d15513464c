package cluster

import (
	"time"

	"github.com/rollcall-registry/rollcall/internal/base/clock"
	"github.com/rollcall-registry/rollcall/internal/base/fault"
)

// catchUpWait is how long a ready node may hear from a leader and replicate none of what it lacks.
const catchUpWait = 30 * time.Second

var errBehind = fault.Define(fault.Unavailable, "behind")

// IsReady reports whether the node has become ready, and is neither removed nor Unready.
func (c *Cluster) IsReady() bool {
	return isClosed(c.Ready()) && !isClosed(c.Removed()) && c.Unready() == nil
}

// Unready says why a member must not serve the data that it has, if it must not.
func (c *Cluster) Unready() error {
	if err := c.succession.refusal(); err != nil {
		return err
	}
	if err := c.Damage(); err != nil {
		return err
	}
	if c.member.behind.Load() {
		return errBehind
	}
	return nil
}

// serveWithoutLeader makes a node ready with the data that it has, if it ever had all
// and no leader is there to bring it up to date.
func (m *membership) serveWithoutLeader() {
	if !m.store.Complete() {
		return
	}
	led := time.Now()
	for clock.Sleep(m.ctx, pollPeriod) && !isClosed(m.ready) {
		if m.lagsLeader() || m.succession.own().Pending {
			led = time.Now()
		} else if time.Since(led) >= peerWait && m.Damage() == nil {
			m.logger.Warn("no word from a leader: serving this node's own copy of the data")
			m.becomeReady()
		}
	}
}

// lagsLeader reports whether another node leads, and this one lacks entries.
func (m *membership) lagsLeader() bool {
	leader := m.store.Leader()
	return leader != "" && leader != m.net.id && m.links.aheadOf(m.store.Replicated()) > 0
}

// watchProgress takes the node out of service while it is stuck behind a leader, for
// other nodes then have newer data. Without a leader none is known to, and it serves.
func (m *membership) watchProgress() {
	var reached uint64
	moved := time.Now()
	clock.Every(m.ctx, pingPeriod, func() {
		if now := m.store.Replicated(); now != reached || !m.lagsLeader() {
			reached, moved = now, time.Now()
		}
		behind := time.Since(moved) > m.options.CatchUpWait
		was := m.behind.Swap(behind)
		if behind && !was {
			m.logger.Error("this node is not ready", "reason", errBehind, "replicated", reached)
		}
	})
}
