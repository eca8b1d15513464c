//go:build !linux

package h2

import "net"

// Direct returns socket. Only Linux has a cheaper way to read and write it.
func Direct(socket net.Conn) net.Conn { return socket }
