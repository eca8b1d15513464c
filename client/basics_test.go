package client_test

import (
	"crypto/rand"
	"os/exec"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/client"
	"github.com/rollcall-registry/rollcall/internal/node/nodetest"
)

func TestBasicCalls(t *testing.T) {
	t.Parallel()
	basicCalls(t, nodetest.Start(t).HTTPAddress())
}

// basicCalls must also pass on Nacos, whose reads lag its writes.
func basicCalls(t *testing.T, address string) {
	t.Helper()
	ctx, c, provider := t.Context(), connect(t, address), connect(t, address)
	key := client.Key{DataID: rand.Text()}
	_, err := c.Get(ctx, key)
	require.ErrorIs(t, err, client.ErrNotFound)

	var seen atomic.Pointer[client.Config]
	require.NoError(t, c.Watch(ctx, key, func(config client.Config) error { seen.Store(&config); return nil }))
	const exact = "\ufeffa: 一\r\n"
	publish(t, c, key.DataID, exact)
	eventually(t, "the first version", func() bool { return seen.Load().Content == exact })
	got, err := c.Get(ctx, key)
	require.NoError(t, err)
	require.Equal(t, client.Config{Content: exact, Source: client.FromServer}, got)
	require.Error(t, c.Publish(ctx, key, client.Publication{Content: "lost", IfMD5: client.Config{Content: "other"}.MD5()}))
	require.NoError(t, c.Publish(ctx, key, client.Publication{Content: "second", IfMD5: got.MD5()}))
	eventually(t, "the second version", func() bool { return seen.Load().Content == "second" })
	require.NoError(t, c.Delete(ctx, key))
	eventually(t, "the deletion", func() bool { return seen.Load().Content == "" })

	service := client.Service{Name: rand.Text(), Group: "SHOP"}
	subscription, err := c.Subscribe(ctx, service)
	require.NoError(t, err)
	_, err = subscription.Pick()
	require.ErrorIs(t, err, client.ErrNoInstance)
	for port := 1; port <= 3; port++ {
		require.NoError(t, provider.Register(ctx, service, client.Instance{IP: "127.0.0.9", Port: port}))
	}
	awaitAddrs(t, subscription, "127.0.0.9:1", "127.0.0.9:2", "127.0.0.9:3")
	require.NoError(t, provider.Deregister(ctx, service, client.Instance{IP: "127.0.0.9", Port: 2}))
	awaitAddrs(t, subscription, "127.0.0.9:1", "127.0.0.9:3")
	require.NoError(t, provider.Shutdown(ctx))
	awaitAddrs(t, subscription)
	require.ErrorIs(t, provider.Delete(ctx, key), client.ErrClosed)
}

func TestLinksNoneOfTheServer(t *testing.T) {
	t.Parallel()
	out, err := exec.CommandContext(t.Context(), "go", "list", "-deps", "./...").Output()
	require.NoError(t, err)
	var internal []string
	for name := range strings.FieldsSeq(string(out)) {
		if name, ok := strings.CutPrefix(name, "github.com/rollcall-registry/rollcall/internal/"); ok {
			internal = append(internal, name)
		}
	}
	require.ElementsMatch(t, []string{"base/aesplugin", "base/clock", "base/parallel", "base/wake", "nacosclient/rpc", "server/nacos/wire"}, internal)
}

func TestAddrOfAnIPv6Instance(t *testing.T) {
	for _, ip := range []string{"::1", "[::1]"} {
		require.Equal(t, "[::1]:80", client.Instance{IP: ip, Port: 80}.Addr())
	}
}
