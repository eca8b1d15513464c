// Package ephemeral is the state machine of ephemeral instances: this node's
// sessions, every node's claims, and the holds and tombstones between them. It
// takes time, messages and probe results as arguments and does no I/O, so a
// whole cluster can be simulated from one seed.
package ephemeral

import (
	"container/list"
	"strconv"
	"time"

	"github.com/rollcall-registry/rollcall/internal/base/clock"
	"github.com/rollcall-registry/rollcall/internal/base/message"
	"github.com/rollcall-registry/rollcall/internal/cluster/peer"
	"github.com/rollcall-registry/rollcall/internal/naming/catalog"
	"github.com/rollcall-registry/rollcall/internal/naming/distro"
	"github.com/rollcall-registry/rollcall/internal/naming/eviction"
	"github.com/rollcall-registry/rollcall/internal/timeline"
)

// TickEvery is how often Tick should be called.
const TickEvery = 100 * time.Millisecond

// Registry is the ephemeral instances as one node knows them. Only its Stamper
// is safe for concurrent use.
type Registry struct {
	// Spend is told of the work done in a loop over much of the state. It is called
	// only where other methods may run before the loop goes on, and may let them.
	Spend func(items int)
	// Stamper is the cluster's clock. What it observes keeps later stamps higher on every node.
	Stamper clock.Stamper

	self    distro.Origin
	replica *distro.Replica[Record]
	catalog *catalog.Catalog
	events  timeline.Recorder
	lastKey uint64

	now clock.Instant
	// pauseEnded is the Ran time at which the node's last pause ended, if it had one.
	pauseEnded time.Duration
	longPause  longPause
	warm       bool
	freeze     Freeze
	// freezeEnds is on the Elapsed clock.
	freezeEnds time.Duration
	// beatInterval and unchecked are what SetBeats was told.
	beatInterval time.Duration
	unchecked    bool

	services  map[catalog.ServiceKey]*service
	addresses map[catalog.Addr]*address
	// cluster counts addresses, where a service's tally counts its endpoints.
	cluster tally
	// owned counts the claims in our own table.
	owned int
	// suspects holds the entries that a judge must look at, on whichever node.
	suspects map[*entry]struct{}

	sessions map[*Session]struct{}
	// Before nextCheck, on the Ran clock, no session can be in need of a look.
	nextCheck time.Duration
	// ownTombstones holds the endpoints with a tombstone of ours, oldest first.
	ownTombstones list.List
	drains        map[*endpoint]struct{}
	probes        map[catalog.Addr]*probe
	controls      controls
	// judges are the nodes among which lost claims are shared out, and epoch
	// counts the changes to that list.
	judges []peer.ID
	epoch  int
}

// New returns an empty registry that keeps the ephemeral part of services.
func New(self distro.Origin, services *catalog.Catalog, events timeline.Recorder) *Registry {
	r := &Registry{
		Spend: func(int) {},
		self:  self, catalog: services, events: events,
		services:  map[catalog.ServiceKey]*service{},
		addresses: map[catalog.Addr]*address{},
		suspects:  map[*entry]struct{}{},
		sessions:  map[*Session]struct{}{},
		drains:    map[*endpoint]struct{}{},
		probes:    map[catalog.Addr]*probe{},
	}
	r.replica = distro.NewReplica[Record](self, eviction.HoldLimit, observer{r})
	return r
}

// Advance tells the registry what time it is. Every other method acts at the time
// of the last call.
func (r *Registry) Advance(now clock.Instant) {
	if pause := now.Paused() - r.now.Paused(); pause > 0 {
		r.pauseEnded, r.nextCheck = max(now.Ran, 1), 0
		if pause > eviction.HoldLimit {
			r.longPause = longPause{began: r.Stamp()}
		}
		r.events.Record(timeline.Event{Kind: timeline.NodePaused, Detail: message.NewDetail("naming.node-paused", pause.Round(time.Millisecond))})
	}
	r.now = now
}

// Warm says that the node has heard from the peers that are up. Until then it
// judges no other node's claims.
func (r *Registry) Warm() {
	r.warm = true
	r.replica.Begin()
}

// Stamp returns a new stamp of the cluster's clock.
func (r *Registry) Stamp() clock.Stamp { return r.Stamper.Next(r.now) }

// Tick does what time has made due, and returns the addresses to probe. Each
// must be answered with Probed. It spends, but neither Tick nor Absorb may run meanwhile.
func (r *Registry) Tick() []catalog.Addr {
	r.checkSessions()
	r.judge()
	r.watchDrains()
	r.takeControls()
	r.setRetention()
	r.replica.Tick(r.now)
	r.expireTombstones()
	return r.dueProbes()
}

func (r *Registry) newKey() string {
	r.lastKey++
	return strconv.FormatUint(r.lastKey, 36)
}

// Event starts a timeline event about one address of a service.
func Event(kind timeline.Kind, key catalog.ServiceKey, addr catalog.Addr, by Publisher, cause string, detail message.Detail) timeline.Event {
	return timeline.Event{
		Kind: kind, Cause: cause, Detail: detail, Actor: by.User, Client: by.Session,
		Namespace: key.Namespace, Group: key.Group, Service: key.Name, Instance: addr.String(),
	}
}

func (r *Registry) record(kind timeline.Kind, key catalog.ServiceKey, addr catalog.Addr, by Publisher, cause string, detail message.Detail) {
	r.events.Record(Event(kind, key, addr, by, cause, detail))
}

// report records what became of a claim through nobody's request.
func (r *Registry) report(kind timeline.Kind, e *entry, cause eviction.Cause, detail message.Detail) {
	event := Event(kind, e.endpoint.key, e.endpoint.addr, Publisher{Session: e.Publisher.Session}, string(cause), detail)
	if e.loss != nil {
		event.Probe = string(e.loss.probe)
	}
	r.events.Record(event)
}
