package store

import (
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"

	"github.com/hashicorp/raft"
	bolterrors "go.etcd.io/bbolt/errors"

	"github.com/rollcall-registry/rollcall/internal/peer"
)

// Format is the version of the data directory, of the state file and of the
// entries in the log.
const Format = 1

const (
	formatFile  = "FORMAT"
	logFile     = "raft.db"
	stateFile   = "state.db"
	ballastFile = "reserve"
	// transferFiles are copies of the state on their way to or from a peer, or into a backup.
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
}

// dataDir is the locked directory and the two databases in it.
type dataDir struct {
	path  string
	disk  disk
	log   *raftLog
	state *state

	mu       sync.Mutex
	identity identity
}

func openDataDir(path string) (*dataDir, error) {
	d := &dataDir{path: path, disk: disk{dir: path}}
	if err := d.open(); err != nil {
		return nil, errors.Join(fmt.Errorf("data directory %s: %w", path, err), d.close())
	}
	return d, nil
}

func (d *dataDir) open() error {
	if err := os.MkdirAll(d.path, 0o700); err != nil {
		return err
	}
	if _, err := os.Stat(filepath.Join(d.path, stagingDir)); err == nil {
		return errHalfRestored
	}
	if err := checkFormat(filepath.Join(d.path, formatFile)); err != nil {
		return err
	}
	err := d.disk.withBallast(func() (err error) {
		d.log, err = openRaftLog(filepath.Join(d.path, logFile), d.disk)
		return err
	})
	if errors.Is(err, bolterrors.ErrTimeout) {
		return ErrLocked
	} else if err != nil {
		return fmt.Errorf("open %s: %w", logFile, err)
	}
	if err := d.removeTransfers(); err != nil {
		return err
	}
	if d.state, err = openState(filepath.Join(d.path, stateFile)); err != nil {
		return fmt.Errorf("open %s: %w", stateFile, err)
	}
	if err := d.loadIdentity(); err != nil {
		return err
	}
	if err := d.reconcile(); err != nil {
		return err
	}
	return SyncDir(d.path)
}

// checkFormat refuses a directory of another version, and marks a new one.
func checkFormat(path string) error {
	raw, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) || (err == nil && len(raw) == 0) {
		return os.WriteFile(path, fmt.Appendln(nil, Format), 0o600)
	} else if err != nil {
		return err
	}
	format, err := strconv.ParseUint(strings.TrimSpace(string(raw)), 10, 32)
	if err != nil {
		return fmt.Errorf("%s does not hold a version number", formatFile)
	}
	return knownFormat(format)
}

func knownFormat(format uint64) error {
	if format > Format {
		return fmt.Errorf("a newer Rollcall wrote it in format %d, and this one reads format %d: upgrade Rollcall", format, Format)
	}
	return nil
}

func (d *dataDir) removeTransfers() error {
	names, err := fs.Glob(os.DirFS(d.path), transferFiles)
	for _, name := range names {
		err = errors.Join(err, os.Remove(filepath.Join(d.path, name)))
	}
	return err
}

func (d *dataDir) loadIdentity() error {
	if found, err := d.log.getJSON(identityKey, &d.identity); found || err != nil {
		return err
	}
	if d.state.position().Index > 0 {
		return fmt.Errorf("%s is there but its %s is lost: restore a backup, or on a cluster start with an empty directory", stateFile, logFile)
	}
	return d.updateIdentity(func(id *identity) { id.Node = peer.ID(NewID()) })
}

// reconcile finishes the installation of a snapshot that a crash interrupted
// before the old log was dropped.
func (d *dataDir) reconcile() error {
	var snapshot raft.SnapshotMeta
	if found, err := d.log.getJSON(snapshotKey, &snapshot); !found {
		return err
	}
	if d.state.position().Index < snapshot.Index {
		return fmt.Errorf("%s is lost or older than %s: restore a backup, or on a cluster start with an empty directory", stateFile, logFile)
	}
	first, err := d.log.FirstIndex()
	if err != nil || first == 0 || first > snapshot.Index {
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
	if update(&next); next == d.identity {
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

// MarkComplete records that the node has all of its cluster's data.
func (d *dataDir) MarkComplete() error {
	if d.Complete() {
		return nil
	}
	if err := d.disk.withBallast(d.state.save); err != nil { // Or a power cut could leave the word without the data.
		return fmt.Errorf("save the state: %w", err)
	}
	return d.updateIdentity(func(id *identity) { id.Complete = true })
}

func (d *dataDir) close() (err error) {
	if d.state != nil {
		err = d.state.close()
	}
	if d.log != nil {
		err = errors.Join(err, d.log.Close())
	}
	return err
}

// NewID returns a random name for a node or a cluster. It is a valid DNS label.
func NewID() string {
	var id [8]byte
	_, _ = rand.Read(id[:]) // It never fails.
	return hex.EncodeToString(id[:])
}
