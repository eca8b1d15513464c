package raftstore

import (
	"os"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/internal/base/seal/sealtest"
	"github.com/rollcall-registry/rollcall/internal/cluster/durable"
)

func handlePurge(s *Store) {
	s.Handle("purge", func(tx durable.Tx, _ []byte) ([]byte, error) {
		tx.Delete("treasures", preciousKey)
		return nil, durable.Wipe(tx)
	})
}

func purgeGroup(t *testing.T, size int) *group {
	g := newGroup(t, size, func(s *Store) {
		handlePurge(s)
		s.Handle("keep", func(tx durable.Tx, value []byte) ([]byte, error) {
			tx.Put("treasures", preciousKey, value)
			return nil, nil
		})
	})
	for i := range 5 { // Each leaves the one before in a free page.
		g.nodes[0].write("keep", []byte(precious[:100<<i]))
		g.nodes[0].write("add", []byte(`"a"`))
		g.requireAgreement()
		for _, n := range g.nodes {
			require.NoError(t, n.state.save())
		}
	}
	for _, n := range g.nodes {
		n.copyAside(stateFile)
		require.ElementsMatch(t, []string{logFile, stateFile, stateFile}, sealtest.Holding(t, n.dir, "precious-value"))
	}
	return g
}

func (g *group) requireWiped() {
	g.requireAgreement()
	for _, n := range g.nodes {
		index, err := durable.LastWipe(n)
		require.NoError(g.tb, err)
		require.Positive(g.tb, index)
		g.eventually("wiped", func() bool { return n.Wiped(index) })
		require.Empty(g.tb, sealtest.Holding(g.tb, n.dir, "precious-value"))
	}
	for i, n := range g.nodes { // With logs that may be empty.
		n.stop()
		n.start()
		n.write("add", []byte(`"after`+strconv.Itoa(i)+`"`))
		require.Equal(g.tb, 5, n.count("a"))
		require.NoError(g.tb, n.Verify(g.tb.Context()))
	}
	g.requireAgreement()
}

func TestAWipeReachesEveryNodeAlsoOneThatWasDown(t *testing.T) {
	g := purgeGroup(t, 3)
	leader, followers := g.roles()
	followers[0].stop()
	leader.write("purge", nil)
	g.eventually("wiped", func() bool { return leader.log.bounds.Load().first != 1 })
	followers[0].start()
	g.requireWiped()
}

func TestAWipeOutlivesACrashAtAnyStep(t *testing.T) {
	steps := []func(n *node, index uint64) error{
		func(*node, uint64) error { return nil },
		func(n *node, _ uint64) error { return n.raft.Snapshot().Error() },
		func(n *node, index uint64) error { return n.dropEntries(index) },
		func(n *node, _ uint64) error { return n.wipeFreePages() },
	}
	for last := range steps {
		t.Run(strconv.Itoa(last), func(t *testing.T) {
			g := purgeGroup(t, 1)
			n := g.nodes[0]
			require.NoError(t, n.updateIdentity(func(id *identity) { id.Complete = false })) // It holds keepWiped back.
			n.write("purge", nil)
			index, err := durable.LastWipe(n)
			require.NoError(t, err)
			for _, step := range steps[:last+1] {
				require.NoError(t, step(n, index))
			}
			crashed := t.TempDir()
			n.state.saving.Lock()
			require.NoError(t, os.CopyFS(crashed, os.DirFS(n.dir)))
			n.state.saving.Unlock()
			n.stop()
			n.dir = crashed
			n.start()
			require.NoError(t, n.MarkComplete())
			g.requireWiped()
			n.stop()
		})
	}
}

func TestAWipeWaitsForABackupUnderWay(t *testing.T) {
	g := purgeGroup(t, 1)
	n := g.nodes[0]
	state, err := n.Copy()
	require.NoError(t, err)
	n.write("purge", nil)
	g.eventually("trimmed", func() bool { return n.log.bounds.Load().first != 1 })
	require.False(t, n.Wiped(1))
	kept := false
	require.NoError(t, state.Each(func(r Record) error { kept = kept || r.Key == preciousKey; return nil }))
	require.True(t, kept)
	state.Close()
	g.requireWiped()
}
