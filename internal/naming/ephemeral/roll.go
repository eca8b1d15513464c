// Package ephemeral is the state machine of ephemeral instances: this node's
// sessions, every node's claims, and the holds and tombstones between them. It
// takes time, messages and probe results as arguments and does no I/O, so a
// whole cluster can be simulated from one seed.
package ephemeral

import (
	"container/list"
	"fmt"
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

// Roll is one node's state. It is not safe for concurrent use.
type Roll struct {
	// Spend is told of the work done in a loop over much of the state. It is called
	// only where other methods may run before the loop goes on, and may let them.
	Spend func(items int)

	self    distro.Origin
	replica *distro.Replica[Record]
	catalog *catalog.Catalog
	events  timeline.Recorder
	stamper clock.Stamper
	lastKey uint64

	now clock.Instant
	// thawed is the Ran time at which the node's last pause ended, if it had one.
	thawed    time.Duration
	longPause longPause
	warm      bool
	freeze    Freeze
	// freezeEnds is on the Elapsed clock.
	freezeEnds time.Duration
	// beatInterval and unchecked are what SetBeats was told.
	beatInterval time.Duration
	unchecked    bool

	services  map[catalog.ServiceKey]*service
	addresses map[catalog.Addr]*address
	// cluster counts addresses, where a service's tally counts its sites.
	cluster tally
	// owned counts the claims in our own table.
	owned int
	// troubled holds the entries that a judge must look at, on whichever node.
	troubled map[*entry]struct{}

	sessions map[*Session]struct{}
	// Before nextCheck, on the Ran clock, no session can be in need of a look.
	nextCheck time.Duration
	// graves holds the sites with a tombstone of ours, oldest first.
	graves   list.List
	drains   map[*site]struct{}
	probes   map[catalog.Addr]*probe
	controls controls
	// judges are the nodes among which lost claims are shared out, and epoch
	// counts the changes to that list.
	judges []peer.ID
	epoch  int
}

// New returns an empty roll that keeps the ephemeral part of services.
func New(self distro.Origin, services *catalog.Catalog, events timeline.Recorder) *Roll {
	r := &Roll{
		Spend: func(int) {},
		self:  self, catalog: services, events: events,
		services:  map[catalog.ServiceKey]*service{},
		addresses: map[catalog.Addr]*address{},
		troubled:  map[*entry]struct{}{},
		sessions:  map[*Session]struct{}{},
		drains:    map[*site]struct{}{},
		probes:    map[catalog.Addr]*probe{},
	}
	r.replica = distro.NewReplica[Record](self, eviction.HoldLimit, observer{r})
	return r
}

// Advance tells the roll what time it is. Every other method acts at the time
// of the last call.
func (r *Roll) Advance(now clock.Instant) {
	if pause := now.Paused() - r.now.Paused(); pause > 0 {
		r.thawed, r.nextCheck = max(now.Ran, 1), 0
		if pause > eviction.HoldLimit {
			r.longPause = longPause{began: r.Stamp()}
		}
		r.events.Record(timeline.Event{
			Kind:   timeline.NodePaused,
			Detail: message.Detail{Text: fmt.Sprintf("the node did not run for %v; that time counts against no client", pause.Round(time.Millisecond))},
		})
	}
	r.now = now
}

// Warm says that the node has heard from the peers that are up. Until then it
// judges no other node's claims.
func (r *Roll) Warm() {
	r.warm = true
	r.replica.Begin()
}

// Stamp returns a new stamp of the cluster's clock.
func (r *Roll) Stamp() clock.Stamp { return r.stamper.Next(r.now) }

// Observe keeps later stamps, on every node, above stamp.
func (r *Roll) Observe(stamp clock.Stamp) { r.stamper.Observe(stamp) }

// Tick does what time has made due, and returns the addresses to probe. Each
// must be answered with Probed. It spends, but neither Tick nor Absorb may run meanwhile.
func (r *Roll) Tick() []catalog.Addr {
	r.checkSessions()
	r.judge()
	r.watchDrains()
	r.takeControls()
	r.setRetention()
	r.replica.Tick(r.now)
	r.expireTombstones()
	return r.dueProbes()
}

func (r *Roll) newKey() string {
	r.lastKey++
	return strconv.FormatUint(r.lastKey, 36)
}

// Event starts a timeline event about one address of a service.
func Event(kind timeline.Kind, key catalog.ServiceKey, addr catalog.Addr, by Publisher) timeline.Event {
	return timeline.Event{
		Kind: kind, Actor: by.User, Client: by.Session,
		Namespace: key.Namespace, Group: key.Group, Service: key.Name, Instance: addr.String(),
	}
}

func (r *Roll) record(kind timeline.Kind, key catalog.ServiceKey, addr catalog.Addr, by Publisher, cause, detail string) {
	event := Event(kind, key, addr, by)
	event.Cause, event.Detail.Text = cause, detail
	r.events.Record(event)
}

// report records what became of a claim through nobody's request.
func (r *Roll) report(kind timeline.Kind, e *entry, cause eviction.Cause, detail string) {
	event := Event(kind, e.site.key, e.site.addr, Publisher{Session: e.Publisher.Session})
	event.Cause, event.Detail.Text = string(cause), detail
	if e.loss != nil {
		event.Probe = string(e.loss.probe)
	}
	r.events.Record(event)
}
