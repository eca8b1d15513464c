package node_test

import (
	"crypto/rand"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/internal/base/seal/sealtest"
	"github.com/rollcall-registry/rollcall/internal/node"
	"github.com/rollcall-registry/rollcall/internal/node/nodetest"
	"github.com/rollcall-registry/rollcall/internal/server/nacos/nacostest"
)

// BenchmarkProtectionOverhead calls a cluster without a data key or an audit log, and one with both, in turns.
// It calls nodes of the same role, since a follower's publish has further to go than the leader's.
func BenchmarkProtectionOverhead(b *testing.B) {
	for _, size := range []int{1, 3} {
		b.Run(fmt.Sprint("nodes=", size), func(b *testing.B) {
			bare := filledCluster(b, size, node.WithoutAudit)
			protected := filledCluster(b, size, func(s *node.Settings) { s.DataKey = sealtest.Key("a") })
			off, on := workloadAt(b, bare, true), workloadAt(b, protected, true)
			compare(b, "grpc-read", off.grpcRead, on.grpcRead)
			compare(b, "http-read", off.httpRead, on.httpRead)
			compare(b, "publish", off.publish, on.publish)
			if size > 1 {
				compare(b, "publish-at-follower", workloadAt(b, bare, false).publish, workloadAt(b, protected, false).publish)
			}
		})
	}
}

const workloadConfigs = 500

// filledCluster has restarted since its configs were written, so that reads come from the state file.
func filledCluster(b *testing.B, size int, change func(*node.Settings)) []*nodetest.Node {
	nodes := nodetest.Cluster(b, size, change)
	filler := workloadAt(b, nodes, true)
	for range workloadConfigs {
		require.NoError(b, filler.publish())
	}
	for _, n := range nodes {
		n.Restart()
	}
	return nodes
}

// A configWorkload goes round configs of 2 KiB.
type configWorkload struct {
	visitor
	conn *nacostest.Conn
	turn int
}

func workloadAt(b *testing.B, nodes []*nodetest.Node, leader bool) *configWorkload {
	leads := func(n *nodetest.Node) bool { return n.Leads() }
	require.Eventually(b, func() bool { return slices.ContainsFunc(nodes, leads) }, time.Minute, 10*time.Millisecond)
	v := visitor{t: b, node: nodes[slices.IndexFunc(nodes, func(n *nodetest.Node) bool { return leads(n) == leader })]}
	return &configWorkload{visitor: v, conn: v.dial(nacostest.Options{Group: "G"})}
}

func (w *configWorkload) next() string {
	w.turn++
	return strconv.Itoa(w.turn % workloadConfigs)
}

func (w *configWorkload) publish() error {
	return w.conn.Publish(w.t.Context(), w.next(), strings.Repeat("timeout: 3000 # \n", 120)+rand.Text())
}

func (w *configWorkload) grpcRead() error {
	_, err := w.conn.Get(w.t.Context(), w.next())
	return err
}

func (w *configWorkload) httpRead() error {
	if status, answer := w.ask("GET /nacos/v1/cs/configs?group=G&dataId="+w.next(), ""); status != http.StatusOK {
		return fmt.Errorf("%d: %s", status, answer)
	}
	return nil
}
