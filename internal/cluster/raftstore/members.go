package raftstore

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/hashicorp/raft"

	"github.com/rollcall-registry/rollcall/internal/base/fault"
	"github.com/rollcall-registry/rollcall/internal/base/message"
	"github.com/rollcall-registry/rollcall/internal/base/seal"
	"github.com/rollcall-registry/rollcall/internal/cluster/peer"
	"github.com/rollcall-registry/rollcall/internal/cluster/raftstore/boltfile"
)

// termKey is where Raft keeps the current term.
var termKey = []byte("CurrentTerm")

// leadership is who leads, if anyone is known to, and in which term.
type leadership struct {
	leader peer.ID
	term   uint64
}

func (s *Store) leadership() leadership {
	return leadership{leader: s.Leader(), term: s.raft.CurrentTerm()}
}

// Leader is empty while this node hears from none.
func (s *Store) Leader() peer.ID {
	_, id := s.raft.LeaderWithID()
	if !s.Leading() && time.Since(s.raft.LastContact()) > raftTimeout {
		return "" // Raft takes up to three times as long to let go.
	}
	return peer.ID(id)
}

// Status is a node's own view of the log.
type Status struct {
	Leader peer.ID `json:"leader,omitempty"`
	Term   uint64  `json:"term"`
	// Committed is the highest index that the node knows to be committed.
	Committed uint64   `json:"committed"`
	Applied   Position `json:"applied"`
	// Replicated is how far the log is known to match a leader's, and the state to follow it.
	// A snapshot alone does not raise it: a node that takes no entries helps to commit nothing.
	// The first release does not report it.
	Replicated *uint64 `json:"replicated,omitempty"`
	// Followers are the nodes that have accepted an append from this one while it leads.
	Followers []peer.ID `json:"followers,omitempty"`
	// Refusal is why the node refuses writes, if it does.
	Refusal string `json:"refusal,omitempty"`
	// RefusalReason is Refusal with its code, which the first release does not send.
	RefusalReason message.Coded `json:"refusalReason,omitzero"`
}

// Status returns this node's view of the log.
func (s *Store) Status() Status {
	status := Status{Leader: s.Leader(), Term: s.raft.CurrentTerm(), Applied: s.state.position()}
	status.Committed = max(s.raft.CommitIndex(), status.Applied.Index)
	status.Replicated, status.Followers = new(s.Replicated()), s.transport.following(status.Term)
	if err := s.writable(0); err != nil {
		status.Refusal, status.RefusalReason = err.Error(), message.Coded(fault.From(err).Worded())
	}
	return status
}

// Replicated is Status.Replicated.
func (s *Store) Replicated() uint64 { return min(s.raft.CommitIndex(), s.state.position().Index) }

// Changed returns a channel that closes at the next change of the leader or of
// the applied index.
func (s *Store) Changed() <-chan struct{} { return s.changed.Next() }

// Empty reports whether the node has never held an entry of any cluster.
func (s *Store) Empty() bool { return s.raft.LastIndex() == 0 && s.state.position().Index == 0 }

func (s *Store) servers() []raft.Server { return s.raft.GetConfiguration().Configuration().Servers }

// Nodes tells for each member whether it votes. The latest change counts, as
// in Raft, even before it is committed.
func (s *Store) Nodes() map[peer.ID]bool {
	nodes := map[peer.ID]bool{}
	for _, server := range s.servers() {
		nodes[peer.ID(server.ID)] = server.Suffrage == raft.Voter
	}
	return nodes
}

// Voters lists the members that vote.
func (s *Store) Voters() (voters []peer.ID) {
	for _, server := range s.servers() {
		if server.Suffrage == raft.Voter {
			voters = append(voters, peer.ID(server.ID))
		}
	}
	return voters
}

func votersOnly(ids ...peer.ID) (config raft.Configuration) {
	for _, id := range ids {
		config.Servers = append(config.Servers, raft.Server{Suffrage: raft.Voter, ID: raft.ServerID(id), Address: raft.ServerAddress(id)})
	}
	return config
}

// Found starts a new cluster on this empty node, which must be among the voters.
func (s *Store) Found(voters ...peer.ID) error {
	if !s.Empty() {
		return errors.New("a node that holds data cannot found a cluster")
	}
	if err := s.NeverFounds(); err != nil {
		return err
	}
	if err := s.SetClusterID(NewID()); err != nil {
		return err
	}
	// Raft's own bootstrap saves the term first, and after a crash between that
	// and the entry it refuses to try again.
	if err := s.log.SetUint64(termKey, 0); err != nil {
		return err
	}
	if err := s.raft.BootstrapCluster(votersOnly(voters...)).Error(); err != nil {
		return fmt.Errorf("found the cluster: %w", err)
	}
	s.founded.Send()
	return nil
}

