package ops

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/base/fault"
	"github.com/rollcall-registry/rollcall/internal/base/message"
	"github.com/rollcall-registry/rollcall/internal/naming"
	"github.com/rollcall-registry/rollcall/internal/naming/eviction"
	"github.com/rollcall-registry/rollcall/internal/timeline"
)

// maxFreeze keeps a forgotten freeze from serving dead instances for good.
const maxFreeze = 24 * time.Hour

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

// Eviction returns the freeze, and the holds and drains that the caller may read.
func (n *Naming) Eviction(ctx context.Context, caller auth.Caller) (Eviction, error) {
	who, err := n.identifyOperator(ctx, caller)
	if err != nil {
		return Eviction{}, err
	}
	hidden := func(p naming.Pair) bool { return !who.Can(auth.Read, serviceResource(p.Service)) }
	return Eviction{
		FrozenUntil: n.service.FrozenUntil(),
		Holds:       slices.DeleteFunc(n.holds(), func(h Hold) bool { return hidden(h.Pair) }),
		Drains:      slices.DeleteFunc(append([]naming.Drained{}, n.service.Drains()...), func(d naming.Drained) bool { return hidden(d.Pair) }),
	}, nil
}

func (n *Naming) holds() []Hold {
	holds := []Hold{}
	for _, status := range n.service.Holds() {
		holds = append(holds, Hold{Pair: naming.Pair{Service: status.Service, Addr: status.Instance.Addr}, Cause: status.Hold})
	}
	return slices.CompactFunc(holds, func(a, b Hold) bool { return a.Pair == b.Pair })
}

// Freeze stops all eviction for d, or ends a freeze if d is 0. Deregistration
// still applies. It needs no quorum.
func (n *Naming) Freeze(ctx context.Context, caller auth.Caller, d time.Duration) (Eviction, error) {
	who, err := n.identifyOperator(ctx, caller)
	if err == nil {
		err = who.RequireAdmin()
	}
	if err != nil {
		return Eviction{}, err
	}
	if d < 0 || d > maxFreeze {
		return Eviction{}, fault.Errorf(fault.Invalid, "a freeze lasts between 0s and %v", maxFreeze)
	}
	n.service.Freeze(d)
	event := timeline.Event{Kind: timeline.Freeze, Cause: "frozen", Detail: message.Detail{Text: fmt.Sprintf("nothing is evicted for %v", d)}, Actor: who.Name(), Client: caller.IP}
	if d == 0 {
		event.Cause, event.Detail.Text = "unfrozen", "eviction is on again"
	}
	n.timeline.Record(event)
	return n.Eviction(ctx, caller)
}

// Release removes the held instances that a target selects, and returns them.
// A target without a service and an address needs all. It needs no quorum.
func (n *Naming) Release(ctx context.Context, caller auth.Caller, target Target, all bool) ([]naming.Pair, error) {
	who, err := n.identifyOperator(ctx, caller)
	if err != nil {
		return nil, err
	}
	if target.Service == "" && target.Address == "" && !all {
		return nil, fault.Errorf(fault.Invalid, "name a service or an address, or ask for all holds")
	}
	var pairs []naming.Pair
	for _, hold := range n.holds() {
		if target.has(hold.Pair) {
			pairs = append(pairs, hold.Pair)
		}
	}
	if err := mayOperate(who, target, pairs); err != nil {
		return nil, err
	}
	released := n.service.Release(publisher(caller, who), pairs)
	if len(released) == 0 {
		return nil, fault.Errorf(fault.NotFound, "no held instance matches")
	}
	return released, nil
}

// mayOperate refuses the whole request if any service in it is not the
// caller's to change, since doing part of it would look like success.
func mayOperate(who auth.Principal, target Target, pairs []naming.Pair) error {
	if target.Service != "" {
		return who.Operate(auth.Write, serviceResource(target.key()))
	}
	for _, pair := range pairs {
		err := who.Operate(auth.Write, serviceResource(pair.Service))
		if err != nil && !who.Can(auth.Read, serviceResource(pair.Service)) {
			return fault.Errorf(fault.KindOf(err), "this includes a service that you may not change: name a service, a namespace or a group")
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// identifyOperator is identify for what no application needs, which therefore
// takes a login also where refusals are only observed.
func (n *Naming) identifyOperator(ctx context.Context, caller auth.Caller) (auth.Principal, error) {
	who, err := loggedIn(ctx, n.gate, caller)
	if err == nil && !n.service.Ready() {
		return nil, naming.ErrWarmingUp
	}
	return who, err
}
