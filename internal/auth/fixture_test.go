package auth

import (
	"context"
	"log/slog"
	"net/netip"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/crypto/bcrypt"

	"github.com/rollcall-registry/rollcall/internal/cluster/durable/durabletest"
	"github.com/rollcall-registry/rollcall/internal/cluster/peer"
	"github.com/rollcall-registry/rollcall/internal/cluster/peer/peertest"
	"github.com/rollcall-registry/rollcall/internal/timeline"
)

var (
	cartConfig    = Resource{Area: Config, Namespace: "shop", Group: "CART", Name: "cart.yaml"}
	paymentConfig = Resource{Area: Config, Namespace: "shop", Group: "PAY", Name: "payment.yaml"}
	cartRight     = Permission{Resource: "shop:CART:*", Action: ReadWrite}
)

// nodes is a cluster whose first node leads.
type nodes struct {
	network *peertest.Network
	logs    []*durabletest.Log
	all     []*Service
}

func newNodes(t testing.TB, options ...Options) *nodes {
	n := &nodes{network: peertest.NewNetwork()}
	var group durabletest.Group
	for i, o := range options {
		n.logs = append(n.logs, group.Add())
		o.Log, o.Net = n.logs[i], n.network.Join(peer.ID(rune('a'+i)))
		o.DataDir, o.HashCost = t.TempDir(), bcrypt.MinCost
		o.Logger, o.Timeline = slog.New(slog.DiscardHandler), timeline.RecorderFunc(func(timeline.Event) {})
		s, err := New(o)
		require.NoError(t, err)
		n.all = append(n.all, s)
	}
	return n
}

// run lets every node's upkeep work for a while. It needs virtual time.
func (n *nodes) run(t *testing.T, d time.Duration) {
	ctx, cancel := context.WithTimeout(t.Context(), d)
	defer cancel()
	var wg sync.WaitGroup
	for _, s := range n.all {
		wg.Go(func() { s.Run(ctx) })
	}
	wg.Wait()
}

// restart gives node i a new process on the same data.
func (n *nodes) restart(t *testing.T, i int, change func(*Options)) *Service {
	o := n.all[i].options
	change(&o)
	s, err := New(o)
	require.NoError(t, err)
	require.NoError(t, n.logs[i].Load())
	n.all[i] = s
	return s
}

// addCartTeam makes a key, and user "cart" with cartRight.
func addCartTeam(t testing.TB, s *Service) {
	ctx := t.Context()
	require.NoError(t, s.RotateKey(ctx, 0))
	require.NoError(t, s.CreateUser(ctx, "cart", "cart-secret"))
	require.NoError(t, s.Bind(ctx, "carters", "cart"))
	require.NoError(t, s.Grant(ctx, "carters", cartRight))
}

// withCartTeam runs test in virtual time on two nodes that know the cart team.
func withCartTeam(t *testing.T, o Options, test func(t *testing.T, n *nodes, a, b *Service)) {
	synctest.Test(t, func(t *testing.T) {
		n := newNodes(t, o, o)
		addCartTeam(t, n.all[0])
		test(t, n, n.all[0], n.all[1])
	})
}

func from(ip, user, password string) Caller {
	return Caller{
		Client:      Client{Remote: netip.AddrPortFrom(netip.MustParseAddr(ip), 40000)},
		Credentials: Credentials{Username: user, Password: password},
	}
}

func as(user, password string) Caller { return from("127.0.0.1", user, password) }

func logIn(t testing.TB, s *Service, user, password string) Caller {
	session, err := s.Login(t.Context(), as(user, password))
	require.NoError(t, err)
	return Caller{Credentials: Credentials{Token: session.Token}}
}

func identify(t testing.TB, s *Service, c Caller) Principal {
	p, err := s.Identify(t.Context(), c)
	require.NoError(t, err)
	return p
}

func refusal(t testing.TB, s *Service, c Caller) error {
	_, err := s.Identify(t.Context(), c)
	return err
}
