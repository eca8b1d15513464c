package ops

import (
	"cmp"
	"context"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/base/clip"
	"github.com/rollcall-registry/rollcall/internal/base/fault"
	"github.com/rollcall-registry/rollcall/internal/cluster/durable"
	"github.com/rollcall-registry/rollcall/internal/naming"
	"github.com/rollcall-registry/rollcall/internal/naming/catalog"
	"github.com/rollcall-registry/rollcall/internal/naming/ephemeral"
)

// A request about one service is a catalog.ServiceKey, or embeds one.
type aboutService interface {
	Clean() (catalog.ServiceKey, error)
}

// declareOnRegistry declares an operation that a node refuses until it has the cluster's instances.
func declareOnRegistry[In, Out any](spec Spec, run func(call, In) (Out, error)) Operation[In, Out] {
	spec.needsRegistry = true
	return declare(spec, run)
}

// declareOnService declares an operation on one service. run gets its key, with
// the defaults filled in, once the caller's right to it is checked.
func declareOnService[In aboutService, Out any](spec Spec, run func(call, catalog.ServiceKey, In) (Out, error)) Operation[In, Out] {
	return declareOnRegistry(spec, func(c call, in In) (out Out, err error) {
		key, err := in.Clean()
		switch {
		case err != nil:
		case spec.Access == Read:
			err = c.who.Require(auth.Read, naming.ResourceOf(key))
		case spec.Access == Write:
			err = c.who.Require(auth.Write, naming.ResourceOf(key))
		case spec.Access == Operate:
			err = c.who.Operate(auth.Write, naming.ResourceOf(key))
		}
		if err != nil {
			return out, err
		}
		return run(c, key, in)
	})
}

// declareServiceChange is declareOnService without a result.
func declareServiceChange[In aboutService](spec Spec, run func(call, catalog.ServiceKey, In) error) Operation[In, None] {
	return declareOnService(spec, func(c call, key catalog.ServiceKey, in In) (None, error) { return None{}, run(c, key, in) })
}

func (c call) readableServices() naming.Allowed { return naming.ReadableBy(c.who) }

// mayOperate returns the check of the instances that a target has selected. It refuses
// all if any is not the caller's to change, since doing a part would look like success.
func (c call) mayOperate(target naming.Target) func([]naming.Pair) error {
	return func(pairs []naming.Pair) error {
		if target.Service != "" {
			return c.who.Operate(auth.Write, naming.ResourceOf(target.Key()))
		}
		for _, pair := range pairs {
			err := c.who.Operate(auth.Write, naming.ResourceOf(pair.Service))
			if err != nil && !c.who.Can(auth.Read, naming.ResourceOf(pair.Service)) {
				return fault.New(fault.KindOf(err), "services.not-all-yours")
			}
			if err != nil {
				return err
			}
		}
		return nil
	}
}

// publisher is copied into every claim, so what a client says of itself is cut short.
func (c call) publisher() ephemeral.Publisher {
	short := func(s string) string { return clip.Start(s, 128) }
	return ephemeral.Publisher{
		Session: short(cmp.Or(c.caller.ConnID, c.caller.IP)), IP: short(c.caller.IP),
		App: short(c.caller.App), Agent: short(c.caller.Agent), User: c.who.Name(),
	}
}

// asSession names the caller's connection, if it has one, in the record of a durable change.
func (c call) asSession() context.Context {
	return durable.By(c.Context, c.who.Name(), c.publisher().Session)
}
