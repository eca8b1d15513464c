// Package h2 is the server's side of gRPC, as far as Nacos's two methods
// need it, on the frames and header coding of x/net/http2.
//
// grpc-go's server cannot bound the messages that all connections together have
// half received, and spends five goroutines on each client and one more on each
// call. Here an idle connection has one, and the goroutine that reads answers what
// needs no waiting; see BenchmarkCalls in package nacos for what that saves.
package h2

import (
	"context"
	"io"
	"math"
	"net"
	"sync"
	"time"

	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"
	"google.golang.org/grpc/codes"
)

const (
	// MaxCalls bounds the calls that one connection has under way; more wait in the client.
	MaxCalls = 1024
	// maxHeaderBytes bounds a call's HTTP headers, encoded and decoded. SDKs send about 200.
	maxHeaderBytes = 64 << 10
	// receiveWindow is for the connection and for each call. It commits no memory:
	// what arrives is taken at once, and counted in the Budget.
	receiveWindow = 4 << 20

	// goAwayTimeout is how long a client that broke the protocol has to read why its connection ends.
	goAwayTimeout = time.Second

	// These are what HTTP/2 starts with.
	frameSize     = 16 << 10
	initialWindow = 1<<16 - 1
	tableSize     = 4096
)

// A Handler serves one connection. Its methods run on the goroutine that
// reads, so they must not wait for long, and never for the client. A message
// is valid until the method returns.
type Handler interface {
	// Call must answer with call.Reply or call.Fail, or use call.Detach.
	Call(ctx context.Context, call *Stream, message []byte)
	// Opened, Received and Ended tell of a call of the streaming method. Ended
	// means that no more will be received, whoever ended it.
	Opened(*Stream)
	Received(s *Stream, message []byte)
	Ended(*Stream)
}

// Options are the same for all connections of a server.
type Options struct {
	// UnaryPath and StreamPath name the two methods, as "/service/method".
	UnaryPath, StreamPath string
	MaxMessage            int
	Budget                *Budget
}

// A Conn is one client's socket.
type Conn struct {
	opts     *Options
	socket   net.Conn
	handler  Handler
	detached sync.WaitGroup

	// Only the goroutine that reads uses these.
	greeted bool
	decoder *hpack.Decoder
	request request
	lastID  uint32
	unacked uint32 // Bytes received that no window update has made up for.

	mu      sync.Mutex
	streams map[uint32]*Stream
	running int // Detached calls, also those that their client has given up.
	account account
	sender
}

// NewConn returns a connection that is not served yet. abort must end the
// socket's reads and writes without waiting.
func NewConn(socket net.Conn, abort func(), handler Handler, opts *Options) *Conn {
	c := &Conn{opts: opts, socket: socket, handler: handler, streams: map[uint32]*Stream{}, account: account{budget: opts.Budget, abort: abort}}
	c.prepare(&c.mu)
	c.decoder = hpack.NewDecoder(tableSize, c.request.add)
	c.decoder.SetMaxStringLength(maxHeaderBytes)
	return c
}

// Trust says that the client has shown a right to be here. See Budget.
func (c *Conn) Trust() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.account.trust()
}

// Serve serves the client until the socket fails or the client breaks the
// protocol, and says which. It aborts the socket and waits for the detached calls.
func (c *Conn) Serve(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer c.detached.Wait()
	defer cancel()
	defer c.close()
	return c.read(ctx)
}

// goAway sends the answers so far, and then the reason why the connection ends.
func (c *Conn) goAway(code http2.ErrCode) {
	_ = c.socket.SetWriteDeadline(time.Now().Add(goAwayTimeout)) // A closed socket fails the write too.
	c.mu.Lock()
	defer c.mu.Unlock()
	c.fill()
	c.control(http2.FrameGoAway, 0, c.lastID, uint32(code))
	for c.writing && !c.broken {
		c.sent.Wait()
	}
	c.write()
}

func (c *Conn) close() {
	c.account.abort()
	c.mu.Lock()
	c.broken = true
	var streaming []*Stream
	for _, s := range c.streams {
		c.retire(s)
		if s.streaming {
			streaming = append(streaming, s)
		}
	}
	c.mu.Unlock()
	for _, s := range streaming {
		c.handler.Ended(s)
	}
}

func (c *Conn) greet(in io.Reader) error {
	c.mu.Lock()
	c.settings(
		http2.Setting{ID: http2.SettingMaxConcurrentStreams, Val: MaxCalls},
		http2.Setting{ID: http2.SettingInitialWindowSize, Val: receiveWindow},
		http2.Setting{ID: http2.SettingMaxHeaderListSize, Val: maxHeaderBytes},
	)
	c.control(http2.FrameWindowUpdate, 0, receiveWindow-initialWindow)
	c.mu.Unlock()
	preface := make([]byte, len(http2.ClientPreface))
	if _, err := io.ReadFull(in, preface); err != nil {
		return err
	}
	if string(preface) != http2.ClientPreface {
		return http2.ConnectionError(http2.ErrCodeProtocol)
	}
	c.greeted = true
	return nil
}

