package cluster_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/internal/base/message"
	"github.com/rollcall-registry/rollcall/internal/cluster"
)

// mentions reports whether one problem has all the words.
func mentions(s cluster.Status, words ...string) bool {
	return slices.ContainsFunc(s.Problems, func(problem message.Message) bool {
		return !slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(problem.Text, word) })
	})
}

func safeToStop(s cluster.Status) (addresses []string) {
	for _, n := range s.Nodes {
		if n.SafeToStop {
			addresses = append(addresses, n.Address)
		}
	}
	return addresses
}

func TestStatusNamesABadLinkAndWhatIsSafeToStop(t *testing.T) {
	w := newWorld(t)
	nodes := w.found("n1", "n2", "n3")
	n1, n2, n3 := nodes[0], nodes[1], nodes[2]
	require.Len(t, safeToStop(n1.settles(3, 0)), 3)

	w.cut(n3, n2, true)
	for _, n := range nodes {
		status := n.status("the bad link", func(s cluster.Status) bool {
			return mentions(s, "link from n3:8848 to n2:8848") && !mentions(s, "does not answer")
		})
		require.NotContains(t, safeToStop(status), "n1:8848", "the other two do not reach each other")
	}
	w.cut(n3, n2, false)
	n1.settles(3, 0)

	n3.stop()
	n1.status("only the stopped node to be dispensable", func(s cluster.Status) bool {
		return mentions(s, "n3:8848 does not answer") && slices.Equal(safeToStop(s), []string{"n3:8848"})
	})
	n2.stop()
	n1.status("the loss of the quorum", func(s cluster.Status) bool { return s.Leader == "" && mentions(s, "no leader") })
}

func TestStatusFindsNodesThatDisagree(t *testing.T) {
	nodes := newWorld(t).found("n1", "n2")
	require.Equal(t, cluster.Agree, nodes[0].settles(2, 0).Instances)
	nodes[1].clients.digest.Store(7)
	nodes[0].status("different instances", func(s cluster.Status) bool { return s.Instances == cluster.Disagree })
	nodes[0].set(ownName, "")
	nodes[0].status("different durable data", func(s cluster.Status) bool { return s.Durable == cluster.Disagree })
}

func TestConnectionsEvenOutOnCommand(t *testing.T) {
	nodes := newWorld(t).found("n1", "n2", "n3")
	nodes[0].settles(3, 0)
	nodes[0].clients.fill(30, "n2")
	nodes[1].clients.fill(30, "n3")
	nodes[2].clients.fill(15, "n1")
	nodes[0].world.eventually("even connections", func() bool { return nodes[2].Rebalance(t.Context(), "").Even })
	for _, n := range nodes {
		require.InDelta(t, 25, n.clients.Connections(), 4)
	}
}

func TestRebalancingGivesUpOnClientsThatComeBack(t *testing.T) {
	nodes := newWorld(t).found("n1", "n2")
	nodes[0].settles(2, 0)
	nodes[0].clients.fill(8, "n1")
	balance := nodes[0].Rebalance(t.Context(), "")
	require.False(t, balance.Even)
	require.LessOrEqual(t, balance.Moved, 8)
}

func TestARestartedNodeTakesItsShare(t *testing.T) {
	w := newWorld(t)
	nodes := w.found("n1", "n2")
	nodes[1].stop()
	nodes[0].clients.fill(40, "n2")
	nodes[1].start()
	w.eventually("a share", func() bool { return nodes[1].clients.Connections() >= 18 })
}

func TestAWrongClockIsNamed(t *testing.T) {
	w := newWorld(t)
	nodes := w.found("n1", "n2")
	nodes[1].stop()
	nodes[1].options.Now = func() time.Time { return time.Now().Add(time.Hour) }
	nodes[1].start()
	nodes[0].status("the clock", func(s cluster.Status) bool {
		return mentions(s, "the clock of n2:8848 is 1h0m0s ahead of that of n1:8848")
	})
	health, err := nodes[0].Health(t.Context())
	require.NoError(t, err)
	require.InDelta(t, time.Hour.Milliseconds(), health.ClockSkewMs, 60_000)
}
