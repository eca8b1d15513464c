// Package nodetest runs whole nodes inside a test, on loopback.
package nodetest

import (
	"context"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"runtime"
	"testing"
	"time"

	"github.com/alecthomas/kong"
	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/node"
	"github.com/rollcall-registry/rollcall/internal/ops"
)

// patience is how long a test waits for something that takes milliseconds on
// an idle machine.
const patience = time.Minute

// Node is a node that stops when its test ends.
type Node struct {
	*node.Node
	// Settings are what the next Restart uses.
	Settings node.Settings
	t        testing.TB
}

// Start returns a single node that is ready. Each change edits the defaults.
func Start(t testing.TB, changes ...func(*node.Settings)) *Node {
	t.Helper()
	return Cluster(t, 1, changes...)[0]
}

// Cluster returns the nodes of a new cluster once all are ready.
func Cluster(t testing.TB, size int, changes ...func(*node.Settings)) []*Node {
	t.Helper()
	addresses := make([]string, size)
	for i := range addresses {
		addresses[i] = Address()
	}
	nodes := make([]*Node, size)
	for i, address := range addresses {
		n := &Node{t: t}
		require.NoError(t, kong.ApplyDefaults(&n.Settings))
		n.Settings.Listen, n.Settings.DataDir, n.Settings.ShedTime = address, t.TempDir(), 0
		if size > 1 {
			n.Settings.Peers, n.Settings.ClusterSecret = addresses, "a secret that only these tests know"
		}
		for _, change := range changes {
			change(&n.Settings)
		}
		n.start()
		nodes[i] = n
	}
	for _, n := range nodes {
		n.await()
	}
	return nodes
}

// Address returns a loopback address whose port, and the two that a node
// derives from it, lie below those that the system hands out.
func Address() string {
	host := "127.0.0.1" // Other systems have no further loopback addresses by default.
	if runtime.GOOS == "linux" {
		host = fmt.Sprintf("127.%d.%d.%d", 1+rand.IntN(254), rand.IntN(256), 1+rand.IntN(254))
	}
	return fmt.Sprintf("%s:%d", host, 10_000+rand.IntN(20_000))
}

// URL is the node's HTTP address as a URL without a path.
func (n *Node) URL() string { return "http://" + n.HTTPAddress() }

// Restart stops the node if it runs, starts it again and waits until it is ready.
func (n *Node) Restart() {
	n.t.Helper()
	require.NoError(n.t, n.Stop())
	n.start()
	n.await()
}

func (n *Node) start() {
	n.t.Helper()
	started, err := node.Start(n.Settings, slog.New(slog.NewTextHandler(n.t.Output(), nil)).With("node", n.Settings.Listen))
	require.NoError(n.t, err)
	n.t.Cleanup(func() { require.NoError(n.t, started.Stop()) })
	n.Node = started
}

func (n *Node) await() {
	n.t.Helper()
	ctx, cancel := context.WithTimeout(n.t.Context(), patience)
	defer cancel()
	require.NoError(n.t, n.AwaitReady(ctx), "%s never became ready", n.Settings.Listen)
}

// Change carries out an operation without a result on the node.
func Change[In any](t testing.TB, n *Node, op ops.Operation[In, ops.None], caller auth.Caller, in In) error {
	_, err := op.Do(t.Context(), n.Ops(), caller, in)
	return err
}
