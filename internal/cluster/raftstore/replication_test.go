package raftstore

import (
	"context"
	"errors"
	"os"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/hashicorp/raft"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/internal/base/fault"
	"github.com/rollcall-registry/rollcall/internal/base/seal"
	"github.com/rollcall-registry/rollcall/internal/cluster/peer"
)

func TestAWriteIsAppliedOnceWhileLeadersChange(t *testing.T) {
	g := newGroup(t, 3, nil)
	var stop atomic.Bool
	var wg sync.WaitGroup
	acknowledged := make([][]string, len(g.nodes))
	for i, n := range g.nodes {
		wg.Go(func() {
			for seq := 0; !stop.Load(); seq++ {
				key := strconv.Itoa(i) + "/" + strconv.Itoa(seq)
				if count, err := n.add(t.Context(), key); err == nil {
					assert.Equal(t, 1, count)
					acknowledged[i] = append(acknowledged[i], key)
				}
			}
		})
	}
	for range 3 {
		leader, followers := g.roles()
		g.connect(leader, false)
		followers[0].write("blob", nil)
		g.connect(leader, true)
		leader.sync()
		leader, followers = g.roles()
		_ = leader.HandOver(t.Context(), followers[0].ID()) // If it fails, the round had one change fewer.
	}
	stop.Store(true)
	wg.Wait()
	g.requireAgreement()
	for _, keys := range acknowledged {
		require.NotEmpty(t, keys)
		for _, key := range keys {
			require.Equal(t, 1, g.nodes[0].count(key), key)
		}
	}
}

func TestACommandFromAnotherTermIsVoid(t *testing.T) {
	n := newGroup(t, 1, nil).nodes[0]
	late := command{term: n.raft.CurrentTerm() - 1, kind: "add", payload: []byte(`"a"`)}
	require.NoError(t, n.append(t.Context(), raft.Log{Data: late.encode()}))
	require.Zero(t, n.count("a"))
}

func TestACutOffNodeIsOutOfTouchAndRefusesWrites(t *testing.T) {
	g := newGroup(t, 3, nil)
	old, followers := g.roles()
	g.connect(old, false)
	require.False(t, old.Sync(t.Context()), "it may still think that it leads")
	followers[0].write("add", []byte(`"a"`))
	_, err := old.add(t.Context(), "b")
	require.Equal(t, fault.Unavailable, fault.KindOf(err))
	require.Zero(t, old.count("a"), "it serves what it has")

	g.connect(old, true)
	old.sync()
	require.Positive(t, old.count("a"))
}

func TestANonVoterCannotConfirmALeader(t *testing.T) {
	g := newGroup(t, 3, nil)
	leader, _ := g.roles()
	extra := g.newNode(nil)
	g.eventually("added", func() bool {
		leader, _ = g.roles()
		return leader.SetVote(t.Context(), extra.ID(), false) == nil
	})
	extra.sync()
	g.connect(leader, false)
	g.connect(extra, false)
	g.network.SetLink(leader.ID(), extra.ID(), true)
	require.False(t, extra.Sync(t.Context()))
}

func TestConcurrentReadsShareQuestions(t *testing.T) {
	g := newGroup(t, 3, nil)
	_, followers := g.roles()
	reader := followers[0]
	var questions atomic.Int32
	release := make(chan struct{})
	tap := func(method string) error {
		if method == methodReadIndex {
			questions.Add(1)
			<-release
		}
		return nil
	}
	reader.tap.Store(&tap)
	first := reader.reads.join(reader.leadership())
	g.eventually("the first question", func() bool { return questions.Load() > 0 })
	second := reader.reads.join(reader.leadership())
	require.NotSame(t, first, second, "an answer under way may be older than the read")
	require.Same(t, second, reader.reads.join(reader.leadership()))
	close(release)
	<-second.done
}

func TestALaggingNodeGetsASnapshotEvenIfTheFirstBreaksOff(t *testing.T) {
	g := newGroup(t, 3, shortLog)
	leader, followers := g.roles()
	late := followers[0]
	late.stop()
	missed := leader.raft.LastIndex() + 1
	for range 8 {
		leader.write("blob", make([]byte, 500<<10))
		leader.write("add", []byte(`"a"`))
	}
	for _, n := range []*node{leader, followers[1]} {
		g.eventually("trimmed", func() bool { first, err := n.log.FirstIndex(); return err == nil && first > missed })
	}
	var chunks atomic.Int32
	tap := func(method string) error {
		if method == methodChunk && chunks.Add(1) == 3 {
			return peer.ErrUnreachable
		}
		return nil
	}
	late.tap.Store(&tap)
	late.start()
	g.requireAgreement()
	require.Greater(t, chunks.Load(), int32(3))
	require.GreaterOrEqual(t, late.loads.Load(), int32(3), "two starts and the snapshot")

	late.stop()
	late.start()
	late.write("add", []byte(`"a"`))
	g.requireAgreement()
	require.GreaterOrEqual(t, late.count("a"), 9)
}

