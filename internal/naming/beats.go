package naming

import (
	"context"
	"time"

	"github.com/rollcall-registry/rollcall/internal/base/fault"
	"github.com/rollcall-registry/rollcall/internal/base/message"
	"github.com/rollcall-registry/rollcall/internal/cluster/peer"
	"github.com/rollcall-registry/rollcall/internal/naming/catalog"
	"github.com/rollcall-registry/rollcall/internal/naming/distro"
	"github.com/rollcall-registry/rollcall/internal/naming/ephemeral"
	"github.com/rollcall-registry/rollcall/internal/timeline"
)

// forwardTimeout leaves time to take the request over within an SDK's 3 s.
const forwardTimeout = time.Second

type beatAction string

const (
	actionRegister   beatAction = "register"
	actionBeat       beatAction = "beat"
	actionDeregister beatAction = "deregister"
)

// A beatRequest is anything that a beating instance asks of its responsible node.
type beatRequest struct {
	Pair
	Action   beatAction          `json:"action"`
	By       ephemeral.Publisher `json:"by"`
	Instance *catalog.Instance   `json:"instance,omitempty"`
}

type beatReply struct {
	Beat
	// Position is the responsible node's table after a change.
	Position distro.Cursor `json:"position,omitzero"`
}

// Beat is the answer to a beat.
type Beat struct {
	// Known is false if the instance must register again.
	Known    bool          `json:"known"`
	Interval time.Duration `json:"interval"`
}

// RegisterBeating registers an ephemeral instance that lives by its beats.
func (r *Instances) RegisterBeating(ctx context.Context, by ephemeral.Publisher, key catalog.ServiceKey, instance catalog.Instance) error {
	_, err := r.route(ctx, beatRequest{Pair: Pair{key, instance.Addr}, Action: actionRegister, By: by, Instance: &instance})
	return err
}

// Beat renews an instance's lease. With full, an unknown instance is registered.
func (r *Instances) Beat(ctx context.Context, by ephemeral.Publisher, at Pair, full *catalog.Instance) (Beat, error) {
	return r.route(ctx, beatRequest{Pair: at, Action: actionBeat, By: by, Instance: full})
}

// DeregisterBeating removes an instance that lives by its beats.
func (r *Instances) DeregisterBeating(ctx context.Context, by ephemeral.Publisher, at Pair) error {
	_, err := r.route(ctx, beatRequest{Pair: at, Action: actionDeregister, By: by})
	return err
}

// route forwards a request to the responsible node, and takes the instance over
// if that does not answer.
func (r *Instances) route(ctx context.Context, request beatRequest) (Beat, error) {
	request.By.Session = ephemeral.BeatSession(request.Addr)
	var to peer.ID
	r.update(func() { to = r.ephemeral.Responsible(request.Service, request.Addr) })
	if to != r.opts.Net.Self().ID {
		reply, err := callWithin(ctx, forwardTimeout, r.forwardBeat, to, request)
		if err == nil {
			// Let the client read its own write on the node that it talks to.
			r.await(ctx, forwardTimeout, func() bool { return r.ephemeral.Reached(reply.Position) })
		}
		if fault.KindOf(err) != fault.Unavailable && fault.KindOf(err) != fault.Internal {
			return reply.Beat, err
		}
	}
	reply, err := r.answerBeat(ctx, "", request)
	return reply.Beat, err
}

func (r *Instances) answerBeat(ctx context.Context, _ peer.ID, request beatRequest) (reply beatReply, err error) {
	r.update(func() { reply, err = r.applyBeat(ctx, request) })
	return reply, err
}

func (r *Instances) applyBeat(ctx context.Context, request beatRequest) (reply beatReply, err error) {
	// A request whose sender gave up may have been overtaken by a later one.
	if err := ctx.Err(); err != nil && request.Action != actionDeregister {
		return reply, fault.New(fault.Unavailable, "naming.given-up", err)
	}
	if !r.ready.Load() {
		return reply, ErrWarmingUp
	}
	if request.Instance != nil {
		if err := r.checkQuota(request.Service, 0, *request.Instance); err != nil {
			return reply, err
		}
	}
	before := r.ephemeral.Position()
	switch persistent, stored := r.persistentAt(request.Pair); {
	case request.Action == actionDeregister && stored:
		r.ignoreDeregistration(request.By, request.Pair)
	case request.Action == actionDeregister:
		r.ephemeral.DeregisterBeating(request.By, request.Service, request.Addr)
	case request.Action == actionBeat && stored:
		reply.Beat = Beat{Known: true, Interval: r.ephemeral.Timing(persistent.Instance).Interval}
	case request.Instance != nil && r.isPersistent(request.Service):
		return reply, catalog.ErrServicePersistent
	case request.Action == actionRegister:
		reply.Beat = Beat{Known: true, Interval: r.ephemeral.RegisterBeating(request.By, request.Service, *request.Instance)}
	default:
		reply.Interval, reply.Known = r.ephemeral.Beat(request.By, request.Service, request.Addr, request.Instance)
	}
	if after := r.ephemeral.Position(); after != before {
		reply.Position = after
	}
	return reply, nil
}

func (r *Instances) persistentAt(at Pair) (catalog.Listing, bool) {
	return r.instanceAt(at, func(l catalog.Listing) bool { return !l.Ephemeral })
}

// ignoreDeregistration leaves a persistent instance alone, as Nacos does. Spring
// Cloud deregisters as ephemeral at shutdown and expects it to stay.
func (r *Instances) ignoreDeregistration(by ephemeral.Publisher, at Pair) {
	r.opts.Events.Record(ephemeral.Event(timeline.Ignored, at.Service, at.Addr, by, ephemeral.CauseDeregistered, message.NewDetail("naming.stays-persistent")))
}
