package link

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"sync"
	"time"

	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"

	"github.com/rollcall-registry/rollcall/internal/server/nacos/wire"
)

const (
	// HTTP/2's own defaults. No request is larger than one frame.
	defaultWindow = 65535
	frameSize     = 16384
	// receiveWindow is so wide that the server never waits for it.
	receiveWindow = 1 << 30
	// maxMessage bounds an answer or a push.
	maxMessage = 64 << 20
	// prefixSize is that of gRPC's flag and length before each message.
	prefixSize = 5
	// writeTimeout ends a connection whose server has stopped reading.
	writeTimeout = time.Minute
)

// A Conn is one client. It is safe for concurrent use.
type Conn struct {
	// FixedReply says that the server gives one answer to everything.
	FixedReply bool

	opts    Options
	address string
	socket  net.Conn
	ended   chan struct{}

	// Only the reading goroutine uses these.
	partial          map[uint32][]byte // What has arrived of the next message on a stream.
	received, pushed uint32            // Bytes since the last window update: in all, and of pushes.
	push, ack        wire.Payload      // The latest.

	mu         sync.Mutex
	err        error
	frames     *http2.Framer // Writes to out.
	out, block bytes.Buffer
	headers    *hpack.Encoder // Writes to block.
	nextStream uint32
	pushStream uint32
	calls      map[uint32]call
	lastCall   time.Time
	deadline   time.Time
	// waiting holds messages until the server's windows have room for them.
	waiting                           []message
	window, pushWindow, initialWindow int
}

type call struct {
	sent time.Time
	done func([]byte, error)
}

type message struct {
	stream uint32
	data   []byte
}

func open(socket net.Conn, address string, opts Options) *Conn {
	c := &Conn{
		opts: opts, address: address, socket: socket, ended: make(chan struct{}),
		partial: map[uint32][]byte{}, calls: map[uint32]call{},
		nextStream: 1, window: defaultWindow, pushWindow: defaultWindow, initialWindow: defaultWindow,
	}
	c.headers = hpack.NewEncoder(&c.block)
	c.frames = http2.NewFramer(&c.out, bufio.NewReaderSize(reader{c}, 16<<10))
	c.frames.SetReuseFrames()
	c.frames.SetMaxReadFrameSize(frameSize)
	c.out.WriteString(http2.ClientPreface)
	c.check(c.frames.WriteSettings(http2.Setting{ID: http2.SettingInitialWindowSize, Val: receiveWindow}))
	c.check(c.frames.WriteWindowUpdate(0, receiveWindow))
	go c.read()
	return c
}

// Go sends a request. It calls done once, with the JSON of a successful answer or
// with an error. done must neither block nor keep the answer, but may call Go.
func (c *Conn) Go(kind string, body []byte, done func(answer []byte, err error)) {
	c.mu.Lock()
	if err := c.err; err != nil {
		c.mu.Unlock()
		done(nil, err)
		return
	}
	defer c.mu.Unlock()
	stream := c.openStream(wire.UnaryPath)
	c.lastCall = time.Now()
	c.calls[stream] = call{c.lastCall, done}
	c.send(stream, &wire.Payload{Type: kind, Headers: c.opts.Headers, Body: body})
}

func (c *Conn) openPushes(setup []byte) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.pushStream = c.openStream(wire.StreamPath)
	c.send(c.pushStream, &wire.Payload{Type: wire.TypeConnectionSetup, Body: setup})
}

func (c *Conn) openStream(path string) uint32 {
	scheme := "http"
	if c.opts.TLS != nil {
		scheme = "https"
	}
	c.block.Reset()
	for _, h := range [...][2]string{
		{":method", "POST"}, {":scheme", scheme}, {":path", path}, {":authority", c.address},
		{"content-type", "application/grpc"}, {"user-agent", "rollcall-bench"}, {"te", "trailers"},
	} {
		c.check(c.headers.WriteField(hpack.HeaderField{Name: h[0], Value: h[1]}))
	}
	stream := c.nextStream
	c.nextStream += 2
	c.check(c.frames.WriteHeaders(http2.HeadersFrameParam{StreamID: stream, BlockFragment: c.block.Bytes(), EndHeaders: true}))
	return stream
}

func (c *Conn) send(stream uint32, p *wire.Payload) {
	c.queue(stream, p)
	c.flush()
}

func (c *Conn) queue(stream uint32, p *wire.Payload) {
	p.ClientIP = c.opts.ClientIP
	data := append(p.AppendEnvelope(make([]byte, prefixSize, 72+len(p.Body))), p.Body...)
	binary.BigEndian.PutUint32(data[1:], uint32(len(data)-prefixSize))
	c.waiting = append(c.waiting, message{stream, data})
}

// A reader sends the acks so far before it waits for more, so that those of pushes
// that arrive together share a write.
type reader struct{ *Conn }

func (r reader) Read(p []byte) (int, error) {
	r.mu.Lock()
	r.flush()
	r.mu.Unlock()
	return r.socket.Read(p)
}

// flush writes the frames that are ready, and the messages that the windows allow.
func (c *Conn) flush() {
	sent := 0
	for _, m := range c.waiting {
		onPushes := m.stream == c.pushStream
		if len(m.data) > c.window || onPushes && len(m.data) > c.pushWindow {
			break
		}
		c.window -= len(m.data)
		if onPushes {
			c.pushWindow -= len(m.data)
		}
		c.check(c.frames.WriteData(m.stream, !onPushes, m.data))
		sent++
	}
	c.waiting = append(c.waiting[:0], c.waiting[sent:]...)
	if c.out.Len() == 0 {
		return
	}
	if time.Until(c.deadline) < writeTimeout/2 {
		c.deadline = time.Now().Add(writeTimeout)
		c.check(c.socket.SetWriteDeadline(c.deadline))
	}
	_, err := c.out.WriteTo(c.socket)
	c.check(err)
}

