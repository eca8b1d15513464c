package node

import (
	"errors"
	"fmt"
	"io"
	"net"
	"strconv"
)

// grpcOffset is what SDKs add to the HTTP port to find the gRPC port.
const grpcOffset = 1000

// listen binds the clients' ports first, so that a port in use fails the start
// before anything is written.
func (n *Node) listen() (err error) {
	if n.httpListener, err = n.bind("--listen", n.settings.Listen); err != nil {
		return err
	}
	address := n.settings.GRPCListen
	if address == "" {
		host, _, _ := net.SplitHostPort(n.settings.Listen)
		address = net.JoinHostPort(host, strconv.Itoa(n.httpListener.Addr().(*net.TCPAddr).Port+grpcOffset))
	}
	n.grpcListener, err = n.bind("--grpc-listen", address)
	return err
}

// bind listens on the address that flag gave, until the node stops.
func (n *Node) bind(flag, address string) (net.Listener, error) {
	if _, _, err := net.SplitHostPort(address); err != nil {
		return nil, fmt.Errorf("%s must be HOST:PORT: %w", flag, err)
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", flag, err)
	}
	n.bound = append(n.bound, listener.Addr().String())
	n.onStop(func() error { return closeListener(listener) })
	return listener, nil
}

func closeListener(listener io.Closer) error {
	if err := listener.Close(); !errors.Is(err, net.ErrClosed) {
		return err
	}
	return nil // Its server closed it.
}
