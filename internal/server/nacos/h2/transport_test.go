package h2_test

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/net/http2"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/mem"
	"google.golang.org/grpc/status"
	"google.golang.org/grpc/test/bufconn"

	"github.com/rollcall-registry/rollcall/internal/server/nacos/h2"
)

const (
	unaryPath, streamPath = "/test/call", "/test/stream"
	maxMessage            = 8 << 20
	budget                = 2 * maxMessage
)

// A server echoes. A call that says "trust" makes its connection trusted, and
// one that says "wait" is answered only once it is given up. "fresh" and
// "shared" get a large answer, of their own or the same for all.
type server struct {
	t        *testing.T
	listener *bufconn.Listener
	budget   *h2.Budget
	refused  atomic.Int32
	waiting  atomic.Int32
	// stuck makes the calls that wait ignore being given up.
	stuck sync.WaitGroup
}

var shared [1 << 20]byte

type echo struct {
	*server
	conn *h2.Conn
}

func (e *echo) Call(ctx context.Context, call *h2.Stream, message []byte) {
	message = bytes.Clone(message)
	if string(message) == "trust" {
		e.conn.Trust()
	}
	switch string(message) {
	case "fresh":
		call.Reply([][]byte{make([]byte, len(shared))})
		return
	case "shared":
		call.Reply([][]byte{shared[:]})
		return
	}
	if len(message)%2 == 1 {
		call.Reply([][]byte{message[:1], nil, message[1:]})
		return
	}
	call.Detach(ctx, len(message), func(ctx context.Context) {
		if string(message) == "wait" {
			e.waiting.Add(1)
			defer e.waiting.Add(-1)
			<-ctx.Done()
			e.stuck.Wait()
		}
		call.Reply([][]byte{message})
	})
}
func (*echo) Opened(*h2.Stream) {}
func (*echo) Received(s *h2.Stream, message []byte) {
	s.Post([][]byte{bytes.Clone(message)})
}
func (*echo) Ended(s *h2.Stream) { s.Fail(codes.Unavailable, "100% over, 再见") }

// simulate also checks that all memory is given back once the clients are gone.
func simulate(t *testing.T, story func(*testing.T, *server)) {
	synctest.Test(t, func(t *testing.T) {
		s := &server{t: t, listener: bufconn.Listen(64 << 10)}
		s.budget = h2.NewBudget(budget, func() { s.refused.Add(1) })
		options := &h2.Options{UnaryPath: unaryPath, StreamPath: streamPath, MaxMessage: maxMessage, Budget: s.budget}
		var served sync.WaitGroup
		served.Go(func() {
			for socket, err := s.listener.Accept(); err == nil; socket, err = s.listener.Accept() {
				e := &echo{server: s}
				e.conn = h2.NewConn(socket, func() { _ = socket.Close() }, e, options)
				served.Go(func() { assert.NotErrorIs(t, e.conn.Serve(context.WithoutCancel(t.Context())), h2.ErrPanic) })
			}
		})
		t.Cleanup(func() {
			require.NoError(t, s.listener.Close())
			served.Wait()
			require.Zero(t, s.budget.Held())
		})
		story(t, s)
	})
}

type rawCodec struct{}

func (rawCodec) Name() string { return "proto" }
func (rawCodec) Marshal(v any) (mem.BufferSlice, error) {
	return mem.BufferSlice{mem.SliceBuffer(v.([]byte))}, nil
}

func (rawCodec) Unmarshal(data mem.BufferSlice, v any) error {
	*v.(*[]byte) = data.Materialize()
	return nil
}

// client is grpc-go with the smallest windows.
func (s *server) client() *grpc.ClientConn {
	c, err := grpc.NewClient("passthrough:///test", grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) { return s.listener.DialContext(ctx) }),
		grpc.WithStaticStreamWindowSize(64<<10), grpc.WithStaticConnWindowSize(64<<10),
		grpc.WithDefaultCallOptions(grpc.ForceCodecV2(rawCodec{}), grpc.MaxCallRecvMsgSize(maxMessage)))
	require.NoError(s.t, err)
	s.t.Cleanup(func() { _ = c.Close() })
	return c
}

func (s *server) call(c *grpc.ClientConn, message []byte) error {
	var answer []byte
	err := c.Invoke(s.t.Context(), unaryPath, message, &answer)
	assert.True(s.t, err != nil || bytes.Equal(message, answer), "the echo of %d bytes differs", len(message))
	return err
}

func noise(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{byte(size)}).Read(data)
	return data
}

// A raw client writes frames as it likes.
type raw struct {
	*http2.Framer
	socket net.Conn
	id     uint32
}

