//go:build unix

package nacos_test

import (
	"bufio"
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"
	"google.golang.org/grpc"

	"github.com/rollcall-registry/rollcall/internal/node/nodetest"
	"github.com/rollcall-registry/rollcall/internal/server/nacos/wire"
)

const callers = 64

// BenchmarkCalls reports the CPU time of a call, with 64 connections that have
// one under way each. It includes the journal, the timeline and a thin client,
// whose share the baseline has too: grpc-go at its defaults, with a fixed reply.
// The sockets are real ones, and each publish gets a goroutine of its own.
func BenchmarkCalls(b *testing.B) {
	register := func(n int) []byte {
		return request(wire.TypeInstance, `{"namespace":"public","groupName":"DEFAULT_GROUP","serviceName":"service-%d","type":"registerInstance",`+
			`"instance":{"ip":"127.1.%d.%d","port":8080,"weight":1.0,"healthy":true,"enabled":true,"ephemeral":true,"clusterName":"DEFAULT",`+
			`"metadata":{"zone":"eu-west-1a","version":"2.14.0","preserved.register.source":"SPRING_CLOUD","build":"%032d"}},"module":"naming"}`,
			n%10_000/10, n%10_000/250, n%250, n)
	}
	query := func(n int) []byte {
		return request(wire.TypeServiceQuery, `{"namespace":"public","groupName":"DEFAULT_GROUP","serviceName":"service-%d","module":"naming"}`, n%1000)
	}
	content := strings.Repeat("key: value\\n", 93)
	publish := func(n int) []byte {
		return request(wire.TypeConfigPublish, `{"dataId":"config-%d","group":"DEFAULT_GROUP","content":"%s%d"}`, n%10_000, content, n)
	}
	read := func(n int) []byte {
		return request(wire.TypeConfigQuery, `{"dataId":"config-%d","group":"DEFAULT_GROUP","module":"config"}`, n%10_000)
	}
	b.Run("grpc-go", func(b *testing.B) { measureCalls(b, dialThin(b, bareServer(b)), register) })
	for _, c := range []struct {
		name       string
		fill, call func(int) []byte
	}{{"register", register, register}, {"query", register, query}, {"read", publish, read}, {"publish", publish, publish}} {
		b.Run(c.name, func(b *testing.B) {
			clients := dialThin(b, nodetest.Start(b).GRPCAddress())
			drive(b, clients, 0, 10_000, c.fill)
			time.Sleep(time.Second) // The journal catches up.
			measureCalls(b, clients, c.call)
		})
	}
}

func measureCalls(b *testing.B, clients []*thinClient, call func(int) []byte) {
	const round = 10_000
	before, calls := cpuTime(b), 0
	for b.Loop() {
		calls += round
		drive(b, clients, calls, round, call)
	}
	b.ReportMetric(float64((cpuTime(b)-before).Microseconds())/float64(calls), "cpu-µs/call")
	b.ReportMetric(float64(calls)/b.Elapsed().Seconds(), "calls/s")
}

