package node_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/node/nodetest"
	"github.com/rollcall-registry/rollcall/internal/ops"
	"github.com/rollcall-registry/rollcall/internal/server/nacos/nacostest"
)

// BenchmarkAuthOverhead reads from a node with --auth off and from one with
// --auth on in turns, so that both see the same machine. The reader's matching
// permission is its twentieth.
func BenchmarkAuthOverhead(b *testing.B) {
	open, closed := nodetest.Start(b, withAuth("off")), nodetest.Start(b, withAuth("on"))
	addPayments(b, open)
	addPayments(b, closed)
	stranger, user := visitor{t: b, node: open}, addUser(b, closed, "reader", "public:G0:*", auth.Read)
	for i := 18; i >= 0; i-- {
		resource := fmt.Sprintf("public:PAY:*/payment%.*s*", i, "------------------")
		require.NoError(b, nodetest.Change(b, closed, ops.Grant, admin, ops.RolePermission{Role: "reader", Resource: resource, Action: auth.Read}))
	}
	plain, withToken := stranger.dial(nacostest.Options{Group: "PAY"}), user.dial(nacostest.Options{Group: "PAY"})
	config := func(c *nacostest.Conn) func() error {
		return func() error { _, err := c.Get(b.Context(), "payment"); return err }
	}
	service := func(c *nacostest.Conn) func() error {
		return func() error { _, err := c.Query(b.Context(), "payment"); return err }
	}
	overHTTP := func(n *nodetest.Node, credentials string) func() error {
		return func() error {
			status, answer := visitor{t: b, node: n}.ask("GET /nacos/v1/cs/configs?dataId=payment&group=PAY"+credentials, "")
			if status != http.StatusOK {
				return fmt.Errorf("%d: %s", status, answer)
			}
			return nil
		}
	}
	compare(b, "grpc-config", config(plain), config(withToken))
	compare(b, "grpc-service", service(plain), service(withToken))
	compare(b, "http-token", overHTTP(open, ""), overHTTP(closed, "&accessToken="+user.token))
	compare(b, "http-password", overHTTP(open, ""), overHTTP(closed, "&username=reader&password=reader-hush"))
}

// compare reports the median of what on takes longer than off in a pair of calls, and the half width of
// its 95% confidence interval. The order is random, since a call shares the machine with what the last left to do.
func compare(b *testing.B, name string, off, on func() error) {
	b.Run(name, func(b *testing.B) {
		calls := [2]func() error{off, on}
		var without, added []time.Duration
		for b.Loop() {
			var spent [2]time.Duration
			for _, i := range rand.Perm(2) {
				start := time.Now()
				if err := calls[i](); err != nil {
					b.Fatal(err)
				}
				spent[i] = time.Since(start)
			}
			without, added = append(without, spent[0]), append(added, spent[1]-spent[0])
		}
		base, margin := quantile(without, 0.5), min(0.5, 0.98/math.Sqrt(float64(len(added))))
		b.ReportMetric(0, "ns/op")
		b.ReportMetric(base, "ns/call-off")
		b.ReportMetric(100*quantile(added, 0.5)/base, "%added")
		b.ReportMetric(50*(quantile(added, 0.5+margin)-quantile(added, 0.5-margin))/base, "%error")
	})
}

// quantile is not moved by the odd pause of the machine, which a mean would charge to one side.
func quantile(times []time.Duration, q float64) float64 {
	slices.Sort(times)
	return float64(times[int(q*float64(len(times)-1))])
}
