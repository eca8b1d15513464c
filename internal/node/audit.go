package node

import (
	"context"
	"errors"
	"time"

	"github.com/rollcall-registry/rollcall/internal/audit"
)

// AuditSettings say how much of the audit log is kept. They are stored with it, and apply once
// their node leads, so that a node which is started without them shortens nothing.
type AuditSettings struct {
	AuditKeep time.Duration `placeholder:"DURATION" help:"Time for which audit records are kept. 365d in a new cluster; unless given, it stays as it is."`
	AuditSize Size          `placeholder:"SIZE" help:"Most that the audit log takes. 512MiB in a new cluster; unless given, it stays as it is."`
	// unaudited gives a benchmark its baseline.
	unaudited bool
}

// wireAudit comes right after the storage, so that it stops after all that take calls.
func (n *Node) wireAudit() error {
	s := n.settings.AuditSettings
	if s.unaudited {
		return nil
	}
	if s.AuditKeep != 0 && s.AuditKeep < 24*time.Hour || s.AuditSize != 0 && s.AuditSize < 1<<20 {
		return errors.New("--audit-keep must be 1d or more, and --audit-size 1MiB or more")
	}
	log := audit.New(audit.Options{Keep: s.AuditKeep, Size: int64(s.AuditSize), Cluster: n.cluster, Logger: n.log, Metrics: n.metrics})
	n.cluster.AuditWith(log, audit.BeginKind)
	n.events.CopyTo(log)
	n.domain.Audit = log
	n.whileStopping(func() { log.LastFlush(context.Background()) })
	n.background(log.Run)
	return nil
}
