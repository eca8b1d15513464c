package cluster

import (
	"context"
	"slices"

	"github.com/rollcall-registry/rollcall/internal/cluster/durable"
	"github.com/rollcall-registry/rollcall/internal/cluster/peer"
	"github.com/rollcall-registry/rollcall/internal/cluster/raftstore"
)

// An Auditor keeps the audit log.
type Auditor interface {
	raftstore.Auditor
	// Prepare is called before each command of another kind than those with which it begins the log.
	Prepare(context.Context) error
	// Active reports whether the log has begun.
	Active() bool
}

// AuditWith names the auditor, and the kind of command with which it begins. It is called before Start.
func (c *Cluster) AuditWith(a Auditor, beginKind string) {
	c.log.auditor, c.log.beginsAudit = a, beginKind
	c.store.AuditWith(a)
}

// AllKnow fails unless every member is known to apply a kind of command. Unlike
// a proposal it makes no exception for one that is down, which may return as it was.
func (c *Cluster) AllKnow(ctx context.Context, kind string) error {
	c.addresses.refresh()
	for _, m := range c.net.Members() {
		answered := c.links.answered(m.ID) // It is read first, or a first answer in between would seem to lack the kind.
		if m.ID == c.net.id || c.links.knows(m.ID, kind) {
			continue
		}
		commands, err := []string(nil), c.links.failure(m.ID)
		if !answered && c.seeds.knows(m.ID, kind) { // A founder refuses pings until it has heard of its cluster.
			continue
		}
		if !answered && err == nil { // The first ping is still under way.
			var p pong
			p, err = c.links.ping(ctx, m.ID)
			commands = p.Commands
		}
		if err != nil {
			return durable.ErrNotUpgraded.With("audit.member-unknown", m.Address)
		}
		if !slices.Contains(commands, kind) {
			return durable.ErrNotUpgraded.With("cluster.upgrade-first", m.Address, kind)
		}
	}
	return nil
}

func (l *links) answered(id peer.ID) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.all[id] != nil && l.all[id].answered
}

// prepareAudit comes before each proposal.
func (l *commandLog) prepareAudit(ctx context.Context, kind string) error {
	if l.auditor == nil || kind == l.beginsAudit {
		return nil
	}
	return l.auditor.Prepare(ctx)
}

// canAudit refuses a node that would join from a snapshot, and then apply changes without their records.
func (l *commandLog) canAudit(joiner pong) error {
	if l.auditor != nil && l.auditor.Active() && !slices.Contains(joiner.Commands, l.beginsAudit) {
		return durable.ErrNotUpgraded.With("audit.old-joiner", joiner.Address)
	}
	return nil
}