// check ends the connection if err is not nil. The caller holds mu.
func (c *Conn) check(err error) {
	if err != nil && c.err == nil {
		c.err = err
		_ = c.socket.Close() // The first error is the one to report.
	}
}

func (c *Conn) fail(err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.check(err)
}

// Close drops connections, all at once, and waits until their calls have failed.
func Close(conns ...*Conn) {
	for _, c := range conns {
		c.fail(net.ErrClosed)
	}
	for _, c := range conns {
		<-c.ended
	}
}

// Err says why the connection ended. It is nil until then.
func (c *Conn) Err() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.err
}

func (c *Conn) read() {
	defer close(c.ended)
	var err error
	for err == nil {
		var frame http2.Frame
		if frame, err = c.frames.ReadFrame(); err == nil {
			err = c.handle(frame)
		}
	}
	c.mu.Lock()
	c.check(fmt.Errorf("the connection ended: %w", err))
	unanswered, err := c.calls, c.err
	c.calls = nil
	c.mu.Unlock()
	for _, call := range unanswered {
		call.done(nil, err)
	}
}

func (c *Conn) handle(frame http2.Frame) error {
	switch f := frame.(type) {
	case *http2.DataFrame:
		return c.data(f)
	case *http2.HeadersFrame:
		if f.StreamEnded() {
			return c.streamEnded(f.StreamID)
		}
	case *http2.RSTStreamFrame:
		return c.streamEnded(f.StreamID)
	case *http2.GoAwayFrame:
		return fmt.Errorf("the server sent GOAWAY (%v)", f.ErrCode)
	default:
		c.control(frame)
	}
	return nil
}

func (c *Conn) control(frame http2.Frame) {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch f := frame.(type) {
	case *http2.SettingsFrame:
		if size, ok := f.Value(http2.SettingInitialWindowSize); ok {
			c.pushWindow += int(size) - c.initialWindow
			c.initialWindow = int(size)
		}
		if size, ok := f.Value(http2.SettingHeaderTableSize); ok {
			c.headers.SetMaxDynamicTableSize(size)
		}
		if !f.IsAck() {
			c.check(c.frames.WriteSettingsAck())
		}
	case *http2.PingFrame:
		if !f.IsAck() {
			c.check(c.frames.WritePing(true, f.Data))
		}
	case *http2.WindowUpdateFrame:
		switch f.StreamID {
		case 0:
			c.window += int(f.Increment)
		case c.pushStream:
			c.pushWindow += int(f.Increment)
		}
	}
	c.flush()
}

// take removes and returns the call on a stream, and says whether that is the stream of pushes.
func (c *Conn) take(stream uint32) (_ call, pushes bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	taken := c.calls[stream]
	delete(c.calls, stream)
	return taken, stream == c.pushStream
}

func (c *Conn) streamEnded(stream uint32) error {
	delete(c.partial, stream)
	call, pushes := c.take(stream)
	if pushes {
		return errors.New("the server ended the stream of pushes")
	}
	if call.done != nil {
		call.done(nil, errors.New("the server ended a call without an answer"))
	}
	return nil
}

func (c *Conn) data(f *http2.DataFrame) error {
	c.widen(f)
	data := f.Data()
	earlier, continued := c.partial[f.StreamID]
	if continued {
		data = append(earlier, data...)
		delete(c.partial, f.StreamID)
	}
	size := 0
	for len(data) >= prefixSize {
		size = prefixSize + int(binary.BigEndian.Uint32(data[1:]))
		if size < prefixSize || size > maxMessage {
			return fmt.Errorf("a message is larger than %d bytes", maxMessage)
		}
		if len(data) < size {
			break
		}
		if err := c.deliver(f.StreamID, data[prefixSize:size]); err != nil {
			return err
		}
		data = data[size:]
	}
	if len(data) > 0 {
		if !continued { // The frame's memory is about to be reused.
			data = append(make([]byte, 0, size), data...)
		}
		c.partial[f.StreamID] = data
	}
	return nil
}

// widen gives the server back the room that it has used up.
func (c *Conn) widen(f *http2.DataFrame) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if f.StreamID == c.pushStream {
		c.pushed += f.Length
	}
	c.received += f.Length
	if c.received < receiveWindow/2 {
		return
	}
	c.check(c.frames.WriteWindowUpdate(0, c.received))
	if c.pushed > 0 {
		c.check(c.frames.WriteWindowUpdate(c.pushStream, c.pushed))
	}
	c.received, c.pushed = 0, 0
	c.flush()
}

func (c *Conn) deliver(stream uint32, encoded []byte) error {
	kind, body, err := wire.Peek(encoded)
	if err != nil {
		return err
	}
	call, pushes := c.take(stream)
	if call.done != nil {
		call.done(body, outcome(body))
	}
	if !pushes {
		return nil
	}
	c.push.Body = body
	if c.push.Type != string(kind) {
		c.push.Type, c.ack.Type = string(kind), wire.ResponseType(string(kind))
	}
	id, _ := wire.Member(body, `"requestId":"`)
	c.ack.Body = append(append(append(c.ack.Body[:0], `{"resultCode":200,"errorCode":0,"success":true,"requestId":"`...), id...), `"}`...)
	c.mu.Lock()
	c.queue(stream, &c.ack)
	c.mu.Unlock()
	if c.opts.OnPush != nil {
		c.opts.OnPush(c, &c.push)
	}
	return nil
}
