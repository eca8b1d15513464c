// Package dial is the way to addresses that clients chose. It keeps the server
// from being used to reach what only the server can reach on its own link, such
// as a cloud's metadata service.
package dial

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"syscall"
	"time"
)

// synPause is how long a system waits before it repeats a SYN that was lost.
const synPause = time.Second

// ErrForbidden means that the server never sends to such an address.
var ErrForbidden = errors.New("link-local, multicast, broadcast and metadata addresses are never dialled")

// forbidden are the broadcast address and the metadata services of Alibaba
// Cloud and of AWS over IPv6, which lie outside the link-local ranges.
var forbidden = []netip.Addr{
	netip.MustParseAddr("255.255.255.255"),
	netip.MustParseAddr("100.100.100.200"),
	netip.MustParseAddr("fd00:ec2::254"),
}

// Allowed reports whether the server may send to ip.
func Allowed(ip netip.Addr) bool {
	ip = ip.Unmap().WithZone("")
	return ip.IsValid() && !ip.IsLinkLocalUnicast() && !ip.IsMulticast() && !slices.Contains(forbidden, ip)
}

// Context is net.Dialer.DialContext under the rule of Allowed, which it applies
// to each address that a name resolves to.
func Context(ctx context.Context, network, address string) (net.Conn, error) {
	dialer := net.Dialer{ControlContext: control}
	return dialer.DialContext(ctx, network, address)
}

func control(ctx context.Context, _, address string, socket syscall.RawConn) error {
	target, err := netip.ParseAddrPort(address)
	if err != nil {
		return fmt.Errorf("check the address: %w", err)
	}
	if !Allowed(target.Addr()) {
		return ErrForbidden
	}
	if deadline, ok := ctx.Deadline(); ok && time.Until(deadline) < synPause {
		sendOneSYN(socket)
	}
	return nil
}

// ErrRejected means that a firewall, and not the host, turned a connection down.
var ErrRejected = errors.New("a firewall rejected the connection")

// Probing is Context for a caller to whom a refusal means that no process listens.
// A host refuses with a reset, and most firewalls with an ICMP message. Linux
// reports both alike, so there the second becomes ErrRejected.
func Probing(ctx context.Context, network, address string) (net.Conn, error) {
	if _, err := netip.ParseAddrPort(address); err != nil {
		return Context(ctx, network, address) // A name may take several sockets at once.
	}
	var watch icmpWatch
	defer watch.stop()
	dialer := net.Dialer{ControlContext: func(ctx context.Context, network, address string, socket syscall.RawConn) error {
		watch.start(socket)
		return control(ctx, network, address, socket)
	}}
	conn, err := dialer.DialContext(ctx, network, address)
	if Refused(err) && watch.saw() {
		return nil, ErrRejected
	}
	return conn, err
}

// The errors of Windows's sockets, which do not match syscall's names there. No
// other system has such numbers, so they need no build tag and are tested on all.
const (
	wsaEMFILE        = 10024
	wsaEADDRNOTAVAIL = 10049
	wsaENETUNREACH   = 10051
	wsaENOBUFS       = 10055
	wsaECONNREFUSED  = 10061
	wsaEHOSTUNREACH  = 10065
)

// Refused reports whether err says that nothing listens on the port.
func Refused(err error) bool { return isAny(err, syscall.ECONNREFUSED, wsaECONNREFUSED) }

// NoRoute reports whether err says that there is no way to the host.
func NoRoute(err error) bool {
	return isAny(err, syscall.EHOSTUNREACH, syscall.ENETUNREACH, wsaEHOSTUNREACH, wsaENETUNREACH)
}

// Exhausted reports whether err says that this machine is out of sockets or ports.
func Exhausted(err error) bool {
	return isAny(err, syscall.EMFILE, syscall.ENFILE, syscall.EADDRNOTAVAIL, wsaEMFILE, wsaEADDRNOTAVAIL, wsaENOBUFS)
}

func isAny(err error, numbers ...syscall.Errno) bool {
	number, ok := errors.AsType[syscall.Errno](err)
	return ok && slices.Contains(numbers, number)
}
