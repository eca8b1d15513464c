package node_test

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/internal/base/seal/sealtest"
	"github.com/rollcall-registry/rollcall/internal/node"
	"github.com/rollcall-registry/rollcall/internal/node/nodetest"
	"github.com/rollcall-registry/rollcall/internal/server/nacos/nacostest"
)

// BenchmarkProtectionOverhead calls a cluster without a data key or an audit log, and one with both, in turns.
// The configs have 2 KiB and were written before a restart, so that reads come from the state file.
func BenchmarkProtectionOverhead(b *testing.B) {
	const configs = 500
	content := strings.Repeat("timeout: 3000 # \n", 120)
	bare := node.WithoutAudit
	protected := func(s *node.Settings) { s.DataKey = sealtest.Key("a") }
	type calls struct{ grpcRead, httpRead, publish func() error }
	start := func(size int, change func(*node.Settings)) calls {
		n := nodetest.Cluster(b, size, change)[0]
		conn, turn := visitor{t: b, node: n}.dial(nacostest.Options{Group: "G"}), 0
		next := func() string { turn++; return strconv.Itoa(turn % configs) }
		publish := func() error { return conn.Publish(b.Context(), next(), content+strconv.Itoa(turn)) }
		for range configs {
			require.NoError(b, publish())
		}
		n.Restart()
		conn = visitor{t: b, node: n}.dial(nacostest.Options{Group: "G"})
		return calls{
			publish:  publish,
			grpcRead: func() error { _, err := conn.Get(b.Context(), next()); return err },
			httpRead: func() error {
				if status, answer := (visitor{t: b, node: n}).ask("GET /nacos/v1/cs/configs?group=G&dataId="+next(), ""); status != http.StatusOK {
					return fmt.Errorf("%d: %s", status, answer)
				}
				return nil
			},
		}
	}
	for _, size := range []int{1, 3} {
		off, on := start(size, bare), start(size, protected)
		compare(b, fmt.Sprintf("nodes=%d/grpc-read", size), off.grpcRead, on.grpcRead)
		compare(b, fmt.Sprintf("nodes=%d/http-read", size), off.httpRead, on.httpRead)
		compare(b, fmt.Sprintf("nodes=%d/publish", size), off.publish, on.publish)
	}
}
