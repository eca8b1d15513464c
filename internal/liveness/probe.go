package liveness

import (
	"context"
	"errors"
	"net"
	"time"

	"github.com/rollcall-registry/rollcall/internal/dial"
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
func Probe(ctx context.Context, open Dial, addr registry.Addr) Answer {
	answer := connect(ctx, open, addr)
	if answer == Accepted && addr.Port != decoyPort && connect(ctx, open, registry.Addr{IP: addr.IP, Port: decoyPort}) == Accepted {
		return NoAnswer
	}
	return answer
}

func connect(ctx context.Context, open Dial, addr registry.Addr) Answer {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	conn, err := open(ctx, "tcp", addr.String())
	switch {
	case err == nil:
		_ = conn.Close() // Nothing was written, so nothing can be lost.
		return Accepted
	case dial.Refused(err):
		return Refused
	case dial.Exhausted(err), errors.Is(err, context.Canceled):
		return Unknown
	default:
		return NoAnswer
	}
}
