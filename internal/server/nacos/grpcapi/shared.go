package grpcapi

import (
	"cmp"

	"github.com/rollcall-registry/rollcall/internal/server/nacos/wire"
)

// The protocol knows a client only by its TCP connection. A proxy that speaks
// HTTP/2 can put several clients on one, whose instances would then replace each
// other and live as long as the first client's stream.

const proxyAdvice = "forward the gRPC port as plain TCP"

var errShared = protocolError{wire.CodeFailed, "several clients share this connection, so a proxy mixes them: " + proxyAdvice}

// A sharing is what a connection has shown of having more than one client. Only
// the goroutine that reads uses it.
type sharing struct {
	// declared is the first address that a message gave as its sender's. An SDK finds its own once.
	declared string
	shared   bool
}

// noteSender takes the address that a message gives as its sender's.
func (c *conn) noteSender(declaredIP string) {
	declaredIP = shorten(declaredIP)
	c.sharing.declared = cmp.Or(c.sharing.declared, declaredIP)
	if declaredIP != "" && declaredIP != c.sharing.declared {
		c.markShared()
	}
}

// markShared has all further calls refused, since none can be told to be the first
// client's. Its stream goes on, so what it was told is registered stays so. Were
// the socket closed, each client in turn would be served and drop the one before.
func (c *conn) markShared() {
	if !c.sharing.shared {
		c.sharing.shared = true
		c.server.sharedLog.Do(func() { c.server.opts.Logger.Warn(errShared.message, "from", c.client.Remote) })
	}
}

// noteStray tells of a call on a connection that no client has set up.
func (c *conn) noteStray() {
	c.server.strayLog.Do(func() {
		c.server.opts.Logger.Info("refused a call on a connection that was not set up; an SDK does that once after losing its own, "+
			"but if it goes on, a proxy spreads each client's calls: "+proxyAdvice, "from", c.client.Remote)
	})
}
