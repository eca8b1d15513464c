package cli_test

import (
	"net"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/internal/naming/inspect"
	"github.com/rollcall-registry/rollcall/internal/node/nodetest"
	"github.com/rollcall-registry/rollcall/internal/server/nacos/nacostest"
	"github.com/rollcall-registry/rollcall/internal/server/nacos/wire"
)

func connectSDK(t *testing.T, n *nodetest.Node, options nacostest.Options) *nacostest.Conn {
	conn, err := nacostest.Dial(t.Context(), n.GRPCAddress(), options)
	require.NoError(t, err)
	t.Cleanup(conn.Close)
	return conn
}

// provide registers an instance of orders whose port accepts, and returns its address.
func provide(t *testing.T, n *nodetest.Node) (string, *nacostest.Conn) {
	port, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { port.Close() })
	conn := connectSDK(t, n, nacostest.Options{Agent: "provider\x1b[2J"})
	require.NoError(t, conn.Register(t.Context(), "orders", wire.Instance{
		IP: "127.0.0.1", Port: port.Addr().(*net.TCPAddr).Port, Weight: 1, Healthy: true, Enabled: true, Ephemeral: true,
	}))
	return port.Addr().String(), conn
}

// consume subscribes to orders, as a client that keeps no copy of its list. A
// deaf consumer acknowledges no push.
func consume(t *testing.T, n *nodetest.Node, ip string, deaf bool) {
	conn := connectSDK(t, n, nacostest.Options{ClientIP: ip, Agent: "Rollcall-Go-Client:v1", OnPush: func(*wire.Payload) bool { return !deaf }})
	_, err := conn.Subscribe(t.Context(), "orders")
	require.NoError(t, err)
}

// shows waits until a command prints a line with all the words.
func shows(t *testing.T, n *nodetest.Node, command string, words ...string) {
	t.Helper()
	eventually(t, func() bool {
		for line := range strings.Lines(against(t, n, strings.Fields(command)...).out) {
			found := true
			for _, word := range words {
				found = found && strings.Contains(line, word)
			}
			if found {
				return true
			}
		}
		return false
	})
}

func TestServiceShowNamesHeldInstancesAndSlowSubscribers(t *testing.T) {
	t.Parallel()
	n := nodetest.Start(t)
	live, _ := provide(t, n)
	held, conn := provide(t, n)
	consume(t, n, "127.0.0.7", false)
	consume(t, n, "127.0.0.8", true)
	require.Contains(t, succeed(t, n, "eviction", "freeze", "1h"), "frozen until")
	conn.Close()

	shows(t, n, "service show orders", held, "held", "eviction is frozen")
	shows(t, n, "service show DEFAULT_GROUP@@orders", live, "healthy", `provider\x1b[2J`)
	shows(t, n, "service show orders", "127.0.0.7", "current")
	shows(t, n, "service show orders", "127.0.0.8", "lagging")
	shows(t, n, "eviction status", held, "connection-closed")
	list := decode[[]inspect.ServiceOverview](t, n, "service", "list")
	require.Equal(t, []int{2, 2, 1}, []int{list[0].Instances, list[0].Serving, list[0].Held})
	require.Equal(t, 1, against(t, n, "service", "show", "absent").code)

	require.Equal(t, 1, against(t, n, "eviction", "release").code)
	require.Equal(t, "Removed "+held+" of orders.\n", succeed(t, n, "eviction", "release", "--all"))
	require.Contains(t, succeed(t, n, "eviction", "unfreeze"), "Eviction is on. 0 held")
	require.Equal(t, 2, strings.Count(succeed(t, n, "timeline", "--kind", "freeze"), "\n"))
}
