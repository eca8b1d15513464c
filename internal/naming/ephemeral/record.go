package ephemeral

import (
	"time"

	"github.com/rollcall-registry/rollcall/internal/base/clock"
	"github.com/rollcall-registry/rollcall/internal/naming/catalog"
	"github.com/rollcall-registry/rollcall/internal/naming/eviction"
)

// Record is a row of a node's replicated table: a claim or a tombstone. It is
// also the journal's format. What many rows have in common is behind pointers.
type Record struct {
	Service   *catalog.ServiceKey `json:"service"`
	Claim     *Claim              `json:"claim,omitempty"`
	Tombstone *Tombstone          `json:"tombstone,omitempty"`
}

func (r *Record) addr() catalog.Addr {
	if r.Claim != nil {
		return r.Claim.Instance.Addr
	}
	return r.Tombstone.Addr
}

// Publisher is the client behind a claim.
type Publisher struct {
	// Session is a connection's id, or ip:port#true for an instance that beats.
	Session string `json:"session"`
	IP      string `json:"ip,omitempty"`
	App     string `json:"app,omitempty"`
	Agent   string `json:"agent,omitempty"`
	User    string `json:"user,omitempty"`
}

// Claim is one session's word that an instance exists.
type Claim struct {
	Instance   catalog.Instance `json:"instance"`
	Publisher  *Publisher       `json:"publisher"`
	Registered clock.Stamp      `json:"registered"`
	// Vouched is when a node last had to stand up for the claim: at
	// registration, on taking it over, or against a tombstone. Ordinary signs of
	// life do not move it, so they cost no replication.
	Vouched clock.Stamp `json:"vouched"`

	// Beats is true if HTTP beats keep it alive, not a connection.
	Beats bool `json:"beats,omitempty"`
	// Overdue is set after half the session's timeout, and Silent once that has
	// made the instance unhealthy.
	Overdue bool `json:"overdue,omitempty"`
	Silent  bool `json:"silent,omitempty"`
	// Hold is why its owner serves it without hearing from it, or "".
	Hold eviction.Cause `json:"hold,omitempty"`
	// HeldSince keeps the limit of a hold from starting anew when its node is lost.
	HeldSince clock.Stamp `json:"heldSince,omitempty"`
	// Control is nil until the address has been probed, and in what older nodes send.
	Control *Control `json:"control,omitempty"`
}

// Control is what an address answered to a probe while its session was alive.
type Control struct {
	Answer eviction.Answer `json:"answer"`
	At     clock.Stamp     `json:"at"`
}

// Tombstone says that an address of a service has ended. It is how a node ends
// claims in tables that it may not write.
type Tombstone struct {
	Addr catalog.Addr `json:"addr"`
	// Covers ends the claims vouched for up to then, but only while or once
	// they are in doubt: a copy never overrides a session that is being heard.
	Covers clock.Stamp `json:"covers,omitempty"`
	// Beats ends the beating claims registered up to then in any case. An address
	// has one beating session, whichever node has it, and that one deregistered.
	Beats clock.Stamp `json:"beats,omitempty"`
	// Gone is when the process was seen to end. It ends earlier drains.
	Gone clock.Stamp `json:"gone,omitempty"`
}

func (t Tombstone) merge(o Tombstone) Tombstone {
	t.Covers, t.Beats, t.Gone = max(t.Covers, o.Covers), max(t.Beats, o.Beats), max(t.Gone, o.Gone)
	return t
}

// Freeze stops all eviction for a time. The one with the higher Stamp counts.
type Freeze struct {
	Stamp clock.Stamp `json:"stamp,omitempty"`
	// Left is how long it still lasts as the news is sent. Each node counts that
	// down by itself, so that no step of a clock can stretch a freeze or end it.
	Left time.Duration `json:"left,omitempty"`
	// Until is its end as people are told.
	Until clock.Stamp `json:"until,omitempty"`
}

// Size estimates the bytes that a record takes in a message. A nil record is a
// removal.
func (r *Record) Size() int {
	if r == nil {
		return 16
	}
	size := 512
	if r.Claim != nil {
		size += 2 * r.Claim.Instance.Metadata.Size()
	}
	return size
}
