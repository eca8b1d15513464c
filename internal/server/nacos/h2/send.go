package h2

import (
	"encoding/binary"
	"slices"
	"sync"

	"golang.org/x/net/http2"
)

const (
	contentType     = "application/grpc"
	frameHeaderSize = 9
	// batchSize is about the most that one write to the socket carries.
	batchSize = 128 << 10
	// maxBacklog is passed only by a client that asks for answers to its pings
	// and settings, and does not read them.
	maxBacklog = 2 * batchSize
)

// batches are lent for a write, so that an idle connection has no buffer.
var batches = sync.Pool{New: func() any { return new([]byte) }}

// A sender is the writing half of a Conn, under its lock. Messages wait in their
// streams, uncopied, until the socket and the client's windows have room.
// Whoever has something to send writes for all, unless somebody is at it.
type sender struct {
	out     *[]byte // The frames for the next write, or nil.
	writing bool
	broken  bool
	// ready holds the streams that may have something to send, in their turn.
	ready []*Stream
	// sent is signalled when a stream's messages are out or it is retired, and after each write.
	sent sync.Cond

	// window is the client's for the connection, and streamWindow that of a new stream.
	window, streamWindow int64
	tableEmptied         bool
	// lastReset is the highest stream that this end has reset. Frames up to it may still be under way.
	lastReset uint32
}

func (w *sender) prepare(lock sync.Locker) {
	w.sent.L, w.window, w.streamWindow = lock, initialWindow, initialWindow
}

func (w *sender) schedule(s *Stream) {
	if s.scheduled || s.unsent == 0 && !s.ending {
		return
	}
	if len(w.ready) >= 2*MaxCalls { // A client that does not read can still give calls up.
		w.ready = slices.DeleteFunc(w.ready, func(s *Stream) bool { return s.retired })
	}
	s.scheduled, w.ready = true, append(w.ready, s)
}

func (w *sender) backlog() int {
	if w.out == nil {
		return 0
	}
	return len(*w.out)
}

// begin starts a frame, whose payload the caller appends to out.
func (w *sender) begin(kind http2.FrameType, flags http2.Flags, id uint32, length int) {
	if w.out == nil {
		w.out, _ = batches.Get().(*[]byte)
	}
	*w.out = binary.BigEndian.AppendUint32(append(*w.out, byte(length>>16), byte(length>>8), byte(length), byte(kind), byte(flags)), id)
}

func (w *sender) frame(kind http2.FrameType, flags http2.Flags, id uint32, payload []byte) {
	w.begin(kind, flags, id, len(payload))
	*w.out = append(*w.out, payload...)
}

// control adds a frame whose payload is numbers.
func (w *sender) control(kind http2.FrameType, id uint32, numbers ...uint32) {
	w.begin(kind, 0, id, 4*len(numbers))
	for _, n := range numbers {
		*w.out = binary.BigEndian.AppendUint32(*w.out, n)
	}
}

func (w *sender) sendReset(id uint32, code http2.ErrCode) {
	w.lastReset = max(w.lastReset, id)
	w.control(http2.FrameRSTStream, id, uint32(code))
}

func (w *sender) settings(settings ...http2.Setting) {
	w.begin(http2.FrameSettings, 0, 0, 6*len(settings))
	for _, s := range settings {
		*w.out = binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint16(*w.out, uint16(s.ID)), s.Val)
	}
}

// headers adds a frame with a whole block, which is given in parts.
func (w *sender) headers(id uint32, flags http2.Flags, block ...[]byte) {
	var first []byte
	if !w.tableEmptied {
		w.tableEmptied, first = true, []byte{emptyTable}
	}
	w.begin(http2.FrameHeaders, flags|http2.FlagHeadersEndHeaders, id, len(first)+sizeOf(block))
	*w.out = append(*w.out, first...)
	for _, part := range block {
		*w.out = append(*w.out, part...)
	}
}

// fill gives the ready streams a frame each in turn, until there is a batch.
func (c *Conn) fill() {
	turn := 0
	for ; turn < len(c.ready) && c.backlog() < batchSize; turn++ {
		s := c.ready[turn]
		if !s.retired && s.unsent > 0 && c.window <= 0 {
			break
		}
		s.scheduled = false
		if s.retired || s.unsent > 0 && s.window <= 0 {
			continue
		}
		c.advance(s)
		if s.unsent > 0 {
			s.scheduled, c.ready = true, append(c.ready, s)
		}
	}
	c.ready = slices.Delete(c.ready, 0, turn)
}

// advance adds a stream's next frame of data, and the headers before and after.
func (c *Conn) advance(s *Stream) {
	if s.unsent > 0 {
		if !s.begun {
			s.begun = true
			c.headers(s.id, 0, usualHeaders, s.header)
		}
		c.data(s, int(min(int64(s.unsent), frameSize, s.window, c.window)))
	}
	switch {
	case s.unsent > 0 || !s.ending:
		return
	case s.begun:
		c.headers(s.id, http2.FlagHeadersEndStream, s.trailers)
	default:
		c.headers(s.id, http2.FlagHeadersEndStream, usualHeaders, s.header, s.trailers)
	}
	if !s.received {
		c.sendReset(s.id, http2.ErrCodeNo)
	}
	c.retire(s)
}

func (w *sender) data(s *Stream, n int) {
	w.begin(http2.FrameData, 0, s.id, n)
	s.unsent, s.window, w.window = s.unsent-n, s.window-int64(n), w.window-int64(n)
	for n > 0 {
		part := s.pending[0]
		taken := min(n, len(part))
		*w.out, n = append(*w.out, part[:taken]...), n-taken
		s.pending[0] = part[taken:]
		if taken == len(part) {
			s.pending = s.pending[1:]
		}
	}
	if s.unsent == 0 {
		s.pending = nil
		w.sent.Broadcast()
	}
}

// wholeMessage adds a frame with all of a message, which then needs no keeping.
func (w *sender) wholeMessage(s *Stream, size int, start []byte, rest [][]byte) {
	n := prefixSize + size
	w.begin(http2.FrameData, 0, s.id, n)
	s.window, w.window = s.window-int64(n), w.window-int64(n)
	*w.out = append(appendPrefix(*w.out, size), start...)
	for _, part := range rest {
		*w.out = append(*w.out, part...)
	}
}

func (c *Conn) flush() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.backlog() > maxBacklog {
		c.account.abort()
	}
	c.write()
}

// write writes one batch, and leaves the rest to a goroutine, since the caller
// may have to go on reading.
func (c *Conn) write() {
	if c.writing {
		return
	}
	c.writing = true
	wrote := c.writeBatch()
	c.writing = false
	if wrote && (c.out != nil || len(c.ready) > 0) {
		c.writeLater()
	}
}

func (c *Conn) writeLater() {
	if c.writing {
		return
	}
	c.writing = true
	go func() { // It ends with the socket at the latest.
		c.mu.Lock()
		defer c.mu.Unlock()
		for c.writing {
			c.writing = c.writeBatch()
		}
	}()
}

// writeBatch reports whether it wrote anything. It gives the lock up meanwhile.
func (c *Conn) writeBatch() bool {
	if c.broken {
		return false
	}
	c.fill()
	if c.out == nil {
		return false
	}
	batch := c.out
	c.out = nil
	c.mu.Unlock()
	_, err := c.socket.Write(*batch)
	*batch = (*batch)[:0]
	batches.Put(batch)
	c.mu.Lock()
	if err != nil {
		c.broken = true
		c.account.abort()
	}
	c.sent.Broadcast()
	return true
}
