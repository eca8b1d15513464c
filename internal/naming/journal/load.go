package journal

import (
	"bufio"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"slices"

	"github.com/rollcall-registry/rollcall/internal/base/seal"
	"github.com/rollcall-registry/rollcall/internal/cluster/raftstore"
	"github.com/rollcall-registry/rollcall/internal/naming/distro"
	"github.com/rollcall-registry/rollcall/internal/naming/ephemeral"
)

// damage is what is wrong with the content of a file.
type damage struct{ error }

// Load returns every table whole as of the last save that was finished, and whether
// anything was ever saved. A damaged file is moved out of the way: it holds only
// ephemeral instances, which the other nodes have and their clients register anew.
func (f *File) Load() (saved ephemeral.News, found bool, err error) {
	saved, found, err = f.load(f.path())
	if !errors.As(err, new(damage)) {
		return saved, found, err
	}
	f.logger.Error("the journal of instances is damaged; the node starts without it, and gets them from its peers and their clients", "file", f.path(), "cause", err)
	return ephemeral.News{}, false, raftstore.SetAside(f.dir, fileName)
}

func (f *File) load(path string) (saved ephemeral.News, found bool, err error) {
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return saved, false, nil
	} else if err != nil {
		return saved, false, err
	}
	defer file.Close()
	in, version := bufio.NewReader(file), 0
	if _, err := fmt.Fscanf(in, firstLine, &version); err != nil {
		return saved, false, damage{err}
	} else if version > sealedFormat {
		return saved, false, fmt.Errorf("%s has format %d, and this Rollcall reads up to %d: run a newer Rollcall", path, version, sealedFormat)
	}
	frames := &frameReader{in: in}
	if version == sealedFormat {
		// A start that ended before its first save leaves this file under the key before that of the databases.
		if err := frames.unwrap(f.keys); errors.Is(err, seal.ErrKey) {
			return saved, false, fmt.Errorf("%s: %w. If that key is lost, delete the file", path, err)
		} else if err != nil {
			return saved, false, damage{err}
		}
	}
	var sum replay
	for steps := gob.NewDecoder(frames); err == nil; {
		var s step
		if err = steps.Decode(&s); err == nil {
			sum.add(s)
		}
	}
	// Only an appended save can be unfinished, since the first is renamed into place.
	if sum.last == nil || !errors.Is(err, io.EOF) && !errors.Is(err, io.ErrUnexpectedEOF) && !errors.Is(err, errTorn) {
		return saved, false, damage{err}
	}
	if !errors.Is(err, io.EOF) || len(sum.pending) > 0 {
		f.logger.Warn("the journal of instances ends in a save that is unfinished or damaged; the node starts from the one before",
			"file", path, "saved", sum.last.Wall)
	}
	return sum.news(), true, nil
}

// A replay adds up the steps of a file.
type replay struct {
	last    *ephemeral.News
	tables  map[distro.Origin]map[string]record
	pending []step
}

func (r *replay) add(s step) {
	if s.End == nil {
		r.pending = append(r.pending, s)
		return
	}
	tables := map[distro.Origin]map[string]record{}
	for _, u := range s.End.Updates {
		tables[u.Origin] = r.tables[u.Origin]
		if u.From == 0 || tables[u.Origin] == nil {
			tables[u.Origin] = map[string]record{}
		}
	}
	for _, part := range r.pending {
		table := tables[s.End.Updates[part.Update].Origin]
		for _, row := range part.Records {
			table[row.Key] = row
			if row.Value == nil {
				delete(table, row.Key)
			}
		}
	}
	if r.last != nil {
		s.End.Decisions = append(r.last.Decisions, s.End.Decisions...)
	}
	r.last, r.tables, r.pending = s.End, tables, nil
}

func (r *replay) news() ephemeral.News {
	for i := range r.last.Updates {
		u := &r.last.Updates[i]
		u.From, u.Records = 0, slices.AppendSeq([]record{}, maps.Values(r.tables[u.Origin]))
	}
	return *r.last
}
