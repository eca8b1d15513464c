package dial

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"syscall"
)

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
