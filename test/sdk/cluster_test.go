package sdk_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/test/harness"
	"github.com/rollcall-registry/rollcall/test/harness/gosdk"
)

// Each node dies in turn, so each connection loses its node at least once.
func TestFailover(t *testing.T) {
	t.Parallel()
	forEach(t, []sdk{java1, java2, java3, go1, go2}, func(t *testing.T, s sdk) {
		nodes := harness.StartCluster(t, 3)
		cart := s.start(t, settings{servers: nodes.Addrs()})
		provider := harness.NewProvider(t)
		cart.register(service, provider)
		cart.do("listen", dataID)
		cart.do("subscribe", service)
		cart.do("subscribe", "stock")
		cart.sees(service, provider)

		lists := cart.watch("instances", service, func() {
			for i, victim := range nodes {
				survivor := nodes[(i+1)%len(nodes)]
				victim.Kill()
				survivor.WaitRegistered(service, provider)

				content := fmt.Sprintf("limit=%d", i)
				harness.Eventually(t, "a leader", func() error { return survivor.Publish(dataID, content) })
				cart.hears(dataID, content)

				stock, client := harness.NewProvider(t), gosdk.Naming(t, []string{survivor.Addr()})
				gosdk.Register(t, client, "stock", stock)
				cart.sees("stock", stock)
				gosdk.Deregister(t, client, "stock", stock)
				client.CloseClient()

				victim.Start()
			}
		})
		for _, list := range lists {
			require.Equal(t, []string{provider.Addr}, list, "a list during the failovers")
		}
	})
}

// The Go SDK replays its registrations once for each connection. A node that
// accepted a connection and then refused them would lose them for good.
func TestGoClientsReturnToANodeThatStartsAlone(t *testing.T) {
	t.Parallel()
	nodes := harness.StartCluster(t, 3)
	providers := make([]*harness.Provider, 200)
	for i := range providers {
		providers[i] = harness.NewProvider(t)
		gosdk.Register(t, gosdk.Naming(t, nodes.Addrs()), service, providers[i])
	}
	for _, node := range nodes {
		node.WaitRegistered(service, providers...)
	}

	nodes.Kill()
	othersDue := time.After(20 * time.Second)
	nodes[0].Start()
	nodes[0].WaitRegistered(service, providers...)
	<-othersDue
	nodes[1:].Start()
	for _, node := range nodes {
		node.WaitRegistered(service, providers...)
	}
}
