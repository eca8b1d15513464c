package mesh_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/miekg/dns"
	"github.com/stretchr/testify/require"
)

func (s server) query(network, name string, kind uint16) *dns.Msg {
	s.t.Helper()
	client := dns.Client{Net: network, Timeout: time.Minute}
	reply, _, err := client.Exchange(new(dns.Msg).SetQuestion(name+".", kind), s.Settings.DNSListen)
	require.NoError(s.t, err)
	return reply
}

func records(section []dns.RR) (all []string) {
	for _, rr := range section {
		all = append(all, strings.Join(strings.Fields(rr.String())[3:], " "))
	}
	return all
}

func TestDNS(t *testing.T) {
	t.Parallel()
	s := start(t)
	s.put(key("orders"), "127.0.0.1", 9)
	s.put(key("orders"), "127.0.0.3", 1)
	own, _, _ := strings.Cut(s.Settings.DNSListen, ":")
	for _, c := range []struct {
		name string
		kind uint16
		code int
		want []string
	}{
		{strings.ToUpper(ordersHost), dns.TypeA, dns.RcodeSuccess, []string{"A 127.0.0.1", "A 127.0.0.3"}},
		{ordersHost, dns.TypeAAAA, dns.RcodeSuccess, nil},
		{"_http._tcp." + ordersHost, dns.TypeSRV, dns.RcodeSuccess, []string{"SRV 0 900 8080 7f000001.addr.nacos.", "SRV 0 100 8080 7f000003.addr.nacos."}},
		{"7f000003.addr.nacos", dns.TypeA, dns.RcodeSuccess, []string{"A 127.0.0.3"}},
		{"nacos", dns.TypeNS, dns.RcodeSuccess, []string{"NS ns.addr.nacos."}},
		{"ns.addr.nacos", dns.TypeA, dns.RcodeSuccess, []string{"A " + own}},
		{"public.nacos", dns.TypeNS, dns.RcodeSuccess, nil},
		{ordersHost, dns.TypeTXT, dns.RcodeSuccess, nil},
		{"_tcp." + ordersHost, dns.TypeA, dns.RcodeSuccess, nil},
		{"public.nacos", dns.TypeA, dns.RcodeSuccess, nil},
		{"_grpc._tcp." + ordersHost, dns.TypeSRV, dns.RcodeNameError, nil},
		{"7f000002.addr.nacos", dns.TypeA, dns.RcodeNameError, nil},
		{"other.nacos", dns.TypeA, dns.RcodeNameError, nil},
		{"example.com", dns.TypeA, dns.RcodeRefused, nil},
	} {
		for _, network := range []string{"udp", "tcp"} {
			reply := s.query(network, c.name, c.kind)
			require.Equal(t, c.code, reply.Rcode, c.name)
			require.ElementsMatch(t, c.want, records(reply.Answer), c.name)
			require.Equal(t, c.want == nil && c.code != dns.RcodeRefused, len(reply.Ns) == 1, "a denial has a SOA")
			require.Equal(t, c.name+".", reply.Question[0].Name)
		}
	}
	require.Len(t, s.query("udp", "_http._tcp."+ordersHost, dns.TypeSRV).Extra, 2)

	for i := range 100 {
		s.put(key("orders"), fmt.Sprint("127.0.1.", i), 1)
	}
	require.True(t, s.query("udp", ordersHost, dns.TypeA).Truncated)
	require.Len(t, s.query("tcp", ordersHost, dns.TypeA).Answer, 102)
}
