package dns

import (
	"net/netip"
	"strings"
	"testing"

	"github.com/miekg/dns"
	"github.com/stretchr/testify/require"
)

func TestIPv6(t *testing.T) {
	ip := netip.IPv6Loopback()
	label, zone, _ := strings.Cut(encodeAddress(ip, "addr.nacos"), ".")
	decoded, ok := decodeAddress(label)
	require.True(t, ok)
	require.Equal(t, ip, decoded)
	require.Equal(t, "addr.nacos.", zone)
	require.Empty(t, appendAddress(nil, "a.nacos.", dns.TypeA, ip))
	require.Equal(t, "a.nacos.\t5\tIN\tAAAA\t::1", appendAddress(nil, "a.nacos.", dns.TypeAAAA, ip)[0].String())
}
