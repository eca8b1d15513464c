package h2

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strconv"

	"golang.org/x/net/http2"
	"google.golang.org/grpc/codes"
)

// prefixSize is what comes before each message: a flag for compression, and the length.
const prefixSize = 5

func appendPrefix(b []byte, size int) []byte {
	return binary.BigEndian.AppendUint32(append(b, 0), uint32(size))
}

// ErrEnded means that a message was not sent because its stream has ended.
var ErrEnded = errors.New("the stream has ended")

// A Stream is one call, of either method.
type Stream struct {
	conn *Conn
	id   uint32

	// Only the goroutine that reads uses these.
	streaming bool
	unacked   uint32

	// The connection's lock guards the rest.
	received bool   // The client has sent all.
	partial  []byte // The start of a message. Its capacity is on the account.
	cancel   context.CancelFunc
	retired  bool

	header    []byte // Encoded, as are the trailers.
	begun     bool   // The headers are sent.
	scheduled bool
	window    int64
	// pending are the parts of messages that are yet to be sent, unsent bytes in all.
	pending [][]byte
	unsent  int
	answer  reservation
	// Once ending is set, the trailers follow what is pending.
	ending   bool
	trailers []byte
}

// A refusal is why a message is not read.
type refusal struct {
	code codes.Code
	text string
}

// pastEnd refuses data on a stream that its client has ended.
var pastEnd = new(refusal)

func (c *Conn) readData(ctx context.Context, f *http2.DataFrame) error {
	s, data, held, refused := c.receive(f)
	if refused == pastEnd {
		return http2.StreamError{StreamID: f.StreamID, Code: http2.ErrCodeStreamClosed}
	} else if s == nil {
		return nil
	}
	if held > 0 {
		defer c.release(held)
	}
	for refused == nil && (s.streaming || f.StreamEnded()) {
		var size int
		size, refused = c.measure(data)
		if refused != nil || len(data) < size {
			break
		}
		if !s.streaming && len(data) == size {
			c.handler.Call(ctx, s, data[prefixSize:])
			return nil
		} else if !s.streaming {
			break
		}
		c.handler.Received(s, data[prefixSize:size])
		data = data[size:]
	}
	if refused == nil && f.StreamEnded() && (len(data) > 0 || !s.streaming) {
		refused = &refusal{codes.Internal, "the call does not end with its message"}
	}
	if refused == nil && len(data) > 0 {
		refused = s.keep(data)
	}
	if refused != nil {
		s.Fail(refused.code, refused.text)
	}
	if s.streaming && (refused != nil || f.StreamEnded()) {
		c.handler.Ended(s)
	}
	return nil
}

// receive returns all that has arrived on a frame's stream and is not read yet,
// or no stream if there is nothing to do. Most messages come in one frame, and
// are neither copied nor counted; for the others, the caller releases held.
func (c *Conn) receive(f *http2.DataFrame) (s *Stream, data []byte, held int, refused *refusal) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.acknowledge(0, &c.unacked, f.Length)
	s = c.streams[f.StreamID]
	if s == nil && f.StreamID > c.lastReset || s != nil && s.received {
		return nil, nil, 0, pastEnd
	} else if s == nil || s.ending {
		return nil, nil, 0, nil
	}
	s.received = f.StreamEnded()
	if !s.received {
		c.acknowledge(s.id, &s.unacked, f.Length)
	}
	if s.partial == nil {
		return s, f.Data(), 0, nil
	}
	if refused := s.gather(f.Data()); refused != nil {
		return s, nil, 0, refused
	}
	if size, _ := c.measure(s.partial); !s.received && (!s.streaming || len(s.partial) < size) {
		return nil, nil, 0, nil
	}
	data, s.partial = s.partial, nil
	return s, data, cap(data), nil
}

func (c *Conn) release(held int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.account.add(-held)
}

func (c *Conn) acknowledge(id uint32, unacked *uint32, n uint32) {
	*unacked += n
	if *unacked >= receiveWindow/4 {
		c.control(http2.FrameWindowUpdate, id, *unacked)
		*unacked = 0
	}
}

// measure returns the size of the message that data starts with, its prefix
// included, or more than there is if it cannot tell yet.
func (c *Conn) measure(data []byte) (int, *refusal) {
	if len(data) < prefixSize {
		return prefixSize, nil
	}
	switch length := binary.BigEndian.Uint32(data[1:]); {
	case data[0] != 0:
		return 0, &refusal{codes.Unimplemented, "compressed messages are not supported"}
	case int64(length) > int64(c.opts.MaxMessage):
		return 0, &refusal{codes.ResourceExhausted, fmt.Sprintf("the message has %d bytes, and the limit is %d", length, c.opts.MaxMessage)}
	default:
		return prefixSize + int(length), nil
	}
}

func (s *Stream) keep(data []byte) *refusal {
	s.conn.mu.Lock()
	defer s.conn.mu.Unlock()
	if s.ending || s.retired {
		return nil
	}
	return s.gather(data)
}

