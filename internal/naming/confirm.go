package naming

import (
	"slices"

	"github.com/rollcall-registry/rollcall/internal/base/fault"
	"github.com/rollcall-registry/rollcall/internal/naming/catalog"
)

// maxCalling bounds the addresses in one Confirmation.
const maxCalling = 1000

// A Confirmation is a subscriber's word on what it calls. An acknowledgement says
// only that its SDK has a list.
type Confirmation struct {
	Service  catalog.ServiceKey
	Clusters string
	// Millis is that of the List that it chooses from. It keeps no older one.
	Millis int64
	// Calling are the addresses outside that list at which it has calls under way.
	Calling []catalog.Addr
	// Stopped says that its process is ending, and makes no more calls.
	Stopped bool
}

// Confirm notes a confirmation. It passes over one for a subscription that the
// session does not have: a client that has reconnected subscribes later.
func (s *Subscribers) Confirm(c *Session, confirmation Confirmation) error {
	if len(confirmation.Calling) > maxCalling {
		return fault.New(fault.TooLarge, "drain.too-many-calls", maxCalling)
	}
	s.lock()
	defer s.unlock()
	sub := c.subscription(s.topics[confirmation.Service], confirmation.Clusters)
	if sub == nil {
		return nil
	}
	// The Java SDK lets the reply to a query overwrite a newer push.
	if sub.confirmed != nil && confirmation.Millis < sub.confirmed.Millis {
		s.repeat(sub)
	}
	sub.confirmed = &confirmation
	return nil
}

// A Use is what a holder has confirmed about some addresses.
type Use string

// What a holder may confirm. One that has confirmed nothing about them has no Use.
const (
	Released Use = "released" // It has stopped choosing them, and its calls there have ended.
	Calling  Use = "calling"  // It has calls under way at one of them.
	Stopped  Use = "stopped"  // It calls nothing any more.
)

// use weighs a confirmation, which may be nil. The subscriber's lists have had
// none of addrs from the one with the time withoutFrom.
func (c *Confirmation) use(addrs []catalog.Addr, withoutFrom int64) Use {
	switch {
	case c == nil:
		return ""
	case c.Stopped:
		return Stopped
	case slices.ContainsFunc(addrs, c.calls):
		return Calling
	case c.Millis >= withoutFrom:
		return Released
	}
	return ""
}

func (c *Confirmation) calls(addr catalog.Addr) bool {
	return slices.ContainsFunc(c.Calling, func(a catalog.Addr) bool { return a.Port == addr.Port && a.Host() == addr.Host() })
}
