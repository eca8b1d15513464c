package cli_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/internal/node/nodetest"
	"github.com/rollcall-registry/rollcall/internal/timeline"
)

func TestTheTimelineSurvivesARestart(t *testing.T) {
	n := nodetest.Start(t)
	n.Restart()
	var kinds []timeline.Kind
	for _, e := range decode[timeline.Page](t, n, "timeline", "--kind", "node-started,node-stopped").Events {
		require.Equal(t, n.HTTPAddress(), e.Node)
		kinds = append(kinds, e.Kind)
	}
	require.Equal(t, []timeline.Kind{timeline.NodeStarted, timeline.NodeStopped, timeline.NodeStarted}, kinds)
}

func TestTheTimelineIsMergedFollowedAndReadWithoutAQuorum(t *testing.T) {
	nodes := nodetest.Cluster(t, 3)
	printed, interrupt := launch(t, "timeline", "--follow", "--kind", "node-started,node-stopped", "--server", nodes[0].URL())
	for _, n := range nodes {
		printed.await(t, "node="+n.HTTPAddress())
	}
	nodes[1].Restart()
	eventually(t, func() bool { return strings.Count(printed.String(), "node-started") == 4 })
	require.Equal(t, 1, strings.Count(printed.String(), "node-stopped"))
	require.Zero(t, interrupt())

	require.NoError(t, nodes[1].Stop())
	require.NoError(t, nodes[2].Stop())
	r := against(t, nodes[0], "timeline")
	require.Zero(t, r.code)
	require.Contains(t, r.out, "node-started")
	require.Contains(t, r.err, nodes[2].HTTPAddress())
}
