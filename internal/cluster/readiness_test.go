package cluster_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/internal/cluster"
)

func TestANodeThatIsStuckBehindALeaderIsNotReady(t *testing.T) {
	w := newWorld(t)
	names := []string{"n1", "n2", "n3"}
	var nodes []*node
	for _, name := range names {
		n := w.node(name, names...)
		n.upgraded, n.options.CatchUpWait = true, time.Second
		nodes = append(nodes, n.start())
	}
	ready(nodes...)
	stuck := without(nodes, leader(nodes...))[0]
	rest := without(nodes, stuck)
	stuck.stop()
	w.eventually("a command that it will not know", func() bool {
		_, err := rest[0].Log().Propose(t.Context(), novelty, nil)
		return err == nil
	})
	stuck.upgraded = false
	stuck.start()
	status := rest[0].status("the reason", func(s cluster.Status) bool { return mentions(s, stuck.name, "is not ready", "entries") })
	for _, n := range status.Nodes {
		require.Equal(t, n.Address == stuck.name+":8848", n.SafeToStop, n.Address)
	}
	require.False(t, stuck.IsReady())

	rest[0].stop()
	rest[1].stop()
	ready(stuck) // No other node has newer data to offer now.
}
