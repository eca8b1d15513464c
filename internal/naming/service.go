// Package naming runs the registry of one node. It puts locks, goroutines, peers and
// the durable log around the packages catalog and ephemeral, which decide.
// Its callers have authorised what they ask for.
package naming

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/rollcall-registry/rollcall/internal/base/clock"
	"github.com/rollcall-registry/rollcall/internal/base/fault"
	"github.com/rollcall-registry/rollcall/internal/cluster/durable"
	"github.com/rollcall-registry/rollcall/internal/cluster/peer"
	"github.com/rollcall-registry/rollcall/internal/naming/catalog"
	"github.com/rollcall-registry/rollcall/internal/naming/eviction"
	"github.com/rollcall-registry/rollcall/internal/quota"
	"github.com/rollcall-registry/rollcall/internal/timeline"
)

// ErrWarmingUp means that this node cannot yet tell which instances exist.
var ErrWarmingUp = fault.Define(fault.Unavailable, "warming-up")

// Options are what a Service is built from.
type Options struct {
	Log durable.Log
	// Loaded reports whether Log has its data, and so whether Net knows the
	// members. Nil means that it always has.
	Loaded func() bool
	Net    peer.Net
	// Journal may be nil for a node that is never restarted.
	Journal Journal
	// Resumed says that the node starts on a cluster's data, and so may have had clients.
	Resumed bool
	Clock   *clock.Running
	// Probe asks a registered port whether it is open.
	Probe   func(context.Context, catalog.Addr) eviction.Answer
	Events  timeline.Recorder
	Logger  *slog.Logger
	Metrics prometheus.Registerer
	Limits  Limits
	// Quotas may be nil for the built-in ones.
	Quotas *quota.Table
}

// Limits bound what one client may bring. A zero field takes its default.
type Limits struct {
	// MetadataBytes is for the keys and values of one instance or service.
	MetadataBytes int
	// Batch is the number of instances in one request.
	Batch int
	// PerConnection is the number of services that one connection may register
	// in, and of its subscriptions.
	PerConnection int
}

// CheckBatch refuses a request with too many instances.
func (l Limits) CheckBatch(size int) error {
	if size > l.Batch {
		return fault.New(fault.TooLarge, "naming.batch-too-large", size, l.Batch)
	}
	return nil
}

// Service is the registry of one node, in a part for each job. Its own methods need several of them.
type Service struct {
	Instances   *Instances
	Subscribers *Subscribers
	Overrides   *Overrides
	Settings    *Settings
	// Limits are those of the Options, with the defaults.
	Limits Limits

	registry   *registry
	replicator *replicator
	inspect    peer.Method[Question, Report]
	checks     atomic.Pointer[func(catalog.ServiceKey) []Checked]
}

// New builds the service from its journal, and registers its commands and peer
// methods. boot tells this run of the node from all others.
func New(boot uint64, opts Options) (*Service, error) {
	l := opts.Limits
	opts.Limits = Limits{cmp.Or(l.MetadataBytes, 256<<10), cmp.Or(l.Batch, 20_000), cmp.Or(l.PerConnection, 100_000)}
	if opts.Loaded == nil {
		opts.Loaded = func() bool { return true }
	}
	r := newRegistry(boot, opts)
	s := &Service{Subscribers: r.subscribers, Overrides: newOverrides(r), Settings: &Settings{r}, Limits: opts.Limits, registry: r}
	s.Instances, s.replicator = newInstances(r, s.Overrides), newReplicator(r, s.Overrides)
	s.Settings.setSwitches(defaultSwitches())
	if err := s.replicator.loadJournal(); err != nil {
		return nil, fmt.Errorf("load the journal of instances: %w", err)
	}
	s.registerCommands(opts.Log)
	s.inspect = peer.NewMethod(opts.Net, "naming.inspect", s.answerInspect)
	if opts.Metrics != nil {
		opts.Metrics.MustRegister(collector{s})
	}
	return s, nil
}

// Run replicates, evicts and cleans up until ctx ends, and then saves the journal.
func (s *Service) Run(ctx context.Context) {
	var wg sync.WaitGroup
	wg.Go(func() { s.replicator.followPeers(ctx) })
	wg.Go(func() { s.replicator.keepJournal(ctx) })
	wg.Go(func() { s.Instances.runEviction(ctx) })
	wg.Go(func() { s.runCleanup(ctx) })
	wg.Go(func() { clock.Every(ctx, cleanupEvery, s.Subscribers.cleanUp) })
	wg.Wait()
}

// Ready reports whether the node has the data: it has heard from every peer,
// or has data of its own and has waited for those that are down.
func (s *Service) Ready() bool { return s.registry.ready.Load() }
