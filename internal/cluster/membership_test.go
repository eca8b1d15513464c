package cluster_test

import (
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/internal/base/fault"
	"github.com/rollcall-registry/rollcall/internal/base/seal"
	"github.com/rollcall-registry/rollcall/internal/cluster"
	"github.com/rollcall-registry/rollcall/internal/cluster/durable"
	"github.com/rollcall-registry/rollcall/internal/cluster/raftstore"
	"github.com/rollcall-registry/rollcall/internal/plan"
)

// aWhile is time enough for a wrong founding or joining to have happened.
const aWhile = time.Second

func TestNamesThatResolveLateMoveAndLoseADisk(t *testing.T) {
	w := newWorld(t)
	names := []string{"n1", "n2", "n3"}
	n1, n2, n3 := w.node("n1", names...).start(), w.node("n2", names...).start(), w.node("n3", names...).startUnnamed()
	require.Never(t, func() bool { return n1.IsReady() || n2.IsReady() || n3.IsReady() }, aWhile, 50*time.Millisecond)
	w.resolve("n3", n3)
	ready(n1, n2, n3)
	n3.set("limit", "10")
	id := n1.settles(3, 0).Cluster

	for _, n := range []*node{n1, n2, n3} {
		n.stop()
	}
	ready(n1.start(), n2.start(), n3.start()) // Each start is at a new address.
	n1.settles(3, 0)

	old := n1.Net().Self().ID
	ready(n1.wipe().start())
	require.Equal(t, "10", n1.get("limit"))
	require.NotEqual(t, old, n1.Net().Self().ID)
	require.Equal(t, id, n1.settles(3, 0).Cluster)
	n2.sees(names...)
	w.recorded("founded", 1)
	w.recorded("replaced", 1)
}

func TestAWipedNodeWaitsWhileTheOthersAreDown(t *testing.T) {
	w := newWorld(t)
	nodes := w.found("n1", "n2", "n3")
	nodes[0].set("limit", "10")
	for _, n := range nodes {
		n.stop()
	}
	wiped := nodes[0].wipe().start()
	nodes[1].start()
	ready(nodes[1]) // With its own copy, after waiting for the others.
	require.False(t, wiped.IsReady(), "it has never had the data")
	_, err := nodes[1].put(t.Context(), [2]string{"limit", "20"})
	require.ErrorIs(t, err, durable.ErrNoQuorum, "the wiped node must not make up a quorum")

	ready(nodes[2].start(), wiped)
	require.Equal(t, "10", wiped.get("limit"))
	w.recorded("founded", 1)
}

func TestAllNodesMoveToNewNames(t *testing.T) {
	w := newWorld(t)
	nodes := w.found("n1", "n2", "n3")
	nodes[0].set("limit", "10")
	for _, n := range nodes {
		n.stop()
	}
	for _, n := range nodes {
		n.name = "new-" + n.name
		n.knows("new-n1", "new-n2", "new-n3")
		n.start()
	}
	nodes[1].settles(3, 0)
	nodes[2].sees("new-n1", "new-n2", "new-n3")
	w.eventually("three moves on the timeline", func() bool { return w.count("moved") >= 3 })
	require.Equal(t, "10", nodes[2].get("limit"))
}

func TestGrowFromOneToThreeToFive(t *testing.T) {
	w := newWorld(t)
	n1 := w.node("n1").start()
	ready(n1)
	n1.set("limit", "10")

	n2, n3 := w.node("n2", "n1", "n2", "n3").start(), w.node("n3", "n1", "n2", "n3").start()
	ready(n2, n3)
	n1.settles(3, 0)
	n4, n5 := w.node("n4", "n2", "n4").start(), w.node("n5", "n3", "n5").start()
	ready(n4, n5)
	n5.settles(5, 0)
	n5.sees("n1", "n2", "n3", "n4", "n5")
	require.Equal(t, "10", n5.get("limit"))

	n1.stop()
	n2.stop()
	n4.set("limit", "20")
}

func TestANonVoterCountsInNoQuorumUntilItIsRestartedAsAVoter(t *testing.T) {
	w := newWorld(t)
	voter, carrier := w.node("n1", "n1", "n2"), w.node("n2", "n1", "n2")
	carrier.options.NonVoter = true
	ready(voter.start(), carrier.start())
	voter.settles(1, 1)
	carrier.set("limit", "10")
	carrier.stop()
	voter.set("limit", "20")

	carrier.options.NonVoter = false
	ready(carrier.start())
	voter.settles(2, 0)
	carrier.stop()
	carrier.options.NonVoter = true
	ready(carrier.start())
	voter.settles(1, 1)
	require.Equal(t, "20", carrier.get("limit"))
}

