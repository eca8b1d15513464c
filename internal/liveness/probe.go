package liveness

import (
	"context"
	"errors"
	"net"
	"syscall"
	"time"

	"github.com/rollcall-registry/rollcall/internal/registry"
)

const (
	probeTimeout = 500 * time.Millisecond
	// decoyPort is reserved by IANA and used by nothing. Whatever accepts there,
	// such as a sidecar, accepts on every port.
	decoyPort = 47
)

// Answer is what a port said to a probe.
type Answer string

// The answers.
const (
	Unknown  Answer = "" // It was not probed, or the fault was this node's.
	Refused  Answer = "refused"
	Accepted Answer = "accepted"
	NoAnswer Answer = "no-answer"
)

// Dial opens a connection, as net.Dialer.DialContext does.
type Dial func(ctx context.Context, network, address string) (net.Conn, error)

// Probe connects to addr and sends nothing.
func Probe(ctx context.Context, dial Dial, addr registry.Addr) Answer {
	answer := connect(ctx, dial, addr)
	if answer == Accepted && addr.Port != decoyPort && connect(ctx, dial, registry.Addr{IP: addr.IP, Port: decoyPort}) == Accepted {
		return NoAnswer
	}
	return answer
}

func connect(ctx context.Context, dial Dial, addr registry.Addr) Answer {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	conn, err := dial(ctx, "tcp", addr.String())
	switch {
	case err == nil:
		_ = conn.Close() // Nothing was written, so nothing can be lost.
		return Accepted
	case errors.Is(err, syscall.ECONNREFUSED):
		return Refused
	case errors.Is(err, syscall.EMFILE), errors.Is(err, syscall.ENFILE), errors.Is(err, syscall.EADDRNOTAVAIL), errors.Is(err, context.Canceled):
		return Unknown
	default:
		return NoAnswer
	}
}
