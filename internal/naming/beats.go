package naming

import (
	"context"
	"slices"
	"time"

	"github.com/rollcall-registry/rollcall/internal/base/fault"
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
func (s *Service) RegisterBeating(ctx context.Context, by ephemeral.Publisher, key catalog.ServiceKey, instance catalog.Instance) error {
	_, err := s.route(ctx, beatRequest{Pair: Pair{key, instance.Addr}, Action: actionRegister, By: by, Instance: &instance})
	return err
}

// Beat renews an instance's lease. With full, an unknown instance is registered.
func (s *Service) Beat(ctx context.Context, by ephemeral.Publisher, at Pair, full *catalog.Instance) (Beat, error) {
	return s.route(ctx, beatRequest{Pair: at, Action: actionBeat, By: by, Instance: full})
}

// DeregisterBeating removes an instance that lives by its beats.
func (s *Service) DeregisterBeating(ctx context.Context, by ephemeral.Publisher, at Pair) error {
	_, err := s.route(ctx, beatRequest{Pair: at, Action: actionDeregister, By: by})
	return err
}

// route forwards a request to the responsible node, and takes the instance over
// if that does not answer.
func (s *Service) route(ctx context.Context, request beatRequest) (Beat, error) {
	request.By.Session = ephemeral.BeatSession(request.Addr)
	var to peer.ID
	s.step(func() { to = s.roll.Responsible(request.Service, request.Addr) })
	if to != s.opts.Net.Self().ID {
		reply, err := callWithin(ctx, forwardTimeout, s.calls.beat, to, request)
		if err == nil {
			// Let the client read its own write on the node that it talks to.
			s.await(ctx, forwardTimeout, func() bool { return s.roll.Reached(reply.Position) })
		}
		if fault.KindOf(err) != fault.Unavailable && fault.KindOf(err) != fault.Internal {
			return reply.Beat, err
		}
	}
	reply, err := s.answerBeat(ctx, "", request)
	return reply.Beat, err
}

func (s *Service) answerBeat(ctx context.Context, _ peer.ID, request beatRequest) (reply beatReply, err error) {
	s.lock()
	defer s.unlock()
	// A request whose sender gave up may have been overtaken by a later one.
	if err := ctx.Err(); err != nil && request.Action != actionDeregister {
		return reply, fault.Errorf(fault.Unavailable, "the request was given up: %v", err)
	}
	if !s.Ready() {
		return reply, ErrWarmingUp
	}
	before := s.roll.Position()
	switch persistent, stored := s.persistentAt(request.Pair); {
	case request.Action == actionDeregister && stored:
		s.ignoreDeregistration(request.By, request.Pair)
	case request.Action == actionDeregister:
		s.roll.DeregisterBeating(request.By, request.Service, request.Addr)
	case request.Action == actionBeat && stored:
		reply.Beat = Beat{Known: true, Interval: s.roll.Timing(persistent.Instance).Interval}
	case request.Instance != nil && s.isPersistent(request.Service):
		return reply, catalog.ErrServicePersistent
	case request.Action == actionRegister:
		reply.Beat = Beat{Known: true, Interval: s.roll.RegisterBeating(request.By, request.Service, *request.Instance)}
	default:
		reply.Interval, reply.Known = s.roll.Beat(request.By, request.Service, request.Addr, request.Instance)
	}
	if after := s.roll.Position(); after != before {
		reply.Position = after
	}
	return reply, nil
}

func (s *Service) isPersistent(key catalog.ServiceKey) bool {
	summary, _ := s.catalog.Summary(key)
	return !summary.Settings.Ephemeral
}

func (s *Service) persistentAt(at Pair) (catalog.Listing, bool) {
	listings := s.catalog.At(at.Service, at.Addr)
	if i := slices.IndexFunc(listings, func(l catalog.Listing) bool { return !l.Ephemeral }); i >= 0 {
		return listings[i], true
	}
	return catalog.Listing{}, false
}

// ignoreDeregistration leaves a persistent instance alone, as Nacos does. Spring
// Cloud deregisters as ephemeral at shutdown and expects it to stay.
func (s *Service) ignoreDeregistration(by ephemeral.Publisher, at Pair) {
	event := at.Event(timeline.Ignored, by)
	event.Cause, event.Detail.Text = ephemeral.CauseDeregistered, "the instance is persistent and stays: the request did not say ephemeral=false"
	s.opts.Events.Record(event)
}

// Event starts a timeline event about the pair.
func (p Pair) Event(kind timeline.Kind, by ephemeral.Publisher) timeline.Event {
	return ephemeral.Event(kind, p.Service, p.Addr, by)
}
