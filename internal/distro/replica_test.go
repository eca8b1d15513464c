package distro

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/internal/clock"
	"github.com/rollcall-registry/rollcall/internal/peer"
)

// rows is what an observer makes of all tables.
type rows map[string]int

func (r rows) Changed(_ Origin, key string, _, value *int) {
	if delete(r, key); value != nil {
		r[key] = *value
	}
}

func (rows) Presence(Origin, bool) {}

func at(d time.Duration) clock.Instant { return clock.Instant{Elapsed: d, Ran: d} }

func newNode(id peer.ID) (*Replica[int], rows) {
	seen := rows{}
	return NewReplica[int](Origin{Node: id}, time.Minute, seen), seen
}

func pull(now time.Duration, reader, from *Replica[int]) []Update[int] {
	updates := from.Updates(at(now), reader.Cursors(at(now)))
	reader.Absorb(at(now), from.self, updates)
	return updates
}

func TestReaderBehindTheLogGetsTheWholeTable(t *testing.T) {
	owner, want := newNode("a")
	reader, got := newNode("b")
	owner.Put("gone", new(1))
	pull(time.Second, reader, owner)
	owner.Put("gone", nil)
	for i := range 3 * minLog {
		owner.Put(fmt.Sprint(i%10), &i)
	}
	require.Zero(t, pull(2*time.Second, reader, owner)[0].From)
	require.Equal(t, want, got)
	require.LessOrEqual(t, len(owner.own.log), 2*minLog)
}

func TestDigestMismatchReplacesTheCopy(t *testing.T) {
	owner, want := newNode("a")
	reader, got := newNode("b")
	owner.Put("gone", new(1))
	pull(time.Second, reader, owner)
	owner.Put("gone", nil)
	damaged := owner.Updates(at(time.Second), reader.Cursors(at(time.Second)))
	damaged[0].Records = nil
	reader.Absorb(at(time.Second), owner.self, damaged)
	require.NotEqual(t, want, got)

	pull(2*time.Second, reader, owner)
	require.Equal(t, want, got)
	require.False(t, owner.HasNews(at(2*time.Second), reader.Cursors(at(2*time.Second))))
}

func TestLateAnswerChangesNothing(t *testing.T) {
	owner, _ := newNode("a")
	reader, got := newNode("b")
	owner.Put("k", new(1))
	late := pull(time.Second, reader, owner)
	owner.Put("k", nil)
	pull(2*time.Second, reader, owner)
	reader.Absorb(at(3*time.Second), owner.self, late)
	require.Empty(t, got)
}

func TestPeersDoNotKeepADeadOriginAlive(t *testing.T) {
	dead, _ := newNode("a")
	b, seenByB := newNode("b")
	c, seenByC := newNode("c")
	dead.Put("k", new(1))
	pull(time.Second, b, dead)
	for now := 2 * time.Second; now < 3*time.Minute; now += Heartbeat {
		pull(now, c, b)
		pull(now, b, c)
		b.Tick(at(now))
		c.Tick(at(now))
		if now == 10*time.Second {
			require.Equal(t, rows{"k": 1}, seenByC)
			require.Equal(t, []peer.ID{"c"}, c.Present(), "a node that is not ready gets no share of the work")
			b.Begin()
			pull(now, c, b)
			require.Equal(t, []peer.ID{"b", "c"}, c.Present())
		}
	}
	require.Empty(t, seenByB)
	require.Empty(t, seenByC)
}

func TestRendezvousMovesOnlyTheKeysOfALostNode(t *testing.T) {
	share := map[peer.ID]int{}
	for i := range 3000 {
		key := fmt.Sprint("127.0.0.1:", i)
		winner := Rendezvous([]peer.ID{"a", "b", "c"}, key)
		if share[winner]++; winner != "c" {
			require.Equal(t, winner, Rendezvous([]peer.ID{"a", "b"}, key))
		}
	}
	require.InDelta(t, 1000, share["c"], 100)
}
