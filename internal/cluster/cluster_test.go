package cluster_test

import (
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestLoneNodeKeepsItsDataAndIDAtANewAddress(t *testing.T) {
	w := newWorld(t)
	n := w.node("n1")
	n.options.Secret, n.options.Address = "", "127.0.0.2:8848"
	ready(n.start())
	require.Empty(t, n.PeerAddress(), "no peer port without a secret")
	n.set("limit", "10")
	id := n.Net().Self().ID

	n.stop()
	n.options.Address = "127.0.0.3:9000"
	ready(n.start())
	require.Equal(t, "10", n.get("limit"))
	require.Equal(t, id, n.Net().Self().ID)
	require.Equal(t, []string{"127.0.0.3:9000"}, n.addresses())
	n.set("limit", "20")
	w.recorded("moved", 1)
}

func TestAWriteThroughOneNodeIsReadAtOnceOnAnother(t *testing.T) {
	w := newWorld(t)
	nodes := w.found("n1", "n2", "n3")
	w.recorded("founded", 1)
	for i := range 200 {
		writer, reader := nodes[i%3], nodes[(i+1)%3]
		writer.set("limit", strconv.Itoa(i))
		require.Equal(t, strconv.Itoa(i), writer.get("limit"))
		w.eventually("in touch", func() bool { return reader.Log().Sync(t.Context()) })
		require.Equal(t, strconv.Itoa(i), reader.get("limit"))
	}
}

func TestWritesResumeAfterTheLeaderDies(t *testing.T) {
	nodes := newWorld(t).found("n1", "n2", "n3")
	dead := leader(nodes...)
	dead.stop()
	without(nodes, dead)[0].set("limit", "20")
	ready(dead.start())
	require.Equal(t, "20", dead.get("limit"), "a node is ready only once it has caught up")
}
