package ephemeral

import (
	"cmp"
	"slices"
	"time"

	"github.com/rollcall-registry/rollcall/internal/base/message"
	"github.com/rollcall-registry/rollcall/internal/cluster/peer"
	"github.com/rollcall-registry/rollcall/internal/naming/catalog"
	"github.com/rollcall-registry/rollcall/internal/naming/eviction"
)

// Status is a claim as one node sees it. Hold is also set if its node is lost.
type Status struct {
	Service catalog.ServiceKey `json:"service"`
	Claim
	// Node has the session, or had it.
	Node peer.ID `json:"node"`

	// Judged is true on the node that is responsible for the claim. Only that
	// node knows the rest.
	Judged bool `json:"judged,omitempty"`
	// Quiet is the time since the last sign of life, or since the loss.
	Quiet time.Duration   `json:"quiet,omitempty"`
	Probe eviction.Answer `json:"probe,omitempty"`
	// Why is the guard's latest reason in English. A node of the first release sends no WhyCode.
	Why     string `json:"why,omitempty"`
	WhyCode string `json:"whyCode,omitempty"`
}

// Reason is the guard's latest reason.
func (s Status) Reason() message.Message {
	if s.WhyCode == "" {
		return message.Verbatim(s.Why)
	}
	reason := message.New(s.WhyCode, s.Quiet.Round(time.Second))
	reason.Text = cmp.Or(s.Why, reason.Text) // The code may be a later version's.
	return reason
}

// Compare orders claims by service and place, and then the older first.
func (s Status) Compare(o Status) int {
	if order := s.Service.Compare(o.Service); order != 0 {
		return order
	}
	return cmp.Or(s.Instance.Compare(o.Instance.Place), cmp.Compare(s.Vouched, o.Vouched))
}

// Counts are a node's figures for monitoring.
type Counts struct {
	// Addresses have ephemeral instances; InDoubt of them have no live session.
	Addresses, InDoubt int
	// Held counts the instances that this node holds, and Common those of them
	// that it holds because many were lost at once.
	Held, Common int
	// Owned counts the claims in this node's own table.
	Owned int
	// Sessions counts the sessions that this node owns.
	Sessions   int
	Tombstones int
}

// Claims returns the claims that count in a service, in order.
func (r *Registry) Claims(key catalog.ServiceKey) []Status {
	svc := r.services[key]
	if svc == nil {
		return nil
	}
	claims := slices.Grow([]Status(nil), int(svc.listed))
	for _, s := range svc.endpoints {
		first := len(claims)
		for _, e := range s.entries {
			if e.visible() {
				claims = append(claims, r.status(e))
			}
		}
		slices.SortFunc(claims[first:], Status.Compare)
	}
	return claims
}

// EachClaimOn visits the claims that count in a service at one IP.
func (r *Registry) EachClaimOn(key catalog.ServiceKey, ip string, visit func(*Claim)) {
	svc := r.services[key]
	if svc == nil {
		return
	}
	for at, _ := svc.find(catalog.Addr{IP: ip}); at < len(svc.endpoints) && svc.endpoints[at].addr.IP == ip; at++ {
		for _, e := range svc.endpoints[at].entries {
			if e.visible() {
				visit(e.Claim)
			}
		}
	}
}

// EachClaim visits the claims that count and that keep accepts, in no order. It spends
// after each endpoint, and finds its place again if that has moved.
func (r *Registry) EachClaim(keep func(c *Claim, held bool) bool, visit func(Status)) {
	for _, svc := range r.services {
		for at := 0; at < len(svc.endpoints); {
			s := svc.endpoints[at]
			for _, e := range s.entries {
				if e.visible() && keep(e.Claim, e.held()) {
					visit(r.status(e))
				}
			}
			r.Spend(1)
			found := at < len(svc.endpoints) && svc.endpoints[at] == s
			if !found {
				at, found = svc.find(s.addr)
			}
			if found {
				at++
			}
		}
	}
}

// Linked returns the nodes that answer this one directly, this one included.
func (r *Registry) Linked() []peer.ID { return r.replica.Linked(r.now) }

// LiveNodes returns the nodes that are ready and not lost, in order.
func (r *Registry) LiveNodes() []peer.ID { return r.replica.Present() }

// Addresses counts those that have ephemeral instances, on any node.
func (r *Registry) Addresses() int { return int(r.cluster.listed) }

// Counts returns the node's figures. It spends.
func (r *Registry) Counts() Counts {
	c := Counts{Addresses: int(r.cluster.listed), InDoubt: int(r.cluster.lost), Owned: r.owned, Sessions: len(r.sessions), Tombstones: r.ownTombstones.Len()}
	for e := range r.suspects {
		if e.held() && e.visible() && e.loss != nil && e.loss.ours {
			c.Held++
			if r.census(e.endpoint.service).Common() {
				c.Common++
			}
		}
		r.Spend(1)
	}
	return c
}

func (r *Registry) status(e *entry) Status {
	s := Status{Service: e.endpoint.key, Claim: *e.Claim, Node: e.origin.Node}
	if e.orphan {
		s.Hold = eviction.NodeLost
	}
	s.Judged = e.origin == r.self || e.loss != nil && e.loss.ours
	if s.Judged {
		s.Quiet = r.now.Ran - r.lostSince(e)
	}
	if s.Judged && e.loss != nil {
		s.Probe, s.WhyCode = e.loss.probe, e.loss.why
		s.Why = s.Reason().Text
	}
	return s
}
