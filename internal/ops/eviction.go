package ops

import (
	"time"

	"github.com/rollcall-registry/rollcall/internal/base/fault"
	"github.com/rollcall-registry/rollcall/internal/base/message"
	"github.com/rollcall-registry/rollcall/internal/naming"
	"github.com/rollcall-registry/rollcall/internal/naming/inspect"
	"github.com/rollcall-registry/rollcall/internal/timeline"
)

// maxFreeze keeps a forgotten freeze from serving dead instances for good.
const maxFreeze = 24 * time.Hour

// ShowEviction returns the freeze, and the holds and drains that the caller may read.
var ShowEviction = declareOnRegistry(Spec{
	Access: Filtered, Route: "GET /eviction", ID: "show-eviction", Summary: "List held and drained instances, and say whether eviction is frozen",
}, func(c call, _ None) (inspect.Eviction, error) {
	return c.Inspector.Eviction(c.readableServices()), nil
})

// Freezing is the request of Freeze.
type Freezing struct {
	For Duration `query:"for" required:"true" arg:"" name:"duration" doc:"How long, such as 30m. At most 24h."`
}

// Freeze stops all eviction, or ends a freeze if it is for no time. Deregistration
// still applies. It needs no quorum.
var Freeze = declareOnRegistry(Spec{
	Access: Admin, Route: "PUT /eviction/freeze", ID: "freeze-eviction", Summary: "Stop all eviction for a time",
}, func(c call, in Freezing) (inspect.Eviction, error) {
	d := in.For.Duration
	if d < 0 || d > maxFreeze {
		return inspect.Eviction{}, fault.New(fault.Invalid, "eviction.bad-freeze", maxFreeze)
	}
	c.Naming.Instances.Freeze(d)
	if d == 0 {
		c.recordEvent(timeline.Freeze, "unfrozen", message.NewDetail("eviction.on-again"))
	} else {
		c.recordEvent(timeline.Freeze, "frozen", message.NewDetail("eviction.frozen-for", d))
	}
	return c.Inspector.Eviction(c.readableServices()), nil
})

// Unfreeze ends a freeze.
var Unfreeze = declareOnRegistry(Spec{
	Access: Admin, Route: "DELETE /eviction/freeze", ID: "unfreeze-eviction", Summary: "End a freeze",
}, func(c call, _ None) (inspect.Eviction, error) { return Freeze.run(c, Freezing{}) })

// HoldRelease is the request of ReleaseHolds.
type HoldRelease struct {
	naming.Target
	All bool `query:"all" doc:"Must be true if neither a service nor an address is named."`
}

// ReleaseHolds removes held instances, and returns them. It needs no quorum.
var ReleaseHolds = declareOnRegistry(Spec{
	Access: Operate, Route: "POST /eviction/release", ID: "release-holds", Summary: "Remove held instances now",
}, func(c call, in HoldRelease) (pairs []naming.Pair, _ error) {
	if in.Service == "" && in.Address == "" && !in.All {
		return nil, fault.New(fault.Invalid, "eviction.name-holds")
	}
	for _, hold := range c.Inspector.Holds() {
		if in.Has(hold.Pair) {
			pairs = append(pairs, hold.Pair)
		}
	}
	if err := c.mayOperate(in.Target)(pairs); err != nil {
		return nil, err
	}
	released := c.Naming.Instances.Release(c.publisher(), pairs)
	if len(released) == 0 {
		return nil, fault.New(fault.NotFound, "eviction.no-hold")
	}
	return released, nil
})
