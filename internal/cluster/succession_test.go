package cluster_test

import (
	"bytes"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/internal/base/seal"
	"github.com/rollcall-registry/rollcall/internal/cluster"
	"github.com/rollcall-registry/rollcall/internal/cluster/backup"
	"github.com/rollcall-registry/rollcall/internal/cluster/raftstore"
)

func (n *node) recovered() *node {
	n.stop()
	_, err := raftstore.Recover(n.options.Dir, seal.Keys{})
	require.NoError(n.world.t, err)
	return n
}

// restoreOnto takes a backup of the node, as it is, and makes that the data of another.
func (n *node) restoreOnto(other *node) *node {
	t := n.world.t
	taken, err := backup.NewSource(n.Cluster, seal.Keys{}, prometheus.NewRegistry()).Take(t.Context(), true)
	require.NoError(t, err)
	var file bytes.Buffer
	require.NoError(t, taken.Encode(t.Context(), &file))
	taken.Close()
	_, _, err = backup.Restore(t.Context(), &file, backup.Keys{}, other.wipe().options.Dir)
	require.NoError(t, err)
	return other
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
	_, err := raftstore.Recover(far.options.Dir, seal.Keys{})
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

func TestARecoveryBesideAHealthyClusterStepsDown(t *testing.T) {
	w := newWorld(t)
	nodes := w.found("n1", "n2", "n3")
	mistaken, healthy := nodes[0], nodes[1:]
	mistaken.stop()
	healthy[0].set("limit", "10")
	time.Sleep(time.Second) // They have been in service for a while.
	mistaken.recovered().start().stepsDown()
	healthy[0].set("limit", "20")

	// Nor does it take over when they are away.
	stopAll(nodes)
	mistaken.start().stepsDown()
	ready(healthy[0].start(), healthy[1].start(), mistaken.wipe().start())
	require.Equal(t, "20", mistaken.get("limit"))
}

func TestATrialRestoreStepsDownWhenItMeetsTheOriginal(t *testing.T) {
	w := newWorld(t)
	nodes := w.found("n1", "n2")
	nodes[0].set("limit", "10")
	time.Sleep(time.Second) // They have been in service for a while.
	trial := nodes[0].restoreOnto(w.node("trial", "trial")).start()
	ready(trial)
	trial.set("limit", "tried")
	trial.stop()
	trial.knows("trial", "n1", "n2")
	trial.start().stepsDown()
	nodes[0].set("limit", "20")
	nodes[1].set("limit", "30")
}

func TestMembersThatSteppedDownCanHaveTheirPlaceBack(t *testing.T) {
	w := newWorld(t)
	nodes := w.found("n1", "n2", "n3")
	mistaken := nodes[0]
	mistaken.stop()
	nodes[1].set("limit", "10")
	stopAll(nodes)
	ready(mistaken.recovered().start())
	nodes[1].start().stepsDown()

	mistaken.stop()
	ready(nodes[1].restoreOnto(nodes[1]).start())
	ready(nodes[2].wipe().start())
	mistaken.start().stepsDown()
	require.Equal(t, "10", nodes[2].get("limit"))
	nodes[2].set("limit", "20")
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
