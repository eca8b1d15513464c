//go:build !linux

package bench

import (
	"context"
	"errors"
	"net"
)

func listenOnLoopback(context.Context) (net.Listener, error) {
	return nil, errors.New("this workload needs Linux, where every 127.x address can accept connections")
}
