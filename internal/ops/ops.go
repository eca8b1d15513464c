// Package ops declares each operation once: its request, its result, the right that
// it takes and its route. An operation authorises its caller and calls the domain,
// where the rules are. The protocols, the console and the commands have no other way to the data.
package ops

import (
	"context"

	"github.com/rollcall-registry/rollcall/discovery"
	"github.com/rollcall-registry/rollcall/internal/audit"
	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/cluster"
	"github.com/rollcall-registry/rollcall/internal/cluster/backup"
	"github.com/rollcall-registry/rollcall/internal/config"
	"github.com/rollcall-registry/rollcall/internal/config/approval"
	"github.com/rollcall-registry/rollcall/internal/config/editor"
	"github.com/rollcall-registry/rollcall/internal/config/listen"
	"github.com/rollcall-registry/rollcall/internal/config/rollout"
	"github.com/rollcall-registry/rollcall/internal/lock"
	"github.com/rollcall-registry/rollcall/internal/migrate/ledger"
	"github.com/rollcall-registry/rollcall/internal/naming"
	"github.com/rollcall-registry/rollcall/internal/naming/catalog"
	"github.com/rollcall-registry/rollcall/internal/naming/drain"
	"github.com/rollcall-registry/rollcall/internal/naming/inspect"
	"github.com/rollcall-registry/rollcall/internal/push/fuzzy"
	"github.com/rollcall-registry/rollcall/internal/quota"
	"github.com/rollcall-registry/rollcall/internal/timeline"
)

// Domain is the parts of a node that operations act on.
type Domain struct {
	Gate   auth.Gate
	Events timeline.Recorder

	Cluster  *cluster.Cluster
	Users    *auth.Service
	Backups  *backup.Source
	Locks    *lock.Table
	Timeline *timeline.Merged
	Audit    *audit.Log
	Quotas   *quota.Table
	Ledger   *ledger.Ledger
	// AwaitWipe returns the nodes that have not confirmed in time that what was purged has left their files.
	AwaitWipe func(context.Context) []string

	Configs    *config.Store
	Listeners  *listen.Hub
	Namespaces *config.Namespaces
	Editor     *editor.Editor
	Rollouts   *rollout.Manager
	Approvals  *approval.Manager

	Naming    *naming.Service
	Inspector *inspect.Inspector
	Drainer   *drain.Drainer
	Fleet     *inspect.Fleet
	SDKs      inspect.SDKs
	Names     *fuzzy.Names
	// Discovery gives the mesh's model of the allowed services.
	Discovery func(allowed func(catalog.ServiceKey) bool) discovery.ServiceDiscovery
}

// Ops gives a protocol the operations of one node, and none of its Domain.
type Ops struct {
	domain *Domain
}

// New returns the operations on a domain, which must be complete before the first is called.
func New(domain *Domain) *Ops { return &Ops{domain: domain} }