// SetVote adds a member, or changes whether it votes. Only the leader can.
func (s *Store) SetVote(ctx context.Context, id peer.ID, votes bool) error {
	server, address := raft.ServerID(id), raft.ServerAddress(id)
	return s.changeMembers(ctx, intent{Node: id, Member: true, Votes: votes}, func() raft.Future {
		switch {
		case votes:
			return s.raft.AddVoter(server, address, 0, electionWait)
		case s.Nodes()[id]:
			return s.raft.DemoteVoter(server, 0, electionWait)
		default:
			return s.raft.AddNonvoter(server, address, 0, electionWait)
		}
	})
}

// Remove takes a member out of the cluster. Only the leader can.
func (s *Store) Remove(ctx context.Context, id peer.ID) error {
	return s.changeMembers(ctx, intent{Node: id}, func() raft.Future { return s.raft.RemoveServer(raft.ServerID(id), 0, electionWait) })
}

// HandOver makes another voter the leader. Only the leader can.
func (s *Store) HandOver(ctx context.Context, to peer.ID) error {
	return notLeader(s.await(ctx, func() raft.Future {
		return s.raft.LeadershipTransferToServer(raft.ServerID(to), raft.ServerAddress(to))
	}))
}

// Recovery says what Recover or Restore made of a directory.
type Recovery struct {
	Node    peer.ID `json:"node"`
	Cluster string  `json:"cluster"`
	// Entries is the length of the log that the new cluster starts from.
	Entries uint64 `json:"entries"`
}

// Recover makes the stopped node in dir the only member of a new cluster, with
// every entry that it holds. The new cluster ID shuts the old members out, for
// they may hold entries that this node never saw, and its Lineage makes them step down.
func Recover(dir string, keys seal.Keys) (recovery Recovery, err error) {
	if _, err := os.Stat(filepath.Join(dir, logFile)); err != nil && boltfile.Length(filepath.Join(dir, stateFile)) == 0 {
		return Recovery{}, fmt.Errorf("%s is not a Rollcall data directory: %w", dir, err)
	}
	d, err := openToRecover(dir, keys)
	if err != nil {
		return Recovery{}, err
	}
	defer func() { err = errors.Join(err, d.close()) }()
	if !d.Complete() {
		return Recovery{}, fmt.Errorf("the node in %s has never had the cluster's data: recover from another", dir)
	}
	ancestors, err := d.ancestry()
	if err != nil {
		return Recovery{}, err
	}
	return d.foundAlone(newLineage(ancestors, false))
}

func (d *dataDir) foundAlone(lineage Lineage) (Recovery, error) {
	if err := d.SetLineage(lineage); err != nil {
		return Recovery{}, err
	}
	if err := d.SetClusterID(NewID()); err != nil {
		return Recovery{}, err
	}
	alone := votersOnly(d.ID())
	last, err := d.lastEntry(alone)
	if err != nil {
		return Recovery{}, err
	}
	if term, _ := d.log.GetUint64(termKey); term < last.Term { // None counts as 0.
		if err := d.log.SetUint64(termKey, last.Term); err != nil {
			return Recovery{}, err
		}
	}
	entry := raft.Log{Index: last.Index + 1, Term: last.Term, Type: raft.LogConfiguration, Data: raft.EncodeConfiguration(alone)}
	return Recovery{Node: d.ID(), Cluster: d.ClusterID(), Entries: last.Index}, d.log.StoreLog(&entry)
}

// lastEntry returns the end of the log. A log that ends before the state does, or that a state
// from a peer shows to end in entries never committed, is replaced by a snapshot with the given members.
func (d *dataDir) lastEntry(members raft.Configuration) (last raft.Log, err error) {
	at, b := d.state.position(), d.log.bounds.Load()
	if overtaken := b.has(at.Index) && !d.log.holds(at); b.last > at.Index && !overtaken {
		err = d.log.GetLog(b.last, &last)
		return last, err
	}
	snapshot := raft.SnapshotMeta{
		Version: raft.SnapshotVersionMax, ID: "recovered", Index: at.Index, Term: at.Term,
		Configuration: members, ConfigurationIndex: at.Index,
	}
	if err := d.log.setJSON(snapshotKey, snapshot); err != nil {
		return last, err
	}
	return raft.Log{Index: at.Index, Term: at.Term}, d.log.clear()
}
