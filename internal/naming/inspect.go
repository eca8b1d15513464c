package naming

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/base/message"
	"github.com/rollcall-registry/rollcall/internal/base/timeslice"
	"github.com/rollcall-registry/rollcall/internal/cluster/peer"
	"github.com/rollcall-registry/rollcall/internal/naming/catalog"
	"github.com/rollcall-registry/rollcall/internal/naming/ephemeral"
)

// Question asks every node what only it knows about a service.
type Question struct {
	// Service is the zero key to ask for the subscribers of all services.
	Service catalog.ServiceKey `json:"service"`
	// Addrs are looked for in the node's list and in each subscriber's.
	Addrs []catalog.Addr `json:"addrs,omitempty"`
	// Client narrows the subscribers to those with one ClientID. Brief asks for
	// Following in their place. A node of an earlier version overlooks both.
	Client string `json:"client,omitempty"`
	Brief  bool   `json:"brief,omitempty"`
	// Holdings asks for nothing but those. Such a node overlooks this too, and Settle.
	Holdings bool          `json:"holdings,omitempty"`
	Settle   time.Duration `json:"settle,omitempty"`
}

// Report is one node's answer to a Question.
type Report struct {
	// Digest is equal on nodes that serve the same list, which has Size instances.
	Digest uint64 `json:"digest"`
	Size   int    `json:"size"`
	// Lists are those of the Addrs that the node still serves.
	Lists []catalog.Addr `json:"lists,omitempty"`
	// Claims are those that the node is responsible for, with its evidence.
	Claims      []ephemeral.Status `json:"claims,omitempty"`
	Subscribers []Subscriber       `json:"subscribers,omitempty"`
	Following   Following          `json:"following,omitzero"`
	Counts      ephemeral.Counts   `json:"counts"`
	// Linked are the nodes that answer this one directly.
	Linked   []peer.ID `json:"linked"`
	Holdings *Holdings `json:"holdings,omitempty"`
	// Checks are the latest health checks that the node ran in the service.
	Checks []Checked `json:"checks,omitempty"`
}

// Checked is what the latest health check of an address saw, and how long ago.
type Checked struct {
	Addr   catalog.Addr  `json:"addr"`
	Result message.Coded `json:"result"`
	Age    time.Duration `json:"age"`
}

// ReportChecks names the function that gives a Report its Checks.
func (s *Service) ReportChecks(of func(catalog.ServiceKey) []Checked) { s.checks.Store(&of) }

// Subscriber is one client's subscription to one service, or its polling.
type Subscriber struct {
	Service  catalog.ServiceKey `json:"service"`
	Clusters string             `json:"clusters,omitempty"`
	Client   auth.Client        `json:"client"`
	Via      Via                `json:"via"`
	// Current is true if it acknowledged, or was answered, the node's present
	// list. Otherwise Behind says for how long it has not.
	Current bool          `json:"current"`
	Behind  time.Duration `json:"behind,omitempty"`
	// Has are those of the Addrs that are in the last list it is known to have,
	// or in a push that it may have: all of them if that cannot be told.
	Has []catalog.Addr `json:"has,omitempty"`
	// Acked is true if it is known to have any list, and Age how long ago that was.
	Acked bool          `json:"acked"`
	Age   time.Duration `json:"age,omitempty"`
	// Confirms is true if it says what it calls, as one with Rollcall's starter does.
	Confirms bool `json:"confirms,omitempty"`
	// PollEvery is the time between its last two polls, or 0.
	PollEvery time.Duration `json:"pollEvery,omitempty"`
}

// Inspect asks every node. It needs no quorum.
func (s *Service) Inspect(ctx context.Context, q Question) []peer.Reply[Report] {
	return s.inspect.Gather(ctx, q)
}

func (s *Service) answerInspect(_ context.Context, _ peer.ID, q Question) (report Report, _ error) {
	if q.Holdings {
		return Report{Holdings: s.Subscribers.holdings(q.Service, q.Addrs, q.Settle)}, nil
	}
	r := s.registry
	r.walk(func() {
		report.Claims, report.Linked, report.Counts = r.ephemeral.Claims(q.Service), r.ephemeral.Linked(), r.ephemeral.Counts()
	})
	s.Subscribers.report(q, &report)
	if checks := s.checks.Load(); checks != nil {
		report.Checks = (*checks)(q.Service)
	}
	view := s.Instances.View(q.Service)
	report.Digest, report.Size, report.Lists = view.Digest(), len(view.Instances), listedIn(view.Outline, q.Addrs)
	report.Claims = slices.DeleteFunc(report.Claims, func(c ephemeral.Status) bool { return !c.Judged })
	return report, nil
}

