package bench_test

import (
	"bytes"
	"io"
	"net"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/internal/cli/bench"
	"github.com/rollcall-registry/rollcall/internal/node/nodetest"
)

// lie puts a proxy before a server. From the step whose line has when until the
// lists are next checked, it replaces truth in what the server sends with a
// falsehood of the same length.
func lie(t *testing.T, opts *bench.Options, when, truth, falsehood string) {
	require.Len(t, falsehood, len(truth))
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, listener.Close()) })
	address := opts.Targets[0].Nodes[0].GRPC
	opts.Targets[0].Nodes[0].GRPC = listener.Addr().String()
	var lying atomic.Bool
	opts.Progress = func(line string) {
		lying.Store(strings.Contains(line, when) || lying.Load() && !strings.Contains(line, "checking lists"))
	}
	relay := func(client net.Conn) {
		defer client.Close()
		server, err := new(net.Dialer).DialContext(t.Context(), "tcp", address)
		if err != nil {
			return
		}
		go func() {
			_, _ = io.Copy(server, client)
			server.Close()
		}()
		for buffer := make([]byte, 64<<10); err == nil; {
			var n int
			n, err = server.Read(buffer)
			chunk := buffer[:n]
			if lying.Load() {
				chunk = bytes.ReplaceAll(chunk, []byte(truth), []byte(falsehood))
			}
			_, _ = client.Write(chunk)
		}
	}
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			go relay(client)
		}
	}()
}

func TestWrongAnswersAreCaught(t *testing.T) {
	n := nodetest.Start(t)
	for _, c := range []struct{ name, workload, truth, falsehood, want string }{
		{"instances are missing", "query", `"ip":"`, `"xx":"`, "lists 0 of its 3"},
		{"an instance is there twice", "query", `"ip":"127.64.0.1"`, `"ip":"127.64.0.2"`, "is there twice"},
		{"an instance is a stranger", "query", `"ip":"127.64.0.1"`, `"ip":"127.11.0.1"`, "not its own"},
		{"content is altered", "read", "backend", "backEnd", "not what was last published"},
		{"a pushed list is short", "push", `"ip":"`, `"xx":"`, "has 0 of its 3"},
		{"a listener's content is altered", "listen", "backend", "backEnd", "never published"},
	} {
		t.Run(c.name, func(t *testing.T) {
			opts := small(targetOf(n), c.workload)
			opts.Load.Instances, opts.WarmUp = 3, 100*time.Millisecond
			lie(t, &opts, "warming up", c.truth, c.falsehood)
			results, err := run(t.Context(), opts)
			require.ErrorContains(t, err, c.want)
			require.Positive(t, results[0].Wrong)
		})
	}
}

func TestStormCountsShortLists(t *testing.T) {
	needLinux(t)
	n := nodetest.Start(t)
	opts := small(targetOf(n), "storm")
	lie(t, &opts, "cutting", `"ip":"127.64.0.1"`, `"xx":"127.64.0.1"`)
	results, err := run(t.Context(), opts)
	require.NoError(t, err)
	require.Positive(t, figure(t, results[0], "short lists").Median)
}
