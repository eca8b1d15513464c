package naming

import (
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rollcall-registry/rollcall/internal/base/clock"
	"github.com/rollcall-registry/rollcall/internal/base/fault"
	"github.com/rollcall-registry/rollcall/internal/cluster/peer"
	"github.com/rollcall-registry/rollcall/internal/naming/distro"
	"github.com/rollcall-registry/rollcall/internal/naming/ephemeral"
	"github.com/rollcall-registry/rollcall/internal/naming/eviction"
)

const (
	// waitForPeers is how long a starting node with data waits for the others.
	waitForPeers = 5 * time.Second
	// pullTimeout and pageTimeout bound one call; a transfer has many.
	pullTimeout = distro.Heartbeat + 3*time.Second
	pageTimeout = 20 * time.Second
	retryPull   = 200 * time.Millisecond
	// pageBytes is about the most that one answer carries.
	pageBytes = 256 << 10
)

// A replicator exchanges the tables of ephemeral instances, and the deferred changes, with the peers and the journal.
type replicator struct {
	*registry
	overrides *Overrides
	pullNews  peer.Method[[]distro.Cursor, page]
	nextPage  peer.Method[clock.Stamp, page]
	transfers map[peer.ID]*transfer // The registry's lock guards it.
}

func newReplicator(shared *registry, overrides *Overrides) *replicator {
	r := &replicator{registry: shared, overrides: overrides, transfers: map[peer.ID]*transfer{}}
	r.pullNews, r.nextPage = peer.NewMethod(r.opts.Net, "naming.pull", r.answerPull), peer.NewMethod(r.opts.Net, "naming.page", r.answerPage)
	return r
}

// news answers a peer or the journal.
func (r *replicator) news(cursors []distro.Cursor) ephemeral.News {
	news := r.ephemeral.News(cursors)
	news.Deferred = r.overrides.deferred.all
	return news
}

// A page is one answer of a peer. News that is too large for one has its
// records follow in further pages, and is absorbed once it is whole.
type page struct {
	// News is in later pages a heartbeat, so that the peer is not lost meanwhile.
	News ephemeral.News `json:"news"`
	More bool           `json:"more,omitempty"`
	// Refilling says that the sender's lists may be short.
	Refilling bool `json:"refilling,omitempty"`
	// Records belong to the update of the first page with that index.
	Update  int                               `json:"update,omitempty"`
	Records []distro.Record[ephemeral.Record] `json:"records,omitempty"`
}

// A transfer is what is left to send of the news with a stamp.
type transfer struct {
	stamp clock.Stamp
	pages []page
}

func (r *replicator) answerPull(ctx context.Context, from peer.ID, cursors []distro.Cursor) (page, error) {
	r.await(ctx, distro.Heartbeat, func() bool { return r.ephemeral.HasNews(cursors) })
	var news ephemeral.News
	r.walk(func() {
		news = r.news(cursors)
		delete(r.transfers, from)
	})
	pages, size := paginate(news)
	if size <= pageBytes {
		return page{News: news, Refilling: r.refill.active.Load()}, nil
	}
	for i := range news.Updates {
		news.Updates[i].Records = nil
	}
	r.update(func() { r.transfers[from] = &transfer{stamp: news.Stamp, pages: pages} })
	return page{News: news, More: true, Refilling: r.refill.active.Load()}, nil
}

func paginate(news ephemeral.News) (pages []page, total int) {
	for i, update := range news.Updates {
		first, size := 0, 0
		for n, record := range update.Records {
			size += record.Value.Size()
			if size >= pageBytes || n == len(update.Records)-1 {
				pages = append(pages, page{Update: i, Records: update.Records[first : n+1]})
				first, size, total = n+1, 0, total+size
			}
		}
	}
	return pages, total
}

func (r *replicator) answerPage(_ context.Context, from peer.ID, stamp clock.Stamp) (next page, err error) {
	r.update(func() {
		t := r.transfers[from]
		if t == nil || t.stamp != stamp {
			err = fault.New(fault.Conflict, "naming.transfer-replaced")
			return
		}
		next, t.pages = t.pages[0], t.pages[1:]
		next.News, next.More = r.ephemeral.News(r.ephemeral.Cursors()), len(t.pages) > 0
		if !next.More {
			delete(r.transfers, from)
		}
	})
	return next, err
}

// A follower pulls one peer's news.
type follower struct {
	stop context.CancelFunc
	// receiving is set during a transfer, and synced after the first is whole.
	receiving, synced atomic.Bool
	// refilling is as the peer last said.
	refilling atomic.Bool
}