// Holdings asks every node who may hold addrs. It needs no quorum. The nodes keep
// settle, unless it is 0, for whoever asks next.
func (s *Service) Holdings(ctx context.Context, key catalog.ServiceKey, addrs []catalog.Addr, settle time.Duration) []peer.Reply[Holdings] {
	var replies []peer.Reply[Holdings]
	for _, r := range s.Inspect(ctx, Question{Service: key, Addrs: addrs, Holdings: true, Settle: settle}) {
		reply := peer.Reply[Holdings]{Member: r.Member, Err: r.Err}
		if r.Answer.Holdings != nil {
			reply.Answer = *r.Answer.Holdings
		} else {
			reply.Answer = s.partialHoldings(r.Answer, addrs)
		}
		replies = append(replies, reply)
	}
	return replies
}

// partialHoldings reads the report of a node that is yet to be upgraded.
func (s *Service) partialHoldings(r Report, addrs []catalog.Addr) Holdings {
	h := Holdings{Listed: len(r.Lists) > 0, Unlisted: Forever, Partial: true}
	for _, sub := range r.Subscribers {
		if IgnoresEmptyList(sub.Client.Agent) && s.Instances.View(sub.Service).IsEmpty(sub.Clusters) {
			sub.Has = addrs
		}
		h.Holders = append(h.Holders, Holder{Subscriber: sub, Since: sub.Age, Without: sub.Age})
	}
	return h
}

// report adds the subscribers that a question is about.
func (s *Subscribers) report(q Question, report *Report) {
	var subscribers timeslice.List[Subscriber]
	s.walk(func() {
		topics := s.eachTopic()
		if q.Service != (catalog.ServiceKey{}) {
			topics = slices.Values([]*topic{cmp.Or(s.topics[q.Service], &topic{})})
		}
		if q.Brief {
			report.Following = s.following(topics)
			return
		}
		for t := range topics {
			for sub := range s.subsOf(t) {
				if q.Client == "" || q.Client == clientID(sub.client, sub.via) {
					subscribers.Add(s.describe(sub, q.Addrs))
				}
			}
		}
	})
	report.Subscribers = subscribers.Slice()
	timeslice.Sort(report.Subscribers, func(a, b Subscriber) int {
		return cmp.Or(a.Service.Compare(b.Service), cmp.Compare(a.Client.IP, b.Client.IP),
			cmp.Compare(a.Client.ConnID, b.Client.ConnID), cmp.Compare(a.Clusters, b.Clusters))
	})
}

func (s *Subscribers) describe(sub *subscription, addrs []catalog.Addr) Subscriber {
	d := Subscriber{
		Service: sub.topic.key, Clusters: sub.clusters, Client: *sub.client, Via: sub.via, PollEvery: sub.pollEvery,
		Current: sub.has.Matches(s.registry.catalog.View(sub.topic.key)), Acked: sub.has != nil, Has: addrs, Confirms: sub.confirmed != nil,
	}
	if d.Acked {
		d.Has, d.Age = listedIn(sub.has, addrs), s.now.Ran-sub.hadAt
	}
	if d.Acked && sub.via != ViaUDP && sub.sent != nil {
		reused := s.now.Ran < sub.topic.reuseUntil // Then the topic's view may yet be sent.
		d.Has = slices.DeleteFunc(slices.Clone(addrs), func(a catalog.Addr) bool {
			return !sub.unsure && !sub.has.Lists(a) && !sub.sent.Lists(a) && (!reused || !sub.topic.view.Lists(a))
		})
	}
	if !d.Current {
		d.Behind = s.now.Ran - sub.staleAt
	}
	return d
}

func listedIn(view *catalog.Outline, addrs []catalog.Addr) []catalog.Addr {
	return slices.DeleteFunc(slices.Clone(addrs), func(a catalog.Addr) bool { return !view.Lists(a) })
}
