package naming

import (
	"context"
	"iter"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rollcall-registry/rollcall/internal/base/clock"
	"github.com/rollcall-registry/rollcall/internal/base/timeslice"
	"github.com/rollcall-registry/rollcall/internal/base/wake"
	"github.com/rollcall-registry/rollcall/internal/cluster/durable"
	"github.com/rollcall-registry/rollcall/internal/naming/catalog"
	"github.com/rollcall-registry/rollcall/internal/naming/distro"
	"github.com/rollcall-registry/rollcall/internal/naming/ephemeral"
)

// A registry is the state that has to move together: the claims of all nodes, and the
// catalog that is made of them and of what is stored. The parts of a Service share it.
type registry struct {
	opts        Options
	stored      commands
	subscribers *Subscribers
	// hadJournal says that the node started with a journal of its own, and
	// lostInstances that clients may have instances which it did not start with.
	hadJournal, lostInstances bool
	ready                     atomic.Bool
	switches                  atomic.Pointer[Switches]
	refill                    refill

	// merging keeps the walks that change copies of tables apart. It is taken before mu.
	merging sync.Mutex
	// mu guards the rest, and the state of Overrides. Only update takes it. The lock of
	// the subscribers may be taken under it, but not between a change and publish.
	mu sync.Mutex
	walker
	now        clock.Instant
	catalog    *catalog.Catalog
	ephemeral  *ephemeral.Registry
	departures departures
	watchers   []*func(catalog.ServiceKey)
	// changed is sent when any table changes; written is our own at that time.
	changed wake.Broadcast
	written uint64
}

func newRegistry(boot uint64, opts Options) *registry {
	r := &registry{opts: opts, catalog: catalog.NewCatalog(), departures: newDepartures()}
	r.catalog.Left = r.noteDeparture
	r.subscribers = newSubscribers(r)
	r.ephemeral = ephemeral.New(distro.Origin{Node: opts.Net.Self().ID, Boot: boot}, r.catalog, opts.Events)
	r.ephemeral.Spend = r.spend
	return r
}

// update is the one way to the state, so no change can go unpublished.
func (r *registry) update(change func()) {
	r.lock()
	defer r.unlock()
	defer r.publish() // Also after a panic, or readers would wait for the services that were touched.
	change()
}

// publish lets readers see the new lists, and tells all who must hear of them.
func (r *registry) publish() {
	r.catalog.Publish(func(key catalog.ServiceKey) {
		r.subscribers.markStale(key)
		for _, changed := range r.watchers {
			(*changed)(key)
		}
	})
	if seq := r.ephemeral.Position().Seq; seq != r.written {
		r.written = seq
		r.changed.Send() // That wakes the peers that pull our table.
	}
}

// walk is update for work that grows with the registry. It publishes after each slice.
func (r *registry) walk(work func()) {
	r.update(func() {
		r.pacer = timeslice.Under(locker{r.lock, func() {
			r.publish()
			r.unlock()
		}})
		work()
	})
}

// read is update for a look at the state.
func read[T any](r *registry, look func() T) (found T) {
	r.update(func() { found = look() })
	return found
}

// onCommit mirrors a stored change in memory.
func (r *registry) onCommit(tx durable.Tx, change func()) {
	tx.AfterCommit(func() { r.update(change) })
}

func (r *registry) lock() {
	r.mu.Lock()
	r.now = r.opts.Clock.Now()
	r.ephemeral.Advance(r.now)
}

func (r *registry) unlock() {
	r.pacer = nil
	r.mu.Unlock()
}

// await waits until done, which runs under the lock, says so about the tables,
// or for timeout at most.
func (r *registry) await(ctx context.Context, timeout time.Duration, done func() bool) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	for ctx.Err() == nil {
		changed := r.changed.Next()
		if read(r, done) {
			return
		}
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
}

func (r *registry) stamp() clock.Stamp { return r.ephemeral.Stamper.Next(r.opts.Clock.Now()) }

func (r *registry) summary(key catalog.ServiceKey) (summary catalog.Summary, exists bool) {
	r.update(func() { summary, exists = r.catalog.Summary(key) })
	return summary, exists
}

func (r *registry) isPersistent(key catalog.ServiceKey) bool {
	summary, _ := r.catalog.Summary(key)
	return !summary.Settings.Ephemeral
}

// instanceAt returns the first instance at an address that matches.
func (r *registry) instanceAt(at Pair, matches func(catalog.Listing) bool) (catalog.Listing, bool) {
	for _, l := range r.catalog.At(at.Service, at.Addr) {
		if matches(l) {
			return l, true
		}
	}
	return catalog.Listing{}, false
}

func (r *registry) ranBefore() bool { return r.hadJournal || r.lostInstances }

// A walker paces the walks under one lock. A walk is work that grows with the data.
// Wherever it calls spend the lock may be released, and others change the state.
type walker struct {
	pacer *timeslice.Pacer // Set while a walk has the lock.
}

// spend counts the items that were looked at. Outside a walk it does nothing.
func (w *walker) spend(items int) {
	p := w.pacer
	p.Spend(items)
	w.pacer = p
}

type walkable interface {
	walk(func())
	spend(items int)
}

type locker struct{ lock, unlock func() }

func (l locker) Lock()   { l.lock() }
func (l locker) Unlock() { l.unlock() }

// collect walks over items, and gathers what pick makes of those that it keeps.
func collect[T, R any](w walkable, items iter.Seq[T], pick func(T) (picked R, keep bool)) []R {
	var list timeslice.List[R]
	w.walk(func() {
		for item := range spending(w, items) {
			if picked, keep := pick(item); keep {
				list.Add(picked)
			}
		}
	})
	return list.Slice()
}

// spending spends one item on each that items yields.
func spending[T any](w walkable, items iter.Seq[T]) iter.Seq[T] {
	return func(yield func(T) bool) {
		for item := range items {
			if !yield(item) {
				return
			}
			w.spend(1)
		}
	}
}
