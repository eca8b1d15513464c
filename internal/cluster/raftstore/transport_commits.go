package raftstore

import (
	"github.com/hashicorp/raft"

	"github.com/rollcall-registry/rollcall/internal/base/wake"
	"github.com/rollcall-registry/rollcall/internal/cluster/peer"
)

// follower is what the leader knows of one follower's log. Raft tells a
// follower of a commit only with the next entries, or after CommitTimeout.
// Reads and forwarded writes there wait for that news, so the transport sends
// it at once, as an append without entries.
type follower struct {
	// matched is such an append for the last entry that the follower is known to
	// share with the leader, with the commit index that it has been told.
	matched raft.AppendEntriesRequest
	wake    wake.Signal
}

// matched notes a successful append, given as the empty one that follows it.
func (t *transport) matched(id raft.ServerID, next raft.AppendEntriesRequest) {
	next.Entries = nil
	next.LeaderCommitIndex = min(next.LeaderCommitIndex, next.PrevLogEntry)
	t.mu.Lock()
	defer t.mu.Unlock()
	f := t.followers[id]
	if f == nil || f.matched.Term < next.Term {
		f = &follower{matched: next, wake: wake.NewSignal()}
		t.followers[id] = f
		t.store.workers.Go(func() { t.announceCommits(id, f, next.Term) })
	}
	if f.matched.Term == next.Term {
		f.matched = next
		f.wake.Send()
	}
}

// announceCommits runs for as long as this node leads the follower in term.
func (t *transport) announceCommits(id raft.ServerID, f *follower, term uint64) {
	defer t.forget(id, f)
	<-t.started
	for told := uint64(0); ; {
		changed := t.store.changed.Next()
		// Read before the term is checked, so that it is a commit of this term.
		committed := t.store.raft.CommitIndex()
		if !t.leads(id, term) {
			return
		}
		t.mu.Lock()
		news := f.matched
		t.mu.Unlock()
		told = max(told, news.LeaderCommitIndex)
		news.LeaderCommitIndex = min(committed, news.PrevLogEntry)
		if news.LeaderCommitIndex > told {
			told = news.LeaderCommitIndex
			_ = t.call(id, methodAppend, &news, new(raft.AppendEntriesResponse)) // Raft's next append repeats it.
			continue
		}
		select {
		case <-changed:
		case <-f.wake:
		case <-t.store.ctx.Done():
		}
	}
}

// following lists the followers that have accepted an append in term.
func (t *transport) following(term uint64) (ids []peer.ID) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for id, f := range t.followers {
		if f.matched.Term == term {
			ids = append(ids, peer.ID(id))
		}
	}
	return ids
}

func (t *transport) forget(id raft.ServerID, f *follower) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.followers[id] == f {
		delete(t.followers, id)
	}
}
