package auth

import (
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestObserveReportsWhatOnWouldRefuse(t *testing.T) {
	withCartTeam(t, Options{Mode: Observe}, func(t *testing.T, n *nodes, a, b *Service) {
		for i, s := range n.all {
			legacy := from("127.0.0."+strconv.Itoa(i+5), "", "")
			legacy.App = "legacy"
			require.NoError(t, identify(t, s, legacy).Require(Read, cartConfig))
		}
		cart := identify(t, b, as("cart", "cart-secret"))
		require.NoError(t, cart.Require(Read, cartConfig))
		require.NoError(t, cart.Require(Write, paymentConfig))

		lines := a.Report(t.Context(), time.Time{}).Observations
		require.Len(t, lines, 2)
		require.Equal(t, Violation{"cart", "", "no-right", Write, Resource{Config, "shop", "PAY", "payment.yaml"}}, lines[0].Violation)
		require.Equal(t, Violation{"", "legacy", "no-credentials", Read, Resource{Config, "shop", "CART", "cart.yaml"}}, lines[1].Violation)
		require.Equal(t, []string{"127.0.0.5", "127.0.0.6"}, lines[1].Addresses)
		require.EqualValues(t, 2, lines[1].Calls)

		require.NoError(t, a.Grant(t.Context(), "carters", Permission{Resource: "shop:PAY:*", Action: Write}))
		require.Len(t, a.Report(t.Context(), time.Time{}).Observations, 1)
		require.Empty(t, a.Report(t.Context(), time.Now().Add(time.Second)).Observations)
		n.network.SetLink("a", "b", false)
		require.Equal(t, []string{"b:8848"}, a.Report(t.Context(), time.Time{}).Unreachable)
	})
}

func TestObserveStillGuardsAdministrationAndEnforcedNamespaces(t *testing.T) {
	withCartTeam(t, Options{Mode: Observe}, func(t *testing.T, _ *nodes, a, b *Service) {
		stranger := identify(t, b, Caller{})
		require.ErrorIs(t, stranger.RequireAdmin(), ErrNoCredentials)
		require.ErrorIs(t, stranger.Operate(Write, cartConfig), ErrNoCredentials)
		require.ErrorIs(t, refusal(t, b, Caller{Operator: true}), ErrNoCredentials)
		require.True(t, stranger.Can(Read, cartConfig))

		require.NoError(t, a.Enforce(t.Context(), "shop", true))
		require.False(t, stranger.Can(Read, cartConfig))
		require.False(t, stranger.Can(Read, Resource{Area: Config}), "all namespaces include the enforced one")
		require.ErrorIs(t, stranger.Require(Read, cartConfig), ErrNoCredentials)
		require.NoError(t, stranger.Require(Read, Resource{Area: Config, Namespace: "public"}))
		require.NoError(t, identify(t, b, as("cart", "cart-secret")).Require(Read, cartConfig))

		require.NoError(t, a.Enforce(t.Context(), "shop", false))
		require.True(t, stranger.Can(Read, cartConfig))
	})
}

func TestAStrangersListIsOneLine(t *testing.T) {
	s := newNodes(t, Options{Mode: Observe}).all[0]
	stranger := identify(t, s, Caller{})
	require.True(t, stranger.Can(Read, cartConfig) && stranger.Can(Read, paymentConfig))
	lines := s.Report(t.Context(), time.Time{}).Observations
	require.Len(t, lines, 1)
	require.Equal(t, "shop:*:config/*", lines[0].Pattern())
}

func TestReportIsBounded(t *testing.T) {
	s := newNodes(t, Options{Mode: Observe}).all[0]
	stranger := identify(t, s, Caller{})
	for i := range maxObservations + 7 {
		require.NoError(t, stranger.Require(Read, Resource{Config, "shop", "G", strconv.Itoa(i)}))
	}
	report := s.Report(t.Context(), time.Time{})
	require.Len(t, report.Observations, maxObservations)
	require.EqualValues(t, 7, report.Dropped)
}
