package raftstore

import (
	"context"
	"sync"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus/testutil"
	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/internal/base/fault"
	"github.com/rollcall-registry/rollcall/internal/base/message"
	"github.com/rollcall-registry/rollcall/internal/cluster/durable"
	"github.com/rollcall-registry/rollcall/internal/timeline"
)

// notebook is the Timeline of all nodes of a group.
type notebook struct {
	mu      sync.Mutex
	changes []timeline.Change
}

func (b *notebook) Flush()                {}
func (b *notebook) Record(timeline.Event) {}

func (b *notebook) RecordChange(c timeline.Change) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.changes = append(b.changes, c)
}

// prepare gives a store a command that records its payload, and is refused if that says so.
func (b *notebook) prepare(s *Store) {
	s.RecordTo(b)
	s.Handle("note", func(tx durable.Tx, payload []byte) ([]byte, error) {
		tx.Record(timeline.Event{Detail: message.Detail{Text: string(payload)}})
		if string(payload) == "refused" {
			return nil, fault.Errorf(fault.Conflict, "no")
		}
		return nil, nil
	})
}

// of counts the nodes that have a change by alice, and those among them that took the call.
func (b *notebook) of(detail string) (counts [2]int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, c := range b.changes {
		if c.Text == detail && c.Actor == "alice" {
			counts[0]++
			if !c.Copy {
				counts[1]++
			}
		}
	}
	return counts
}

func byAlice(ctx context.Context) context.Context { return durable.By(ctx, "alice", "127.0.0.1") }

func TestEveryNodeRecordsWhatTookEffect(t *testing.T) {
	var book notebook
	g := newGroup(t, 3, book.prepare)
	leader, followers := g.roles()
	ctx, hangUp := context.WithCancel(byAlice(t.Context()))
	tap := func(method string) error {
		if method == methodSubmitEntry {
			hangUp()
		}
		return nil
	}
	followers[0].tap.Store(&tap)
	_, err := followers[0].Propose(ctx, "note", []byte("hung up"))
	require.NoError(t, err)
	_, err = followers[0].Propose(byAlice(t.Context()), "note", []byte("refused"))
	require.Equal(t, fault.Conflict, fault.KindOf(err))
	require.NoError(t, leader.SetVote(durable.Because(byAlice(t.Context()), "demoted", message.Detail{Text: "no vote"}), followers[1].ID(), false))
	g.requireAgreement()

	require.Equal(t, [2]int{3, 1}, book.of("hung up"))
	require.Equal(t, [2]int{3, 1}, book.of("no vote"))
	require.Zero(t, book.of("refused"))
	require.Zero(t, testutil.ToFloat64(followers[0].writes.failures))
}

func TestUnderALeaderOfTheFirstVersionTheProposerRecords(t *testing.T) {
	var book notebook
	g := newGroup(t, 3, book.prepare)
	_, followers := g.roles()
	tap := func(method string) error {
		if method == methodSubmitEntry {
			return fault.Errorf(fault.Unsupported, "it does not know the call")
		}
		return nil
	}
	followers[0].tap.Store(&tap)
	_, err := followers[0].Propose(byAlice(t.Context()), "note", []byte("x"))
	require.NoError(t, err)
	g.requireAgreement()
	require.Equal(t, [2]int{1, 1}, book.of("x"))
}

func TestAWriteInDoubtCountsAsFailedOnlyOnceItIsLost(t *testing.T) {
	var book notebook
	g := newGroup(t, 3, book.prepare)
	leader, followers := g.roles()
	inDoubt := func(detail string) {
		ctx, cancel := context.WithTimeout(byAlice(t.Context()), 300*time.Millisecond)
		defer cancel()
		_, err := leader.Propose(ctx, "note", []byte(detail))
		require.ErrorIs(t, err, durable.ErrInDoubt)
	}
	release := make(chan struct{})
	hold := func(string) error { <-release; return nil }
	leader.tap.Store(&hold)
	inDoubt("late")
	close(release)
	followers[0].write("blob", nil)
	g.requireAgreement()
	took := book.of("late")[1] // A starved machine may have had an election meanwhile.
	require.InDelta(t, 1-took, testutil.ToFloat64(leader.writes.failures), 0)

	leader, followers = g.roles()
	before := testutil.ToFloat64(leader.writes.failures)
	g.connect(leader, false)
	inDoubt("lost")
	require.InDelta(t, before, testutil.ToFloat64(leader.writes.failures), 0)
	followers[0].write("blob", nil)
	g.connect(leader, true)
	g.requireAgreement()
	require.Zero(t, book.of("lost"))
	require.InDelta(t, before+1, testutil.ToFloat64(leader.writes.failures), 0)
}
