package raftstore

import (
	"cmp"
	"math/rand/v2"
	"sync"

	"github.com/rollcall-registry/rollcall/internal/cluster/durable"
)

// outcome is what applying a command gave.
type outcome struct {
	id     proposalID
	result []byte
	err    error
}

// A proposal is a command of this node whose outcome is not known yet.
type proposal struct {
	id     proposalID
	size   int
	origin []byte
	done   chan outcome
	// term is that of its last attempt, once its caller has left it in doubt.
	term uint64
}

// proposals are the commands for which callers on this node wait, or have waited in vain.
type proposals struct {
	mu       sync.Mutex
	last     proposalID
	bytes    int
	waiting  map[proposalID]*proposal
	doubtful map[proposalID]*proposal
	// term is that of the last entry applied.
	term uint64
	// lost is told of each doubtful command that turns out not to be in the log.
	lost func()
}

func newProposals(lost func()) *proposals {
	return &proposals{
		last: proposalID{run: rand.Uint64()}, lost: lost,
		waiting: map[proposalID]*proposal{}, doubtful: map[proposalID]*proposal{},
	}
}

func (p *proposals) newID() proposalID {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.last.seq++
	return p.last
}

func (p *proposals) add(size int, origin []byte) (*proposal, error) {
	w := &proposal{id: p.newID(), size: size, origin: origin, done: make(chan outcome, 1)}
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.waiting) >= maxPending || p.bytes+size > maxPendingBytes {
		return nil, errBusy
	}
	p.bytes += size
	p.waiting[w.id] = w
	return w, nil
}

// remove ends the wait for a proposal. One that has a term is watched until that term is over.
func (p *proposals) remove(w *proposal) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.waiting[w.id] != nil && w.term != 0 && len(p.doubtful) < maxPending {
		p.doubtful[w.id] = w
	}
	p.bytes -= w.size
	delete(p.waiting, w.id)
}

func (p *proposals) originOf(id proposalID) []byte {
	p.mu.Lock()
	defer p.mu.Unlock()
	if w := cmp.Or(p.waiting[id], p.doubtful[id]); w != nil {
		return w.origin
	}
	return nil
}

// settle takes the outcomes of entries, the last of which is of the given term.
func (p *proposals) settle(outcomes []outcome, term uint64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, o := range outcomes {
		if w, ok := p.waiting[o.id]; ok {
			w.done <- o
			delete(p.waiting, o.id)
		}
		delete(p.doubtful, o.id)
	}
	if term == p.term {
		return
	}
	p.term = term
	for id, w := range p.doubtful {
		if w.term < term {
			delete(p.doubtful, id)
			p.lost()
		}
	}
}

// abandon gives up on all, for a snapshot may have swallowed their commands.
func (p *proposals) abandon() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, w := range p.waiting {
		w.done <- outcome{err: durable.ErrInDoubt}
	}
	clear(p.waiting)
	clear(p.doubtful)
}
