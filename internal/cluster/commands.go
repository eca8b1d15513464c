package cluster

import (
	"context"
	"slices"
	"strings"

	"github.com/rollcall-registry/rollcall/internal/base/message"
	"github.com/rollcall-registry/rollcall/internal/cluster/durable"
	"github.com/rollcall-registry/rollcall/internal/cluster/peer"
)

// basicCommands are the kinds that the first release knows but does not name to its peers, so that
// only this list tells that it can apply them. Never add to it: members name every other kind.
var basicCommands = []string{
	"auth.bind", "auth.create-user", "auth.delete-role", "auth.delete-user", "auth.enforce", "auth.grant",
	"auth.make-admin", "auth.revoke", "auth.rotate-key", "auth.set-password", "auth.unbind",
	"cluster.roster", "config.move", "config.namespace", "config.report", "config.write", "lock.acquire", "lock.release",
	"naming.configure", "naming.delete-instance", "naming.delete-service", "naming.drain", "naming.edit",
	"naming.put-instance", "naming.set-health", "naming.set-switch", "naming.undrain",
}

// commandLog is the log for the rest of the node. It takes no command in a superseded cluster, nor
// one that a reachable member does not know, for that member would stop applying the log.
type commandLog struct {
	durable.Log
	cluster *Cluster
	// further are the kinds that this node knows beyond the basic ones.
	further []string
	// auditor may be nil. beginsAudit is the kind of command with which it begins.
	auditor     Auditor
	beginsAudit string
}

func (l *commandLog) Handle(kind string, apply durable.Apply) {
	if !slices.Contains(basicCommands, kind) {
		l.further = append(l.further, kind)
	}
	l.Log.Handle(kind, apply)
}

func (l *commandLog) Propose(ctx context.Context, kind string, payload []byte) ([]byte, error) {
	if err := l.cluster.succession.mayWrite(ctx); err != nil {
		return nil, err
	}
	if err := l.prepareAudit(ctx, kind); err != nil {
		return nil, err
	}
	if slices.Contains(l.further, kind) {
		if err := l.cluster.allKnow(ctx, kind); err != nil {
			return nil, err
		}
	}
	return l.Log.Propose(ctx, kind, payload)
}

// allKnow asks only the members whose last ping did not name the kind: they may
// have been upgraded since, or be within reach of a third node alone.
func (c *Cluster) allKnow(ctx context.Context, kind string) error {
	c.addresses.refresh()
	doubtful := slices.DeleteFunc(c.net.Members(), func(m peer.Member) bool { return m.ID == c.net.id || c.links.knows(m.ID, kind) })
	var behind []message.Message
	voters, downVoters, unsure := c.store.Voters(), 0, false
	for _, r := range c.gatherReports(ctx, doubtful, 0) {
		switch {
		case r.Err == nil:
			if !slices.Contains(r.Answer.Commands, kind) {
				behind = append(behind, message.Verbatim(r.Member.Address))
			}
		case c.links.failure(r.Member.ID) == nil: // One failed call does not show that it is down.
			unsure = true
		case slices.Contains(voters, r.Member.ID):
			downVoters++
		}
	}
	if len(behind) > 0 {
		slices.SortFunc(behind, func(a, b message.Message) int { return strings.Compare(a.Text, b.Text) })
		return durable.ErrNotUpgraded.With("cluster.upgrade-first", message.Join("cluster.and", behind...), kind)
	}
	if unsure || downVoters > (len(voters)-1)/2 { // If they all stalled, there would be no quorum that applies the log.
		return durable.ErrNoQuorum.With("cluster.version-unknown", kind)
	}
	return ctx.Err() // Otherwise a caller that gave up would make every member look down.
}
