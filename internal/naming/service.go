// Package naming runs the registry of one node. It puts a lock, goroutines,
// peers and the durable log around the roll and the catalog, which decide.
// Its callers have validated and authorised what they ask for.
package naming

import (
	"context"
	"fmt"
	"hash/maphash"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/rollcall-registry/rollcall/internal/base/clock"
	"github.com/rollcall-registry/rollcall/internal/base/fault"
	"github.com/rollcall-registry/rollcall/internal/base/timeslice"
	"github.com/rollcall-registry/rollcall/internal/cluster/durable"
	"github.com/rollcall-registry/rollcall/internal/cluster/peer"
	"github.com/rollcall-registry/rollcall/internal/naming/catalog"
	"github.com/rollcall-registry/rollcall/internal/naming/distro"
	"github.com/rollcall-registry/rollcall/internal/naming/ephemeral"
	"github.com/rollcall-registry/rollcall/internal/naming/eviction"
	"github.com/rollcall-registry/rollcall/internal/push"
	"github.com/rollcall-registry/rollcall/internal/timeline"
)

// journalEvery keeps the journal under a second behind, its write included.
const journalEvery = 500 * time.Millisecond

// ErrWarmingUp means that this node cannot yet tell which instances exist.
var ErrWarmingUp = fault.Sentinel(fault.Unavailable, "warming-up", "the node does not have the registry's data yet")

// Journal keeps the ephemeral state across a restart.
type Journal interface {
	// Load returns what was last saved, and whether anything ever was.
	Load() (saved ephemeral.News, found bool, err error)
	// Cursors says how far each table has been saved.
	Cursors() []distro.Cursor
	// Save stores the answer to Cursors.
	Save(ephemeral.News) error
}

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
}

// Service is the registry of one node.
type Service struct {
	opts      Options
	stored    commands
	calls     calls
	metrics   metrics
	journaled bool // The node started with a journal of its own.
	// lostInstances says that clients may have instances which the node did not start with.
	lostInstances bool
	ready         atomic.Bool
	refill        refill
	switches      atomic.Pointer[Switches]
	senders       push.Senders
	resolved      sync.Map // When each service was last looked up in DNS.

	// merging keeps the walks that change copies of tables apart. It is taken before mu.
	merging sync.Mutex
	// mu guards the rest. Take it with lock and release it with unlock.
	mu           sync.Mutex
	now          clock.Instant
	pacer        *timeslice.Pacer // Set while a walk has the lock.
	catalog      *catalog.Catalog
	roll         *ephemeral.Roll
	drains       map[Pair]catalog.Drain // With the deferred changes; the roll knows which are in force.
	storedDrains map[Pair]catalog.Drain
	edits        editTable
	deferred     deferrals
	decisions    decisions

	topics    map[catalog.ServiceKey]*topic
	pushedTo  int // The subscriptions of all topics, without the pollers.
	pollers   map[uint64]*subscription
	seed      maphash.Seed
	denied    map[*subscription]struct{}
	departed  departures
	withdrawn map[catalog.ServiceKey]map[catalog.Addr]*withdrawal
	watchers  map[*func(catalog.ServiceKey)]struct{}
	// emptySince is when a service was first seen unchanged and without instances.
	emptySince map[catalog.ServiceKey]time.Duration

	// changed is closed when any table changes; written is our own at that time.
	changed   chan struct{}
	written   uint64
	transfers map[peer.ID]*transfer
}

// Pair is one address of one service.
type Pair struct {
	Service catalog.ServiceKey `json:"service"`
	Addr    catalog.Addr       `json:"addr"`
}

// New builds the service from its journal, and registers its commands and peer
// methods. boot tells this run of the node from all others.
func New(boot uint64, opts Options) (*Service, error) {
	s := &Service{
		opts:         opts,
		catalog:      catalog.NewCatalog(),
		drains:       map[Pair]catalog.Drain{},
		storedDrains: map[Pair]catalog.Drain{},
		deferred:     deferrals{stored: map[peer.ID]clock.Stamp{}},
		decisions:    newDecisions(),
		topics:       map[catalog.ServiceKey]*topic{},
		pollers:      map[uint64]*subscription{},
		seed:         maphash.MakeSeed(),
		denied:       map[*subscription]struct{}{},
		departed:     departures{byService: map[catalog.ServiceKey][]*departure{}},
		withdrawn:    map[catalog.ServiceKey]map[catalog.Addr]*withdrawal{},
		watchers:     map[*func(catalog.ServiceKey)]struct{}{},
		emptySince:   map[catalog.ServiceKey]time.Duration{},
		transfers:    map[peer.ID]*transfer{},
	}
	s.roll = ephemeral.New(distro.Origin{Node: opts.Net.Self().ID, Boot: boot}, s.catalog, opts.Events)
	s.roll.Spend = s.spend
	s.setSwitches(defaultSwitches())
	if opts.Journal != nil {
		saved, found, err := opts.Journal.Load()
		if err != nil {
			return nil, fmt.Errorf("load the journal of instances: %w", err)
		}
		s.journaled = found
		s.step(func() {
			outdated := s.roll.Restore(saved)
			s.lostInstances = outdated || opts.Resumed && !found
			for _, d := range saved.Decisions {
				s.decisions.add(d)
			}
			s.adoptDeferred(saved.Deferred)
		})
	}
	s.stored = s.registerCommands(opts.Log)
	s.calls = s.registerCalls(opts.Net)
	s.metrics = s.registerMetrics(opts.Metrics)
	return s, nil
}

