package cluster_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/internal/cluster"
	"github.com/rollcall-registry/rollcall/internal/store"
)

func (n *node) recovered() *node {
	n.stop()
	_, err := store.Recover(n.options.Dir)
	require.NoError(n.world.t, err)
	return n
}

// stepsDown waits until the node has met its successor.
func (n *node) stepsDown() {
	n.world.t.Helper()
	select {
	case <-n.Superseded():
	case <-time.After(patience):
		n.world.t.Fatal(n.name + " does not step down")
	}
	require.False(n.world.t, n.IsReady())
	_, err := n.put(n.world.t.Context(), [2]string{"limit", "from the old side"})
	require.ErrorIs(n.world.t, err, cluster.ErrSuperseded)
}

func stopAll(nodes []*node) {
	for _, n := range nodes {
		n.stop()
	}
}

func TestAnOldMemberTellsThoseThatCannotReachTheSuccessor(t *testing.T) {
	w := newWorld(t)
	nodes := w.found("n1", "n2", "n3")
	nodes[0].set("limit", "10")
	stopAll(nodes)
	survivor, near, far := nodes[0], nodes[1], nodes[2]
	survivor.knows("n1")
	near.knows("n2", "n3") // It finds the successor at the address of a member that it has lost.
	w.cut(far, survivor, true)
	ready(survivor.recovered().start())
	near.start()
	far.start()
	near.stepsDown()
	far.stepsDown()
	require.Equal(t, 2, w.count("superseded"))
	survivor.set("limit", "20")

	far.stop()
	_, err := store.Recover(far.options.Dir)
	require.ErrorContains(t, err, "has taken this node's place")
}

func TestANodeThatJoinedTheSuccessorSpeaksForIt(t *testing.T) {
	w := newWorld(t)
	nodes := w.found("n1", "n2", "n3")
	stopAll(nodes)
	ready(nodes[0].recovered().start())
	ready(nodes[1].wipe().start())
	nodes[0].stop()
	nodes[1].stop()
	nodes[1].start()
	nodes[2].start().stepsDown()
}

func TestOfTwoRecoveredNodesOneTakesWrites(t *testing.T) {
	w := newWorld(t)
	nodes := w.found("n1", "n2")
	stopAll(nodes)
	first, second := nodes[0].recovered().start(), nodes[1]
	ready(first)
	second.recovered().start()
	require.Never(t, second.IsReady, aWhile, 50*time.Millisecond)
	_, err := second.put(t.Context(), [2]string{"limit", "1"})
	require.Error(t, err)
	first.set("limit", "10")

	// If they do not meet before both have served, the later recovery holds.
	first.stop()
	ready(second)
	first.start().stepsDown()
	second.set("limit", "20")
}
