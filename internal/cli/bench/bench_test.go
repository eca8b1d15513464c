package bench_test

import (
	"context"
	"io"
	"net/http"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/internal/cli/bench"
	"github.com/rollcall-registry/rollcall/internal/node/nodetest"
	"github.com/rollcall-registry/rollcall/internal/server/nacos/nacostest"
	"github.com/rollcall-registry/rollcall/internal/server/nacos/wire"
)

func targetOf(nodes ...*nodetest.Node) (target bench.Target) {
	for _, n := range nodes {
		target.Nodes = append(target.Nodes, bench.Node{URL: n.URL() + "/nacos", GRPC: n.GRPCAddress()})
	}
	target.Name = nodes[0].HTTPAddress()
	return target
}

// small returns options for one short round.
func small(target bench.Target, workloads ...string) bench.Options {
	return bench.Options{
		Targets: []bench.Target{target}, Workloads: workloads, Rounds: 1, Namespace: "public", Patience: time.Minute,
		Load: bench.Load{
			Concurrency: 4, Rate: 200, Instances: 12, ServiceSize: 3, Configs: 5, Subscribers: 3, Connections: 7,
			Duration: 60 * time.Millisecond,
		},
		Progress: func(string) {},
	}
}

func run(ctx context.Context, opts bench.Options) (results []bench.Result, err error) {
	opts.Done = func(more []bench.Result) { results = append(results, more...) }
	err = bench.Run(ctx, opts)
	return results, err
}

// at calls do when the first step is announced whose line has text.
func at(opts *bench.Options, text string, do func()) {
	once, before := sync.OnceFunc(do), opts.Progress
	opts.Progress = func(line string) {
		before(line)
		if strings.Contains(line, text) {
			once()
		}
	}
}

func figure(t *testing.T, r bench.Result, name string) bench.Figure {
	t.Helper()
	for _, f := range r.Figures {
		if f.Name == name {
			return f
		}
	}
	require.Fail(t, "no such figure", "%s in %+v", name, r)
	return bench.Figure{}
}

func needLinux(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("needs every 127.x address")
	}
}

func get(t *testing.T, url string) string {
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil)
	require.NoError(t, err)
	response, err := http.DefaultClient.Do(request)
	require.NoError(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	require.Equal(t, http.StatusOK, response.StatusCode, "%s", body)
	return string(body)
}

// traces reports whether a node has instances, and configs, of a benchmark.
func traces(t *testing.T, n *nodetest.Node) (instances, configs bool) {
	const own = "rollcall-bench-"
	return strings.Contains(get(t, n.URL()+"/nacos/v1/ns/catalog/services?withInstances=false&hasIpCount=true&pageNo=1&pageSize=100"), own),
		strings.Contains(get(t, n.URL()+"/nacos/v1/cs/configs?search=blur&dataId=&group=&pageNo=1&pageSize=100"), own)
}

func requireClean(t *testing.T, n *nodetest.Node) {
	t.Helper()
	instances, configs := traces(t, n)
	require.False(t, instances, "instances are left")
	require.False(t, configs, "configs are left")
}

func TestEveryWorkloadRunsAndLeavesNothing(t *testing.T) {
	n := nodetest.Start(t)
	// The same names in another group are somebody else's.
	other, err := nacostest.Dial(t.Context(), n.GRPCAddress(), nacostest.Options{})
	require.NoError(t, err)
	defer other.Close()
	require.NoError(t, other.Publish(t.Context(), "config-0", "in use"))
	require.NoError(t, other.Register(t.Context(), "service-0", wire.NewInstance("127.64.0.1", 9)))

	headline := map[string]string{"idle": "connects", "memory": "throughput", "storm": "all registered"}
	for _, w := range bench.Workloads() {
		if w.Name == "restart" {
			continue
		}
		t.Run(w.Name, func(t *testing.T) {
			if w.Name == "storm" {
				needLinux(t)
			}
			results, err := run(t.Context(), small(targetOf(n), w.Name))
			require.NoError(t, err)
			name, special := headline[w.Name]
			if !special {
				name = "p99"
			}
			figure(t, results[0], name)
			requireClean(t, n)
		})
	}
	config, err := other.Get(t.Context(), "config-0")
	require.NoError(t, err)
	require.Equal(t, "in use", config.Content)
	list, err := other.Query(t.Context(), "service-0")
	require.NoError(t, err)
	require.Len(t, list.Hosts, 1)
}

