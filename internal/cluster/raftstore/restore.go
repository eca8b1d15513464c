package raftstore

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/rollcall-registry/rollcall/internal/base/seal"
)

const (
	// stagingDir is where a restore builds its files. It is inside the data
	// directory, which may be a mount point, and no node starts while it is there.
	stagingDir = "restore.tmp"
	// restoreBatch bounds the bytes of one transaction, which bbolt holds in memory.
	restoreBatch = 8 << 20
)

var errHalfRestored = errors.New("a restore into it is under way or was interrupted: empty it and restore again")

// Restore makes dir the data directory of the only member of a new cluster,
// whose state is the records that each visits and whose log goes on from at.
// It takes the place of the clusters that ancestors names: see Lineage.
// dir must be absent or empty, and is as it was after a failure.
func Restore(dir string, keys seal.Keys, at Position, ancestors []string, each func(visit func(Record) error) error) (recovery Recovery, err error) {
	if err := requireEmpty(dir); err != nil {
		return Recovery{}, err
	}
	made := missingDirs(dir) // Deepest first, as is all that is added.
	defer func() {
		for i := 0; err != nil && i < len(made); i++ {
			_ = os.Remove(made[i]) // What has been filled by someone else stays.
		}
	}()
	staging := filepath.Join(dir, stagingDir)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return Recovery{}, err
	}
	if err := os.Mkdir(staging, 0o700); err != nil {
		return Recovery{}, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(staging), SyncDir(dir)) }()
	if recovery, err = stage(staging, keys, at, ancestors, each); err != nil {
		return Recovery{}, err
	}
	names := []string{formatFile, stateFile, logFile}
	if keys.ID() != "" {
		names = append(names, keyIDFile)
	}
	for _, name := range names {
		made = append([]string{filepath.Join(dir, name)}, made...)
		if err := os.Rename(filepath.Join(staging, name), made[0]); err != nil {
			return Recovery{}, err
		}
	}
	return recovery, SyncDir(dir)
}

func requireEmpty(dir string) error {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, entry := range entries {
		if entry.Name() != "lost+found" { // A new volume has it.
			return fmt.Errorf("%s is not empty (it has %s): restore into a new directory, or move that one away", dir, entry.Name())
		}
	}
	return err
}

func missingDirs(dir string) (missing []string) {
	for dir = filepath.Clean(dir); dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Lstat(dir); !errors.Is(err, fs.ErrNotExist) {
			break
		}
		missing = append(missing, dir)
	}
	return missing
}

// stage leaves the node incomplete, so that it serves only once it has seen
// that none of its peers holds the data of another cluster.
func stage(dir string, keys seal.Keys, at Position, ancestors []string, each func(func(Record) error) error) (_ Recovery, err error) {
	d, err := openDataDir(dir, keys, refuseLostLog)
	if err != nil {
		return Recovery{}, err
	}
	defer func() { err = errors.Join(err, d.close()) }()
	if err := d.state.fill(at, each); err != nil {
		return Recovery{}, err
	}
	return d.foundAlone(newLineage(ancestors, true))
}

// fill writes the records into an empty state.
func (s *state) fill(at Position, each func(func(Record) error) error) error {
	var pending []Record
	size := 0
	at.Digest = 0
	flush := func() error {
		defer func() { pending, size = nil, 0 }()
		err := s.edit(func(r reader) error {
			t := &commandTx{reader: r, digest: at.Digest}
			for _, record := range pending {
				t.change(record.Bucket, record.Key, record.Value)
			}
			at.Digest = t.digest
			r.unsaved.at = at
			return t.err
		})
		if err != nil {
			return err
		}
		return s.save()
	}
	err := each(func(r Record) error {
		pending = append(pending, Record{r.Bucket, r.Key, append([]byte{}, r.Value...)})
		// The constant stands for what a record costs besides its bytes.
		size += 256 + len(r.Bucket) + len(r.Key) + len(r.Value)
		if size < restoreBatch {
			return nil
		}
		return flush()
	})
	if err == nil {
		err = flush()
	}
	s.announced.Store(&at)
	return err
}
