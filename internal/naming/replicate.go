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

type calls struct {
	pull    peer.Method[[]distro.Cursor, page]
	page    peer.Method[clock.Stamp, page]
	beat    peer.Method[beatRequest, beatReply]
	inspect peer.Method[Question, Report]
}

func (s *Service) registerCalls(net peer.Net) calls {
	return calls{
		pull:    peer.NewMethod(net, "naming.pull", s.answerPull),
		page:    peer.NewMethod(net, "naming.page", s.answerPage),
		beat:    peer.NewMethod(net, "naming.beat", s.answerBeat),
		inspect: peer.NewMethod(net, "naming.inspect", s.answerInspect),
	}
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

func (s *Service) answerPull(ctx context.Context, from peer.ID, cursors []distro.Cursor) (page, error) {
	s.await(ctx, distro.Heartbeat, func() bool { return s.roll.HasNews(cursors) })
	var news ephemeral.News
	s.walk(func() {
		news = s.news(cursors)
		delete(s.transfers, from)
	})
	pages, size := paginate(news)
	if size <= pageBytes {
		return page{News: news, Refilling: s.refill.active.Load()}, nil
	}
	for i := range news.Updates {
		news.Updates[i].Records = nil
	}
	s.step(func() { s.transfers[from] = &transfer{stamp: news.Stamp, pages: pages} })
	return page{News: news, More: true, Refilling: s.refill.active.Load()}, nil
}

func paginate(news ephemeral.News) (pages []page, total int) {
	for i, update := range news.Updates {
		first, size := 0, 0
		for n, record := range update.Records {
			if size += record.Value.Size(); size >= pageBytes || n == len(update.Records)-1 {
				pages = append(pages, page{Update: i, Records: update.Records[first : n+1]})
				first, size, total = n+1, 0, total+size
			}
		}
	}
	return pages, total
}

func (s *Service) answerPage(_ context.Context, from peer.ID, stamp clock.Stamp) (page, error) {
	s.lock()
	defer s.unlock()
	t := s.transfers[from]
	if t == nil || t.stamp != stamp {
		return page{}, fault.Errorf(fault.Conflict, "the transfer was replaced")
	}
	next := t.pages[0]
	if t.pages = t.pages[1:]; len(t.pages) == 0 {
		delete(s.transfers, from)
	}
	next.News, next.More = s.roll.News(s.roll.Cursors()), len(t.pages) > 0
	return next, nil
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
func (s *Service) followPeers(ctx context.Context) {
	var wg sync.WaitGroup
	defer wg.Wait()
	followers := map[peer.ID]*follower{}
	started := time.Now()
	for {
		loaded := s.opts.Loaded == nil || s.opts.Loaded() // Before Members, which it vouches for.
		current := map[peer.ID]*follower{}
		for _, member := range s.opts.Net.Members() {
			if member.ID == s.opts.Net.Self().ID {
				continue
			}
			f := followers[member.ID]
			if f == nil {
				f = &follower{}
				var own context.Context
				own, f.stop = context.WithCancel(ctx)
				wg.Go(func() { s.follow(own, member.ID, f) })
			}
			current[member.ID] = f
			delete(followers, member.ID)
		}
		for id, f := range followers {
			f.stop()
			s.step(func() { delete(s.transfers, id) })
		}
		followers = current
		if !s.Ready() && loaded && s.hasData(followers, time.Since(started)) {
			peerRefills := slices.ContainsFunc(slices.Collect(maps.Values(followers)), func(f *follower) bool { return f.refilling.Load() })
			s.step(func() {
				s.roll.Warm()
				s.beginRefill(peerRefills)
				s.noteRestart()
			})
			s.ready.Store(true)
		}
		if !clock.Sleep(ctx, ephemeral.TickEvery) {
			return
		}
	}
}

func (s *Service) hasData(followers map[peer.ID]*follower, waited time.Duration) bool {
	synced := 0
	for _, f := range followers {
		if f.synced.Load() {
			synced++
		} else if f.receiving.Load() {
			return false
		}
	}
	return synced == len(followers) || waited >= waitForPeers && (s.journaled || synced > 0)
}

func (s *Service) follow(ctx context.Context, id peer.ID, f *follower) {
	for ctx.Err() == nil {
		news, err := s.pull(ctx, id, f)
		if err == nil {
			s.absorb(news)
			f.synced.Store(true)
		}
		f.receiving.Store(false)
		if err != nil {
			s.opts.Logger.Debug("no news from a peer", "peer", id, "error", err)
			clock.Sleep(ctx, retryPull)
		}
	}
}

func (s *Service) pull(ctx context.Context, id peer.ID, f *follower) (ephemeral.News, error) {
	var cursors []distro.Cursor
	s.step(func() { cursors = s.roll.Cursors() })
	first, err := callWithin(ctx, pullTimeout, s.calls.pull, id, cursors)
	f.refilling.Store(first.Refilling)
	for next := first; err == nil && next.More; {
		f.receiving.Store(true)
		if next, err = callWithin(ctx, pageTimeout, s.calls.page, id, first.News.Stamp); err == nil {
			update := &first.News.Updates[next.Update]
			update.Records = append(update.Records, next.Records...)
			s.absorb(next.News)
		}
	}
	return first.News, err
}

func (s *Service) absorb(news ephemeral.News) {
	s.merging.Lock()
	defer s.merging.Unlock()
	s.walk(func() {
		s.roll.Absorb(news)
		s.adoptDeferred(news.Deferred)
		s.announce()
	})
}

func callWithin[Q, A any](ctx context.Context, timeout time.Duration, m peer.Method[Q, A], to peer.ID, question Q) (A, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	return m.Call(ctx, to, question)
}
