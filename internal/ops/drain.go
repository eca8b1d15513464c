package ops

import (
	"cmp"
	"time"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/naming"
	"github.com/rollcall-registry/rollcall/internal/naming/catalog"
	"github.com/rollcall-registry/rollcall/internal/naming/drain"
)

// Draining is the request of Drain.
type Draining struct {
	naming.Target
	Timeout Duration     `query:"timeout" default:"60s" doc:"How long to wait for nodes and subscribers to answer. Callers' own copies are waited out after that."`
	Settle  Duration     `query:"settle" doc:"The least time to give every caller after it has the new list."`
	Lasts   Duration     `query:"lasts" default:"15m" doc:"When the drain ends by itself; 0s for never."`
	Force   OptionalBool `query:"force" doc:"Drain even the last healthy instance of a service. The default is true unless a service is named."`
}

func (d Draining) request() drain.Request {
	// What names no service is a stop hook's request, and a refusal would only stop its pod sooner.
	force := d.Force.Value || !d.Force.Given && d.Service == ""
	return drain.Request{Target: d.Target, Timeout: d.Timeout.Duration, Settle: d.Settle.Duration, Lasts: d.Lasts.Duration, Force: force}
}

// Waits implements Waiter.
func (d Draining) Waits() time.Duration { return d.request().Longest() }

// Drain is BeginDrain, and then waits for the proof.
var Drain = declareOnRegistry(Spec{
	Access: Operate, Route: "POST /drain", ID: "drain", Summary: "Take instances out of the lists, and wait until callers have stopped choosing them",
	Description: "Answers 200 once that is proven, which includes the 35 s for which a framework such as Spring Cloud keeps a list. " +
		"If it is still unknown after `timeout`, it answers 504 with the same body, which names who is behind; the instances stay drained.",
}, func(c call, in Draining) (drain.Verdict, error) {
	start, request := time.Now(), in.request()
	pairs, err := BeginDrain.run(c, request)
	if err != nil {
		return drain.Verdict{}, err
	}
	verdict := c.Drainer.Await(c, pairs, request)
	if request.Lasts > 0 {
		verdict.Until = start.Add(request.Lasts)
	}
	return verdict, c.Err()
})

// BeginDrain takes instances out of the lists, and returns them.
var BeginDrain = declareOnRegistry(Spec{Access: Operate}, func(c call, in drain.Request) ([]naming.Pair, error) {
	return c.Drainer.Begin(c, in, c.who.Name(), c.mayOperate(in.Target))
})

// DrainProgress gives the verdict on the drained instances that the caller may read.
var DrainProgress = declareOnRegistry(Spec{
	Access: Filtered, Route: "GET /drain", ID: "drain-progress", Summary: "Say whether drained instances can be stopped, and whom that waits for",
}, func(c call, in naming.Target) (drain.Progress, error) {
	if in.Service != "" {
		if err := c.who.Operate(auth.Read, naming.ResourceOf(in.Key())); err != nil {
			return drain.Progress{}, err
		}
	}
	return c.Drainer.Progress(c, in, c.readableServices())
})

// Undrain returns the instances that it put back.
var Undrain = declareOnRegistry(Spec{
	Access: Operate, Route: "DELETE /drain", ID: "undrain", Summary: "Put drained instances back",
}, func(c call, in naming.Target) ([]naming.Pair, error) { return c.Drainer.Undo(c, in, c.mayOperate(in)) })

// Departure is the request of AwaitDeparture.
type Departure struct {
	Namespace string   `query:"namespace" doc:"With a service the default is public; otherwise any."`
	Group     string   `query:"group" doc:"With a service the default is DEFAULT_GROUP; otherwise any."`
	Service   string   `query:"service" doc:"Without it, every service that still has an instance at the address."`
	IP        string   `query:"ip" required:"true"`
	Port      int      `query:"port" required:"true"`
	Timeout   Duration `query:"timeout" doc:"How long to wait for the proof."`
}

// Waits implements Waiter.
func (d Departure) Waits() time.Duration { return d.Timeout.Duration }

// AwaitDeparture changes nothing, and takes only the right that registering did.
var AwaitDeparture = declareOnRegistry(Spec{
	Access: Write, ForApplications: true, Route: "GET /drain/departure", ID: "await-departure",
	Summary:     "Wait until callers have stopped choosing an instance that has deregistered",
	Description: "A provider calls this while it still serves. It answers 200 once that is proven, or 504 with the same body after `timeout`.",
}, func(c call, in Departure) (drain.Verdict, error) {
	pairs, err := c.departing(in)
	if err != nil {
		return drain.Verdict{}, err
	}
	return c.Drainer.AwaitDeparture(c, pairs, in.Waits())
})

func (c call) departing(in Departure) ([]naming.Pair, error) {
	addr := catalog.Addr{IP: in.IP, Port: in.Port}
	target := naming.Target{Namespace: in.Namespace, Group: in.Group, Service: in.Service, Address: addr.String()}
	if in.Service == "" {
		return c.Drainer.RegisteredAt(target, func(key catalog.ServiceKey) bool { return c.who.Can(auth.Write, naming.ResourceOf(key)) })
	}
	key, err := target.Key().Clean()
	if err != nil {
		return nil, err
	}
	return []naming.Pair{{Service: key, Addr: addr}}, cmp.Or(c.who.Require(auth.Write, naming.ResourceOf(key)), addr.Check())
}
