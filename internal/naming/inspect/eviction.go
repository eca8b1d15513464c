package inspect

import (
	"slices"
	"time"

	"github.com/rollcall-registry/rollcall/internal/naming"
	"github.com/rollcall-registry/rollcall/internal/naming/eviction"
)

// Eviction is every exception to "listed while it is heard from".
type Eviction struct {
	FrozenUntil time.Time        `json:"frozenUntil,omitzero"`
	Holds       []Hold           `json:"holds"`
	Drains      []naming.Drained `json:"drains"`
}

// Hold is an instance that is served although its session was lost.
type Hold struct {
	naming.Pair
	Cause eviction.Cause `json:"cause"`
}

// Eviction returns the freeze, and the holds and drains of the allowed services.
func (x *Inspector) Eviction(allowed naming.Allowed) Eviction {
	return Eviction{
		FrozenUntil: x.Registry.Instances.FrozenUntil(),
		Holds:       slices.DeleteFunc(x.Holds(), func(h Hold) bool { return !allowed(h.Service) }),
		Drains:      slices.DeleteFunc(append([]naming.Drained{}, x.Registry.Overrides.Drains()...), func(d naming.Drained) bool { return !allowed(d.Service) }),
	}
}

// Holds lists each held instance once.
func (x *Inspector) Holds() []Hold {
	holds := []Hold{}
	for _, status := range x.Registry.Instances.Holds() {
		holds = append(holds, Hold{Pair: naming.Pair{Service: status.Service, Addr: status.Instance.Addr}, Cause: status.Hold})
	}
	return slices.CompactFunc(holds, func(a, b Hold) bool { return a.Pair == b.Pair })
}