// gather adds to the partial message. Room is made as bytes arrive, so a length
// that is only declared takes nothing from others.
func (s *Stream) gather(data []byte) *refusal {
	if need := len(s.partial) + len(data); need > cap(s.partial) {
		size, _ := s.conn.measure(s.partial)
		room := max(need, min(2*need, size))
		granted := s.conn.account.ask(room - cap(s.partial))
		if !granted {
			return &refusal{codes.ResourceExhausted, "the messages under way are over this node's limit (--max-upload-memory): try again"}
		}
		s.partial = append(make([]byte, 0, room), s.partial...)
	}
	s.partial = append(s.partial, data...)
	size, refused := s.conn.measure(s.partial)
	if refused == nil && !s.streaming && len(s.partial) > size {
		return &refusal{codes.Internal, "the call has more than one message"}
	}
	return refused
}

// Detach answers a unary call on a goroutine of its own, which holds size bytes.
// answer's context also ends when the client gives the call up.
func (s *Stream) Detach(ctx context.Context, size int, answer func(context.Context)) {
	c := s.conn
	ctx, cancel := context.WithCancel(ctx)
	c.mu.Lock()
	defer c.mu.Unlock()
	s.cancel = cancel
	c.running++
	c.account.add(detachedCost + size)
	c.detached.Go(func() {
		answer(ctx)
		cancel()
		c.mu.Lock()
		c.running--
		c.account.add(-detachedCost - size)
		c.mu.Unlock()
		c.flush()
	})
}

// SetHeader adds one HTTP header to the answer.
func (s *Stream) SetHeader(name, value string) {
	s.conn.mu.Lock()
	defer s.conn.mu.Unlock()
	s.header = encodeFields(name, value)
}

// Reply answers a unary call. The message's parts are not copied before they
// are sent, and must not change. The call fails instead if the client has left
// too many answers unread.
func (s *Stream) Reply(message [][]byte) {
	s.conn.mu.Lock()
	defer s.conn.mu.Unlock()
	if s.ending || s.retired {
		return
	}
	var ok bool
	s.answer, ok = s.conn.account.reserve(message)
	if !ok {
		s.fail(codes.ResourceExhausted, "the answers that wait to be read are over this node's limit (--max-upload-memory): try again")
		return
	}
	s.enqueue(message)
	s.ending, s.trailers = true, okTrailers
}

// Post is Queue for a Handler's methods: it does not wait, so the handler must
// bound how often it posts.
func (s *Stream) Post(message [][]byte) {
	s.conn.mu.Lock()
	defer s.conn.mu.Unlock()
	s.enqueue(message)
}

// Queue adds a message to those that Flush sends. With more than a batch of them
// it sends them itself, and waits while the client does not read. The message is
// start, which is copied, and then the parts of rest, which must not change.
func (s *Stream) Queue(start []byte, rest [][]byte) error {
	c := s.conn
	c.mu.Lock()
	defer c.mu.Unlock()
	if s.ending || s.retired {
		return ErrEnded
	}
	if size := len(start) + sizeOf(rest); s.takesAtOnce(prefixSize + size) {
		c.wholeMessage(s, size, start, rest)
		return nil
	}
	s.enqueue(append([][]byte{slices.Clone(start)}, rest...))
	if s.unsent > batchSize {
		c.write()
		for s.unsent > 0 && !s.retired {
			c.sent.Wait()
		}
	}
	return nil
}

// Flush sends the queued messages, as far as the client has room. The rest follows when it has more.
func (s *Stream) Flush() { s.conn.flush() }

// takesAtOnce reports whether size bytes can go into the next write as one frame.
func (s *Stream) takesAtOnce(size int) bool {
	return s.begun && s.unsent == 0 && s.conn.backlog() < batchSize && int64(size) <= min(frameSize, s.window, s.conn.window)
}

func (s *Stream) enqueue(message [][]byte) {
	if s.ending || s.retired {
		return
	}
	size := sizeOf(message)
	prefix := appendPrefix(make([]byte, 0, prefixSize), size)
	s.pending = append(append(slices.Grow(s.pending, 1+len(message)), prefix), message...)
	s.unsent += prefixSize + size
	s.conn.schedule(s)
}

// Fail ends the call with a status, after what was sent. It never waits.
func (s *Stream) Fail(code codes.Code, text string) {
	s.conn.mu.Lock()
	defer s.conn.mu.Unlock()
	s.fail(code, text)
}

func (s *Stream) fail(code codes.Code, text string) {
	c := s.conn
	if s.ending || s.retired {
		return
	}
	s.ending, s.trailers = true, encodeFields("grpc-status", strconv.Itoa(int(code)), "grpc-message", url.PathEscape(text))
	c.account.add(-cap(s.partial))
	s.partial = nil
	c.schedule(s)
	c.writeLater()
}
