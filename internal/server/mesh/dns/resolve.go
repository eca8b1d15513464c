package dns

import (
	"encoding/hex"
	"math"
	"math/rand/v2"
	"net"
	"net/netip"
	"slices"
	"strings"

	"github.com/miekg/dns"

	"github.com/rollcall-registry/rollcall/discovery"
	"github.com/rollcall-registry/rollcall/internal/server/mesh/model"
)

// ttl is in seconds, for answers and for denials.
const ttl = 5

func (s *Server) resolve(reply *dns.Msg, q dns.Question, w dns.ResponseWriter) {
	name, zones := strings.TrimSuffix(dns.CanonicalName(q.Name), "."), s.opts.Model.Zones()
	inZone := slices.IndexFunc(zones, func(zone string) bool { return model.Within(name, zone) })
	if inZone < 0 || q.Qclass != dns.ClassINET || q.Qtype == dns.TypeAXFR || q.Qtype == dns.TypeIXFR {
		reply.Rcode = dns.RcodeRefused
		return
	}
	reply.Authoritative = true
	zone, addrZone := zones[inZone], "addr."+zones[0]
	self := "ns." + addrZone // This server's name in the NS and SOA of all its zones.
	soa := &dns.SOA{
		Hdr: header(zone+".", dns.TypeSOA), Ns: self + ".", Mbox: "hostmaster." + zone + ".",
		Serial: 1, Refresh: 3600, Retry: 600, Expire: 86400, Minttl: ttl,
	}
	switch {
	case name == zone && q.Qtype == dns.TypeSOA:
		reply.Answer = []dns.RR{soa}
	case name == zone && q.Qtype == dns.TypeNS:
		reply.Answer = []dns.RR{&dns.NS{Hdr: header(q.Name, dns.TypeNS), Ns: soa.Ns}}
		reply.Extra = appendAddress(nil, soa.Ns, dns.TypeANY, ownAddress(w))
	case name == self:
		reply.Answer = appendAddress(nil, q.Name, q.Qtype, ownAddress(w))
	case !s.fill(reply, q, name, addrZone) && name != zone:
		reply.Rcode = dns.RcodeNameError
	}
	rand.Shuffle(len(reply.Answer), func(i, j int) { reply.Answer[i], reply.Answer[j] = reply.Answer[j], reply.Answer[i] })
	if len(reply.Answer) == 0 {
		reply.Ns = []dns.RR{soa}
	}
}

// fill adds the records that were asked for, and reports whether the name exists.
// A name above one that exists does too, or resolvers would deny all below it.
func (s *Server) fill(reply *dns.Msg, q dns.Question, name, addrZone string) bool {
	if host := s.opts.Model.Host(name); host != nil {
		s.opts.Model.Resolved(host)
		var all []discovery.Endpoint
		for _, port := range host.Ports {
			all = append(all, host.Endpoints(port)...)
		}
		for _, ip := range addresses(all) {
			reply.Answer = appendAddress(reply.Answer, q.Name, q.Qtype, ip)
		}
		return true
	}
	first, rest, _ := strings.Cut(name, ".")
	if ip, ok := decodeAddress(first); ok && rest == addrZone && s.opts.Model.HasAddress(ip.String()) {
		reply.Answer = appendAddress(nil, q.Name, q.Qtype, ip)
		return true
	}
	if hostname, ok := strings.CutPrefix(rest, "_tcp."); ok {
		return s.fillServices(reply, q, first, hostname, addrZone)
	}
	return name == addrZone || first == "_tcp" && s.opts.Model.Host(rest) != nil || s.opts.Model.HasBelow(name)
}

func (s *Server) fillServices(reply *dns.Msg, q dns.Question, protocol, hostname, addrZone string) bool {
	host := s.opts.Model.Host(hostname)
	if host == nil {
		return false
	}
	i := slices.IndexFunc(host.Ports, func(p discovery.Port) bool { return "_"+p.Name == protocol })
	if i < 0 || q.Qtype != dns.TypeSRV {
		return i >= 0
	}
	s.opts.Model.Resolved(host)
	endpoints, heaviest := host.Endpoints(host.Ports[i]), uint32(math.MaxUint16)
	for _, e := range endpoints {
		heaviest = max(heaviest, e.Weight)
	}
	for _, e := range endpoints {
		target := e.Address + "."
		if ip, err := netip.ParseAddr(e.Address); err == nil {
			target = encodeAddress(ip, addrZone)
		}
		weight := uint16(max(1, uint64(e.Weight)*math.MaxUint16/uint64(heaviest)))
		reply.Answer = append(reply.Answer, &dns.SRV{Hdr: header(q.Name, dns.TypeSRV), Weight: weight, Port: uint16(e.Port), Target: target})
	}
	for _, ip := range addresses(endpoints) {
		reply.Extra = appendAddress(reply.Extra, encodeAddress(ip, addrZone), dns.TypeANY, ip)
	}
	return true
}

// addresses returns each IP once.
func addresses(endpoints []discovery.Endpoint) (ips []netip.Addr) {
	for _, e := range endpoints {
		if ip, err := netip.ParseAddr(e.Address); err == nil {
			ips = append(ips, ip)
		}
	}
	slices.SortFunc(ips, netip.Addr.Compare)
	return slices.Compact(ips)
}

func appendAddress(records []dns.RR, name string, wanted uint16, ip netip.Addr) []dns.RR {
	switch {
	case ip.Is4() && (wanted == dns.TypeA || wanted == dns.TypeANY):
		return append(records, &dns.A{Hdr: header(name, dns.TypeA), A: ip.AsSlice()})
	case ip.Is6() && (wanted == dns.TypeAAAA || wanted == dns.TypeANY):
		return append(records, &dns.AAAA{Hdr: header(name, dns.TypeAAAA), AAAA: ip.AsSlice()})
	default:
		return records
	}
}

// encodeAddress names an IP, since the target of an SRV record must be a name.
func encodeAddress(ip netip.Addr, addrZone string) string {
	return hex.EncodeToString(ip.AsSlice()) + "." + addrZone + "."
}

func decodeAddress(label string) (netip.Addr, bool) {
	raw, err := hex.DecodeString(label)
	ip, ok := netip.AddrFromSlice(raw)
	return ip, ok && err == nil
}

func header(name string, kind uint16) dns.RR_Header {
	return dns.RR_Header{Name: name, Rrtype: kind, Class: dns.ClassINET, Ttl: ttl}
}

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