// followPeers keeps one follower per member, and declares the node ready.
func (r *replicator) followPeers(ctx context.Context) {
	var wg sync.WaitGroup
	defer wg.Wait()
	followers := map[peer.ID]*follower{}
	started := time.Now()
	for {
		loaded := r.opts.Loaded() // Before Members, which it vouches for.
		current := map[peer.ID]*follower{}
		for _, member := range r.opts.Net.Members() {
			if member.ID == r.opts.Net.Self().ID {
				continue
			}
			f := followers[member.ID]
			if f == nil {
				f = &follower{}
				var own context.Context
				own, f.stop = context.WithCancel(ctx)
				wg.Go(func() { r.follow(own, member.ID, f) })
			}
			current[member.ID] = f
			delete(followers, member.ID)
		}
		for id, f := range followers {
			f.stop()
			r.update(func() { delete(r.transfers, id) })
		}
		followers = current
		if !r.ready.Load() && loaded && r.hasData(followers, time.Since(started)) {
			peerRefills := slices.ContainsFunc(slices.Collect(maps.Values(followers)), func(f *follower) bool { return f.refilling.Load() })
			r.update(func() {
				r.ephemeral.Warm()
				r.beginRefill(peerRefills)
			})
			if r.ranBefore() { // Then it does not know which subscribers it had.
				r.subscribers.noteGap()
			}
			r.ready.Store(true)
		}
		if !clock.Sleep(ctx, ephemeral.TickEvery) {
			return
		}
	}
}

func (r *replicator) hasData(followers map[peer.ID]*follower, waited time.Duration) bool {
	synced := 0
	for _, f := range followers {
		if f.synced.Load() {
			synced++
		} else if f.receiving.Load() {
			return false
		}
	}
	return synced == len(followers) || waited >= waitForPeers && (r.hadJournal || synced > 0)
}

func (r *replicator) follow(ctx context.Context, id peer.ID, f *follower) {
	for ctx.Err() == nil {
		news, err := r.pull(ctx, id, f)
		if err == nil {
			r.absorb(news)
			f.synced.Store(true)
		}
		f.receiving.Store(false)
		if err != nil {
			r.opts.Logger.Debug("no news from a peer", "peer", id, "error", err)
			clock.Sleep(ctx, retryPull)
		}
	}
}

func (r *replicator) pull(ctx context.Context, id peer.ID, f *follower) (ephemeral.News, error) {
	first, err := callWithin(ctx, pullTimeout, r.pullNews, id, read(r.registry, r.ephemeral.Cursors))
	f.refilling.Store(first.Refilling)
	for next := first; err == nil && next.More; {
		f.receiving.Store(true)
		next, err = callWithin(ctx, pageTimeout, r.nextPage, id, first.News.Stamp)
		if err == nil {
			update := &first.News.Updates[next.Update]
			update.Records = append(update.Records, next.Records...)
			r.absorb(next.News)
		}
	}
	return first.News, err
}

func (r *replicator) absorb(news ephemeral.News) {
	r.merging.Lock()
	defer r.merging.Unlock()
	r.walk(func() {
		r.ephemeral.Absorb(news)
		r.overrides.adoptDeferred(news.Deferred)
		r.changed.Send()
	})
}

func callWithin[Q, A any](ctx context.Context, timeout time.Duration, m peer.Method[Q, A], to peer.ID, question Q) (A, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	return m.Call(ctx, to, question)
}

// ErrRefilling means that a list may still lack instances that are about to register again.
var ErrRefilling = fault.Define(fault.Unavailable, "refilling")

// A refill is the time after a restore, or after a stop too long for the journal,
// in which clients bring their instances back. Registrations are taken and lists
// refused, so that a subscriber who is back first keeps the whole list that it has.
type refill struct {
	// active is read without the registry's lock.
	active atomic.Bool
	// ends is on the Ran clock. The first client brings it forward, since those
	// who can reach the node come back together.
	ends time.Duration
	// admitsUntil is when quotas begin to refuse: a client may be back long after the first.
	admitsUntil time.Duration
}

// beginRefill is called as the node becomes ready.
func (r *registry) beginRefill(peerRefills bool) {
	if peerRefills || r.lostInstances && r.ephemeral.Addresses() == 0 {
		r.refill.ends = r.now.Ran + eviction.HoldLimit
		r.refill.admitsUntil = r.refill.ends
		r.refill.active.Store(true)
	}
}

// advanceRefill moves a refill on, and reports whether it refuses the caller. asks runs
// under the lock, and says whether the caller wants a list that may be short.
func (r *registry) advanceRefill(asks func() bool) (refused bool) {
	if !r.refill.active.Load() {
		return false
	}
	r.update(func() {
		r.subscribers.noteGap() // A drain cannot see the subscribers that are refused.
		asked := asks()
		if asked || r.ephemeral.Addresses() > 0 {
			r.refill.ends = min(r.refill.ends, r.now.Ran+eviction.ReplayTime(""))
		}
		goesOn := r.now.Ran < r.refill.ends
		r.refill.active.Store(goesOn)
		refused = asked && goesOn
	})
	return refused
}

// Listable is for those who read the lists of all services. It reports whether none may be short.
func (r *Instances) Listable() bool { return !r.advanceRefill(func() bool { return true }) }
