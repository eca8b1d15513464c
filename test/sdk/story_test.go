package sdk_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/test/harness"
)

const (
	dataID  = "cart.properties"
	service = "cart"
)

func TestStory(t *testing.T) {
	t.Parallel()
	forEach(t, allSDKs, func(t *testing.T, s sdk) {
		node := harness.StartNode(t)
		story(t, s, node, settings{servers: []string{node.Addr()}})
	})
}

// story is the life of two applications on one SDK. The cart provides a service
// and has a config; the shop consumes that service.
func story(t *testing.T, s sdk, node *harness.Node, with settings) {
	t.Helper()
	cart, shop := s.start(t, with), s.start(t, with)
	first, second := harness.NewProvider(t), harness.NewProvider(t)

	cart.do("publish", dataID, "limit=10")
	require.Equal(t, "limit=10", cart.do("get", dataID))
	cart.do("listen", dataID)
	shop.do("publish", dataID, "limit=bad")
	cart.hears(dataID, "limit=bad")
	require.Equal(t, 10, limitOf(cart, 10), "the application rejects what it cannot parse")
	shop.do("publish", dataID, "limit=20")
	cart.hears(dataID, "limit=20")

	cart.register(service, first)
	shop.do("subscribe", service)
	shop.sees(service, first)
	cart.deregister(service, first)
	if s.ignoresEmptyLists {
		node.WaitHealthy(service)
	} else {
		shop.sees(service)
	}
	cart.register(service, first)
	shop.sees(service, first)

	heard := cart.watch("config", dataID, func() {
		node.Kill()
		if !s.hasNoFallback {
			require.Equal(t, "limit=20", cart.do("get", dataID), "the SDK's snapshot, while the server is down")
		}
		node.Start()
		node.WaitRegistered(service, first)
	})
	for _, content := range heard {
		require.Equal(t, []string{"limit=20"}, content, "what the listener heard during the restart")
	}
	require.Equal(t, 20, limitOf(cart, 10))

	// The shop's own connections may still be on their way back.
	shop.retry("register", service, second.IP, fmt.Sprint(second.Port))
	shop.sees(service, first, second)
	require.NoError(t, node.Publish(dataID, "limit=30"))
	cart.hears(dataID, "limit=30")
}

// limitOf plays the application: it starts with a limit, and takes each one
// that its listener hears unless that is not a number.
func limitOf(a *app, limit int) int {
	for _, content := range a.history("config", dataID) {
		if len(content) == 1 {
			_, _ = fmt.Sscanf(content[0], "limit=%d", &limit) // A failed scan leaves limit alone.
		}
	}
	return limit
}
