// Package journal keeps a node's copy of the ephemeral tables on disk, so that
// a restart begins with the instances it ended with.
//
// The file is a line with its version, and then one gob stream in checksummed
// frames. Its first save has every table whole, and each later one what changed.
// When the changes outweigh the first, the file is written anew.
package journal

import (
	"bufio"
	"encoding/gob"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/rollcall-registry/rollcall/internal/distro"
	"github.com/rollcall-registry/rollcall/internal/roll"
	"github.com/rollcall-registry/rollcall/internal/store"
)

const (
	fileName  = "instances.journal"
	firstLine = "Rollcall journal, format %d\n"
	// format covers the names of the fields of step and of all that it holds.
	format = 2
	// leastChanges is how many bytes of changes a file takes, however small its start.
	leastChanges = 8 << 20
	// stepRecords bounds the records that are encoded in one piece.
	stepRecords = 256
)

type record = distro.Record[roll.Record]

// A step is one value of the stream. A save is steps with the records of its
// updates, and then one with the rest, which makes it count.
type step struct {
	// Update is the index in End.Updates of the update that has the Records.
	Update  int
	Records []record
	End     *roll.News
}

// File is the journal of a data directory. Only one goroutine may use it at a time.
type File struct {
	dir string
	// encoder is nil if the next save begins a new file. cursors is nil then too.
	encoder *gob.Encoder
	frames  *frameWriter
	buffer  *bufio.Writer
	cursors []distro.Cursor
	// start is the size of the file's first save.
	start int64
}

// In returns the journal in a directory that this process has locked.
func In(dir string) *File { return &File{dir: dir} }

func (f *File) path() string { return filepath.Join(f.dir, fileName) }

// Cursors says how far each table was saved. Without any, it asks for all tables whole.
func (f *File) Cursors() []distro.Cursor { return f.cursors }

// Save stores the answer to Cursors, all or nothing. Tables that it does not
// mention are dropped.
func (f *File) Save(news roll.News) (err error) {
	if f.encoder == nil {
		err = f.begin(news)
	} else {
		err = f.write(f.path(), os.O_APPEND, news)
	}
	if f.cursors = nil; err != nil {
		f.encoder = nil
		return fmt.Errorf("save the journal: %w", err)
	}
	if f.frames.size-f.start > max(f.start, leastChanges) {
		f.encoder = nil
		return nil
	}
	for _, u := range news.Updates {
		f.cursors = append(f.cursors, distro.Cursor{Origin: u.Origin, Seq: u.Seq})
	}
	return nil
}

// begin puts a new file in the place of the old one.
func (f *File) begin(news roll.News) error {
	f.frames = new(frameWriter)
	f.buffer = bufio.NewWriterSize(f.frames, frameSize)
	f.encoder = gob.NewEncoder(f.buffer)
	next := f.path() + ".new"
	err := f.write(next, os.O_CREATE|os.O_TRUNC, news)
	if err == nil {
		err = os.Rename(next, f.path())
	}
	if err != nil {
		_ = os.Remove(next) // It may not have been made.
		return err
	}
	f.start = f.frames.size
	if err := store.SyncDir(f.dir); err != nil {
		return err
	}
	if err := os.Remove(filepath.Join(f.dir, format1File)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

func (f *File) write(path string, mode int, news roll.News) (err error) {
	out, err := os.OpenFile(path, os.O_WRONLY|mode, 0o600)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, out.Close()) }()
	if f.frames.out = out; f.frames.size == 0 {
		if _, err := fmt.Fprintf(out, firstLine, format); err != nil {
			return err
		}
	}
	news.Updates = slices.Clone(news.Updates)
	for i := range news.Updates {
		for records := range slices.Chunk(news.Updates[i].Records, stepRecords) {
			if err := f.encoder.Encode(step{Update: i, Records: records}); err != nil {
				return err
			}
		}
		news.Updates[i].Records = nil
	}
	return errors.Join(f.encoder.Encode(step{End: &news}), f.buffer.Flush(), out.Sync())
}
