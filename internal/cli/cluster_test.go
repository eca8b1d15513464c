package cli_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/internal/cluster"
	"github.com/rollcall-registry/rollcall/internal/node/nodetest"
)

func TestClusterCommands(t *testing.T) {
	t.Parallel()
	nodes := nodetest.Cluster(t, 3)
	first, last := nodes[0], nodes[2]
	eventually(t, func() bool {
		r := against(t, first, "cluster", "status", "--check")
		return r.code == 0 && strings.Count(r.out, "up, ") == 6 && strings.Contains(r.out, "durable data yes, instances yes")
	})
	eventually(t, func() bool { return against(t, first, "cluster", "can-stop", last.HTTPAddress()).code == 0 })
	require.Contains(t, succeed(t, first, "cluster", "rebalance"), "told 0 clients")

	require.NoError(t, last.Stop())
	r := against(t, first, "cluster", "can-stop")
	require.Equal(t, 1, r.code)
	require.Contains(t, r.err, first.HTTPAddress()+" is not safe to stop")
	require.Equal(t, 1, against(t, first, "cluster", "status", "--check").code)
	require.Contains(t, succeed(t, first, "cluster", "status"), "problem: "+last.HTTPAddress()+" does not answer")

	require.Contains(t, against(t, first, "cluster", "remove", "nobody").err, "no member has")
	eventually(t, func() bool {
		against(t, first, "cluster", "remove", last.HTTPAddress())
		return len(decode[cluster.Status](t, first, "cluster", "status").Nodes) == 2
	})

	recovery := []string{"cluster", "recover", "--data-dir", first.Settings.DataDir}
	require.Contains(t, rollcall(t, "", recovery...).err, "stop the node first")
	require.NoError(t, nodes[1].Stop())
	require.NoError(t, first.Stop())
	require.Contains(t, rollcall(t, "", recovery...).out, "the only member")
	first.Restart()
	require.Len(t, decode[cluster.Status](t, first, "cluster", "status").Nodes, 1)
}
