package raftstore

import (
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"

	"github.com/hashicorp/raft"
	bolterrors "go.etcd.io/bbolt/errors"

	"github.com/rollcall-registry/rollcall/internal/base/message"
	"github.com/rollcall-registry/rollcall/internal/base/seal"
	"github.com/rollcall-registry/rollcall/internal/base/wake"
	"github.com/rollcall-registry/rollcall/internal/cluster/peer"
	"github.com/rollcall-registry/rollcall/internal/cluster/raftstore/boltfile"
)

// Format is the version of the records of the state, and of the commands in the log.
const Format = 1

const (
	logFile     = "raft.db"
	stateFile   = "state.db"
	ballastFile = "reserve"
	// transferFiles are copies of the state on their way from a peer, or being sealed.
	transferFiles = "transfer-*.tmp"

	identityKey = "rollcall.identity"
	snapshotKey = "rollcall.snapshot"
)

// ErrLocked means that another process has the data directory open.
var ErrLocked = errors.New("another rollcall process is using it")

// identity lives in the same file as the votes, so that a node which has lost
// its votes has lost its name too.
type identity struct {
	Node    peer.ID `json:"node"`
	Cluster string  `json:"cluster,omitempty"`
	// Complete says that the node has had all of the cluster's data once.
	Complete bool `json:"complete,omitempty"`
	// StartedOver is the damage for which the node gave up an earlier ID.
	StartedOver string `json:"startedOver,omitempty"`
}

// dataDir is the locked directory and the two databases in it.
type dataDir struct {
	path  string
	disk  disk
	keys  seal.Keys
	lock  *os.File
	log   *raftLog
	state *state
	damageState

	mu       sync.Mutex
	identity identity
}

func openDataDir(path string, keys seal.Keys, lost lostLogPolicy) (*dataDir, error) {
	d := &dataDir{path: path, disk: disk{dir: path}, keys: keys}
	d.needsRepair = wake.NewSignal()
	err := d.open(lost)
	if errors.Is(err, bolterrors.ErrTimeout) { // The first release locks only its databases.
		err = ErrLocked
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("data directory %s: %w", path, err), d.close())
	}
	return d, nil
}

func (d *dataDir) open(lost lostLogPolicy) error {
	if err := os.MkdirAll(d.path, 0o700); err != nil {
		return err
	}
	if _, err := os.Stat(filepath.Join(d.path, stagingDir)); err == nil {
		return errHalfRestored
	}
	if err := d.lockFormat(); err != nil {
		return err
	}
	if err := d.openState(); err != nil {
		return err
	}
	if err := d.removeTransfers(); err != nil {
		return err
	}
	err := d.openLog()
	if errors.Is(err, ErrDamaged) {
		if closeErr := d.closeLog(); closeErr != nil {
			return closeErr
		}
		err = lost(d, err)
	} else if err == nil {
		err = d.leaveState()
	}
	if err != nil {
		return err
	}
	if err := errors.Join(d.markFormat(), SyncDir(d.path)); err != nil {
		return err
	}
	return d.sealFiles()
}

// openState leaves a damaged file to be repaired once the node runs.
func (d *dataDir) openState() error {
	var flaw error
	err := d.disk.withBallast(func() (err error) {
		d.state, flaw, err = openState(d.file(stateFile), d.keys)
		return err
	})
	d.damage.Store(nil)
	if flaw != nil {
		d.report(true, message.New("damage.checksums-rebuilt", damaged(stateFile, flaw)))
	}
	if err := d.unlessDamaged(err); err != nil {
		return fmt.Errorf("open %s: %w", stateFile, err)
	}
	return nil
}

// openLog gives ErrDamaged for a log that is lost.
func (d *dataDir) openLog() error {
	found, err := d.openLogFile()
	if err == nil && found.corrupt.Index > 0 {
		err = d.dropCorrupt(found)
	}
	if err == nil {
		err = d.loadIdentity()
	}
	if err == nil {
		err = d.reconcile()
	}
	if boltfile.IsDamage(err) {
		return damaged(logFile, err)
	}
	return err
}

func (d *dataDir) openLogFile() (found *logAudit, err error) {
	err = d.disk.withBallast(func() (err error) {
		d.log, found, err = openRaftLog(d.file(logFile), d.disk, d.keys)
		return err
	})
	if err != nil && !boltfile.IsDamage(err) {
		err = fmt.Errorf("open %s: %w", logFile, err)
	}
	return found, err
}

