package distro

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/internal/base/clock"
	"github.com/rollcall-registry/rollcall/internal/cluster/peer"
)

// rows is what an observer makes of all tables.
type rows map[string]int

func (r rows) Changed(_ Origin, key string, _, value *int) {
	if delete(r, key); value != nil {
		r[key] = *value
	}
}

func (rows) Presence(Origin, bool) {}
func (rows) Spend(int)             {}
func (rows) Group(value *int) any  { return *value % 3 }

// interrupted is an observer that does something else whenever it may.
type interrupted struct {
	rows
	meanwhile func()
}

func (i *interrupted) Spend(int) { i.meanwhile() }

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

func TestAnUpdateIsOfOneMomentThoughTheTableChangesWhileItIsRead(t *testing.T) {
	for seed := range uint64(200) {
		random, seen := rand.New(rand.NewPCG(seed, 0)), &interrupted{rows: rows{}}
		owner := NewReplica[int](Origin{Node: "a"}, time.Minute, seen)
		past := map[uint64]rows{}
		write := func() {
			owner.Put(fmt.Sprint(random.IntN(30)), []*int{nil, new(random.Int()), new(random.Int())}[random.IntN(3)])
			past[owner.own.seq] = maps.Clone(seen.rows)
		}
		seen.meanwhile = func() {
			if random.IntN(4) == 0 {
				write()
			}
		}
		reader, got := newNode("b")
		for range 3 { // The whole table, and then changes.
			for range 20 {
				write()
			}
			update := pull(time.Second, reader, owner)[0]
			require.Equal(t, past[update.Seq], got, "seed %d", seed)
			require.False(t, reader.tables[owner.self].broken, "seed %d", seed)
		}
	}
}

func TestGroupsChangeAtOnceAndACopyIsWholeWhileAnUpdateIsAbsorbed(t *testing.T) {
	owner, want := newNode("a")
	seen, breaks := &interrupted{rows: rows{}, meanwhile: func() {}}, 0
	reader := NewReplica[int](Origin{Node: "b"}, time.Minute, seen)
	for round := range 4 {
		before := maps.Clone(want)
		for i := range 30 {
			owner.Put(fmt.Sprint(round-1, "-", i), nil)
			owner.Put(fmt.Sprint(round, "-", i), &i)
		}
		var check func()
		check = func() {
			seen.meanwhile = func() {}
			defer func() { seen.meanwhile = check }()
			if breaks++; round == 0 {
				return
			}
			require.Len(t, seen.rows, 30, "no group has lost its old rows without getting the new")
			third, passedOn := newNode("c")
			pull(time.Second, third, reader)
			require.Equal(t, before, passedOn)
		}
		seen.meanwhile = check
		cursors := reader.Cursors(at(time.Second))
		if round%2 == 0 {
			cursors = nil
		}
		reader.Absorb(at(time.Second), owner.self, owner.Updates(at(time.Second), cursors))
		require.Equal(t, want, seen.rows)
	}
	require.Greater(t, breaks, 100)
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
