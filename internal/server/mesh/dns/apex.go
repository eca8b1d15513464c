package dns

import (
	"net"
	"net/netip"

	"github.com/miekg/dns"
)

// nameServer is the name that this server has in the NS and SOA of all its zones.
func nameServer(addrZone string) string { return "ns." + addrZone }

// ownAddress returns the address at which the sender of a question reaches this server.
func ownAddress(w dns.ResponseWriter) netip.Addr {
	local, _ := netip.ParseAddrPort(w.LocalAddr().String()) // Without one, the name has no address.
	remote, ok := w.RemoteAddr().(*net.UDPAddr)
	if ok && local.Addr().IsUnspecified() {
		// Connecting a UDP socket sends nothing, and picks the address of the route.
		route, err := net.DialUDP("udp", nil, remote)
		if err != nil {
			return netip.Addr{}
		}
		defer route.Close()
		local, _ = netip.ParseAddrPort(route.LocalAddr().String())
	}
	return local.Addr().Unmap()
}