// Run replicates, judges and tidies until ctx ends, and then saves the journal.
func (s *Service) Run(ctx context.Context) {
	var wg sync.WaitGroup
	wg.Go(func() { s.followPeers(ctx) })
	wg.Go(func() { s.tidy(ctx) })
	wg.Go(func() { s.keepJournal(ctx) })
	wg.Go(func() { clock.Every(ctx, tidyEvery, s.expireHolders) })
	clock.Every(ctx, ephemeral.TickEvery, func() {
		due, took := s.tick()
		for _, addr := range due {
			wg.Go(func() {
				answer := s.Probe(ctx, addr)
				s.step(func() { s.roll.Probed(addr, answer) })
			})
		}
		// After a mass loss a tick is long, and the clients that return need the cores.
		clock.Sleep(ctx, min(2*took, time.Second))
	})
	wg.Wait()
}

// tick returns the addresses to probe, and how long it took.
func (s *Service) tick() (due []catalog.Addr, took time.Duration) {
	s.merging.Lock()
	defer s.merging.Unlock()
	s.walk(func() {
		began := s.now.Ran
		s.advanceRefill(false)
		due = s.roll.Tick()
		took = s.opts.Clock.Now().Ran - began
	})
	return due, took
}

// Ready reports whether the node has the data: it has heard from every peer,
// or has data of its own and has waited for those that are down.
func (s *Service) Ready() bool { return s.ready.Load() }

// Probe asks a port whether it is open, as the guard does.
func (s *Service) Probe(ctx context.Context, addr catalog.Addr) eviction.Answer {
	answer := s.opts.Probe(ctx, addr)
	if answer != eviction.Unknown {
		s.metrics.probes.WithLabelValues(string(answer)).Inc()
	}
	return answer
}

// Watch calls changed for each service that may have changed, appeared or gone,
// until stop is called. changed runs under the service's lock: it must only
// take note, and not call the service.
func (s *Service) Watch(changed func(catalog.ServiceKey)) (stop func()) {
	s.step(func() { s.watchers[&changed] = struct{}{} })
	return func() { s.step(func() { delete(s.watchers, &changed) }) }
}

func (s *Service) keepJournal(ctx context.Context) {
	if s.opts.Journal == nil {
		return
	}
	failing := false
	save := func() {
		// A journal says that its node once had the data.
		if !s.journaled && !s.Ready() {
			return
		}
		var news ephemeral.News
		var noted int
		s.walk(func() {
			cursors := s.opts.Journal.Cursors()
			news = s.news(cursors)
			news.Decisions, noted = s.decisions.forJournal(cursors == nil), s.decisions.noted
		})
		err := s.opts.Journal.Save(news)
		if err != nil && !failing {
			s.opts.Logger.Error("cannot save the journal of instances; a restart now would show short lists", "error", err)
		}
		failing = err != nil
		if !failing && len(news.Deferred)+len(news.Decisions) > 0 {
			s.step(func() {
				s.deferred.journaled, s.decisions.journaled = news.Stamp, noted
				s.announce()
			})
		}
	}
	clock.Every(ctx, journalEvery, save)
	save()
}

// step runs f as one change: whoever must hear of it is told before step returns.
func (s *Service) step(f func()) {
	s.lock()
	defer s.unlock()
	f()
}

func (s *Service) lock() {
	s.mu.Lock()
	s.now = s.opts.Clock.Now()
	s.roll.Advance(s.now)
}

func (s *Service) unlock() {
	defer s.mu.Unlock()
	s.pacer = nil
	for _, key := range s.catalog.TakeChanged() {
		delete(s.emptySince, key)
		s.forgetRelisted(key)
		s.markStale(key)
		for changed := range s.watchers {
			(*changed)(key)
		}
	}
	if seq := s.roll.Position().Seq; seq != s.written {
		s.written = seq
		s.announce()
	}
}

func (s *Service) announce() {
	if s.changed != nil {
		close(s.changed)
		s.changed = nil
	}
}

// await waits until done, which runs under the lock, says so about the tables,
// or for patience at most.
func (s *Service) await(ctx context.Context, patience time.Duration, done func() bool) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for ctx.Err() == nil {
		var changed chan struct{}
		s.step(func() {
			if !done() {
				if s.changed == nil {
					s.changed = make(chan struct{})
				}
				changed = s.changed
			}
		})
		if changed == nil {
			return
		}
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
}
