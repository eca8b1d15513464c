package raftstore

import (
	"os"
	"strconv"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/internal/cluster/durable"
	"github.com/rollcall-registry/rollcall/internal/cluster/raftstore/boltfile"
)

// hoard stores each payload under a new key, and deletes all of them for an empty one.
func hoard(s *Store) {
	shortLog(s)
	s.Handle("hoard", func(tx durable.Tx, payload []byte) ([]byte, error) {
		if len(payload) > 0 {
			tx.Put("hoard", strconv.FormatUint(tx.Index(), 10), payload)
			return nil, nil
		}
		for index := range tx.Index() {
			tx.Delete("hoard", strconv.FormatUint(index, 10))
		}
		return nil, nil
	})
}

func TestDeletedDataGivesItsSpaceBackWhileTheNodeServes(t *testing.T) {
	g := newGroup(t, 1, hoard)
	n := g.nodes[0]
	for range 12 {
		n.write("hoard", make([]byte, 1<<20))
	}
	require.NoError(t, n.state.save())
	require.Greater(t, n.fileSize(stateFile), int64(12<<20))
	n.write("hoard", nil)
	written := 0
	g.eventually("a small file", func() bool {
		n.write("add", []byte(`"a"`))
		written++
		return boltfile.Length(n.path(stateFile)) < 2<<20
	})
	n.stop()
	n.start()
	require.Equal(t, written, n.count("a"))
	require.Nil(t, n.LastIncident())
}

func TestASnapshotIsSentWithoutACopyAndHoldsUpNoWrite(t *testing.T) {
	g := newGroup(t, 1, hoard)
	leader := g.nodes[0]
	for range 6 {
		leader.write("hoard", make([]byte, 1<<20))
	}
	g.eventually("trimmed", func() bool { return !leader.log.bounds.Load().has(1) })
	n := g.newNode(hoard)
	var chunks atomic.Int32
	stalled, resume := make(chan struct{}), make(chan struct{})
	tap := func(method string) error {
		if method == methodChunk && chunks.Add(1) == 2 {
			close(stalled)
			<-resume
		}
		return nil
	}
	n.tap.Store(&tap)
	require.NoError(t, leader.SetVote(t.Context(), n.ID(), false))
	<-stalled
	files, err := os.ReadDir(leader.dir)
	require.NoError(t, err)
	for _, file := range files {
		require.Contains(t, []string{formatFile, logFile, stateFile, appliedFile, ballastFile}, file.Name())
	}
	for range 12 { // The file must grow for these.
		leader.write("hoard", make([]byte, 1<<20))
	}
	require.NoError(t, leader.state.save())
	close(resume)
	g.requireAgreement()
	require.NoError(t, n.Verify(t.Context()))
}