func cpuTime(b *testing.B) time.Duration {
	var usage syscall.Rusage
	require.NoError(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// drive makes calls in order, each client taking every 64th. first is a
// multiple of 10,000, so that a client keeps to its instances.
func drive(b *testing.B, clients []*thinClient, first, calls int, call func(int) []byte) {
	var running sync.WaitGroup
	for i, c := range clients {
		running.Go(func() {
			for n := i; n < calls; n += len(clients) {
				if err := c.call(call(first + n)); err != nil {
					b.Error(err)
					return
				}
			}
		})
	}
	running.Wait()
}

func request(kind, format string, args ...any) []byte {
	p := wire.Payload{Type: kind, ClientIP: "127.0.0.1", Headers: map[string]string{"app": "shop"}, Body: fmt.Appendf(nil, format, args...)}
	message := bytes.Join(append([][]byte{make([]byte, 5)}, p.Encode()...), nil)
	binary.BigEndian.PutUint32(message[1:], uint32(len(message)-5))
	return message
}

func bareServer(b *testing.B) string {
	server := grpc.NewServer(grpc.ForceServerCodecV2(wire.Codec{}))
	reply := &wire.Payload{Type: "InstanceResponse", Body: wire.MustMarshal(wire.OK())}
	server.RegisterService(&grpc.ServiceDesc{ServiceName: wire.UnaryService, Methods: []grpc.MethodDesc{{
		MethodName: wire.UnaryMethod,
		Handler: func(_ any, _ context.Context, decode func(any) error, _ grpc.UnaryServerInterceptor) (any, error) {
			return reply, decode(new(wire.Payload))
		},
	}}}, nil)
	server.RegisterService(&grpc.ServiceDesc{ServiceName: wire.StreamService, Streams: []grpc.StreamDesc{{
		StreamName: wire.StreamMethod, ServerStreams: true, ClientStreams: true,
		Handler: func(_ any, stream grpc.ServerStream) (err error) {
			for err == nil {
				err = stream.RecvMsg(new(wire.Payload))
			}
			return err
		},
	}}}, nil)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(b, err)
	go func() { _ = server.Serve(listener) }()
	b.Cleanup(server.Stop)
	return listener.Addr().String()
}

// A thinClient makes one call at a time, and does little more than write and read.
type thinClient struct {
	out     *bufio.Writer
	frames  *http2.Framer
	block   bytes.Buffer
	encoder *hpack.Encoder
	id      uint32
}

func dialThin(b *testing.B, address string) []*thinClient {
	clients := make([]*thinClient, callers)
	for i := range clients {
		socket, err := net.Dial("tcp", address)
		require.NoError(b, err)
		b.Cleanup(func() { _ = socket.Close() })
		c := &thinClient{out: bufio.NewWriter(socket), id: 1}
		c.frames, c.encoder = http2.NewFramer(c.out, bufio.NewReader(socket)), hpack.NewEncoder(&c.block)
		c.frames.SetReuseFrames()
		_, err = c.out.WriteString(http2.ClientPreface)
		require.NoError(b, errors.Join(err, c.frames.WriteSettings(), c.frames.WriteWindowUpdate(0, 1<<30),
			c.open(wire.StreamPath),
			c.frames.WriteData(1, false, request(wire.TypeConnectionSetup, `{"clientVersion":"Nacos-Java-Client:v2.5.1"}`))))
		clients[i] = c
	}
	return clients
}

func (c *thinClient) open(path string) error {
	c.block.Reset()
	for _, h := range [...][2]string{
		{":method", "POST"}, {":scheme", "http"}, {":path", path}, {":authority", "bench"}, {"content-type", "application/grpc"}, {"te", "trailers"},
	} {
		_ = c.encoder.WriteField(hpack.HeaderField{Name: h[0], Value: h[1]})
	}
	return c.frames.WriteHeaders(http2.HeadersFrameParam{StreamID: c.id, BlockFragment: c.block.Bytes(), EndHeaders: true})
}

func (c *thinClient) call(message []byte) error {
	c.id += 2
	err := errors.Join(c.open(wire.UnaryPath), c.frames.WriteData(c.id, true, message), c.out.Flush())
	for succeeded := false; err == nil; {
		var frame http2.Frame
		frame, err = c.frames.ReadFrame()
		switch f := frame.(type) {
		case *http2.DataFrame:
			succeeded = succeeded || bytes.Contains(f.Data(), []byte(`"success":true`))
		case *http2.PingFrame:
			err = c.frames.WritePing(true, f.Data)
		case *http2.HeadersFrame:
			if f.StreamID == c.id && f.StreamEnded() && succeeded {
				return nil
			} else if f.StreamID == c.id && f.StreamEnded() {
				return errors.New("a call failed")
			}
		}
	}
	return err
}