func (s *server) raw() *raw {
	socket, err := s.listener.Dial()
	require.NoError(s.t, err)
	s.t.Cleanup(func() { _ = socket.Close() })
	r := &raw{Framer: http2.NewFramer(socket, socket), socket: socket}
	_, err = io.WriteString(socket, http2.ClientPreface)
	require.NoError(s.t, err)
	require.NoError(s.t, r.WriteSettings())
	return r
}

func (r *raw) open(path string) error {
	r.id += 1 + r.id%2
	return r.WriteHeaders(http2.HeadersFrameParam{StreamID: r.id, BlockFragment: block(usualFields(path)...), EndHeaders: true})
}

func prefixed(length int, message []byte) []byte {
	return append(binary.BigEndian.AppendUint32([]byte{0}, uint32(length)), message...)
}

// stall begins the largest message and sends size bytes of it, unless it is cut off.
func (r *raw) stall(path string, size int) {
	_ = r.open(path)
	err := r.WriteData(r.id, false, prefixed(maxMessage, nil))
	for frame := make([]byte, 16<<10); size > 0 && err == nil; size -= len(frame) {
		err = r.WriteData(r.id, false, frame)
	}
}

func TestMessagesOfAllSizesComeBackWhole(t *testing.T) {
	simulate(t, func(t *testing.T, s *server) {
		c := s.client()
		require.NoError(t, s.call(c, []byte("trust")))
		stream, err := c.NewStream(t.Context(), &grpc.StreamDesc{ServerStreams: true, ClientStreams: true}, streamPath)
		require.NoError(t, err)
		var callers sync.WaitGroup
		for _, size := range []int{0, 1, 16378, 16379, 16380, 65535, 65536, 1 << 20, 5<<20 + 1} {
			callers.Go(func() { assert.NoError(t, s.call(c, noise(size))) })
			var answer []byte
			require.NoError(t, stream.SendMsg(noise(size)))
			require.NoError(t, stream.RecvMsg(&answer))
			require.True(t, bytes.Equal(noise(size), answer))
		}
		for n := range 3 * h2.MaxCalls {
			callers.Go(func() { assert.NoError(t, s.call(c, noise(n))) })
		}
		callers.Wait()
		require.NoError(t, stream.CloseSend())
		require.EqualError(t, stream.RecvMsg(new([]byte)), "rpc error: code = Unavailable desc = 100% over, 再见")
	})
}

func TestRefusalsLeaveTheConnectionUsable(t *testing.T) {
	simulate(t, func(t *testing.T, s *server) {
		c := s.client()
		require.Equal(t, codes.ResourceExhausted, status.Code(s.call(c, make([]byte, maxMessage+1))))
		require.Equal(t, codes.Unimplemented, status.Code(c.Invoke(t.Context(), "/other/method", []byte("x"), new([]byte))))
		require.NoError(t, s.call(c, noise(maxMessage-1)))
	})
}

func TestMessagesMayBeCutAnywhere(t *testing.T) {
	simulate(t, func(t *testing.T, s *server) {
		sent := bytes.Join([][]byte{prefixed(3, []byte("one")), prefixed(0, nil), prefixed(5, []byte("three"))}, nil)
		for step := 1; step <= len(sent); step++ {
			r := s.raw()
			require.NoError(t, r.open(streamPath))
			for piece := range slices.Chunk(sent, step) {
				require.NoError(t, r.WriteDataPadded(r.id, false, piece, make([]byte, step)))
			}
			var echoed []byte
			for len(echoed) < len(sent) {
				frame, err := r.ReadFrame()
				require.NoError(t, err)
				if data, ok := frame.(*http2.DataFrame); ok {
					echoed = append(echoed, data.Data()...)
				}
			}
			require.Equal(t, sent, echoed)
		}
	})
}

func TestAClientMayPauseAtAnyByte(t *testing.T) {
	simulate(t, func(t *testing.T, s *server) {
		var sent bytes.Buffer
		script := &raw{Framer: http2.NewFramer(&sent, nil)}
		require.NoError(t, script.open(unaryPath))
		block := bytes.Clone(sent.Bytes()[9:])
		sent.Reset()
		require.NoError(t, errors.Join(
			script.WriteHeaders(http2.HeadersFrameParam{StreamID: 1, BlockFragment: block[:3]}), script.WriteContinuation(1, true, block[3:]),
			script.WriteData(1, true, prefixed(3, []byte("one")))))
		r := s.raw()
		for piece := range slices.Chunk(sent.Bytes(), 1) {
			time.Sleep(time.Second)
			_, err := r.socket.Write(piece)
			require.NoError(t, err)
		}
		for {
			frame, err := r.ReadFrame()
			require.NoError(t, err)
			if data, ok := frame.(*http2.DataFrame); ok {
				require.Equal(t, prefixed(3, []byte("one")), data.Data())
				return
			}
		}
	})
}