func (c *Conn) readFrame(ctx context.Context, frame http2.Frame) error {
	switch frame.(type) {
	case *http2.DataFrame, *http2.RSTStreamFrame, *http2.WindowUpdateFrame:
		if id := frame.Header().StreamID; id > c.lastID || id != 0 && id%2 == 0 { // The stream was never opened.
			return http2.ConnectionError(http2.ErrCodeProtocol)
		}
	}
	switch f := frame.(type) {
	case *http2.HeadersFrame:
		if f.StreamID <= c.lastID || f.StreamID%2 == 0 { // gRPC's clients send no trailers.
			return http2.ConnectionError(http2.ErrCodeProtocol)
		}
		c.lastID, c.request = f.StreamID, request{id: f.StreamID, endStream: f.StreamEnded(), malformed: f.Priority.StreamDep == f.StreamID}
		return c.readHeaders(f.HeaderBlockFragment(), f.HeadersEnded())
	case *http2.ContinuationFrame:
		return c.readHeaders(f.HeaderBlockFragment(), f.HeadersEnded())
	case *http2.DataFrame:
		return c.readData(ctx, f)
	case *http2.PriorityFrame:
		if f.StreamDep == f.StreamID {
			return http2.StreamError{StreamID: f.StreamID, Code: http2.ErrCodeProtocol}
		}
	case *http2.RSTStreamFrame:
		c.reset(f.StreamID, nil)
	case *http2.WindowUpdateFrame:
		return c.readWindowUpdate(f)
	case *http2.SettingsFrame:
		return c.readSettings(f)
	case *http2.PingFrame:
		if !f.IsAck() {
			c.mu.Lock()
			defer c.mu.Unlock()
			c.frame(http2.FramePing, http2.FlagPingAck, 0, f.Data[:])
		}
	case *http2.PushPromiseFrame:
		return http2.ConnectionError(http2.ErrCodeProtocol)
	}
	return nil
}

func (c *Conn) readHeaders(fragment []byte, whole bool) error {
	c.request.encoded += frameHeaderSize + len(fragment)
	if c.request.encoded > maxHeaderBytes {
		return http2.ConnectionError(http2.ErrCodeEnhanceYourCalm)
	}
	if _, err := c.decoder.Write(fragment); err != nil || whole && c.decoder.Close() != nil {
		return http2.ConnectionError(http2.ErrCodeCompression)
	}
	c.request.open = !whole
	if !whole {
		return nil
	}
	r := c.request
	if !r.wellFormed() {
		return http2.StreamError{StreamID: r.id, Code: http2.ErrCodeProtocol}
	}
	switch s := c.open(r); {
	case s == nil:
	case !r.post || !r.grpc || r.path != c.opts.UnaryPath && r.path != c.opts.StreamPath:
		s.Fail(codes.Unimplemented, "this port serves only the gRPC methods of Nacos's SDKs")
	case r.endStream:
		s.Fail(codes.Internal, "the call has no message")
	case r.path == c.opts.StreamPath:
		s.streaming = true
		c.handler.Opened(s)
	}
	return nil
}

// open returns nil if the connection has too many calls.
func (c *Conn) open(r request) *Stream {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.streams) >= MaxCalls || c.running >= MaxCalls {
		c.sendReset(r.id, http2.ErrCodeRefusedStream)
		return nil
	}
	s := &Stream{conn: c, id: r.id, window: c.streamWindow, received: r.endStream}
	c.streams[s.id] = s
	c.account.add(callCost)
	return s
}

// retire forgets a stream, on which nothing more may be sent.
func (c *Conn) retire(s *Stream) {
	delete(c.streams, s.id)
	c.account.add(-callCost - cap(s.partial))
	c.account.settle(s.answer)
	s.retired, s.partial, s.pending, s.answer = true, nil, nil, reservation{}
	if s.cancel != nil {
		s.cancel()
	}
	c.sent.Broadcast()
}

// reset ends a stream at once, and tells the client if there is a code.
func (c *Conn) reset(id uint32, code *http2.ErrCode) {
	c.mu.Lock()
	if code != nil {
		c.sendReset(id, *code)
	}
	s := c.streams[id]
	if s != nil {
		c.retire(s)
	}
	c.mu.Unlock()
	if s != nil && s.streaming {
		c.handler.Ended(s)
	}
}

func (c *Conn) readWindowUpdate(f *http2.WindowUpdateFrame) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if f.StreamID == 0 {
		c.window += int64(f.Increment)
		if c.window > math.MaxInt32 {
			return http2.ConnectionError(http2.ErrCodeFlowControl)
		}
	} else if s := c.streams[f.StreamID]; s != nil {
		s.window += int64(f.Increment)
		if s.window > math.MaxInt32 {
			return http2.StreamError{StreamID: s.id, Code: http2.ErrCodeFlowControl}
		}
		c.schedule(s)
	}
	return nil
}

func (c *Conn) readSettings(f *http2.SettingsFrame) error {
	if f.IsAck() {
		return nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	before := c.streamWindow
	err := f.ForeachSetting(func(s http2.Setting) error {
		// Frames of the least size suit every client, and so does an empty header table.
		if s.ID == http2.SettingInitialWindowSize {
			c.streamWindow = int64(s.Val)
		}
		return s.Valid()
	})
	if err != nil {
		return err
	}
	if c.streamWindow != before {
		for _, s := range c.streams {
			s.window += c.streamWindow - before
			c.schedule(s)
		}
	}
	c.frame(http2.FrameSettings, http2.FlagSettingsAck, 0, nil)
	return nil
}