func TestListsLargerThanAFrameAcrossThreeNodes(t *testing.T) {
	opts := small(targetOf(nodetest.Cluster(t, 3)...), "query", "push", "listen")
	opts.Load.Instances, opts.Load.ServiceSize = 50, 50
	results, err := run(t.Context(), opts)
	require.NoError(t, err)
	require.Positive(t, figure(t, results[1], "pushes").Median)
	require.Positive(t, figure(t, results[2], "pushes").Median)
}

func TestTargetsTakeTurns(t *testing.T) {
	n := nodetest.Start(t)
	a, b := targetOf(n), targetOf(n)
	a.Name, b.Name = "a", "b"
	opts := small(a, "beat")
	opts.Targets, opts.Rounds = append(opts.Targets, b), 3
	order := ""
	opts.Progress = func(line string) {
		if strings.Contains(line, "warming up") {
			order += strings.TrimPrefix(line, "beat on ")[:1]
		}
	}
	results, err := run(t.Context(), opts)
	require.NoError(t, err)
	require.Equal(t, "abbaab", order)
	for _, r := range results {
		f := figure(t, r, "p50")
		require.ElementsMatch(t, f.Rounds, []float64{f.Min, f.Median, f.Max})
		require.True(t, f.Min <= f.Median && f.Median <= f.Max)
	}
}

func TestInterruptCleansUp(t *testing.T) {
	n := nodetest.Start(t)
	for _, c := range [][2]string{
		{"register", "registering"}, {"register", "calls at once"}, {"http-register", "calls at once"},
		{"publish", "calls at once"}, {"push", "checking lists"},
	} {
		ctx, interrupt := context.WithCancel(t.Context())
		opts := small(targetOf(n), c[0], "idle")
		opts.Load.Duration, opts.Load.Instances = time.Hour, 300
		at(&opts, c[1], func() { time.AfterFunc(5*time.Millisecond, interrupt) })
		results, err := run(ctx, opts)
		require.EqualError(t, err, "interrupted", c)
		require.Len(t, results, 1)
		require.Empty(t, results[0].Figures, "a round that was cut short must not count")
		requireClean(t, n)
	}
}

func TestCleanUpOutlastsLostConnections(t *testing.T) {
	n := nodetest.Start(t)
	opts := small(targetOf(n), "read")
	at(&opts, "warming up", n.Restart)
	results, err := run(t.Context(), opts)
	require.Error(t, err)
	require.Positive(t, results[0].Failed)
	requireClean(t, n)
}

func TestKeepLeavesWhatTheCleanUpWouldRemove(t *testing.T) {
	n := nodetest.Start(t)
	opts := small(targetOf(n), "http-beat", "read")
	opts.Keep = true
	_, err := run(t.Context(), opts)
	require.NoError(t, err)
	instances, configs := traces(t, n)
	require.True(t, instances)
	require.True(t, configs)
}

func TestRestartIsTimed(t *testing.T) {
	needLinux(t)
	n := nodetest.Start(t)
	opts := small(targetOf(n), "restart")
	opts.Load.Duration = 2 * time.Minute
	at(&opts, "restart the server now", func() { require.NoError(t, n.Stop()) })
	at(&opts, "the server is down", n.Restart)
	results, err := run(t.Context(), opts)
	require.NoError(t, err)
	require.Positive(t, figure(t, results[0], "serving again").Median)
	requireClean(t, n)
}
