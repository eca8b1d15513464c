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
