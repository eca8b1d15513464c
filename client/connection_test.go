package client_test

import (
	"context"
	"io"
	"net"
	"net/netip"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/client"
	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/base/certs"
	"github.com/rollcall-registry/rollcall/internal/base/certs/certstest"
	"github.com/rollcall-registry/rollcall/internal/node"
	"github.com/rollcall-registry/rollcall/internal/node/nodetest"
	"github.com/rollcall-registry/rollcall/internal/ops"
)

// The nodes are strangers, so whatever the second has, the client brought there.
func TestRedoOnTheNextServer(t *testing.T) {
	t.Parallel()
	ctx, first, second, dir := t.Context(), nodetest.Start(t), nodetest.Start(t), t.TempDir()
	publish(t, connect(t, first.HTTPAddress()), "limit", "1")
	publish(t, connect(t, second.HTTPAddress()), "limit", "2")
	require.NoError(t, second.Stop())
	c := connect(t, "", in(dir), func(o *client.Options) { o.Servers = []string{second.Settings.Listen, first.Settings.Listen} })
	require.NoError(t, c.Register(ctx, orders, client.Instance{IP: "127.0.0.9", Port: 1}))
	subscription, err := c.Subscribe(ctx, orders)
	require.NoError(t, err)
	value, err := client.NewValue(ctx, c, client.Key{DataID: "limit"}, strconv.Atoi)
	require.NoError(t, err)

	require.NoError(t, first.Stop())
	awaitAddrs(t, subscription, "127.0.0.9:1")
	saved, err := connect(t, first.Settings.Listen, in(dir)).Subscribe(ctx, orders)
	require.NoError(t, err)
	awaitAddrs(t, saved, "127.0.0.9:1")

	second.Restart()
	require.NoError(t, connect(t, second.HTTPAddress()).Register(ctx, orders, client.Instance{IP: "127.0.0.9", Port: 2}))
	awaitAddrs(t, subscription, "127.0.0.9:1", "127.0.0.9:2")
	eventually(t, "the second server's config", func() bool { return value.Load() == 2 })
}

func TestMuteConnectionIsReplaced(t *testing.T) {
	t.Parallel()
	n, front := nodetest.Start(t), netip.MustParseAddrPort(nodetest.Address())
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", netip.AddrPortFrom(front.Addr(), front.Port()+1000).String())
	require.NoError(t, err)
	defer listener.Close()
	var latest atomic.Pointer[net.Conn]
	go func() {
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			defer near.Close()
			if far, err := new(net.Dialer).DialContext(t.Context(), "tcp", n.GRPCAddress()); err == nil {
				defer far.Close()
				latest.Store(&far)
				go io.Copy(near, far) //nolint:errcheck // It ends with either socket.
				go io.Copy(far, near) //nolint:errcheck // Likewise.
			}
		}
	}()
	var subscription *client.Subscription
	c := connect(t, front.String(), func(o *client.Options) { o.Timeout = 2 * time.Second })
	eventually(t, "a subscription", func() bool { subscription, err = c.Subscribe(t.Context(), orders); return err == nil })

	require.NoError(t, (*latest.Load()).Close()) // The client's side stays open.
	require.NoError(t, connect(t, n.HTTPAddress()).Register(t.Context(), orders, client.Instance{IP: "127.0.0.9", Port: 1}))
	awaitAddrs(t, subscription, "127.0.0.9:1")
}

func TestLoginOverTLSAndRefusal(t *testing.T) {
	t.Parallel()
	var trust certs.Files
	n := nodetest.Start(t, func(s *node.Settings) {
		trust = certstest.NewAuthority(t).Issue("node", netip.MustParseAddrPort(s.Listen).Addr().String())
		s.Auth, s.AdminPassword, s.TokenTTL, s.TLSCert, s.TLSKey = "on", "the administrator's", 2*time.Second, trust.Cert, trust.Key
	})
	secure, err := certs.Client(certs.Files{CA: trust.CA})
	require.NoError(t, err)
	ctx, dir, key := t.Context(), t.TempDir(), client.Key{DataID: "limit"}
	as := func(user, password string) *client.Client {
		return connect(t, n.Settings.Listen, in(dir), func(o *client.Options) { o.TLS, o.Username, o.Password = secure, user, password })
	}
	admin := as("nacos", n.Settings.AdminPassword)
	publish(t, admin, "limit", "1")
	time.Sleep(n.Settings.TokenTTL + time.Second)
	_, err = admin.Get(ctx, key)
	require.NoError(t, err, "the token is renewed")

	caller := auth.Caller{Credentials: auth.Credentials{Username: "nacos", Password: n.Settings.AdminPassword}}
	require.NoError(t, nodetest.Change(t, n, ops.CreateUser, caller, ops.Body(ops.NewUser{Name: "ann", Password: "one without rights"})))
	for _, refused := range []*client.Client{as("ann", "one without rights"), as("ann", "a wrong one"), as("", "")} {
		_, err = admin.Get(ctx, key) // It leaves a snapshot.
		require.NoError(t, err)
		_, err = refused.Get(ctx, key)
		require.ErrorIs(t, err, client.ErrRefused)
	}
	require.NoError(t, n.Stop())
	_, err = as("", "").Get(ctx, key)
	require.ErrorIs(t, err, client.ErrUnavailable, "the refusal removed the snapshot")
}

func TestPickFollowsWeightsAndShutdownDrainsFirst(t *testing.T) {
	t.Parallel()
	ctx, n := t.Context(), nodetest.Start(t)
	heavy, light := connect(t, n.HTTPAddress()), connect(t, n.HTTPAddress())
	require.NoError(t, heavy.Register(ctx, orders, client.Instance{IP: "127.0.0.9", Port: 1, Weight: 9}))
	require.NoError(t, light.Register(ctx, orders, client.Instance{IP: "127.0.0.9", Port: 2}))
	subscription, err := connect(t, n.HTTPAddress()).Subscribe(ctx, orders)
	require.NoError(t, err)
	share := func() (n int) {
		for range 10_000 {
			picked, err := subscription.Pick()
			require.NoError(t, err)
			if picked.Port == 1 {
				n++
			}
		}
		return n
	}
	require.InDelta(t, 9000, share(), 300)
	require.NoError(t, heavy.Shutdown(ctx))
	require.Zero(t, share(), "when Shutdown returns, no caller picks it")
}

func TestDeregisterCountsAfterItsContextEnded(t *testing.T) {
	t.Parallel()
	c := connect(t, nodetest.Start(t).HTTPAddress())
	const instances = 10
	for port := 1; port <= instances; port++ {
		require.NoError(t, c.Register(t.Context(), orders, client.Instance{IP: "127.0.0.9", Port: port}))
	}
	subscription, err := c.Subscribe(t.Context(), orders)
	require.NoError(t, err)
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	for port := 1; port <= instances; port++ {
		_ = c.Deregister(ended, orders, client.Instance{IP: "127.0.0.9", Port: port}) // The server is told later.
	}
	awaitAddrs(t, subscription)
}
