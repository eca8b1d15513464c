package main

import (
	"net"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/internal/cli/bench"
)

func TestTheBenchmarkMeasuresCallsAndSkipsPushes(t *testing.T) {
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer listener.Close()
	go func() { _ = serve(listener) }()
	var results []bench.Result
	require.NoError(t, bench.Run(t.Context(), bench.Options{
		Targets:   []bench.Target{{Nodes: []bench.Node{{GRPC: listener.Addr().String()}}}},
		Workloads: []string{"register", "read", "push"}, Rounds: 1, Patience: time.Minute,
		Load:     bench.Load{Concurrency: 2, Instances: 200, Configs: 200, Duration: 50 * time.Millisecond},
		Progress: func(string) {}, Done: func(r []bench.Result) { results = append(results, r...) },
	}))
	for i, r := range results {
		require.Equal(t, i >= 2, r.Skipped != "", r.Workload)
		require.Equal(t, i >= 2, len(r.Figures) == 0, r.Workload)
	}
}
