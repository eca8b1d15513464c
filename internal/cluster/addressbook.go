package cluster

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/rollcall-registry/rollcall/internal/base/message"
	"github.com/rollcall-registry/rollcall/internal/base/wake"
	"github.com/rollcall-registry/rollcall/internal/cluster/durable"
	"github.com/rollcall-registry/rollcall/internal/cluster/peer"
	"github.com/rollcall-registry/rollcall/internal/timeline"
)

// refreshPeriod is how often the list of members is rebuilt when no command
// announces a change, as when Raft has one that is not committed yet.
const refreshPeriod = 250 * time.Millisecond

const entries durable.Bucket[entry] = "cluster.members"

// entry is a member's last known location. Raft alone says who is a member.
type entry struct {
	ID peer.ID `json:"id"`
	Location
}

// addressChange stores Put, if set, and drops the entries of all but Members.
type addressChange struct {
	Put     *entry    `json:"put,omitempty"`
	Members []peer.ID `json:"members"`
}

// addressBook stores where the members are, and keeps the network's list of members in step with the log.
type addressBook struct {
	*Cluster
	change func(context.Context, addressChange) (struct{}, error)
	stale  wake.Signal
	mu     sync.Mutex // Keeps an older list from overwriting a newer one.
}

func newAddressBook(c *Cluster) *addressBook {
	r := &addressBook{Cluster: c, stale: wake.NewSignal()}
	r.change = durable.Command(c.store, "cluster.roster", r.apply)
	c.store.OnLoad(func(state durable.Reader) error {
		all, err := entries.List(state, "")
		for _, e := range all {
			c.net.learn(e.ID, fromLog, e.Location)
		}
		return err
	})
	return r
}

func (r *addressBook) apply(tx durable.Tx, change addressChange) (struct{}, error) {
	all, err := entries.List(tx, "")
	if err != nil {
		return struct{}{}, err
	}
	for _, e := range all {
		if !slices.Contains(change.Members, e.ID) {
			entries.Delete(tx, string(e.ID))
		}
		if put := change.Put; put != nil && put.ID == e.ID && put.Address != e.Address {
			tx.Record(timeline.Event{Kind: timeline.Membership, Cause: "moved", Detail: message.NewDetail("cluster.moved", e.ID, e.Address, put.Address)})
		}
	}
	if put := change.Put; put != nil {
		err = entries.Put(tx, string(put.ID), *put)
		tx.AfterCommit(func() { r.net.learn(put.ID, fromLog, put.Location) })
	}
	tx.AfterCommit(r.stale.Send)
	return struct{}{}, err
}

// save replicates put, which may be nil. Only the leader calls it.
func (r *addressBook) save(ctx context.Context, put *entry) error {
	_, err := r.change(ctx, addressChange{Put: put, Members: slices.Sorted(maps.Keys(r.store.Nodes()))})
	r.refresh()
	return err
}

func (r *addressBook) run() {
	for r.ctx.Err() == nil {
		select {
		case <-r.stale:
		case <-time.After(refreshPeriod):
		case <-r.ctx.Done():
		}
		r.refresh()
	}
}

func (r *addressBook) refresh() {
	r.mu.Lock()
	defer r.mu.Unlock()
	nodes := r.store.Nodes()
	delete(nodes, r.net.id)
	if isClosed(r.Removed()) {
		clear(nodes)
	}
	others := slices.Sorted(maps.Keys(nodes))
	r.net.setMembers(others)
	r.links.watch(others)
}
