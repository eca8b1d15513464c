package bench

import (
	"context"
	"errors"
	"net"
	"syscall"
)

// listenOnLoopback listens on one port of every 127.x address, and is closed to other machines.
func listenOnLoopback(ctx context.Context) (net.Listener, error) {
	config := net.ListenConfig{Control: func(_, _ string, socket syscall.RawConn) error {
		var bound error
		err := socket.Control(func(fd uintptr) { bound = syscall.BindToDevice(int(fd), "lo") })
		return errors.Join(err, bound)
	}}
	return config.Listen(ctx, "tcp4", ":0")
}
