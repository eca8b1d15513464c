package raftstore

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/hashicorp/raft"

	"github.com/rollcall-registry/rollcall/internal/cluster/durable"
	"github.com/rollcall-registry/rollcall/internal/cluster/peer"
	"github.com/rollcall-registry/rollcall/internal/timeline"
)

// Timeline takes the records of the changes that a node applies, and its incidents.
type Timeline interface {
	timeline.Recorder
	RecordChange(timeline.Change)
	// Flush puts the records on disk. It comes before each save of the state, since
	// only the entries that the state file lacks are applied again after a crash.
	Flush()
}

// RecordTo names the timeline. It is called before Start.
func (s *Store) RecordTo(t Timeline) { s.timeline, s.state.beforeSave = t, t.Flush }

// origin travels in the Extensions of a log entry, which the first release replicates and
// ignores. Records become part of the state only once all nodes are new: see Auditor.
type origin struct {
	durable.Origin
	// Via is the node that took the call.
	Via peer.Member `json:"via"`
}

func (s *Store) encodeOrigin(ctx context.Context) []byte {
	raw, _ := json.Marshal(origin{durable.OriginOf(ctx), s.net.Self()}) // Strings always encode.
	return raw
}

// records signs the events of a command. An entry without an origin was proposed
// or appended by the first release, and is recorded only where it was proposed.
func (s *Store) records(entry *raft.Log, c command, events []timeline.Event) (changes []timeline.Change) {
	if len(events) == 0 {
		return nil
	}
	raw := entry.Extensions
	if len(raw) == 0 {
		raw = s.proposals.originOf(c.id)
	}
	var o origin
	if err := durable.Unmarshal(raw, &o); err != nil {
		return nil
	}
	for i, e := range events {
		e = o.Sign(e)
		e.ID, e.Time, e.Node = fmt.Sprintf("%d-%d-%x", entry.Index, i, c.id.run), c.time, o.Via.Address
		changes = append(changes, timeline.Change{Event: e, Index: entry.Index, Part: i, Remote: o.Remote, Copy: o.Via.ID != s.ID()})
	}
	return changes
}

func (s *Store) record(changes []timeline.Change) {
	if s.timeline == nil {
		return
	}
	for _, change := range changes {
		s.timeline.RecordChange(change)
	}
}

// Raft's entry for a change of members has no room for an origin, so the leader first
// appends an intent: a command without a kind, which changes nothing.
type intent struct {
	Node   peer.ID `json:"node"`
	Member bool    `json:"member"`
	Votes  bool    `json:"votes"`
}

// intentReach is how many entries may come between an intent and its change.
const intentReach = maxPending

// changeMembers makes a change, which is recorded with the origin in ctx if it takes effect.
func (s *Store) changeMembers(ctx context.Context, i intent, change func() raft.Future) error {
	payload, err := json.Marshal(i)
	if err != nil {
		return err
	}
	c := command{term: s.raft.CurrentTerm(), id: s.proposals.newID(), time: time.Now(), payload: payload}
	if err := s.append(ctx, raft.Log{Data: c.encode(), Extensions: s.encodeOrigin(ctx)}); err != nil {
		return ErrNotLeader.With("cluster.cannot-change", err)
	}
	switch err := notLeader(s.await(ctx, change)); {
	case errors.Is(err, raft.ErrLeadershipLost), errors.Is(err, raft.ErrRaftShutdown), err != nil && ctx.Err() != nil:
		return durable.ErrInDoubt
	default:
		return err
	}
}

// membershipRecords finds the intent that a change of members fulfils.
func (s *Store) membershipRecords(change *raft.Log) []timeline.Change {
	var entry raft.Log
	for index := change.Index - 1; index > 0 && change.Index-index <= intentReach; index-- {
		if err := s.log.GetLog(index, &entry); err != nil || entry.Type == raft.LogConfiguration {
			break
		}
		c, err := decodeCommand(entry.Data)
		if err == nil && c.kind == "" && len(c.payload) > 0 {
			return s.fulfilled(c, entry.Extensions, change)
		}
	}
	return nil
}

// fulfilled returns the record of a change of members, if it is the one that an intent announced.
func (s *Store) fulfilled(c command, origin []byte, change *raft.Log) []timeline.Change {
	var i intent
	if err := json.Unmarshal(c.payload, &i); err != nil {
		return nil
	}
	servers := raft.DecodeConfiguration(change.Data).Servers
	at := slices.IndexFunc(servers, func(server raft.Server) bool { return peer.ID(server.ID) == i.Node })
	if i != (intent{Node: i.Node, Member: at >= 0, Votes: at >= 0 && servers[at].Suffrage == raft.Voter}) {
		return nil
	}
	return s.records(&raft.Log{Index: change.Index, Extensions: origin}, c, []timeline.Event{{Kind: timeline.Membership}})
}
