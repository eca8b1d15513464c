package roll

import (
	"time"

	"github.com/rollcall-registry/rollcall/internal/liveness"
	"github.com/rollcall-registry/rollcall/internal/peer"
	"github.com/rollcall-registry/rollcall/internal/registry"
)

// Status is a claim as one node sees it. Hold is also set if its node is lost.
type Status struct {
	Service registry.ServiceKey `json:"service"`
	Claim
	// Node has the session, or had it.
	Node peer.ID `json:"node"`

	// Judged is true on the node that is responsible for the claim. Only that
	// node knows the rest.
	Judged bool `json:"judged,omitempty"`
	// Quiet is the time since the last sign of life, or since the loss.
	Quiet time.Duration   `json:"quiet,omitempty"`
	Probe liveness.Answer `json:"probe,omitempty"`
	// Why is the guard's latest reason.
	Why string `json:"why,omitempty"`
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
func (r *Roll) Claims(key registry.ServiceKey) []Status {
	var claims []Status
	if svc := r.services[key]; svc != nil {
		for _, s := range svc.sites {
			for _, e := range s.entries {
				if e.visible() {
					claims = append(claims, r.status(e))
				}
			}
		}
	}
	return sorted(claims)
}

// AllClaims returns the claims that count in every service, in order.
func (r *Roll) AllClaims() []Status { return r.claimsWhere(func(*entry) bool { return true }) }

func (r *Roll) claimsWhere(keep func(*entry) bool) []Status {
	var claims []Status
	for e := range r.allEntries {
		if e.visible() && keep(e) {
			claims = append(claims, r.status(e))
		}
	}
	return sorted(claims)
}

// Linked returns the nodes that answer this one directly, this one included.
func (r *Roll) Linked() []peer.ID { return r.replica.Linked(r.now) }

// Counts returns the node's figures.
func (r *Roll) Counts() Counts {
	c := Counts{Addresses: int(r.cluster.listed), InDoubt: int(r.cluster.lost), Owned: r.owned, Sessions: len(r.sessions), Tombstones: r.graves.Len()}
	for e := range r.troubled {
		if e.held() && e.visible() && e.loss != nil && e.loss.ours {
			c.Held++
			if r.census(e.site.service).Common() {
				c.Common++
			}
		}
	}
	return c
}

func (r *Roll) status(e *entry) Status {
	s := Status{Service: e.site.key, Claim: *e.Claim, Node: e.origin.Node}
	if e.orphan {
		s.Hold = liveness.NodeLost
	}
	if s.Judged = e.origin == r.self || e.loss != nil && e.loss.ours; s.Judged {
		s.Quiet = r.now.Ran - r.silentSince(e)
	}
	if s.Judged && e.loss != nil {
		s.Probe, s.Why = r.answerSince(e.site.addr, e.loss.noticed), e.loss.why
	}
	return s
}

func (r *Roll) allEntries(yield func(*entry) bool) {
	for _, svc := range r.services {
		for _, s := range svc.sites {
			for _, e := range s.entries {
				if !yield(e) {
					return
				}
			}
		}
	}
}
