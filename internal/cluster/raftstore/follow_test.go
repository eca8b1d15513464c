package raftstore

import (
	"errors"
	"io"
	"strconv"
	"testing"

	"github.com/hashicorp/raft"
	"github.com/stretchr/testify/require"
)

// strand cuts the leader off and gives it a tail of entries that are never committed.
func (g *group) strand(leader *node, entries int) {
	g.connect(leader, false)
	tail := command{term: leader.raft.CurrentTerm(), kind: "add", payload: []byte(`"stranded"`)}.encode()
	futures := make([]raft.Future, entries)
	for i := range futures {
		futures[i] = leader.raft.Apply(tail, 0)
	}
	for _, future := range futures {
		require.Error(g.tb, future.Error())
	}
}

// compact takes a snapshot, and leaves nothing of the log before it.
func (n *node) compact() {
	config := n.raft.ReloadableConfig()
	config.TrailingLogs = 0
	require.NoError(n.group.tb, n.raft.ReloadConfig(config))
	if err := n.raft.Snapshot().Error(); !errors.Is(err, raft.ErrNothingNewToSnapshot) {
		require.NoError(n.group.tb, err)
	}
}

func TestAnOldLeaderCatchesUpWhereverItsTailEnds(t *testing.T) {
	for _, past := range []int{-1, 0, 1, 80} {
		t.Run("past the snapshot by "+strconv.Itoa(past), func(t *testing.T) {
			g := newGroup(t, 3, nil)
			old, rest := g.roles()
			const shortest = 10
			g.strand(old, shortest+max(past, 0))
			end := old.raft.LastIndex()
			old.stop()
			for int(rest[0].state.position().Index)+past < int(end) {
				rest[0].write("add", []byte(`"a"`))
			}
			for _, n := range rest {
				n.sync()
				n.compact()
			}
			old.start()
			g.connect(old, true)
			g.requireAgreement()

			rest[0].stop()
			old.write("add", []byte(`"b"`))
			require.Positive(t, old.count("b"))
			require.Zero(t, old.count("stranded"))
		})
	}
}

func TestATailThatBeginsRightAfterASnapshotIsReplaced(t *testing.T) {
	g := newGroup(t, 3, nil)
	old, rest := g.roles()
	old.write("add", []byte(`"a"`))
	g.requireAgreement()
	old.compact()
	g.strand(old, 5)
	rest[0].write("add", []byte(`"a"`))
	g.connect(old, true)
	g.requireAgreement()
	require.Zero(t, old.count("stranded"))
}

func TestASnapshotLeavesAcknowledgedEntriesAlone(t *testing.T) {
	g := newGroup(t, 3, nil)
	leader, followers := g.roles()
	early := leader.state.position()
	leader.write("add", []byte(`"a"`))
	g.requireAgreement()
	follower, length := followers[0], followers[0].logLength()

	var response raft.InstallSnapshotResponse
	file, size := leader.snapshotData()
	require.NoError(t, leader.transport.InstallSnapshot(raft.ServerID(follower.ID()), "", &raft.InstallSnapshotRequest{
		RPCHeader:       raft.RPCHeader{ProtocolVersion: raft.ProtocolVersionMax, ID: []byte(leader.ID()), Addr: []byte(leader.ID())},
		SnapshotVersion: raft.SnapshotVersionMax, Term: leader.raft.CurrentTerm(), LastLogIndex: early.Index, LastLogTerm: early.Term,
		Configuration: raft.EncodeConfiguration(votersOnly(leader.Voters()...)), ConfigurationIndex: 1, Size: size,
	}, &response, file))
	require.True(t, response.Success)
	require.Equal(t, length, follower.logLength())
}

func (n *node) snapshotData() (io.Reader, int64) {
	require.NoError(n.group.tb, n.raft.Snapshot().Error())
	meta, data, err := (&snapshots{store: n.Store}).Open("")
	require.NoError(n.group.tb, err)
	n.group.tb.Cleanup(func() { require.NoError(n.group.tb, data.Close()) })
	return data, meta.Size
}