func (d *dataDir) closeLog() error {
	if d.log == nil {
		return nil
	}
	return d.log.Close()
}

// fileSize is what a file takes on the disk.
func (d *dataDir) fileSize(name string) int64 { return boltfile.Allocated(d.file(name)) }

func (d *dataDir) removeTransfers() error {
	names, err := fs.Glob(os.DirFS(d.path), transferFiles)
	for _, name := range append(names, stateFile+boltfile.CopySuffix, logFile+boltfile.CopySuffix) {
		err = errors.Join(err, os.RemoveAll(d.file(name)))
	}
	return err
}

func (d *dataDir) loadIdentity() error {
	if found, err := d.log.getJSON(identityKey, &d.identity); found || err != nil {
		return err
	}
	if d.state.position().Index > 0 || !d.state.sound() || d.log.bounds.Load().last > 0 {
		return boltfile.Damagef("it is lost or empty, though the node had data")
	}
	return d.updateIdentity(func(id *identity) { id.Node = peer.ID(NewID()) })
}

// reconcile notices a state that has gone back, and finishes the installation of a snapshot
// that a crash interrupted before the old log was dropped.
func (d *dataDir) reconcile() error {
	snapshot, err := d.log.snapshot()
	if at := d.state.position(); at.Index < snapshot.Index || at.Index == 0 && d.Complete() {
		d.loseState(ErrDamaged.With("damage.state-lost", stateFile, logFile))
		err = errors.Join(err, d.state.drop())
	}
	if first := d.log.bounds.Load().first; err != nil || first == 0 || first > snapshot.Index {
		return err
	}
	var entry raft.Log
	if err := d.log.GetLog(snapshot.Index, &entry); err != nil && !errors.Is(err, raft.ErrLogNotFound) {
		return err
	}
	if entry.Term == snapshot.Term {
		return nil
	}
	return d.log.clear()
}

func (d *dataDir) updateIdentity(update func(*identity)) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	next := d.identity
	update(&next)
	if next == d.identity {
		return nil
	}
	if err := d.log.setJSON(identityKey, next); err != nil {
		return fmt.Errorf("save the node's identity: %w", err)
	}
	d.identity = next
	return nil
}

func (d *dataDir) currentIdentity() identity {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.identity
}

// ID is this node's, generated when the directory was made.
func (d *dataDir) ID() peer.ID { return d.currentIdentity().Node }

// ClusterID is empty until the node has founded a cluster or chosen one to join.
func (d *dataDir) ClusterID() string { return d.currentIdentity().Cluster }

// SetClusterID records which cluster the node belongs to.
func (d *dataDir) SetClusterID(cluster string) error {
	return d.updateIdentity(func(id *identity) { id.Cluster = cluster })
}

// Complete reports whether the node has had all of its cluster's data once.
func (d *dataDir) Complete() bool { return d.currentIdentity().Complete }

// StartedOver is the damage for which the node gave up its data and its ID, until it has the data again.
func (d *dataDir) StartedOver() string { return d.currentIdentity().StartedOver }

// MarkComplete records that the node has all of its cluster's data.
func (d *dataDir) MarkComplete() error {
	if d.Complete() {
		return nil
	}
	if err := d.checked(d.disk.withBallast(d.state.save)); err != nil { // Or a power cut could leave the word without the data.
		return fmt.Errorf("save the state: %w", err)
	}
	cause := d.StartedOver()
	err := d.updateIdentity(func(id *identity) { id.Complete, id.StartedOver = true, "" })
	if err == nil && cause != "" {
		d.report(true, message.New("damage.rejoined", cause))
	}
	return err
}

func (d *dataDir) close() (err error) {
	if d.state != nil {
		err = d.state.close()
	}
	err = errors.Join(err, d.closeLog())
	if d.lock != nil {
		_ = d.lock.Close() // Nothing is buffered, and close may be called twice.
	}
	return err
}

// NewID returns a random name for a node or a cluster. It is a valid DNS label.
func NewID() string {
	var id [8]byte
	_, _ = rand.Read(id[:]) // It never fails.
	return hex.EncodeToString(id[:])
}
