package eviction

import (
	"context"
	"errors"
	"net"
	"os"
	"time"

	"github.com/rollcall-registry/rollcall/internal/base/dial"
	"github.com/rollcall-registry/rollcall/internal/naming/catalog"
)

const (
	// probeTimeout is the wait for a connection, and again for the server to close it.
	probeTimeout = 500 * time.Millisecond
	// decoyPort is reserved by IANA and used by nothing. Whatever accepts there,
	// such as a sidecar, accepts on every port.
	decoyPort = 47
)

// Dial opens a connection, as net.Dialer.DialContext does.
type Dial func(ctx context.Context, network, address string) (net.Conn, error)

// Probe connects to addr, closes its own half and sends nothing.
func Probe(ctx context.Context, open Dial, addr catalog.Addr) Answer {
	conn, answer := connect(ctx, open, addr)
	if conn == nil {
		return answer
	}
	answer = halfClose(conn)
	if addr.Port == decoyPort {
		return answer
	}
	if decoy, _ := connect(ctx, open, catalog.Addr{IP: addr.IP, Port: decoyPort}); decoy != nil {
		_ = decoy.Close() // Nothing was written, so nothing can be lost.
		return Intercepted
	}
	return answer
}

func connect(ctx context.Context, open Dial, addr catalog.Addr) (net.Conn, Answer) {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	conn, err := open(ctx, "tcp", addr.String())
	switch {
	case err == nil:
		return conn, Accepted
	case dial.Refused(err):
		return nil, Refused
	case dial.Exhausted(err), errors.Is(err, context.Canceled):
		return nil, Unknown
	default:
		return nil, NoAnswer
	}
}

// halfClose tells a running server from a frozen one, whose kernel accepts too.
// Only a process sends a greeting, a close or a reset in return.
func halfClose(conn net.Conn) Answer {
	defer conn.Close()
	half, ok := conn.(interface{ CloseWrite() error })
	if !ok || conn.SetReadDeadline(time.Now().Add(probeTimeout)) != nil {
		return Accepted
	}
	_ = half.CloseWrite() // It fails if the server has reset the connection, which the read shows too.
	// A greeting that is left unread would turn our close into a reset.
	if _, err := conn.Read(make([]byte, 512)); errors.Is(err, os.ErrDeadlineExceeded) {
		return Accepted
	}
	return Responded
}