func TestStopRemoveAndAddAgain(t *testing.T) {
	w := newWorld(t)
	nodes := w.found("n1", "n2", "n3")
	nodes[0].settles(3, 0)
	leaving := leader(nodes...)
	rest := without(nodes, leaving)
	w.eventually("a hand-over", func() bool { leaving.HandOver(t.Context()); return !leaving.Log().Leading() })
	leaving.set("limit", "10")
	leaving.stop()

	_, err := rest[0].Remove(t.Context(), "n9:8848", "", plan.Review{})
	require.Equal(t, fault.NotFound, fault.KindOf(err))
	w.eventually("a refusal to break the quorum", func() bool {
		_, err = rest[0].Remove(t.Context(), rest[1].name+":8848", "", plan.Review{})
		require.Error(t, err)
		return fault.KindOf(err) == fault.Conflict
	})
	rest[0].remove(leaving.name + ":8848")
	rest[1].settles(2, 0)
	rest[1].set("limit", "20")

	ready(leaving.start())
	rest[0].settles(3, 0)
	require.Equal(t, "20", leaving.get("limit"))
}

func TestARunningLeaderThatIsRemovedStaysOut(t *testing.T) {
	w := newWorld(t)
	nodes := w.found("n1", "n2", "n3")
	nodes[0].settles(3, 0)
	leaving := leader(nodes...)
	rest := without(nodes, leaving)
	rest[0].remove(string(leaving.Net().Self().ID))
	w.eventually("it learns of its removal", func() bool { return !leaving.IsReady() })
	leaving.sees(leaving.name)
	rest[0].set("limit", "10")
	rest[0].settles(2, 0)
	require.Zero(t, w.count("joined"))
}

func TestTheLastVoterCannotBeRemoved(t *testing.T) {
	n := newWorld(t).node("n1").start()
	ready(n)
	_, err := n.Remove(t.Context(), string(n.Net().Self().ID), "", plan.Review{})
	require.ErrorContains(t, err, "the only voter")
}

func TestRecoverFromOneSurvivor(t *testing.T) {
	w := newWorld(t)
	nodes := w.found("n1", "n2", "n3")
	survivor := nodes[2]
	survivor.set("limit", "10")
	for _, n := range nodes {
		n.stop()
	}
	_, err := raftstore.Recover(survivor.options.Dir, seal.Keys{})
	require.NoError(t, err)
	ready(survivor.start())
	survivor.set("other", "1")

	nodes[0].start() // An old member that turns up after all is kept out.
	survivor.status("the old member to be named", func(s cluster.Status) bool { return mentions(s, "another cluster", "n1:8848") })
	survivor.sees("n3")

	ready(nodes[0].wipe().start(), nodes[1].wipe().start())
	survivor.settles(3, 0)
	require.Equal(t, "10", nodes[0].get("limit"))
}

func TestNodesWithDifferentListsOrSecretsFoundNothing(t *testing.T) {
	w := newWorld(t)
	a, b := w.node("a", "a", "b").start(), w.node("b", "a", "b", "missing").start()
	c, d := w.node("c", "c", "d"), w.node("d", "c", "d")
	d.options.Secret = "another secret altogether"
	c.start()
	d.start()
	require.Never(t, func() bool { return a.IsReady() || b.IsReady() || w.count("founded") > 0 }, aWhile, 50*time.Millisecond)
}

func TestACopyOfADataDirectoryIsNamed(t *testing.T) {
	w := newWorld(t)
	n1 := w.node("n1", "n1").start()
	ready(n1)
	n1.stop()
	twin := w.node("n2", "n1", "n2")
	require.NoError(t, os.CopyFS(twin.options.Dir, os.DirFS(n1.options.Dir)))
	ready(n1.start())
	twin.start()
	twin.status("the copy to be named", func(s cluster.Status) bool { return mentions(s, "n1:8848", "copy") })
}

func TestAMemberDoesNotStartWithoutTheSecret(t *testing.T) {
	n := newWorld(t).found("n1", "n2")[0]
	n.stop()
	n.options.Secret, n.options.Peers = "", nil
	c, err := cluster.Open(n.options)
	require.NoError(t, err)
	require.ErrorContains(t, c.Start(), "openssl rand")
	require.NoError(t, c.Close())
}

func TestBadOptionsAreExplained(t *testing.T) {
	w := newWorld(t)
	for want, change := range map[string]func(*cluster.Options){
		"openssl rand -hex 32":    func(o *cluster.Options) { o.Secret = " \n" },
		"shorter than 16":         func(o *cluster.Options) { o.Secret = "short" },
		`"n1" is not HOST:PORT`:   func(o *cluster.Options) { o.Peers = []string{"n1"} },
		`"http://n1:8848" is not`: func(o *cluster.Options) { o.Peers = []string{"http://n1:8848"} },
		"names no machine":        func(o *cluster.Options) { o.Peers = []string{"0.0.0.0:8848"} },
		"no valid peer port":      func(o *cluster.Options) { o.Peers = []string{"n1:65000"} },
		"--advertise":             func(o *cluster.Options) { o.Advertise = "n1:http" },
		"--non-voter needs":       func(o *cluster.Options) { o.Peers, o.NonVoter = nil, true },
	} {
		options := w.node("n1", "n1", "n2").options
		options.PeerListen = "127.0.0.1:0"
		change(&options)
		_, err := cluster.Open(options)
		require.ErrorContains(t, err, want)
	}
}
