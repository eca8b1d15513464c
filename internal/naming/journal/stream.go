package journal

import (
	"bufio"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/rollcall-registry/rollcall/internal/base/seal"
	"github.com/rollcall-registry/rollcall/internal/naming/distro"
	"github.com/rollcall-registry/rollcall/internal/naming/ephemeral"
)

// stepRecords bounds the records that are encoded in one piece.
const stepRecords = 256

type record = distro.Record[ephemeral.Record]

// A step is one value of the stream. A save is steps with the records of its
// updates, and then one with the rest, which makes it count.
type step struct {
	// Update is the index in End.Updates of the update that has the Records.
	Update  int
	Records []record
	End     *ephemeral.News
}

// A stream writes one file. gob describes all types in the first save, so a later
// one that fails can be cut off, and the stream goes on.
type stream struct {
	encoder *gob.Encoder
	buffer  *bufio.Writer
	frames  frameWriter
	size    int64 // Up to the end of the last save that succeeded.
}

func newStream(cipher *seal.Cipher) *stream {
	buffer := bufio.NewWriterSize(nil, frameSize)
	return &stream{buffer: buffer, encoder: gob.NewEncoder(buffer), frames: frameWriter{cipher: cipher}}
}

func (s *stream) save(path string, mode int, news ephemeral.News) (err error) {
	out, err := os.OpenFile(path, os.O_WRONLY|mode, 0o600)
	if err != nil {
		return err
	}
	defer out.Close() // What matters is synced.
	if err := out.Truncate(s.size); err != nil {
		return err
	}
	end := io.NewOffsetWriter(out, s.size)
	s.frames.out = end
	if s.size == 0 {
		if err := s.begin(); err != nil {
			return err
		}
	}
	s.buffer.Reset(&s.frames)
	if err := errors.Join(s.encode(news), s.buffer.Flush(), out.Sync()); err != nil {
		return errors.Join(err, out.Truncate(s.size)) // Others may need the room.
	}
	added, err := end.Seek(0, io.SeekCurrent)
	s.size += added
	return err
}

func (s *stream) begin() error {
	out, cipher := s.frames.out, s.frames.cipher
	if cipher == nil {
		_, err := fmt.Fprintf(out, firstLine, format)
		return err
	}
	if _, err := fmt.Fprintf(out, firstLine, sealedFormat); err != nil {
		return err
	}
	_, err := (&frameWriter{out: out}).Write(cipher.Wrapped())
	return err
}

func (s *stream) encode(news ephemeral.News) error {
	news.Updates = slices.Clone(news.Updates)
	for i := range news.Updates {
		for records := range slices.Chunk(news.Updates[i].Records, stepRecords) {
			if err := s.encoder.Encode(step{Update: i, Records: records}); err != nil {
				return err
			}
		}
		news.Updates[i].Records = nil
	}
	return s.encoder.Encode(step{End: &news})
}
