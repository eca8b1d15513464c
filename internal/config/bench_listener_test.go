package config_test

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"
	"google.golang.org/grpc/mem"

	"github.com/rollcall-registry/rollcall/internal/config"
	"github.com/rollcall-registry/rollcall/internal/nacos/wire"
)

// A bareListener sends what an SDK sends, on HTTP/2 frames from one goroutine.
// Real listeners have cores of their own; a thousand gRPC channels in the
// benchmark's process take as much of the machine as the server does.
type bareListener struct {
	out    *bufio.Writer
	frames *http2.Framer
	ip     string
	stream uint32 // The latest one opened; 1 is that of the pushes.
	pushed bool
	// unread is what has arrived of the next message on each stream.
	unread map[uint32][]byte
}

const pushStream = 1

func followBare(b *testing.B, address, dataID string, i int, fetched, settled *sync.WaitGroup) {
	socket, err := new(net.Dialer).DialContext(b.Context(), "tcp", address)
	require.NoError(b, err)
	b.Cleanup(func() { require.NoError(b, socket.Close()) })
	l := &bareListener{out: bufio.NewWriter(socket), ip: fmt.Sprintf("127.0.%d.%d", i/250, 1+i%250), stream: pushStream, unread: map[uint32][]byte{}}
	l.frames = http2.NewFramer(l.out, bufio.NewReader(socket))
	_, err = l.out.WriteString(http2.ClientPreface)
	require.NoError(b, errors.Join(err,
		l.frames.WriteSettings(http2.Setting{ID: http2.SettingInitialWindowSize, Val: 1 << 30}), l.frames.WriteWindowUpdate(0, 1<<30),
		l.open(wire.StreamService, wire.StreamMethod),
		l.send(pushStream, wire.TypeConnectionSetup, wire.ConnectionSetupRequest{Labels: wire.StringMap{"source": "sdk", "module": "config"}})))

	key := wire.Config{DataID: dataID, Group: "DEFAULT_GROUP"}
	listen := func(md5 string) (reply wire.ConfigChangeBatchListenResponse, err error) {
		request := wire.ConfigBatchListenRequest{Contexts: []wire.ConfigListenContext{{Config: key, MD5: md5}}}
		err = l.call(wire.TypeConfigBatchListen, request, &reply)
		return reply, err
	}
	for reply, err := listen(""); !reply.Success; reply, err = listen("") { // The call may overtake the setup.
		require.NoError(b, err)
		time.Sleep(time.Millisecond)
	}
	go func() {
		for md5 := ""; l.awaitPush() == nil; {
			if reply, err := listen(md5); err != nil || len(reply.ChangedConfigs) == 0 {
				continue
			}
			var answer wire.ConfigQueryResponse
			err := l.call(wire.TypeConfigQuery, wire.ConfigRequest{Config: key}, &answer)
			fetched.Done()
			md5 = config.MD5([]byte(answer.Content))
			if reply, errListen := listen(md5); err != nil || errListen != nil || len(reply.ChangedConfigs) > 0 {
				b.Error("the listener did not get the content", err, errListen)
			}
			settled.Done()
		}
	}()
}

func (l *bareListener) open(service, method string) error {
	var block bytes.Buffer
	encoder := hpack.NewEncoder(&block)
	for _, h := range [][2]string{
		{":method", "POST"}, {":scheme", "http"}, {":path", "/" + service + "/" + method}, {":authority", "bench"},
		{"content-type", "application/grpc"}, {"te", "trailers"},
	} {
		if err := encoder.WriteField(hpack.HeaderField{Name: h[0], Value: h[1], Sensitive: true}); err != nil {
			return err
		}
	}
	return l.frames.WriteHeaders(http2.HeadersFrameParam{StreamID: l.stream, BlockFragment: block.Bytes(), EndHeaders: true})
}

func (l *bareListener) send(stream uint32, kind string, message any) error {
	encoded, err := wire.Codec{}.Marshal(&wire.Payload{Type: kind, ClientIP: l.ip, Body: wire.MustMarshal(message)})
	prefixed := append(binary.BigEndian.AppendUint32([]byte{0}, uint32(encoded.Len())), encoded.Materialize()...)
	return errors.Join(err, l.frames.WriteData(stream, stream != pushStream, prefixed), l.out.Flush())
}

func (l *bareListener) call(kind string, request, reply any) error {
	l.stream += 2
	err := errors.Join(l.open(wire.UnaryService, wire.UnaryMethod), l.send(l.stream, kind, request))
	var answer []byte
	for err == nil && answer == nil {
		answer, err = l.read()
	}
	if err != nil {
		return err
	}
	return wire.Unmarshal(answer, reply)
}

func (l *bareListener) awaitPush() (err error) {
	for !l.pushed && err == nil {
		_, err = l.read()
	}
	l.pushed = false
	return err
}

// read takes one frame. It acknowledges a push, and returns the body of an answer.
func (l *bareListener) read() (answer []byte, err error) {
	frame, err := l.frames.ReadFrame()
	switch f := frame.(type) {
	case *http2.SettingsFrame:
		if !f.IsAck() {
			err = l.frames.WriteSettingsAck()
		}
	case *http2.GoAwayFrame:
		err = io.EOF
	case *http2.DataFrame:
		l.unread[f.StreamID] = append(l.unread[f.StreamID], f.Data()...)
		return l.take(f.StreamID)
	}
	return nil, err
}

func (l *bareListener) take(stream uint32) ([]byte, error) {
	for data := l.unread[stream]; len(data) >= 5 && len(data) >= 5+int(binary.BigEndian.Uint32(data[1:])); data = l.unread[stream] {
		end := 5 + binary.BigEndian.Uint32(data[1:])
		var p wire.Payload
		err := wire.Codec{}.Unmarshal(mem.BufferSlice{mem.SliceBuffer(data[5:end])}, &p)
		if stream != pushStream {
			delete(l.unread, stream)
			return p.Body, err
		}
		var push wire.Push
		ack := wire.OK()
		err = errors.Join(err, wire.Unmarshal(p.Body, &push))
		l.unread[stream], l.pushed, ack.RequestID = data[end:], true, push.RequestID
		if err := errors.Join(err, l.send(pushStream, "ConfigChangeNotifyResponse", ack)); err != nil {
			return nil, err
		}
	}
	return nil, nil
}
