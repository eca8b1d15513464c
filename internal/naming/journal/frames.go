package journal

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"slices"

	"github.com/rollcall-registry/rollcall/internal/base/seal"
)

// A frame is the length of its data and the CRC-32 of that, in four bytes each, and the data.
const (
	frameHeader = 8
	frameSize   = 64 << 10
)

// errTorn is a frame that a crash or a full disk left unfinished.
var errTorn = errors.New("a frame is cut short or fails its checksum")

type frameWriter struct {
	out    io.Writer
	cipher *seal.Cipher
	frame  []byte
}

func (w *frameWriter) Write(p []byte) (n int, err error) {
	for data := range slices.Chunk(p, frameSize) {
		stored := w.cipher.Seal(data, nil)
		w.frame = binary.BigEndian.AppendUint32(w.frame[:0], uint32(len(stored)))
		w.frame = append(binary.BigEndian.AppendUint32(w.frame, crc32.ChecksumIEEE(stored)), stored...)
		if _, err := w.out.Write(w.frame); err != nil {
			return n, err
		}
		n += len(data)
	}
	return n, nil
}

type frameReader struct {
	in     io.Reader
	cipher *seal.Cipher
	frame  [frameSize + seal.Overhead]byte
	unread []byte
}

func (r *frameReader) Read(p []byte) (int, error) {
	if len(r.unread) == 0 {
		if err := r.next(); err != nil {
			return 0, err
		}
	}
	n := copy(p, r.unread)
	r.unread = r.unread[n:]
	return n, nil
}

// unwrap reads the frame with the cipher of those that follow.
func (r *frameReader) unwrap(keys seal.Keys) (err error) {
	if err = r.next(); err == nil {
		r.cipher, err = keys.Unwrap(slices.Clone(r.unread))
	}
	r.unread = nil
	return err
}

func (r *frameReader) next() (err error) {
	var header [frameHeader]byte
	if _, err := io.ReadFull(r.in, header[:]); err != nil {
		return err
	}
	length := binary.BigEndian.Uint32(header[:])
	if length == 0 || length > uint32(len(r.frame)) {
		return errTorn
	}
	data := r.frame[:length]
	if _, err := io.ReadFull(r.in, data); err != nil {
		return err
	}
	if crc32.ChecksumIEEE(data) != binary.BigEndian.Uint32(header[4:]) {
		return errTorn
	}
	r.unread, err = r.cipher.Open(data, nil)
	return err
}
