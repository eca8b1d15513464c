package ops_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/internal/naming/catalog"
)

func TestAnUnnamedApplicationIsNamedAfterWhatItRegisters(t *testing.T) {
	onStage(t, 1, func(t *testing.T, s *stage) {
		n, host := s.nodes[0], s.actor().addr.IP
		start := func(app string, port int, services ...string) *actor {
			a := s.actor()
			a.caller.App, a.caller.IP, a.addr = app, host, catalog.Addr{IP: host, Port: port}
			s.subscribe(n, a)
			for _, name := range services {
				s.register(a, catalog.ServiceKey{Namespace: "public", Group: "DEFAULT_GROUP", Name: name})
			}
			return a
		}
		nameOf := func(a *actor) string {
			for _, subscriber := range s.explain(ordersTarget).Services[0].Subscribers {
				if subscriber.Client.ConnID == a.caller.ConnID {
					return subscriber.Client.Name()
				}
			}
			return "not found"
		}
		s.provider(n)
		cart, job, named := start("unknown", 1, "cart"), start("unknown", 2), start("billing", 3, "invoices")
		require.Equal(t, []string{"cart", "", "billing"}, []string{nameOf(cart), nameOf(job), nameOf(named)})
		require.Equal(t, "cart", n.service.Instances.NameOn(host, 1))
		require.Empty(t, n.service.Instances.NameOn(host, 2), "only one of two processes can be cart")

		both := start("", 4, "stock", "prices")
		require.Equal(t, []string{"cart", ""}, []string{nameOf(cart), nameOf(both)})
		require.Empty(t, n.service.Instances.NameOn(host, 1))
	})
}