// An installation takes three steps, and a crash may come after any.
func TestACrashWithinAnInstallationIsMended(t *testing.T) {
	for _, noted := range []bool{false, true} {
		t.Run("noted="+strconv.FormatBool(noted), func(t *testing.T) {
			g := newGroup(t, 3, nil)
			leader, followers := g.roles()
			late := followers[0]
			late.stop()
			for range 5 {
				leader.write("add", []byte(`"a"`))
			}
			at, count := leader.state.position(), leader.count("a")

			d, err := openDataDir(late.dir, late.keys, refuseLostLog)
			require.NoError(t, err)
			file, err := d.newTransfer()
			require.NoError(t, err)
			state, err := leader.Copy()
			require.NoError(t, err)
			defer state.Close()
			require.NoError(t, errors.Join(state.writeTo(file), file.File.Close(), d.state.close(), os.Rename(file.Name(), d.file(stateFile))))
			if noted {
				require.NoError(t, d.log.setJSON(snapshotKey, raft.SnapshotMeta{
					Version: 1, Index: at.Index, Term: at.Term, Configuration: votersOnly(leader.Voters()...), ConfigurationIndex: 1,
				}))
			}
			require.NoError(t, d.close())

			late.start()
			late.write("blob", nil)
			g.requireAgreement()
			require.Equal(t, count, late.count("a"))
		})
	}
}

func TestANodeThatLacksACommandStallsAndSaysWhy(t *testing.T) {
	g := newGroup(t, 3, nil)
	leader, followers := g.roles()
	old := followers[0]
	old.stop()
	leader.write("add", []byte(`"a"`))
	old.prepare = func(s *Store) { delete(s.machine.handlers, "add") }
	old.start()
	g.eventually("a refusal", func() bool { return old.Status().Refusal != "" })
	require.Contains(t, old.Status().Refusal, "upgrade")

	old.stop()
	old.prepare = nil
	old.start()
	g.requireAgreement()
}

func TestRecoverMakesASurvivorAClusterOfOne(t *testing.T) {
	g := newGroup(t, 3, nil)
	survivor := g.nodes[1]
	survivor.write("add", []byte(`"a"`))
	count, cluster := survivor.count("a"), survivor.ClusterID()
	for _, n := range g.nodes {
		n.stop()
	}
	recovery, err := Recover(survivor.dir, survivor.keys)
	require.NoError(t, err)
	require.NotEqual(t, cluster, recovery.Cluster)

	survivor.start()
	survivor.write("add", []byte(`"a"`))
	require.Equal(t, count+1, survivor.count("a"))
	require.Equal(t, []peer.ID{recovery.Node}, survivor.Voters())

	_, err = Recover(t.TempDir(), seal.Keys{})
	require.ErrorContains(t, err, "not a Rollcall data directory")
}

func TestOneVoterStandsAndOnlyWithoutALeader(t *testing.T) {
	voter := func(id peer.ID, lastIndex uint64) ballot {
		return ballot{Voter: id, CanStand: true, LastTerm: 1, LastIndex: lastIndex}
	}
	a, b, ahead := voter("a", 5), voter("b", 5), voter("c", 6)
	require.True(t, wins(a, nil, 1))
	require.False(t, wins(a, nil, 3), "no majority answers")
	require.True(t, wins(a, []ballot{b}, 3))
	require.False(t, wins(b, []ballot{a}, 3), "equals defer to the lower ID")
	require.False(t, wins(a, []ballot{b, ahead}, 3))
	require.True(t, wins(ahead, []ballot{a}, 3))
	require.False(t, wins(ahead, []ballot{a, {Led: true}}, 3))
	ahead.CanStand = false
	require.False(t, wins(a, []ballot{ahead}, 3), "it would not get that vote")
	require.True(t, wins(a, []ballot{b, ahead}, 3))
}

func TestLongRunsOfEntriesAreSplit(t *testing.T) {
	request := raft.AppendEntriesRequest{PrevLogEntry: 4, PrevLogTerm: 1, LeaderCommitIndex: 9}
	for index := range uint64(3) {
		request.Entries = append(request.Entries, &raft.Log{Index: 5 + index, Term: 2, Data: make([]byte, appendBytes/2)})
	}
	part, rest := splitAppend(request)
	require.Equal(t, []int{2, 1}, []int{len(part.Entries), len(rest.Entries)})
	require.Equal(t, uint64(6), part.LeaderCommitIndex)
	require.Equal(t, []uint64{6, 2, 9}, []uint64{rest.PrevLogEntry, rest.PrevLogTerm, rest.LeaderCommitIndex})
}

// BenchmarkPropose commits small commands on real disks, without a network.
func BenchmarkPropose(b *testing.B) {
	for _, size := range []int{1, 3} {
		b.Run("nodes="+strconv.Itoa(size), func(b *testing.B) {
			n := newGroup(b, size, nil).nodes[size-1]
			b.SetParallelism(32)
			b.ResetTimer()
			b.RunParallel(func(pb *testing.PB) {
				for pb.Next() {
					_, err := n.add(context.Background(), "a")
					assert.NoError(b, err)
				}
			})
		})
	}
}
