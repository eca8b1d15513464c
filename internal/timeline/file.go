package timeline

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"time"

	jsonv2 "github.com/go-json-experiment/json"
)

const (
	formatVersion = 2
	// maxLoadedSeq is the year 4253 in microseconds. A higher number is damage.
	maxLoadedSeq = 1 << 56
	// retryAfter spaces the attempts on a disk that is full.
	retryAfter = 5 * time.Second
)

// A line of the file is a header or an entry. The header comes first.
type header struct {
	Format int `json:"format"`
}

func (h header) tooNew(path string) error {
	return fmt.Errorf("%s has format %d, and this Rollcall reads up to %d: run a newer version", path, h.Format, formatVersion)
}

// A file is a Store on disk: JSON lines, appended to until the file has grown
// too large or is in doubt, and then replaced as a whole by what memory holds.
type file struct {
	path      string
	rewriteAt int64

	// Invariant: unless size is 0, the first size bytes are whole lines, and
	// the last of them is entry number seq.
	size int64
	seq  uint64

	// skipped counts the lines that load could not use.
	skipped int

	err      error
	failedAt time.Time
}

// load passes on every entry that can be read. A line that is damaged, or that a crash or a full
// disk tore, is skipped, and the next save replaces the file.
func (f *file) load(add func(*entry)) error {
	in, err := os.Open(f.path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	defer in.Close()
	lines, checked := bufio.NewReader(in), false
	for {
		text, err := lines.ReadBytes('\n')
		if errors.Is(err, io.EOF) {
			if f.skipped > 0 || !checked || len(text) > 0 {
				f.size = 0
			}
			return nil
		}
		if err != nil {
			return err
		}
		f.size += int64(len(text))
		var line struct {
			header
			entry
		}
		hasCRC, matches := checkLine(text)
		checked = checked || hasCRC
		err = jsonv2.Unmarshal(text, &line)
		switch {
		case err != nil || checked && !matches:
			f.skipped++
		case line.Seq > f.seq && line.Seq < maxLoadedSeq:
			f.seq = line.Seq
			add(new(line.entry))
		case line.Format == 0:
			f.skipped++
		case line.Format > formatVersion:
			return line.tooNew(f.path)
		}
	}
}

func (f *file) save(entries []*entry) error {
	fresh := entries[position(entries, f.seq):]
	if len(fresh) == 0 || f.err != nil && time.Since(f.failedAt) < retryAfter {
		return f.err
	}
	if f.size == 0 || f.size > f.rewriteAt {
		f.err = f.rewrite(entries)
	} else {
		f.err = f.append(fresh)
	}
	if f.err != nil {
		f.failedAt = time.Now()
		return f.err
	}
	f.seq = fresh[len(fresh)-1].Seq
	return nil
}

// append writes at the known end, over whatever a failed attempt left there.
func (f *file) append(entries []*entry) error {
	out, err := os.OpenFile(f.path, os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		f.size = 0
		return err
	}
	defer out.Close()
	if err := out.Truncate(f.size); err != nil {
		return err
	}
	size, err := writeLines(out, nil, entries)
	if err == nil {
		f.size = size
	}
	return err
}

func (f *file) rewrite(entries []*entry) error {
	out, err := os.OpenFile(f.path+".new", os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	size, err := writeLines(out, &header{Format: formatVersion}, entries)
	if err = errors.Join(err, out.Close()); err == nil {
		err = os.Rename(out.Name(), f.path)
	}
	if err != nil {
		return errors.Join(err, os.Remove(out.Name()))
	}
	f.size, f.rewriteAt = size, max(f.rewriteAt, size+size/2)
	return nil
}

// writeLines syncs what it wrote, and returns the size of the file.
func writeLines(out *os.File, first *header, entries []*entry) (int64, error) {
	buffer := bufio.NewWriterSize(out, 32<<10)
	if first != nil {
		if err := writeLine(buffer, first); err != nil {
			return 0, err
		}
	}
	for _, e := range entries {
		if err := writeLine(buffer, e); err != nil {
			return 0, err
		}
	}
	if err := errors.Join(buffer.Flush(), out.Sync()); err != nil {
		return 0, err
	}
	return out.Seek(0, io.SeekEnd)
}

// Since format 2 each line of the file ends in a field with the CRC-32 of all before that field.
const (
	crcField  = `,"crc":"`
	crcLength = len(crcField + `01234567"}` + "\n")
)

func appendCRC(line []byte) []byte {
	return fmt.Appendf(line, "%s%08x\"}\n", crcField, crc32.ChecksumIEEE(line))
}

// writeLine takes a value that is a JSON object.
func writeLine(w io.Writer, value any) error {
	line, err := json.Marshal(value)
	if err == nil {
		_, err = w.Write(appendCRC(line[:len(line)-1]))
	}
	return err
}

// checkLine reports whether a line has a checksum, and whether that matches.
func checkLine(line []byte) (has, matches bool) {
	end := len(line) - crcLength
	if end < 0 || !bytes.HasPrefix(line[end:], []byte(crcField)) {
		return false, false
	}
	return true, bytes.Equal(line, appendCRC(line[:end:end]))
}
