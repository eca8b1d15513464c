package raftstore

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/hashicorp/raft"

	"github.com/rollcall-registry/rollcall/internal/base/message"
	"github.com/rollcall-registry/rollcall/internal/base/seal"
	"github.com/rollcall-registry/rollcall/internal/cluster/peer"
	"github.com/rollcall-registry/rollcall/internal/cluster/raftstore/boltfile"
)

// The log file holds what a node has promised: its votes, and the entries that it has
// acknowledged. Damage to the content of entries that are applied breaks no promise, and
// they are dropped as a trim would. After any other the node must not vote under its ID again.

// ErrLogLost means that a node no longer knows what it has promised.
var ErrLogLost = errors.New("the node cannot tell which votes it gave and which writes it acknowledged")

// A lostLogPolicy gives a directory a new log file, or fails. The old one is closed.
type lostLogPolicy func(d *dataDir, cause error) error

func refuseLostLog(d *dataDir, cause error) error {
	alone := restoreAdvice
	if d.state.sound() && d.state.position().Index > 0 {
		alone = "run rollcall cluster recover --data-dir " + d.path + ", which goes on from " + stateFile + ", or " + alone
	}
	return fmt.Errorf("%w, so %w. On a lone node, %s. On a cluster, start it with all nodes in --peers, and it copies the data from them", cause, ErrLogLost, alone)
}

// startOver makes the directory that of a new node, which joins the cluster
// as one with an empty disk does, but never founds one.
func startOver(d *dataDir, cause error) error {
	if err := d.newLog(identity{StartedOver: cause.Error()}); err != nil {
		return err
	}
	return d.leaveState()
}

// leaveState is the second half of startOver, which a start repeats after a crash. The state goes
// last, since it alone tells a node without a log from one that is new and may found a cluster.
func (d *dataDir) leaveState() error {
	if end, err := d.log.end(); err != nil || end > 0 || d.StartedOver() == "" {
		return err
	}
	if err := os.Remove(d.file(appliedFile)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if d.state.sound() && d.state.position().Index == 0 {
		return nil // It must not take the place of the one that was set aside.
	}
	if err := errors.Join(d.state.close(), SyncDir(d.path), d.setAside(stateFile)); err != nil {
		return err
	}
	return d.openState()
}

// NeverFounds says why an empty node must wait for its cluster, if it must.
func (d *dataDir) NeverFounds() error {
	cause := d.StartedOver()
	if cause == "" {
		return nil
	}
	return fmt.Errorf("%s, so this node needs its cluster, in --peers, to copy the data from. If no other node has it, stop this one "+
		"and run rollcall cluster recover --data-dir %s, or %s", cause, d.path, restoreAdvice)
}

// newLog sets the log file aside, and begins one under a new ID.
func (d *dataDir) newLog(id identity) error {
	if err := d.setAside(logFile); err != nil {
		return err
	}
	if _, err := d.openLogFile(); err != nil {
		return err
	}
	id.Node = peer.ID(NewID())
	if err := d.updateIdentity(func(own *identity) { *own = id }); err != nil {
		return err
	}
	return d.sealLog()
}

// rebuildLog is for Recover. It keeps the state, and the entries after it as far as they are whole.
func rebuildLog(d *dataDir, cause error) error {
	at := d.state.position()
	if !d.state.sound() || at.Index == 0 {
		return fmt.Errorf("%w, and %s cannot take its place: %s", cause, stateFile, recoverElsewhere)
	}
	var tail []*raft.Log
	term, old := at.Term, newLogAudit()
	old.visit = func(e raft.Log) {
		if e.Index == at.Index+uint64(len(tail))+1 && e.Term >= term {
			tail, term = append(tail, cloneEntry(e)), e.Term
		}
	}
	if err := boltfile.Inspect(d.file(logFile), old.read); err != nil && !boltfile.IsDamage(err) {
		return err
	}
	cipher, _ := unwrap(d.keys, old.cipher) // Without it the tail ends at the first sealed entry.
	for i, e := range tail {
		opened, err := openEntry(cipher, *e)
		if err != nil {
			tail = tail[:i]
			break
		}
		tail[i] = opened
	}
	// The cluster's name and lineage are what makes its other members step down.
	var former identity
	var lineage Lineage
	_, _ = json.Unmarshal(old.stable[identityKey], &former), json.Unmarshal(old.stable[lineageKey], &lineage) // Either may be lost.
	if err := d.newLog(identity{Cluster: former.Cluster, Complete: true}); err != nil {
		return err
	}
	if err := d.SetLineage(lineage); err != nil {
		return err
	}
	if _, err := d.lastEntry(votersOnly(d.ID())); err != nil {
		return err
	}
	return errors.Join(d.log.SetUint64(termKey, term), d.log.StoreLogs(tail))
}

const recoverElsewhere = "recover from another node, or restore a backup"

// openToRecover takes back the files of a node that started over and found no cluster to join.
func openToRecover(path string, keys seal.Keys) (*dataDir, error) {
	d, err := openDataDir(path, keys, rebuildLog)
	if err != nil {
		return nil, err
	}
	if id := d.currentIdentity(); id.StartedOver != "" && !id.Complete && boltfile.Length(d.aside(stateFile)) > 0 {
		if err := checkKeyOf(d.aside(stateFile), keys); err != nil {
			return nil, errors.Join(err, d.close())
		}
		err := errors.Join(d.close(), os.Remove(d.file(logFile)), os.Rename(d.aside(stateFile), d.file(stateFile)))
		if err != nil {
			return nil, err
		}
		_ = os.Rename(d.aside(logFile), d.file(logFile)) // It may have been lost.
		return openToRecover(path, keys)
	}
	if damage := d.Damage(); damage != nil {
		return nil, errors.Join(fmt.Errorf("%w: %s", damage, recoverElsewhere), d.close())
	}
	return d, nil
}

// dropCorrupt trims the log up to its last damaged entry, if the state has all of those.
func (d *dataDir) dropCorrupt(found *logAudit) error {
	corrupt, at := found.corrupt, d.state.position()
	damage := errBadEntry(corrupt.Index)
	snapshot, err := d.log.snapshot()
	if err != nil {
		return err
	}
	if corrupt.Index > snapshot.Index {
		// A state that came from a peer may be ahead of entries that were never committed.
		if applied := at.Index == corrupt.Index && at.Term == corrupt.Term || at.Index > corrupt.Index && d.log.holds(at); !applied {
			return damage
		}
		for _, e := range found.members {
			if e.Index <= snapshot.ConfigurationIndex || e.Index > corrupt.Index {
				continue
			}
			snapshot.Configuration, snapshot.ConfigurationIndex = (raft.Configuration{}), e.Index
			if e.Data != nil {
				snapshot.Configuration = raft.DecodeConfiguration(e.Data)
			}
		}
		if len(snapshot.Configuration.Servers) == 0 {
			return damage
		}
		snapshot.Version, snapshot.ID, snapshot.Index, snapshot.Term = raft.SnapshotVersionMax, "repaired", corrupt.Index, corrupt.Term
	}
	d.copyAside(logFile)
	if err := d.log.setJSON(snapshotKey, snapshot); err != nil {
		return err
	}
	d.report(true, message.New("damage.entries-dropped", damaged(logFile, damage)))
	return d.log.DeleteRange(0, corrupt.Index)
}