func TestStrangersWhoStallAreBoundedAndKeepNobodyOut(t *testing.T) {
	simulate(t, func(t *testing.T, s *server) {
		known := s.client()
		require.NoError(t, s.call(known, []byte("trust")))
		for n := range 100 {
			r := s.raw()
			r.stall([]string{unaryPath, streamPath}[n%2], 512<<10)
			r.stall(unaryPath, 100<<10)
			synctest.Wait()
			require.LessOrEqual(t, s.budget.Held(), budget)
		}
		require.Greater(t, s.budget.Held(), budget*3/4)
		require.Greater(t, s.refused.Load(), int32(70))
		require.NoError(t, s.call(known, noise(maxMessage-1)))
		require.NoError(t, s.call(s.client(), noise(maxMessage-1)), "a newcomer's first message displaces those who stall")
	})
}

func TestOpenCallsCountWithoutAnyMessage(t *testing.T) {
	simulate(t, func(t *testing.T, s *server) {
		for range 20 {
			r := s.raw()
			for range h2.MaxCalls {
				_ = r.open(unaryPath)
			}
		}
		synctest.Wait()
		require.Positive(t, s.refused.Load())
	})
}

func TestTrustedClientsLoseOnlyLargeMessages(t *testing.T) {
	simulate(t, func(t *testing.T, s *server) {
		hog := s.raw()
		require.NoError(t, hog.open(unaryPath))
		require.NoError(t, hog.WriteData(hog.id, true, prefixed(5, []byte("trust"))))
		hog.stall(unaryPath, maxMessage-32<<10)
		hog.stall(unaryPath, maxMessage-32<<10)
		c := s.client()
		require.NoError(t, s.call(c, []byte("trust")))
		require.ErrorContains(t, s.call(c, noise(1<<20)), "--max-upload-memory")
		require.NoError(t, s.call(c, noise(20_000)))
		require.NoError(t, hog.WriteRSTStream(hog.id, http2.ErrCodeCancel))
		synctest.Wait()
		require.NoError(t, s.call(c, noise(1<<20)))
	})
}

func TestCallsThatAreGivenUpStillCount(t *testing.T) {
	simulate(t, func(t *testing.T, s *server) {
		s.stuck.Add(1)
		r := s.raw()
		go func() { _, _ = io.Copy(io.Discard, r.socket) }()
		for range 3 * h2.MaxCalls {
			require.NoError(t, r.open(unaryPath))
			require.NoError(t, r.WriteData(r.id, true, prefixed(4, []byte("wait"))))
			require.NoError(t, r.WriteRSTStream(r.id, http2.ErrCodeCancel))
		}
		synctest.Wait()
		require.EqualValues(t, h2.MaxCalls, s.waiting.Load())
		s.stuck.Done()
		synctest.Wait()
		require.Zero(t, s.waiting.Load())
	})
}

func TestEndlessHeadersEndTheConnection(t *testing.T) {
	simulate(t, func(t *testing.T, s *server) {
		r := s.raw()
		err := r.WriteHeaders(http2.HeadersFrameParam{StreamID: 1})
		for n := 0; err == nil && n < 100_000; n++ {
			err = r.WriteContinuation(1, false, nil)
		}
		require.Error(t, err)
	})
}

func TestPingsThatAreNotReadDoNotPileUp(t *testing.T) {
	simulate(t, func(t *testing.T, s *server) {
		r := s.raw()
		require.NoError(t, r.socket.SetWriteDeadline(time.Now().Add(time.Minute)))
		var err error
		for n := 0; err == nil && n < 100_000; n++ {
			err = r.WritePing(false, [8]byte{})
		}
		require.Error(t, err, "the server went on reading")
	})
}

func FuzzFrames(f *testing.F) {
	var seed bytes.Buffer
	r := &raw{Framer: http2.NewFramer(&seed, nil)}
	for _, path := range []string{unaryPath, streamPath} {
		_ = errors.Join(r.open(path), r.WriteData(r.id, false, prefixed(4, []byte("wa"))), r.WriteData(r.id, true, []byte("it")),
			r.WriteWindowUpdate(r.id, 1), r.WriteSettings(http2.Setting{ID: http2.SettingInitialWindowSize, Val: 3}), r.WritePing(false, [8]byte{}))
		f.Add(bytes.Clone(seed.Bytes()))
	}
	f.Fuzz(func(t *testing.T, frames []byte) {
		simulate(t, func(_ *testing.T, s *server) {
			r := s.raw()
			go func() { _, _ = io.Copy(io.Discard, r.socket) }()
			_, _ = r.socket.Write(frames)
			synctest.Wait()
		})
	})
}
