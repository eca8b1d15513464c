// Package journal keeps a node's copy of the ephemeral tables on disk, so that
// a restart begins with the instances it ended with.
//
// The file is a line with its version, and then one gob stream in checksummed
// frames. Its first save has every table whole, and each later one what changed.
// When the changes outweigh the first, the file is written anew. With a data key the
// frames are sealed, for metadata may hold credentials, and one with the cipher comes before them.
package journal

import (
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"

	"github.com/rollcall-registry/rollcall/internal/base/seal"
	"github.com/rollcall-registry/rollcall/internal/cluster/raftstore"
	"github.com/rollcall-registry/rollcall/internal/naming/distro"
	"github.com/rollcall-registry/rollcall/internal/naming/ephemeral"
)

const (
	fileName  = "instances.journal"
	firstLine = "Rollcall journal, format %d\n"
	// format covers the names of the fields of step and of all that it holds.
	// Format 2 lacks some that 3 has, and is read as it is.
	format = 3
	// sealedFormat is format with sealed frames.
	sealedFormat = 4
	// leastChanges is how many bytes of changes a file takes, however small its start.
	leastChanges = 8 << 20
)

// File is the journal of a data directory. Only one goroutine may use it at a time.
type File struct {
	dir    string
	keys   seal.Keys
	logger *slog.Logger
	// stream is nil until this run has begun a file. cursors are how far it goes.
	stream  *stream
	cursors []distro.Cursor
	// renewAt is the size of the stream from which the next save begins a new one.
	renewAt int64
}

// In returns the journal in a directory that this process has locked.
func In(dir string, keys seal.Keys, logger *slog.Logger) *File {
	return &File{dir: dir, keys: keys, logger: logger}
}

func (f *File) path() string { return filepath.Join(f.dir, fileName) }

func (f *File) renewing() bool { return f.stream == nil || f.stream.size >= f.renewAt }

// Cursors says how far each table was saved. Without any, it asks for all tables whole.
func (f *File) Cursors() []distro.Cursor {
	if f.renewing() {
		return nil
	}
	return f.cursors
}

// Save stores the answer to Cursors, all or nothing. Tables that it does not
// mention are dropped.
func (f *File) Save(news ephemeral.News) (err error) {
	if f.renewing() {
		err = f.renew(news)
	} else if err = f.stream.save(f.path(), 0, news); errors.Is(err, fs.ErrNotExist) {
		f.stream = nil
	}
	if err != nil {
		return fmt.Errorf("save the journal: %w", err)
	}
	f.cursors = nil
	for _, u := range news.Updates {
		f.cursors = append(f.cursors, distro.Cursor{Origin: u.Origin, Seq: u.Seq})
	}
	return nil
}

// renew puts a new file in the place of the old one.
func (f *File) renew(news ephemeral.News) error {
	cipher, err := f.keys.NewCipher()
	if err != nil {
		return err
	}
	next, path := newStream(cipher), f.path()+".new"
	err = next.save(path, os.O_CREATE|os.O_TRUNC, news)
	if err == nil {
		err = os.Rename(path, f.path())
	}
	if err != nil {
		_ = os.Remove(path) // It may not have been made.
		// A disk without room for a second file may still take changes to the first.
		if f.stream != nil {
			f.renewAt = f.stream.size + leastChanges/8
		}
		return err
	}
	f.stream = nil // Until nothing more can fail, the cursors are not those of this file.
	if err := raftstore.SyncDir(f.dir); err != nil {
		return err
	}
	f.stream, f.renewAt = next, next.size+max(next.size, leastChanges)
	return nil
}
